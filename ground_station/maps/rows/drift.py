"""Putting a drifting receiver's passes on the grower's rows.

Its error can exceed the rows' spacing, but changes little in the seconds of a turn. So the passes are weighed
together, as a hidden Markov chain whose states are the rows that each pass could be on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from ground_station.maps.plane import pairs
from ground_station.maps.rows.finding import USUAL_SPACING_M
from ground_station.maps.rows.lines import Line, LinePoints, dot, parallel
from ground_station.maps.rows.passes import Pass

CERTAIN = 0.998
_MEMORY_S = 1800.0  # in which the error forgets its past
_WANDER_S = 60.0  # in which it can move by its own size
_LAG_S = 10.0  # about a turn
_STEERING_M = 0.25  # and the canopy's depth
_UNLISTED_ROW = 1e-4  # the odds that a drive strays on to a row beside the file's, which the file lacks
_BARREN_ROW = 0.03  # the odds that a row in the file has no fruit at all
_JUMP = 1e-4  # the chance that the error jumps in a turn, as when a satellite sets


def sideways_error_m(each: Pass) -> float:
    return each.origin.error_m / 2**0.5


def step_error_m(error_m: float, seconds: float, wander_m: float = 0.0) -> float:
    """How far the offset between a pass and its row can change from one pass to the next."""
    usual_m = error_m * min(2 * seconds / _MEMORY_S + (seconds / _WANDER_S) ** 2, 2.0) ** 0.5
    lags = seconds / _LAG_S
    return float(np.hypot(max(usual_m, 1.15 * wander_m * max(lags, lags**0.5)), _STEERING_M))


def wander_m(passes: Sequence[Pass], offsets_m: Sequence[np.ndarray]) -> float:
    """How much this receiver's passes strayed across their rows in ten seconds, root mean square."""
    changes_m = [np.zeros(1)]
    for each, offset_m in zip(passes, offsets_m, strict=True):
        order = np.argsort(each.times_s)
        times_s, offset_m = each.times_s[order], offset_m[order]
        lag_s = min(_LAG_S, np.ptp(times_s) / 2)
        if lag_s > 1:
            early = times_s <= times_s[-1] - lag_s
            later_m = np.interp(times_s[early] + lag_s, times_s, offset_m)
            changes_m.append((later_m - offset_m[early]) * (_LAG_S / lag_s) ** 0.75)
    return float(np.sqrt(np.mean(np.concatenate(changes_m) ** 2)))


def closest_moments(earlier: Pass, later: Pass) -> tuple[int, int, float]:
    """The view of each that is nearest in time, and the seconds apart. Two cameras' passes overlap."""
    firsts, seconds = earlier.straight_views, later.straight_views
    second = int(seconds[later.times_s[seconds].argmin()])
    first = int(firsts[np.abs(earlier.times_s[firsts] - later.times_s[second]).argmin()])
    return first, second, abs(float(later.times_s[second] - earlier.times_s[first]))


def in_order(passes: Sequence[Pass]) -> Iterator[list[Pass]]:
    """Each survey's passes, by time."""
    ordered = sorted(passes, key=lambda each: (each.origin.survey, each.times_s.min()))
    return (list(same) for _, same in groupby(ordered, lambda each: each.origin.survey))


def snapped(each: Pass, line: Line, uncertain: bool, left_m: float = 0.0) -> Pass:
    """Moved onto a row, and along it so that fruit which nearly reaches an end of the row does."""
    along_m, offsets_m = line.locate(each.centres)
    beside = (along_m > 0) & (along_m < line.length_m)
    if beside.any():
        order = np.argsort(along_m[beside])
        offsets_m = np.interp(along_m, along_m[beside][order], offsets_m[beside][order])
    slides_m = np.zeros(len(along_m))
    if each.fruit_span_m:
        ends_m = np.sort(line.locate(each.fruit_line.points[[0, -1]])[0])
        misses_m = np.array([0, line.length_m]) - ends_m
        # Only where the camera went on past the fruit is that the end of the row.
        passed = np.array([ends_m[0] - along_m.min(), along_m.max() - ends_m[1]]) > -each.halves_m[0] / 2
        fits = passed & (np.abs(misses_m) < 3.5 * sideways_error_m(each))
        if fits.all() and abs(misses_m[1] - misses_m[0]) > 0.25 * line.length_m:
            misses_m[:] = misses_m.mean()
        if fits.any():
            slides_m = np.interp(along_m, ends_m[fits], misses_m[fits])
    return each.moved((slides_m + 1j * (left_m - offsets_m)) * line.direction(along_m), uncertain)


@dataclass(frozen=True)
class _Choices:
    """The rows that a pass could be on."""

    source: Pass
    rows: list[int]  # −1 for one that is not in the file
    errors_m: np.ndarray  # (choice, view): to the left of the pass's own direction
    from_outside: bool  # the pass before it saw fruit far from all the rows

    @property
    def unlisted(self) -> np.ndarray:
        return np.array(self.rows) < 0


