"""A prescription as ISOXML (ISO 11783-10): for each block, a field and a planned task with a grid of rates.

It is version 3, which terminals of version 4 also read. The standard names each attribute by a letter.
"""

import re
import unicodedata
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import shapely
from rasterio import features
from rasterio.transform import Affine

from edge.files import replacing
from edge.placing import metres_per_degree
from firmware_bridge.errors import RowscoutError
from ground_station.exports.formats import RATE_UNITS, TASK_FILE, RateUnit
from ground_station.maps import MapOptions, Maps, Zone

_MAKER = "Rowscout"
_MOST_STEPS = 2**31 - 1
_ROUNDING = 0.01  # the most that a rate may change by being a whole number of steps
_NAME_BYTES = 32
_DIGITS = 9  # of a degree
_MOST_CELLS = 300_000


@dataclass(frozen=True)
class _Grid:
    """Type 2: little-endian 32-bit values, from the south-west corner eastwards and then northwards."""

    south: float
    west: float
    cell_lat: float
    cell_lon: float
    values: np.ndarray


def write_folder(output: Path, maps: Maps, options: MapOptions, marks: dict[str, bool]) -> dict[str, int]:
    files = _task_set(maps, options, marks)
    if output.is_file() and not re.search(
        rf'"{_MAKER}"[^>]*DataTransferOrigin="1"'.encode(), output.read_bytes()
    ):
        raise RowscoutError(
            f"{output} is from a terminal or another program, and may hold a record of work. "
            "Move it away, or choose another folder."
        )
    with ExitStack() as drafts:  # none takes its place until all are written
        for name, content in files.items():
            drafts.enter_context(replacing(output.with_name(name))).write_bytes(content)
    return {"prescription": len(maps.zones)}


def write_zip(output: Path, maps: Maps, options: MapOptions, marks: dict[str, bool]) -> dict[str, int]:
    files = _task_set(maps, options, marks)
    with replacing(output) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"TASKDATA/{name}", content)
    return {"prescription": len(maps.zones)}


def _task_set(maps: Maps, options: MapOptions, marks: dict[str, bool]) -> dict[str, bytes]:
    """The files, by name."""
    unit_name, unit = _unit(options)
    root = Element(
        "ISO11783_TaskData",
        VersionMajor="3",
        VersionMinor="3",
        ManagementSoftwareManufacturer=_MAKER,
        ManagementSoftwareVersion=version("rowscout"),
        DataTransferOrigin="1",  # the office
    )
    # Some terminals list tasks only under a customer and a farm.
    SubElement(root, "CTR", A="CTR1", B=_MAKER)
    SubElement(root, "FRM", A="FRM1", B=_MAKER, I="CTR1")
    scale = np.format_float_positional(1 / unit.steps, 9, trim="0")
    SubElement(root, "VPN", A="VPN1", B="0", C=scale, D="2", E=unit_name)
    warning = "".join(f"{mark.upper()} " for mark, value in marks.items() if value)
    grids = {}
    for number, index in enumerate(sorted({zone.block for zone in maps.zones}), 1):
        block, grid_name = maps.blocks[index], f"GRD{number:05d}"
        grid = _rasterised([zone for zone in maps.zones if zone.block == index], block.outline, unit)
        area_m2 = str(round(1e4 * (block.area_ha or 0)))
        field = SubElement(root, "PFD", A=f"PFD{number}", C=_name(block.name), D=area_m2, E="CTR1", F="FRM1")
        _add_boundary(field, block.outline)
        owners = {"C": "CTR1", "D": "FRM1", "E": f"PFD{number}"}
        task = SubElement(root, "TSK", owners, A=f"TSK{number}", B=_name(warning + block.name), G="1")
        zone = SubElement(task, "TZN", A="1", B="Rates")  # only says what the grid's values are
        SubElement(zone, "PDV", A=f"{unit.ddi:04X}", B="0", E="VPN1")
        rows, columns = grid.values.shape
        corner = map(_degrees, (grid.south, grid.west, grid.cell_lat, grid.cell_lon))
        size = {"E": str(columns), "F": str(rows), "G": grid_name, "H": str(grid.values.nbytes)}
        SubElement(task, "GRD", dict(zip("ABCD", corner, strict=True)) | size, I="2", J="1")
        grids[f"{grid_name}.bin"] = grid.values.tobytes()
    indent(root)
    return {TASK_FILE: tostring(root, "UTF-8", xml_declaration=True)} | grids


def _unit(options: MapOptions) -> tuple[str, RateUnit]:
    def key(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold().replace(" ", "")

    name = {key(each): each for each in RATE_UNITS}.get(key(options.rate_unit or ""))
    if name is None:
        raise RowscoutError(
            "A terminal must know whether the rates are volumes or weights. "
            f"Give the rate unit as one of: {', '.join(RATE_UNITS)}."
        )
    unit = RATE_UNITS[name]
    for rate in options.rates:
        steps = rate * unit.steps
        if steps > _MOST_STEPS or abs(round(steps) - steps) > _ROUNDING * steps:
            raise RowscoutError(
                f"ISOXML cannot hold {rate:g} {name}: it counts in steps of {1 / unit.steps:.3g} {name}, "
                f"up to {_MOST_STEPS / unit.steps:,.0f}. Check the rate and its unit."
            )
    return name, unit


def _rasterised(zones: Sequence[Zone], outline: shapely.Geometry, unit: RateUnit) -> _Grid:
    west, south, east, north = outline.bounds
    if east - west > 180:
        raise RowscoutError("An ISOXML grid cannot cross longitude 180°. Use a Shapefile.")
    north_m, east_m = metres_per_degree(south)
    cell_m = max(0.5, ((north - south) * north_m * (east - west) * east_m / _MOST_CELLS) ** 0.5)
    cell_lat, cell_lon = (round(cell_m / each, _DIGITS) for each in (north_m, east_m))
    south, west = round(south - cell_lat, _DIGITS), round(west - cell_lon, _DIGITS)
    shape = int((north - south) / cell_lat) + 2, int((east - west) / cell_lon) + 2
    values = np.zeros(shape, "<i4")
    shapes = [(zone.outline, round((zone.rate or 0) * unit.steps)) for zone in zones]
    for all_touched in (True, False):  # a cell takes the rate at its middle, or at a zone's rim the nearest
        transform = Affine(cell_lon, 0, west, 0, cell_lat, south)
        features.rasterize(shapes, out=values, transform=transform, all_touched=all_touched)
    return _Grid(south, west, cell_lat, cell_lon, values)


def _add_boundary(field: Element, outline: shapely.Geometry) -> None:
    """Version 3 gives a field one polygon, which may have several outer rings."""
    polygon = SubElement(field, "PLN", A="1")
    for part in shapely.get_parts(outline):
        for kind, ring in (("1", part.exterior), *(("2", hole) for hole in part.interiors)):
            line = SubElement(polygon, "LSG", A=kind)
            for lon, lat in ring.coords:
                SubElement(line, "PNT", A="2", C=_degrees(lat), D=_degrees(lon))


def _degrees(value: float) -> str:
    return f"{value:.{_DIGITS}f}"


def _name(text: str) -> str:
    """XML cannot hold control characters."""
    return "".join(filter(str.isprintable, text)).encode()[:_NAME_BYTES].decode(errors="ignore")
