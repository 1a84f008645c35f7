"""Cutting a camera's track into passes, at its turns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from ground_station.maps.doubts import TRACK_DISAGREES
from ground_station.maps.reading import Log
from ground_station.maps.rows.lines import Line, dot

PRECISE_M = 0.25  # a receiver this good cannot mistake a row
_TURN_REACH_M = 1.5
_TURN_RAD = (0.35, 0.8)  # over twice that reach, or more where views are farther apart
_TIGHTEST_ROW_RADIUS_M = 9.0
_WIDE_TURN_M = 15.0
_STRAIGHT_RAD = 0.1
_LONGEST_HOLE_M = 30.0  # of lost fix or blind frames within one pass
_LEAST_MOVE_M = 0.3
_RETRACED_M = 3.0
_SHORTEST_M = 1.5
_STRAY_M = 12.0  # a row does not begin or end with fewer than three bunches in this length
_LEAST_BUNCHES_PER_M = 0.15


@dataclass(frozen=True)
class Origin:
    """Where in the surveys a pass is logged, when it began, and its receiver's error."""

    survey: int
    camera: int
    first_frame: int
    last_frame: int
    utc_s: float
    error_m: float


@dataclass(frozen=True)
class Pass:
    """One camera's way along a row, or over the ground. The first six arrays hold a value for each view."""

    origin: Origin
    centres: np.ndarray  # on the row, or else the vehicle
    directions: np.ndarray  # along the row, all the same way
    halves_m: np.ndarray  # of the length in view
    looks: np.ndarray  # from the camera towards the row, or 0 from above
    times_s: np.ndarray
    doubts: np.ndarray
    bunches: np.ndarray  # their numbers among all the surveys'
    bunch_places: np.ndarray
    bunch_views: np.ndarray
    uncertain: bool = False
    presumed_span_m: tuple[float, float] | None = None  # stands for `fruit_span_m` behind a covered lens

    @property
    def precise(self) -> bool:
        return self.origin.error_m <= PRECISE_M

    @property
    def misplaced(self) -> bool:
        """Its distance or its times are wrong, so a row drawn from it would be a phantom."""
        return bool((self.doubts == TRACK_DISAGREES).mean() > 0.5)

    @cached_property
    def progress_m(self) -> np.ndarray:
        steps_m = dot(self.centres[1:] - self.centres[:-1], self.directions[1:] + self.directions[:-1]) / 2
        return np.concatenate([[0], np.cumsum(steps_m)])

    @cached_property
    def line(self) -> Line:
        reach = self.halves_m * self.directions
        progress_m = np.concatenate([self.progress_m - self.halves_m, self.progress_m + self.halves_m])
        return Line.fitted(np.concatenate([self.centres - reach, self.centres + reach]), progress_m, 0.12)

    @cached_property
    def fruit_span_m(self) -> tuple[float, float] | None:
        """Along `line`. None if it saw too little fruit to show that there is a row."""
        if self.presumed_span_m:
            return self.presumed_span_m
        along_m = np.sort(self.line.locate(self.bunch_places)[0])
        close = np.flatnonzero(along_m[2:] - along_m[:-2] < _STRAY_M)
        if not len(close):
            return None
        from_m, to_m = float(along_m[close[0]]) - 0.1, float(along_m[close[-1] + 2]) + 0.1
        return (from_m, to_m) if len(close) + 2 >= _LEAST_BUNCHES_PER_M * (to_m - from_m) else None

    @cached_property
    def fruit_line(self) -> Line:
        return self.line.part(*self.fruit_span_m) if self.fruit_span_m else self.line

    @cached_property
    def straight_views(self) -> np.ndarray:
        """Without those past the fruit in which a turn has begun."""
        views = np.arange(len(self.centres))
        if self.fruit_span_m is None or not len(self.bunches):
            return views
        last_with_fruit = views.clip(self.bunch_views.min(), self.bunch_views.max())
        return views[np.abs(np.angle(self.directions / self.directions[last_with_fruit])) < _STRAIGHT_RAD]

    def moved(self, shifts: np.ndarray, uncertain: bool) -> "Pass":
        places = self.bunch_places + shifts[self.bunch_views]
        return replace(self, centres=self.centres + shifts, bunch_places=places, uncertain=uncertain)


