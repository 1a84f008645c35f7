"""A drive up and down a block's rows, with a turn on the headland after each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ground_station.simulator.block import Block

RUN_OUT_M = 3.0  # straight on past each end of a row
_TURN_DEPTH_M = 3.0
_STEP_M = 0.5


class Leg(NamedTuple):
    row: int  # from 0
    forward: bool  # the way in which `along` rises. One camera sees a row's two sides by going both ways


def one_side(rows: Sequence[int]) -> tuple[Leg, ...]:
    return tuple(Leg(row, number % 2 == 0) for number, row in enumerate(rows))


def both_sides(rows: Sequence[int]) -> tuple[Leg, ...]:
    return tuple(Leg(row, forward) for row in rows for forward in (True, False))


class RoutePoints(NamedTuple):
    plane_m: np.ndarray  # of the camera, as Block.plane_m gives it
    ahead: np.ndarray  # the direction of travel, of length 1
    leg: np.ndarray  # −1 in a turn
    along_m: np.ndarray


class Route:
    """The camera keeps the row `right_m` to its right."""

    def __init__(self, block: Block, legs: Sequence[Leg], right_m: float, speed_mps: float) -> None:
        ahead_m = np.linspace(-RUN_OUT_M, block.length_m + RUN_OUT_M, int(block.length_m / _STEP_M) + 13)
        parts: list[tuple[np.ndarray, np.ndarray, int]] = []
        for number, (row, forward) in enumerate(legs):
            if number and legs[number - 1].forward == forward:
                raise ValueError("Each leg must start at the end where the one before it finished.")
            across_m = row * block.row_spacing_m + (-right_m if forward else right_m)
            along_m = ahead_m if forward else ahead_m[::-1]
            if parts:
                out_m, turn_across_m = _turn(parts[-1][1][-1], across_m)
                parts.append((along_m[0] + (-out_m if forward else out_m), turn_across_m, -1))
            parts.append((along_m, np.full_like(along_m, across_m), number))
        self._along_m = np.hstack([part[0] for part in parts])
        self._legs = np.repeat([part[2] for part in parts], [len(part[0]) for part in parts])
        ends = np.cumsum([len(part[0]) for part in parts])
        self._leg_spans = list(zip(ends[::2] - len(ahead_m), ends[::2], strict=True))
        self._plane_m = block.plane_m(self._along_m, np.hstack([part[1] for part in parts]))
        self._times_s = np.append(0, np.cumsum(np.abs(np.diff(self._plane_m)))) / speed_mps
        self._ahead = np.gradient(self._plane_m, self._times_s)
        self.duration_s = float(self._times_s[-1])

    def at(self, times_s: np.ndarray) -> RoutePoints:
        """Before its start and after its end, the drive goes straight on."""
        within_s = np.clip(times_s, 0, self.duration_s)
        velocity = np.interp(within_s, self._times_s, self._ahead)
        plane_m = np.interp(within_s, self._times_s, self._plane_m) + (times_s - within_s) * velocity
        legs = self._legs[np.searchsorted(self._times_s, within_s)]
        return RoutePoints(
            plane_m, velocity / np.abs(velocity), legs, np.interp(within_s, self._times_s, self._along_m)
        )

    def passing(self, leg: int, along_m: np.ndarray) -> np.ndarray:
        """The times at which a leg comes level with these places."""
        first, last = self._leg_spans[leg]
        order = 1 if self._along_m[first] < self._along_m[last - 1] else -1
        return np.interp(along_m, self._along_m[first:last][::order], self._times_s[first:last][::order])


def _turn(from_m: float, to_m: float) -> tuple[np.ndarray, np.ndarray]:
    """A headland turn, as metres outwards and across. Where the two tracks are close, it swings wide."""
    angles = np.linspace(0, np.pi, 60)[1:-1]
    half_m = (to_m - from_m) / 2
    bulb_m = np.copysign(max(3.5 - 2 * abs(half_m), 0), half_m)
    across_m = from_m + half_m * (1 - np.cos(angles)) - bulb_m * np.sin(angles) ** 2 * np.cos(angles)
    return _TURN_DEPTH_M * np.sin(angles), across_m
