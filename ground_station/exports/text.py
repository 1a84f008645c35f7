"""GeoJSON and CSV, which need only the base install."""

import csv
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

import msgspec

from edge.files import replacing
from ground_station.exports.layers import ExportField, FieldValues, Layer, LayerReader
from ground_station.labels import as_text, writing_csv


def write_geojson(output: Path, readers: Sequence[LayerReader], surveys: FieldValues) -> dict[str, int]:
    """RFC 7946, with one feature a line."""
    (reader,) = readers
    layer, count = reader.layer, 0
    shape = layer.geometry or f"round({layer.point_of}.lon, 8), round({layer.point_of}.lat, 8)"
    with replacing(output) as draft, draft.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for batch in reader.select([*(field.text_sql for field in layer.fields), shape]):
            file.write((b",\n" if count else b"\n") + b",\n".join(_features(layer, batch)))
            count += len(batch)
        # A survey that found nothing has no feature to carry its marks, so the surveys are listed too.
        listed = [
            dict(zip(surveys, row, strict=True))
            for row in zip(*(cells for _, cells in surveys.values()), strict=True)
        ]
        file.write(b'\n],"surveys":' + msgspec.json.encode(listed) + b"}\n")
    return {reader.name: count}


def _features(layer: Layer, rows: list[tuple]) -> list[bytes]:
    names = [field.name for field in layer.fields]
    flags = [field.name for field in layer.fields if field.kind == "flag"]
    encoder, features = msgspec.json.Encoder(), []
    for row in rows:
        properties = dict(zip(names, row, strict=False))
        for flag in flags:
            if properties[flag] is not None:
                properties[flag] = bool(properties[flag])
        geometry: object = None
        if row[-1] is not None:
            geometry = msgspec.Raw(row[-1]) if layer.geometry else {"type": "Point", "coordinates": row[-2:]}
        features.append(encoder.encode({"type": "Feature", "geometry": geometry, "properties": properties}))
    return features


def write_csv(output: Path, readers: Sequence[LayerReader], surveys: FieldValues) -> dict[str, int]:
    """RFC 4180, as spreadsheets and GIS programs both open it."""
    (reader,) = readers
    layer, count = reader.layer, 0
    if layer.geometry:
        shape = {"WKT": layer.geometry}
    else:
        places = {axis: f"{layer.point_of}.{axis}" for axis in ("lat", "lon")}
        shape = {
            axis: f"CASE WHEN {sql} NOT NULL THEN printf('%.8f', {sql}) END" for axis, sql in places.items()
        }
    texts = [at for at, field in enumerate(layer.fields) if field.kind in ("text", "word")]
    with writing_csv(output) as file:
        writer = csv.writer(file)
        writer.writerow([*(field.name for field in layer.fields), *shape])
        for batch in reader.select([*map(_cell, layer.fields), *shape.values()]):
            rows = _without_formulas(batch, texts)
            writer.writerows(
                [(*row[:-1], _well_known_text(row[-1])) for row in rows] if layer.geometry else rows
            )
            count += len(batch)
    return {reader.name: count}


def _cell(field: ExportField) -> str:
    if field.kind == "flag":
        return f"CASE {field.sql} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END"
    return field.text_sql


def _without_formulas(rows: list[tuple], columns: list[int]) -> list[tuple]:
    texts = {text for at in columns for text in set(map(itemgetter(at), rows)) if isinstance(text, str)}
    unsafe = {text: safe for text in texts if (safe := as_text(text)) != text}
    if not unsafe:
        return rows
    return [
        tuple(unsafe.get(cell, cell) if at in columns else cell for at, cell in enumerate(row))
        for row in rows
    ]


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
