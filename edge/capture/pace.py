"""Which live frames are worth examining: few while parked, one for each step of ground when hot or slow."""

import time
from typing import Literal

from edge.cameras import Frame
from edge.capture.feed import Arrival, Examined, examine
from edge.vision import Detector

Pace = Literal["full", "parked", "hot", "slow"]

IDLE_INTERVAL_NS = 500_000_000  # a vehicle that pulls away covers some 10 cm in this time
STEP_VIEWS = 0.1  # every bunch is still seen ten times
# The share of the time that examining every frame would take. Tracking and the log need some of the rest.
_SLOW_LOAD, _EASY_LOAD = 0.8, 0.65
_LOAD_MEMORY_FRAMES = 30
_LARGEST_LOAD = 3.0  # one long hiccup is not a slow board


class Pacer:
    """For one of `cameras` that share the loop."""

    def __init__(self, detector: Detector, cameras: int) -> None:
        self._detector, self._cameras = detector, cameras
        self._skipped, self._after_loss = 0, False
        self._slow, self._load = False, 0.0
        self._examined: Frame | None = None
        self.spent_s = 0.0  # on that frame

    def pace(self, parked: bool, hot: bool) -> Pace:
        return "parked" if parked else "hot" if hot else "slow" if self._slow else "full"

    def begin_survey(self) -> None:
        self._skipped, self._after_loss = 0, False

    def examine_if_due(self, arrival: Arrival, pace: Pace, views_per_s: float | None) -> Examined | None:
        frame, start_s = arrival.frame, time.monotonic()
        self._after_loss |= frame.after_loss
        if not self._wants(frame, pace, views_per_s):
            self._skipped += 1
            return None
        examined = arrival.examined or examine(self._detector, frame, arrival.camera)
        self.note_load(frame, time.monotonic() - start_s)
        examined = examined._replace(skipped=self._skipped, after_loss=self._after_loss)
        self._skipped, self._after_loss = 0, False
        return examined

    def _wants(self, frame: Frame, pace: Pace, views_per_s: float | None) -> bool:
        if pace == "full" or self._examined is None:
            return True
        elapsed_ns = frame.time_ns - self._examined.time_ns
        if elapsed_ns >= IDLE_INTERVAL_NS:
            return True
        return pace != "parked" and (views_per_s is None or views_per_s * elapsed_ns / 1e9 >= STEP_VIEWS)

    def note_load(self, frame: Frame, spent_s: float) -> None:
        before, self._examined, self.spent_s = self._examined, frame, spent_s
        if before is not None and frame.time_ns > before.time_ns:
            interval_s = (frame.time_ns - before.time_ns) / 1e9 / (frame.index - before.index)
            load = min(self._cameras * spent_s / interval_s, _LARGEST_LOAD)
            self._load += (load - self._load) / _LOAD_MEMORY_FRAMES
            self._slow = self._load > (_EASY_LOAD if self._slow else _SLOW_LOAD)
