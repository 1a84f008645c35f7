"""A night drive through a whole block, rendered: frames and fixes for the capture loop."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from edge.cameras import Frame
from firmware_bridge.pose import Pose
from ground_station.simulator.block import Block
from ground_station.simulator.foliage import choose_palette
from ground_station.simulator.receiver import nmea_text, received
from ground_station.simulator.renderer import CameraPose, Renderer, Vibration
from ground_station.simulator.route import RUN_OUT_M, Leg, Route, one_side
from ground_station.simulator.scenario import RTK, Receiver, Scenario
from ground_station.simulator.simulation import GROUND_ALTITUDE_M, NIGHT_UTC_S
from ground_station.simulator.vineyard import (
    BERRY_M,
    FRUIT_DEPTHS_M,
    FRUIT_ZONE_M,
    THINNED,
    PlannedBunch,
    RowScene,
    SceneLayer,
)

_STOP_S, _BRAKING_S, _TICK_S = 4.0, 1.0, 0.01
_IN_SIGHT_M = 1.2  # beyond its ends, a row has left the view
_RECORDED_M = 1.1  # before the first row, and past the last
_SETTING_M = 4.0  # with its run-outs, it repeats about every 8 m


class BlockSimulation:
    """An ATV whose camera looks to the right. It offers what the loop needs of a `Simulation`."""

    def __init__(
        self,
        block: Block,
        legs: Sequence[Leg] | None = None,
        *,
        receiver: Receiver = RTK,
        speed_mps: float = 1.4,
        fps: float = 6.0,
        stops_s: Sequence[float] = (),
    ) -> None:
        """At each of `stops_s`, the vehicle brakes, stands for two seconds and drives on."""
        self._stops_s = stops_s
        self.block, self.legs = block, tuple(legs or one_side(range(block.rows)))
        self.mount = Scenario().mount
        self.start_utc_ns = NIGHT_UTC_S * 10**9
        self._receiver, self._speed_mps, self._fps = receiver, speed_mps, fps
        self._route = Route(block, self.legs, self.mount.distance_m, speed_mps)
        self._lead_s = (RUN_OUT_M - _RECORDED_M) / speed_mps
        self._duration_s = self._route.duration_s - 2 * self._lead_s + (_STOP_S - _BRAKING_S) * len(stops_s)
        self._palette = choose_palette(np.random.default_rng([block.seed, 0]), True, "dark")

    def __len__(self) -> int:
        return math.floor(self._duration_s * self._fps) + 1

    def frames(self) -> Iterator[Frame]:
        times_s = np.arange(len(self)) / self._fps
        driven_s = self._driven_s(times_s)
        points, length_m = self._route.at(driven_s), self.block.length_m
        vibration = Vibration(np.random.default_rng([self.block.seed, 1]), self.mount.optics, night=True)
        bare = self._bare_scene()
        headland, row, shown = self._renderer(bare), None, None
        for index, (time_s, leg, along_m) in enumerate(zip(times_s, points.leg, points.along_m, strict=True)):
            pose = CameraPose(0.0, setting_m=float(-driven_s[index] * self._speed_mps))
            if leg < 0 or not -_IN_SIGHT_M < along_m < length_m + _IN_SIGHT_M:
                row = shown = None  # a row's sheets are large, so the last goes before the next is drawn
            else:
                if leg != shown:
                    row, shown = self._renderer(self._scene(leg, bare.setting)), leg
                pose = replace(pose, along_m=float(length_m - along_m if self.legs[leg].forward else along_m))
            picture = (row or headland).picture(vibration.shake(pose, float(time_s), self._speed_mps), index)
            yield Frame(picture, index, self.start_utc_ns + round(time_s * 1e9))

    def poses(self) -> list[Pose]:
        times_s = np.arange(-2, self._duration_s + 2, 1 / self._receiver.rate_hz)
        points, mount = self._route.at(self._driven_s(times_s)), self.mount
        speeds_mps = (self._speed_mps * self._pace(times_s)).tolist()
        antenna = self.block.lon_lat(points.plane_m - points.ahead * complex(mount.forward_m, mount.right_m))
        times_ns = (self.start_utc_ns + np.rint(100 * times_s).astype(np.int64) * 10**7).tolist()
        courses_deg = (np.angle(points.ahead, deg=True) % 360).tolist()
        altitude_m = GROUND_ALTITUDE_M + mount.height_m + mount.down_m
        truths = [
            Pose(ns, lat, lon, utc_ns=ns, altitude_m=altitude_m, speed_mps=speed, course_deg=course)
            for ns, (lon, lat), course, speed in zip(
                times_ns, antenna.tolist(), courses_deg, speeds_mps, strict=True
            )
        ]
        return received(np.random.default_rng([self.block.seed, 2]), truths, self._receiver)

    def nmea(self) -> str:
        return nmea_text(self.poses())

    def _pace(self, times_s: np.ndarray) -> np.ndarray:
        """The share of the full speed."""
        corners_s = np.array([0, _BRAKING_S, _STOP_S - _BRAKING_S, _STOP_S])
        return 1 - sum(
            (np.interp(times_s, at + corners_s, [0, 1, 1, 0]) for at in self._stops_s), 0 * times_s
        )

    def _driven_s(self, times_s: np.ndarray) -> np.ndarray:
        """The route's own times, which know of no stop, for these times into the recording."""
        ticks_s = np.arange(0, self._duration_s + 3, _TICK_S)
        return (
            self._lead_s + times_s - np.interp(times_s, ticks_s, np.cumsum(1 - self._pace(ticks_s)) * _TICK_S)
        )

    def _bare_scene(self) -> RowScene:
        """A headland, which shows only the ground. The rest of its setting serves every row."""
        rng = np.random.default_rng([self.block.seed, 5])
        scene = RowScene(rng, self.mount.optics, self._palette, THINNED, _SETTING_M, planned=[])
        scene.layers = scene.setting[:1]
        return scene

    def _scene(self, leg: int, setting: list[SceneLayer]) -> RowScene:
        """Every leg has front leaves of its own. A row's two sides show the same fruit, mirrored."""
        scene = (self.mount.optics, self._palette, THINNED, self.block.length_m)
        rng = np.random.default_rng([self.block.seed, 3, leg])
        return RowScene(rng, *scene, planned=self._planned(self.legs[leg]), setting=setting)

    def _renderer(self, scene: RowScene) -> Renderer:
        return Renderer(np.random.default_rng([self.block.seed, 4]), scene, self.mount.optics, self._palette)

    def _planned(self, leg: Leg) -> list[PlannedBunch]:
        fruit = self.block.fruit
        return [
            PlannedBunch(
                along_m=self.block.length_m - fruit.along_m[index] if leg.forward else fruit.along_m[index],
                below_m=FRUIT_ZONE_M
                * (2 * (index * 0.382 % 1) - 1),  # the golden step keeps neighbours apart
                layer=(index if leg.forward else -index - 1) % len(FRUIT_DEPTHS_M),
                looseness=float(np.interp(fruit.compactness[index], (3.0, 7.0), (1.2, 0.0))),
                size_berries=(fruit.width_cm[index] / 100 / BERRY_M, fruit.length_cm[index] / 100 / BERRY_M),
            )
            for index in np.flatnonzero(fruit.row == leg.row).tolist()
        ]
