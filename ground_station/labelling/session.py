"""The labelling page's operations, apart from HTTP. Models and training are imported when first used."""

import shlex
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from edge.bundles import load_bundle
from edge.images import PHOTO_SUFFIXES, Image, to_jpeg, to_long_side
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.changes import BoxChange, Change, PointChange
from ground_station.labelling.guesses import Guesser, Guesses, missing_extra
from ground_station.labelling.history import ModelHistory
from ground_station.labelling.job import TeachingJob
from ground_station.labelling.kinds import CLICK_CLASSES, CROPS, Kind
from ground_station.labelling.listing import ListedModel, list_models
from ground_station.labelling.readiness import LabelCounts, Readiness, readiness
from ground_station.labelling.store.boxes import BoxFiles
from ground_station.labelling.store.folder import DataFolder, default_data_folder
from ground_station.labelling.store.tables import (
    change_points,
    change_ratings,
    click_folder,
    rated_bunches,
    read_clicks,
    read_own_ratings,
    vocabulary,
)
from ground_station.labelling.suggest import Suggester
from ground_station.labels import NUMBERED_BY, Click, SourcePicture, open_pictures, photo_key
from ground_station.training import TrainingOptions

if TYPE_CHECKING:
    from ground_station.labelling.bunches import BunchFinder, RateableBunch
    from ground_station.labelling.overlay import Overlays
    from ground_station.labelling.teaching import TeachingResult

SHOWN_LONG_SIDE, SMALL_LONG_SIDE = 4096, 240  # phones refuse larger pictures
SUGGESTIONS = 6
LATE_LABELS = "You changed labels while it was learning. Teach again to use them."


@dataclass(frozen=True)
class PictureLabels:
    """One picture's labels of one kind."""

    size: tuple[int, int]
    marks: Sequence[tuple]
    done: bool = False
    locked: bool = False
    settled: Sequence[tuple] = ()  # guesses that the grower has dealt with


