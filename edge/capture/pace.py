"""A live camera's pace: few frames while parked, and longer steps while the board is hot or slow."""

from typing import Literal

from edge.cameras import Frame
from edge.capture.feed import Arrival, Examined, examine
from edge.capture.stride import Stride
from edge.vision import Detector

Pace = Literal["full", "parked", "hot", "slow"]

IDLE_INTERVAL_NS = 500_000_000  # a vehicle that pulls away covers some 10 cm in this time
_EASE = 2.0  # a quarter of a view: every bunch is still seen four times
# The share of the time that the full pace would take. Tracking and the log need some of the rest.
_SLOW_LOAD, _EASY_LOAD = 0.8, 0.65
_LOAD_MEMORY_FRAMES = 30
_LARGEST_LOAD = 3.0  # one long hiccup is not a slow board


class Pacer:
    """For one of `cameras` that share the loop."""

    def __init__(self, detector: Detector, stride: Stride, cameras: int) -> None:
        self._detector, self._stride, self._cameras = detector, stride, cameras
        self._skipped, self._after_loss = 0, False
        self._slow, self._load = False, 0.0
        self._examined: Frame | None = None

    def pace(self, parked: bool, hot: bool) -> Pace:
        return "parked" if parked else "hot" if hot else "slow" if self._slow else "full"

    def begin_survey(self) -> None:
        self._skipped, self._after_loss, self._examined = 0, False, None

    def examine_if_due(self, arrival: Arrival, pace: Pace) -> Examined | None:
        frame = arrival.frame
        self._after_loss |= frame.after_loss
        if not self._wants(frame, pace):
            self._skipped += 1
            return None
        examined = examine(self._detector, frame, arrival.camera)
        self.note_load(frame, examined.spent_s)
        examined = examined._replace(skipped=self._skipped, after_loss=self._after_loss)
        self._skipped, self._after_loss = 0, False
        return examined

    def _wants(self, frame: Frame, pace: Pace) -> bool:
        is_due = self._stride.wants(frame, 1 if pace == "full" else _EASE)
        if self._examined is None:
            return True
        return frame.time_ns - self._examined.time_ns >= IDLE_INTERVAL_NS if pace == "parked" else is_due

    def note_load(self, frame: Frame, spent_s: float) -> None:
        before, self._examined = self._examined, frame
        if before is not None and frame.time_ns > before.time_ns:
            interval_s = (frame.time_ns - before.time_ns) / 1e9 / (frame.index - before.index)
            load = min(self._cameras * spent_s / max(interval_s, self._stride.step_s), _LARGEST_LOAD)
            self._load += (load - self._load) / _LOAD_MEMORY_FRAMES
            self._slow = self._load > (_EASY_LOAD if self._slow else _SLOW_LOAD)
