"""What to simulate: the vehicle, its camera, its receiver and the drive."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from firmware_bridge.pose import Quality
from ground_station.simulator.cluster import BerryColour
from ground_station.simulator.vineyard import THINNED, Optics, Planting

Rig = Literal["atv", "drone-side", "drone-oblique", "drone-down"]
Side = Literal["left", "right"]


@dataclass(frozen=True)
class Receiver:
    """A satellite receiver's rate and errors."""

    rate_hz: float
    drift_m: float  # horizontal, root mean square
    lag_s: float  # from the moment of a fix to its arrival
    quality: Quality
    drift_periods_s: tuple[float, float] = (120.0, 900.0)  # of the fastest and slowest waves in the drift
    drift_memory_s: float | None = None  # if set, the drift is a Gauss-Markov process, not waves


RTK = Receiver(rate_hz=10, drift_m=0.015, lag_s=0.1, quality="rtk_fixed")
ORDINARY = Receiver(rate_hz=1, drift_m=2.5, lag_s=0.3, quality="gps")


@dataclass(frozen=True)
class TrueMount:
    """The camera faces `side`, square to the row, so the row slides along the image's x axis."""

    frame_size: tuple[int, int]
    hfov_deg: float
    tilt_deg: float  # below the horizon
    range_m: float  # along the optical axis, to the middle of the fruit zone
    forward_m: float  # from the antenna to the camera
    right_m: float
    down_m: float
    side: Side = "right"
    fruit_height_m: float = 1.1  # the middle of the fruit zone, above the ground

    @property
    def distance_m(self) -> float:
        """Horizontal, from the camera to the fruit."""
        return round(self.range_m * math.cos(math.radians(self.tilt_deg)), 9)

    @property
    def height_m(self) -> float:
        """Of the camera above the ground."""
        return self.fruit_height_m + self.range_m * math.sin(math.radians(self.tilt_deg))

    @property
    def optics(self) -> Optics:
        focal_px = self.frame_size[0] / 2 / math.tan(math.radians(self.hfov_deg) / 2)
        return Optics(self.frame_size, focal_px, self.range_m)


_MOUNTS = {
    "atv": TrueMount((720, 1280), 60.0, 0.0, 1.2, forward_m=0.6, right_m=0.3, down_m=0.7),
    "drone-side": TrueMount((1280, 720), 66.0, 0.0, 2.0, forward_m=0.1, right_m=0.0, down_m=0.2),
    "drone-oblique": TrueMount((1280, 720), 60.0, 45.0, 2.4, forward_m=0.1, right_m=0.0, down_m=0.2),
    "drone-down": TrueMount((1280, 720), 54.0, 90.0, 2.8, forward_m=0.1, right_m=0.0, down_m=0.2),
}


@dataclass(frozen=True)
class Scenario:
    seed: int = 1000  # seeds below 1000 are for training and tuning
    rig: Rig = "atv"
    length_m: float = 12.0
    speed_mps: float = 1.4
    fps: float = 10.0
    stop: bool = False  # stand for three seconds, a third of the way along
    reverse: bool = False  # back up by two widths of view, two thirds of the way along
    swing: float = 0.0  # the share by which the speed rises and falls along the row
    receiver: Receiver = RTK
    side: Side = "right"
    heading_deg: float = 20.0
    start_lat: float = 38.53
    start_lon: float = -121.79
    colour: BerryColour = "dark"
    planting: Planting = THINNED

    def __post_init__(self) -> None:
        if not (0 < self.length_m <= 200 and self.speed_mps >= 0.05 and self.fps > 0):
            raise ValueError("A scenario needs a row of up to 200 m, at least 0.05 m/s and a frame rate.")

    @property
    def night(self) -> bool:
        return self.rig == "atv"

    @property
    def mount(self) -> TrueMount:
        mount = _MOUNTS[self.rig]
        return mount if self.side == "right" else replace(mount, side="left", right_m=-mount.right_m)
