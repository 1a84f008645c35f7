"""A block seen from above, north up, in the units of a small SVG picture."""

import math

import numpy as np
import shapely

_SIZE, _MARGIN = 340, 22
_LABELS_APART = 17


class Sketch:
    def __init__(self, shapes: list[shapely.Geometry]) -> None:
        self._west, south, east, self._north = shapely.total_bounds(shapes)
        self._narrowing = math.cos(math.radians(south))
        width, height = (east - self._west) * self._narrowing, self._north - south
        self._scale = _SIZE / max(width, height, 1e-9)
        self._margin = (_SIZE - width * self._scale) / 2 + _MARGIN
        self.box = f"0 0 {_SIZE + 2 * _MARGIN} {height * self._scale + 2 * _MARGIN:.0f}"
        self._labelled: list[complex] = []

    def point(self, lon: float, lat: float) -> complex:
        x = (lon - self._west) * self._narrowing * self._scale + self._margin
        return complex(round(x, 1), round((self._north - lat) * self._scale + _MARGIN, 1))

    def path(self, shape: shapely.Geometry) -> str:
        lines = shapely.get_parts(shape.boundary if shape.area else shape)
        points = (
            (self.point(*corner) for corner in line.simplify(0.2 / self._scale).coords) for line in lines
        )
        return " ".join("M" + " ".join(f"{each.real:g},{each.imag:g}" for each in line) for line in points)

    def label_place(self, shape: shapely.Geometry) -> complex:
        """The pole of inaccessibility, where a label has most room."""
        return self.point(*shapely.maximum_inscribed_circle(shape, 2 / self._scale).coords[0])

    def before_start(self, line: shapely.Geometry) -> complex | None:
        """A place for a row's name, or None if a neighbour's is in the way."""
        start, end = self.point(*line.coords[0]), self.point(*line.coords[-1])
        place = start + complex(11 * np.exp(1j * np.angle(start - end)))
        if any(abs(place - other) < _LABELS_APART for other in self._labelled):
            return None
        self._labelled.append(place)
        return place
