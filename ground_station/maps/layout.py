"""The grower's own block outlines and rows."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted
from ground_station.maps.gis_files import Fields, read_layers
from ground_station.maps.options import folded
from ground_station.maps.plane import Plane, as_places, pairs

log = logging.getLogger(__name__)

MAX_ROW_M = 5000
# Fields that name things, surest first. Each pattern is for a heading in lower case, with its letters only.
_NAME, _ID = "(?:name?|nom|nombre|nome)", "(?:id|no|nr|num|number|code)"
_BLOCK_WORDS = (
    "block",
    "parcel",
    "field",
    "fld",
    "paddock",
    "plot",
    "bloc",
    "parcell?[ae]",
    "cuartel",
    "schlag",
)
_BLOCK_FIELDS = (
    *("block", "blocknam?e?", "blockid", "blockno"),
    *(f"{word}{_NAME}?|{_NAME}{word}" for word in _BLOCK_WORDS),
)
_BLOCK_IDS = tuple(f"{word}{_ID}|{_ID}{word}" for word in _BLOCK_WORDS)
_ROW_FIELDS = ("row", "rowname", f"row{_ID}")
_OWN_NAMES, _OWN_IDS = (_NAME, "label", "title"), ("id",)
_OTHER_IDS = re.compile(f".*{_ID}|{_ID}.+")
_NO_NAMES = re.compile(
    "client.*|grower.*|farm.*|org.*|description|.*date.*|.*time.*|altitudemode|icon|fill|stroke"
)
_SHORTEST_ROW_M = 0.5
_CLOSING_M, _CLOSING_SHARE = 2.0, 0.05  # by which the ends of a boundary's path may miss


@dataclass(frozen=True)
class Feature:
    shape: shapely.Geometry  # on the plane
    block: str | None
    row: str | None = None


@dataclass(frozen=True)
class Layout:
    """What lies in the regions that were surveyed."""

    outlines: list[Feature]
    rows: list[Feature]
    shapeless: list[str]  # the file of each feature that has no shape, or a broken one


def read_layout(paths: Iterable[str | Path], plane: Plane) -> Layout:
    layout = Layout([], [], [])
    spellings: dict[str, str] = {}
    for path in map(Path, paths):
        usable = False
        for layer in read_layers(path):
            parts = []
            for shape, fields in layer.features:
                if shape is None or shape.is_empty:
                    layout.shapeless.append(path.name)
                    continue
                for part in _parts(shape):
                    usable = True
                    region = plane.region(*shapely.get_coordinates(part)[0])
                    if region is not None:
                        parts.append((_closed(_projected(part, plane, region, path)), fields))
            _add(layout, parts, layer.title)
        if not usable:
            raise RowscoutError(
                f"{path} holds no polygons and no lines. Draw blocks as polygons, rows as lines."
            )
    for features in (layout.outlines, layout.rows):
        features[:] = [
            replace(each, block=each.block and spellings.setdefault(folded(each.block), each.block))
            for each in features
        ]
    return layout


def layout_places(paths: Iterable[str | Path]) -> list[tuple[float, float]]:
    """A longitude and latitude in each square degree of the files, for surveys that have none."""
    shapes = [shape for path in paths for layer in read_layers(Path(path)) for shape, _ in layer.features]
    corners = shapely.get_coordinates(np.array(shapes, object))
    return [(lon, lat) for lon, lat in corners[np.unique(corners.round(), True, axis=0)[1]].tolist()]


def read_farm(path: Path) -> Layout:
    """All that a file holds, wherever it lies, in WGS 84."""
    plane = Plane(layout_places([path]))
    layout = read_layout([path], plane)
    for features in (layout.outlines, layout.rows):
        features[:] = [replace(each, shape=plane.on_earth(each.shape)) for each in features]
    return layout


def _add(layout: Layout, parts: list[tuple[shapely.Geometry, Fields]], title: str) -> None:
    outlines = [
        (mended, fields)
        for part, fields in parts
        if shapely.get_dimensions(part) == 2
        and not (mended := shapely.make_valid(part, method="structure", keep_collapsed=False)).is_empty
    ]
    lines = [
        (part, fields)
        for part, fields in parts
        if part.geom_type == "LineString" and part.length >= _SHORTEST_ROW_M
    ]
    if outlines:
        table = [fields for _, fields in outlines]
        headings = _naming(table, _BLOCK_FIELDS + _OWN_NAMES + _BLOCK_IDS + _OWN_IDS) or _telling_apart(table)
        layout.outlines.extend(Feature(shape, _first(fields, headings)) for shape, fields in outlines)
        _say_what_named(title, "outline", table, headings)
    if lines:
        table = [fields for _, fields in lines]
        blocks = _matching(table, _BLOCK_FIELDS + _BLOCK_IDS)
        headings = _matching(table, _ROW_FIELDS + _OWN_NAMES + _OWN_IDS)
        for line, fields in lines:
            _check_row(line, title, said_to_be_one=bool(_first(fields, _matching([fields], _ROW_FIELDS))))
            layout.rows.append(Feature(line, _first(fields, blocks), _first(fields, headings)))
        _say_what_named(title, "row", table, headings)


def _parts(shape: shapely.Geometry) -> Iterator[shapely.Geometry]:
    """Polygons and lines. Lines that join up into a ring are one."""
    if shape.is_empty or shape.geom_type == "Point":
        return
    if shape.geom_type in ("Polygon", "MultiPolygon", "LineString"):
        yield shape
    elif shape.geom_type == "MultiLineString" and (merged := shapely.line_merge(shape)).is_ring:
        yield merged
    else:
        for part in shape.geoms:
            yield from _parts(part)


def _closed(shape: shapely.Geometry) -> shapely.Geometry:
    """A path that comes back to its start is an outline, though a walked or clicked one misses a little."""
    if shape.geom_type == "LineString" and len(places := as_places(np.array(shape.coords))) > 3:
        gap_m = abs(places[-1] - places[0])
        if gap_m <= min(max(_CLOSING_M, _CLOSING_SHARE * shape.length), shape.length / 5):
            return shapely.Polygon(shape.coords)
    return shape


def _check_row(line: shapely.Geometry, title: str, said_to_be_one: bool) -> None:
    if line.length > MAX_ROW_M:
        raise RowscoutError(
            f"{title} has a line of {line.length:,.0f} m, and a row is at most {MAX_ROW_M:,} m long. "
            "Remove roads and boundaries from it, and draw each row as a line of its own."
        )
    places = as_places(np.array(line.simplify(_CLOSING_M).coords))
    legs = np.diff(places)
    corners = np.count_nonzero(np.abs(np.angle(legs[1:] * legs[:-1].conj())) > np.radians(60))
    if not said_to_be_one and (corners > 1 or abs(places[-1] - places[0]) < line.length / 3):
        raise RowscoutError(
            f"{title} has a line of {line.length:,.0f} m that doubles back, but does not close. "
            "If it is a block's boundary, end it where it starts. If it is a row, add a field `row`."
        )


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _matching(table: list[Fields], patterns: tuple[str, ...]) -> list[str]:
    headings = {heading: _letters(heading) for fields in table for heading in fields}
    found = (each for pattern in patterns for each in headings if re.fullmatch(pattern, headings[each]))
    return list(dict.fromkeys(found))


def _naming(table: list[Fields], patterns: tuple[str, ...]) -> list[str]:
    """The headings that may name the outlines, best first. One with the same value in all comes later."""

    def shared(heading: str) -> bool:
        return len({fields.get(heading) for fields in table}) == 1 and "block" not in _letters(heading)

    headings = _matching(table, patterns)
    names = _matching(table, _BLOCK_FIELDS + _OWN_NAMES)
    return sorted(
        headings,
        key=lambda heading: (heading not in names and "block" not in _letters(heading), shared(heading)),
    )


def _telling_apart(table: list[Fields]) -> list[str]:
    """Where no heading is known: a field of words, or else of ids, that differs for every outline."""
    headings = [
        heading
        for heading in table[0]
        if not _NO_NAMES.fullmatch(_letters(heading))
        and len({fields.get(heading) for fields in table} - {None}) == len(table)
    ]
    named = [each for each in headings if re.search(_NAME, _letters(each))]
    words = [each for each in headings if len(table) > 1 and re.search(r"[^\W\d]", table[0][each])]
    return (named + words + [each for each in headings if _OTHER_IDS.fullmatch(_letters(each))])[:1]


def _first(fields: Fields, headings: list[str]) -> str | None:
    return next((fields[heading] for heading in headings if heading in fields), None)


def _say_what_named(title: str, kind: str, table: list[Fields], headings: list[str]) -> None:
    used = dict.fromkeys(next((each for each in headings if each in fields), "") for fields in table)
    found = counted(len(table), kind)
    if fields := ", ".join(filter(None, used)):
        log.info("%s: %s, named by the field %s.", title, found, fields)
    else:
        log.info(
            "%s: %s, with no names. To name them, add a field `%s`.",
            title,
            found,
            "row" if kind == "row" else "block",
        )


def _projected(shape: shapely.Geometry, plane: Plane, region: int, path: Path) -> shapely.Geometry:
    lon, lat = shapely.get_coordinates(shape).T
    coordinates = pairs(plane.project(lon, lat, region))
    if np.isnan(coordinates).any():
        raise RowscoutError(f"{path} has a shape that is over 1,000 km across. Correct its corners.")
    return shapely.set_coordinates(shapely.force_2d(shape), coordinates)
