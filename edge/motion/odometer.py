"""How the camera travels along the row, summed from the picture's shifts and the receiver's speed."""

from dataclasses import dataclass

from edge.motion.correlation import views
from firmware_bridge.pose import MOVING_MPS, STANDING_MPS

STEP_VIEWS = 0.03  # less than this may be an engine's vibration
RIGHTWARDS, LEFTWARDS = 1 + 0j, -1 + 0j
_USUAL_VIEW_M = 1.5  # until the mount says better: a 64° lens at 1.2 m
_STILL_S = 1.0
_PARKED_S = 3.0  # by then the tracker has reported the bunches in view


@dataclass(frozen=True, slots=True)
class Motion:
    """The odometer's reading at one frame. Complex numbers are x + iy in the picture."""

    shift: complex | None = None  # px since the last frame that was not blind; None if they are not linked
    elapsed_s: float = 0.0  # since that frame
    place: complex = 0j  # the sum of the shifts
    direction: complex = RIGHTWARDS  # of the picture's latest real movement, of length 1
    view_px: float = 1.0  # the length of the frame in that direction
    driven_m: float = 0.0
    still: bool = False  # the picture has not moved for a second
    parked: bool = False  # nor has the receiver, for some seconds
    forward: complex | None = None  # the axis along which the picture mostly slides, once that is clear
    backing: bool | None = None


def view_length_m(frame: complex, px_per_m: float | None) -> float:
    return frame.real / px_per_m if px_per_m else _USUAL_VIEW_M


class Odometer:
    """Takes every frame in order.

    Forward is the way that the vehicle mostly goes. The mount would tell, but then a wrong `side` would turn
    the vehicle round instead of showing up.
    """

    def __init__(self, usual_speed_mps: float = 0.0) -> None:
        self.motion = Motion()
        self._usual_speed_mps = usual_speed_mps
        self._time_ns: int | None = None
        self._since_step = 0j
        self._still_s = self._parked_s = self._blind_s = 0.0
        self._axis: complex | None = None  # of the latest step
        self._views_along: dict[complex | None, float] = {None: 0.0}

    def advance(
        self,
        time_ns: int,
        shift: complex | None,
        frame: complex,
        blind: bool = False,
        speed_mps: float | None = None,
        px_per_m: float | None = None,
    ) -> Motion:
        last = self.motion
        step_s = 0.0 if self._time_ns is None else max(time_ns - self._time_ns, 0) / 1e9
        elapsed_s = step_s + self._blind_s
        self._time_ns, self._blind_s = time_ns, elapsed_s if blind else 0.0
        direction, forward = last.direction, last.forward
        view_m = view_length_m(frame, px_per_m)
        if shift is None:
            self._since_step, self._still_s, self._axis = 0j, 0.0, None
            guess_mps = self._usual_speed_mps if speed_mps is None else speed_mps
            step_m = guess_mps * step_s if guess_mps >= STANDING_MPS else 0.0
        else:
            self._since_step += shift
            self._still_s += elapsed_s
            step_m = 0.0
            if (step_views := views(self._since_step, frame)) > STEP_VIEWS:
                direction, step_m = self._since_step / abs(self._since_step), step_views * view_m
                forward = self._learn_forward(direction, step_views)
                self._since_step, self._still_s = 0j, 0.0
            if speed_mps is not None and speed_mps > MOVING_MPS:
                step_m = speed_mps * step_s
        self._parked_s = 0.0 if step_m else self._parked_s + step_s
        still = self._still_s > _STILL_S
        self.motion = Motion(
            shift,
            elapsed_s,
            last.place + (shift or 0),
            direction,
            1 / views(direction, frame),
            last.driven_m + step_m,
            still,
            self._parked_s > _PARKED_S,
            forward,
            None if still or not forward else {forward: False, -forward: True}.get(self._axis or 0j),
        )
        return self.motion

    def _learn_forward(self, direction: complex, step_views: float) -> complex | None:
        """It takes a view's travel to learn, and twice the travel so far to unlearn."""
        is_level = abs(direction.real) >= abs(direction.imag)
        self._axis = axis = complex(round(direction.real)) if is_level else 1j * round(direction.imag)
        along, forward = self._views_along, self.motion.forward
        along[axis] = along.get(axis, 0.0) + step_views
        return axis if along[axis] > 1 + 2 * along[forward] else forward
