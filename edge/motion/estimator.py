"""From one camera's frames to their motion."""

from collections import deque
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from edge.motion.correlation import CHANCE_HEIGHT, FeatureMap, find_peaks, views
from edge.motion.odometer import Motion, Odometer, view_length_m
from edge.motion.path import ShiftPath

_LANDMARKS = 12  # two for each view travelled
_Item = TypeVar("_Item")


class Glance(NamedTuple):
    """What is known of a frame before its motion is."""

    time_ns: int
    frame: complex  # its size
    features: FeatureMap | None  # None if it is blind
    speed_mps: float | None = None  # by the receiver
    px_per_m: float | None = None  # how far a metre's travel shifts the fruit, by the mount


class Speed(NamedTuple):
    """At the newest frame, before later ones have borne it out."""

    views_per_s: float  # of the picture
    elapsed_s: float  # since the frame before
    view_m: float
    receiver_mps: float  # 0 without a fix


class MotionEstimator(Generic[_Item]):
    """Takes frames in order, and hands each back with its motion, at most a few frames later."""

    def __init__(self, usual_speed_mps: float = 0.0) -> None:
        self._path, self._landmarks, self._odometer = ShiftPath(), _Landmarks(), Odometer(usual_speed_mps)
        self._waiting: deque[tuple[_Item, Glance]] = deque()
        self.speed: Speed | None = None  # None while the picture gives none
        self._time_ns = 0
        self._predicted_px: float | None = None  # since the last frame that was not blind

    @property
    def motion(self) -> Motion:
        """Of the last frame that was handed back."""
        return self._odometer.motion

    def add(self, item: _Item, glance: Glance) -> list[tuple[_Item, Motion]]:
        self._waiting.append((item, glance))
        time_ns, frame, features, speed_mps, px_per_m = glance
        step_s, self._time_ns = max(time_ns - self._time_ns, 0) / 1e9, time_ns
        if self._predicted_px is None or speed_mps is None or px_per_m is None:
            self._predicted_px = None
        else:
            self._predicted_px += speed_mps * px_per_m * step_s
        self.speed = None
        if features is None:  # a blind spell may be long, and its frames must not pile up
            return self.flush()
        predicted_px, self._predicted_px = self._predicted_px, 0.0
        shifts = self._path.add(features, time_ns, predicted_px)
        if (velocity := self._path.velocity) is not None:
            self.speed = Speed(
                views(velocity, frame), max(step_s, 1e-3), view_length_m(frame, px_per_m), speed_mps or 0
            )
        return self._hand_back(shifts)

    def flush(self, up_to_ns: int | None = None) -> list[tuple[_Item, Motion]]:
        """Look no further ahead for the frames up to this time, or for any."""
        newer = sum(up_to_ns is not None and glance.time_ns > up_to_ns for _, glance in self._waiting)
        return self._hand_back(self._path.flush(keep=newer))

    def _hand_back(self, shifts: list[complex | None]) -> list[tuple[_Item, Motion]]:
        moved, decided = [], deque(shifts)
        while self._waiting and (decided or self._waiting[0][1].features is None):
            item, (time_ns, frame, features, speed_mps, px_per_m) = self._waiting.popleft()
            shift = None if features is None else self._landmarks.checked(features, decided.popleft())
            motion = self._odometer.advance(time_ns, shift, frame, features is None, speed_mps, px_per_m)
            moved.append((item, motion))
        return moved


@dataclass(frozen=True, slots=True)
class _Landmark:
    features: FeatureMap
    place: complex


class _Landmarks:
    """Remembered pictures, which tell backing up from flying back along another row."""

    def __init__(self) -> None:
        self._kept: deque[_Landmark] = deque(maxlen=_LANDMARKS)
        self._place = 0j
        self._checked: _Landmark | None = None
        self._strange = 0

    def checked(self, features: FeatureMap, shift: complex | None) -> complex | None:
        """The shift, or None if it leads back over old ground and the pictures there are new."""
        self._place += shift or 0
        if shift is not None:
            nearest = min(self._kept, key=lambda landmark: abs(self._place - landmark.place))
            apart = self._place - nearest.place
            if views(apart, features.frame) <= 0.5:
                if nearest is not self._checked and views(apart, features.frame) < 0.25:
                    self._checked = nearest
                    self._strange = 0 if _shows(nearest.features, features, apart) else self._strange + 1
                if self._strange < 2:
                    return shift
                shift = None
        if shift is None:
            self._kept.clear()
        self._checked, self._strange = _Landmark(features, self._place), 0
        self._kept.append(self._checked)
        return shift


def _shows(earlier: FeatureMap, later: FeatureMap, shift: complex) -> bool:
    peaks = find_peaks(earlier, later)
    return any(peak.height > CHANCE_HEIGHT and views(peak.shift - shift, later.frame) < 0.2 for peak in peaks)
