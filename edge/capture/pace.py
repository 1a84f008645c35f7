"""Which live frames are worth examining: few while parked, one for each step of ground when hot or slow."""

from typing import Literal

from edge.cameras import Frame

Pace = Literal["full", "parked", "hot", "slow"]

IDLE_INTERVAL_NS = 500_000_000  # a vehicle that pulls away covers some 10 cm in this time
STEP_VIEWS = 0.1  # every bunch is still seen ten times
_SLOW_LOAD, _EASY_LOAD = 0.95, 0.75  # the share of the time that examining every frame would take
_LOAD_MEMORY_FRAMES = 30
_LARGEST_LOAD = 3.0  # one long hiccup is not a slow board


class Pacer:
    """For one of `cameras` that share the loop."""

    def __init__(self, cameras: int) -> None:
        self._cameras = cameras
        self._slow, self._load = False, 0.0
        self._examined: Frame | None = None

    def pace(self, parked: bool, hot: bool) -> Pace:
        return "parked" if parked else "hot" if hot else "slow" if self._slow else "full"

    def wants(self, frame: Frame, pace: Pace, views_per_s: float | None) -> bool:
        if pace == "full" or self._examined is None:
            return True
        elapsed_ns = frame.time_ns - self._examined.time_ns
        if elapsed_ns >= IDLE_INTERVAL_NS:
            return True
        return pace != "parked" and (views_per_s is None or views_per_s * elapsed_ns / 1e9 >= STEP_VIEWS)

    def examined(self, frame: Frame, spent_s: float) -> None:
        before, self._examined = self._examined, frame
        if before is not None:
            interval_s = (frame.time_ns - before.time_ns) / 1e9 / (frame.index - before.index)
            load = min(self._cameras * spent_s / interval_s, _LARGEST_LOAD)
            self._load += (load - self._load) / _LOAD_MEMORY_FRAMES
            self._slow = self._load > (_EASY_LOAD if self._slow else _SLOW_LOAD)
