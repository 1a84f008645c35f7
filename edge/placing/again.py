"""Placing a logged survey again from its raw track: all of it with a new mount, or parts with hindsight."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from edge.placing.advice import mount_warnings
from edge.placing.coverage import Coverage
from edge.placing.heading import Heading, Revision
from edge.placing.locator import Locator
from edge.placing.mount import Mount
from edge.placing.placer import Place, Placer, Viewpoint
from edge.survey import (
    CoverageRow,
    EventRow,
    HindsightRow,
    SurveySummary,
    changing,
    read_fixes,
    read_summary,
    store,
)
from firmware_bridge.errors import RowscoutError
from firmware_bridge.track import Track

log = logging.getLogger(__name__)

_PAGE_FRAMES = 5000
_EVERY_FRAME = (0, 2**62)
_MOVE_BUNCH = f"UPDATE bunches SET ({', '.join(Place._fields)}) = (?, ?, ?, ?, ?, ?) WHERE id = ?"
_INDEXES = {"by_time": "fixes (time_ns)", "by_frame": "bunches (frame_id)"}
_SPANS_WORTH_INDEXING = 8


def place_again(path: Path, change: Callable[[list[Mount]], list[Mount]]) -> SurveySummary:
    """`change` turns the logged mounts into the right ones. The survey changes wholly or not at all."""
    with changing(path) as database:
        source, max_gap_s = database.execute("SELECT position_source, max_gap_s FROM survey").fetchone()
        track, logged = Track(read_fixes(database), max_gap_s), read_mounts(database)
        for camera_id, mount in zip(logged, change(list(logged.values())), strict=True):
            placer = Placer(mount, source)
            revisions = _locate_frames(database, camera_id, mount, Locator(track.pose_at, placer.lag_ns))
            _apply(database, hindsight_rows(camera_id, revisions))
            _place(database, camera_id, placer, track, *_EVERY_FRAME)
            old, new = (msgspec.json.encode(each).decode() for each in (logged[camera_id], mount))
            database.execute("UPDATE cameras SET mount = ? WHERE id = ?", (new, camera_id))
            store(database, [EventRow(None, "placed_again", old, camera_id)])
        database.execute("UPDATE survey SET revision = revision + 1")
        return read_summary(database, path)


def read_mounts(database: sqlite3.Connection) -> dict[int, Mount]:
    try:
        logged = database.execute("SELECT id, mount FROM cameras ORDER BY id")
        return {camera_id: msgspec.json.decode(mount, type=Mount) for camera_id, mount in logged}
    except msgspec.DecodeError as error:
        raise RowscoutError(f"The survey's mount cannot be read: {error}. Upgrade Rowscout.") from error


def hindsight_rows(camera_id: int, revisions: list[Revision]) -> list[HindsightRow]:
    return [
        HindsightRow(
            camera_id,
            each.first_frame,
            each.last_frame,
            *((each.heading.deg, each.heading.error_deg) if each.heading else (None, None)),
        )
        for each in revisions
    ]


def revise(database: sqlite3.Connection, from_frame_id: int | None = None) -> None:
    """Place again the frames whose heading was learnt later, and all from `from_frame_id` on.

    Leaving the rest alone makes a long survey quick to close.
    """
    query = f"SELECT {', '.join(HindsightRow._fields)} FROM hindsight ORDER BY id"
    hindsight = list(map(HindsightRow._make, database.execute(query)))
    _apply(database, hindsight)
    database.execute("DELETE FROM hindsight")
    source, max_gap_s = database.execute("SELECT position_source, max_gap_s FROM survey").fetchone()
    margin_ns = round(max_gap_s * 1e9) + 1
    indexes = _INDEXES if len(hindsight) > _SPANS_WORTH_INDEXING else {}
    for name, columns in indexes.items():
        database.execute(f"CREATE INDEX {name} ON {columns}")
    for camera_id, mount in read_mounts(database).items():
        placer = Placer(mount, source)
        revised = [
            (each.first_frame_id, each.last_frame_id) for each in hindsight if each.camera_id == camera_id
        ]
        if from_frame_id is not None:
            revised.append((from_frame_id, _EVERY_FRAME[1]))
        for span in _widened(database, camera_id, revised):
            first_ns, last_ns = database.execute(
                "SELECT min(time_ns), max(time_ns) FROM frames WHERE id BETWEEN ? AND ?", span
            ).fetchone()
            if first_ns is not None:
                lag_ns = placer.lag_ns
                fixes = read_fixes(database, first_ns + lag_ns - margin_ns, last_ns + lag_ns + margin_ns)
                _place(database, camera_id, placer, Track(fixes, max_gap_s), *span)
    for name in indexes:
        database.execute(f"DROP INDEX {name}")


def _locate_frames(
    database: sqlite3.Connection, camera_id: int, mount: Mount, locator: Locator
) -> list[Revision]:
    frame_size = None
    for page in _pages(database, "utc_ns, shift_x_px, shift_y_px", camera_id, *_EVERY_FRAME):
        moves = []
        for frame_id, time_ns, width, height, utc_ns, shift_x, shift_y in page:
            frame_size, shift_px = (width, height), None if shift_x is None else (shift_x, shift_y)
            viewpoint = locator.locate(frame_id, time_ns, frame_size, shift_px)
            moves.append(locator.row(frame_id, viewpoint, time_ns, utc_ns))
        store(database, moves)
    if frame_size is not None:
        for warning in mount_warnings(mount, frame_size, locator.follower.sliding.forward, camera_id):
            log.warning(warning)
    return locator.follower.revisions


def _apply(database: sqlite3.Connection, hindsight: list[HindsightRow]) -> None:
    for each in hindsight:
        change = "heading_deg = :heading_deg, heading_error_deg = :heading_error_deg"
        if each.heading_deg is None:
            change = "heading_deg = heading_deg + iif(heading_deg < 180, 180, -180)"
        database.execute(
            f"UPDATE frames SET {change} WHERE id BETWEEN :first_frame_id AND :last_frame_id"
            " AND camera_id = :camera_id AND lat NOT NULL",
            each._asdict(),
        )


def _widened(
    database: sqlite3.Connection, camera_id: int, revised: list[tuple[int, int]]
) -> list[tuple[int, int]]:
    """The revised frames, widened to whole stretches of coverage, with those that touch joined."""
    spans: list[tuple[int, int]] = []
    for first_id, last_id in sorted(revised):
        low, high = database.execute(
            "SELECT min(first_frame_id), max(last_frame_id) FROM coverage"
            " WHERE first_frame_id <= ? AND last_frame_id >= ? AND camera_id = ?",
            (last_id + 1, first_id, camera_id),
        ).fetchone()
        first_id, last_id = min(first_id, low or first_id), max(last_id, high or last_id)
        if spans and first_id <= spans[-1][1] + 1:
            spans[-1] = min(spans[-1][0], first_id), max(spans[-1][1], last_id)
        else:
            spans.append((first_id, last_id))
    return spans


def _place(
    database: sqlite3.Connection, camera_id: int, placer: Placer, track: Track, first_id: int, last_id: int
) -> None:
    """Bunches and coverage, from the frames' headings as they stand in the log."""
    span = (camera_id, first_id, last_id)
    database.execute("DELETE FROM coverage WHERE camera_id = ? AND first_frame_id BETWEEN ? AND ?", span)
    bunches = database.execute(
        "SELECT frame_id, b.id, x0, y0, x1, y1 FROM bunches b CROSS JOIN frames f ON f.id = frame_id"
        " WHERE camera_id = ? AND frame_id BETWEEN ? AND ? ORDER BY frame_id DESC",
        span,
    ).fetchall()
    coverage = Coverage()
    for page in _pages(database, "heading_deg, heading_error_deg, blind", *span):
        moves, stretches = [], []
        for frame_id, time_ns, width, height, heading_deg, error_deg, blind in page:
            heading = None if heading_deg is None else Heading(heading_deg, error_deg)
            viewpoint = Viewpoint(track.pose_at(time_ns + placer.lag_ns), heading, (width, height))
            stretches += coverage.add(frame_id, None if blind else placer.footprint(viewpoint))
            while bunches and bunches[-1][0] <= frame_id:
                bunch = bunches.pop()
                moves.append((*placer.place(viewpoint, bunch[2:]), bunch[1]))
        database.executemany(_MOVE_BUNCH, moves)
        store(database, [CoverageRow(camera_id, *stretch) for stretch in stretches])
    store(database, [CoverageRow(camera_id, *stretch) for stretch in coverage.close()])


def _pages(
    database: sqlite3.Connection, columns: str, camera_id: int, first_id: int, last_id: int
) -> Iterator[list[tuple]]:
    """Frames, a page at a time: what an open query sees of changes to its table is undefined."""
    query = (
        f"SELECT id, time_ns, width_px, height_px, {columns} FROM frames"
        f" WHERE camera_id = ? AND id BETWEEN ? AND ? ORDER BY id LIMIT {_PAGE_FRAMES}"
    )
    while page := database.execute(query, (camera_id, first_id, last_id)).fetchall():
        yield page
        first_id = page[-1][0] + 1
