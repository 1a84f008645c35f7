"""Judging whether the count on each frame's ground can be trusted."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from edge.motion import Motion, views
from edge.placing.coverage import WIDEST_GAP_M
from edge.placing.earth import apart_m
from edge.placing.placer import Viewpoint
from edge.survey import Doubt
from firmware_bridge.pose import Pose
from firmware_bridge.track import signed_deg

MAX_STEP_VIEWS = 0.7  # farther apart, most bunches show only once, and nothing tells them from false ones
MAX_DISAGREEMENT = 1.45  # between the picture's travel and the track's: past a rough mount, short of a 2
_MARGIN_VIEWS = 0.5  # bunches that a bad step spoils have their best views this far from it
_MARGIN_FRAMES = 300
_BASELINE_VIEWS, _LEAST_BASELINE_M = 1.5, 2.0
_BASELINES, _BASELINES_TO_JUDGE, _BASELINES_AT_THE_END = 8, 4, 1
_TURN_DEG = 20.0  # turning shifts the picture too
_STANDING_MPS = 0.15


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
        self._agreement.add(frame_id, viewpoint, motion, px_per_m, has_fruit)
        self._weigh_agreement(_BASELINES_TO_JUDGE, frame_id - 1)
        return self._bad_step or ("track_disagrees" if self._agreement.disagrees else None)

    def close(self) -> None:
        if self._recent and self._agreement.disagrees is None:
            self._weigh_agreement(_BASELINES_AT_THE_END, self._recent[-1][0])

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

    def _weigh_agreement(self, least_baselines: int, last_frame: int) -> None:
        if (first := self._agreement.weigh(least_baselines)) is not None:
            self.spans.append(DoubtedSpan(first, last_frame, "track_disagrees"))


@dataclass(slots=True)
class _Baseline:
    """A few metres, as the picture and as the track measure them."""

    first_frame: int
    start: Pose
    heading_deg: float | None
    picture_m: complex = 0j
    track_m: float = 0.0
    fruit: int = 0  # frames with some, less frames with none


class _TrackAgreement:
    """Compares the two over straight baselines with fruit in view: only then is the depth the mount's."""

    def __init__(self) -> None:
        self.disagrees: bool | None = None
        self._baselines: deque[_Baseline] = deque(maxlen=_BASELINES)
        self._baseline: _Baseline | None = None

    def add(
        self, frame_id: int, viewpoint: Viewpoint, motion: Motion, px_per_m: float | None, has_fruit: bool
    ) -> None:
        pose, baseline = viewpoint.pose, self._baseline
        heading_deg = viewpoint.heading.deg if viewpoint.heading else None
        if pose is None or px_per_m is None:
            self._baseline = None
            return
        if baseline is not None and motion.shift is not None:
            baseline.picture_m += motion.shift / px_per_m
            baseline.track_m = apart_m(baseline.start, pose)
            baseline.fruit += 1 if has_fruit else -1
            length_m = max(abs(baseline.picture_m), baseline.track_m)
            if length_m < max(_BASELINE_VIEWS * viewpoint.frame_size[0] / px_per_m, _LEAST_BASELINE_M):
                return
            turn_deg = (
                0.0
                if None in (heading_deg, baseline.heading_deg)
                else (heading_deg or 0) - (baseline.heading_deg or 0)
            )
            is_drift = length_m < _STANDING_MPS * (pose.time_ns - baseline.start.time_ns) / 1e9
            if baseline.fruit > 0 and abs(signed_deg(turn_deg)) < _TURN_DEG and not is_drift:
                self._baselines.append(baseline)
        self._baseline = _Baseline(frame_id, pose, heading_deg)

    def weigh(self, least_baselines: int) -> int | None:
        """Renew the verdict. If it turns to disagreement, the first frame that this concerns."""
        if len(self._baselines) < least_baselines:
            return None
        picture_m = math.fsum(abs(baseline.picture_m) for baseline in self._baselines)
        track_m = math.fsum(baseline.track_m for baseline in self._baselines)
        before = self.disagrees
        self.disagrees = max(picture_m, track_m) > MAX_DISAGREEMENT * min(picture_m, track_m)
        if not self.disagrees or before:
            return None
        return 0 if before is None else self._baselines[0].first_frame
