"""Which box is which bunch: Kalman filters on position and parallax, and greedy matching.

Points, shifts and sizes are complex numbers: x + iy, or width + i·height, in pixels of the frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_EDGE_SHARE = 0.008  # of the frame: a box this close to the edge may go on beyond it
_BOX_JITTER = 0.13  # of a box's size: how far its centre strays from frame to frame
_PARALLAX_SPREAD = 0.18  # before it is measured; wide enough to follow a bunch in the row behind
_SHIFT_ERROR = 0.04  # of the travel: the picture's peak follows one depth, then another
_MOST_ALIKE = 4.0  # sightings that are worth only one
_GATE = 14.0  # twice the negative logarithm of a pair's likelihood; past it, a box starts a new track
_SIZE_SPREAD = 0.4  # of the logarithm of a box's width or height
_WORST_MISFIT = 5.0  # a leaf can halve a box, so size alone never parts it from its track


class Box(NamedTuple):
    """One that the frame's edge cuts is extended to the size of a typical bunch."""

    centre: complex
    size: complex
    cut: bool
    bulk: float  # its area over a typical bunch's, up to 1


def complete_boxes(corners: np.ndarray, frame: complex, typical: complex) -> list[Box]:
    shapes = []
    for x0, y0, x1, y1 in corners.tolist():  # for a dozen boxes, this is quicker than array arithmetic
        x, width, cut_x = _completed(x0, x1, frame.real, typical.real)
        y, height, cut_y = _completed(y0, y1, frame.imag, typical.imag)
        shapes.append((complex(x, y), complex(width, height), cut_x or cut_y))
    typical_area = area(typical) or max((area(size) for _, size, _ in shapes), default=1)
    return [Box(centre, size, cut, min(area(size) / typical_area, 1.0)) for centre, size, cut in shapes]


def _completed(low: float, high: float, limit: float, typical: float) -> tuple[float, float, bool]:
    """The middle and length of one side of a box, and whether the frame cuts it."""
    length = max(high - low, 1)
    if _EDGE_SHARE * limit < low and high < (1 - _EDGE_SHARE) * limit:
        return (low + high) / 2, length, False
    length = max(length, typical)
    return high - length / 2 if low <= _EDGE_SHARE * limit else low + length / 2, length, True


@dataclass(slots=True)
class BoxFilter:
    """A Kalman filter on a box's centre and its parallax, stepped by the odometer instead of the clock."""

    id: int
    centre: complex
    size: complex
    place: complex  # the odometer's, at which `centre` holds
    variance: float  # of the centre
    parallax: float = 1.0  # its shift over the near row's: about 0.5 at twice the distance
    parallax_variance: float = _PARALLAX_SPREAD**2
    covariance: complex = 0j

    @classmethod
    def start(cls, track_id: int, box: Box, place: complex) -> "BoxFilter":
        variance = _BOX_JITTER**2 * area(box.size) * (4 if box.cut else 1)
        return cls(track_id, box.centre, box.size, place, variance)

    def centre_at(self, place: complex) -> complex:
        return self.centre + self.parallax * (place - self.place)

    def variance_at(self, place: complex) -> float:
        travel = place - self.place
        spread = (self.parallax_variance + _SHIFT_ERROR**2) * abs(travel) ** 2
        return self.variance + spread + 2 * dot(self.covariance, travel)

    def observe(self, place: complex, box: Box) -> None:
        travel, change = place - self.place, box.size - self.size
        variance = self.variance_at(place)
        covariance = self.covariance + self.parallax_variance * travel
        # A box that shrinks behind a leaf, or swallows a neighbour, has a centre that is off by half as much.
        noise = _BOX_JITTER**2 * area(self.size) * (2 if box.cut else 1) + abs(change) ** 2 / 8
        # Views from nearly one place err alike, so a high frame rate must not make the filter surer.
        total = variance + noise * min(max(abs(self.size) / max(abs(travel), 1), 1), _MOST_ALIKE)
        expected = self.centre_at(place)
        self.centre = expected + (box.centre - expected) * variance / total
        self.parallax = max(self.parallax + dot(covariance, box.centre - expected) / total, 0.05)
        self.parallax_variance -= abs(covariance) ** 2 / total
        self.covariance = covariance * (1 - variance / total)
        self.variance = variance * (1 - variance / total)
        self.size += change * (0.1 if box.cut else 0.15 + 0.35 * min(abs(travel) / abs(self.size), 1.0))
        self.place = place


def match(
    filters: list[BoxFilter], boxes: list[Box], place: complex, direction: complex
) -> dict[int, BoxFilter]:
    """Each box's filter, by the box's index. Pairs are taken greedily from the likeliest."""
    if not (filters and boxes):
        return {}
    # Arrays are filters × boxes, and are turned so that the real part lies along the direction of travel.
    state = [(each.centre_at(place), each.size, each.variance_at(place)) for each in filters]
    centres, sizes, variance = np.array(state).T[..., None]
    box_centres, box_sizes, cut, _ = np.array(boxes).T
    turn = direction.conjugate()
    offsets, change = (box_centres - centres) * turn, (box_sizes - sizes) * turn
    jitter = _BOX_JITTER**2 * sizes.real * sizes.imag * (1 + cut.real)
    along = jitter + variance.real + change.real**2 / 12
    across = 1.5 * jitter + change.imag**2 / 12
    stretch = np.log(box_sizes.real / sizes.real) ** 2 + np.log(box_sizes.imag / sizes.imag) ** 2
    distances = offsets.real**2 / along + offsets.imag**2 / across
    distances += np.minimum(stretch / _SIZE_SPREAD**2, _WORST_MISFIT)
    costs = distances + np.log(along * across / jitter**2)
    rows, columns = np.nonzero(costs < _GATE)
    costs = costs[rows, columns]
    matched: dict[int, BoxFilter] = {}
    taken = set()
    for _, row, column in sorted(zip(costs.tolist(), rows.tolist(), columns.tolist(), strict=True)):
        if row not in taken and column not in matched:
            matched[column] = filters[row]
            taken.add(row)
    return matched


def inside(point: complex, frame: complex, margin: complex = 0j) -> bool:
    return (
        -margin.real <= point.real <= frame.real + margin.real
        and -margin.imag <= point.imag <= frame.imag + margin.imag
    )


def dot(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


def area(size: complex) -> float:
    return size.real * size.imag
