"""An editor's corrections. They lie beside what devices sent, and are applied whenever that is read."""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa

from edge.capture import MAX_BLOCK_CHARACTERS, changed_mounts, load_config, place_survey
from edge.placing import Mount
from edge.sync import open_draft
from firmware_bridge.errors import RowscoutError
from ground_station.maps import folded
from ground_station.receiver.store.database import Store
from ground_station.receiver.store.layout import block_settings, corrections, renames
from ground_station.receiver.store.listing import Renames, SurveyEntry, read_surveys
from ground_station.receiver.store.surveys import rebuild_survey

# The settings that can be corrected: their names in `place_survey`, and in words.
MOUNT_SETTINGS = {
    "side": ("side", "side"),
    "distance": ("distance_m", "distance in metres"),
    "hfov": ("hfov_deg", "field of view in degrees"),
    "gps_lag_s": ("gps_lag_s", "GPS delay in seconds"),
    "row_length": ("row_length_m", "row's length in metres"),
}


def block_name(typed: str) -> str:
    name = " ".join(typed.split())
    if not (0 < len(name) <= MAX_BLOCK_CHARACTERS and name.isprintable()):
        raise RowscoutError(f"Give the block a name of 1 to {MAX_BLOCK_CHARACTERS} characters.")
    return name


def rename_block(store: Store, old: str, new: str) -> None:
    """Also for surveys that come later. To another block's name, it merges the two."""
    with store.editing() as connection:
        if folded(new) not in {folded(entry.block) for entry in read_surveys(connection)}:
            _copy_settings(connection, folded(old), folded(new))
        sent = [
            row.sent for row in connection.execute(sa.select(renames)) if folded(row.block) == folded(old)
        ]
        connection.execute(renames.update().where(renames.c.sent.in_(sent)).values(block=new))
        if folded(old) not in Renames.read(connection):
            connection.execute(renames.insert().values(sent=old, block=new))
        given = connection.scalars(sa.select(corrections.c.block).distinct())
        moved = [name for name in given if name and folded(name) == folded(old)]
        connection.execute(corrections.update().where(corrections.c.block.in_(moved)).values(block=new))


def _copy_settings(connection: sa.Connection, old: str, new: str) -> None:
    """The old name keeps its own, in case the renaming is undone."""
    if settings := connection.scalar(
        sa.select(block_settings.c.settings).where(block_settings.c.block == old)
    ):
        connection.execute(block_settings.delete().where(block_settings.c.block == new))
        connection.execute(block_settings.insert().values((new, settings)))


def former_names(store: Store, block: str) -> list[str]:
    with store.reading() as connection:
        rows = connection.execute(sa.select(renames).order_by(renames.c.sent))
        return [sent for sent, name in rows if folded(name) == folded(block) != folded(sent)]


def undo_rename(store: Store, sent: str) -> None:
    with store.editing() as connection:
        connection.execute(renames.delete().where(renames.c.sent == sent))


def move_survey(store: Store, survey_id: str, block: str | None) -> None:
    """None gives it back the block that its device sent."""
    _correct(store, survey_id, block=block)


def set_removed(store: Store, survey_id: str, removed: bool) -> None:
    _correct(store, survey_id, removed_utc_s=int(time.time()) if removed else None)


def correct_mount(store: Store, entry: SurveyEntry, settings: dict[str, Any]) -> None:
    """With no settings, the logged mount stands again."""
    if entry.sent.kind != "grapes":
        raise RowscoutError("Olive lots stay where their photos were taken.")
    for key, value in settings.items():
        try:
            if key == "row_length":
                load_config(row=entry.sent.row, row_length=value)
            else:
                changed_mounts(logged_mounts(entry), {key: value})
        except RowscoutError as error:  # in the words of a config file
            raise RowscoutError(f"The {MOUNT_SETTINGS[key][1]} cannot be {value}. Check it.") from error
    _correct(store, entry.id, mount=msgspec.json.encode(settings).decode() if settings else None)


def logged_mounts(entry: SurveyEntry) -> list[Mount]:
    try:
        return [msgspec.json.decode(mount, type=Mount) for mount in entry.sent.mounts]
    except msgspec.DecodeError:  # of a later release; the survey can still be moved or removed
        return []


def corrected_survey(store: Store, entry: SurveyEntry, folder: Path) -> Path:
    """The survey's file, as if its device had been set up rightly."""
    path = rebuild_survey(store, entry.id, folder)
    if entry.block != (entry.sent.block or ""):
        with closing(open_draft(path)) as database, database:
            database.execute("UPDATE survey SET block = ?", (entry.block or None,))
    if entry.mount:
        settings = msgspec.json.decode(entry.mount)
        place_survey(path, **{MOUNT_SETTINGS[key][0]: value for key, value in settings.items()})
    return path


def _correct(store: Store, survey_id: str, **values: object) -> None:
    with store.editing() as connection:
        read_surveys(connection, [survey_id])
        this = corrections.c.survey_id == survey_id
        if not connection.execute(corrections.update().where(this).values(values)).rowcount:
            connection.execute(corrections.insert().values(survey_id=survey_id, **values))
