"""Gives each frame its pose, its heading and its time in UTC."""

from collections.abc import Callable

from edge.placing.heading import HeadingFollower
from edge.placing.placer import Viewpoint
from edge.survey import FramePlace
from firmware_bridge.pose import Pose


class Locator:
    """Takes every frame in order, live or from a log."""

    def __init__(self, pose_at: Callable[[int], Pose | None], lag_ns: int) -> None:
        self.follower = HeadingFollower()
        self._pose_at, self._lag_ns = pose_at, lag_ns
        self._utc_offset_ns: int | None = None

    def locate(
        self, frame_id: int, time_ns: int, frame_size: tuple[int, int], shift_px: tuple[float, float] | None
    ) -> Viewpoint:
        pose = self._pose_at(time_ns + self._lag_ns)
        if pose is not None and pose.utc_ns is not None:
            self._utc_offset_ns = pose.utc_ns - time_ns
        heading = self.follower.update(frame_id, time_ns, pose, shift_px, frame_size[0])
        return Viewpoint(pose, heading, frame_size)

    def utc_ns(self, time_ns: int, camera_utc_ns: int | None) -> int | None:
        """UTC runs on through a loss of fix."""
        return camera_utc_ns if self._utc_offset_ns is None else time_ns + self._utc_offset_ns

    def row(self, frame_id: int, viewpoint: Viewpoint, time_ns: int, camera_utc_ns: int | None) -> FramePlace:
        """What the log holds of the frame that was located last."""
        pose, heading = viewpoint.pose, viewpoint.heading
        return FramePlace(
            self.utc_ns(time_ns, camera_utc_ns),
            pose.lat if pose else None,
            pose.lon if pose else None,
            heading.deg if heading else None,
            heading.error_deg if heading else None,
            frame_id,
        )
