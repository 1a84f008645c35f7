"""Bounded memories of the camera's places and of the tracks that it has passed, for when it backs up."""

from typing import Generic, TypeVar

import numpy as np

_VIEWPOINTS = 2048
_TRACKS = 1024
_NOWHERE = 1e30
_Item = TypeVar("_Item")


class Trail:
    """Past odometer readings, each weighted by the new ground that it covered."""

    def __init__(self) -> None:
        self._places = np.full(_VIEWPOINTS, _NOWHERE, complex)
        self._weights = np.zeros(_VIEWPOINTS)
        self._distances = self._weights
        self._added = 0

    def visit(self, place: complex, spacing_px: float, least_weight: float) -> float:
        """Record a frame and return its weight: its distance from the nearest earlier viewpoint."""
        self._distances = np.abs(self._places - place)
        nearest = int(self._distances.argmin())
        weight = self._distances.item(nearest)
        if weight < spacing_px:
            self._weights[nearest] += least_weight
            return least_weight
        weight = weight if self._added else least_weight
        slot = self._added % _VIEWPOINTS
        self._places[slot], self._weights[slot], self._distances[slot] = place, weight, 0
        self._added += 1
        return weight

    def chances(self, points: list[complex], place: complex, frame: complex) -> list[float]:
        """For points in the frame last visited, the weight of all the frames that had them in view."""
        near = (self._distances < abs(frame)).nonzero()[0]
        offsets = np.add.outer(points, self._places[near] - (frame / 2 + place))
        in_view = (np.abs(offsets.real) <= frame.real / 2) & (np.abs(offsets.imag) <= frame.imag / 2)
        return (in_view @ self._weights[near]).tolist()


class Passed(Generic[_Item]):
    """The latest things that have left the view, each by the place from which it is in the frame's middle."""

    def __init__(self, frame: complex) -> None:
        self._frame = frame
        self._places = np.full(_TRACKS, _NOWHERE, complex)
        self._items: dict[int, _Item] = {}
        self._added = 0

    def add(self, item: _Item, place: complex) -> None:
        slot = self._added % _TRACKS
        self._items[slot], self._places[slot] = item, self._in_frames(place)
        self._added += 1

    def near(self, place: complex) -> list[_Item]:
        slots = (abs(self._places - self._in_frames(place)) < 0.7).nonzero()[0]
        return [self._items[slot] for slot in slots.tolist()]

    def _in_frames(self, place: complex) -> complex:
        return complex(place.real / self._frame.real, place.imag / self._frame.imag)
