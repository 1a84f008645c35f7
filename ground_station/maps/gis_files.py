"""The features of a GIS file, in WGS 84."""

import re
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
import pyproj
import shapely

from edge.files import scratch_folder
from firmware_bridge.errors import RowscoutError
from ground_station.maps.gis_formats import FAULTS, READERS

MAX_FILE_MB = 200
MAX_ZIPPED_FILES = 10_000
SUFFIXES = (".geojson", ".json", ".kml", ".kmz", ".shp", ".zip", ".gpkg")
_ZIPPED = (".shp", ".geojson", ".kml", ".gpkg")  # a .json beside them is the exporter's notes
_COMPANIONS = (".shx", ".dbf", ".prj", ".cpg")
_NAMES_A_FILE = re.compile(r"=|FILE\s*[\[(]|GRIDS|[{]", re.IGNORECASE)  # which PROJ would open

Fields = dict[str, str]  # those that have a value, by heading


@dataclass(frozen=True)
class GisLayer:
    title: str  # for messages
    features: list[tuple[shapely.Geometry | None, Fields]]


def read_layers(path: Path) -> list[GisLayer]:
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        raise RowscoutError(f"{path} is not a file of blocks or rows. Give one of: {', '.join(SUFFIXES)}.")
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() not in (".zip", ".kmz"):
        return list(_layers(path.resolve(), str(path)))
    with scratch_folder() as folder:
        return [
            layer
            for name, file in _unzipped(path, folder).items()
            for layer in _layers(file, f"{path} ({name})")
        ]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_MB * 1e6:
        raise RowscoutError(f"{path} is larger than the limit of {MAX_FILE_MB} MB. Export only your blocks.")


def _unzipped(path: Path, folder: Path) -> dict[str, Path]:
    """The GIS files at any depth of an archive, by their names there. They get names of our own."""
    numbers: dict[PureWindowsPath, int] = {}
    files = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                (member, name)
                for member in archive.infolist()
                if (name := PureWindowsPath(member.filename)).suffix.lower() in _ZIPPED + _COMPANIONS
                and not name.name.startswith(".")  # macOS adds one for each file
                and not member.is_dir()
            ]
            _check_size(path, sum(member.file_size for member, _ in members))
            if len(members) > MAX_ZIPPED_FILES:
                raise RowscoutError(f"{path} holds over {MAX_ZIPPED_FILES:,} files. Export only your blocks.")
            for member, name in members:
                file = (
                    folder / f"{numbers.setdefault(name.with_suffix(''), len(numbers))}{name.suffix.lower()}"
                )
                with archive.open(member) as packed, file.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                if file.suffix in _ZIPPED:
                    files[name.as_posix()] = file
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise RowscoutError(f"{path} cannot be read: {error}. Zip it again, with no password.") from error
    if not files:
        raise RowscoutError(f"{path} holds no file of blocks or rows. Export one of: {', '.join(_ZIPPED)}.")
    return files


def _layers(file: Path, title: str) -> Iterator[GisLayer]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about broken shapes, which are reported as such
            layers = [layer for layer in READERS[file.suffix.lower()](file) if layer.features]
    except FAULTS as error:
        advice = " A Shapefile needs its .shx, .dbf and .prj files with it." * (file.suffix.lower() == ".shp")
        raise RowscoutError(
            f"{title} cannot be read: {str(error)[:200].rstrip('.')}. Export it again, as UTF-8.{advice}"
        ) from error
    for name, crs, stored in layers:
        with np.errstate(invalid="ignore"):
            shapes = _in_wgs84(np.array([shape for shape, _ in stored], object), crs, title)
        features = [
            (shape, {key: text for key, value in fields.items() if (text := _text(value))})
            for shape, (_, fields) in zip(shapes, stored, strict=True)
        ]
        yield GisLayer(f"{title}, layer {name}" if len(layers) > 1 else title, features)


def _text(value: object) -> str:
    text = f"{value:.15g}" if isinstance(value, float) else str(value).strip()
    return "" if value is None or text == "nan" else text


def _in_wgs84(shapes: np.ndarray, crs: str | None, title: str) -> np.ndarray:
    advice = "Export it again with its coordinate system set. For a Shapefile, that is the .prj file."
    if crs is None:
        raise RowscoutError(f"{title} does not say what coordinate system it is in. {advice}")
    if _NAMES_A_FILE.search(crs):
        raise RowscoutError(f"The coordinate system of {title} relies on other files. Export it in WGS 84.")
    try:
        transformer = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise RowscoutError(f"The coordinate system of {title} is not tied to the Earth. {advice}") from error
    shapes = shapely.transform(shapes, transformer.transform, interleaved=False)
    if not (np.abs(shapely.get_coordinates(shapes)) <= (360, 90)).all():
        raise RowscoutError(
            f"{title} has coordinates that do not fit its coordinate system. Longitude comes first. {advice}"
        )
    return shapes
