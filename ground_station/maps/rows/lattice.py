"""Rows from the passes of a drifting receiver.

Where a pass is says little, but the step from one pass to the next is a whole number of rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from ground_station.maps.rows.drift import (
    CERTAIN,
    closest_moments,
    in_order,
    sideways_error_m,
    snapped,
    step_error_m,
    wander_m,
)
from ground_station.maps.rows.finding import USUAL_SPACING_M, VineRow
from ground_station.maps.rows.lines import Line, dot, parallel
from ground_station.maps.rows.passes import Pass

_SPACINGS_M = np.arange(1.6, 4.5, 0.02)
_WIDEST_TURN_M = 30.0
_LOOSEST_STEP_M = 1.5
_ROWS_OF_A_REPEAT = 4
_SURE_ODDS = np.log(CERTAIN / (1 - CERTAIN))


@dataclass(frozen=True)
class _Chain:
    """Passes that follow one another in time."""

    passes: list[Pass]
    steps_m: list[float]  # from the previous pass, to the left of the first
    pauses_s: list[float]


def drifting_rows(
    passes: Sequence[Pass], known: Sequence[VineRow], blocks: Sequence[str | None], spacing_m: float | None
) -> tuple[list[VineRow], list[Pass]]:
    """New rows beside the known ones, and the passes moved onto them or onto those."""
    chains = [chain for survey in in_order(passes) for chain in _chains(survey)]
    rows, moved = list(known), []
    for chain in sorted(chains, key=lambda chain: -sum(len(each.bunches) for each in chain.passes)):
        if any(each.fruit_span_m for each in chain.passes):
            moved += _place(chain, rows, blocks[chain.passes[0].origin.survey], spacing_m)
    return rows[len(known) :], moved


def _chains(passes: list[Pass]) -> Iterator[_Chain]:
    chain, way = _Chain(passes[:1], [0.0], [0.0]), 1.0
    for later in passes[1:]:
        earlier = chain.passes[-1]
        first, second, seconds = closest_moments(earlier, later)
        (from_m, to_m), (from_left_m, to_left_m) = earlier.line.locate(
            np.array([earlier.centres[first], later.centres[second]])
        )
        ways = (
            earlier.line.direction(from_m),
            later.line.direction(later.line.locate(later.centres[second])[0]),
        )
        error_m = step_error_m(max(sideways_error_m(earlier), sideways_error_m(later)), seconds)
        if (
            parallel(*ways)
            and np.hypot(to_m - from_m, to_left_m) < _WIDEST_TURN_M
            and error_m < _LOOSEST_STEP_M
        ):
            chain.passes.append(later)
            chain.steps_m.append(way * (to_left_m - from_left_m))
            chain.pauses_s.append(seconds)
            way *= float(np.sign(dot(*ways)))
        else:
            yield chain
            chain, way = _Chain([later], [0.0], [0.0]), 1.0
    yield chain


def _spacing_m(steps_m: np.ndarray) -> float | None:
    """The widest spacing of which the steps are nearly whole multiples."""
    steps_m = np.abs(steps_m[np.abs(steps_m) > 0.75 * _SPACINGS_M[0]])
    if not len(steps_m):
        return None
    rows = steps_m / _SPACINGS_M[:, None]
    misfits = np.mean((rows - np.rint(rows).clip(1)) ** 2, axis=1) + (0.1 / _SPACINGS_M) ** 2
    return float(steps_m.sum() / np.rint(rows[misfits.argmin()]).clip(1).sum())


def _sure(chain: _Chain, spacing_m: float, guide: Line) -> np.ndarray:
    """Which passes are in the longest run of steps that cannot be a row more or less."""
    error_m, steps_m = max(map(sideways_error_m, chain.passes)), np.array(chain.steps_m[1:])
    strayed_m = wander_m(chain.passes, [guide.locate(each.centres)[1] for each in chain.passes])
    errors_m = np.array([step_error_m(error_m, pause_s, strayed_m) for pause_s in chain.pauses_s[1:]])
    misses_m = np.abs(steps_m - np.rint(steps_m / spacing_m) * spacing_m)
    runs = np.cumsum([0, *(((spacing_m - misses_m) ** 2 - misses_m**2) / (2 * errors_m**2) < _SURE_ODDS)])
    # Where most steps are in doubt, so is the spacing by which the others seem sure.
    return (runs == np.bincount(runs).argmax()) & (runs[-1] <= len(runs) / 4)


def _guide(passes: list[Pass], offsets_m: np.ndarray) -> tuple[Line, np.ndarray, bool]:
    """The passes' mean shape, their offsets to its left, and whether those fit where they were logged.

    Far from a line, every kink in it is magnified. So it starts from a middle row, and keeps no bend
    that drift could have made.
    """
    lengths_m = np.array([each.line.length_m for each in passes])
    long = np.flatnonzero(lengths_m >= 0.7 * lengths_m.max())
    middle = int(long[np.abs(offsets_m[long] - np.median(offsets_m)).argmin()])
    error_m, guide = max(map(sideways_error_m, passes)), passes[middle].line
    points = [each.line.at(np.linspace(0, each.line.length_m, 12)) for each in passes]
    guide = Line.fitted(points[middle], np.linspace(0, guide.length_m, 12), max(0.4 * error_m, 0.25))
    along_m, left_m = guide.locate(np.concatenate(points))
    way = np.sign(dot(guide.direction(along_m[0]), passes[0].line.direction(0.0)))
    offsets_m = way * (offsets_m - offsets_m[middle])
    errors_m = left_m - np.repeat(offsets_m, 12)
    guide = Line.fitted(guide.at(along_m, errors_m), along_m, max(0.4 * error_m, 0.25))
    worst_m = np.abs(errors_m.reshape(-1, 12).mean(axis=1) - errors_m.mean()).max()
    return guide, offsets_m, bool(worst_m < 3.5 * error_m + 0.5)


def _place(
    chain: _Chain, rows: list[VineRow], block: str | None, given_spacing_m: float | None
) -> list[Pass]:
    """Adds the chain's new rows to `rows`."""
    passes, error_m = chain.passes, max(map(sideways_error_m, chain.passes))
    spacing_m = given_spacing_m or _spacing_m(np.array(chain.steps_m)) or USUAL_SPACING_M
    if not given_spacing_m and rows and rows[-1].step_m and abs(rows[-1].step_m / spacing_m - 1) < 0.15:
        spacing_m = rows[-1].step_m  # or two drives of one block would slide out of step
    numbers = np.cumsum(np.rint(np.array(chain.steps_m) / spacing_m)).astype(int)
    guide, offsets_m, plausible = _guide(passes, numbers * spacing_m)
    sure = _sure(chain, spacing_m, guide)
    spans_m = {
        index: np.sort(guide.locate(each.fruit_line.points[[0, -1]])[0])
        for index, each in enumerate(passes)
        if each.fruit_span_m
    }
    bearing = np.array(list(spans_m))
    others = _neighbours(rows, guide, [passes[index] for index in bearing], 5 * error_m + spacing_m)
    shift_m = 0.0
    if others:
        apart_m = np.hypot(error_m, max(row.error_m for row, _, _ in others) / 2**0.5)
        lefts_m = np.array([left_m for _, left_m, _ in others])
        shift_m = _shift_m(np.unique(offsets_m[bearing]), lefts_m, spacing_m, 3 * apart_m)
        plausible &= ((spacing_m - abs(shift_m)) ** 2 - shift_m**2) / (2 * apart_m**2) > _SURE_ODDS
    moved = []
    for number in np.unique(
        numbers[(numbers >= numbers[bearing].min()) & (numbers <= numbers[bearing].max())]
    ):
        members = np.flatnonzero(numbers == number)
        left_m = offsets_m[members[0]] + shift_m
        distances = np.abs(numbers[bearing] - number)
        from_m, to_m = _extent_m(
            np.array([spans_m[index] for index in bearing[distances == distances.min()]]), error_m
        )
        same = (
            row.line
            for row, other_m, (start_m, end_m) in others
            if abs(other_m - left_m) < spacing_m / 2
            and min(to_m, end_m) - max(from_m, start_m) > (to_m - from_m) / 2
        )
        line = next(same, None)
        if line is None:
            line = guide.part(from_m, to_m, left_m)
            rows.append(VineRow(line, block, error_m=error_m * 2**0.5, step_m=spacing_m))
        moved += [snapped(passes[index], line, not (plausible and sure[index])) for index in members]
    return moved


