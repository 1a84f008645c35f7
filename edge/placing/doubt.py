"""Judging whether the count on each frame's ground can be trusted."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from edge.motion import Motion, views
from edge.placing.coverage import WIDEST_GAP_M
from edge.placing.earth import apart_m
from edge.placing.heading import Heading
from edge.placing.placer import Viewpoint
from edge.survey import Doubt
from firmware_bridge.pose import STANDING_MPS, Pose
from firmware_bridge.track import signed_deg

MAX_STEP_VIEWS = 0.7  # farther apart, most bunches show only once, and nothing tells them from false ones
MAX_DISAGREEMENT = 1.45  # between the picture's travel and the track's: past a rough mount, short of a 2
_MARGIN_VIEWS = 0.5  # bunches that a bad step spoils have their best views this far from it
_MARGIN_FRAMES = 300
_BASELINE_VIEWS, _LEAST_BASELINE_M = 1.5, 2.0
_BASELINES, _BASELINES_TO_JUDGE = 8, 4
_STALLED = 3.0  # over one baseline; a gap's row behind gives 2
_TURN_DEG = 20.0  # turning shifts the picture too


class DoubtedSpan(NamedTuple):
    """Hindsight on earlier frames."""

    first_frame: int
    last_frame: int
    doubt: Doubt


class DoubtJudge:
    """Takes one camera's frames in order, less the blind ones. What it learns later goes in `spans`."""

    def __init__(self) -> None:
        self.spans: list[DoubtedSpan] = []
        self._agreement = _TrackAgreement()
        self._recent: deque[tuple[int, float]] = deque(maxlen=_MARGIN_FRAMES)  # with the views travelled
        self._travelled = 0.0
        self._pose: Pose | None = None
        self._bad_step: Doubt | None = None
        self._bad_until = 0.0

    def judge(
        self,
        frame_id: int,
        viewpoint: Viewpoint,
        motion: Motion,
        px_per_m: float | None,
        has_fruit: bool,
        after_gap: bool,
    ) -> Doubt | None:
        """`after_gap`: the frame before was blind, or the camera was lost."""
        frame = complex(*viewpoint.frame_size)
        view_m = frame.real / px_per_m if px_per_m else WIDEST_GAP_M
        if bad_step := self._judge_step(viewpoint.pose, motion, frame, view_m, after_gap):
            if self._bad_step is None:
                first = next(each for each, at in self._recent if at >= self._travelled - _MARGIN_VIEWS)
                self.spans.append(DoubtedSpan(first, frame_id - 1, bad_step))
            self._bad_step = bad_step
        if motion.shift is None:
            self._travelled += 1
        else:  # net of vibration
            self._travelled += views(motion.shift, frame) * (not motion.still)
        if bad_step:
            self._bad_until = self._travelled + _MARGIN_VIEWS
        elif self._travelled > self._bad_until:
            self._bad_step = None
        self._recent.append((frame_id, self._travelled))
        self._pose = viewpoint.pose
        self._doubt_from(self._agreement.add(frame_id, viewpoint, motion, px_per_m, has_fruit), frame_id - 1)
        return self._bad_step or ("track_disagrees" if self._agreement.disagrees else None)

    def close(self) -> None:
        if self._recent:
            self._doubt_from(self._agreement.close(), self._recent[-1][0])

    @property
    def disagreement_m(self) -> tuple[float, float] | None:
        """How far the picture and the track last moved while their scales differed."""
        return self._agreement.disagreement_m

    def _judge_step(
        self, pose: Pose | None, motion: Motion, frame: complex, view_m: float, after_gap: bool
    ) -> Doubt | None:
        if motion.shift is not None:
            return "too_far_apart" if views(motion.shift, frame) > MAX_STEP_VIEWS and not after_gap else None
        if not self._recent:
            return None
        if pose is None or self._pose is None:
            return None if after_gap else "unlinked"
        step_views = apart_m(self._pose, pose) / view_m
        if step_views >= 1 or (after_gap and step_views > MAX_STEP_VIEWS):  # no bunch is in both frames
            return None
        return "too_far_apart" if step_views > MAX_STEP_VIEWS else "unlinked"

    def _doubt_from(self, first_frame: int | None, last_frame: int) -> None:
        if first_frame is not None:
            self.spans.append(DoubtedSpan(first_frame, last_frame, "track_disagrees"))


