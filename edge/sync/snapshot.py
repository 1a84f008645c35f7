"""One consistent state of a survey, read a chunk at a time so that its writer is never held up.

An open survey only grows, apart from a few rows. Those rows and every table's last key are read together, and
the rest later. Any other change shows in `ending` or `revision`, and the reading starts again.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

import msgspec

from edge.survey import TABLES, Table, format_of, reading
from edge.sync import wire
from edge.sync.wire import Chunk, ChunkInfo, SendAgain, SurveyVersion

LOWEST_KEY, HIGHEST_KEY = -(2**63), 2**63 - 1

_REWRITTEN = ("survey", "cameras", "unfinished_bunches", "hindsight")  # all small
_FIRST_UNPLACED_FRAME = "SELECT placed_frame_id + 1 FROM survey WHERE ending IS NULL"

Opener = Callable[[], AbstractContextManager[sqlite3.Connection]]


@dataclass(frozen=True)
class Snapshot:
    survey_id: str
    version: SurveyVersion
    fingerprint: str  # changes whenever the file does
    last_keys: dict[str, int]  # of the tables that have rows
    unsettled: dict[str, list[tuple]]  # the last rows of some tables, which the writer may yet change
    opener: Opener

    def chunks(self, known: Sequence[ChunkInfo] = ()) -> Iterator[Chunk]:
        """Every chunk but those in `known`, which are the first ones of their tables."""
        for name, last_key in self.last_keys.items():
            start = max((each.last_key + 1 for each in known if each.table == name), default=LOWEST_KEY)
            while start <= last_key:
                chunk = self._read(TABLES[name], start)
                yield chunk
                start = chunk.info.last_key + 1

    def grown_from(self, version: SurveyVersion, chunks: Sequence[ChunkInfo]) -> list[ChunkInfo]:
        """Those chunks of an earlier state that cannot have changed, as the survey has only grown since."""
        if self.version.closed or version.revision != self.version.revision or version >= self.version:
            return []
        ends = {each.table: each.last_key for each in sorted(chunks, key=lambda each: each.last_key)}
        return [
            each
            for each in chunks
            if each.table not in _REWRITTEN and each.last_key <= ends[each.table] - wire.CHUNK_ROWS
        ]

    def _read(self, table: Table, start: int) -> Chunk:
        tail = self.unsettled.get(table.name, [])
        end = wire.key_of(table, tail[0]) - 1 if tail else self.last_keys[table.name]
        tail = [row for row in tail if wire.key_of(table, row) >= start]
        if table.name in _REWRITTEN:
            chunk = wire.cut_chunk(table, tail)
        else:
            with self.opener() as database, closing(_select(database, table, start, end)) as rows:
                unchanged = _state(database) == (self.version.revision, self.version.closed)
                chunk = wire.cut_chunk(table, chain(rows, tail)) if unchanged else None
        if chunk is None:
            raise SendAgain("It keeps changing while it is read. Sync it again later.")
        return chunk


@contextmanager
def snapshot_of(path: Path) -> Iterator[Snapshot]:
    files = _sizes_and_times(path)
    with reading(path) as database:
        # A cut survey on a locked card is read from a copy, which must be made only once.
        (opened,) = database.execute("SELECT CAST(file AS BLOB) FROM pragma_database_list").fetchone()
        if not path.samefile(os.fsdecode(opened)):
            yield _begin(database, files, lambda: nullcontext(database))
            return
        snapshot = _begin(database, files, partial(reading, path))
    yield snapshot


def mounts_of(path: Path) -> list[list[dict]]:
    """For each camera, the mounts that it has been placed with, in order and without repeats."""
    with reading(path) as database:
        rows = database.execute(
            "SELECT camera_id, detail, 0, id FROM events WHERE kind = 'placed_again'"
            " UNION ALL SELECT id, mount, 1, 0 FROM cameras ORDER BY 1, 3, 4"
        ).fetchall()
    return [
        [mount for mount, _ in groupby(_settings(row[1]) for row in group)]
        for _, group in groupby(rows, itemgetter(0))
    ]


def _settings(mount: str) -> dict:
    """Without those that are unset, which one release writes and another does not know."""
    try:
        return {key: value for key, value in msgspec.json.decode(mount, type=dict).items() if value}
    except (ValueError, TypeError):
        return {"": mount}


def read_chunks(database: sqlite3.Connection) -> Iterator[Chunk]:
    for table in _tables_of(database):
        rows = _select(database, table, LOWEST_KEY, HIGHEST_KEY)
        while chunk := wire.cut_chunk(table, rows):
            yield chunk


def key_sql(table: Table) -> str:
    return "rowid" if table.keyed else "1"


def _tables_of(database: sqlite3.Connection) -> list[Table]:
    version = format_of(database)
    return [table for table in TABLES.values() if table.since <= version]


def _select(database: sqlite3.Connection, table: Table, first_key: int, last_key: int) -> sqlite3.Cursor:
    # "main", for the rows as they are stored: `reading` may lay a view over them.
    version = format_of(database)
    names = ", ".join(column.name for column in table.columns if column.since <= version)
    query = f"SELECT {names} FROM main.{table.name} WHERE {key_sql(table)} BETWEEN ? AND ? ORDER BY rowid"
    return database.execute(query, (first_key, last_key))


def _begin(database: sqlite3.Connection, files: list[tuple[int, int]], opener: Opener) -> Snapshot:
    (survey_id,) = database.execute("SELECT id FROM survey").fetchone()
    wire.check_survey_id(survey_id)
    last_keys = {}
    for table in _tables_of(database):
        (last_key,) = database.execute(f"SELECT max({key_sql(table)}) FROM main.{table.name}").fetchone()
        if last_key is not None:
            last_keys[table.name] = last_key
    starts = dict.fromkeys(_REWRITTEN, LOWEST_KEY)
    for (first_key,) in database.execute(_FIRST_UNPLACED_FRAME):
        starts["frames"] = first_key
    unsettled = {
        name: list(wire.trimmed(TABLES[name], _select(database, TABLES[name], start, HIGHEST_KEY)))
        for name, start in starts.items()
    }
    version = SurveyVersion(last_keys.get("frames", 0), last_keys.get("fixes", 0), *_state(database))
    fingerprint = wire.checksum(ascii((files, last_keys, unsettled)).encode())
    return Snapshot(survey_id, version, fingerprint, last_keys, unsettled, opener)


def _state(database: sqlite3.Connection) -> tuple[int, bool]:
    revision, ending = database.execute("SELECT CAST(revision AS INTEGER), ending FROM survey").fetchone()
    return revision, ending is not None


def _sizes_and_times(path: Path) -> list[tuple[int, int]]:
    found = []
    for file in (path, Path(f"{path}-wal")):
        try:
            status = file.stat()
        except FileNotFoundError:
            continue
        if status.st_size:  # a reader may leave an empty log behind
            found.append((status.st_size, status.st_mtime_ns))
    return found
