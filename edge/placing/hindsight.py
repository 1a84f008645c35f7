"""Placing a logged survey again from its raw track: all of it with a new mount, or parts with hindsight."""

import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from edge.motion import Odometer
from edge.placing.along_row import STOPPED_EARLY, measure_row
from edge.placing.clock_offset import find_clock_offset
from edge.placing.coverage import Coverage
from edge.placing.heading import Heading
from edge.placing.locator import Locator
from edge.placing.mount import Mount
from edge.placing.placer import Place, Placer, Viewpoint
from edge.survey import SurveySummary, changing, read_fixes, read_summary, rows, store
from firmware_bridge.errors import RowscoutError
from firmware_bridge.screening import screen
from firmware_bridge.track import Track

_PAGE_FRAMES = 5000
_EVERY_FRAME = (0, 2**62)
_PLACED = (*Place._fields, "doubt", "unreliable")
_MOVE_BUNCH = f"UPDATE bunches SET {', '.join(f'{name} = ?' for name in _PLACED)} WHERE id = ?"
_INDEXES = {"by_time": "fixes (time_ns)", "by_frame": "bunches (frame_id)"}
_SPANS_WORTH_INDEXING = 8
_NEW_MOUNT_REVISIONS = 1000  # so that a corrected copy outranks one that was only placed again, however often


def place_again(
    path: Path, change: Callable[[list[Mount]], list[Mount]], row_length_m: float | None = None
) -> SurveySummary:
    """`change` turns the logged mounts into the right ones. The survey changes wholly or not at all."""
    with changing(path) as database:
        logged = read_mounts(database)
        if row_length_m is not None:
            named = database.execute(
                "UPDATE survey SET row_length_m = ? WHERE row_name NOT NULL", (row_length_m,)
            )
            if not named.rowcount:
                raise RowscoutError(
                    "It is not a survey of one row. Run it again with --row and --row-length."
                )
        (is_whole,) = database.execute(
            "SELECT ending IN ('finished', 'stopped') AND NOT EXISTS (SELECT 1 FROM events"
            " WHERE kind = 'row_warning' AND detail = ?) FROM survey",
            (STOPPED_EARLY,),
        ).fetchone()
        mounts = change(list(logged.values()))
        for camera_id, mount in zip(logged, mounts, strict=True):
            remount(database, camera_id, mount)
            if mount.gps_lag_s != logged[camera_id].gps_lag_s:  # the clock is now as the user says
                _forget(database, "clock_offset", camera_id)
            place_along_row(database, camera_id, mount, is_whole)
            old = msgspec.json.encode(logged[camera_id]).decode()
            store(database, [rows.EventRow(None, "placed_again", old, camera_id)])
        step = 1 if mounts == list(logged.values()) else _NEW_MOUNT_REVISIONS
        database.execute("UPDATE survey SET revision = revision + ?", (step,))
        return read_summary(database, path)


def place_along_row(database: sqlite3.Connection, camera_id: int, mount: Mount, is_whole: bool) -> None:
    """For a survey with a row's length, or with a track of only its two ends. Any other is left as it is."""
    if track := measure_row(database, camera_id, mount, is_whole):
        remount(database, camera_id, mount, track)
        measure_row(database, camera_id, mount, is_whole)  # with the doubts as they now stand
        database.execute(
            "UPDATE bunches SET lat = NULL, lon = NULL, placement = NULL, position_error_m = NULL"
            " WHERE doubt NOT NULL"
        )
        database.execute("DELETE FROM events WHERE kind IN ('gps_lost', 'gps_back')")


def align_clock(database: sqlite3.Connection, camera_id: int, mount: Mount) -> None:
    """Place a recording by its clock offset against its track, and log the offset or that none shows."""
    offset_s = find_clock_offset(database, camera_id)
    if offset_s:
        remount(database, camera_id, msgspec.structs.replace(mount, gps_lag_s=offset_s))
    outcome = "unknown" if offset_s is None else "found"
    store(database, [rows.EventRow(None, "clock_offset", outcome, camera_id, None, offset_s)])


def remount(database: sqlite3.Connection, camera_id: int, mount: Mount, track: Track | None = None) -> None:
    """Locate all of a camera's frames and place its bunches by this mount."""
    source, max_gap_s = database.execute("SELECT position_source, max_gap_s FROM survey").fetchone()
    fixes = list(read_fixes(database))
    if source != "photos":  # whose times may only give an order. Format 1 logged wild fixes
        fixes = [fix for fix in screen(fixes) if fix]
    track, placer = track or Track(fixes, max_gap_s), Placer(mount, source)
    locator, odometer = Locator(camera_id, placer, track.pose_at), Odometer()
    losses = database.execute(
        "SELECT time_ns FROM events WHERE kind = 'camera_back' AND camera_id = ?", (camera_id,)
    )
    after_loss = {time_ns for (time_ns,) in losses}
    with_fruit = {frame_id for (frame_id,) in database.execute("SELECT DISTINCT frame_id FROM detections")}
    for page in _pages(database, camera_id, *_EVERY_FRAME):
        moves = []
        for frame in page:
            shift = None if frame.shift_x_px is None else complex(frame.shift_x_px, frame.shift_y_px or 0)
            size = complex(frame.width_px, frame.height_px)
            motion = odometer.advance(frame.time_ns, shift, size, bool(frame.blind))
            moves.append(
                locator.locate(frame, motion, frame.id in with_fruit, frame.time_ns in after_loss)[1]
            )
        store(database, moves)
    _apply(database, locator.take_hindsight(final=True))
    _place(database, camera_id, placer, track, *_EVERY_FRAME)
    database.execute(
        "UPDATE cameras SET mount = ? WHERE id = ?", (msgspec.json.encode(mount).decode(), camera_id)
    )
    _forget(database, "mount_warning", camera_id)
    store(database, locator.warnings())


