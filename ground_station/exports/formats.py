"""The formats and layers that can be asked for. This imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

from firmware_bridge.errors import RowscoutError

LOGGED_LAYERS = ("bunches", "coverage", "frames", "track", "lots")
MAPPED_LAYERS = ("blocks", "rows", "stretches", "gaps", "zones", "prescription", "hot_spots", "sites")
BANDS = ("bunches_per_m", "area_cm2_per_m", "compactness", "tight_share", "zones", "change")


@dataclass(frozen=True)
class Format:
    name: str
    media_type: str
    writer: str  # a module of this package, and its function
    layers: tuple[str, ...] = LOGGED_LAYERS + MAPPED_LAYERS
    holds_several: bool = False


_GEOJSON = Format("GeoJSON", "application/geo+json", "text:write_geojson")
_GEOTIFF = Format("GeoTIFF", "image/tiff", "geotiff:write", BANDS, holds_several=True)
FORMATS = {
    ".gpkg": Format(
        "GeoPackage", "application/geopackage+sqlite3", "gdal:write_geopackage", holds_several=True
    ),
    ".geojson": _GEOJSON,
    ".json": _GEOJSON,
    ".csv": Format("CSV", "text/csv", "text:write_csv"),
    ".kml": Format("KML", "application/vnd.google-earth.kml+xml", "gdal:write_kml"),
    ".shp": Format("Shapefile", "application/vnd.shp", "gdal:write_shapefile"),
    ".zip": Format("Shapefile (zip)", "application/zip", "gdal:write_shapefile_zip"),
    ".tif": _GEOTIFF,
    ".tiff": _GEOTIFF,
}


def choose_format(output: Path, layer: str | None) -> Format:
    form = FORMATS.get(output.suffix.lower())
    if form is None:
        raise RowscoutError(
            f"The format of {output} is unknown. End its name in one of: {', '.join(FORMATS)}."
        )
    if layer is not None and layer not in form.layers:
        raise RowscoutError(f"{form.name} has no layer {layer!r}. Use one of: {', '.join(form.layers)}.")
    return form
