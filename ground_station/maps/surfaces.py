"""Surfaces between the rows: Gaussian kernel regression on a grid, its width chosen by cross-validation."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely

from ground_station.maps.bins import AREA, COUNT, RATED, RATING, SEEN_M, SIZED, measures
from ground_station.maps.plane import Plane, pairs
from ground_station.maps.results import UtmGrid
from ground_station.maps.rows.lines import tree_of

_MOST_CELLS = 300_000
_SMALL_BLOCK_CELLS = 20_000
_WIDTHS_M = (2.0, 3.0, 4.5, 7.0, 10.0)  # standard deviations
_LEAST_RATED = 2.0  # bunches within the kernel, for a mean compactness
_VINE_M = 2.0
_OVERHANG = 3  # cells by which polygons are grown past the outline, to be cut back to it
# For each measure, the sums whose ratio it is, or nearly.
_RATIOS = {"bunches_per_m": (COUNT, SEEN_M), "area_cm2_per_m": (AREA, SEEN_M), "compactness": (RATING, RATED)}


@dataclass(frozen=True)
class BlockRaster:
    """A block's grid, on the plane."""

    outline: shapely.Geometry
    corner: complex  # north-west
    cell_m: float
    shape: tuple[int, int]

    @classmethod
    def around(cls, outline: shapely.Geometry, blank: np.ndarray) -> "BlockRaster":
        """Nothing is drawn on the `blank` polygons."""
        west, south, east, north = outline.bounds
        area_m2 = (east - west) * (north - south)
        cell_m = 0.5 if area_m2 < _SMALL_BLOCK_CELLS / 4 else float(np.ceil((area_m2 / _MOST_CELLS) ** 0.5))
        corner = complex(np.floor(west / cell_m), np.ceil(north / cell_m)) * cell_m
        return cls(
            outline.difference(shapely.union_all(blank)) if len(blank) else outline,
            corner,
            cell_m,
            (int((corner.imag - south) / cell_m) + 1, int((east - corner.real) / cell_m) + 1),
        )

    def grid(self, plane: Plane) -> UtmGrid:
        epsg, corner = plane.utm(self.corner)
        return UtmGrid(epsg, corner.real, corner.imag, self.cell_m, self.shape)

    def cells(self, places: np.ndarray) -> np.ndarray:
        """The flat index of the cell that holds each place."""
        local = (places - self.corner) / self.cell_m
        return np.ravel_multi_index(((-local.imag).astype(int), local.real.astype(int)), self.shape, "clip")

    def centres(self) -> np.ndarray:
        down, across = np.ogrid[: self.shape[0], : self.shape[1]]
        return self.corner + self.cell_m * (across + 0.5 - 1j * (down + 0.5))

    @cached_property
    def inside(self) -> np.ndarray:
        centres, outline = self.centres(), copy(self.outline)  # threads must not share a prepared shape
        shapely.prepare(outline)
        return shapely.contains_xy(outline, centres.real, centres.imag)

    def outlines(self, labels: np.ndarray) -> dict[int, shapely.Geometry]:
        """The polygon of each label above 0. They share straightened edges, and end on the outline."""
        from rasterio.features import shapes  # slow to load, and not needed by every command

        labels, inside = np.pad(labels, _OVERHANG).astype(np.uint16), np.pad(self.inside, _OVERHANG)
        for _ in range(_OVERHANG):
            labels = np.where(inside | (labels > 0), labels, cv2.dilate(labels, np.ones((3, 3), np.uint8)))
        found = list(shapes(labels, labels > 0))
        if not found:
            return {}
        stepped = shapely.segmentize([shapely.geometry.shape(shape) for shape, _ in found], 1)
        scale, corner = np.array([self.cell_m, -self.cell_m]), pairs(np.array(self.corner))
        straightened = shapely.coverage_simplify(stepped, 1.5)
        parts = shapely.transform(straightened, lambda cells: corner + scale * (cells - _OVERHANG))
        parts, sources = shapely.get_parts(shapely.intersection(parts, self.outline), return_index=True)
        real = shapely.area(parts) > self.cell_m**2 / 4
        parts, owners = (
            shapely.orient_polygons(parts[real]),
            np.array([int(each[1]) for each in found])[sources[real]],
        )
        gathered = {label: parts[owners == label] for label in np.unique(owners).tolist()}
        return {
            label: each[0] if len(each) == 1 else shapely.multipolygons(each)
            for label, each in gathered.items()
        }


