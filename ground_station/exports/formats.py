"""The formats and layers that can be asked for. This imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from firmware_bridge.errors import RowscoutError

LOGGED_LAYERS = ("bunches", "coverage", "frames", "track", "lots")
MAPPED_LAYERS = (
    "blocks",
    "rows",
    "stretches",
    "gaps",
    "zones",
    "prescription",
    "hot_spots",
    "sites",
    "season",
)
BANDS = ("bunches_per_m", "area_cm2_per_m", "compactness", "tight_share", "zones", "change")


@dataclass(frozen=True)
class Format:
    name: str
    writer: str  # a module of this package, and its function
    layers: tuple[str, ...] = LOGGED_LAYERS + MAPPED_LAYERS
    holds_several: bool = False
    needs_places: bool = False  # programs that read it show nothing of a feature with no shape


class RateUnit(NamedTuple):
    """In the terms of the ISO 11783-11 data dictionary."""

    ddi: int
    steps: float  # of the DDI's resolution, in one of this unit


_ACRE_HA = 0.40468564224
_LITRE, _KILOGRAM = 10_000, 100  # a hectare. DDI 1 counts 0.01 mm³/m², and DDI 6 counts mg/m²
RATE_UNITS = {
    "L/ha": RateUnit(1, _LITRE),
    "mL/ha": RateUnit(1, _LITRE / 1000),
    "hL/ha": RateUnit(1, _LITRE * 100),
    "m3/ha": RateUnit(1, _LITRE * 1000),
    "US gal/ac": RateUnit(1, _LITRE * 3.785411784 / _ACRE_HA),
    "kg/ha": RateUnit(6, _KILOGRAM),
    "g/ha": RateUnit(6, _KILOGRAM / 1000),
    "t/ha": RateUnit(6, _KILOGRAM * 1000),
    "lb/ac": RateUnit(6, _KILOGRAM * 0.45359237 / _ACRE_HA),
}
TASK_FILE = "TASKDATA.XML"
TASK_LAYERS = ("prescription",)

_GEOJSON = Format("GeoJSON", "text:write_geojson")
_GEOTIFF = Format("GeoTIFF", "geotiff:write", BANDS, holds_several=True)
FORMATS = {
    ".gpkg": Format("GeoPackage", "gdal:write_geopackage", holds_several=True),
    ".geojson": _GEOJSON,
    ".json": _GEOJSON,
    ".csv": Format("CSV", "text:write_csv"),
    ".kml": Format("KML", "gdal:write_kml", needs_places=True),
    ".shp": Format("Shapefile", "gdal:write_shapefile"),
    ".zip": Format("Shapefile (zip)", "gdal:write_shapefile_zip"),
    ".tif": _GEOTIFF,
    ".tiff": _GEOTIFF,
    ".xml": Format("ISOXML", "isoxml:write_folder", TASK_LAYERS),
    ".isoxml.zip": Format("ISOXML (zip)", "isoxml:write_zip", TASK_LAYERS),
}


def choose_format(output: Path, layer: str | None) -> Format:
    suffixes = ["".join(output.suffixes[-count:]).lower() for count in (2, 1)]
    if output.name.upper() == "TASKDATA.ZIP":  # as other farm software names it
        suffixes = [".isoxml.zip"]
    form = next(filter(None, map(FORMATS.get, suffixes)), None)
    if form is None:
        raise RowscoutError(
            f"The format of {output} is unknown. End its name in one of: {', '.join(FORMATS)}."
        )
    if form is FORMATS[".xml"] and output.name != TASK_FILE:
        raise RowscoutError(f"A terminal looks for {TASK_FILE}, in capitals. Write TASKDATA/{TASK_FILE}.")
    if layer is not None and layer not in form.layers:
        raise RowscoutError(f"{form.name} has no layer {layer!r}. Use one of: {', '.join(form.layers)}.")
    return form
