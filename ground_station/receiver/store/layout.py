"""The store's tables. They follow the survey format by themselves; any other change needs a migration.

Each table of a survey has a table of rows here, which every chunk that arrives goes straight into, and a view
of the survey table's own name, which shows only the rows of chunks that are current. So a whole new state of
a survey appears in one small transaction.
"""

from collections.abc import Callable

import sqlalchemy as sa

from edge import survey
from edge.survey import TABLES, Table
from firmware_bridge.errors import RowscoutError

FORMAT_VERSION = 2
KEYS_PER_CHUNK = 2**16  # a row's `fid` is its chunk's number times this, plus its place in the chunk
_POINT = "CAST(ST_SetSRID(ST_MakePoint(lon, lat), 4326) AS geometry(Point, 4326))"
_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")  # only INTEGER makes it SQLite's own row key
_TYPES: dict[type, type[sa.types.TypeEngine]] = {
    bool: sa.BigInteger,
    int: sa.BigInteger,
    float: sa.Double,
    str: sa.Text,
    bytes: sa.LargeBinary,
}

_metadata = sa.MetaData()
store_format = sa.Table(
    "rowscout_store",
    _metadata,
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("survey_format", sa.Integer, nullable=False),
)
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
catalogue = sa.Table(  # what the list shows of each survey, worked out as it arrives
    "catalogue",
    _metadata,
    sa.Column("survey_id", sa.ForeignKey(holdings.c.survey_id), primary_key=True),
    sa.Column("facts", sa.Text, nullable=False),
)

# What people enter. No sync writes to these.
sessions = sa.Table(
    "sessions",
    _metadata,
    sa.Column("secret_sha256", sa.Text, primary_key=True),
    sa.Column("login_sha256", sa.ForeignKey(credentials.c.secret_sha256), nullable=False),
    sa.Column("expires_utc_s", sa.BigInteger, nullable=False),
)
corrections = sa.Table(
    "corrections",
    _metadata,
    sa.Column("survey_id", sa.ForeignKey(holdings.c.survey_id), primary_key=True),
    sa.Column("block", sa.Text),
    sa.Column("mount", sa.Text),  # JSON: the settings that differ from the logged ones
    sa.Column("removed_utc_s", sa.BigInteger),
)
renames = sa.Table(
    "renames",
    _metadata,
    sa.Column("sent", sa.Text, primary_key=True),  # by a device, or in a file of the farm
    sa.Column("block", sa.Text, nullable=False),
)
block_settings = sa.Table(
    "block_settings",
    _metadata,
    sa.Column("block", sa.Text, primary_key=True),  # folded
    sa.Column("settings", sa.Text, nullable=False),
)
farm_files = sa.Table(
    "farm_files",
    _metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("blocks", sa.Text, nullable=False),  # JSON: the names in it
    sa.Column("geojson", sa.Text, nullable=False),
)
hand_counts = sa.Table(
    "hand_counts",
    _metadata,
    sa.Column("number", _KEY, primary_key=True),
    sa.Column("survey_id", sa.ForeignKey(holdings.c.survey_id), nullable=False, index=True),
    sa.Column("entry", sa.Text, nullable=False),
    sqlite_autoincrement=True,  # an open form must not come to mean another count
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


def _from_format_1(connection: sa.Connection) -> None:
    connection.exec_driver_sql(
        "ALTER TABLE rowscout_store ADD COLUMN survey_format INTEGER NOT NULL DEFAULT 1"
    )
    for table in (catalogue, sessions, corrections, renames, block_settings, farm_files, hand_counts):
        table.create(connection)


# By the version that each leads away from. They run in the transaction that records the new version.
MIGRATIONS: dict[int, Callable[[sa.Connection], object]] = {1: _from_format_1}


def in_chunk(rows: sa.Table, number: int) -> sa.ColumnElement[bool]:
    return rows.c.fid.between(number * KEYS_PER_CHUNK, (number + 1) * KEYS_PER_CHUNK - 1)


def bring_up_to_date(connection: sa.Connection, name: str, create: bool) -> None:
    inspector, postgres = sa.inspect(connection), connection.dialect.name == "postgresql"
    if not inspector.has_table(store_format.name):
        if not postgres and inspector.get_table_names():
            raise RowscoutError(f"{name} is not a Rowscout store. Give --store a new file.")
        if not create:
            raise RowscoutError(f"There is no store in {name} yet. `rowscout serve` makes one.")
        _create(connection, postgres)
    version = connection.execute(sa.select(store_format.c.format)).scalar_one()
    while version != FORMAT_VERSION:
        if version not in MIGRATIONS:
            raise _too_new(name, "store", version, FORMAT_VERSION)
        MIGRATIONS[version](connection)
        version += 1
        connection.execute(store_format.update().values(format=version))
    held = connection.execute(sa.select(store_format.c.survey_format)).scalar_one()
    if held > survey.FORMAT_VERSION:
        raise _too_new(name, "survey", held, survey.FORMAT_VERSION)
    if held < survey.FORMAT_VERSION:
        _follow_survey_format(connection, held, postgres)


def _too_new(name: str, what: str, theirs: int, ours: int) -> RowscoutError:
    return RowscoutError(
        f"{name} has {what} format {theirs}, and this Rowscout reads up to {ours}. Upgrade Rowscout."
    )


def _follow_survey_format(connection: sa.Connection, held: int, postgres: bool) -> None:
    for table in (each for each in TABLES.values() if each.added_after(held)):
        rows = ROWS[table.name]
        if table.since > held:
            rows.create(connection)
        else:
            for column in table.added_after(held):
                definition = sa.schema.CreateColumn(rows.c[column.name]).compile(connection)
                connection.exec_driver_sql(f"ALTER TABLE {rows.name} ADD COLUMN {definition}")
        _define_view(connection, table, postgres)
    connection.execute(store_format.update().values(survey_format=survey.FORMAT_VERSION))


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
        _define_view(connection, table, postgres)
    if postgres:
        connection.exec_driver_sql(f"CREATE INDEX rows_bunches_geom ON rows_bunches USING gist (({_POINT}))")
    connection.execute(
        store_format.insert().values(format=FORMAT_VERSION, survey_format=survey.FORMAT_VERSION)
    )


def _define_view(connection: sa.Connection, table: Table, postgres: bool) -> None:
    """PostgreSQL keeps a view's grants and dependants only if it is replaced, with new columns at its end."""
    columns = ["r.fid", "c.survey_id", *(f'r."{name}"' for name in table.names)]
    if postgres and "lat" in table.names:
        columns.insert(len(columns) - len(table.added_after(table.since)), f"{_POINT} AS geom")
    if not postgres:
        connection.exec_driver_sql(f"DROP VIEW IF EXISTS {table.name}")
    # The two conditions say the same: one finds a row's chunk quickly, and the other a chunk's rows.
    connection.exec_driver_sql(
        f"CREATE {'OR REPLACE' if postgres else ''} VIEW {table.name} AS SELECT {', '.join(columns)}"
        f" FROM chunks c JOIN rows_{table.name} r ON c.number = r.fid / {KEYS_PER_CHUNK}"
        f" AND r.fid >= c.number * {KEYS_PER_CHUNK} AND r.fid < (c.number + 1) * {KEYS_PER_CHUNK}"
        f" WHERE c.is_current AND c.table_name = '{table.name}'"
    )
