"""Metres for any set of vineyards. A place on the plane is a complex number, east + i north."""

from collections.abc import Sequence

import numpy as np
import pyproj
import shapely

_REGION_M = 150_000  # surveys this close share a UTM zone
_FARTHEST_M = 1_000_000  # beyond it, a place is a receiver's fault
_REGION_STEP_M = 10_000_000
NOWHERE = -_REGION_STEP_M + 0j  # around here lie rows whose place on Earth is unknown
_EARTH = pyproj.Geod(ellps="WGS84")


def pairs(places: np.ndarray) -> np.ndarray:
    return np.stack([places.real, places.imag], axis=-1)


def as_places(coordinates: np.ndarray) -> np.ndarray:
    return coordinates[..., 0] + 1j * coordinates[..., 1]


def is_nowhere(shapes: shapely.Geometry | np.ndarray) -> np.ndarray:
    return shapely.bounds(shapes)[..., 0] < NOWHERE.real / 2


class Plane:
    """The UTM zones of the surveyed regions, laid side by side, far apart."""

    def __init__(self, lon_lats: Sequence[tuple[float, float]]) -> None:
        self._centres: list[tuple[float, float]] = []
        for lon, lat in lon_lats:
            if self.region(lon, lat) is None:
                self._centres.append((lon, lat))
        self._epsgs = [
            (32601 if lat >= 0 else 32701) + int((lon + 180) % 360 // 6) for lon, lat in self._centres
        ]
        self._projections = [pyproj.Transformer.from_crs(4326, epsg, always_xy=True) for epsg in self._epsgs]

    def region(self, lon: float, lat: float) -> int | None:
        distances_m = [_EARTH.inv(lon, lat, *centre)[2] for centre in self._centres]
        return int(np.argmin(distances_m)) if min(distances_m, default=np.inf) <= _REGION_M else None

    def project(self, lon: np.ndarray, lat: np.ndarray, region: int) -> np.ndarray:
        east_m, north_m = self._projections[region].transform(lon, lat)
        centre_east_m, centre_north_m = self._projections[region].transform(*self._centres[region])
        near = np.hypot(east_m - centre_east_m, north_m - centre_north_m) < _FARTHEST_M
        return np.where(near, east_m + region * _REGION_STEP_M, np.nan) + 1j * np.where(near, north_m, np.nan)

    def utm(self, place: complex) -> tuple[int, complex]:
        """The EPSG code of a place's zone, and the place in that zone."""
        region = round(place.real / _REGION_STEP_M)
        return self._epsgs[region], place - region * _REGION_STEP_M

    def lon_lat(self, places: np.ndarray) -> np.ndarray:
        regions = np.rint(places.real / _REGION_STEP_M)
        found = np.full((*places.shape, 2), np.nan)
        for region, projection in enumerate(self._projections):
            inside = places[regions == region] - region * _REGION_STEP_M
            both = projection.transform(inside.real, inside.imag, direction="INVERSE")
            found[regions == region] = np.column_stack(both)
        return found

    def on_earth(self, shapes: shapely.Geometry | np.ndarray) -> shapely.Geometry | np.ndarray:
        """None for a shape that is nowhere."""
        placed = np.where(is_nowhere(shapes), np.array(None), np.array(shapes, object))[()]
        return shapely.transform(placed, lambda coordinates: self.lon_lat(as_places(coordinates)))
