"""A survey file again, from the store's rows."""

from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from edge.survey import SUFFIX, TABLES
from edge.sync import add_rows, check_survey_id, open_draft
from firmware_bridge.errors import RowscoutError
from ground_station.receiver.store.database import Store
from ground_station.receiver.store.intake import chunks_of
from ground_station.receiver.store.layout import ROWS, in_chunk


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
