"""Smooth lines on the plane, and places along and beside them."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import shapely
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ground_station.maps.plane import as_places, pairs

_STEP_M = 2.0
_HIGHEST_DEGREE = 16
_M_PER_DEGREE = 8.0  # a row bends no more often than this
_PARALLEL = math.cos(math.radians(25))


class Line:
    """A polyline that goes straight on beyond its ends. Offsets are positive to the left."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        self.along_m = np.concatenate([[0], np.cumsum(np.abs(points[1:] - points[:-1]))])
        self.length_m = float(self.along_m[-1])
        steps = np.concatenate([points[1:], points[-1:]]) - np.concatenate([points[:1], points[:-1]])
        self._tangents = steps / np.abs(steps)

    @classmethod
    def of_shape(cls, shape: shapely.LineString) -> "Line":
        shape = shapely.simplify(shape, 0.02)
        coarse = cls(as_places(shapely.get_coordinates(shape)))
        return coarse if len(coarse.points) == 2 else coarse.part(0, coarse.length_m)

    @classmethod
    def fitted(cls, points: np.ndarray, progress_m: np.ndarray, tolerance_m: float) -> "Line":
        """A least-squares Chebyshev curve, of the lowest degree that is within `tolerance_m` of the best."""
        low_m, high_m = progress_m.min(), progress_m.max()
        highest = max(1, min(_HIGHEST_DEGREE, int((high_m - low_m) / _M_PER_DEGREE), len(points) // 3))
        basis, triangle = np.linalg.qr(chebvander(2 * (progress_m - low_m) / (high_m - low_m) - 1, highest))
        amounts = basis.T @ (points - points[0])
        left_out = np.cumsum(np.abs(amounts[::-1]) ** 2)[::-1] / len(points)
        terms = max(2, int((left_out > tolerance_m**2).sum()))
        series = np.linalg.solve(triangle[:terms, :terms], amounts[:terms])
        steps = np.linspace(-1, 1, 2 if terms == 2 else math.ceil((high_m - low_m) / _STEP_M) + 1)
        return cls(points[0] + chebvander(steps, terms - 1) @ series)

    @cached_property
    def shape(self) -> shapely.LineString:
        return shapely.linestrings(pairs(self.points))

    @cached_property
    def _tree(self) -> cKDTree:
        return tree_of(self.points)

    def locate(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Metres along, and metres to the left."""
        nearest = 0 if len(self.points) == 2 else self._tree.query(pairs(places))[1]
        local = (places - self.points[nearest]) / self._tangents[nearest]
        return self.along_m[nearest] + local.real, local.imag

    def direction(self, along_m: np.ndarray | float) -> np.ndarray:
        tangents = np.interp(along_m, self.along_m, self._tangents)
        return tangents / np.abs(tangents)

    def at(self, along_m: np.ndarray | float, left_m: np.ndarray | float = 0.0) -> np.ndarray:
        within_m = np.minimum(np.maximum(along_m, 0), self.length_m)
        beyond = (along_m - within_m + 1j * left_m) * self.direction(within_m)
        return np.interp(within_m, self.along_m, self.points) + beyond

    def part(self, from_m: float, to_m: float, left_m: float = 0.0) -> "Line":
        count = 2 if len(self.points) == 2 else math.ceil(abs(to_m - from_m) / _STEP_M) + 1
        return Line(self.at(np.linspace(from_m, to_m, count), left_m))


class LinePoints:
    """Points at even steps along several lines, for finding what lies near what."""

    def __init__(self, lines: Sequence[Line], step_m: float, beyond_m: float = 0.0) -> None:
        alongs_m = [
            np.linspace(
                -beyond_m, line.length_m + beyond_m, math.ceil((line.length_m + 2 * beyond_m) / step_m) + 1
            )
            for line in lines
        ]
        both = list(zip(lines, alongs_m, strict=True))
        self.line = np.repeat(np.arange(len(lines)), [len(each) for each in alongs_m])
        self.places = np.concatenate([np.empty(0, complex), *(line.at(each) for line, each in both)])
        self.directions = np.concatenate(
            [np.empty(0, complex), *(line.direction(each) for line, each in both)]
        )
        self.tree = tree_of(self.places)

    def neighbours(self, radius_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pairs of samples on different lines, and whether their lines are parallel there."""
        first, second = self.tree.query_pairs(radius_m, output_type="ndarray").T
        apart = self.line[first] != self.line[second]
        first, second = first[apart], second[apart]
        return first, second, parallel(self.directions[first], self.directions[second])


def parallel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether unit directions are within 25° of parallel, whichever way they point."""
    return np.abs(dot(first, second)) > _PARALLEL


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.real * second.real + first.imag * second.imag


def tree_of(places: np.ndarray) -> cKDTree:
    return cKDTree(pairs(places), balanced_tree=False, compact_nodes=False)


def linked_groups(count: int, first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """The connected components of the graph with these links."""
    if not count:
        return []
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    labels = connected_components(links, directed=False)[1]
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
