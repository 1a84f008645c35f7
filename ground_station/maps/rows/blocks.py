"""Gathering rows into named blocks, and numbering them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import shapely

from ground_station.maps.layout import Feature
from ground_station.maps.rows.finding import USUAL_SPACING_M, VineRow
from ground_station.maps.rows.lines import Line, LinePoints, dot, linked_groups

_SAME_BLOCK_M = 13.0
_SAME_NAME_M = 100.0
_OUTLINE_SLACK_M = 1.0  # outlines are often drawn through the outer rows and the end posts
_SHORTEST_PIECE_M = 3.0
_ROWS_POINT = np.exp(
    1j * np.radians(90 - 67)
)  # within 90° of this bearing, since few are planted square to it


@dataclass(frozen=True)
class Plot:
    """A block on the plane, with its rows in order."""

    name: str | None
    rows: list[VineRow]
    spacing_m: float | None  # between the rows that are known
    outline: shapely.Geometry
    outline_given: bool


def gather(rows: Sequence[VineRow], outlines: Sequence[Feature]) -> list[Plot]:
    """Outlines that share a name are one block. An outline that holds no row gives none."""
    named: dict[object, list[Feature]] = defaultdict(list)
    for number, outline in enumerate(outlines):
        named[outline.block or number].append(outline)
    areas = [
        Feature(shapely.union_all([part.shape for part in parts]), parts[0].block) for parts in named.values()
    ]
    tree = shapely.STRtree([area.shape for area in areas])
    inside: list[list[VineRow]] = [[] for _ in areas]
    loose = []
    for row in rows:
        pieces = list(_pieces(row, areas, tree))
        for number, piece in pieces:
            inside[number].append(piece)
        if not pieces:
            loose.append(row)
    plots = []
    for area, members in zip(areas, inside, strict=True):
        if members := [row for row in members if row.given] or members:
            plots.append(_plot(area.block or members[0].block, members, area.shape))
    return plots + [_plot(members[0].block, members, None) for members in _neighbouring(loose)]


def named(plots: Sequence[Plot]) -> list[Plot]:
    """In order of name, or from west to east where there is none. No two names are alike."""
    ordered = sorted(
        plots,
        key=lambda plot: (plot.name is None, plot.name or "", not plot.rows[0].given, plot.outline.bounds[0]),
    )
    taken, result, unnamed = {plot.name for plot in plots}, [], 0
    used: set[str] = set()
    for plot in ordered:
        name, copy = plot.name, 1
        while name is None or name in used or (name != plot.name and name in taken):
            unnamed, copy = unnamed + (plot.name is None), copy + 1
            name = f"Block {unnamed}" if plot.name is None else f"{plot.name} ({copy})"
        used.add(name)
        result.append(replace(plot, name=name))
    return result


def _pieces(row: VineRow, areas: Sequence[Feature], tree: shapely.STRtree) -> Iterator[tuple[int, VineRow]]:
    """A row that runs through several outlines is cut where it passes from one to the next."""
    line, slack_m = row.line, _OUTLINE_SLACK_M + row.error_m
    near = tree.query(line.shape, "dwithin", slack_m)
    if not len(near):
        return
    along_m = np.linspace(0, line.length_m, int(4 * line.length_m) + 2)
    places = line.at(along_m)
    shapes = tree.geometries[near]
    shapely.prepare(shapes)
    distances_m = 1.0 - shapely.contains_xy(shapes[:, None], places.real, places.imag)
    outside = distances_m.all(axis=0)
    distances_m[:, outside] = shapely.distance(
        shapes[:, None], shapely.points(places.real[outside], places.imag[outside])
    )
    # Of outlines that overlap, such as an estate's and a block's, the smaller wins.
    owners = (distances_m + 1e-12 * shapely.area(shapes)[:, None]).argmin(axis=0)
    owners[distances_m.min(axis=0) > slack_m] = -1
    if row.given:
        if (owners >= 0).mean() >= 0.5:
            owner = near[np.bincount(owners[owners >= 0]).argmax()]
            if row.block is None or areas[owner].block in (None, row.block) or len(near) == 1:
                yield owner, row
        return
    for run in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1):
        from_m, to_m = np.clip(along_m[run[[0, -1]]] + along_m[1] * np.array([-0.5, 0.5]), 0, line.length_m)
        if owners[run[0]] >= 0 and to_m - from_m >= min(_SHORTEST_PIECE_M, line.length_m / 2):
            yield near[owners[run[0]]], replace(row, line=line.part(from_m, to_m))


def _neighbouring(rows: Sequence[VineRow]) -> list[list[VineRow]]:
    """Rows of one name that are near each other, and nameless ones that also run the same way."""
    kinds: dict[tuple[str | None, bool], list[VineRow]] = defaultdict(list)
    for row in rows:
        kinds[row.block, row.given].append(row)
    groups = []
    for (name, _), alike in kinds.items():
        lines = [row.line for row in alike]
        if name is None:
            samples = LinePoints(lines, 8.0)
            first, second, same_way = samples.neighbours(_SAME_BLOCK_M)
            first, second = samples.line[first[same_way]], samples.line[second[same_way]]
        else:
            shapes = [line.shape for line in lines]
            first, second = shapely.STRtree(shapes).query(
                shapely.buffer(shapely.envelope(shapes), _SAME_NAME_M, quad_segs=1)
            )
        groups += [[alike[index] for index in group] for group in linked_groups(len(alike), first, second)]
    return groups


def _plot(name: str | None, rows: list[VineRow], outline: shapely.Geometry | None) -> Plot:
    guide = max((row.line for row in rows), key=lambda line: line.length_m)
    if dot(guide.points[-1] - guide.points[0], _ROWS_POINT) < 0:
        guide = Line(guide.points[::-1])
    along_m, left_m = guide.locate(np.array([row.line.at(row.line.length_m / 2) for row in rows]))
    ordered = []
    for number, index in enumerate(np.lexsort((along_m, -left_m.round(0))), 1):
        row = rows[index]
        backwards = dot(row.line.direction(row.line.length_m / 2), guide.direction(along_m[index])) < 0
        line = Line(row.line.points[::-1]) if backwards and not row.given else row.line
        ordered.append(replace(row, line=line, name=row.name or str(number)))
    spacing_m = row_spacing_m(ordered)
    if outline is not None:
        return Plot(name, ordered, spacing_m, outline, True)
    half_m = (spacing_m or USUAL_SPACING_M) / 2
    strips = shapely.buffer(
        shapely.simplify([row.line.shape for row in rows], 0.05), half_m, cap_style="flat"
    )
    closed = shapely.union_all(shapely.buffer(strips, half_m, join_style="mitre")).buffer(
        -half_m, join_style="mitre"
    )
    return Plot(name, ordered, spacing_m, closed.simplify(0.1), False)


def row_spacing_m(rows: Sequence[VineRow]) -> float | None:
    """The usual distance from one of these rows, which are in order, to the next."""
    steps_m = np.array(
        [abs(row.line.locate(other.line.at(other.line.length_m / 2))[1]) for row, other in pairwise(rows)]
    )
    steps_m = steps_m[steps_m > 0.7]
    if not len(steps_m):
        return None
    # Canopies are placed on the face that was seen, so steps can be wide and narrow by turns.
    usual_m = np.sort(steps_m)[(len(steps_m) - 1) // 2]
    return float(steps_m[steps_m < 1.75 * usual_m].mean())
