"""Which frames are worth examining: one for each step of ground, by the picture's own speed."""

from collections import deque

from edge.cameras import Frame
from edge.motion import STEP_VIEWS, Speed

AIMED_VIEWS = 1 / 8  # every bunch is seen eight times
LAG_FRAMES = 6  # so many can be examined at once, on other cores
_LONGEST_STEP_S = 0.28  # a vehicle that pulls away covers some 5 cm in this time
_SAFE_VIEWS = 0.35  # frames this far apart are still linked and counted well
_MEMORY_VIEWS = 5.0  # over which the usual speed is averaged
_CREEP = STEP_VIEWS / _LONGEST_STEP_S  # in views/s. Slower than this, the picture stands
_STEPS_BETWEEN_KEPT = 5  # so that kept frames are spaced within a fifth of what was asked


class Stride:
    """Takes one camera's frames in order, and later the speed that each examined one showed.

    It heeds a speed only `lag_frames` after its frame, so its choice is the same on any number of cores.
    """

    def __init__(self, lag_frames: int, keep_every_m: float | None = None, every_frame: bool = False) -> None:
        self._lag_frames, self._keep_every_m, self._every_frame = lag_frames, keep_every_m, every_frame
        self._unheeded: deque[tuple[int, Speed | None]] = deque()
        self._speed: Speed | None = None
        self._usual_views_per_s = self._remembered_views = 0.0
        self._last_ns = self._examined_ns = 0
        self._last_gap = 1  # in frames

    def note(self, index: int, speed: Speed | None) -> None:
        """None if the frame was blind, or could not be linked."""
        self._unheeded.append((index, speed))

    def horizon(self, frame: Frame) -> int:
        """The last frame whose speed must be noted before `wants` is asked about this one."""
        is_standing = self._speed is not None and self._speed.views_per_s < _CREEP
        return frame.index - (0 if is_standing else self._lag_frames)  # a start must be seen at once

    def wants(self, frame: Frame, ease: float = 1) -> bool:
        """`ease` lengthens the steps, for a board that cannot keep up."""
        self._heed(self.horizon(frame))
        frame_s = (frame.time_ns - self._last_ns) / 1e9 / self._last_gap
        self._last_ns, self._last_gap = frame.time_ns, 1 + frame.left_out
        interval_s = frame_s * self._last_gap  # until the next that could be examined
        elapsed_s = (frame.time_ns - self._examined_ns) / 1e9
        aimed_s, longest_s = self._limits_s(ease)
        is_due = elapsed_s + interval_s / 2 >= aimed_s or elapsed_s + interval_s > longest_s
        if is_wanted := is_due or frame.after_loss or frame.may_be_last:
            self._examined_ns = frame.time_ns
        return is_wanted

    @property
    def step_s(self) -> float:
        """About how long it lets pass between examined frames."""
        return min(self._limits_s(1))

    @property
    def longest_step_s(self) -> float:
        return self._limits_s(1)[1]

    def _heed(self, horizon: int) -> None:
        while self._unheeded and self._unheeded[0][0] <= horizon:
            _, self._speed = self._unheeded.popleft()
            if (speed := self._speed) and speed.views_per_s > _CREEP:
                step = speed.views_per_s * speed.elapsed_s
                self._remembered_views = min(self._remembered_views + step, _MEMORY_VIEWS)
                weight = step / self._remembered_views
                self._usual_views_per_s += weight * (speed.views_per_s - self._usual_views_per_s)

    def _limits_s(self, ease: float) -> tuple[float, float]:
        """The step to aim at, and the one not to exceed."""
        if (speed := self._speed) is None or (self._every_frame and ease == 1):
            return 0.0, 0.0
        # Far scenery slides slowly, and the next row may come into view from one frame to the next.
        fastest = max(speed.views_per_s, self._usual_views_per_s, speed.receiver_mps / speed.view_m, _CREEP)
        longest_views = _SAFE_VIEWS
        if self._keep_every_m:
            longest_views = min(longest_views, ease * self._keep_every_m / _STEPS_BETWEEN_KEPT / speed.view_m)
        aimed_s = ease * AIMED_VIEWS / max(speed.views_per_s, _CREEP)
        return aimed_s, min(ease * _LONGEST_STEP_S, longest_views / fastest)
