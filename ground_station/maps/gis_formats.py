"""GeoJSON, KML, GeoPackage and Shapefile, read without GDAL.

These files come from other people. GDAL picks a driver by a file's content, whatever its name, and some
drivers open the files and addresses that the content names.
"""

import re
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import msgspec
import shapefile
import shapely
from shapely.geometry import shape

_WGS84 = "EPSG:4326"
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)  # of a GeoPackage's geometry, by its flags
_BAD_SHAPE = (ValueError, TypeError, LookupError, AttributeError, shapely.errors.ShapelyError)
FAULTS = (
    *_BAD_SHAPE,
    ElementTree.ParseError,
    NotImplementedError,
    RecursionError,
    msgspec.DecodeError,
    shapefile.ShapefileException,
    sqlite3.Error,
    struct.error,
)


class StoredLayer(NamedTuple):
    name: str
    crs: str | None  # an EPSG code, or WKT
    features: list[tuple[shapely.Geometry | None, dict[str, Any]]]  # None for no shape, or a broken one


def _geojson(file: Path) -> Iterator[StoredLayer]:
    content = msgspec.json.decode(file.read_text(encoding="utf-8-sig"))
    if content["type"] not in ("Feature", "FeatureCollection"):
        content = {"geometry": content}
    stated = str(content.get("crs") or "CRS84")
    code = re.search(r"EPSG\D*(?:[\d.]*[:/])?(\d+)", stated, re.IGNORECASE)
    features = [
        (_shape(each.get("geometry")), {"id": each.get("id")} | (each.get("properties") or {}))
        for each in content.get("features", [content])
    ]
    yield StoredLayer("", _WGS84 if "CRS84" in stated else code and f"EPSG:{code[1]}", features)


def _shape(geometry: Any) -> shapely.Geometry | None:
    with suppress(*_BAD_SHAPE):
        return shape(geometry)
    return None


def _kml(file: Path) -> Iterator[StoredLayer]:
    for folder in ElementTree.parse(file).iter():
        features = []
        for placemark in folder.iterfind("{*}Placemark"):
            fields = {each.get("name", ""): each.text for each in placemark.iterfind(".//{*}SimpleData")}
            for each in placemark.iterfind(".//{*}Data"):
                fields[each.get("name", "")] = each.findtext("{*}value")
            features.append((_kml_shape(placemark), {"Name": placemark.findtext("{*}name")} | fields))
        yield StoredLayer(folder.findtext("{*}name", ""), _WGS84, features)


def _kml_shape(placemark: ElementTree.Element) -> shapely.Geometry | None:
    def paths(element: ElementTree.Element, tag: str) -> list[list[list[float]]]:
        texts = (each.text or "" for each in element.iterfind(f".//{{*}}{tag}//{{*}}coordinates"))
        return [
            [[float(each) for each in corner.split(",")[:2]] for corner in re.sub(r",\s+", ",", text).split()]
            for text in texts
        ]

    with suppress(*_BAD_SHAPE):
        polygons = [
            shapely.Polygon(paths(each, "outerBoundaryIs")[0], paths(each, "innerBoundaryIs"))
            for each in placemark.iterfind(".//{*}Polygon")
        ]
        lines = paths(placemark, "LineString") + ([] if polygons else paths(placemark, "LinearRing"))
        points = [shapely.Point(each[0]) for each in paths(placemark, "Point")]
        return shapely.GeometryCollection([*polygons, shapely.MultiLineString(lines), *points])
    return None


def _geopackage(file: Path) -> Iterator[StoredLayer]:
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
        # A view or a virtual table is a program of the file's own.
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        plain = {name.lower() for (name,) in tables}
        if not plain >= {"gpkg_geometry_columns", "gpkg_spatial_ref_sys"}:
            raise ValueError("it is no GeoPackage of shapes")
        for table, column, authority, code, wkt in database.execute(
            "SELECT table_name, column_name, upper(organization), organization_coordsys_id, definition"
            " FROM gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id)"
        ).fetchall():
            if table.lower() not in plain:
                raise ValueError(f"its layer {table} is a view")
            rows = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
            headings, features = [each[0] for each in rows.description], []
            for row in rows:
                fields = dict(zip(headings, row, strict=True))
                fields.pop("fid", None)
                blob = fields.pop(column)
                wkb = blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :] if blob else None
                features.append((shapely.from_wkb(wkb, on_invalid="fix"), fields))
            crs = f"EPSG:{code:d}" if authority == "EPSG" else None if wkt == "undefined" else wkt
            yield StoredLayer(table, crs, features)


def _shapefile(file: Path) -> Iterator[StoredLayer]:
    parts = {each.suffix.lower()[1:]: each for each in file.parent.iterdir() if each.stem == file.stem}
    texts = {name: parts[name].read_text("latin-1").strip() for name in parts.keys() & {"prj", "cpg"}}
    with ExitStack() as opened:
        # Open files, since a name could be taken for an address.
        files: dict[str, Any] = {
            name: opened.enter_context(parts[name].open("rb"))
            for name in parts.keys() & {"shp", "shx", "dbf"}
        }
        encoding = re.sub("^8859-?", "iso8859-", texts.get("cpg", "").removeprefix("ANSI "))
        reader = shapefile.Reader(**files, encoding=encoding or "latin-1")
        features = [
            (_shape(reader.shape(record.oid)), record.as_dict())
            for record in reader.iterRecords()
            if record is not None
        ]
    yield StoredLayer("", texts.get("prj"), features)


READERS: dict[str, Callable[[Path], Iterator[StoredLayer]]] = {
    ".geojson": _geojson,
    ".json": _geojson,
    ".kml": _kml,
    ".gpkg": _geopackage,
    ".shp": _shapefile,
}
