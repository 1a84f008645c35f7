"""A layer's rows, in batches, wherever they are held."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from edge.survey import Selection
from ground_station.exports.layers import SURVEY_LAYERS, Column, Kind, Layer

_BATCH_ROWS = 2000

Table = Mapping[str, tuple[Kind, Sequence]]  # each column's kind and values, which are Python's own types


@dataclass(frozen=True)
class Feed:
    name: str
    layer: Layer
    databases: Sequence[Callable[[], AbstractContextManager[sqlite3.Connection]]]

    def select(self, cells: Sequence[str]) -> Iterator[list[tuple]]:
        for connect in self.databases:
            with connect() as database:
                rows = database.execute(f"SELECT {', '.join(cells)} FROM {self.layer.source}")
                while batch := rows.fetchmany(_BATCH_ROWS):
                    yield batch


def survey_feed(name: str, selection: Selection) -> Feed:
    return Feed(name, SURVEY_LAYERS[name], [partial(selection.reading, path) for path in selection.paths])


def table_feed(name: str, table: Table, shape: str = "") -> Feed:
    """The table has a column `geometry` of GeoJSON, or `lat` and `lon`, or no shape.

    It goes through SQLite so that every format has one way to read.
    """

    @contextmanager
    def connect() -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"CREATE TABLE t ({', '.join(f'[{column}]' for column in table)})")
            rows = zip(*(values for _, values in table.values()), strict=True)
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(table))})", rows)
            yield database

    columns = tuple(
        Column(column, f"round([{column}], 4)" if kind == "number" else f"[{column}]", kind)
        for column, (kind, _) in table.items()
        if column not in ("geometry", "lat", "lon")
    )
    point_of, geometry = "t" if "lat" in table else None, "geometry" if "geometry" in table else None
    return Feed(name, Layer("t", columns, point_of, geometry, shape), [connect])
