"""Noticing that part of the lens is covered, so that hidden vines are not taken for bare ones."""

from typing import NamedTuple

import cv2
import numpy as np

from edge.motion.correlation import FeatureMap, views
from edge.motion.odometer import Motion

_PATCH_CELLS = 4  # of the feature map, to a side
_STEP_VIEWS = 0.08
_DEAD = 0.007  # mean squared change of the features. Sensor noise in the dark gives 0.004
_SUDDEN_SHARE = 0.1  # of the patches
_BLOCK = np.ones((3, 2), np.uint8)
_LOST_SHARE = 0.2  # of the fruit zone
_NEAREST, _STEP_MEMORY = 1.3, 0.9  # the nearest leaves' shift over the fruit's
_ZONE_FLOOR = 0.02  # everywhere counts a little, also before any fruit is seen
_ZONE_MEMORY_STEPS = 40
_DEAD_SHARE = 0.35  # of the frame's height
_FLICKER = 0.2  # of the steps
_VIEWS_TO_JUDGE = 1.5


class _Reference(NamedTuple):
    frame_id: int
    features: FeatureMap
    place: complex


class CoverWatch:
    """Takes one camera's frames in order, less the blind ones.

    While the row slides by, a covered patch of the picture does not change. Nor does the dark behind a
    missing vine, but that slides into view like anything else: a cover deadens patches that the shift says
    should show vines. One that was there from the start leaves patches that have never changed.
    """

    def __init__(self) -> None:
        self._since: int | None = None
        self._reference: _Reference | None = None
        self._earlier_id = 0
        self._travelled = self._step_px = 0.0
        self._alive: np.ndarray = np.zeros((0, 0), bool)
        self._lost = self._alive
        self._steps = 0
        self._changes: np.ndarray = np.zeros((0, 0))  # in how many steps each patch has changed
        self._zone: np.ndarray = np.zeros((0, 0), np.float32)

    def covered_since(self, frame_id: int, features: FeatureMap, motion: Motion) -> int | None:
        """The first frame of the cover that is now on the lens. 0 is the survey's start."""
        reference = self._reference
        if reference is None or motion.shift is None:
            self._reference = _Reference(frame_id, features, motion.place)
        elif (step := views(motion.place - reference.place, features.frame)) > _STEP_VIEWS:
            self._travelled += step
            is_uncovered = self._compare(reference.features, features, motion.place - reference.place)
            if self._zone[self._lost].sum() > _LOST_SHARE * self._zone.sum():
                self._since = self._earlier_id if self._since is None else self._since
            else:
                self._since = 0 if is_uncovered or self._is_top_dead() else None
            self._earlier_id, self._reference = (
                reference.frame_id + 1,
                _Reference(frame_id, features, motion.place),
            )
        return self._since

    def _compare(self, earlier: FeatureMap, later: FeatureMap, shift: complex) -> bool:
        """True if much of the picture has come alive all at once, and for the first time."""
        rows, columns = later.detail.shape
        grid = columns // _PATCH_CELLS, rows // _PATCH_CELLS
        change, fruit = (
            cv2.resize(each, grid, interpolation=cv2.INTER_AREA)
            for each in ((later.detail - earlier.detail) ** 2, later.fruit)
        )
        if change.shape != self._zone.shape:
            self._alive = self._lost = np.zeros_like(change, bool)
            self._steps, self._changes = 0, np.zeros_like(change)
            self._zone = fruit + _ZONE_FLOOR
        # Through a gap, the shift becomes the row behind's, while the last vine leaves as fast as ever.
        self._step_px = max(abs(shift), _STEP_MEMORY * self._step_px)
        dead = change < _DEAD
        died, born = dead & self._alive, ~dead & (self._changes == 0)
        is_uncovered = False
        if np.count_nonzero(died | born) > _SUDDEN_SHARE * dead.size:
            near_shift = shift / abs(shift) * self._step_px * _NEAREST
            expected = _moved(self._alive, shift, later.frame) + _moved(self._alive, near_shift, later.frame)
            # Only a solid block counts, since sparse things come and go.
            if cv2.erode((dead & (expected == 2)).view(np.uint8), _BLOCK, borderValue=0).any():
                self._lost = self._lost | died
            is_uncovered = self._steps > 0 and bool((born & (expected == -2)).mean() > _LOST_SHARE)
        self._lost, self._alive = self._lost & dead, ~dead
        self._steps += 1
        self._changes += self._alive
        if self._since is None:
            self._zone += (fruit + _ZONE_FLOOR - self._zone) / _ZONE_MEMORY_STEPS
        return is_uncovered

    def _is_top_dead(self) -> bool:
        """Down to the fruit itself. The sky ends above the canopy, and the dark at night begins below it."""
        if self._travelled < _VIEWS_TO_JUDGE or self._changes[0].all():
            return False
        dead = int(np.argmax(self._changes.mean(axis=1) > _FLICKER * self._steps))
        fruit = self._zone.mean(axis=1) - _ZONE_FLOOR
        return bool(dead >= _DEAD_SHARE * len(fruit) and fruit[dead] > 0.4 * fruit.max() > 0.01)


def _moved(alive: np.ndarray, shift: complex, frame: complex) -> np.ndarray:
    """1 where live patches go by this shift, −1 where dead ones go, and 0 on what comes into view."""
    rows, columns = alive.shape
    move = np.array([[1, 0, shift.real * columns / frame.real], [0, 1, shift.imag * rows / frame.imag]])
    return cv2.warpAffine(2 * alive.astype(np.int16) - 1, move, (columns, rows), flags=cv2.INTER_NEAREST)
