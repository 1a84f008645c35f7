"""Assigning passes to rows: the blocks of rows in the surveys, and what each pass saw of each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ground_station.maps.layout import Layout
from ground_station.maps.plane import Plane, pairs
from ground_station.maps.rows.blocks import Plot, gather, named
from ground_station.maps.rows.drift import onto_given_rows
from ground_station.maps.rows.finding import VineRow, along_rows, find_rows, through_covered_ground
from ground_station.maps.rows.lattice import drifting_rows
from ground_station.maps.rows.lines import Line, LinePoints, dot, parallel
from ground_station.maps.rows.measured import MeasuredSurvey, find_measured_rows
from ground_station.maps.rows.overhead import rows_below
from ground_station.maps.rows.passes import Origin, Pass, ProjectedSurvey, cut_passes

_SAMPLE_STEP_M = 1.5
_SURELY_ON_ROW_M, _PERHAPS_ON_ROW_M = 0.9, 1.5
_PAST_END_M = 0.6  # a row is drawn to its last vine, whose fruit hangs beyond
_OFF_PASS_M = 1.0
_NEXT_FRAMES = 2  # two cameras take turns


@dataclass(frozen=True)
class Visit:
    """The part of a pass that runs along one row."""

    origin: Origin
    row: int
    side: int  # of the row that the camera was on: −1 left, 1 right, 0 above
    uncertain: bool
    spans_m: np.ndarray  # (view, from or to), along the row
    doubts: np.ndarray  # of each view
    bunches: np.ndarray
    along_m: np.ndarray


@dataclass(frozen=True)
class Assignment:
    plots: list[Plot]  # those that were visited
    visits: list[Visit]  # whose rows are counted through all the plots
    misplaced: bool  # some pass was not allowed to draw a row


def assign(
    tracks: Sequence[ProjectedSurvey],
    measured: Sequence[MeasuredSurvey],
    layout: Layout,
    blocks: Sequence[str | None],
    spacing_m: float | None,
    plane: Plane,
) -> Assignment:
    """`blocks` holds each survey's name for its block."""
    passes = through_covered_ground([each for track in tracks for each in _passes(track)])
    given = [VineRow(Line.of_shape(row.shape), row.block, row.row, given=True) for row in layout.rows]
    placed, rest = _on_given_rows(passes, [row.line for row in given]) if given else ([], passes)
    # The rows at hand tell a headland from a row, also where they are the grower's.
    kept = set(map(id, along_rows(placed + rest))) if rest else set()
    precise = [each for each in rest if id(each) in kept and each.precise]
    drifting = [each for each in rest if id(each) in kept and not (each.precise or each.misplaced)]
    found = find_rows([each for each in precise if not each.misplaced], blocks, spacing_m)
    guessed, moved = drifting_rows(drifting, given + found, blocks, spacing_m)

    plots = gather(given + found + guessed, layout.outlines)
    measured_lines, own_plots = find_measured_rows(measured, plots, plane)
    plots = named(plots + own_plots)
    lines = [row.line for plot in plots for row in plot.rows]
    samples = LinePoints(lines, _SAMPLE_STEP_M)
    visits = [visit for each in placed + precise + moved for visit in _visits_of(each, lines, samples)]
    row_of = {id(line): row for row, line in enumerate(lines)}
    for each_measured, line in zip(measured, measured_lines, strict=True):
        visits.append(_measured_visit(each_measured, row_of[id(line)], line))
    return Assignment(*_visited(plots, _joined(visits)), any(each.misplaced for each in rest))


def _passes(track: ProjectedSurvey) -> Iterator[Pass]:
    for each, views in cut_passes(track):
        yield from rows_below(each, track, views) if each.looks[0] == 0 else [each]


def _on_given_rows(passes: list[Pass], lines: list[Line]) -> tuple[list[Pass], list[Pass]]:
    samples = LinePoints(lines, _SAMPLE_STEP_M)
    placed, rest = onto_given_rows([each for each in passes if not each.precise], lines, samples)
    for each in passes:
        if each.precise:
            (placed if any(_visits_of(each, lines, samples)) else rest).append(each)
    return placed, rest


def _visited(plots: list[Plot], visits: list[Visit]) -> tuple[list[Plot], list[Visit]]:
    plot_of_row = np.repeat(np.arange(len(plots)), [len(plot.rows) for plot in plots])
    visited = np.unique(plot_of_row[[visit.row for visit in visits]])
    renumbered = np.cumsum(np.isin(plot_of_row, visited)) - 1
    return (
        [plots[index] for index in visited],
        [replace(visit, row=int(renumbered[visit.row])) for visit in visits],
    )


