"""Which pictures to label next: those that stand for many that look unlike the labelled ones."""

import time
from collections.abc import Collection, Sequence

import numpy as np

from edge.vision import describe_colours
from firmware_bridge.errors import RowscoutError
from ground_station.labels import SourcePicture, thinned

CANDIDATES = 64
LOOKING_S = 0.3  # for each request; later ones know more of the candidates
PLACE_WEIGHT = 0.5  # of the whole length of the folder, beside colours that differ by up to 1.4
FAR = 2.0


class Suggester:
    """Picks the pictures to label next, from cached colour histograms."""

    def __init__(self) -> None:
        self._looks: dict[str, np.ndarray | None] = {}

    def suggest(self, pictures: Sequence[SourcePicture], labelled: Collection[str], count: int) -> list[str]:
        places = {each.name: index / len(pictures) for index, each in enumerate(pictures)}
        known = thinned([each for each in pictures if each.name in labelled], CANDIDATES // 2)
        fresh = [each for each in thinned(pictures, CANDIDATES) if each.name not in labelled]
        fresh = fresh or list(thinned([each for each in pictures if each.name not in labelled], CANDIDATES))
        # In golden-ratio order, any first few are spread over the whole folder.
        fresh.sort(key=lambda each: places[each.name] * len(pictures) * 0.618034 % 1)
        deadline = time.monotonic() + LOOKING_S
        for picture in (*known, *fresh):
            if picture.name not in self._looks and time.monotonic() < deadline:
                self._looks[picture.name] = _look(picture)
        rows = {
            each.name: np.append(look, PLACE_WEIGHT * places[each.name])
            for each in (*known, *fresh)
            if (look := self._looks.get(each.name)) is not None
        }
        unseen = [each.name for each in fresh if each.name not in self._looks]
        return (_most_telling(rows, labelled, count) + unseen)[:count]


def _look(picture: SourcePicture) -> np.ndarray | None:
    try:
        return describe_colours(picture.glance())
    except RowscoutError:
        return None  # it says why when the grower opens it


def _most_telling(rows: dict[str, np.ndarray], labelled: Collection[str], count: int) -> list[str]:
    """Greedy facility location: each pick most shortens the others' distance to a labelled picture.

    The farthest picture would be an outlier, such as the lens cap.
    """
    names = list(rows)
    is_fresh = np.array([name not in labelled for name in names], bool)
    if not is_fresh.any():
        return []
    points = np.array(list(rows.values()))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    nearest = distances[~is_fresh].min(axis=0, initial=FAR)
    picks: list[str] = []
    while is_fresh.any() and len(picks) < count:
        best = np.where(is_fresh, np.minimum(distances, nearest).sum(axis=1), np.inf).argmin()
        picks.append(names[best])
        is_fresh[best], nearest = False, np.minimum(nearest, distances[best])
    return picks