class KernelSmoother:
    """Nadaraya-Watson smoothing of one date's sums over a block's grid."""

    def __init__(
        self, raster: BlockRaster, cells: np.ndarray, sums: np.ndarray, mask: np.ndarray, spacing_m: float
    ) -> None:
        self.raster, self.cells, self.sums, self.mask = raster, cells, sums, mask
        self.has_sizes = bool(sums[SIZED].any())
        self.least_width_m = max(0.75 * spacing_m, raster.cell_m)
        self._laid = [
            np.bincount(cells, each, mask.size).reshape(mask.shape).astype(np.float32) for each in sums
        ]

    @cached_property
    def widths_m(self) -> dict[str, float]:
        """For each measure, the kernel that best predicts every vine from the rest."""
        widths_m = [each for each in _WIDTHS_M if each >= self.least_width_m] or [self.least_width_m]
        factor = max(1, round(_VINE_M / self.raster.cell_m))
        best = {}
        for name, kinds in _RATIOS.items():
            top, bottom = (_pooled(self._laid[kind], factor) for kind in kinds)
            inside, errors = bottom > 0, []
            for width_m in widths_m:
                tops, bottoms = (
                    (_spread(each, width_m / self.raster.cell_m / factor) - each)[inside]
                    for each in (top, bottom)
                )
                predicted = tops / np.maximum(bottoms, 1e-3) * bottom[inside]
                errors.append(((top[inside] - predicted) ** 2 / bottom[inside]).sum())
            best[name] = widths_m[int(np.argmin(errors))]
        return best | {"tight_share": best["compactness"]}

    def spread(self, kind: int, width_m: float) -> np.ndarray:
        """The sum around each cell, where the cell itself weighs 1."""
        return _spread(self._laid[kind], width_m / self.raster.cell_m)

    def surfaces(self, widths_m: dict[str, float]) -> dict[str, np.ndarray]:
        found = {}
        for width_m in set(widths_m.values()):
            spread = np.array([self.spread(kind, width_m) for kind in range(len(self._laid))])
            for name, values in measures(spread, self.has_sizes, _LEAST_RATED).items():
                if widths_m[name] == width_m:
                    found[name] = np.where(self.mask, values, np.nan).astype(np.float32)
        return {name: found[name] for name in widths_m if np.isfinite(found[name]).any()}

    def scatter(self, top: int, bottom: int) -> float:
        """The variance of a ratio of sums for one unit of the lower, from steps between vines."""
        starts = np.arange(0, self.sums.shape[1], 8)
        tops, bottoms = (np.add.reduceat(self.sums[kind], starts) for kind in (top, bottom))
        ratios, bottoms = tops[bottoms > 0] / bottoms[bottoms > 0], bottoms[bottoms > 0]
        if len(ratios) < 2:
            return np.inf
        return float(np.mean(np.diff(ratios) ** 2 / (1 / bottoms[1:] + 1 / bottoms[:-1])))

    def noise(self, name: str) -> float:
        """The standard deviation that a surface would have if the block were uniform."""
        top, bottom = _RATIOS[name]
        around, squared = (self.spread(bottom, self.widths_m[name] / root)[self.mask] for root in (1, 2**0.5))
        known = around > 0
        return float(np.sqrt(self.scatter(top, bottom) * np.median(squared[known] / around[known] ** 2)))


def surveyed_cells(raster: BlockRaster, places: np.ndarray, seen: np.ndarray, spacing_m: float) -> np.ndarray:
    """The cells of the outline whose nearest bit of row is close, and was seen."""
    centres, mask = raster.centres(), raster.inside.copy()
    reach_m = max(float(np.hypot(0.65 * spacing_m, 0.4)), 0.75 * raster.cell_m)
    nearest = tree_of(places[::3]).query(pairs(centres[mask]), distance_upper_bound=reach_m)[1]
    mask[mask] = np.append(seen[::3], False)[nearest]
    return mask


def _spread(values: np.ndarray, width_cells: float) -> np.ndarray:
    kernel = np.exp(
        -0.5 * (np.arange(-int(3 * width_cells) - 1, int(3 * width_cells) + 2) / width_cells) ** 2
    )
    return cv2.sepFilter2D(values, -1, kernel, kernel, borderType=cv2.BORDER_CONSTANT)


def _pooled(values: np.ndarray, factor: int) -> np.ndarray:
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], factor), axis)
    return values