def _shift_m(offsets_m: np.ndarray, known_m: np.ndarray, spacing_m: float, reach_m: float) -> float:
    """To line up with the known rows. Several that can all fall on known ones are those again."""
    nearest_m = known_m[np.argsort(np.abs(known_m[:, None] - offsets_m).min(axis=1))[:3]]
    least_m = float(np.angle(np.exp(2j * np.pi * nearest_m / spacing_m).sum())) / (2 * np.pi) * spacing_m
    if len(offsets_m) >= _ROWS_OF_A_REPEAT:
        steps = int(reach_m / spacing_m)
        for shift_m in sorted(least_m + spacing_m * np.arange(-steps, steps + 1), key=abs):
            fits = np.abs(known_m[:, None] - offsets_m - shift_m) < spacing_m / 2
            if fits.any(axis=0).all():
                return float(shift_m)
    return least_m


def _extent_m(spans_m: np.ndarray, error_m: float) -> tuple[float, float]:
    """The mean of the ends that are within drift of the outermost."""
    starts_m, ends_m = spans_m.T
    return (
        float(starts_m[starts_m < starts_m.min() + 4 * error_m].mean()),
        float(ends_m[ends_m > ends_m.max() - 4 * error_m].mean()),
    )


def _neighbours(
    rows: list[VineRow], guide: Line, passes: list[Pass], reach_m: float
) -> list[tuple[VineRow, float, np.ndarray]]:
    """The rows that run beside the passes, each with its offset from the guide and its span along it."""
    driven = shapely.multilinestrings([each.fruit_line.shape for each in passes])
    shapely.prepare(driven)
    found = []
    for index in np.flatnonzero(
        shapely.dwithin(driven, np.array([row.line.shape for row in rows], object), reach_m)
    ):
        line = rows[index].line
        along_m, left_m = guide.locate(line.at(np.linspace(0, line.length_m, 3)))
        overlap_m = min(along_m.max(), guide.length_m) - max(along_m.min(), 0)
        beside = overlap_m > min(line.length_m, guide.length_m) / 3
        if beside and parallel(guide.direction(along_m[1]), line.direction(line.length_m / 2)):
            found.append((rows[index], float(left_m.mean()), np.sort(along_m[::2])))
    return found