@dataclass(slots=True)
class _Baseline:
    """A few metres, as the picture and as the track measure them."""

    first_frame: int
    start: Pose
    heading: Heading | None
    picture_m: complex = 0j
    track_m: float = 0.0
    fruit: int = 0  # frames with some, less frames with none

    @property
    def slack_m(self) -> float:
        """What the track's stated error can explain, as with positions that are rounded to 11 m."""
        return 2.5 * (self.start.error_m or 0)


class _TrackAgreement:
    """Compares the two over straight baselines with fruit in view: only then is the depth the mount's."""

    def __init__(self) -> None:
        self.disagreement_m: tuple[float, float] | None = None
        self._is_out_of_scale: bool | None = None
        self._is_out_of_step = False  # one stands while the other moves, as when the clocks differ
        self._baselines: deque[_Baseline] = deque(maxlen=_BASELINES)
        self._baseline: _Baseline | None = None

    @property
    def disagrees(self) -> bool:
        return bool(self._is_out_of_scale) or self._is_out_of_step

    def add(
        self, frame_id: int, viewpoint: Viewpoint, motion: Motion, px_per_m: float | None, has_fruit: bool
    ) -> int | None:
        """If they have begun to disagree, the first frame that this concerns."""
        pose, heading, baseline = viewpoint.pose, viewpoint.heading, self._baseline
        if pose is None or px_per_m is None:
            self._baseline = None
            return None
        if baseline is None or motion.shift is None:
            self._baseline = _Baseline(frame_id, pose, heading)
            return None
        baseline.picture_m += motion.shift / px_per_m
        baseline.track_m = apart_m(baseline.start, pose)
        baseline.fruit += 1 if has_fruit else -1
        shorter_m, longer_m = sorted((abs(baseline.picture_m), baseline.track_m))
        if longer_m < max(_BASELINE_VIEWS * viewpoint.frame_size[0] / px_per_m, _LEAST_BASELINE_M):
            return None
        self._baseline, self._is_out_of_step = _Baseline(frame_id, pose, heading), False
        turn_deg = signed_deg(heading.deg - baseline.heading.deg) if heading and baseline.heading else 0.0
        is_drift = longer_m < STANDING_MPS * (pose.time_ns - baseline.start.time_ns) / 1e9
        if baseline.fruit <= 0 or abs(turn_deg) > _TURN_DEG or is_drift:
            return None
        before = self._baselines[-1] if self._baselines else baseline
        self._baselines.append(baseline)
        self._is_out_of_step = longer_m > _STALLED * shorter_m and longer_m - shorter_m > baseline.slack_m
        first = self._weigh_scale(_BASELINES_TO_JUDGE)
        return before.first_frame if first is None and self._is_out_of_step else first

    def close(self) -> int | None:
        return self._weigh_scale(1) if self._is_out_of_scale is None else None

    def _weigh_scale(self, least_baselines: int) -> int | None:
        if len(self._baselines) < least_baselines:
            return None
        picture_m = math.fsum(abs(each.picture_m) for each in self._baselines)
        track_m = math.fsum(each.track_m for each in self._baselines)
        before = self._is_out_of_scale
        shorter_m, longer_m = sorted((picture_m, track_m))
        self._is_out_of_scale = longer_m > max(
            MAX_DISAGREEMENT * shorter_m, shorter_m + self._baselines[-1].slack_m
        )
        if not self._is_out_of_scale:
            return None
        self.disagreement_m = picture_m, track_m
        return {None: 0, False: self._baselines[0].first_frame, True: None}[before]
