"""Surveys in the store: taking chunks, showing a state once it is whole, and rebuilding its file."""

import time
from contextlib import closing
from pathlib import Path

import msgspec
import sqlalchemy as sa

from edge.survey import SUFFIX, TABLES
from edge.sync import (
    ChunkInfo,
    Holding,
    Inventory,
    SendAgain,
    SurveyVersion,
    SyncManifest,
    add_rows,
    check_survey_id,
    open_draft,
    wire,
)
from firmware_bridge.errors import RowscoutError
from ground_station.receiver.store.catalogue import catalogue_survey
from ground_station.receiver.store.database import Store, first_line, insert_rows
from ground_station.receiver.store.layout import KEYS_PER_CHUNK, ROWS, chunks, holdings, in_chunk

_CLAIM = sa.text("INSERT INTO holdings (survey_id, owner) VALUES (:survey_id, :owner) ON CONFLICT DO NOTHING")


class NotTheOwner(RowscoutError):
    def __init__(self) -> None:
        super().__init__("Another device sent this survey first, and only its token may change it.")


def read_holding(store: Store, survey_id: str) -> Holding | None:
    with store.reading() as connection:
        return _holding(connection.execute(_entry(survey_id)).first())


def read_inventory(store: Store, survey_id: str) -> Inventory:
    with store.reading() as connection:
        held = chunks_of(connection, survey_id)
    return Inventory(
        [_info(row) for row in held if row.is_current], [row.checksum for row in held if not row.is_current]
    )


def put_chunk(store: Store, device: str, survey_id: str, content: bytes) -> ChunkInfo:
    info, rows = wire.read_rows(content)
    if info.table == "survey" and rows[0][TABLES["survey"].names.index("id")] != survey_id:
        raise RowscoutError(f"These rows are not of the survey {survey_id}.")
    same = (chunks.c.survey_id == survey_id) & (chunks.c.checksum == info.checksum)
    record = chunks.insert().values(
        survey_id=survey_id,
        table_name=info.table,
        first_key=info.first_key,
        last_key=info.last_key,
        row_count=info.rows,
        checksum=info.checksum,
        is_current=False,
    )
    try:
        with store.writing() as connection:
            connection.execute(_CLAIM, {"survey_id": survey_id, "owner": device})
            if connection.execute(_entry(survey_id).with_for_update()).one().owner != device:
                raise NotTheOwner
            if not connection.execute(sa.select(chunks.c.number).where(same)).first():
                number = connection.execute(record.returning(chunks.c.number)).scalar_one()
                numbered = ((fid, *row) for fid, row in enumerate(rows, number * KEYS_PER_CHUNK))
                insert_rows(connection, ROWS[info.table], numbered)
    except (sa.exc.DataError, sa.exc.IntegrityError) as error:
        raise RowscoutError(f"The store cannot hold a row of {info.table}: {first_line(error)}.") from error
    return info


def commit(store: Store, device: str, survey_id: str, manifest: SyncManifest) -> Holding:
    wire.check_layout(manifest.chunks)
    wanted = set(manifest.chunks)
    with store.writing() as connection:
        entry = connection.execute(_entry(survey_id).with_for_update()).first()
        holding, held = _holding(entry), chunks_of(connection, survey_id)
        if missing := wanted.difference(map(_info, held)):
            raise SendAgain(
                f"{len(missing):,} of the chunks that the manifest lists are not here. Send them."
            )
        if entry and entry.owner != device:
            if holding and holding.stamp == manifest.digest:  # say, a laptop that holds the vehicle's card
                return holding
            raise NotTheOwner
        if holding and holding.version > manifest.version:
            raise SendAgain("A later state of this survey is here already.")
        for row in held:
            this = chunks.c.number == row.number
            if _info(row) not in wanted:
                rows = ROWS[row.table_name]
                connection.execute(rows.delete().where(in_chunk(rows, row.number)))
                connection.execute(chunks.delete().where(this))
        connection.execute(
            chunks.update()
            .where(chunks.c.survey_id == survey_id, ~chunks.c.is_current)
            .values(is_current=True)
        )
        connection.execute(
            holdings.update()
            .where(holdings.c.survey_id == survey_id)
            .values(
                version=msgspec.json.encode(manifest.version).decode(),
                digest=manifest.digest,
                started_utc_s=_started_utc_s(connection, survey_id),
                synced_utc_s=int(time.time()),
            )
        )
        catalogue_survey(connection, survey_id)
    return Holding(manifest.version, manifest.digest)


def chunks_of(connection: sa.Connection, survey_id: str) -> list[sa.Row]:
    query = sa.select(chunks).where(chunks.c.survey_id == survey_id)
    return list(connection.execute(query.order_by(chunks.c.table_name, chunks.c.first_key)))


def _started_utc_s(connection: sa.Connection, survey_id: str) -> int:
    """By the first frame with a time. The clock of a board with no battery is only the last resort."""
    held = chunks_of(connection, survey_id)
    events = ROWS["events"].c
    clocks = (
        (ROWS["frames"].c.utc_ns, sa.true()),
        (events.time_ns, events.kind == "local_start"),
        (ROWS["survey"].c.created_utc_ns, sa.true()),
    )
    for column, which in clocks:
        for chunk in (each for each in held if ROWS[each.table_name] is column.table):
            earliest = sa.select(sa.func.min(column)).where(in_chunk(column.table, chunk.number), which)
            if (utc_ns := connection.scalar(earliest)) is not None:
                return utc_ns // 10**9
    raise AssertionError("every survey has its own row")


def _entry(survey_id: str) -> sa.Select:
    return sa.select(holdings).where(holdings.c.survey_id == survey_id)


def _holding(entry: sa.Row | None) -> Holding | None:
    if entry is None or entry.digest is None:
        return None
    return Holding(msgspec.json.decode(entry.version, type=SurveyVersion), entry.digest)


def _info(row: sa.Row) -> ChunkInfo:
    return ChunkInfo(row.table_name, row.first_key, row.last_key, row.row_count, row.checksum)


def rebuild_survey(store: Store, survey_id: str, folder: Path) -> Path:
    """`folder` must not hold the survey yet."""
    check_survey_id(survey_id)
    path = folder / (survey_id + SUFFIX)
    with store.reading() as connection:
        current = [chunk for chunk in chunks_of(connection, survey_id) if chunk.is_current]
        if not current:
            raise RowscoutError(f"The store has no survey {survey_id}. Choose one from the list.")
        with closing(open_draft(path)) as database, database:
            for chunk in current:
                rows = ROWS[chunk.table_name]
                query = sa.select(*list(rows.c)[1:]).where(in_chunk(rows, chunk.number)).order_by(rows.c.fid)
                add_rows(database, TABLES[chunk.table_name], map(tuple, connection.execute(query).all()))
    return path