def onto_given_rows(
    passes: Sequence[Pass], lines: Sequence[Line], samples: LinePoints
) -> tuple[list[Pass], list[Pass]]:
    """The passes that were moved onto a row, and the rest."""
    moved, rest = [], []
    for survey in in_order(passes):
        chain, outside = [], False
        for each in survey:
            if choices := _choices(each, lines, samples, outside):
                chain.append(choices)
            else:
                rest.append(each)
            outside = choices is None and each.fruit_span_m is not None
        for choices, chances in zip(chain, _posteriors(chain), strict=True):
            best = int(np.where(choices.unlisted, -1, chances).argmax())
            if chances[choices.unlisted].sum() > 0.9:
                rest.append(choices.source)
            else:
                moved.append(
                    snapped(choices.source, lines[choices.rows[best]], bool(chances[best] < CERTAIN))
                )
    return moved, rest


def _choices(each: Pass, lines: Sequence[Line], samples: LinePoints, from_outside: bool) -> _Choices | None:
    reach_m = 4 * sideways_error_m(each) + 1.5
    middle = (
        float(np.median(each.line.locate(each.bunch_places)[0]))
        if each.fruit_span_m and len(each.bunches)
        else each.line.length_m / 2
    )
    near = np.array(samples.tree.query_ball_point(pairs(each.line.at(middle)), reach_m + 1), int)
    near = near[parallel(samples.directions[near], each.line.direction(middle))]
    rows, errors_m = [], []
    for row in np.unique(samples.line[near]).tolist():
        along_m, left_m = lines[row].locate(each.centres)
        beside = np.flatnonzero((along_m > 0) & (along_m < lines[row].length_m))
        if len(beside) < min(len(along_m), lines[row].length_m / (2 * each.halves_m.mean())) / 3:
            continue
        left_m = left_m * np.sign(dot(lines[row].direction(along_m), each.directions))
        rows.append(row)
        errors_m.append(np.interp(np.arange(len(left_m)), beside, left_m[beside]))
    if not rows:
        return None
    means_m = np.mean(errors_m, axis=1)
    steps_m = np.diff(np.sort(means_m))
    spacing_m = float(np.median(steps_m[steps_m > 0.5])) if (steps_m > 0.5).any() else USUAL_SPACING_M
    for outermost, way in ((means_m.argmax(), 1), (means_m.argmin(), -1)):
        for beyond in range(1, int((reach_m - way * means_m[outermost]) / spacing_m) + 1):
            rows.append(-1)
            errors_m.append(errors_m[outermost] + way * beyond * spacing_m)
    return _Choices(each, rows, np.array(errors_m), from_outside)


def _posteriors(chain: list[_Choices]) -> list[np.ndarray]:
    """Each pass's probability of being on each of its rows, by the forward-backward algorithm."""
    if not chain:
        return []
    strayed_m = wander_m([each.source for each in chain], [each.errors_m[0] for each in chain])
    steps = [_transitions(*both, strayed_m) * _odds(*both) * _evidence(both[1]) for both in pairwise(chain)]
    first = _normal(chain[0].errors_m[:, 0], _spread_m(chain[0]))
    forward = [_normalised(first * _odds(None, chain[0]) * _evidence(chain[0]))]
    for step in steps:
        forward.append(_normalised(forward[-1] @ step))
    backward = [np.ones(len(chain[-1].rows))]
    for step in reversed(steps):
        backward.append(_normalised(step @ backward[-1]))
    return [_normalised(ahead * behind) for ahead, behind in zip(forward, reversed(backward), strict=True)]


def _transitions(earlier: _Choices, later: _Choices, strayed_m: float) -> np.ndarray:
    first, second, seconds = closest_moments(earlier.source, later.source)
    way = float(dot(earlier.source.directions[first], later.source.directions[second]))
    spread_m, starts_m = _spread_m(later), later.errors_m[:, second]
    afresh = _normal(starts_m, spread_m)
    step_m = step_error_m(max(spread_m, _spread_m(earlier)), seconds, strayed_m)
    if abs(way) < 0.9 or step_m > spread_m or _spread_m(earlier) > 2 * spread_m:
        return np.tile(afresh, (len(earlier.rows), 1))
    carried_m = np.sign(way) * earlier.errors_m[:, first, None] * np.exp(-seconds / _MEMORY_S)
    return _normal(starts_m - carried_m, step_m) + _JUMP * afresh


def _odds(earlier: _Choices | None, later: _Choices) -> np.ndarray:
    """A drive that is already among rows which the file lacks is free to stay there."""
    if later.source.fruit_span_m is None:
        return np.where(later.unlisted, 1.0, _BARREN_ROW)
    outside = np.array(later.from_outside)
    if earlier is not None and earlier.source.fruit_span_m:
        outside = outside | earlier.unlisted[:, None]
    return np.where(later.unlisted & ~outside, _UNLISTED_ROW, 1.0)


def _evidence(choices: _Choices) -> np.ndarray:
    """An error tends back to zero, so a row that needs a large one for long is less likely."""
    seconds = np.ptp(choices.source.times_s) + 10
    squares = (choices.errors_m**2).mean(axis=1) / _spread_m(choices) ** 2
    ends = (choices.errors_m[:, -1] ** 2 - choices.errors_m[:, 0] ** 2) / _spread_m(choices) ** 2
    return np.exp(-squares * seconds / _MEMORY_S / 4 - np.clip(ends, -50, 50) / 4)


def _spread_m(choices: _Choices) -> float:
    return float(np.hypot(sideways_error_m(choices.source), _STEERING_M))


def _normal(errors_m: np.ndarray, spread_m: float) -> np.ndarray:
    return np.exp(-0.5 * (errors_m / spread_m) ** 2) / spread_m


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = weights + 1e-200
    return weights / weights.sum()
