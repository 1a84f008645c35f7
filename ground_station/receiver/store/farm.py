"""What the office knows and no device does: outlines and rows, each block's settings, and hand counts."""

from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
import sqlalchemy as sa

from edge.files import scratch_folder
from firmware_bridge.errors import RowscoutError
from ground_station import maps
from ground_station.maps import MapOptions, folded
from ground_station.receiver.store.database import Store
from ground_station.receiver.store.layout import block_settings, farm_files, hand_counts
from ground_station.receiver.store.listing import Renames

MAX_FARM_FILES = 200
MAX_FILE_NAME = 200
MAX_SITES = 200  # of one survey

Settings = dict[str, Any]  # fields of MapOptions


class HandCount(msgspec.Struct, frozen=True):
    """As it was typed. The row's start tells whether its name still means the same row."""

    row: str
    row_start: tuple[float, float] | None
    vine: int
    vines: int
    bunches: str = ""
    weight_kg: str = ""
    weighed: str = ""

    @property
    def place(self) -> str:
        return maps.site_place(self.row, self.vine, self.vines)


def add_farm_file(store: Store, name: str, content: bytes) -> None:
    """Only its shapes and their names are kept. It replaces a file of the same name."""
    name = "".join(filter(str.isprintable, PureWindowsPath(name).name))[-MAX_FILE_NAME:]
    with scratch_folder() as folder:
        path = folder / f"upload{Path(name).suffix[:10]}"
        path.write_bytes(content)
        try:
            layout = maps.read_farm(path)
        except RowscoutError as error:
            raise RowscoutError(str(error).replace(str(path), name)) from error
    if layout.shapeless:
        raise RowscoutError(f"{name} has features with a broken shape, or none. Mend or delete them first.")
    shapes = layout.outlines + layout.rows
    features = [
        {
            "type": "Feature",
            "properties": {"block": each.block, "row": each.row},
            "geometry": each.shape.__geo_interface__,
        }
        for each in shapes
    ]
    blocks = sorted({each.block for each in shapes if each.block})
    if not features or "\0" in "".join(blocks):
        raise RowscoutError(f"{name} holds no usable outlines or rows. Export it again.")
    with store.editing() as connection:
        connection.execute(farm_files.delete().where(farm_files.c.name == name))
        if len(connection.scalars(sa.select(farm_files.c.name)).all()) >= MAX_FARM_FILES:
            raise RowscoutError(f"The farm may have {MAX_FARM_FILES} files. Join some into one.")
        connection.execute(farm_files.insert().values((name, _json(blocks), _json(features))))


def remove_farm_file(store: Store, name: str) -> None:
    with store.editing() as connection:
        connection.execute(farm_files.delete().where(farm_files.c.name == name))


def list_farm_files(store: Store) -> dict[str, list[str]]:
    """The blocks in each, by their names now."""
    with store.reading() as connection:
        name_of = Renames.read(connection).name_of
        files = connection.execute(sa.select(*farm_files.c["name", "blocks"]).order_by(farm_files.c.name))
        return {name: sorted(set(map(name_of, msgspec.json.decode(blocks)))) for name, blocks in files}


def farm_features(store: Store) -> list[dict[str, Any]]:
    """As GeoJSON, with the blocks' names now."""
    with store.reading() as connection:
        name_of = Renames.read(connection).name_of
        files = connection.scalars(sa.select(farm_files.c.geojson).order_by(farm_files.c.name)).all()
    features = [feature for text in files for feature in msgspec.json.decode(text)]
    for names in (feature["properties"] for feature in features):
        names["block"] = names["block"] and name_of(names["block"])
    return features


def read_settings(store: Store) -> dict[str, Settings]:
    """By each block's folded name."""
    with store.reading() as connection:
        return {
            block: msgspec.json.decode(text) for block, text in connection.execute(sa.select(block_settings))
        }


def change_settings(store: Store, block: str, changes: Settings) -> None:
    """None gives a setting its default again."""
    this = block_settings.c.block == folded(block)
    with store.editing() as connection:
        held = msgspec.json.decode(
            connection.scalar(sa.select(block_settings.c.settings).where(this)) or "{}"
        )
        settings = {name: value for name, value in (held | changes).items() if value is not None}
        MapOptions(**settings)
        connection.execute(block_settings.delete().where(this))
        connection.execute(block_settings.insert().values((folded(block), _json(settings))))


def read_counts(store: Store, survey_ids: list[str]) -> dict[int, HandCount]:
    """Those that were entered for these surveys, by number."""
    query = sa.select(*hand_counts.c["number", "entry"]).where(hand_counts.c.survey_id.in_(survey_ids))
    with store.reading() as connection:
        rows = connection.execute(query.order_by(hand_counts.c.number))
        return {number: msgspec.json.decode(entry, type=HandCount) for number, entry in rows}


def change_counts(store: Store, survey_id: str, added: list[HandCount], dropped: list[int]) -> None:
    with store.editing() as connection:
        connection.execute(hand_counts.delete().where(hand_counts.c.number.in_(dropped)))
        held = connection.scalars(
            sa.select(hand_counts.c.entry).where(hand_counts.c.survey_id == survey_id)
        ).all()
        new = [entry for entry in map(_json, added) if entry not in held]  # a form may be sent twice
        if len(held) + len(new) > MAX_SITES:
            raise RowscoutError(f"A survey may have {MAX_SITES} hand counts. Delete some first.")
        for entry in new:
            connection.execute(hand_counts.insert().values(survey_id=survey_id, entry=entry))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
