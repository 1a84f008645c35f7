"""The labelling page's operations, apart from HTTP. Models and training are imported when first used."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from edge.bundles import load_bundle
from edge.images import Image, to_jpeg, to_long_side
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.bundles import SessionBundles
from ground_station.labelling.changes import BoxChange, Change, PointChange
from ground_station.labelling.job import TeachingJob
from ground_station.labelling.kinds import CLICK_CLASSES, Kind
from ground_station.labelling.store.boxes import BoxFiles
from ground_station.labelling.store.folder import DataFolder, default_data_folder
from ground_station.labelling.store.tables import (
    change_points,
    change_ratings,
    rated_bunches,
    read_clicks,
    read_own_ratings,
    vocabulary,
)
from ground_station.labelling.suggest import Suggester
from ground_station.labels import NUMBERED_BY, SourcePicture, open_pictures, photo_key

if TYPE_CHECKING:
    from ground_station.labelling.bunches import BunchFinder, RateableBunch
    from ground_station.labelling.overlay import Overlays

SHOWN_LONG_SIDE, SMALL_LONG_SIDE = 4096, 240  # phones refuse larger pictures
SUGGESTIONS = 6


@dataclass(frozen=True)
class PictureLabels:
    """One picture's labels of one kind."""

    size: tuple[int, int]
    marks: Sequence[tuple]
    done: bool = False
    locked: bool = False


@dataclass(frozen=True)
class LabelCounts:
    """How far one kind of labelling has come."""

    labelled: list[str] = field(default_factory=list)
    started: list[str] = field(default_factory=list)  # photos with boxes that are not finished
    counts: dict[str, int] = field(default_factory=dict)  # clicks by class, or "photos", or "bunches"
    fault: str | None = None  # why this kind cannot be labelled here


