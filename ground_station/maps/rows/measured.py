"""Rows that were surveyed by name and length, and measured along by the picture's travel."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from ground_station.maps.options import name_key
from ground_station.maps.plane import NOWHERE, Plane
from ground_station.maps.reading import Log, Measured
from ground_station.maps.rows.blocks import Plot
from ground_station.maps.rows.finding import USUAL_SPACING_M, VineRow
from ground_station.maps.rows.lines import Line

_SAME_LENGTH = 0.1  # a tape, a pace and a map differ by less
_APART_M = 100.0  # between rows that lie nowhere, so that none stands for another


@dataclass(frozen=True)
class MeasuredSurvey:
    log: Log
    row: Measured
    survey: int
    first_bunch: int
    block: str | None


def find_measured_rows(
    surveys: Sequence[MeasuredSurvey], given: Sequence[Plot], plane: Plane
) -> tuple[list[Line], list[Plot]]:
    """Each survey's row, and the blocks of those that are not in the grower's file.

    A row is the grower's of that name and length, or lies where it was driven, or else lies nowhere.
    """
    known = [(plot.name, row) for plot in given for row in plot.rows if row.given]
    own: dict[tuple[str | None, bool], list[VineRow]] = defaultdict(list)
    lines: dict[int, Line] = {}
    for each in sorted(surveys, key=lambda each: not each.log.has_fix):
        measured = each.row
        alike = [
            row
            for block, row in known
            if name_key(row.name) == name_key(measured.name)
            and (name_key(block) == name_key(each.block) or (row.given and not (block and each.block)))
            and abs(row.line.length_m / measured.length_m - 1) < _SAME_LENGTH
        ]
        if len(alike) != 1:
            line = _where_driven(each.log, measured.length_m, plane)
            nowhere = NOWHERE + _APART_M * len(lines) + np.array([0, 1j * measured.length_m])
            alike = [VineRow(line or Line(nowhere), each.block, measured.name)]
            known.append((each.block, alike[0]))
            own[each.block, line is None] += alike
        lines[each.survey] = alike[0].line
    return [lines[each.survey] for each in surveys], [_plot(name, rows) for (name, _), rows in own.items()]


def _where_driven(log: Log, length_m: float, plane: Plane) -> Line | None:
    """The straight line through its bunches' places, by their metres along the row."""
    bunches = log.bunches[np.isfinite(log.bunches["lon"] + log.bunches["along_m"])]
    if log.centre is None or not len(bunches) or np.ptp(bunches["along_m"]) < length_m / 2:
        return None
    places = plane.project(bunches["lon"], bunches["lat"], plane.region(*log.centre) or 0)
    step, start = np.polyfit(bunches["along_m"].astype(float), places, 1)
    return Line(start + step / abs(step) * np.array([0, length_m])) if abs(step) > 0.5 else None


def _plot(name: str | None, rows: list[VineRow]) -> Plot:
    rows.sort(key=lambda row: (len(row.name or ""), row.name))  # 9 before 10
    strips = shapely.buffer([row.line.shape for row in rows], USUAL_SPACING_M / 2, cap_style="flat")
    return Plot(name, rows, None, shapely.union_all(strips), False)
