"""One pass along a simulated row: frames, fixes and the truth behind them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from edge.cameras import Frame
from edge.vision import Detections
from firmware_bridge.pose import Pose
from ground_station.simulator.cluster import BerryColour
from ground_station.simulator.drive import Drive
from ground_station.simulator.foliage import choose_palette
from ground_station.simulator.receiver import moved, nmea_text, received
from ground_station.simulator.renderer import CameraPose, Renderer, Vibration
from ground_station.simulator.scenario import Scenario
from ground_station.simulator.vineyard import DrawnBunch, Optics, Planting, RowScene

GROUND_ALTITUDE_M = 20.0
NIGHT_UTC_S, _DAY_UTC_S = 1_789_200_000, 1_789_236_000  # 2026-09-12, 01:00 and 11:00 in California
_SWAY_M, _SWAY_WAVELENGTH_M = 0.02, 9.0  # towards and away from the row


@dataclass(frozen=True)
class TrueBunch:
    lat: float
    lon: float
    height_m: float  # above the ground
    width_cm: float
    length_cm: float


@lru_cache(maxsize=1)  # comparisons drive the same row again at other speeds and frame rates
def _build_scene(
    seed: int, optics: Optics, night: bool, colour: BerryColour, planting: Planting, length_m: float
) -> tuple[RowScene, Renderer]:
    rng = np.random.default_rng([seed, 0])
    palette = choose_palette(rng, night, colour)
    scene = RowScene(rng, optics, palette, planting, length_m)
    return scene, Renderer(rng, scene, optics, palette)


class Simulation:
    """Times are UTC. The drive starts before the first bunch is in view and ends after the last has left."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.mount = scenario.mount
        self.start_utc_ns = (NIGHT_UTC_S if scenario.night else _DAY_UTC_S) * 10**9
        self._optics = optics = self.mount.optics
        self._scene, self._renderer = _build_scene(
            scenario.seed, optics, scenario.night, scenario.colour, scenario.planting, scenario.length_m
        )
        self._rightward = 1 if scenario.side == "right" else -1
        margin_m = 0.65 * optics.view_width_m
        self._drive = Drive(
            -margin_m,
            scenario.length_m + margin_m,
            scenario.speed_mps,
            stop=scenario.stop,
            swing=scenario.swing,
            reverse_m=min(2 * optics.view_width_m, 0.6 * scenario.length_m) * scenario.reverse,
        )
        self._vibration = Vibration(np.random.default_rng([scenario.seed, 1]), optics, scenario.night)
        self.bunches = [self._true_bunch(bunch) for bunch in self._scene.bunches]

    def __len__(self) -> int:
        return math.ceil(self._drive.duration_s * self.scenario.fps) + 1

    def frames(self) -> Iterator[Frame]:
        return map(self.frame, range(len(self)))

    def frame(self, index: int) -> Frame:
        return Frame(self._renderer.picture(self._camera_pose(index), index), index, self.time_ns(index))

    def time_ns(self, index: int) -> int:
        return self.start_utc_ns + round(index * 1e9 / self.scenario.fps)

    def truth(self, index: int) -> Detections:
        """What a perfect detector finds in a frame."""
        labels, boxes, _ = self._renderer.labels(self._camera_pose(index))
        scores = np.ones(len(boxes), np.float32)
        return Detections(boxes, scores, labels, self.mount.frame_size, familiar=True)

    def visible_bunches(self, index: int) -> list[int]:
        """Which of `bunches` each box of `truth` shows."""
        return self._renderer.labels(self._camera_pose(index))[2]

    def true_pose(self, time_ns: int) -> Pose:
        """The antenna's pose, without the receiver's errors."""
        mount, heading_deg = self.mount, self.scenario.heading_deg
        time_s = (time_ns - self.start_utc_ns) / 1e9
        place_m, velocity_mps = self._drive.place_m(time_s), self._drive.velocity_mps(time_s)
        right_m, height_m = self._off_track(_sway_m(place_m), 0.0)
        lat, lon = self._lat_lon(place_m - mount.forward_m, right_m - mount.right_m)
        pose = Pose(
            time_ns,
            lat,
            lon,
            utc_ns=time_ns,
            altitude_m=GROUND_ALTITUDE_M + height_m + mount.down_m,
            speed_mps=abs(velocity_mps),
            course_deg=(heading_deg + 180 * (velocity_mps < 0)) % 360,
        )
        if self.scenario.rig == "atv":
            return pose
        return replace(
            pose,
            height_m=height_m + mount.down_m,
            heading_deg=heading_deg % 360,
            pitch_deg=-1.2 * velocity_mps,  # a multirotor leans into its flight; the gimbal takes that out
            roll_deg=0.0,
            gimbal_yaw_deg=(heading_deg + 90 * self._rightward) % 360,
            gimbal_pitch_deg=-mount.tilt_deg,
            gimbal_roll_deg=0.0,
        )

    def along_m(self, bunch: int) -> float:
        """How far from the row's start one of `bunches` hangs."""
        return self._mirrored(self._scene.bunches[bunch].along_m)

    def camera_along_m(self, index: int) -> float:
        return self._drive.place_m(index / self.scenario.fps)

    def poses(self) -> list[Pose]:
        """The receiver's fixes, from two seconds before the first frame to two after the last."""
        receiver = self.scenario.receiver
        times_s = np.arange(-2, self._drive.duration_s + 2 + 1 / receiver.rate_hz, 1 / receiver.rate_hz)
        truths = [self.true_pose(self.start_utc_ns + round(100 * time_s) * 10**7) for time_s in times_s]
        return received(np.random.default_rng([self.scenario.seed, 2]), truths, receiver)

    def nmea(self) -> str:
        return nmea_text(self.poses())

    def _camera_pose(self, index: int) -> CameraPose:
        time_s, range_m = index / self.scenario.fps, self._optics.range_m
        place_m, speed_mps = self._drive.place_m(time_s), abs(self._drive.velocity_mps(time_s))
        steady = CameraPose(self._mirrored(place_m), zoom=range_m / (range_m - _sway_m(place_m)))
        return self._vibration.shake(steady, time_s, speed_mps)

    def _mirrored(self, place_m: float) -> float:
        """Between metres driven and metres to the image's right. Looking right, ahead is to the left."""
        return self.scenario.length_m - place_m if self.scenario.side == "right" else place_m

    def _off_track(self, depth_m: float, below_m: float) -> tuple[float, float]:
        """From along and below the optical axis to right of the camera's track and above the ground."""
        cos, sin = math.cos(math.radians(self.mount.tilt_deg)), math.sin(math.radians(self.mount.tilt_deg))
        outward_m = depth_m * cos - below_m * sin
        return self._rightward * outward_m, self.mount.height_m - depth_m * sin - below_m * cos

    def _lat_lon(self, forward_m: float, right_m: float) -> tuple[float, float]:
        heading = math.radians(self.scenario.heading_deg)
        north_m = forward_m * math.cos(heading) - right_m * math.sin(heading)
        east_m = forward_m * math.sin(heading) + right_m * math.cos(heading)
        return moved(self.scenario.start_lat, self.scenario.start_lon, north_m, east_m)

    def _true_bunch(self, bunch: DrawnBunch) -> TrueBunch:
        right_m, height_m = self._off_track(bunch.depth_m, bunch.below_m)
        lat, lon = self._lat_lon(self._mirrored(bunch.along_m), right_m)
        return TrueBunch(lat, lon, height_m, 100 * bunch.width_m, 100 * bunch.length_m)


def _sway_m(place_m: float) -> float:
    return _SWAY_M * math.sin(2 * math.pi * place_m / _SWAY_WAVELENGTH_M)
