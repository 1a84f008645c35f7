"""The few facts by which a survey is listed. Working them out as it arrives keeps a long list quick."""

from collections.abc import Iterator

import msgspec
import sqlalchemy as sa

from ground_station.receiver.store.layout import ROWS, catalogue, chunks, holdings, in_chunk


class Facts(msgspec.Struct, frozen=True):
    kind: str
    block: str | None
    row: str | None
    ending: str | None
    simulated: bool
    unfamiliar: bool
    saw_nothing: bool
    bunches: int
    lots: int
    lot_names: tuple[str, ...]
    mounts: tuple[str, ...]  # JSON, for each camera


def catalogue_survey(connection: sa.Connection, survey_id: str) -> None:
    current = sa.select(chunks).where(chunks.c.survey_id == survey_id, chunks.c.is_current)
    held = connection.execute(current.order_by(chunks.c.first_key)).all()

    def rows(table: str, *names: str) -> Iterator[sa.Row]:
        for chunk in (each for each in held if each.table_name == table):
            query = sa.select(*ROWS[table].c[names]).where(in_chunk(ROWS[table], chunk.number))
            yield from connection.execute(query.order_by(ROWS[table].c.fid)).all()

    (survey,) = rows("survey", "kind", "block", "row_name", "ending", "simulated", "unreliable")
    lots = {number: name for number, name in rows("olive_lots", "lot_number", "lot")}  # its last row stands
    facts = Facts(
        kind=survey.kind,
        block=survey.block,
        row=survey.row_name,
        ending=survey.ending,
        simulated=bool(survey.simulated),
        unfamiliar=bool(survey.unreliable),
        saw_nothing=all(frame.blind for frame in rows("frames", "blind")),
        bunches=sum(chunk.row_count for chunk in held if chunk.table_name == "bunches"),
        lots=len(lots),
        lot_names=tuple(dict.fromkeys(filter(None, lots.values()))),
        mounts=tuple(camera.mount for camera in rows("cameras", "mount")),
    )
    connection.execute(catalogue.delete().where(catalogue.c.survey_id == survey_id))
    connection.execute(catalogue.insert().values((survey_id, msgspec.json.encode(facts).decode())))


def catalogue_missing(connection: sa.Connection) -> None:
    """A migration leaves the catalogue empty."""
    missing = (
        sa.select(holdings.c.survey_id)
        .where(holdings.c.digest.is_not(None))
        .except_(sa.select(catalogue.c.survey_id))
    )
    for survey_id in connection.scalars(missing).all():
        catalogue_survey(connection, survey_id)
