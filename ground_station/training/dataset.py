"""The photos that a detector learns from, and those that are held out to score it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from edge.bundles import TrainingSource
from ground_station.labels import Entry, LabelledPhoto, PhotoSet

MIN_CLICKS = 5  # on grapes, and again off them, that must be left to learn from


@dataclass(frozen=True)
class TrainingSet:
    """One vineyard's labelled photos."""

    photos: PhotoSet
    source: TrainingSource
    share: float = 1.0  # its weight among the network's training crops


@dataclass(frozen=True)
class TrainingData:
    """Several vineyards' sets, which also read as one `PhotoSet`."""

    sets: list[TrainingSet]

    def __iter__(self) -> Iterator[LabelledPhoto]:
        return itertools.chain.from_iterable(each.photos for each in self.sets)

    def __len__(self) -> int:
        return sum(len(each.photos) for each in self.sets)

    @property
    def sources(self) -> list[TrainingSource]:
        return [each.source for each in self.sets]


def hold_out(entries: list[Entry], min_photos: int) -> list[Entry]:
    """The test split: every fifth photo with fruit, and every fifth that is marked as having none.

    It is empty with fewer than `min_photos` of the first kind, or if too little would be left to learn from.
    """
    with_fruit = [each for each in entries if _shows_both_classes([each], min_clicks=1)]
    without = [each for each in entries if each.has_regions and each not in with_fruit]
    if len(with_fruit) >= min_photos:
        for first in reversed(range(min(3, len(with_fruit)))):
            held = with_fruit[first::5] + without[2::5]
            if _shows_both_classes([each for each in entries if each not in held], MIN_CLICKS):
                return held
    return []


def _shows_both_classes(entries: list[Entry], min_clicks: int) -> bool:
    """Whether the labels mark both fruit and background: a box or a mask does, and so do enough clicks."""
    if any(each.mask_path or (each.outlines and each.outlines.boxes) for each in entries):
        return True
    on_fruit = [click.on_fruit for each in entries for click in each.clicks]
    return min(on_fruit.count(True), on_fruit.count(False)) >= min_clicks