class LabellingSession:
    """One run of `rowscout label`: its pictures, its DATA folder, its bundles and its teaching job."""

    def __init__(
        self,
        source: Path,
        data: Path | None = None,
        out: Path | None = None,
        model: str | None = None,
        *,
        steps: int | None = None,
        teacher: str | Path | None = None,
        backbone: Path | None = None,
    ) -> None:
        self.source = source.resolve()
        self.folder = DataFolder(data or default_data_folder(source))
        self.models = ModelHistory(model, out or self.folder.path("models"))
        self.pictures = open_pictures(source, self.folder.root)
        try:
            self.folder.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RowscoutError(
                f"{self.folder.root} cannot be made: {error.strerror}. Give another folder as --data."
            ) from error
        self.job = TeachingJob()
        self._options = TrainingOptions(
            start_from=self.models.starts["vines"], steps=steps, teacher=teacher, backbone=backbone
        )
        self.guesser = Guesser(self.pictures_for("boxes"), self.models, self._options)
        self._boxes, self._suggester = BoxFiles(self.folder), Suggester()
        self._saving, self._decoding, self._painting = threading.Lock(), threading.Lock(), threading.Lock()
        self._decode = lru_cache(3)(lambda key: self.folder.kept(self.pictures[key]).read())
        self._overlays = cache(self._make_overlays)
        self._finder: BunchFinder | None = None
        self._changed_since_teaching: set[Kind] = set()

    def close(self) -> None:
        self.job.stop()
        self.guesser.close()

    def notices(self) -> list[str]:
        """What the grower should know before starting."""
        notices = [self.guesser.lack()] if self.pictures_for("boxes") else []
        if skipped := self.skipped_folders:
            names = ", ".join(skipped[:3]) + (" and others" if len(skipped) > 3 else "")
            notices.append(
                f"Photos in subfolders are left out: {names}. To label those, give rowscout label that "
                f"folder and --data {shlex.quote(str(self.folder.root))}"
            )
        return list(filter(None, notices))

    @cached_property
    def skipped_folders(self) -> list[str]:
        """The subfolders with photos, of a folder whose own photos are open."""
        opened = {each.path.parent.resolve() for each in self.pictures.values() if each.path}
        top = next((each for each in (self.source / "images", self.source) if each in opened), None)
        return [
            each.name
            for each in sorted(top.glob("[!.]*") if top else ())
            if each.is_dir()
            and each != self.folder.root
            and any(path.suffix.lower() in PHOTO_SUFFIXES for path in each.rglob("[!.]*"))
        ]

    def pictures_for(self, kind: Kind) -> list[SourcePicture]:
        """The pictures for a task. A survey's thumbnails serve for rating only."""
        return [each for each in self.pictures.values() if kind == "compactness" or not each.bunch]

    def jpeg(self, name: str, *, small: bool) -> bytes:
        image = self.folder.kept(self._picture(name)).glance() if small else self._image(self._key(name))
        long_side = min(max(image.shape), SMALL_LONG_SIDE if small else SHOWN_LONG_SIDE)
        return to_jpeg(to_long_side(image, long_side), 90)

    def labels(self, kind: Kind, name: str) -> PictureLabels:
        picture, size = self._picture(name, kind), self._size(name)
        with self._saving:
            if kind == "boxes":
                boxed = self._boxes.read(picture.name, size)
                return PictureLabels(
                    size, boxed.boxes, boxed.done, boxed.locked, self._boxes.settled(picture.name)
                )
            if kind == "compactness":
                return PictureLabels(size, read_own_ratings(self.folder, picture))
            clicks = self._clicks(kind).get(self._key(name), [])
            return PictureLabels(size, [(click.x, click.y, click.label) for click in clicks])

    def change(self, change: Change) -> None:
        """Apply a change to the labels. It is on the disk when this returns."""
        picture, size = self._picture(change.photo, change.kind), self._size(change.photo)
        with self._saving:
            if isinstance(change, PointChange):
                change.check(size, list(vocabulary(change.kind)))
                folder = click_folder(self.folder, change.kind)
                folder.keep(self.folder.kept(picture))
                change_points(folder, change.kind, picture.name, change.add, change.remove)
            elif isinstance(change, BoxChange):
                change.check(size)
                self.folder.keep(picture)
                add = self._boxes.not_yet_boxed(picture.name, size, change.add, change.beside + change.remove)
                self._boxes.change(picture.name, size, add, change.remove, change.done)
                self._boxes.settle(picture.name, change.settle, change.unsettle)
            else:
                self.folder.keep(picture)
                if not picture.bunch:
                    self._keep_numbering()
                change_ratings(self.folder, picture, change.add, change.remove)
            self._changed_since_teaching.add(change.kind)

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
        clicks = self._clicks(kind)
        return LabelCounts(
            names(set(clicks)), [], dict(Counter(each.label for own in clicks.values() for each in own))
        )

    def suggest(self, kind: Kind, seen: list[str]) -> list[str]:
        """The pictures to label next. `seen` are those that the grower has passed over."""
        pictures, tally = self.pictures_for(kind), self.tally(kind)
        # A survey's thumbnails are of bunches that are known to be good for a rating.
        pictures = [each for each in pictures if each.bunch] or pictures
        passed = {*tally.labelled, *tally.started, *seen}
        names = [name for name in tally.started if name not in seen]
        if kind == "boxes":
            names += [name for name in self.disputed() if name not in passed]
        names += self._suggester.suggest(pictures, passed, SUGGESTIONS)
        return list(dict.fromkeys(names))[:SUGGESTIONS]

    def disputed(self) -> list[str]:
        """The unfinished photos on which the teacher and the best model disagree, the worst first."""
        finished = self.tally("boxes").labelled
        return [name for name in self.guesser.disputed() if name not in finished]

    def overlay(self, kind: Kind, name: str) -> bytes | None:
        self._picture(name, kind)
        with self._saving:
            clicks = {key: own for key, own in self._clicks(kind).items() if key in self.pictures}
        with self._painting:
            return self._overlays(kind).png(self._key(name), clicks)

    def guesses(self, name: str) -> Guesses:
        """Boxes to show. Only a change from the page makes one a label."""
        return self.guesser.guesses(self._picture(name, "boxes").name, self._image(self._key(name)))

    def bunches(self, name: str) -> "list[RateableBunch]":
        from ground_station.labelling.bunches import RateableBunch

        if bunch := self._picture(name).bunch:
            return [RateableBunch(bunch.number, [0, 0, *self._size(name)])]
        with self._saving:
            finder, rated = self._bunch_finder(), rated_bunches(self.folder).get(self._key(name), set())
        return finder.find(self.folder.kept(self._picture(name)).as_kept(), rated)

    def readiness(self, kind: Kind) -> Readiness:
        return readiness(kind, self.tally(kind), missing_extra())

    def teach(self, kind: Kind) -> None:
        from ground_station.labelling.teaching import Teaching

        if missing := self.readiness(kind).missing:
            raise RowscoutError(missing)
        options = replace(self._options, start_from=self.models.starts[CROPS[kind]])
        self.models.check_room()
        teaching = Teaching(kind, self.source, self.folder, self.models.best(CROPS[kind]), options)
        self.job.start(kind, teaching, self._keep)
        self._changed_since_teaching.clear()

    def listed_models(self) -> list[ListedModel]:
        return list_models(self.models, self.source, list(self.pictures.values()))

    def _keep(self, result: "TeachingResult") -> str:
        record = result.record
        if record.kinds[-1] in self._changed_since_teaching:
            record = replace(record, notes=[*record.notes, LATE_LABELS])
        name = self.models.add(result.bundle, record)
        if result.teacher_boxes:
            self.guesser.adopt(result.teacher_boxes)
        return name

    def _make_overlays(self, kind: Kind) -> "Overlays":
        from ground_station.labelling.learners import CanopyLearner, GrapeLearner, Learner
        from ground_station.labelling.overlay import Overlays

        learner: Learner = CanopyLearner() if kind == "canopy" else GrapeLearner()
        if kind == "olives":
            from ground_station.labelling.learners import OliveLearner

            learner = OliveLearner(self.models.starts["olives"])
        return Overlays(learner, CLICK_CLASSES[kind], self._image)

    def _bunch_finder(self) -> "BunchFinder":
        """The finder that numbers bunches for ratings. The first rated photo fixes it."""
        from ground_station.labelling.bunches import BunchFinder

        kept = self.folder.path(NUMBERED_BY)
        if not self._has_rated_photos():
            bundle = self.models.best("vines").bundle
        else:
            bundle = load_bundle(kept) if kept.is_dir() else self.models.starts["vines"]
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

    def _clicks(self, kind: Kind) -> dict[str, list[Click]]:
        return read_clicks(click_folder(self.folder, kind), kind)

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
