"""The surveys in the rig's folder, as the page lists, renames, discards and maps them."""

import logging
import sqlite3
import time
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge.capture import Progress, block_name
from edge.survey import (
    DOUBTS,
    EARLY_ENDINGS,
    LATER_DOUBT,
    MOSTLY_UNFAMILIAR,
    SUFFIX,
    SurveySummary,
    changing,
    reading,
    summarise,
)
from edge.sync import is_synced, read_receipts, side_files
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

PAGE_SURVEYS = 10
PAGE_ROWS = 500
NIGHT_NS = 12 * 3600 * 10**9
_MOST_IN_A_NIGHT = 100
_STANDING_M = 1.0
_Key = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class Cursor(msgspec.Struct, frozen=True):
    """The last row of each table that a phone's map has. They hold while `revision` does."""

    revision: _Key = 0
    coverage: _Key = 0
    events: _Key = 0
    hindsight: _Key = 0


def newest_first(out: str) -> list[Path]:
    return sorted(Path(out).glob(f"[0-9]*{SUFFIX}"), reverse=True)


def result_of(summary: SurveySummary) -> dict[str, object]:
    """The count, and in a few words each, what qualifies it."""
    doubted = sum(summary.doubted_bunches.values())
    unplaced = summary.bunches_without_position + summary.bunches_at_vehicle
    causes = ", ".join(DOUBTS.get(doubt, LATER_DOUBT).cause for doubt in summary.doubted_bunches)
    notes = {
        "no frame showed anything": summary.saw_nothing,
        "the model does not know this scene": summary.unfamiliar,
        f"{doubted:,} in doubt: {causes}": doubted,
        f"{unplaced:,} not placed on a row": unplaced,
        **{warning.partition(". ")[0]: True for warning in summary.mount_warnings},
        f"{summary.missed_m:,.0f} m missed": summary.missed_m >= 1,
        f"it {EARLY_ENDINGS.get(summary.ending)}": summary.ending in EARLY_ENDINGS,
    }
    return {
        "block": summary.block,
        "started_ms": summary.started_utc_ns and summary.started_utc_ns // 10**6,
        "minutes": summary.duration_s and summary.duration_s / 60,
        "bunches": None if summary.saw_nothing else summary.bunches,
        "compactness": summary.mean_compactness,
        "notes": [note for note, holds in notes.items() if holds],
    }


def listed(path: Path) -> dict[str, object]:
    """A closed survey's entry in the page's list."""
    try:
        entry = _result(path, _stamp(path)) | {"synced": is_synced(path)}
    except (RowscoutError, OSError):
        entry = {"notes": ["it cannot be read now"]}
    return entry | {"id": path.stem}


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


@lru_cache(256)
def _result(path: Path, stamp: object) -> dict[str, object]:
    """`stamp` only keys the cache."""
    return result_of(summarise(path))


def rename(path: Path, name: str) -> None:
    with changing(path) as database:  # a new revision makes the next sync send it
        database.execute("UPDATE survey SET block = ?, revision = revision + 1", (block_name(name),))


def discard_if_empty(summary: SurveySummary, last: Progress) -> bool:
    """Delete a closed survey that stood still and holds no bunch and no kept frame. Says whether it did.

    Ground without fruit is a result too. A survey that a sync has begun stays, so that its copy gets closed.
    """
    driven_m = max((motion.driven_m for motion in last.motions), default=0)
    if summary.saw_nothing and not summary.frames_with_position:
        driven_m = 0  # it is only the odometer's guess
    if summary.bunches or summary.kept_frames or driven_m >= _STANDING_M or read_receipts(summary.path):
        return False
    try:
        for path in (summary.path, *side_files(summary.path)):
            path.unlink(missing_ok=True)
    except OSError:  # the loop names a failed disk
        return False
    log.info("%s was empty, and is deleted.", summary.path)
    return True


def tonight(out: str, now_utc_ns: int | None) -> dict[str, str]:
    """The last 12 hours' surveys by GPS time, since the board's clock stands still while it is off.

    Each has a mark that changes when its file does.
    """
    ends = {}
    for path in newest_first(out)[:_MOST_IN_A_NIGHT]:
        try:
            ends[path] = _last_fix_utc_ns(path, stamp := _stamp(path)), stamp
        except (RowscoutError, OSError):
            continue
    now_ns = now_utc_ns or max((end_ns or 0 for end_ns, _ in ends.values()), default=0)
    return {
        path.stem: str(stamp)
        for path, (end_ns, stamp) in ends.items()
        # By the file's age where the receiver gives no date.
        if (now_ns - end_ns if end_ns else time.time_ns() - stamp[0]) < NIGHT_NS
    }


@lru_cache(2 * _MOST_IN_A_NIGHT)
def _last_fix_utc_ns(path: Path, stamp: object) -> int | None:
    with reading(path) as database:
        return database.execute("SELECT (SELECT utc_ns FROM fixes ORDER BY id DESC LIMIT 1)").fetchone()[0]


def ground(path: Path, after: Cursor) -> dict[str, Any]:
    """The ground that was logged since `after`. Rows are found by key, so a long survey costs no more."""
    with reading(path) as database:
        (revision,) = database.execute("SELECT revision FROM survey").fetchone()
        after = after if after.revision == revision else Cursor(revision)

        def page(table: str, columns: str) -> list[Any]:
            query = f"SELECT id, {columns} FROM {table} c WHERE id > ? ORDER BY id LIMIT {PAGE_ROWS}"
            return database.execute(query, (getattr(after, table),)).fetchall()

        frames = "camera_id, first_frame_id, last_frame_id"
        pages = {
            "coverage": page("coverage", f"{frames}, doubt NOT NULL OR {MOSTLY_UNFAMILIAR}, geometry"),
            "events": page("events", "kind, frame_id, time_ns, duration_s"),
            "hindsight": page("hindsight", f"{frames}, doubt"),
        }
        missed = [
            _way_to(database, frame_id, time_ns - round(duration_s * 1e9) * (kind == "gps_back"))
            for _, kind, frame_id, time_ns, duration_s in pages["events"]
            if kind in ("ground_missed", "gps_back")
        ]
    return {
        "cursor": msgspec.structs.replace(
            after, **{name: rows[-1][0] for name, rows in pages.items() if rows}
        ),
        "more": any(len(rows) == PAGE_ROWS for rows in pages.values()),
        "stretches": [(*row[1:4], bool(row[4]), msgspec.Raw(row[5])) for row in pages["coverage"]],
        "doubted": [row[1:4] for row in pages["hindsight"] if row[4]],
        "missed": missed,
    }


def _way_to(database: sqlite3.Connection, frame_id: int, since_ns: int) -> list[tuple[float, float]]:
    """The vehicle's way, backwards from a frame, with a point a second."""
    way, last_ns = [], None
    query = "SELECT time_ns, lon, lat FROM frames WHERE id <= ? AND lat NOT NULL ORDER BY id DESC"
    for time_ns, lon, lat in database.execute(query, (frame_id,)):
        if last_ns is None or last_ns - time_ns >= 10**9 or time_ns <= since_ns:
            way.append((lon, lat))
            last_ns = time_ns
        if time_ns <= since_ns:
            break
    return way
