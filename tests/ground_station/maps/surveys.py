"""Small simulated surveys, and changes to them."""

import sqlite3
from contextlib import closing

from ground_station.simulator import Block, Outing, write_survey

SMALL = Block(seed=1001, rows=4, length_m=40, regularity=1, gaps=(), tight_patches=())
LARGE = Block(
    seed=1002,
    rows=30,
    length_m=90,
    pattern="patches",
    bunches_per_m=(3.0, 6.0, 9.0),
    regularity=1,
    gaps=((7, 30.0, 38.0),),
    tight_patches=((60.0, 40.0, 10.0),),
)


def surveyed(folder, block=SMALL, *changes, **outing):
    """`changes` are SQL statements."""
    path = write_survey(folder, block, Outing(**{"fps": 2, "thumbnails": 0} | outing))
    with closing(sqlite3.connect(path)) as database, database:
        for change in changes:
            database.execute(change)
    return path


def told(maps, words):
    return any(words in note for note in maps.notes)


def doubted(first_frame, last_frame, doubt="unlinked"):
    """Changes that mark frames as the loop does. Unlinked ones count thrice, and a covered lens nothing."""
    frames = f"BETWEEN {first_frame} AND {last_frame}"
    kept = "frame_id, track, x0, y0, x1, y1, score, sightings, lat, lon, placement"
    wrong = {
        "unlinked": [
            f"INSERT INTO bunches ({kept}, compactness) SELECT {kept}, 9 FROM bunches,"
            f" (SELECT 1 UNION SELECT 2) WHERE frame_id {frames}"
        ],
        "partly_covered": [f"DELETE FROM bunches WHERE frame_id {frames}"],
    }
    return (
        *wrong.get(doubt, ()),
        f"UPDATE frames SET doubt = '{doubt}' WHERE id {frames}",
        f"UPDATE bunches SET doubt = '{doubt}', unreliable = 1 WHERE frame_id {frames}",
        f"UPDATE coverage SET doubt = '{doubt}' WHERE first_frame_id {frames} AND last_frame_id {frames}",
    )
