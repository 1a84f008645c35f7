"""The running sum of the near row's shifts in the picture."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from edge.cameras import Frame
from edge.tracking.correlation import CHANCE_PEAK, Correlator
from edge.tracking.geometry import Boxes, direction, extent
from edge.tracking.motion import Motion
from edge.tracking.track import Track
from edge.tracking.vote import Reading, picture_points, vote

STEP_SHARE = 0.02  # of the frame: less than this may be vibration
_LANDMARKS = 64  # pictures kept, two for each view travelled
_NEAR_VOTES = 0.4
_KEY_LIFE_NS = 10**9


@dataclass(frozen=True, slots=True)
class _Key:
    """A frame that later ones are compared with. It stays while standing, so that errors don't add up."""

    spectrum: np.ndarray
    place: complex
    time_ns: int


class Odometer:
    def __init__(self, frame_size: tuple[int, int]) -> None:
        self.place = 0j
        self.heading = 1 + 0j  # of the picture's latest real movement
        self.view_px = float(frame_size[0])  # the length of the frame in that direction
        self.motion = Motion()
        self._correlator = Correlator(frame_size)
        self._key: _Key | None = None
        self._landmarks: deque[_Key] = deque(maxlen=_LANDMARKS)
        self._checked: _Key | None = None
        self._strange_landmarks = 0

    @property
    def is_misled(self) -> bool:
        """The shifts lead back over old ground, but the pictures are new: a turn, or another row."""
        return self._strange_landmarks >= 2

    @property
    def is_at_new_landmark(self) -> bool:
        """The camera is half a view beyond all the ground that it remembers."""
        return self._landmarks[-1].place == self.place

    def advance(
        self, frame: Frame, boxes: Boxes, tracks: list[Track], elapsed_s: float, speed_mps: float | None
    ) -> Reading:
        # Small boxes are the row behind, but what is small only shows after a view's travel.
        near = boxes.votes > (_NEAR_VOTES if len(self._landmarks) > 2 else np.inf)
        spectrum = self._correlator.spectrum(frame.image, boxes.centres[near], boxes.sizes[near])
        if (key := self._key) is None:
            self._keep(_Key(spectrum, self.place, frame.time_ns))
            return Reading(0j, False, [])
        peaks = picture_points(self._correlator.peaks(key.spectrum, spectrum), self.place - key.place)
        expected = self.motion.expected(elapsed_s, speed_mps)
        reading = vote(peaks, expected, boxes, tracks, self.place, self.heading)
        self.place += reading.shift
        if reading.measured:
            self.motion.learn(reading.shift, elapsed_s, speed_mps)
        if moved := abs(self.place - key.place) > STEP_SHARE * self.view_px:
            self.heading = direction((self.motion.velocity or 0) * elapsed_s + 0.2 * (self.place - key.place))
            self.view_px = extent(boxes.frame, self.heading)
        if moved or not reading.measured or frame.time_ns - key.time_ns > _KEY_LIFE_NS:
            self._keep(_Key(spectrum, self.place, frame.time_ns))
        return reading

    def _keep(self, here: _Key) -> None:
        self._key = here
        nearest = min(self._landmarks, key=lambda landmark: abs(landmark.place - here.place), default=None)
        if nearest is None or abs(here.place - nearest.place) > self.view_px / 2:
            self._landmarks.append(here)
            self._checked, self._strange_landmarks = here, 0
        elif nearest is not self._checked and abs(here.place - nearest.place) < self.view_px / 5:
            peaks = self._correlator.peaks(nearest.spectrum, here.spectrum)
            apart = here.place - nearest.place
            is_same = any(z > CHANCE_PEAK + 1 and abs(shift - apart) < self.view_px / 6 for shift, z in peaks)
            self._checked, self._strange_landmarks = nearest, 0 if is_same else self._strange_landmarks + 1
