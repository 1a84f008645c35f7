"""Mercator, in metres that are true at the origin. Shapes stay right however far apart the farms lie."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from edge.placing import metres_per_degree

_MAX_LAT = 85.0


@dataclass(frozen=True)
class Projection:
    lon: float
    stretched_lat: float  # Mercator's ordinate of the origin, in radians
    east_m_per_deg: float
    north_m_per_rad: float

    @classmethod
    def about(cls, lon: float, lat: float) -> "Projection":
        north_scale, east_scale = metres_per_degree(lat)
        return cls(
            lon, float(_stretched(lat)), east_scale, math.degrees(north_scale) * math.cos(math.radians(lat))
        )

    def metres(self, lon: np.ndarray | float, lat: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """East and north."""
        east_deg = (np.asarray(lon, float) - self.lon + 180) % 360 - 180
        return east_deg * self.east_m_per_deg, (_stretched(lat) - self.stretched_lat) * self.north_m_per_rad

    def point(self, lon: float, lat: float) -> list[float]:
        return [round(float(each), 2) for each in self.metres(lon, lat)]

    def path(self, shape: shapely.Geometry) -> list[float]:
        """East, north, east, north, and so on."""
        return np.column_stack(self.metres(*shapely.get_coordinates(shape).T)).round(2).ravel().tolist()

    def rings(self, outline: shapely.Geometry) -> list[list[float]]:
        return [self.path(ring) for ring in shapely.get_rings(shapely.get_parts(outline))]


def _stretched(lat: np.ndarray | float) -> np.ndarray:
    return np.arcsinh(np.tan(np.radians(np.clip(lat, -_MAX_LAT, _MAX_LAT))))