class LabellingSession:
    """One run of `rowscout label`: its pictures, its DATA folder, its bundles and its teaching job."""

    def __init__(
        self,
        source: Path,
        data: Path | None = None,
        out: Path | None = None,
        model: str | None = None,
        steps: int | None = None,
    ) -> None:
        self.folder = DataFolder(data or default_data_folder(source))
        self.models = SessionBundles(model, out or self.folder.path("models"))
        self.pictures = open_pictures(source, self.folder.root)
        try:
            self.folder.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RowscoutError(
                f"{self.folder.root} cannot be made: {error.strerror}. Give another folder as --data."
            ) from error
        self.job, self._steps = TeachingJob(), steps
        self._boxes, self._suggester = BoxFiles(self.folder), Suggester()
        self._saving, self._decoding, self._painting = threading.Lock(), threading.Lock(), threading.Lock()
        self._decode = lru_cache(3)(lambda key: self.pictures[key].read())
        self._overlays = cache(self._make_overlays)
        self._finder: BunchFinder | None = None

    def pictures_for(self, kind: Kind) -> list[SourcePicture]:
        """The pictures for a task. A survey's thumbnails serve for rating only."""
        return [each for each in self.pictures.values() if kind == "compactness" or not each.bunch]

    def jpeg(self, name: str, *, small: bool) -> bytes:
        image = self._picture(name).glance() if small else self._image(self._key(name))
        long_side = min(max(image.shape), SMALL_LONG_SIDE if small else SHOWN_LONG_SIDE)
        return to_jpeg(to_long_side(image, long_side), 90)

    def labels(self, kind: Kind, name: str) -> PictureLabels:
        picture, size = self._picture(name, kind), self._size(name)
        with self._saving:
            if kind == "boxes":
                boxed = self._boxes.read(picture.name, size)
                return PictureLabels(size, boxed.boxes, boxed.done, boxed.locked)
            if kind == "compactness":
                return PictureLabels(size, read_own_ratings(self.folder, picture))
            clicks = read_clicks(self.folder, kind).get(self._key(name), [])
            return PictureLabels(size, [(click.x, click.y, click.label) for click in clicks])

    def change(self, change: Change) -> None:
        """Apply a change to the labels. It is on the disk when this returns."""
        picture, size = self._picture(change.photo, change.kind), self._size(change.photo)
        with self._saving:
            if isinstance(change, PointChange):
                change.check(size, list(vocabulary(change.kind)))
                self.folder.keep(picture)
                change_points(self.folder, change.kind, picture.name, change.add, change.remove)
            elif isinstance(change, BoxChange):
                change.check(size)
                self.folder.keep(picture)
                self._boxes.change(picture.name, size, change.add, change.remove, change.done)
            else:
                self.folder.keep(picture)
                if not picture.bunch:
                    self._keep_numbering()
                change_ratings(self.folder, picture, change.add, change.remove)

    def tally(self, kind: Kind) -> LabelCounts:
        if not self.pictures_for(kind):
            return LabelCounts(
                fault="A survey keeps only thumbnails. For this, give the video or photos themselves."
            )
        try:
            with self._saving:
                return self._tally(kind)
        except RowscoutError as error:
            return LabelCounts(fault=str(error))

    def _tally(self, kind: Kind) -> LabelCounts:
        def names(keys: Sequence[str] | set[str]) -> list[str]:
            return [self.pictures[key].name for key in sorted(keys) if key in self.pictures]

        if kind == "boxes":
            finished = self._boxes.finished()
            return LabelCounts(
                names(finished), names(self._boxes.started() - finished), {"photos": len(finished)}
            )
        if kind == "compactness":
            rated = rated_bunches(self.folder)
            return LabelCounts(names(set(rated)), [], {"bunches": sum(map(len, rated.values()))})
        clicks = read_clicks(self.folder, kind)
        return LabelCounts(
            names(set(clicks)), [], dict(Counter(each.label for own in clicks.values() for each in own))
        )

    def suggest(self, kind: Kind, seen: list[str]) -> list[str]:
        """The pictures to label next. `seen` are those that the grower has passed over."""
        pictures, tally = self.pictures_for(kind), self.tally(kind)
        # A survey's thumbnails are of bunches that are known to be good for a rating.
        pictures = [each for each in pictures if each.bunch] or pictures
        fresh = self._suggester.suggest(pictures, {*tally.labelled, *tally.started, *seen}, SUGGESTIONS)
        return ([name for name in tally.started if name not in seen] + fresh)[:SUGGESTIONS]

    def overlay(self, kind: Kind, name: str) -> bytes | None:
        self._picture(name, kind)
        with self._saving:
            clicks = {key: own for key, own in read_clicks(self.folder, kind).items() if key in self.pictures}
        with self._painting:
            return self._overlays(kind).png(self._key(name), clicks)

    def guesses(self, name: str) -> list[list[int]]:
        """The detector's boxes, to show. Only a change from the page makes one a label."""
        from edge.vision import Detector

        found = Detector(self.models.detector()).detect(self._image(self._key(name)))
        boxes = found.boxes.round().astype(int).tolist()
        return [[x0, y0, x1, y1] for x0, y0, x1, y1 in boxes if x0 < x1 and y0 < y1]

    def bunches(self, name: str) -> "list[RateableBunch]":
        from ground_station.labelling.bunches import RateableBunch

        if bunch := self._picture(name).bunch:
            return [RateableBunch(bunch.number, [0, 0, *self._size(name)])]
        with self._saving:
            finder, rated = self._bunch_finder(), rated_bunches(self.folder).get(self._key(name), set())
        return finder.find(self._picture(name).as_kept(), rated)

    def teach(self, kind: Kind) -> None:
        from ground_station.labelling.teaching import Teaching

        self.job.start(
            kind,
            Teaching(kind, self.folder.root, self.models, self.folder.path(NUMBERED_BY), self._steps).run,
        )

    def _make_overlays(self, kind: Kind) -> "Overlays":
        from ground_station.labelling.learners import CanopyLearner, GrapeLearner, Learner
        from ground_station.labelling.overlay import Overlays

        learner: Learner = CanopyLearner() if kind == "canopy" else GrapeLearner()
        if kind == "olives":
            from edge.olives import load_grader
            from ground_station.labelling.learners import OliveLearner

            learner = OliveLearner(load_grader(self.models.olive_start).bundle)
        return Overlays(learner, CLICK_CLASSES[kind], self._image)

    def _bunch_finder(self) -> "BunchFinder":
        """The finder that numbers bunches for ratings. The first rated photo fixes it."""
        from ground_station.labelling.bunches import BunchFinder

        kept = self.folder.path(NUMBERED_BY)
        if not self._has_rated_photos():
            bundle = self.models.detector()
        else:
            bundle = load_bundle(kept) if kept.is_dir() else self.models.start
        if self._finder is None or self._finder.bundle.files != bundle.files:
            self._finder = BunchFinder(bundle)
        return self._finder

    def _keep_numbering(self) -> None:
        from ground_station.training import save_bundle

        if not (self._has_rated_photos() and self.folder.path(NUMBERED_BY).is_dir()):
            save_bundle((self._finder or self._bunch_finder()).bundle, self.folder.path(NUMBERED_BY))

    def _has_rated_photos(self) -> bool:
        return any(
            key in self.pictures and not self.pictures[key].bunch for key in rated_bunches(self.folder)
        )

    def _key(self, name: str) -> str:
        return photo_key(self._picture(name).name)

    def _picture(self, name: str, kind: Kind = "compactness") -> SourcePicture:
        picture = self.pictures.get(photo_key(name))
        if picture is None or picture.name != name or (picture.bunch and kind != "compactness"):
            raise RowscoutError(f"There is no photo {name[:80]!r} here. Reload the page.")
        return picture

    def _image(self, key: str) -> Image:
        with self._decoding:  # the page asks for a photo and its labels at once
            return self._decode(key)

    def _size(self, name: str) -> tuple[int, int]:
        height, width = self._image(self._key(name)).shape[:2]
        return width, height
