"""The grower's own block outlines and rows."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from firmware_bridge.errors import RowscoutError
from ground_station.maps.options import folded
from ground_station.maps.plane import Plane, pairs

MAX_FILE_MB = 200
MAX_ROW_M = 5000
SUFFIXES = (".geojson", ".json", ".kml", ".kmz", ".shp", ".zip", ".gpkg")
_BLOCK_FIELDS = ("block", "block_name", "block_id", "block_no", "parcel", "field")
_ROW_FIELDS = ("row", "row_name", "row_id", "row_no", "row_num", "row_number")
_OWN_FIELDS = ("name", "label", "id")
_SHORTEST_ROW_M = 0.5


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
        for shape, fields in _features(path):
            if shape is None or shape.is_empty:
                layout.shapeless.append(path.name)
                continue
            for part, outline in _parts(shape):
                usable = True
                region = plane.region(*shapely.get_coordinates(part)[0])
                if region is not None:
                    _add(layout, _projected(part, plane, region, path), outline, fields, path)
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


def check_layout(path: str | Path) -> None:
    """Raises RowscoutError unless the file holds outlines or rows."""
    read_layout([path], Plane([]))


def _add(layout: Layout, part: shapely.Geometry, outline: bool, fields: dict[str, Any], path: Path) -> None:
    if outline:
        mended = shapely.make_valid(part, method="structure", keep_collapsed=False)
        if not mended.is_empty:
            layout.outlines.append(Feature(mended, _first(fields, _BLOCK_FIELDS + _OWN_FIELDS)))
    elif part.length > MAX_ROW_M:
        raise RowscoutError(
            f"{path} has a line of {part.length:,.0f} m, and a row is at most {MAX_ROW_M:,} m long. "
            "Remove roads and boundaries from it, and draw each row as a line of its own."
        )
    elif part.length >= _SHORTEST_ROW_M:
        layout.rows.append(
            Feature(part, _first(fields, _BLOCK_FIELDS), _first(fields, _ROW_FIELDS + _OWN_FIELDS))
        )


def _parts(shape: shapely.Geometry) -> Iterator[tuple[shapely.Geometry, bool]]:
    """Each with whether it is an outline. A line that closes on itself is one."""
    if shape.is_empty:
        return
    if shape.geom_type in ("Polygon", "MultiPolygon"):
        yield shape, True
    elif shape.geom_type == "LineString":
        ring = shape.is_closed and len(shape.coords) > 3
        yield shapely.Polygon(shape) if ring else shape, ring
    elif shape.geom_type != "Point":
        for part in shape.geoms:
            yield from _parts(part)


def _projected(shape: shapely.Geometry, plane: Plane, region: int, path: Path) -> shapely.Geometry:
    lon, lat = shapely.get_coordinates(shape).T
    coordinates = pairs(plane.project(lon, lat, region))
    if np.isnan(coordinates).any():
        raise RowscoutError(f"{path} has a shape that is over 1,000 km across. Correct its corners.")
    return shapely.set_coordinates(shapely.force_2d(shape), coordinates)


def _first(fields: dict[str, Any], names: tuple[str, ...]) -> str | None:
    for value in map(fields.get, names):
        text = f"{value:.15g}" if isinstance(value, float) else str(value).strip()
        if value is not None and text not in ("", "nan"):
            return text
    return None


def _features(path: Path) -> Iterator[tuple[shapely.Geometry, dict[str, Any]]]:
    """Of every layer, in WGS 84."""
    import pyogrio  # slow to load, and often not needed

    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        raise RowscoutError(f"{path} is not a file of blocks or rows. Give one of: {', '.join(SUFFIXES)}.")
    if path.stat().st_size > MAX_FILE_MB * 1e6:
        raise RowscoutError(f"{path} is larger than the limit of {MAX_FILE_MB} MB. Export only your blocks.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about heights and field types, which are not used
            source = path.resolve()
            layers = [
                pyogrio.raw.read(source, layer=name, force_2d=True) for name, _ in pyogrio.list_layers(source)
            ]
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeDecodeError) as error:
        raise RowscoutError(
            f"{path} cannot be read: {str(error).split('; It might')[0].rstrip('.')}. "
            "Export it again, as UTF-8. "
            "A Shapefile needs its .shx, .dbf and .prj files beside it."
        ) from error
    for about, _, geometries, columns in layers:
        if geometries is not None and len(geometries):
            with np.errstate(invalid="ignore"):
                shapes = _in_wgs84(shapely.from_wkb(geometries, on_invalid="fix"), about["crs"], path)
            names = [name.strip().lower().replace(" ", "_") for name in about["fields"]]
            for shape, *values in zip(shapes, *(column.tolist() for column in columns), strict=True):
                yield shape, dict(zip(names, values, strict=True))


def _in_wgs84(shapes: np.ndarray, crs: str | None, path: Path) -> np.ndarray:
    advice = "Export it again with its coordinate system set. For a Shapefile, that is the .prj file."
    if crs is None:
        raise RowscoutError(f"{path} does not say what coordinate system it is in. {advice}")
    try:
        transformer = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise RowscoutError(f"The coordinate system of {path} is not tied to the Earth. {advice}") from error
    shapes = shapely.transform(shapes, transformer.transform, interleaved=False)
    if not (np.abs(shapely.get_coordinates(shapes)) <= (360, 90)).all():
        raise RowscoutError(
            f"{path} has coordinates that do not fit its coordinate system. Longitude comes first. {advice}"
        )
    return shapes
