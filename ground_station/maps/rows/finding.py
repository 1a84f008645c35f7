"""Rows from the passes of a precise receiver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ground_station.maps.doubts import PARTLY_COVERED
from ground_station.maps.plane import pairs
from ground_station.maps.rows.lines import Line, LinePoints, dot, linked_groups, parallel
from ground_station.maps.rows.passes import Pass

USUAL_SPACING_M = 2.5  # where none is known: how wide to draw a lone row, and how near is too near
_SAME_ROW_M = 0.8
_THICKEST_CANOPY_M = 1.4  # each side of a row is placed on its own face
_JOINED_ENDS_M = 5.0
_NEIGHBOURHOOD_M = 7.0
_STEP_M = 1.5


@dataclass(frozen=True)
class VineRow:
    line: Line
    block: str | None = None
    name: str | None = None
    given: bool = False  # by the grower
    error_m: float = 0.0  # of the receiver that found it
    step_m: float | None = None  # to its neighbours, if it was found by counting steps


def through_covered_ground(passes: Sequence[Pass]) -> list[Pass]:
    """A covered lens hides the fruit that shows a row. Take the row to run as far as those beside it do."""
    found = list(passes)
    covered = [index for index, each in enumerate(passes) if PARTLY_COVERED in each.doubts]
    grown = [each.fruit_line for each in passes if each.fruit_span_m] if covered else []
    while grown:
        rows, grown = LinePoints(grown, _STEP_M), []
        for index in covered:
            each, views = found[index], found[index].doubts == PARTLY_COVERED
            near, _, abreast = _abreast(each.centres[views], each.directions[views], rows)
            ends_m = np.append(each.line.locate(rows.places[near[abreast]])[0], each.fruit_span_m or ())
            if len(ends_m) and np.ptp(ends_m) > np.ptp(each.fruit_span_m or 0) + _STEP_M:
                found[index] = replace(each, presumed_span_m=(float(ends_m.min()), float(ends_m.max())))
                grown.append(found[index].fruit_line)
    return found


def along_rows(passes: Sequence[Pass]) -> list[Pass]:
    """The passes, less those on a headland, which cross the rows beside them."""
    samples = LinePoints([each.fruit_line for each in passes], 4.0)
    per_m = np.array([len(each.bunches) / each.fruit_line.length_m for each in passes])[samples.line]
    first, second, alike = samples.neighbours(_NEIGHBOURHOOD_M)
    support = 2 * per_m
    for one, other in ((first, second), (second, first)):
        support = support + np.bincount(one, np.where(alike, 1, -1) * per_m[other], len(per_m))
    crossing = np.bincount(samples.line, support < 0) / np.bincount(samples.line)
    return [each for each, share in zip(passes, crossing, strict=True) if share < 0.6]


def find_rows(passes: Sequence[Pass], blocks: Sequence[str | None], spacing_m: float | None) -> list[VineRow]:
    """`blocks` holds each survey's name for its block."""
    bearing = [each for each in passes if each.fruit_span_m]
    rows = []
    for group in _same_rows(bearing, spacing_m):
        rows.append(VineRow(_centre_line([each.fruit_line for each in group]), block_name(group, blocks)))
    barren = [each for each in passes if not each.fruit_span_m]
    if rows and barren:
        samples = LinePoints([row.line for row in rows], _STEP_M)
        for group in _same_rows(barren, spacing_m):
            if line := _between_rows(_centre_line([each.line for each in group]), samples):
                rows.append(VineRow(line, block_name(group, blocks)))
    return rows


def block_name(passes: Sequence[Pass], blocks: Sequence[str | None]) -> str | None:
    """The block's name by the first survey that gives one, so that neighbouring rows agree."""
    return next(
        filter(None, (blocks[survey] for survey in sorted(each.origin.survey for each in passes))), None
    )


def _same_rows(passes: Sequence[Pass], spacing_m: float | None) -> list[list[Pass]]:
    """Each group has its longest pass first."""
    samples = LinePoints([each.fruit_line for each in passes], _STEP_M, _JOINED_ENDS_M / 2)
    sides = np.array([dot(each.looks[0], 1j * each.directions[0]) for each in passes])
    looks = 1j * samples.directions * sides[samples.line]
    first, second, alike = samples.neighbours(float(np.hypot(_THICKEST_CANOPY_M, _STEP_M / 2)))
    steps = samples.places[second] - samples.places[first]
    facing = (dot(steps, looks[first]) > 0) & (dot(steps, looks[second]) < 0)
    limit_m = np.minimum(np.where(facing, _THICKEST_CANOPY_M, _SAME_ROW_M), 0.45 * (spacing_m or np.inf))
    same = alike & (np.abs((steps / samples.directions[first]).imag) < limit_m)
    groups = linked_groups(len(passes), samples.line[first[same]], samples.line[second[same]])
    return [
        sorted((passes[i] for i in group), key=lambda each: -each.fruit_line.length_m) for group in groups
    ]


def _centre_line(lines: list[Line]) -> Line:
    """Grown from the first, so that pieces which follow one another round a bend keep their order."""
    line, pieces = (
        lines[0],
        [each.at(np.linspace(0, each.length_m, int(each.length_m / 2) + 2)) for each in lines],
    )
    taken, waiting = pieces[:1], pieces[1:]
    while waiting:
        distances_m = []
        for piece in waiting:
            along_m = line.locate(piece[[0, -1]])[0]
            distances_m.append(max(-along_m.max(), along_m.min() - line.length_m))
        limit_m = max(min(distances_m), 2 * _JOINED_ENDS_M)
        taken += [piece for piece, apart_m in zip(waiting, distances_m, strict=True) if apart_m <= limit_m]
        waiting = [piece for piece, apart_m in zip(waiting, distances_m, strict=True) if apart_m > limit_m]
        points = np.concatenate(taken)
        line = Line.fitted(points, line.locate(points)[0], 0.15)
    return line


def _between_rows(line: Line, rows: LinePoints) -> Line | None:
    """The part of a line that has a row on each hand, and is not itself on one."""
    along_m = np.arange(0, line.length_m, 0.5)
    _, left_m, abreast = _abreast(line.at(along_m), line.direction(along_m), rows)
    flanked = (abreast & (left_m > 0)).any(axis=1) & (abreast & (left_m < 0)).any(axis=1)
    free = along_m[flanked & ~(abreast & (np.abs(left_m) < _THICKEST_CANOPY_M)).any(axis=1)]
    if len(free) < max(_JOINED_ENDS_M / 0.5, 0.5 * flanked.sum()):
        return None
    return line.part(free[0] + _STEP_M / 2, free[-1] - _STEP_M / 2)


def _abreast(places: np.ndarray, directions: np.ndarray, rows: LinePoints) -> tuple[np.ndarray, ...]:
    """For each place: the nearest points of the rows, their offsets to its left, and which run beside it."""
    distances_m, near = rows.tree.query(pairs(places), 24, distance_upper_bound=_NEIGHBOURHOOD_M)
    near = np.minimum(near, len(rows.places) - 1)
    local = (rows.places[near] - places[:, None]) / directions[:, None]
    alongside = np.isfinite(distances_m) & parallel(rows.directions[near], directions[:, None])
    return near, local.imag, alongside & (np.abs(local.real) <= _STEP_M / 2)
