"""The blocks' surfaces as one GeoTIFF, on the grid of the finest."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
from rasterio import features, warp
from rasterio.transform import Affine, array_bounds

from firmware_bridge.errors import RowscoutError
from ground_station.exports.gdal import copy_into_place, scratch_file
from ground_station.maps import Maps, UtmGrid

NO_DATA = -9999.0
MAX_CELLS = 50_000_000

_Band = list[tuple[UtmGrid, np.ndarray]]


def write(output: Path, maps: Maps, layer: str | None, tags: dict[str, str]) -> dict[str, int]:
    """Returns the number of cells that hold a value, for each band."""
    bands = {name: band for name, band in _bands(maps).items() if layer is None or name.startswith(layer)}
    if not bands:
        missing = (
            "nothing to compare with: give --compare-with"
            if layer == "change"
            else f"no {layer or 'surface'} to draw"
        )
        raise RowscoutError(" ".join([f"There is {missing}.", *maps.notes_on("comparison", "zones")]))
    whole = _grid_over([grid for band in bands.values() for grid, _ in band])
    profile = {"height": whole.shape[0], "width": whole.shape[1], "count": len(bands), "dtype": "float32"}
    profile |= {"crs": f"EPSG:{whole.epsg}", "transform": _transform(whole), "nodata": NO_DATA}
    profile |= {"compress": "deflate", "tiled": True, "interleave": "band"}
    counts = {}
    with scratch_file(output, ".tif") as made:
        with rasterio.open(made, "w", driver="GTiff", **profile) as file:
            file.update_tags(**tags)
            for number, (name, band) in enumerate(bands.items(), 1):
                cells = _mosaic(whole, band)
                file.write(cells, number)
                file.set_band_description(number, name)
                counts[name] = int(np.count_nonzero(cells != NO_DATA))
        copy_into_place(made, output)
    return counts


def _bands(maps: Maps) -> dict[str, _Band]:
    bands: dict[str, _Band] = {}
    for index, block in enumerate(maps.blocks):
        if block.grid is None:
            continue
        changes = maps.comparison.surface_change.get(index, {}) if maps.comparison else {}
        surfaces = (
            block.surfaces
            | _zone_levels(maps, index, block.grid)
            | {f"change_{name}": cells for name, cells in changes.items()}
        )
        for name, cells in surfaces.items():
            bands.setdefault(name, []).append((block.grid, cells))
    return bands


def _zone_levels(maps: Maps, block: int, grid: UtmGrid) -> dict[str, np.ndarray]:
    outlines = [
        (warp.transform_geom("EPSG:4326", f"EPSG:{grid.epsg}", zone.outline), zone.level)
        for zone in maps.zones
        if zone.block == block
    ]
    if not outlines:
        return {}
    return {
        "zones": features.rasterize(outlines, grid.shape, np.nan, transform=_transform(grid), dtype="float32")
    }


def _transform(grid: UtmGrid) -> Affine:
    return Affine(grid.cell_m, 0, grid.west_m, 0, -grid.cell_m, grid.north_m)


def _part_of(whole: UtmGrid, grid: UtmGrid) -> tuple[int, int, int, int]:
    """The top, left, bottom and right cell edges of `whole` that enclose `grid`."""
    bounds = array_bounds(*grid.shape, _transform(grid))
    if grid.epsg != whole.epsg:
        bounds = warp.transform_bounds(f"EPSG:{grid.epsg}", f"EPSG:{whole.epsg}", *bounds)
    west, south, east, north = bounds
    top, bottom = (round((whole.north_m - y) / whole.cell_m, 6) for y in (north, south))
    left, right = (round((x - whole.west_m) / whole.cell_m, 6) for x in (west, east))
    return math.floor(top), math.floor(left), math.ceil(bottom), math.ceil(right)


def _shifted(grid: UtmGrid, top: int, left: int, bottom: int, right: int) -> UtmGrid:
    west_m, north_m = grid.west_m + left * grid.cell_m, grid.north_m - top * grid.cell_m
    return UtmGrid(grid.epsg, west_m, north_m, grid.cell_m, (bottom - top, right - left))


def _grid_over(grids: Sequence[UtmGrid]) -> UtmGrid:
    finest = min(grids, key=lambda grid: grid.cell_m)
    tops, lefts, bottoms, rights = zip(*(_part_of(finest, grid) for grid in set(grids)), strict=True)
    whole = _shifted(finest, min(tops), min(lefts), max(bottoms), max(rights))
    if math.prod(whole.shape) > MAX_CELLS:
        raise RowscoutError(
            f"The blocks lie too far apart for one GeoTIFF of {MAX_CELLS:,} cells. "
            "Export each farm's surveys to a file of its own."
        )
    return whole


def _mosaic(whole: UtmGrid, band: _Band) -> np.ndarray:
    cells = np.full(whole.shape, NO_DATA, np.float32)
    for grid, values in band:
        top, left, bottom, right = _part_of(whole, grid)
        part = _shifted(whole, top, left, bottom, right)
        moved = np.full(part.shape, np.nan, np.float32)
        warp.reproject(
            values,
            moved,
            src_transform=_transform(grid),
            src_crs=f"EPSG:{grid.epsg}",
            dst_transform=_transform(part),
            dst_crs=f"EPSG:{part.epsg}",
            src_nodata=np.nan,
        )
        np.copyto(cells[top:bottom, left:right], moved, where=~np.isnan(moved))
    return cells
