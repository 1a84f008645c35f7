"""From the surveys' tracks to blocks of rows, and each pass's visits to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ground_station.maps.layout import Layout
from ground_station.maps.rows.blocks import Plot, gather, named
from ground_station.maps.rows.drift import onto_given_rows
from ground_station.maps.rows.finding import Row, along_rows, find_rows
from ground_station.maps.rows.lattice import drifting_rows
from ground_station.maps.rows.lines import Line, Samples
from ground_station.maps.rows.overhead import rows_below
from ground_station.maps.rows.passes import Pass, Track, cut_passes
from ground_station.maps.rows.visits import SAMPLE_STEP_M, Visit, joined, visits_of


@dataclass(frozen=True)
class Assignment:
    plots: list[Plot]  # those that were visited
    visits: list[Visit]  # whose rows are counted through all the plots


def assign(
    tracks: Sequence[Track], layout: Layout, blocks: Sequence[str | None], spacing_m: float | None
) -> Assignment:
    """`blocks` holds each survey's name for its block."""
    passes = [each for track in tracks for each in _passes(track)]
    given = [Row(Line.of_shape(row.shape), row.block, row.row, given=True) for row in layout.rows]
    placed, rest = _on_given_rows(passes, [row.line for row in given]) if given else ([], passes)
    # The rows at hand tell a headland from a row, also where they are the grower's.
    kept = set(map(id, along_rows(placed + rest))) if rest else set()
    precise = [each for each in rest if id(each) in kept and each.precise]
    drifting = [each for each in rest if id(each) in kept and not (each.precise or each.misplaced)]
    found = find_rows([each for each in precise if not each.misplaced], blocks, spacing_m)
    guessed, moved = drifting_rows(drifting, given + found, blocks, spacing_m)

    plots = named(gather(given + found + guessed, layout.outlines))
    lines = [row.line for plot in plots for row in plot.rows]
    samples = Samples(lines, SAMPLE_STEP_M)
    visits = [visit for each in placed + precise + moved for visit in visits_of(each, lines, samples)]
    return _visited(plots, joined(visits))


def _passes(track: Track) -> Iterator[Pass]:
    for each, views in cut_passes(track):
        yield from rows_below(each, track, views) if each.looks[0] == 0 else [each]


def _on_given_rows(passes: list[Pass], lines: list[Line]) -> tuple[list[Pass], list[Pass]]:
    samples = Samples(lines, SAMPLE_STEP_M)
    placed, rest = onto_given_rows([each for each in passes if not each.precise], lines, samples)
    for each in passes:
        if each.precise:
            (placed if any(visits_of(each, lines, samples)) else rest).append(each)
    return placed, rest


def _visited(plots: list[Plot], visits: list[Visit]) -> Assignment:
    plot_of_row = np.repeat(np.arange(len(plots)), [len(plot.rows) for plot in plots])
    visited = np.unique(plot_of_row[[visit.row for visit in visits]])
    renumbered = np.cumsum(np.isin(plot_of_row, visited)) - 1
    return Assignment(
        [plots[index] for index in visited],
        [replace(visit, row=int(renumbered[visit.row])) for visit in visits],
    )