def _visits_of(each: Pass, lines: Sequence[Line], samples: LinePoints) -> Iterator[Visit]:
    """One pass may run along several rows that lie end to end."""
    distances_m, near = samples.tree.query(pairs(each.centres), distance_upper_bound=_PERHAPS_ON_ROW_M + 0.5)
    close = np.isfinite(distances_m)
    near = near[close]
    rows, votes = np.unique(
        samples.line[near[parallel(samples.directions[near], each.directions[close])]], return_counts=True
    )
    free, found = np.ones(len(each.centres), bool), []
    within_a_row = np.zeros(len(each.bunches), bool)
    for row in rows[np.argsort(-votes)].tolist():
        line = lines[row]
        along_m, left_m = line.locate(each.centres)
        beside = free & (along_m > -each.halves_m) & (along_m < line.length_m + each.halves_m)
        if beside.sum() <= free.sum() / 2 and beside.sum() < 3 and line.length_m > 3 * _SAMPLE_STEP_M:
            continue
        offset_m = np.median(np.abs(left_m[beside])) if beside.any() else np.inf
        if offset_m > _PERHAPS_ON_ROW_M:
            continue
        free &= ~beside | (np.abs(along_m - line.length_m / 2) > line.length_m / 2 - each.halves_m)
        beside &= np.abs(left_m) < offset_m + _OFF_PASS_M
        bunch_along_m, bunch_left_m = line.locate(each.bunch_places)
        beyond_m = np.abs(bunch_along_m - line.length_m / 2) - line.length_m / 2
        beyond_m[np.abs(bunch_left_m - left_m[each.bunch_views]) > _OFF_PASS_M] = np.inf
        within_a_row |= beyond_m <= 0
        middle = np.flatnonzero(beside)[beside.sum() // 2]
        side = int(np.rint(dot(each.looks[middle], 1j * line.direction(along_m[middle]))))
        uncertain = bool(each.uncertain or offset_m > _SURELY_ON_ROW_M)
        spans_m = along_m[beside, None] + each.halves_m[beside, None] * (-1, 1)
        found.append(
            (
                Visit(
                    each.origin,
                    row,
                    side,
                    uncertain,
                    spans_m,
                    each.doubts[beside],
                    each.bunches,
                    bunch_along_m,
                ),
                beyond_m,
            )
        )
    for visit, beyond_m in found:
        own = beyond_m <= np.where(within_a_row, 0, _PAST_END_M)
        yield replace(visit, bunches=visit.bunches[own], along_m=visit.along_m[own])


def _measured_visit(each: MeasuredSurvey, row: int, line: Line) -> Visit:
    """Its metres are stretched to the length of the row as it is drawn."""
    frames, scale = each.row.frames, line.length_m / each.row.length_m
    along_m = scale * each.log.bunches["along_m"].astype(float)
    own = np.flatnonzero(np.abs(along_m - line.length_m / 2) <= line.length_m / 2 + _PAST_END_M)
    origin = Origin(
        each.survey, 1, int(frames["id"][0]), int(frames["id"][-1]), each.log.survey.utc_ns / 1e9, 0.0
    )
    spans_m = scale * np.column_stack([frames["from_m"], frames["to_m"]])
    return Visit(
        origin, row, each.row.side, False, spans_m, frames["doubt"], each.first_bunch + own, along_m[own]
    )


def _joined(visits: Sequence[Visit]) -> list[Visit]:
    """In order of time. A visit that picks up at the frame where another left off is the same one."""
    whole: list[Visit] = []
    last: dict[tuple[int, int, int, int], int] = {}
    for visit in sorted(visits, key=lambda visit: (visit.origin.survey, visit.origin.first_frame, visit.row)):
        key = (visit.origin.survey, visit.origin.camera, visit.row, visit.side)
        if (
            key in last
            and visit.origin.first_frame - (first := whole[last[key]]).origin.last_frame <= _NEXT_FRAMES
        ):
            whole[last[key]] = replace(
                first,
                origin=replace(first.origin, last_frame=visit.origin.last_frame),
                uncertain=first.uncertain or visit.uncertain,
                spans_m=np.concatenate([first.spans_m, visit.spans_m]),
                doubts=np.concatenate([first.doubts, visit.doubts]),
                bunches=np.concatenate([first.bunches, visit.bunches]),
                along_m=np.concatenate([first.along_m, visit.along_m]),
            )
        else:
            last[key] = len(whole)
            whole.append(visit)
    return whole
