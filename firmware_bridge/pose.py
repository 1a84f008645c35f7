"""The one pose type that every position source gives."""

from dataclasses import dataclass
from typing import Literal

Quality = Literal["gps", "dgps", "rtk_float", "rtk_fixed"]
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
