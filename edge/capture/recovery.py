"""Giving a survey its last touches: as it closes, or at the next start if the power was cut."""

import logging
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from edge.compactness import settle_ratings
from edge.placing import place_along_row, read_mounts, revise
from edge.survey import EventRow, UnfinishedBunchRow, changing, reading, store
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

_SEEN = ", ".join(UnfinishedBunchRow._fields)
_COUNT_UNFINISHED = f"""
INSERT INTO bunches ({_SEEN}, unreliable, doubt, not_rated)
SELECT {_SEEN}, iif(f.doubt NOT NULL, 1, f.unreliable), f.doubt, 'power_cut'
FROM unfinished_bunches u JOIN frames f ON f.id = frame_id
WHERE (camera_id, track) NOT IN (SELECT camera_id, track FROM bunches JOIN frames g ON g.id = frame_id)
ORDER BY u.id
"""
_FIRST_UNFINISHED_FRAME = """
SELECT min(id) FROM (
    SELECT frame_id AS id FROM unfinished_bunches UNION ALL
    SELECT coalesce(max(last_frame_id), 0) + 1 FROM cameras c
    LEFT JOIN coverage ON camera_id = c.id GROUP BY c.id
)
"""
_RUN_UTC_ON = """
UPDATE frames
SET utc_ns = time_ns + (SELECT utc_ns - time_ns FROM frames, survey WHERE frames.id = placed_frame_id)
WHERE id > (SELECT placed_frame_id FROM survey) AND utc_ns IS NULL
"""


def use_hindsight(database: sqlite3.Connection, from_frame_id: int | None = None) -> None:
    settle_ratings(database)
    revise(database, from_frame_id)
    database.execute("DELETE FROM unfinished_bunches")


def recover(path: Path) -> bool:
    """Close a grape survey that was cut short. False if it needs nothing. Raises if it is in use."""
    with reading(path) as database:
        (is_cut,) = database.execute("SELECT ending IS NULL AND kind = 'grapes' FROM survey").fetchone()
    if not is_cut:
        return False
    with changing(path) as database:
        if database.execute("SELECT ending FROM survey").fetchone() != (None,):
            return False
        (first_id,) = database.execute(_FIRST_UNFINISHED_FRAME).fetchone()
        database.execute(_COUNT_UNFINISHED)
        database.execute(_RUN_UTC_ON)
        use_hindsight(database, first_id)
        for camera_id, mount in read_mounts(database).items():
            place_along_row(database, camera_id, mount, is_whole=False)
        last_id, time_ns = database.execute("SELECT max(id), time_ns FROM frames").fetchone()
        store(database, [EventRow(last_id, "power_cut", "", None, time_ns)])
        database.execute(
            "UPDATE survey SET ending = 'cut', revision = revision + 1, placed_frame_id = ?", (last_id or 0,)
        )
    return True


def recover_all(paths: Iterable[Path]) -> None:
    """`paths` were listed a moment ago, so a survey that another process was just creating is open by now."""
    for path in paths:
        try:
            if recover(path):
                log.info("%s was cut short, and is now recovered.", path)
        except (RowscoutError, OSError) as error:
            log.info("An earlier survey is left as it is. %s", error)
