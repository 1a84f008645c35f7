"""GeoPackage and KML, through GDAL."""

import html
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.files import replacing
from firmware_bridge.errors import RowscoutError
from ground_station.exports.arrays import Chunk, Field, chunks, workshop, write_chunk
from ground_station.exports.feeds import Feed, Table, table_feed

MAX_KML_FEATURES = 100_000
_GEOPACKAGE_VERSION = "1.2"  # older GIS programs warn of a later one
_KML_NAMES = {
    "rows": "row",
    "zones": "zone",
    "prescription": "zone",
    "blocks": "block",
    "lots": "lot",
    "sites": "site",
}


def write_geopackage(output: Path, feeds: Sequence[Feed], surveys: Table) -> dict[str, int]:
    """An empty layer is left out, unless it is the first."""
    counts: dict[str, int] = {}
    with workshop(output) as folder:
        made = folder / "export.gpkg"
        for feed in (*feeds, table_feed("surveys", surveys)):
            for chunk in chunks(feed, rich_types=True):
                if len(chunk) or not counts:
                    options = {} if counts else {"dataset_options": {"VERSION": _GEOPACKAGE_VERSION}}
                    write_chunk(
                        made, chunk, feed.layer.shape, layer=feed.name, append=feed.name in counts, **options
                    )
                    counts[feed.name] = counts.get(feed.name, 0) + len(chunk)
        deliver(made, output)
    del counts["surveys"]
    return counts


def write_kml(output: Path, feeds: Sequence[Feed], surveys: Table) -> dict[str, int]:
    (feed,) = feeds
    chunk = next(chunks(feed, rich_types=False, rows=MAX_KML_FEATURES + 1))  # GDAL cannot append to KML
    if len(chunk) > MAX_KML_FEATURES:
        raise RowscoutError(
            f"There are more {feed.name} than the {MAX_KML_FEATURES:,} that a KML file may hold. "
            "Export fewer surveys, or --layer rows, or use .gpkg."
        )
    with workshop(output) as folder:
        made = folder / "export.kml"
        write_chunk(made, _with_balloons(feed, chunk), feed.layer.shape, layer=feed.name, driver="KML")
        deliver(made, output)
    return {feed.name: len(chunk)}


def _with_balloons(feed: Feed, chunk: Chunk) -> Chunk:
    """Globes show a name and a description as HTML, and without a description the raw fields."""
    columns = [_escaped(field) for field in chunk.fields.values()]
    labelled = [
        [cell and f"{name}: {cell}" for cell in cells]
        for name, cells in zip(chunk.fields, columns, strict=True)
    ]
    added = {"Description": ["<br>".join(filter(None, row)) for row in zip(*labelled, strict=True)]}
    if feed.name in _KML_NAMES:
        added["Name"] = _escaped(chunk.fields[_KML_NAMES[feed.name]])
    return Chunk(
        chunk.fields | {name: Field(np.array(cells, object)) for name, cells in added.items()}, chunk.shapes
    )


def _escaped(field: Field) -> list[str]:
    if field.values.dtype == object:
        escaped = {text: html.escape(text or "", quote=False) for text in set(field.values)}
        return [escaped[text] for text in field.values]
    unknown = np.isnan(field.values) if field.unknown is None else field.unknown
    return [
        "" if gone else str(value)
        for value, gone in zip(field.values.tolist(), unknown.tolist(), strict=True)
    ]


def deliver(made: Path, output: Path) -> None:
    with replacing(output) as draft:
        shutil.copyfile(made, draft)
