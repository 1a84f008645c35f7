"""The store's tables. This is a released format: a change needs a new version, and a migration.

Each table of a survey has a table of rows here, which every chunk that arrives goes straight into, and a view
of the survey table's own name, which shows only the rows of chunks that are current. So a whole new state of
a survey appears in one small transaction.
"""

from collections.abc import Callable

import sqlalchemy as sa

from edge.sync import TABLES, Table
from firmware_bridge.errors import RowscoutError

FORMAT_VERSION = 1
# By the version that each leads away from. They run in the transaction that records the new version.
# The tables follow the survey format, so a new survey format needs one too.
MIGRATIONS: dict[int, Callable[[sa.Connection], None]] = {}

KEYS_PER_CHUNK = 2**16  # a row's `fid` is its chunk's number times this, plus its place in the chunk
_POINT = "CAST(ST_SetSRID(ST_MakePoint(lon, lat), 4326) AS geometry(Point, 4326))"
_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")  # only INTEGER makes it SQLite's own row key
_TYPES: dict[type, type[sa.types.TypeEngine]] = {
    int: sa.BigInteger,
    float: sa.Double,
    str: sa.Text,
    bytes: sa.LargeBinary,
}

_metadata = sa.MetaData()
store_format = sa.Table("rowscout_store", _metadata, sa.Column("format", sa.Integer, nullable=False))
credentials = sa.Table(
    "credentials",
    _metadata,
    sa.Column("secret_sha256", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("added_utc_s", sa.BigInteger, nullable=False),
    sa.Column("revoked_utc_s", sa.BigInteger),
)
holdings = sa.Table(
    "holdings",
    _metadata,
    sa.Column("survey_id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("version", sa.Text),  # this and the rest are NULL until the first sync is complete
    sa.Column("digest", sa.Text),
    sa.Column("started_utc_s", sa.BigInteger),
    sa.Column("synced_utc_s", sa.BigInteger),
)
chunks = sa.Table(
    "chunks",
    _metadata,
    sa.Column("number", _KEY, primary_key=True),
    sa.Column("survey_id", sa.ForeignKey(holdings.c.survey_id), nullable=False),
    sa.Column("table_name", sa.Text, nullable=False),
    sa.Column("first_key", sa.BigInteger, nullable=False),
    sa.Column("last_key", sa.BigInteger, nullable=False),
    sa.Column("row_count", sa.BigInteger, nullable=False),
    sa.Column("checksum", sa.Text, nullable=False),
    sa.Column("is_current", sa.Boolean, nullable=False),
    sa.UniqueConstraint("survey_id", "checksum"),
)
ROWS = {
    name: sa.Table(
        f"rows_{name}",
        _metadata,
        sa.Column("fid", _KEY, primary_key=True, autoincrement=False),
        *(sa.Column(each.name, _TYPES[each.kind], nullable=not each.required) for each in table.columns),
    )
    for name, table in TABLES.items()
}


def view(name: str) -> sa.TableClause:
    return sa.table(name, *map(sa.column, ("survey_id", *TABLES[name].names)))


def in_chunk(rows: sa.Table, number: int) -> sa.ColumnElement[bool]:
    return rows.c.fid.between(number * KEYS_PER_CHUNK, (number + 1) * KEYS_PER_CHUNK - 1)


def bring_up_to_date(connection: sa.Connection, name: str, create: bool) -> None:
    inspector, postgres = sa.inspect(connection), connection.dialect.name == "postgresql"
    if not inspector.has_table(store_format.name):
        if not postgres and inspector.get_table_names():
            raise RowscoutError(f"{name} is not a Rowscout store. Give --store a new file.")
        if not create:
            raise RowscoutError(f"There is no store in {name} yet. `rowscout token add NAME` makes one.")
        _create(connection, postgres)
    version = connection.execute(sa.select(store_format.c.format)).scalar_one()
    while version != FORMAT_VERSION:
        if version not in MIGRATIONS:
            raise RowscoutError(
                f"{name} has store format {version}, and this Rowscout reads format {FORMAT_VERSION}. "
                "Upgrade Rowscout."
            )
        MIGRATIONS[version](connection)
        version += 1
        connection.execute(store_format.update().values(format=version))


def _create(connection: sa.Connection, postgres: bool) -> None:
    if postgres:
        try:
            connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS postgis")
        except sa.exc.DBAPIError as error:
            raise RowscoutError(
                "The database lacks PostGIS. Install it, and run there as a superuser: "
                "CREATE EXTENSION postgis"
            ) from error
    _metadata.create_all(connection, checkfirst=False)
    for table in TABLES.values():
        connection.exec_driver_sql(_view_definition(table, postgres))
    if postgres:
        connection.exec_driver_sql(f"CREATE INDEX rows_bunches_geom ON rows_bunches USING gist (({_POINT}))")
    connection.execute(store_format.insert().values(format=FORMAT_VERSION))


def _view_definition(table: Table, postgres: bool) -> str:
    columns = ["r.fid", "c.survey_id", *(f'r."{name}"' for name in table.names)]
    if postgres and "lat" in table.names:
        columns.append(f"{_POINT} AS geom")
    # The two conditions say the same: one finds a row's chunk quickly, and the other a chunk's rows.
    return (
        f"CREATE VIEW {table.name} AS SELECT {', '.join(columns)} FROM chunks c JOIN rows_{table.name} r"
        f" ON c.number = r.fid / {KEYS_PER_CHUNK}"
        f" AND r.fid >= c.number * {KEYS_PER_CHUNK} AND r.fid < (c.number + 1) * {KEYS_PER_CHUNK}"
        f" WHERE c.is_current AND c.table_name = '{table.name}'"
    )
