"""Visual odometry along one row: the picture's travel, corrected for the depth of what it followed.

The picture follows the near row, but through a gap it follows what lies behind, which slides more slowly.
Counted fruit shows the near row's own shift. Where there is none, a change of depth shows as a jump in the
picture's speed that is too abrupt for a vehicle. Travel is in pixels at the near row's depth.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_LEAST_JUMP = 1.39  # as a ratio of speeds; anything less is the canopy's own depth
_DEEPEST = 6.0  # times the near row's distance. Farther, too little moves to measure by
_WINDOW_S, _LEAST_WINDOW = 0.5, 5  # over which a speed is fitted, and in steps
_ABRUPT = 4.0  # times the scatter about the fitted speeds
_STOPPING = 0.4  # a speed that falls this far within a window is that of a stop
_CREEP = 0.25  # of the usual speed; slower, vibration hides a jump


@dataclass(frozen=True)
class Travel:
    steps_px: np.ndarray
    unsure_px: float  # how much of their sum was not measured


def measure_travel(elapsed_s: np.ndarray, picture_px: np.ndarray, fruit_px: np.ndarray) -> Travel:
    """For each step between frames: the shifts of the picture and of counted fruit, forwards, or NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        follows_fruit = np.abs(np.log(fruit_px / picture_px)) < np.log(_LEAST_JUMP)
    has_fruit, linked = np.isfinite(fruit_px), np.isfinite(picture_px)
    speeds = np.where(has_fruit & ~follows_fruit, fruit_px, picture_px)[linked] / elapsed_s[linked]
    window = max(_LEAST_WINDOW, round(_WINDOW_S / np.median(elapsed_s)))
    depths, doubts = _depths(speeds, has_fruit[linked], window)
    steps_px = np.zeros(len(linked))
    steps_px[linked] = speeds * depths * elapsed_s[linked]
    unsure_px = np.abs(speeds) * doubts @ elapsed_s[linked]

    # Between frames that are not linked, the vehicle may have stood still or kept its speed.
    times_s = np.cumsum(elapsed_s) - elapsed_s / 2
    around = np.interp(times_s[~linked], times_s[linked], _running_median(speeds * depths, window | 1))
    steps_px[~linked] = around * elapsed_s[~linked]
    return Travel(steps_px, float(unsure_px + np.abs(steps_px[~linked]).sum()))


def _depths(speeds: np.ndarray, has_fruit: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Each step's depth over the near row's, and how far that may be out."""
    depths, doubts, jumps = np.ones(len(speeds)), np.zeros(len(speeds)), _jumps(speeds, window)
    edges = np.flatnonzero(np.diff(has_fruit, prepend=True, append=True))
    for start, end in edges.reshape(-1, 2).tolist():
        inside = [at for at in jumps if start - 1 <= at <= end + 1]
        if not inside:
            continue
        # Depth is carried in from the fruit at either end, and the two should agree.
        ratios = [jumps[at] for at in inside]
        from_start = _carried(ratios) if start > 0 else None
        from_end = _carried([1 / ratio for ratio in ratios[::-1]])[::-1] if end < len(speeds) else None
        both = np.array([each for each in (from_start, from_end) if each] or [[1.0] * (len(ratios) + 1)])
        for (first, last), each in zip(
            pairwise(np.clip([start, *inside, end], start, end)), both.T, strict=True
        ):
            depths[first:last] = each.mean()
            doubts[first:last] = each.max() if each.max() > _DEEPEST else np.ptp(each) / 2
    return depths, doubts


def _carried(ratios: list[float]) -> list[float]:
    depths = [1.0]
    for ratio in ratios:
        depths.append(depths[-1] * ratio if depths[-1] * ratio > _LEAST_JUMP else 1.0)
    return depths


def _jumps(speeds: np.ndarray, window: int) -> dict[int, float]:
    """The first step after each jump, with the speed before it over the speed after.

    A line is fitted to each side, so that braking, which the two lines share, is no jump.
    """
    usual = np.quantile(np.abs(speeds), 0.75)
    if len(speeds) < 2 * window or not usual:
        return {}
    floor, smooth = usual / _DEEPEST**2, _running_median(np.abs(speeds), 3)
    before, after, scatter = _either_side(smooth, window, floor)
    faster, slower = np.maximum(before, after), np.minimum(before, after)
    scores = (faster - slower) / (scatter + 0.01 * usual)
    found = (faster > _LEAST_JUMP * slower) & (faster > _CREEP * usual) & (scores > _ABRUPT)
    found &= sliding_window_view(smooth, 2 * window).min(axis=1).clip(floor) > _STOPPING * slower
    before, after, _ = _either_side(np.abs(speeds), window, floor)  # the median shrinks a jump
    jumps: dict[int, float] = {}
    for at in sorted(np.flatnonzero(found).tolist(), key=lambda at: -scores[at]):
        if not any(at + window + offset in jumps for offset in range(1 - window, window)):
            jumps[at + window] = float(before[at] / after[at])
    return dict(sorted(jumps.items()))


def _either_side(speeds: np.ndarray, window: int, floor: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where two windows meet: the speed by the line through each, and the scatter about the lines."""
    windows = sliding_window_view(speeds, window)
    (slopes, starts), squares, *_ = np.polyfit(np.arange(window) + 0.5, windows.T, 1, full=True)
    scatter = np.sqrt((squares[:-window] + squares[window:]) / (2 * window - 4))
    return (starts + window * slopes)[:-window].clip(floor), starts[window:].clip(floor), scatter


def _running_median(values: np.ndarray, width: int) -> np.ndarray:
    return np.median(sliding_window_view(np.pad(values, width // 2, "edge"), width), axis=1)
