"""Line charts over time, laid out for the page: a block's season, and the ripening of olive lots."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

import numpy as np

from firmware_bridge.utc import from_ns
from firmware_bridge.wording import day
from ground_station.maps import Maps, OliveHistory
from ground_station.report.scales import COMPACTNESS, MATURITY, round_top
from ground_station.report.wording import lot_time, number, signed

LINE_COLOURS = ("#1f6f54", "#b4532a", "#3764b0", "#8d2c7c", "#9a7b12", "#1d8fa0", "#c23b5e", "#55594f")
SEASON_MEASURES = {  # with their titles and decimals
    "bunches_per_m": ("Bunches per metre", 1),
    "area_cm2_per_m": ("Fruit, cm² per metre", 0),
    "closure": ("Closure", 2),
    "compactness": ("Compactness", 1),
}
_FIXED_RANGES = {"closure": (0.0, 1.0), "compactness": (COMPACTNESS.low, COMPACTNESS.high)}


class Reading(NamedTuple):
    time: datetime
    value: float
    hollow: bool
    low: float | None = None
    high: float | None = None


class Point(NamedTuple):
    """In percent of the chart, from its top left."""

    x: float
    y: float
    y_low: float
    y_high: float
    hollow: bool
    words: str


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[tuple[str, str, list[Point]]]  # each with its name and colour
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    left_out: int  # lines for which there is no colour


def season_charts(maps: Maps) -> list[Chart]:
    """One for each measure that is known, of the blocks that have two dates or more."""
    blocks = {block: list(points) for block, points in groupby(maps.season, lambda point: point.block)}
    charts = []
    for name, (title, digits) in SEASON_MEASURES.items():
        lines = [
            (
                maps.blocks[block].name,
                [
                    Reading(from_ns(point.utc_ns), value, point.partial)
                    for point in points
                    if (value := getattr(point, name)) is not None
                ],
            )
            for block, points in blocks.items()
            if len(points) > 1
        ]
        if values := [reading.value for _, readings in lines for reading in readings]:
            span = _FIXED_RANGES.get(name) or (0.0, round_top(np.array([max(values)])))
            charts.append(_chart(title, lines, span, digits))
    return charts


def ripening_chart(histories: Sequence[OliveHistory]) -> Chart | None:
    """Of the lots that were graded most often. None unless some lot was graded on two days."""
    lines = []
    for history in sorted(histories, key=lambda history: -len(history.lots)):
        name = history.name + (f" ({history.cultivar})" if history.cultivar else "")
        name += "" if history.index_per_week is None else f": {signed(history.index_per_week, 2)} a week"
        readings = [
            Reading(time, lot.maturity_index, not lot.calibrated, lot.index_low, lot.index_high)
            for lot in history.lots
            if (time := lot_time(lot)) and lot.maturity_index is not None
        ]
        lines += [(name, readings)] * bool(readings)
    if len({reading.time.date() for _, readings in lines[: len(LINE_COLOURS)] for reading in readings}) < 2:
        return None
    return _chart("Skin index over time", lines, (MATURITY.low, MATURITY.high), 2)


def _chart(
    title: str, lines: Sequence[tuple[str, list[Reading]]], span: tuple[float, float], digits: int
) -> Chart:
    shown = list(zip(lines, LINE_COLOURS, strict=False))
    times = [reading.time for _, readings in lines for reading in readings]
    first, duration = min(times), max(max(times) - min(times), timedelta(hours=1))

    def x(time: datetime) -> float:
        return round(6 + 88 * ((time - first) / duration), 2)

    def y(value: float) -> float:
        return round(100 * (span[1] - value) / (span[1] - span[0]), 2)

    def point(each: Reading) -> Point:
        ends = (y(each.value if end is None else end) for end in (each.low, each.high))
        words = f"{day(each.time)}: {number(each.value, digits)}"
        return Point(x(each.time), y(each.value), next(ends), next(ends), each.hollow, words)

    days = range(0, duration.days + 1, max(1, -(-duration.days // 3)))
    ticks = [first + timedelta(days=each) for each in days]
    return Chart(
        title,
        [(name, colour, list(map(point, readings))) for (name, readings), colour in shown],
        [(x(time), f"{time:%b %Y}" if duration.days > 300 else f"{time.day} {time:%b}") for time in ticks],
        [(y(value), f"{value:,g}") for value in np.linspace(*span, 5).tolist()],
        len(lines) - len(shown),
    )
