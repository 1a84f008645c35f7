"""A survey's tables as SQLite reads them from the schema, so that nothing lists their columns again."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

from edge.survey import SCHEMA

_KINDS: dict[str, type] = {"INTEGER": int, "REAL": float, "TEXT": str, "BLOB": bytes}


@dataclass(frozen=True)
class Column:
    name: str
    kind: type
    required: bool


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    keyed: bool  # by its first column. The one row of `survey` is not.

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def listed(self) -> str:
        return ", ".join(f'"{name}"' for name in self.names)

    @property
    def key(self) -> str:
        """In SQL. A row with no key counts as row 1."""
        return "rowid" if self.keyed else "1"

    def key_of(self, row: tuple) -> int:
        return row[0] if self.keyed else 1


def _read_schema() -> dict[str, Table]:
    tables = {}
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            found = database.execute(
                'SELECT name, type, "notnull" OR pk, pk FROM pragma_table_info(?)', (table,)
            ).fetchall()
            columns = tuple(Column(name, _KINDS[kind], bool(required)) for name, kind, required, _ in found)
            tables[table] = Table(table, columns, keyed=bool(found[0][3]))
    return tables


TABLES = _read_schema()
