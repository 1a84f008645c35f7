"""Opening a store, and all that differs between SQLite and PostgreSQL while it is in use."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from firmware_bridge.errors import RowscoutError
from ground_station.receiver.store.catalogue import catalogue_missing
from ground_station.receiver.store.layout import bring_up_to_date, store_format

FILE_IN_FOLDER = "rowscout-store.db"
WAIT_S = 60  # for a turn at the database
_SET_UP_LOCK = int.from_bytes(b"RSCT", "big")
_COPY_TYPES = {sa.BigInteger: "int8", sa.Double: "float8", sa.Text: "text", sa.LargeBinary: "bytea"}


@dataclass(frozen=True)
class Store:
    name: str  # with no password in it
    _writer: sa.Engine
    _reader: sa.Engine
    _turn: AbstractContextManager

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, which is on disk when the block ends."""
        with self._writer.connect() as connection, self._turn, connection.begin():
            yield connection

    @contextmanager
    def editing(self) -> Iterator[sa.Connection]:
        """As `writing`, with editors taking turns, since an edit reads before it writes."""
        with self.writing() as connection:
            connection.execute(sa.select(store_format).with_for_update())
            yield connection

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """One consistent view, however long it is held."""
        return self._reader.begin()


@contextmanager
def open_store(place: str | Path, *, create: bool = True) -> Iterator[Store]:
    """`place` is a SQLite file, a folder for one, or a postgresql:// address."""
    store = _postgres(str(place)) if "://" in str(place) else _sqlite(Path(place), create)
    try:
        try:
            _set_up(store, create)
        except sa.exc.DBAPIError as error:
            raise RowscoutError(
                f"The store {store.name} cannot be opened: {first_line(error)}. Check --store."
            ) from error
        yield store
    finally:
        store._reader.dispose()
        store._writer.dispose()


def insert_rows(connection: sa.Connection, table: sa.Table, rows: Iterable[tuple]) -> None:
    """By each driver's bulk path, which is many times faster than SQLAlchemy's general one."""
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    if connection.dialect.name == "sqlite":
        places = ", ".join("?" * len(table.columns))
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({places})", list(rows))
        return
    import psycopg

    statement = f"COPY {table.name} ({names}) FROM STDIN (FORMAT BINARY)"
    cursor: Any = connection.connection.cursor()
    try:
        with cursor, cursor.copy(statement) as copy:
            copy.set_types([_COPY_TYPES[type(column.type)] for column in table.columns])
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:
        raise sa.exc.DBAPIError.instance(statement, None, error, psycopg.Error) from error


def first_line(error: sa.exc.DBAPIError) -> str:
    """The database's own words, without the statement and its values."""
    return str(error.orig).partition("\n")[0].rstrip(".")


def _set_up(store: Store, create: bool) -> None:
    with store.writing() as connection:
        if connection.dialect.name == "postgresql":  # several receivers may start together
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SET_UP_LOCK)))
        bring_up_to_date(connection, store.name, create)
        catalogue_missing(connection)
    if store._writer.dialect.name == "sqlite":  # only now, so that a file that is no store stays as it was
        with store._writer.connect() as connection, store._turn:
            connection.connection.cursor().execute("PRAGMA journal_mode = WAL").close()


def _postgres(address: str) -> Store:
    advice = "Give --store a file, or an address such as postgresql://user@host/database."
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError) as error:
        raise RowscoutError(advice) from error
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise RowscoutError(advice)
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        pool_timeout=WAIT_S,
        connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
    )

    @sa.event.listens_for(engine, "connect")
    def prepare(driver: Any, _: object) -> None:
        # Whatever the server's settings: commits reach the disk, and numbers come back to the last bit.
        driver.execute(
            "SELECT set_config('synchronous_commit', 'on', false)"
            " WHERE current_setting('synchronous_commit') = 'off'"
        )
        driver.execute("SET extra_float_digits = 3")
        driver.commit()

    name = url.difference_update_query(["password"]).render_as_string(hide_password=True)
    return Store(name, engine, engine.execution_options(isolation_level="REPEATABLE READ"), nullcontext())


def _sqlite(path: Path, create: bool) -> Store:
    path = (path / FILE_IN_FOLDER if path.is_dir() else path).resolve()
    if not path.exists():
        if not create:
            raise RowscoutError(f"There is no store at {path}. Give its place as --store.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    # One writer at a time, also between processes: two can corrupt a WAL in SQLite before 3.51.3.
    writer = _sqlite_engine(path, "rw", "BEGIN IMMEDIATE", pool_size=1, max_overflow=0)
    reader = _sqlite_engine(path, "ro", "BEGIN", max_overflow=-1)
    return Store(str(path), writer, reader, FileLock(f"{path}.lock", timeout=WAIT_S, mode=0o600))


def _sqlite_engine(path: Path, mode: str, begin: str, **pool: int) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        database = sqlite3.connect(
            f"{path.as_uri()}?mode={mode}",
            timeout=WAIT_S,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        database.executescript("PRAGMA page_size = 8192; PRAGMA synchronous = FULL;")
        return database

    engine = sa.create_engine(
        "sqlite://", creator=connect, poolclass=sa.QueuePool, pool_timeout=WAIT_S, **pool
    )
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine
