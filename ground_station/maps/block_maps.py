"""Each block's figures, surfaces, zones, hot spots, sites and yield."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from ground_station.maps.bins import COUNT, RATED, SAME_DATE_S, SEEN_M, SIZED, Bins, BinTotals, totals
from ground_station.maps.harvest import SiteSample, estimate, suggest_sites
from ground_station.maps.options import MapOptions
from ground_station.maps.patterns import find_hot_spots, find_zones
from ground_station.maps.plane import Plane, is_nowhere
from ground_station.maps.results import HotSpot, MappedBlock, Site, Zone
from ground_station.maps.rows.blocks import Plot, row_spacing_m
from ground_station.maps.rows.finding import USUAL_SPACING_M
from ground_station.maps.surfaces import BlockRaster, KernelSmoother, surveyed_cells

_WIDEST_BRIDGE_M = 13.0  # between surveyed rows, that a surface spans


class BlockMapper:
    """Maps one block after another, and collects their zones, hot spots and sites."""

    def __init__(
        self, bins: Bins, current: BinTotals, earlier: BinTotals | None, options: MapOptions, plane: Plane
    ) -> None:
        self._bins, self._options, self._plane = bins, options, plane
        self._current, self._earlier = current, earlier
        self._doubted_runs = bins.runs(current.doubt > 0)
        self.blocks: list[MappedBlock] = []
        self.zones: list[Zone] = []
        self.hot_spots: list[HotSpot] = []
        self.earlier_hot_spots: list[HotSpot] = []
        self.sites: list[Site] = []
        self.changes: dict[int, dict[str, np.ndarray]] = {}
        self.mixed_dates: list[str] = []
        self.zone_of_bin = np.full(len(bins), -1, np.int32)

    def add(
        self,
        plot: Plot,
        part: slice,
        samples: Sequence[SiteSample],
        gap_m: float,
        doubted_m: float,
        doubt: str | None,
    ) -> None:
        bins, current, options, plane = self._bins, self._current, self._options, self._plane
        index, name, raster = len(self.blocks), plot.name or "", None
        if not is_nowhere(plot.outline):
            raster = BlockRaster.around(plot.outline, self._doubted_ground(plot, part))
        seen, sums, given = current.seen[part], current.sums[:, part], plot.rows[0].given
        first_zone = len(self.zones)
        surfaces = self._draw(index, plot, part, raster) if raster and seen.any() else {}
        if (
            seen.any()
            and np.mean(np.nanmax(current.utc_s[part]) - current.utc_s[part][seen] > SAME_DATE_S) > 0.05
        ):
            self.mixed_dates.append(name)
        self.sites += suggest_sites(bins, current, part, options.sites, plane, len(self.sites) + 1)

        row_m = float(bins.lengths_m[part].sum())
        spacing_m = plot.spacing_m if given and plot.spacing_m else options.row_spacing_m or plot.spacing_m
        rows_each = max(1, round(plot.spacing_m / spacing_m)) if plot.spacing_m and spacing_m else 1
        area_m2 = plot.outline.area if plot.outline_given else spacing_m and rows_each * row_m * spacing_m
        whole_m = (
            row_m if given else plot.outline.area / spacing_m if plot.outline_given and spacing_m else None
        )
        self.blocks.append(
            MappedBlock(
                name=name,
                outline=plane.on_earth(plot.outline),
                rows_given=given,
                area_ha=area_m2 and area_m2 / 1e4,
                row_spacing_m=spacing_m,
                vine_spacing_m=options.vine_spacing_of(name),
                rows=len(plot.rows),
                row_m=row_m,
                seen_m=float(sums[SEEN_M].sum(dtype=float)),
                doubted_m=doubted_m,
                doubt=doubt,
                bunches=float(sums[COUNT].sum(dtype=float)) if seen.any() else None,
                rated=float(sums[RATED].sum(dtype=float)),
                **totals(sums, bool(sums[SIZED].any())),
                gap_m=gap_m if seen.any() else None,
                grid=raster.grid(plane) if raster else None,
                surfaces=surfaces,
                harvest=estimate(samples, bins, current, part, rows_each, spacing_m, whole_m),
            )
        )
        self._weigh_zones(first_zone, part, rows_each)

    def _weigh_zones(self, first_zone: int, part: slice, rows_each: int) -> None:
        """Share the block's tonnes among its zones, by each one's length of row times its crop."""
        harvest, zones = self.blocks[-1].harvest, self.zones[first_zone:]
        if not (zones and harvest and harvest.tonnes and harvest.tonnes_by):
            return
        lengths_m, zone = self._bins.lengths_m[part], self.zone_of_bin[part] - first_zone
        crops = np.bincount(zone[zone >= 0], lengths_m[zone >= 0], len(zones))
        crops *= [getattr(each, harvest.tonnes_by) or 0 for each in zones]
        share = min(rows_each * lengths_m[(zone >= 0) | self._current.seen[part]].sum() / harvest.row_m, 1)
        tonnes = harvest.tonnes[0] * share * crops / crops.sum()
        self.zones[first_zone:] = [
            replace(each, tonnes=t) for each, t in zip(zones, tonnes.tolist(), strict=True)
        ]

    def _doubted_ground(self, plot: Plot, part: slice) -> np.ndarray:
        """Strips as wide as a row, and a little wider so that neighbours join."""
        starts, ends = self._doubted_runs
        inside = (part.start <= starts) & (starts < part.stop)
        strips = self._bins.shapes(starts[inside], ends[inside])
        return shapely.buffer(strips, 0.55 * self._row_width_m(plot), cap_style="flat")

    def _row_width_m(self, plot: Plot) -> float:
        return min(plot.spacing_m or self._options.row_spacing_m or USUAL_SPACING_M, _WIDEST_BRIDGE_M)

    def _draw(self, index: int, plot: Plot, part: slice, raster: BlockRaster) -> dict[str, np.ndarray]:
        smoother = self._smoother(self._current, plot, part, raster)
        surfaces = smoother.surfaces(smoother.widths_m)
        zones, zone_of_cell = find_zones(index, smoother, surfaces, self._options, self._plane)
        self.zone_of_bin[part] = np.where(zone_of_cell < 0, -1, zone_of_cell + len(self.zones)).ravel()[
            smoother.cells
        ]
        self.zones += zones
        self.hot_spots += find_hot_spots(index, smoother, self._bins, part, self._plane)
        if self._earlier is not None and self._earlier.seen[part].any():
            earlier = self._smoother(self._earlier, plot, part, raster)
            self.earlier_hot_spots += find_hot_spots(index, earlier, self._bins, part, self._plane)
            before = earlier.surfaces(smoother.widths_m)
            self.changes[index] = {name: surfaces[name] - before[name] for name in surfaces if name in before}
        return surfaces

    def _smoother(self, tally: BinTotals, plot: Plot, part: slice, raster: BlockRaster) -> KernelSmoother:
        """A smoother that bridges rows skipped in a pattern, such as every second one, and no others."""
        row, seen, places = (
            self._bins.row[part] - self._bins.row[part.start],
            tally.seen[part],
            self._bins.places[part],
        )
        driven = np.bincount(row, seen | (tally.doubt[part] > 0)) > 0
        spacing_m = row_spacing_m([plot.rows[index] for index in np.flatnonzero(driven)])
        if spacing_m is None or spacing_m > _WIDEST_BRIDGE_M or driven.sum() < min(3, len(driven)):
            spacing_m = self._row_width_m(plot)
        mask = surveyed_cells(raster, places[driven[row]], seen[driven[row]], spacing_m)
        return KernelSmoother(raster, raster.cells(places), tally.sums[:, part], mask, spacing_m)
