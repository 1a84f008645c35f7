"""How places and numbers are written into the page. static/data.js reads them back."""

import base64
import math
import zlib

import numpy as np
import pyproj
import shapely

_MAX_LAT = 85.0


class Projection:
    """Mercator, in metres from an origin and true to scale there. Shapes stay right however far apart."""

    def __init__(self, lon: float, lat: float) -> None:
        self._project = pyproj.Proj(proj="merc", ellps="WGS84", lon_0=lon, lat_ts=min(abs(lat), _MAX_LAT))
        degree_m, self._north_m = self._project(lon + 1, np.clip(lat, -_MAX_LAT, _MAX_LAT))
        self.for_script = {"lon": lon, "north_m": self._north_m, "radius_m": math.degrees(degree_m)}

    def metres(self, lon: np.ndarray | float, lat: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """East and north."""
        east_m, north_m = self._project(lon, np.clip(lat, -_MAX_LAT, _MAX_LAT))
        return east_m, north_m - self._north_m

    def point(self, lon: float, lat: float) -> list[float]:
        return [round(float(each), 2) for each in self.metres(lon, lat)]

    def path(self, shape: shapely.Geometry) -> list[float]:
        """East, north, east, north, and so on."""
        return np.column_stack(self.metres(*shapely.get_coordinates(shape).T)).round(2).ravel().tolist()

    def rings(self, outline: shapely.Geometry) -> list[list[float]]:
        return [self.path(ring) for ring in shapely.get_rings(shapely.get_parts(outline))]


class Packer:
    """Packs columns of numbers, so that a million bunches take a few megabytes.

    Values are quantised, with 0 for unknown, then byte-shuffled and deflated.
    """

    def __init__(self) -> None:
        self._planes: list[bytes] = []
        self._size = 0

    def add(self, values: np.ndarray, step: float = 1) -> dict[str, float]:
        """Where the column lies, and how to read it."""
        steps = np.rint(np.asarray(values, float).ravel() / step)
        known = np.isfinite(steps)
        base = float(steps[known].min()) - 1 if known.any() else 0.0
        codes = np.where(known, steps - base, 0).clip(0, 2**52).astype("<u8")
        width = max(1, (int(codes.max(initial=0)).bit_length() + 7) // 8)
        column = {"at": self._size, "length": len(codes), "width": width, "base": base, "step": step}
        self._planes.append(codes.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes())
        self._size += width * len(codes)
        return column

    def text(self) -> str:
        return base64.b64encode(zlib.compress(b"".join(self._planes), 1)).decode()
