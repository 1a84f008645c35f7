"""Surveys with random values in every column of every table, and what happens to them over a night."""

import random
import sqlite3
from contextlib import closing, contextmanager

from edge.survey import SCHEMA, TABLES, format_of, reading

ROWS_PER_BUNCH = {"fixes": 0.5, "frames": 1, "detections": 2, "bunches": 1, "thumbnails": 1}
ROWS_PER_BUNCH |= dict.fromkeys(TABLES.keys() - {*ROWS_PER_BUNCH, "survey", "cameras"}, 0.1)
WORDS = ["", "row", "Côte d'Or", "葡萄\n\t\\N", "<b>x</b>", "=1+1", "../a"]


def random_row(table, chance, **given):
    makers = {
        bool: lambda: chance.getrandbits(1),
        int: lambda: chance.getrandbits(chance.choice((1, 12, 62))),
        float: lambda: chance.uniform(-90, 90),
        str: lambda: chance.choice(WORDS),
        bytes: lambda: chance.randbytes(60),
    }
    drawn = {c.name: makers[c.kind]() if c.required or chance.random() < 0.8 else None for c in table.columns}
    return tuple((drawn | given).values())


def insert(database, table, rows):
    database.executemany(f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.columns))})", rows)


@contextmanager
def writing(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        yield database


def make(folder, name="one", bunches=30, closed=True, **columns):
    folder.mkdir(parents=True, exist_ok=True)
    path, chance = folder / f"{name}.sqlite", random.Random(name)
    state = {"id": name, "kind": "grapes", "ending": None, "revision": 0, "placed_frame_id": 0} | columns
    with writing(path) as database:
        database.executescript(SCHEMA)
        database.execute("PRAGMA journal_mode = WAL")
        insert(database, TABLES["survey"], [random_row(TABLES["survey"], chance, **state)])
        insert(database, TABLES["cameras"], [random_row(TABLES["cameras"], chance, id=1)])
        grow(database, bunches)
    if closed:
        close(path)
    return path


def grow(database, bunches):
    """As a capture does: new rows, and changes to the few that it may still change."""
    database.execute("UPDATE frames SET lat = id WHERE id > (SELECT placed_frame_id FROM survey)")
    for name, share in ROWS_PER_BUNCH.items():
        table = TABLES[name]
        (last,) = database.execute(f"SELECT coalesce(max(rowid), 0) FROM {name}").fetchone()
        chance, keys = random.Random(f"{name}{last}"), range(last + 1, last + 2 + int(bunches * share))
        insert(database, table, [random_row(table, chance, **{table.names[0]: key}) for key in keys])
    database.execute("DELETE FROM unfinished_bunches WHERE id < (SELECT max(id) - 2 FROM unfinished_bunches)")
    database.execute("UPDATE cameras SET dropped_frames = (SELECT max(id) FROM frames)")
    database.execute("UPDATE survey SET placed_frame_id = (SELECT max(id) - 5 FROM frames)")


def close(path):
    with writing(path) as database:
        database.execute("UPDATE bunches SET compactness = id % 9")
        database.execute("DELETE FROM unfinished_bunches")
        database.execute("UPDATE survey SET ending = 'finished', revision = revision + 1")
    with writing(path) as database:
        database.execute("PRAGMA journal_mode = DELETE")


def place_again(path):
    with writing(path) as database:
        database.execute("UPDATE survey SET revision = revision + 1")
        database.execute("UPDATE bunches SET lat = id / 1e5 + (SELECT revision FROM survey)")
        database.execute("DELETE FROM coverage WHERE id IN (SELECT min(id) FROM coverage)")


def contents(path):
    with reading(path) as database:
        return rows_in(database)


def rows_in(database):
    """As they are stored, with NULL for the columns that an older format lacks."""
    version, found = format_of(database), {}
    for name, table in TABLES.items():
        query = f"SELECT *{', NULL' * len(table.added_after(version))} FROM main.{name} ORDER BY rowid"
        found[name] = database.execute(query).fetchall() if table.since <= version else []
    return found
