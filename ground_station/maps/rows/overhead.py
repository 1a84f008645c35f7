"""The rows under a camera that looks down. They show as lines of bunches."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ground_station.maps.plane import pairs
from ground_station.maps.rows.lines import Line, dot
from ground_station.maps.rows.passes import Pass, ProjectedSurvey

_BIN_M = 0.1
_ROW_WIDTH_M, _BACKGROUND_M = 0.15, 1.2  # standard deviations
_LEAST_CONTRAST = 1.7
_CLEAR_CONTRAST = 2.5
_HALF_ROW_M = 0.7
_LEAST_BUNCHES = 3
_STEP_M = 0.25
_STEPS_PER_VIEW = 4
_EDGE_M = 0.15  # a row this near the edge of the picture is partly out of it


def rows_below(flight: Pass, track: ProjectedSurvey, views: np.ndarray) -> Iterator[Pass]:
    """One pass for each row that bears fruit. A row that shows none may be hidden, so it is not surveyed."""
    if len(flight.bunches) < _LEAST_BUNCHES or (guide := _guide(flight)) is None:
        return
    counts = track.log.views.corner_counts[views]
    corners = track.corners[
        np.repeat(track.first_corners[views] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
    ]
    ground = _ground(corners, counts)
    along_m, left_m = guide.locate(flight.bunch_places)
    corners_along_m, corners_left_m = guide.locate(corners)
    reach_m = 2 * np.abs(corners - np.repeat(flight.centres, counts)).max()
    for peak_m in _peaks_m(left_m):
        near = np.flatnonzero(np.abs(left_m - peak_m) < _HALF_ROW_M)
        beside_m = corners_along_m[np.abs(corners_left_m - peak_m) < reach_m]
        if len(near) < _LEAST_BUNCHES or not len(beside_m):
            continue
        offset_m = float(np.median(left_m[near]))
        steps_m = np.arange(beside_m.min(), beside_m.max(), _STEP_M)
        left, right = (
            _view_of(guide.at(steps_m, offset_m + side), ground, flight.doubts)
            for side in (_EDGE_M, -_EDGE_M)
        )
        shown = np.flatnonzero((left >= 0) & (right >= 0))
        if len(shown) < _STEPS_PER_VIEW:
            continue
        starts = np.flatnonzero((np.diff(shown, prepend=-2) > 1) | (shown % _STEPS_PER_VIEW == 0))
        lengths = np.diff(starts, append=len(shown))
        middles_m, from_view = steps_m[shown[starts]] + (lengths - 1) * _STEP_M / 2, left[shown[starts]]
        centres, directions = guide.at(middles_m, offset_m), guide.direction(middles_m)
        antennas = track.antenna_from[views[from_view]]
        outward_m = float(np.median(dot(centres - antennas, 1j * directions)))
        along_flight = abs(dot(directions[0], flight.directions[from_view[0]])) > 0.9
        yield replace(
            flight,
            centres=centres,
            directions=directions,
            halves_m=lengths * _STEP_M / 2,
            looks=1j * directions * np.sign(outward_m) * (along_flight and abs(outward_m) > 1.0),
            times_s=flight.times_s[from_view],
            doubts=np.maximum.reduceat(flight.doubts[left[shown]], starts),
            bunches=flight.bunches[near],
            bunch_places=flight.bunch_places[near],
            bunch_views=np.searchsorted((middles_m[1:] + middles_m[:-1]) / 2, along_m[near]),
        )


def _ground(corners: np.ndarray, counts: np.ndarray) -> shapely.STRtree:
    """What each view shows. One that was placed on a wall shows the width of a row."""
    outlines = shapely.linestrings(pairs(corners), indices=np.repeat(np.arange(len(counts)), counts))
    shapes = shapely.convex_hull(outlines)
    shapes[counts == 2] = shapely.buffer(shapes[counts == 2], _HALF_ROW_M, cap_style="flat")
    return shapely.STRtree(shapes)


def _view_of(places: np.ndarray, ground: shapely.STRtree, doubts: np.ndarray) -> np.ndarray:
    """For each place, a view that shows it, or −1. A doubted view comes before a sound one."""
    found = np.full(len(places), -1)
    inside, view = ground.query(shapely.points(pairs(places)), "intersects")
    order = np.argsort(doubts[view], kind="stable")
    found[inside[order]] = view[order]
    return found


def _guide(flight: Pass) -> Line | None:
    """A line to which the rows are parallel: the flight's own, or else a straight one across it."""

    def contrast(line: Line) -> float:
        return _contrast(line.locate(flight.bunch_places)[1])

    def straight(angles: np.ndarray) -> list[Line]:
        return [Line(flight.centres.mean() + np.array([0, way])) for way in np.exp(1j * angles)]

    guides = []
    if np.ptp(flight.progress_m) > 1:
        guides = [
            Line.fitted(flight.centres, flight.progress_m, tolerance_m) for tolerance_m in (np.inf, 0.5, 0.05)
        ]
        if contrast(best := max(guides, key=contrast)) >= _CLEAR_CONTRAST:
            return best
    angle = np.angle(max(straight(np.radians(np.arange(0, 180, 3))), key=contrast).direction(0.0))
    best = max(guides + straight(angle + np.radians(np.arange(-3, 3, 0.25))), key=contrast)
    return best if contrast(best) >= _LEAST_CONTRAST else None


def _profile(left_m: np.ndarray) -> tuple[np.ndarray, float]:
    """Bunches by their offset, and the offset of the first bin."""
    low_m = left_m.min() - 1
    bins = np.rint((left_m - low_m) / _BIN_M).astype(int)
    return np.bincount(bins, minlength=bins.max() + 10).astype(float), low_m


def _contrast(left_m: np.ndarray) -> float:
    """How much more often two bunches are in line than chance would have it."""
    counts = _profile(left_m)[0]
    closeness = []
    for width_m in (2**0.5 * _ROW_WIDTH_M, _BACKGROUND_M):
        with_itself = len(left_m) * _BIN_M / width_m / (2 * np.pi) ** 0.5
        closeness.append(counts @ gaussian_filter1d(counts, width_m / _BIN_M, mode="constant") - with_itself)
    return float(closeness[0] / (closeness[1] + 0.3))  # the constant keeps a few chance pairs from counting


def _peaks_m(left_m: np.ndarray) -> list[float]:
    counts, low_m = _profile(left_m)
    smooth = gaussian_filter1d(counts, 0.25 / _BIN_M, mode="constant") * (1 + 1e-9 * np.arange(len(counts)))
    highest = smooth == maximum_filter1d(smooth, 2 * round(2 * _HALF_ROW_M / _BIN_M) - 1)
    # Strays between two rows make small peaks of their own.
    strong = smooth > 0.1 * maximum_filter1d(smooth, 2 * round(2 / _BIN_M))
    return (low_m + _BIN_M * np.flatnonzero(highest & strong)).tolist()
