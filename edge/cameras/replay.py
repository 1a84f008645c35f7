"""An earlier survey as a recording: the frames that it kept, and its track."""

import logging
import sqlite3
from functools import partial
from pathlib import Path

from edge.cameras.folder import FolderCamera
from edge.cameras.footage import logged_footage
from edge.survey import SUFFIX, fix_pages
from firmware_bridge.positions import Positions, StreamedPositions

log = logging.getLogger(__name__)


def is_survey(source: str | Path) -> bool:
    return Path(source).suffix.lower() == SUFFIX


def kept_frames(database: sqlite3.Connection, path: Path, camera_id: int | None = None) -> dict[Path, int]:
    """Each kept picture that is still beside the survey, with its time."""
    folder = path.resolve().parent
    kept = database.execute(
        "SELECT kept, time_ns FROM frames WHERE kept NOT NULL AND camera_id = coalesce(?, camera_id)",
        (camera_id,),
    ).fetchall()
    inside = ((Path(name), time_ns) for name, time_ns in kept)
    found = {
        folder / name: time_ns
        for name, time_ns in inside
        if not name.is_absolute() and ".." not in name.parts and (folder / name).is_file()
    }
    if found and len(found) < len(kept):
        log.warning("%d of the %d frames that %s kept are missing.", len(kept) - len(found), len(kept), path)
    return found


def replay_camera(database: sqlite3.Connection, path: Path, camera_id: int) -> FolderCamera | None:
    """One camera's kept frames, on the survey's own clock. None if it kept none."""
    kept = kept_frames(database, path, camera_id)
    if not kept:
        return None
    camera = FolderCamera(list(kept), list(kept.values()), is_utc=False)
    camera.footage = logged_footage(database, camera_id)
    nominal = database.execute("SELECT 1 FROM cameras WHERE id = ? AND nominal_times", (camera_id,))
    camera.nominal_times = nominal.fetchone() is not None
    return camera


def replay_positions(database: sqlite3.Connection) -> Positions:
    kind, max_gap_s = database.execute("SELECT position_source, max_gap_s FROM survey").fetchone()
    return StreamedPositions(kind, max_gap_s, partial(fix_pages, database))