@dataclass(frozen=True)
class ProjectedSurvey:
    """A survey's views and bunches on the plane."""

    log: Log
    survey: int
    corners: np.ndarray
    antenna_from: np.ndarray
    antenna_to: np.ndarray
    bunch_places: np.ndarray
    first_bunch: int

    @cached_property
    def first_corners(self) -> np.ndarray:
        return np.cumsum(self.log.views.corner_counts) - self.log.views.corner_counts


def cut_passes(track: ProjectedSurvey) -> Iterator[tuple[Pass, np.ndarray]]:
    """The passes of each camera, each with the numbers of its views in the survey."""
    views, bunches = track.log.views, track.log.bunches
    centres = np.add.reduceat(track.corners, track.first_corners) / views.corner_counts
    spans = track.corners[track.first_corners + 1] - track.corners[track.first_corners]
    placed = np.isfinite(centres + track.antenna_from + track.antenna_to) & (np.abs(spans) > 0)
    for camera in np.unique(views.table["camera"]).tolist():
        own = np.flatnonzero(placed & (views.table["camera"] == camera))
        if not len(own):
            continue
        # At a tilt of 45°, placing takes a wall and a level by turns.
        table, above = views.table[own], uniform_filter1d(1.0 * views.from_above[own], 15) > 0.15
        antennas, moves = (
            (track.antenna_from + track.antenna_to)[own] / 2,
            (track.antenna_to - track.antenna_from)[own],
        )
        centres[own[above]] = antennas[above]
        directions, looks = _bearings(spans[own], centres[own] - antennas, moves, above)
        steady = np.flatnonzero(~_turning(directions, looks, antennas, moves, above))
        if not len(steady):
            continue
        seen = np.flatnonzero(
            (bunches["camera"] == camera) & bunches["aimed"] & np.isfinite(track.bunch_places)
        )
        seen, seen_in = _nearest_steady(seen, bunches["frame"][seen], table["first_frame"], steady)
        jitter_m = np.where(np.diff(steady) == 1, 0.3 * views.error_m[own[steady[1:]]], 0)
        cuts = _cuts(centres[own][steady], directions[steady], looks[steady], jitter_m)
        for (start, end), (first, last) in zip(
            pairwise(cuts), pairwise(np.searchsorted(seen_in, cuts)), strict=True
        ):
            part = steady[start:end]
            origin = Origin(
                track.survey,
                camera,
                int(table["first_frame"][part[0]]),
                int(table["last_frame"][part[-1]]),
                float(table["utc_s"][part[0]]),
                float(np.sort(views.error_m[own[part]])[3 * len(part) // 4]),
            )
            found = Pass(
                origin,
                centres[own[part]],
                directions[part],
                np.abs(spans[own[part]]) / 2,
                looks[part],
                table["time_s"][part],
                table["doubt"][part],
                seen[first:last] + track.first_bunch,
                track.bunch_places[seen[first:last]],
                seen_in[first:last] - start,
            )
            if np.ptp(found.progress_m) + 2 * found.halves_m[0] >= _SHORTEST_M:
                yield _without_recounts(found), own[part]


def _bearings(
    spans: np.ndarray, outwards: np.ndarray, moves: np.ndarray, above: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Directions that do not flip when the vehicle backs up, and where the camera looks."""
    moving = np.abs(moves) > _LEAST_MOVE_M
    last_move = np.maximum.accumulate(np.where(moving, np.arange(len(moves)), moving.argmax()))
    flown = np.exp(0.5j * np.unwrap(2 * np.angle(moves[last_move])))
    normals = 1j * spans / np.abs(spans)
    looks = np.where(dot(normals, outwards) < 0, -normals, normals)
    return np.where(above, flown, 1j * looks), np.where(above, 0, looks)


def _turning(
    directions: np.ndarray, looks: np.ndarray, antennas: np.ndarray, moves: np.ndarray, above: np.ndarray
) -> np.ndarray:
    steps_m = np.abs(np.diff(antennas, prepend=antennas[0]))
    driven_m, index = np.cumsum(steps_m), np.arange(len(moves))
    before = np.minimum(np.searchsorted(driven_m, driven_m - _TURN_REACH_M), index - 1).clip(0)
    after = np.maximum(np.searchsorted(driven_m, driven_m + _TURN_REACH_M) - 1, index + 1).clip(0, index[-1])
    # A view beyond a hole says nothing of this one.
    joined = steps_m < 2 * np.maximum(np.abs(moves), _TURN_REACH_M)
    before, after = np.where(joined, before, index), np.where(np.roll(joined, -1), after, index)
    allowed = np.clip((driven_m[after] - driven_m[before]) / _TIGHTEST_ROW_RADIUS_M, *_TURN_RAD)
    turned = [
        np.abs(np.angle(directions[end] / directions[start]))
        for start, end in ((before, index), (index, after))
    ]
    sideways = np.abs(dot(moves, looks)) > np.maximum(0.8 * np.abs(moves), _LEAST_MOVE_M)
    # A wide or noisy turn is gentle from view to view, but ends up facing the other way.
    far_before, far_after = (
        np.searchsorted(driven_m, driven_m + way * _WIDE_TURN_M).clip(0, index[-1]) for way in (-1, 1)
    )
    bending = turned[0] + turned[1] > np.maximum(
        2 * _STRAIGHT_RAD, (driven_m[after] - driven_m[before]) / _WIDE_TURN_M
    )
    about = bending & (dot(directions[far_before], directions[far_after]) < -0.2)
    return (
        sideways
        | about
        | (
            np.maximum(*turned)
            > np.where(above, _TURN_RAD[1], np.maximum(0.6 * allowed, _jitter_rad(directions)))
        )
    )


def _jitter_rad(directions: np.ndarray) -> float:
    """The most that a noisy receiver seems to turn on a straight row."""
    turns = np.abs(np.angle(directions[1:] / directions[:-1]))
    return min(12 * float(np.quantile(turns, 0.25)), 0.6) if len(turns) else 0.0


def _cuts(centres: np.ndarray, directions: np.ndarray, looks: np.ndarray, jitter_m: np.ndarray) -> list[int]:
    steps = (centres[1:] - centres[:-1]) / np.sqrt(directions[1:] / directions[:-1]) / directions[:-1]
    apart = (
        (dot(directions[1:], directions[:-1]) < np.cos(max(_TURN_RAD[0] + 0.1, _jitter_rad(directions))))
        | (np.abs(steps.imag) > 1.0 + jitter_m + 0.03 * np.abs(steps.real))
        | (np.abs(steps) > _LONGEST_HOLE_M)
        | ((looks[1:] == 0) != (looks[:-1] == 0))
    )
    return [0, *(np.flatnonzero(apart) + 1).tolist(), len(centres)]


def _nearest_steady(
    bunches: np.ndarray, frames: np.ndarray, first_frames: np.ndarray, steady: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The bunches whose best frame is in or next to a steady view, in order of that view, and its number."""
    views = (np.searchsorted(first_frames, frames, "right") - 1).clip(0)
    nearest = np.searchsorted((steady[1:] + steady[:-1]) / 2, views)
    kept = np.flatnonzero(np.abs(steady[nearest] - views) <= 1)
    kept = kept[np.argsort(nearest[kept], kind="stable")]
    return bunches[kept], nearest[kept]


def _without_recounts(found: Pass) -> Pass:
    """Backing up adds no coverage, so it must add no bunches, whether or not the tracker knew them again."""
    progress_m = found.progress_m
    inside_m = np.minimum(
        np.maximum.accumulate(progress_m) - progress_m, progress_m - np.minimum.accumulate(progress_m)
    )
    new = inside_m[found.bunch_views] < _RETRACED_M
    if new.all():
        return found
    return replace(
        found,
        bunches=found.bunches[new],
        bunch_places=found.bunch_places[new],
        bunch_views=found.bunch_views[new],
    )
