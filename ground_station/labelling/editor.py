"""Reading, changing and counting the DATA folder's labels of every kind, for one request at a time."""

import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edge.bundles import load_bundle
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.changes import BoxChange, Change, PointChange
from ground_station.labelling.gallery import Gallery
from ground_station.labelling.history import ModelHistory
from ground_station.labelling.kinds import Kind
from ground_station.labelling.readiness import LabelCounts
from ground_station.labelling.store.boxes import BoxFiles
from ground_station.labelling.store.folder import DataFolder
from ground_station.labelling.store.tables import (
    change_points,
    change_ratings,
    click_folder,
    rated_bunches,
    read_clicks,
    read_own_ratings,
    vocabulary,
)
from ground_station.labels import NUMBERED_BY, Click, photo_key

if TYPE_CHECKING:  # it loads the models' code, which the page needs only for rating
    from ground_station.labelling.bunches import BunchFinder, RateableBunch


@dataclass(frozen=True)
class PictureLabels:
    """One picture's labels of one kind."""

    size: tuple[int, int]
    marks: Sequence[tuple]
    done: bool = False
    locked: bool = False
    settled: Sequence[tuple] = ()  # guesses that the grower has dealt with


class LabelEditor:
    """The page's only way to the labels. `changed` collects the kinds that it has changed."""

    def __init__(self, folder: DataFolder, gallery: Gallery, models: ModelHistory) -> None:
        self.changed: set[Kind] = set()
        self._folder, self._gallery, self._models = folder, gallery, models
        self._boxes, self._saving = BoxFiles(folder), threading.Lock()
        self._finder: BunchFinder | None = None

    def read(self, kind: Kind, name: str) -> PictureLabels:
        picture = self._gallery.named(name, kind)
        size = self._gallery.size(picture)
        with self._saving:
            if kind == "boxes":
                boxed = self._boxes.read(picture.name, size)
                return PictureLabels(
                    size, boxed.boxes, boxed.done, boxed.locked, self._boxes.settled(picture.name)
                )
            if kind == "compactness":
                return PictureLabels(size, read_own_ratings(self._folder, picture))
            clicks = self._clicks(kind).get(photo_key(name), [])
            return PictureLabels(size, [(click.x, click.y, click.label) for click in clicks])

    def change(self, change: Change) -> None:
        """Apply a change to the labels. It is on the disk when this returns."""
        picture = self._gallery.named(change.photo, change.kind)
        size = self._gallery.size(picture)
        with self._saving:
            if isinstance(change, PointChange):
                change.check(size, list(vocabulary(change.kind)))
                folder = click_folder(self._folder, change.kind)
                folder.keep(self._folder.kept(picture))
                change_points(folder, change.kind, picture.name, change.add, change.remove)
            elif isinstance(change, BoxChange):
                change.check(size)
                self._folder.keep(picture)
                add = self._boxes.not_yet_boxed(picture.name, size, change.add, change.beside + change.remove)
                self._boxes.change(picture.name, size, add, change.remove, change.done)
                self._boxes.settle(picture.name, change.settle, change.unsettle)
            else:
                self._folder.keep(picture)
                if not picture.bunch:
                    self._keep_numbering()
                change_ratings(self._folder, picture, change.add, change.remove)
            self.changed.add(change.kind)

    def tally(self, kind: Kind) -> LabelCounts:
        if not self._gallery.for_task(kind):
            return LabelCounts(
                fault="A survey keeps only thumbnails. For this, give the video or photos themselves."
            )
        try:
            with self._saving:
                return self._tally(kind)
        except RowscoutError as error:
            return LabelCounts(fault=str(error))

    def _tally(self, kind: Kind) -> LabelCounts:
        def names(keys: Iterable[str]) -> list[str]:
            return [self._gallery.pictures[key].name for key in sorted(keys) if key in self._gallery.pictures]

        if kind == "boxes":
            finished = self._boxes.finished()
            return LabelCounts(
                names(finished), names(self._boxes.started() - finished), {"photos": len(finished)}
            )
        if kind == "compactness":
            rated = rated_bunches(self._folder)
            return LabelCounts(names(rated), [], {"bunches": sum(map(len, rated.values()))})
        clicks = self._clicks(kind)
        return LabelCounts(
            names(clicks), [], dict(Counter(each.label for own in clicks.values() for each in own))
        )

    def clicks(self, kind: Kind) -> dict[str, list[Click]]:
        """The clicks on the gallery's pictures, by `photo_key`."""
        with self._saving:
            return {key: own for key, own in self._clicks(kind).items() if key in self._gallery.pictures}

    def bunches(self, name: str) -> "list[RateableBunch]":
        """The picture's bunches to rate, numbered as ratings.csv has them."""
        from ground_station.labelling.bunches import RateableBunch

        picture = self._gallery.named(name)
        if picture.bunch:
            return [RateableBunch(picture.bunch.number, [0, 0, *self._gallery.size(picture)])]
        with self._saving:
            finder, rated = self._bunch_finder(), rated_bunches(self._folder).get(photo_key(name), set())
        return finder.find(self._folder.kept(picture).as_kept(), rated)

    def _bunch_finder(self) -> "BunchFinder":
        """With the best detector until a photo is rated, and from then on with the one that numbered it."""
        from ground_station.labelling.bunches import BunchFinder

        kept = self._folder.path(NUMBERED_BY)
        if not self._has_rated_photos():
            bundle = self._models.best("vines").bundle
        else:
            bundle = load_bundle(kept) if kept.is_dir() else self._models.starts["vines"]
        if self._finder is None or self._finder.bundle.files != bundle.files:
            self._finder = BunchFinder(bundle)
        return self._finder

    def _keep_numbering(self) -> None:
        """Save the detector whose numbers the first rating uses, since a later one would number otherwise."""
        from ground_station.training import save_bundle

        if not (self._has_rated_photos() and self._folder.path(NUMBERED_BY).is_dir()):
            save_bundle((self._finder or self._bunch_finder()).bundle, self._folder.path(NUMBERED_BY))

    def _has_rated_photos(self) -> bool:
        return any(
            key in self._gallery.pictures and not self._gallery.pictures[key].bunch
            for key in rated_bunches(self._folder)
        )

    def _clicks(self, kind: Kind) -> dict[str, list[Click]]:
        return read_clicks(click_folder(self._folder, kind), kind)
