"""A block of several rows with a planted pattern, and every bunch in it.

Places are metres `along` the first row from its start, and `across` to its right.
"""

import csv
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from edge.files import replacing
from ground_station.simulator.receiver import degree_lengths_m

Pattern = Literal["bands", "patches", "uniform"]
_STEP_M = 0.25
_PATCH_WAVES = 6


@dataclass(frozen=True)
class TrueFruit:
    """Every bunch of a block, in order of row and along each."""

    row: np.ndarray
    along_m: np.ndarray
    compactness: np.ndarray
    width_cm: np.ndarray
    length_cm: np.ndarray
    weight_kg: np.ndarray


@dataclass(frozen=True)
class Block:
    seed: int = 1000  # seeds below 1000 are for tuning
    name: str = "Simulated block"
    rows: int = 6
    length_m: float = 24.0
    row_spacing_m: float = 2.5
    pattern: Pattern = "bands"
    patch_m: float = 60.0  # about the width of a patch
    bunches_per_m: tuple[float, ...] = (2.0, 4.0, 6.0)  # in each zone
    regularity: float = 4.0  # of the steps between bunches, as a gamma shape. 1 scatters them at random
    gaps: tuple[tuple[int, float, float], ...] = ((1, 17.0, 22.0),)  # row, from, to
    tight_patches: tuple[tuple[float, float, float], ...] = ((18.0, 10.0, 4.5),)  # along, across, radius
    ripening: float = 0.0  # added to every rating; it also swells each bunch by a tenth of that
    radius_m: float = math.inf  # of the first row, which curves to the left
    heading_deg: float = 20.0
    lat: float = 38.53
    lon: float = -121.79

    def plane_m(self, along_m: np.ndarray, across_m: np.ndarray) -> np.ndarray:
        """Places as complex numbers, north + i east, so that an angle is a bearing."""
        if math.isinf(self.radius_m):
            straight = along_m + 1j * across_m
        else:
            straight = 1j * (
                (self.radius_m + across_m) * np.exp(-1j * along_m / self.radius_m) - self.radius_m
            )
        return straight * np.exp(1j * math.radians(self.heading_deg))

    def lon_lat(self, plane_m: np.ndarray) -> np.ndarray:
        north_m, east_m = degree_lengths_m(self.lat)
        lon = (self.lon + plane_m.imag / east_m + 180) % 360 - 180
        return np.stack([lon, self.lat + plane_m.real / north_m], axis=-1)

    def along_across(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        north_m, east_m = degree_lengths_m(self.lat)
        plane_m = (lat - self.lat) * north_m + 1j * ((lon - self.lon + 180) % 360 - 180) * east_m
        straight = plane_m * np.exp(-1j * math.radians(self.heading_deg))
        if math.isinf(self.radius_m):
            return straight.real, straight.imag
        from_centre = straight / 1j + self.radius_m
        return -np.angle(from_centre) * self.radius_m, np.abs(from_centre) - self.radius_m

    def zone(self, along_m: np.ndarray, across_m: np.ndarray) -> np.ndarray:
        """The index in `bunches_per_m`. The zones are equal in area."""
        return np.searchsorted(self._zone_limits, self._vigour(along_m, across_m))

    def is_tight(self, along_m: np.ndarray, across_m: np.ndarray) -> np.ndarray:
        inside = np.zeros(np.shape(along_m), bool)
        for along, across, radius_m in self.tight_patches:
            inside |= np.hypot(along_m - along, across_m - across) < radius_m
        return inside

    @cached_property
    def fruit(self) -> TrueFruit:
        rng = np.random.default_rng([self.seed, 10])
        places_m = [self._hang(rng, row) for row in range(self.rows)]
        row, along_m = np.repeat(np.arange(self.rows), [len(each) for each in places_m]), np.hstack(places_m)
        tight = self.is_tight(along_m, row * self.row_spacing_m)
        compactness = np.clip(rng.normal(np.where(tight, 7.6, 4.6), 1.0) + self.ripening, 1, 9)
        width_cm = rng.uniform(7, 11, len(row)) * (1 + self.ripening / 10)
        length_cm = width_cm * rng.uniform(1.35, 1.95, len(row))
        weight_kg = 1.2e-4 * width_cm**2 * length_cm * rng.lognormal(0, 0.15, len(row))
        return TrueFruit(row, along_m, compactness, width_cm, length_cm, weight_kg)

    def write_rows(self, path: Path) -> Path:
        """Write the rows as a grower's GeoJSON file."""
        along_m = np.linspace(0, self.length_m, 2 if math.isinf(self.radius_m) else 40)
        lines = (
            self.lon_lat(self.plane_m(along_m, np.array(row * self.row_spacing_m)))
            for row in range(self.rows)
        )
        features = [
            {
                "type": "Feature",
                "properties": {"block": self.name, "row": number},
                "geometry": {"type": "LineString", "coordinates": line.tolist()},
            }
            for number, line in enumerate(lines, 1)
        ]
        path.write_bytes(msgspec.json.encode({"type": "FeatureCollection", "features": features}))
        return path

    def write_counts(self, path: Path, sites: list[tuple[float, float, float]]) -> Path:
        """What someone who picked and weighed each site (longitude, latitude, length) would write down."""
        with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            sheet = csv.writer(file)
            sheet.writerow(["site", "lat", "lon", "length_m", "bunches", "weight_kg"])
            for number, (lon, lat, length_m) in enumerate(sites, 1):
                along_m, across_m = self.along_across(np.array(lon), np.array(lat))
                picked = self.fruit.row == np.rint(across_m / self.row_spacing_m)
                picked &= np.abs(self.fruit.along_m - along_m) * (1 + across_m / self.radius_m) < length_m / 2
                weight_kg = round(self.fruit.weight_kg[picked].sum(), 2)
                sheet.writerow([number, f"{lat:.7f}", f"{lon:.7f}", length_m, picked.sum(), weight_kg])
        return path

    def _hang(self, rng: np.random.Generator, row: int) -> np.ndarray:
        edges_m = np.linspace(0, self.length_m, math.ceil(self.length_m / _STEP_M) + 1)
        across_m = np.array(row * self.row_spacing_m)
        per_m = np.take(self.bunches_per_m, self.zone(edges_m[1:], across_m)) * (1 + across_m / self.radius_m)
        expected = np.append(0, np.cumsum(per_m * np.diff(edges_m)))
        counts = np.cumsum(rng.gamma(self.regularity, 1 / self.regularity, int(1.5 * expected[-1]) + 30))
        along_m = np.interp(counts[counts < expected[-1]], expected, edges_m)
        for gap_row, from_m, to_m in self.gaps:
            if gap_row == row:
                along_m = along_m[(along_m < from_m) | (along_m > to_m)]
        return along_m

    def _vigour(self, along_m: np.ndarray, across_m: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng([self.seed, 11])
        if self.pattern == "bands":
            return along_m + rng.uniform(-0.5, 0.5) * across_m
        bearings, phases = rng.uniform(0, 2 * np.pi, (2, _PATCH_WAVES))
        per_m = np.pi / self.patch_m * rng.uniform(0.5, 1.2, _PATCH_WAVES)
        ahead_m = np.multiply.outer(along_m, np.cos(bearings)) + np.multiply.outer(across_m, np.sin(bearings))
        return np.sin(ahead_m * per_m + phases).sum(axis=-1)

    @cached_property
    def _zone_limits(self) -> np.ndarray:
        zones = len(self.bunches_per_m)
        if self.pattern == "uniform":
            return np.full(zones // 2, -np.inf)
        along, across = np.meshgrid(*np.linspace((0, 0), (self.length_m, self.rows - 1), 100).T)
        return np.quantile(self._vigour(along, across * self.row_spacing_m), np.arange(1, zones) / zones)
