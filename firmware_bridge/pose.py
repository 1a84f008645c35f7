"""The one pose type that every position source gives."""

import math
from dataclasses import dataclass
from typing import Any, Literal

Quality = Literal["gps", "dgps", "rtk_float", "rtk_fixed"]
# The autopilots' numbers for them. Below 2 there is no fix.
FIX_TYPES: dict[int, Quality] = {
    2: "gps",
    3: "gps",
    4: "dgps",
    5: "rtk_float",
    6: "rtk_fixed",
    7: "gps",
    8: "dgps",
}
KNOT_MPS = 1852 / 3600
STANDING_MPS, MOVING_MPS = 0.15, 0.4  # a standing receiver's speed wanders between these
DEGREE_M = 111_320.0  # of latitude, within 1%
NO_TIME = -1  # the time_ns of a recorded point that has none: it can be listed, but places no frame


@dataclass(frozen=True, slots=True)
class Pose:
    """A valid fix. None always means that the source did not say. Angles are clockwise from true north."""

    time_ns: int  # on the frames' clock: monotonic when live, UTC or time into the video when recorded
    lat: float
    lon: float
    utc_ns: int | None = None
    altitude_m: float | None = None  # above mean sea level
    height_m: float | None = None  # above the take-off point
    speed_mps: float | None = None
    course_deg: float | None = None  # direction of travel
    heading_deg: float | None = None  # where the nose points
    pitch_deg: float | None = None  # nose up is positive
    roll_deg: float | None = None  # right side down is positive
    gimbal_yaw_deg: float | None = None  # from north, whatever frame the source used
    gimbal_pitch_deg: float | None = None  # -90 looks straight down
    gimbal_roll_deg: float | None = None
    quality: Quality | None = None
    satellites: int | None = None
    hdop: float | None = None
    error_m: float | None = None  # horizontal, one standard deviation, as the source states it
    after_loss: bool = False  # the fix or the link was lost between the previous pose and this one


def is_place(lat: float, lon: float) -> bool:
    """False off the globe, for NaN, and for the 0, 0 that devices write before their first fix."""
    return abs(lat) <= 90 and abs(lon) <= 180 and (lat != 0 or lon != 0)


def finite(value: Any) -> float | None:
    """A source's number or its text, or None if it is missing, garbled or infinite."""
    try:
        number = float(value)
    except (TypeError, ValueError, ZeroDivisionError):  # EXIF has fractions over zero
        return None
    return number if math.isfinite(number) else None


def yaw_pitch_roll_deg(w: float, x: float, y: float, z: float) -> tuple[float, float, float]:
    sine = 2 * (w * y - z * x)
    if abs(sine) > 0.999999:  # straight down or up, where yaw and roll are one turn
        return math.degrees(2 * math.atan2(z, w)), math.copysign(90, sine), 0.0
    yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    roll = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    return math.degrees(yaw), math.degrees(math.asin(sine)), math.degrees(roll)
