"""GeoJSON (RFC 7946), one feature a line."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from edge.files import replacing
from ground_station.exports.feeds import Feed, Table
from ground_station.exports.layers import Layer


def write(output: Path, feeds: Sequence[Feed], surveys: Table) -> dict[str, int]:
    (feed,) = feeds
    layer, count = feed.layer, 0
    shape = layer.geometry or f"round({layer.point_of}.lon, 8), round({layer.point_of}.lat, 8)"
    with replacing(output) as draft, draft.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for batch in feed.select([*(column.sql for column in layer.columns), shape]):
            file.write((b",\n" if count else b"\n") + b",\n".join(_features(layer, batch)))
            count += len(batch)
        # A survey that found nothing has no feature to carry its marks, so the surveys are listed too.
        listed = [
            dict(zip(surveys, row, strict=True))
            for row in zip(*(cells for _, cells in surveys.values()), strict=True)
        ]
        file.write(b'\n],"surveys":' + msgspec.json.encode(listed) + b"}\n")
    return {feed.name: count}


def _features(layer: Layer, rows: list[tuple]) -> list[bytes]:
    names = [column.name for column in layer.columns]
    flags = [column.name for column in layer.columns if column.kind == "flag"]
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
