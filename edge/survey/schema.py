"""A survey's SQL tables as its row types declare them: making them, filling them and migrating older ones."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from edge.survey import rows, updates
from edge.survey.columns import Column, Stored
from firmware_bridge.pose import Pose

APPLICATION_ID = int.from_bytes(b"RSCT", "big")
SUFFIX = ".sqlite"


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]  # those of later formats come last

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def keyed(self) -> bool:
        """By its first column. The one row of `survey` is not."""
        return self.columns[0].key

    @property
    def since(self) -> int:
        return self.columns[0].since

    @property
    def definition(self) -> str:
        columns = ",\n".join(f"    {column.definition}" for column in self.columns)
        return f"CREATE TABLE {self.name} (\n{columns}\n)"

    def added_after(self, version: int) -> list[Column]:
        return [column for column in self.columns if column.since > version]


def _column(row_type: Any, name: str) -> Column:
    hint, stored = row_type.__annotations__[name], Stored()
    if get_origin(hint) is Annotated:
        hint, stored = get_args(hint)
    required = NoneType not in get_args(hint)
    kind = hint if required else get_args(hint)[0]
    traits = vars(stored) | ({"kind": str, "word": True} if get_origin(kind) is Literal else {"kind": kind})
    return Column(name=name, required=required, default=row_type._field_defaults.get(name), **traits)


def _table(name: str, row_type: Any) -> Table:
    columns: list[Column] = []
    for column in (_column(row_type, field) for field in row_type._fields):
        names = [each.name for each in columns]
        columns.insert(names.index(column.after) + 1 if column.after else len(names), column)
    columns.sort(key=attrgetter("since"))
    if not columns[0].key and columns[0].name != "id":
        columns.insert(0, Column(name="id", kind=int, key=True, since=columns[0].since))
    return Table(name, tuple(columns))


TABLES = {name: _table(name, row_type) for name, row_type in rows.ROW_TYPES.items()}
FORMAT_VERSION = max(column.since for table in TABLES.values() for column in table.columns)
SCHEMA = f"""
PRAGMA page_size = 8192;  -- three thumbnails fill a page; the usual size holds one
PRAGMA application_id = {APPLICATION_ID};
BEGIN;
PRAGMA user_version = {FORMAT_VERSION};
{";".join(table.definition for table in TABLES.values())};
COMMIT;
"""


def format_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def migrate(database: sqlite3.Connection) -> None:
    """Bring a survey to the current format, in the caller's transaction. What it lacked is NULL."""
    version = format_of(database)
    for table in TABLES.values():
        if table.since > version:
            database.execute(table.definition)
            continue
        for column in table.added_after(version):
            database.execute(f"ALTER TABLE {table.name} ADD COLUMN {column.definition}")
    if version < FORMAT_VERSION:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def show_migrated(database: sqlite3.Connection) -> None:
    """This connection sees the current format, through temporary views, and the file stays as it is."""
    version = format_of(database)
    for name, table in TABLES.items():
        if nulls := ", ".join(f"NULL AS {column.name}" for column in table.added_after(version)):
            overlay(
                database,
                name,
                f"SELECT {nulls} WHERE 0" if table.since > version else f"SELECT *, {nulls} FROM {{}}",
            )


def overlay(database: sqlite3.Connection, table: str, query: str) -> None:
    """Hide a table behind a temporary view. `{}` in the query stands for what this connection saw before."""
    view = database.execute("SELECT sql FROM temp.sqlite_master WHERE name = ?", (table,)).fetchone()
    shown = f"({view[0].partition(' AS ')[2]})" if view else f"main.{table}"
    database.execute(f"DROP VIEW IF EXISTS temp.{table}")
    database.execute(f"CREATE TEMP VIEW {table} AS {query.format(shown)}")


def _statements() -> Iterator[tuple[type, str]]:
    """In the order in which they are run."""
    kind: Any
    for table, kind in rows.ROW_TYPES.items():
        places = ", ".join("?" * len(kind._fields))
        yield kind, f"INSERT INTO {table} ({', '.join(kind._fields)}) VALUES ({places})"
    for kind, table in updates.UPDATE_TYPES.items():
        terms = {name: f"{name} = ?{place}" for place, name in enumerate(kind._fields, 1)}
        which = terms.pop("id", "1")
        yield kind, f"UPDATE {table} SET {', '.join(terms.values())} WHERE {which}"


_STATEMENTS = dict(_statements())
_fix_values = attrgetter(*rows.FixRow._fields)


def store(database: sqlite3.Connection, batch: Iterable[rows.Row]) -> None:
    by_kind: dict[type, list] = {}
    for row in batch:
        by_kind.setdefault(type(row), []).append(row)
    if updates.Unfinished in by_kind:
        database.execute("DELETE FROM unfinished_bunches")
        by_kind[rows.UnfinishedBunchRow] = by_kind[updates.Unfinished][-1].bunches
    by_kind[rows.FixRow] = list(map(_fix_values, by_kind.get(Pose, ())))
    del by_kind.get(updates.SurveyState, [])[:-1]
    for kind, statement in _STATEMENTS.items():
        if same := by_kind.get(kind):
            database.executemany(statement, same)
