"""How the camera sits on the vehicle. The fields are config keys, documented in docs/config.md."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Side = Literal["left", "right"]
SIDE_DEG = {"left": -90.0, "right": 90.0}
_Pixels = Annotated[float, Meta(gt=0, le=1e6)]
_Coefficient = Annotated[float, Meta(ge=-1e3, le=1e3)]
_Offset = Annotated[float, Meta(ge=-20, le=20)]


class Intrinsics(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """OpenCV's camera model, for upright frames of the size at which it was calibrated."""

    width_px: _Pixels
    height_px: _Pixels
    fx_px: _Pixels
    fy_px: _Pixels
    cx_px: _Pixels
    cy_px: _Pixels
    distortion: tuple[_Coefficient, ...] = ()

    def __post_init__(self) -> None:
        if len(self.distortion) not in (0, 4, 5, 8):
            raise ValueError("distortion takes 4, 5 or 8 numbers, in OpenCV's order: k1, k2, p1, p2, k3, ...")


class Mount(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    side: Side | None = None
    distance_m: Annotated[float, Meta(ge=0.05, le=200)] | None = field(default=None, name="distance")
    hfov_deg: Annotated[float, Meta(ge=2, le=170)] | None = field(default=None, name="hfov")
    intrinsics: Intrinsics | None = None
    pan_deg: Annotated[float, Meta(ge=-360, le=360)] | None = None
    tilt_deg: Annotated[float, Meta(ge=-60, le=90)] = 0.0
    roll_deg: Annotated[float, Meta(ge=-180, le=180)] = 0.0
    stabilised: bool = False
    forward_m: _Offset = 0.0
    right_m: _Offset = 0.0
    down_m: _Offset = 0.0
    fruit_height_m: Annotated[float, Meta(ge=-500, le=500)] | None = None
    gps_lag_s: Annotated[float, Meta(ge=-86_400, le=86_400)] | None = None

    def __post_init__(self) -> None:
        if self.hfov_deg is not None and self.intrinsics is not None:
            raise ValueError("hfov and [intrinsics] both describe the lens: keep one")
        if self.side and math.cos(math.radians((self.facing_deg or 0) - SIDE_DEG[self.side])) < 0.25:
            raise ValueError(f"pan_deg = {self.pan_deg:g} does not face a row on the {self.side}")

    @property
    def facing_deg(self) -> float | None:
        """Where the camera looks, clockwise from the vehicle's nose."""
        return SIDE_DEG[self.side] if self.pan_deg is None and self.side else self.pan_deg