def _forget(database: sqlite3.Connection, event_kind: str, camera_id: int) -> None:
    database.execute("DELETE FROM events WHERE kind = ? AND camera_id = ?", (event_kind, camera_id))


def read_mounts(database: sqlite3.Connection) -> dict[int, Mount]:
    try:
        logged = database.execute("SELECT id, mount FROM cameras ORDER BY id")
        return {camera_id: msgspec.json.decode(mount, type=Mount) for camera_id, mount in logged}
    except msgspec.DecodeError as error:
        raise RowscoutError(f"The survey's mount cannot be read: {error}. Upgrade Rowscout.") from error


def revise(database: sqlite3.Connection, from_frame_id: int | None = None) -> None:
    """Place again the frames whose heading or doubt was learnt later, and all from `from_frame_id` on.

    Leaving the rest alone makes a long survey quick to close.
    """
    query = f"SELECT {', '.join(rows.HindsightRow._fields)} FROM hindsight ORDER BY id"
    hindsight = list(map(rows.HindsightRow._make, database.execute(query)))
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


def _apply(database: sqlite3.Connection, hindsight: list[rows.HindsightRow]) -> None:
    for each in hindsight:
        change, which = "heading_deg = :heading_deg, heading_error_deg = :heading_error_deg", "lat NOT NULL"
        if each.doubt is not None:  # a covered lens explains whatever else went wrong
            change, which = "doubt = :doubt", "blind IS NULL AND (doubt IS NULL OR :doubt = 'partly_covered')"
        elif each.heading_deg is None:
            change = "heading_deg = heading_deg + iif(heading_deg < 180, 180, -180)"
        database.execute(
            f"UPDATE frames SET {change} WHERE id BETWEEN :first_frame_id AND :last_frame_id"
            f" AND camera_id = :camera_id AND {which}",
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
    """Bunches and coverage, from the frames' headings and doubts as they stand in the log."""
    span = (camera_id, first_id, last_id)
    database.execute("DELETE FROM coverage WHERE camera_id = ? AND first_frame_id BETWEEN ? AND ?", span)
    bunches = database.execute(
        "SELECT frame_id, b.id, x0, y0, x1, y1 FROM bunches b CROSS JOIN frames f ON f.id = frame_id"
        " WHERE camera_id = ? AND frame_id BETWEEN ? AND ? ORDER BY frame_id DESC",
        span,
    ).fetchall()
    coverage = Coverage()
    for page in _pages(database, *span):
        moves, stretches = [], []
        for frame in page:
            heading = (
                None
                if frame.heading_deg is None
                else Heading(frame.heading_deg, frame.heading_error_deg or 0)
            )
            pose = track.pose_at(frame.time_ns + placer.lag_ns)
            viewpoint = Viewpoint(pose, heading, (frame.width_px, frame.height_px))
            stretches += coverage.add(
                frame.id, None if frame.blind else placer.footprint(viewpoint), frame.doubt
            )
            while bunches and bunches[-1][0] <= frame.id:
                _, bunch_id, *box = bunches.pop()
                unreliable = True if frame.doubt else frame.unreliable
                moves.append((*placer.place(viewpoint, tuple(box)), frame.doubt, unreliable, bunch_id))
        database.executemany(_MOVE_BUNCH, moves)
        store(database, [rows.CoverageRow(camera_id, *stretch) for stretch in stretches])
    store(database, [rows.CoverageRow(camera_id, *stretch) for stretch in coverage.close()])


def _pages(
    database: sqlite3.Connection, camera_id: int, first_id: int, last_id: int
) -> Iterator[list[rows.FrameRow]]:
    """Frames, a page at a time: what an open query sees of changes to its table is undefined."""
    query = (
        f"SELECT {', '.join(rows.FrameRow._fields)} FROM frames"
        f" WHERE camera_id = ? AND id BETWEEN ? AND ? ORDER BY id LIMIT {_PAGE_FRAMES}"
    )
    while page := list(map(rows.FrameRow._make, database.execute(query, (camera_id, first_id, last_id)))):
        yield page
        first_id = page[-1].id + 1
