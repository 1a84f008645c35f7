"""How fast and how far a camera passes the row, by the receiver and by the picture."""

from edge.placing import apart_m
from firmware_bridge.pose import Pose

_USUAL_VIEW_M = 1.5  # until the mount says better: a 64° lens at 1.2 m
_STANDING_MPS, _MOVING_MPS = 0.15, 0.4  # a standing receiver's speed wanders between these
_STANDING_VIEWS = 0.02  # an engine's vibration
_PARKED_NS = 3 * 10**9  # by then the tracker has reported the bunches in view
_LONG_STEP_S = 1.0  # over which the speed at its end says little


class Travel:
    def __init__(self, usual_speed_mps: float) -> None:
        self.view_m = _USUAL_VIEW_M
        self.parked = False
        self.driven_m = 0.0
        self.views_per_s: float | None = None  # the higher of the two: too few frames cost more than too many
        self._usual_speed_mps = usual_speed_mps
        self._time_ns: int | None = None
        self._pose: Pose | None = None
        self._standing_since_ns, self._drift_views = 0, 0j

    def update(
        self, time_ns: int, shift_px: tuple[float, float] | None, size: tuple[int, int], pose: Pose | None
    ) -> None:
        if self._time_ns is None:
            self._standing_since_ns = time_ns
        elif (elapsed_s := (time_ns - self._time_ns) / 1e9) > 0:
            shift_views = complex(shift_px[0] / size[0], shift_px[1] / size[1]) if shift_px else None
            if step_m := self._step_m(elapsed_s, shift_views, self._gps_mps(pose, elapsed_s)):
                self.driven_m += step_m
                self._standing_since_ns, self._drift_views = time_ns, 0j
        self._time_ns, self._pose = time_ns, pose
        self.parked = time_ns - self._standing_since_ns > _PARKED_NS

    def _gps_mps(self, pose: Pose | None, elapsed_s: float) -> float | None:
        if pose is not None and self._pose is not None and elapsed_s > _LONG_STEP_S:
            return apart_m(self._pose, pose) / elapsed_s
        return pose.speed_mps if pose else None

    def _step_m(self, elapsed_s: float, shift_views: complex | None, gps_mps: float | None) -> float:
        """Zero while standing."""
        if shift_views is None:
            self.views_per_s = None if gps_mps is None else gps_mps / self.view_m
            if gps_mps is None:
                return self._usual_speed_mps * elapsed_s
            return gps_mps * elapsed_s if gps_mps >= _STANDING_MPS else 0.0
        self.views_per_s = max(abs(shift_views) / elapsed_s, (gps_mps or 0) / self.view_m)
        self._drift_views += shift_views
        if gps_mps is not None and gps_mps > _MOVING_MPS:
            return gps_mps * elapsed_s
        return abs(self._drift_views) * self.view_m if abs(self._drift_views) > _STANDING_VIEWS else 0.0
