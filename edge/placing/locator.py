"""Gives each frame its pose, its heading, its time in UTC and any doubt."""

from collections.abc import Callable

from edge.motion import LEFTWARDS, RIGHTWARDS, Motion
from edge.placing.doubt import DoubtJudge
from edge.placing.heading import HeadingFollower
from edge.placing.lens import intrinsics_fit
from edge.placing.mount import Mount
from edge.placing.placer import Placer, Viewpoint
from edge.survey import rows, updates
from firmware_bridge.pose import Pose

_SIDE_OF_SLIDE = {RIGHTWARDS: "right", LEFTWARDS: "left"}  # out of a right-hand window, ahead is to the left


class Locator:
    """Takes one camera's frames in order, live or from a log."""

    def __init__(self, camera_id: int, placer: Placer, pose_at: Callable[[int], Pose | None]) -> None:
        self._camera_id, self._placer, self._pose_at = camera_id, placer, pose_at
        self._follower, self._judge = HeadingFollower(), DoubtJudge()
        self._utc_offset_ns: int | None = None
        self._was_blind = False
        self._last: tuple[tuple[int, int], Motion] | None = None

    def locate(
        self, frame: rows.FrameRow, motion: Motion, has_fruit: bool, after_loss: bool
    ) -> tuple[Viewpoint, updates.FramePlace]:
        """Of the frame's own `doubt`, only a covered lens stands: the rest depends on the mount."""
        size, pose = (frame.width_px, frame.height_px), self._pose_at(frame.time_ns + self._placer.lag_ns)
        heading = self._follower.update(frame.id, pose, motion)
        viewpoint, doubt = Viewpoint(pose, heading, size), None
        is_covered = frame.doubt == "partly_covered"
        if not frame.blind:
            px_per_m = self._placer.px_per_m(pose, size) if pose else None
            after_gap = after_loss or self._was_blind
            has_fruit &= not is_covered
            doubt = self._judge.judge(frame.id, viewpoint, motion, px_per_m, has_fruit, after_gap)
        self._was_blind, self._last = bool(frame.blind), (size, motion)
        return viewpoint, updates.FramePlace(
            utc_ns=self.utc_ns(frame.time_ns, pose, frame.utc_ns),
            lat=pose.lat if pose else None,
            lon=pose.lon if pose else None,
            heading_deg=heading.deg if heading else None,
            heading_error_deg=heading.error_deg if heading else None,
            doubt=frame.doubt if is_covered else doubt,
            id=frame.id,
        )

    def utc_ns(self, time_ns: int, pose: Pose | None, camera_utc_ns: int | None) -> int | None:
        """UTC runs on through a loss of fix."""
        if pose is not None and pose.utc_ns is not None:
            self._utc_offset_ns = pose.utc_ns - time_ns
        return camera_utc_ns if self._utc_offset_ns is None else time_ns + self._utc_offset_ns

    def take_hindsight(self, final: bool = False) -> list[rows.HindsightRow]:
        """What has been learnt about earlier frames since the last call."""
        if final:
            self._judge.close()
        learnt = [
            rows.HindsightRow(self._camera_id, first, last, *(heading or (None, None)))
            for first, last, heading in self._follower.revisions
        ] + [
            rows.HindsightRow(self._camera_id, first, last, None, None, doubt)
            for first, last, doubt in self._judge.spans
        ]
        self._follower.revisions.clear()
        self._judge.spans.clear()
        return learnt

    def warnings(self) -> list[rows.EventRow]:
        if self._last is None:
            return []
        size, motion = self._last
        found = mount_warnings(self._placer.mount, size, motion.forward, self._camera_id)
        if travel_m := self._judge.disagreement_m:
            found.append(
                "the picture moved {:.0f} m where the track moved {:.0f} m. Check --fps first, which "
                "needs a new run. `rowscout place` corrects --distance and --hfov".format(*travel_m)
            )
        return [rows.EventRow(None, "mount_warning", each, self._camera_id) for each in found]


def side_seen(mount: Mount, forward_slide: complex | None) -> str | None:
    """Where the camera looks, by the way that its picture slides."""
    return _SIDE_OF_SLIDE.get(forward_slide) if forward_slide and abs(mount.roll_deg) < 45 else None


def mount_warnings(
    mount: Mount, frame_size: tuple[int, int], forward_slide: complex | None, camera_id: int = 1
) -> list[str]:
    """Where the mount does not fit what the camera saw."""
    warnings = []
    seen_side = side_seen(mount, forward_slide)
    if mount.side and seen_side and seen_side != mount.side:
        fix = f"run: rowscout place SURVEY --side {seen_side}"
        if camera_id > 1:
            fix = "correct it in [second_camera], and run: rowscout place SURVEY --config FILE"
        warnings.append(
            f"side is {mount.side}, but the picture moves as if the camera looked {seen_side}. Unless the "
            f"picture is mirrored or upside down, {fix}"
        )
    if not intrinsics_fit(mount, frame_size):
        warnings.append(
            f"[intrinsics] is for another shape of frame than {frame_size[0]} × {frame_size[1]}, and was not "
            "used. Correct it, then run: rowscout place SURVEY --config FILE"
        )
    return [f"Camera {camera_id}: {warning}" for warning in warnings] if camera_id > 1 else warnings
