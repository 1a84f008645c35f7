"""Putting a survey file together from chunks."""

import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path

from edge.survey import SCHEMA, TABLES, Table
from edge.sync.snapshot import HIGHEST_KEY, LOWEST_KEY, key_sql
from edge.sync.wire import ChunkInfo


def open_draft(path: Path) -> sqlite3.Connection:
    """A new file gets a survey's empty tables. Whoever keeps the file must flush it."""
    new = not path.exists()
    database = sqlite3.connect(path)
    database.executescript("PRAGMA synchronous = OFF;" + (SCHEMA if new else ""))
    return database


def add_rows(database: sqlite3.Connection, table: Table, rows: Iterable[Sequence]) -> None:
    places = ", ".join("?" * len(table.columns))
    database.executemany(f"INSERT INTO {table.name} ({', '.join(table.names)}) VALUES ({places})", rows)


def drop_rows(database: sqlite3.Connection, table: Table, first_key: int, last_key: int) -> None:
    if first_key <= last_key:
        database.execute(
            f"DELETE FROM {table.name} WHERE {key_sql(table)} BETWEEN ? AND ?", (first_key, last_key)
        )


def keep_only(database: sqlite3.Connection, chunks: Sequence[ChunkInfo]) -> None:
    for table in TABLES.values():
        start = LOWEST_KEY
        for first_key, last_key in sorted((c.first_key, c.last_key) for c in chunks if c.table == table.name):
            drop_rows(database, table, start, first_key - 1)
            start = last_key + 1
        drop_rows(database, table, start, HIGHEST_KEY)


def side_files(path: Path) -> list[Path]:
    """What SQLite may keep beside a database, and would apply to any other file of the same name."""
    return [Path(f"{path}{ending}") for ending in ("-wal", "-shm", "-journal")]
