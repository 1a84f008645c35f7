"""CSV (RFC 4180) that spreadsheets and GIS programs both open."""

import csv
from collections.abc import Sequence
from pathlib import Path

import msgspec

from edge.files import replacing
from ground_station.exports.feeds import Feed, Table
from ground_station.exports.layers import Column


def write(output: Path, feeds: Sequence[Feed], surveys: Table) -> dict[str, int]:
    (feed,) = feeds
    layer, count = feed.layer, 0
    if layer.geometry:
        shape = {"WKT": layer.geometry}
    else:
        places = {axis: f"{layer.point_of}.{axis}" for axis in ("lat", "lon")}
        shape = {
            axis: f"CASE WHEN {sql} NOT NULL THEN printf('%.8f', {sql}) END" for axis, sql in places.items()
        }
    with replacing(output) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*(column.name for column in layer.columns), *shape])
        for batch in feed.select([*map(_cell, layer.columns), *shape.values()]):
            writer.writerows(
                [(*row[:-1], _well_known_text(row[-1])) for row in batch] if layer.geometry else batch
            )
            count += len(batch)
    return {feed.name: count}


def _cell(column: Column) -> str:
    if column.kind == "flag":
        return f"CASE {column.sql} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END"
    if column.kind == "text":  # an apostrophe stops a spreadsheet from running it as a formula
        formula = f"ltrim({column.sql}, char(9, 10, 13, 32)) GLOB '[-=+@]*'"
        return f"CASE WHEN {formula} THEN '''' || {column.sql} ELSE {column.sql} END"
    return column.sql


def _well_known_text(geojson: str | None) -> str | None:
    if geojson is None:
        return None
    geometry = msgspec.json.decode(geojson)
    kind, coordinates = geometry["type"], geometry["coordinates"]
    return f"{kind.upper()} {_nested([coordinates] if kind == 'Point' else coordinates)}"


def _nested(part: list) -> str:
    if not part:
        return "EMPTY"
    return (
        f"({', '.join(map(_nested, part))})" if isinstance(part[0], list) else f"{part[0]:.8f} {part[1]:.8f}"
    )
