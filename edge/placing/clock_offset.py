"""A recording's clock offset against its track, from the starts, stops and turns that both show.

The picture's speed is regressed on the track's speed and rate of turn, at each offset in turn.
"""

import sqlite3

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.placing.earth import step_between
from edge.survey import read_fixes
from firmware_bridge.pose import MOVING_MPS
from firmware_bridge.track import Track

MAX_OFFSET_S = 15.0
_LEAST_OFFSET_S = 0.15  # less is within the method's own error, and within the stated one
_TICK_S = 0.1
_SPEED_TICKS = 10  # speeds are taken over a second, which evens out a receiver's scatter
_PIECE_TICKS = 600  # each minute has its own scale and sense
_PIECES = 12  # those whose speed changes most
_LEAST_CHANGE = 0.15  # of the picture's top speed: a smaller deviation is steady driving
_LEAST_EXPLAINED = 0.5
_RIVAL_S = 1.5
_LEAST_LEAD = 0.25  # over any offset that far from the best, as a share of what the best leaves unexplained


def find_clock_offset(database: sqlite3.Connection, camera_id: int) -> float | None:
    """How many seconds later on the track each frame belongs. None if the recording does not show it."""
    frames = database.execute(
        "SELECT time_ns, shift_x_px, shift_y_px, blind NOT NULL FROM frames WHERE camera_id = ? ORDER BY id",
        (camera_id,),
    )
    table = np.fromiter(frames, [("time_ns", "i8"), ("x", "f8"), ("y", "f8"), ("blind", "?")])
    if len(table) < 3:
        return None
    speeds, start_ns = _picture_speeds(table), int(table["time_ns"][0])
    (max_gap_s,) = database.execute("SELECT max_gap_s FROM survey").fetchone()
    reach = round(MAX_OFFSET_S / _TICK_S)
    pieces = {first: speeds[first : first + _PIECE_TICKS] for first in range(0, len(speeds), _PIECE_TICKS)}
    changes = {first: _change(piece) for first, piece in pieces.items()}
    explained, total = np.zeros(2 * reach + 1), np.zeros(2 * reach + 1)
    for first in sorted(changes, key=changes.__getitem__, reverse=True)[:_PIECES]:
        if changes[first] >= _LEAST_CHANGE:
            ticks = np.arange(first - reach, first + len(pieces[first]) + reach + _SPEED_TICKS)
            times_ns = (start_ns + ticks * round(_TICK_S * 1e9)).tolist()
            margin_ns = round(max_gap_s * 1e9)
            track = Track(read_fixes(database, times_ns[0] - margin_ns, times_ns[-1] + margin_ns), max_gap_s)
            fit = _regress(pieces[first], *_track_speeds(track, times_ns))
            explained, total = explained + fit[0], total + fit[1]
    best = int(explained.argmax())
    rival = explained[abs(np.arange(len(explained)) - best) > _RIVAL_S / _TICK_S].max()
    is_clear = explained[best] - rival > _LEAST_LEAD * (total[best] - explained[best])
    if not (0 < best < 2 * reach and explained[best] > _LEAST_EXPLAINED * total[best] and is_clear):
        return None
    curve = np.polyfit([-1, 0, 1], explained[best - 1 : best + 2], 2)
    offset_s = round(float(best - reach - curve[1] / (2 * curve[0])) * _TICK_S, 2)
    return offset_s if abs(offset_s) >= _LEAST_OFFSET_S else 0.0


def _picture_speeds(frames: np.ndarray) -> np.ndarray:
    """Along the picture's main axis, over the second from each tick. NaN where a link is missing."""
    times_s = (frames["time_ns"] - frames["time_ns"][0]) / 1e9
    shifts = max(frames["x"], frames["y"], key=lambda each: np.nansum(np.abs(each)))
    missing = np.isnan(shifts) | np.roll(frames["blind"], 1)
    # A camera's clock may jump by years, and no speed is known in between.
    ticks_s = np.arange(0, min(times_s[-1], _SPEED_TICKS * len(frames)), _TICK_S)
    travel, gaps = (
        np.interp(ticks_s, times_s, np.cumsum(each)) for each in (np.where(missing, 0, shifts), missing)
    )
    return np.where(_over_a_second(gaps) > 0, np.nan, _over_a_second(travel))


def _track_speeds(track: Track, times_ns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Forward speed and rate of turn, over the second from each tick. NaN where there is no fix."""
    places, noses = np.full(len(times_ns), np.nan, complex), np.full(len(times_ns), np.nan)
    for tick, pose in enumerate(map(track.pose_at, times_ns)):
        if pose is not None:
            places[tick] = complex(*step_between(track.poses[0].lat, track.poses[0].lon, pose.lat, pose.lon))
            noses[tick] = np.nan if pose.heading_deg is None else np.radians(pose.heading_deg)
    velocity, ticks = _over_a_second(places), np.arange(len(times_ns), dtype=float)
    if (known := np.isfinite(noses)).any():
        at, bearings = ticks[known], np.unwrap(noses[known])
    elif (known := np.abs(velocity) > MOVING_MPS).any():  # half a turn at once is backing up
        at, bearings = (
            np.flatnonzero(known) + _SPEED_TICKS / 2,
            np.unwrap(np.angle(velocity[known]), period=np.pi),
        )
    else:
        at, bearings = ticks[:1], np.zeros(1)
    ahead = np.exp(-1j * np.interp(ticks[: len(velocity)] + _SPEED_TICKS / 2, at, bearings))
    return (velocity * ahead).real, _over_a_second(np.interp(ticks, at, bearings))


def _regress(picture: np.ndarray, speed: np.ndarray, turn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each offset, the sums of squares of the picture's speed that the track explains, and in all."""
    columns = np.stack([sliding_window_view(each, len(picture)) for each in (speed, turn)], axis=1)
    columns = np.concatenate([columns, np.broadcast_to(picture, columns[:, :1].shape)], axis=1)
    known = np.isfinite(columns).all(axis=1, keepdims=True)
    columns = np.where(known, columns, 0)
    columns -= known * columns.sum(axis=2, keepdims=True) / np.maximum(known.sum(axis=2, keepdims=True), 1)
    products = columns @ columns.transpose(0, 2, 1)
    # The ridge keeps a steady track's scatter from being scaled up until it fits.
    weights = np.linalg.solve(products[:, :2, :2] + np.eye(2) * 1e-3 * len(picture), products[:, :2, 2:])
    return (weights * products[:, :2, 2:]).sum(axis=(1, 2)), products[:, 2, 2]


def _change(speeds: np.ndarray) -> float:
    known = speeds[np.isfinite(speeds)]
    return float(known.std() / (np.abs(known).max() + 1)) if len(known) > 2 * _SPEED_TICKS else 0.0


def _over_a_second(values: np.ndarray) -> np.ndarray:
    return values[_SPEED_TICKS:] - values[:-_SPEED_TICKS]
