"""The layers that come from mapping."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import shapely

from ground_station.exports.layers import FieldKind, LayerReader, values_reader
from ground_station.maps import MEASURES, MapOptions, Maps, Rows, Stretches

_Fields = dict[str, tuple[FieldKind, Sequence]]
_ADDED = {  # since the first release. They go last, so that the others keep their places
    "blocks": ("vine_spacing_m",),
    "rows": ("time",),
    "stretches": ("time",),
    "zones": ("tonnes",),
    "hot_spots": ("first_row", "last_row", "from_m", "to_m"),
    "sites": ("vine", "vines"),
}


def mapped_reader(name: str, maps: Maps, options: MapOptions, marks: dict[str, bool]) -> LayerReader:
    fields_of, shape = _LAYERS[name]
    fields = fields_of(maps, options)
    count = len(fields["block"][1])
    doubts = {name: fields.pop(name) for name in ("doubt", "doubted_m") if name in fields}
    added = {field: fields.pop(field) for field in _ADDED.get(name, ())}
    fields |= {mark: ("flag", [value] * count) for mark, value in marks.items()} | doubts | added
    if doubts:
        fields["unreliable"] = "flag", [marks["unreliable"] or bool(doubt) for doubt in doubts["doubt"][1]]
    if shape == "LineString" and any("MultiLineString" in (each or "") for each in fields["geometry"][1]):
        shape = "MultiLineString"
    return values_reader(name, fields, shape)


def _listed(kind: FieldKind, table: object, *names: str) -> _Fields:
    return {name: (kind, getattr(table, name).tolist()) for name in names}


def _gathered(kind: FieldKind, items: Sequence, *names: str) -> _Fields:
    """An item may be None. SQLite would store a numpy number as a blob."""
    plain: Callable = {"number": float, "count": int, "flag": bool}.get(kind, str)
    values = {name: [getattr(item, name) if item else None for item in items] for name in names}
    return {name: (kind, [None if each is None else plain(each) for each in values[name]]) for name in names}


def _shapes(shapes: Sequence | np.ndarray) -> _Fields:
    return {"geometry": ("word", shapely.to_geojson(shapely.orient_polygons(_cut_at_180(shapes))).tolist())}


def _cut_at_180(given: Sequence | np.ndarray) -> np.ndarray:
    """A shape that crosses 180° becomes a part on either side, as RFC 7946 asks."""
    shapes = np.array(given, object)
    west, _, east, _ = shapely.bounds(shapes).T
    crossing = np.flatnonzero(east - west > 180)
    for at in crossing:
        whole = shapely.transform(shapes[at], lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
        sides = shapely.intersection(shapely.make_valid(whole), shapely.box([0, 180], -90, [180, 360], 90))
        sides[1] = shapely.transform(sides[1], lambda xy: xy - (360, 0))
        parts = shapely.get_parts(shapely.get_parts(sides))
        dimensions = shapely.get_dimensions(whole)
        join = shapely.multipolygons if dimensions == 2 else shapely.multilinestrings
        shapes[at] = join(parts[(shapely.get_dimensions(parts) == dimensions) & ~shapely.is_empty(parts)])
    if len(crossing):  # a layer has one type
        for at in np.flatnonzero(shapely.get_type_id(shapes) == shapely.GeometryType.LINESTRING):
            shapes[at] = shapely.multilinestrings([shapes[at]])
    return shapes


def _multipolygons(items: Sequence) -> _Fields:
    return _shapes(
        [item.outline and shapely.MultiPolygon(list(shapely.get_parts(item.outline))) for item in items]
    )


def _in_blocks(maps: Maps, blocks: Sequence[int] | np.ndarray) -> _Fields:
    return {"block": ("text", [maps.blocks[block].name for block in blocks])}


def _in_rows(maps: Maps, rows: np.ndarray) -> _Fields:
    return _in_blocks(maps, maps.rows.block[rows]) | {"row": ("text", maps.rows.name[rows].tolist())}


def _surveyed(table: Rows | Stretches, changes: dict[str, np.ndarray]) -> _Fields:
    return {
        **_listed("number", table, "seen_m", "bunches", *MEASURES, "tight_share"),
        **{f"change_{name}": ("number", changes[name].tolist()) for name in MEASURES if name in changes},
        **_listed("count", table, "passes", "sides"),
        **_listed("flag", table, "uncertain"),
        **_listed("word", table, "doubt"),
        **_listed("number", table, "doubted_m"),
        "time": (
            "time",
            [None if math.isnan(utc_s) else round(1000 * utc_s) for utc_s in table.utc_s.tolist()],
        ),
    }


def _blocks(maps: Maps, options: MapOptions) -> _Fields:
    blocks, harvests = maps.blocks, [block.harvest for block in maps.blocks]
    tonnes = [tuple(map(float, each.tonnes)) if each and each.tonnes else (None,) * 3 for each in harvests]
    return {
        **_in_blocks(maps, range(len(blocks))),
        **_gathered("count", blocks, "rows"),
        **_gathered("number", blocks, "area_ha", "row_spacing_m", "row_m", "seen_m", "bunches", *MEASURES),
        **_gathered("number", blocks, "tight_share", "rated", "gap_m", "doubted_m", "vine_spacing_m"),
        **_gathered("word", blocks, "doubt"),
        **{
            name: ("number", [each[place] for each in tonnes])
            for place, name in enumerate(("tonnes", "tonnes_low", "tonnes_high"))
        },
        **_gathered("number", harvests, "tonnes_per_ha"),
        **_multipolygons(blocks),
    }


def _rows(maps: Maps, options: MapOptions) -> _Fields:
    rows = maps.rows
    return {
        **_in_rows(maps, np.arange(len(rows.block))),
        **_listed("number", rows, "length_m"),
        **_surveyed(rows, maps.comparison.row_change if maps.comparison else {}),
        **_listed("number", rows, "gap_m"),
        **_shapes(rows.line),
    }


def _stretches(maps: Maps, options: MapOptions) -> _Fields:
    stretches, placed = maps.stretches, np.isfinite(maps.stretches.ends[:, 0, 0])
    levels = [*(int(zone.level) for zone in maps.zones), None]  # the last is for index −1
    return {
        **_in_rows(maps, stretches.row),
        "stretch": ("count", stretches.number.tolist()),
        **_listed("number", stretches, "from_m", "to_m"),
        **_surveyed(stretches, maps.comparison.stretch_change if maps.comparison else {}),
        "zone": ("count", [levels[zone] for zone in stretches.zone]),
        **_shapes(
            np.where(placed, shapely.linestrings(np.nan_to_num(stretches.ends).round(8)), np.array(None))
        ),
    }


def _gaps(maps: Maps, options: MapOptions) -> _Fields:
    gaps = maps.gaps
    return {
        **_in_rows(maps, gaps.row),
        **_listed("number", gaps, "from_m", "to_m"),
        "length_m": ("number", (gaps.to_m - gaps.from_m).tolist()),
        **_shapes(gaps.line),
    }


def _zones(maps: Maps, options: MapOptions) -> _Fields:
    zones = maps.zones
    return {
        **_in_blocks(maps, [zone.block for zone in zones]),
        "zone": ("count", [int(zone.level) for zone in zones]),
        **_gathered("word", zones, "label"),
        **_gathered("number", zones, "area_ha", *MEASURES, "rate", "tonnes"),
        "unit": ("text", [options.rate_unit] * len(zones)),
        **_multipolygons(zones),
    }


def _prescription(maps: Maps, options: MapOptions) -> _Fields:
    """Simple polygons with the rate first, which is what controllers are surest to read."""
    parts, owners = shapely.get_parts(_cut_at_180([zone.outline for zone in maps.zones]), return_index=True)
    zones = [maps.zones[owner] for owner in owners]
    return {
        **_gathered("number", zones, "rate"),
        "unit": ("text", [options.rate_unit] * len(zones)),
        "zone": ("count", [int(zone.level) for zone in zones]),
        **_in_blocks(maps, [zone.block for zone in zones]),
        **_shapes(parts),
    }


def _hot_spots(maps: Maps, options: MapOptions) -> _Fields:
    spots = maps.hot_spots
    return {
        **_in_blocks(maps, [spot.block for spot in spots]),
        "hot_spot": ("count", range(1, len(spots) + 1)),
        **_gathered("number", spots, "area_m2", "tight_bunches", "tight_share", "compactness"),
        "first_row": ("text", [maps.rows.name[spot.rows[0]] for spot in spots]),
        "last_row": ("text", [maps.rows.name[spot.rows[-1]] for spot in spots]),
        **_gathered("number", spots, "from_m", "to_m"),
        **_multipolygons(spots),
    }


def _sites(maps: Maps, options: MapOptions) -> _Fields:
    sites = maps.counted_sites or maps.suggested_sites
    return {
        "site": ("text", [site.name for site in sites]),
        **_in_rows(maps, np.array([site.row for site in sites], int)),
        **_gathered(
            "number", sites, "from_m", "length_m", "seen_bunches", "hand_bunches", "bunch_g", "lat", "lon"
        ),
        **_gathered("count", sites, "vine", "vines"),
    }


def _season(maps: Maps, options: MapOptions) -> _Fields:
    points = maps.season
    return {
        **_in_blocks(maps, [point.block for point in points]),
        "time": ("time", [point.utc_ns // 10**6 for point in points]),
        **_gathered("number", points, "seen_m", "bunches", *MEASURES, "closure", "tight_share"),
        **_gathered("flag", points, "partial"),
        **_shapes([shapely.point_on_surface(maps.blocks[point.block].outline) for point in points]),
    }


_LAYERS = {
    "blocks": (_blocks, "MultiPolygon"),
    "rows": (_rows, "LineString"),
    "stretches": (_stretches, "LineString"),
    "gaps": (_gaps, "LineString"),
    "zones": (_zones, "MultiPolygon"),
    "prescription": (_prescription, "Polygon"),
    "hot_spots": (_hot_spots, "MultiPolygon"),
    "sites": (_sites, "Point"),
    "season": (_season, "Point"),
}
