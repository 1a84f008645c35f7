"""Candidate shifts between two frames, by normalised cross-correlation of their feature maps.

Shifts and sizes are complex numbers: x + iy, or width + i·height, in pixels of the frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edge.images import Image
from edge.vision import Detections

GRID_CELLS = 80  # along the frame's long side: a bunch is some five cells wide
LONGEST_SHIFT = 0.8  # of the frame
CHANCE_HEIGHT = 5.5  # the best peak between unrelated photos of one vineyard is seldom higher
_PEAKS = 4
_PEAK_RADIUS = 2  # in cells
_WINDOW = (7, 7)
_BACKGROUND_WEIGHT = 0.5  # against 1 more on fruit: it is the fruit's depth whose shift matters
_FRUIT_SURROUNDINGS = np.ones((5, 5), np.uint8)
# In logarithms, a lamp's fall-off is an offset that a high-pass removes. The pedestal mutes the dark's noise.
_LOG = np.log(np.arange(256, dtype=np.float32) + 30)
_NOISE = 0.004  # in those logarithms
_FLAT = 0.3  # of the frame's mean power: flatter places are not raised any further
_LEAST_OVERLAP = 0.1


class Peak(NamedTuple):
    shift: complex
    height: float  # in standard deviations of the whole surface


@dataclass(frozen=True, slots=True)
class FeatureMap:
    """Three box-filter features on a coarse grid: green, and blue and red against it.

    Their local contrast is evened out, and they weigh most where the detector found fruit.
    """

    frame: complex
    detail: np.ndarray  # rows × columns: the logarithm of green, less its surroundings' mean
    fruit: np.ndarray  # rows × columns: 1 on and around the bunches
    spectra: tuple[np.ndarray, ...]
    energy: tuple[np.ndarray, np.ndarray]  # of each column, and of each row


def feature_map(image: Image, detections: Detections) -> FeatureMap:
    height, width = image.shape[:2]
    columns, rows = grid = tuple(
        max(8, round(GRID_CELLS * each / max(height, width))) for each in (width, height)
    )
    # Four samples a cell cost the same for any frame size, and match as well as the cell's mean does.
    small = cv2.resize(image, (2 * columns, 2 * rows), interpolation=cv2.INTER_NEAREST)
    logs = cv2.LUT(cv2.resize(small, grid, interpolation=cv2.INTER_AREA), _LOG)
    blue, green, red = cv2.split(cv2.subtract(logs, cv2.blur(logs, _WINDOW)))
    planes = np.array([green, blue - green, red - green])
    squares = (planes * planes).reshape(3, -1)
    gains = 1 / (squares.sum(axis=1) / (rows * columns) + _NOISE**2)
    power = (gains / 3 @ squares).reshape(rows, columns)
    labels = cv2.resize(detections.labels, grid, interpolation=cv2.INTER_NEAREST)
    fruit = cv2.dilate((labels > 0).view(np.uint8), _FRUIT_SURROUNDINGS).astype(np.float32)
    weights = (fruit + _BACKGROUND_WEIGHT) / np.sqrt(cv2.blur(power, _WINDOW) + _FLAT)
    padded = np.zeros((3, _padded(rows), _padded(columns)), np.float32)
    np.multiply(planes * weights, np.sqrt(gains)[:, None, None], out=padded[:, :rows, :columns])
    spectra = tuple(cv2.dft(plane, plane, nonzeroRows=rows) for plane in padded)
    energy = power * weights * weights
    return FeatureMap(complex(width, height), green, fruit, spectra, (energy.sum(0), energy.sum(1)))


def find_peaks(earlier: FeatureMap, later: FeatureMap) -> list[Peak]:
    """The likeliest shifts of the picture, best first."""
    rows, columns = earlier.fruit.shape
    reach_x, reach_y = int(LONGEST_SHIFT * columns), int(LONGEST_SHIFT * rows)
    # A chance match varies with the energy that overlaps at each shift, which is near enough separable.
    overlap_x, overlap_y = (
        np.correlate(new, old, "full")[len(new) - 1 - reach : len(new) + reach]
        for new, old, reach in zip(later.energy, earlier.energy, (reach_x, reach_y), strict=True)
    )
    if (most := overlap_x.max()) < 1:
        return []
    green, blue, red = (
        cv2.mulSpectrums(new, old, 0, conjB=True)
        for new, old in zip(later.spectra, earlier.spectra, strict=True)
    )
    wrapped = cv2.idft(green + blue + red, flags=cv2.DFT_REAL_OUTPUT)
    surface = cv2.copyMakeBorder(wrapped, reach_y, 0, reach_x, 0, cv2.BORDER_WRAP)
    surface = surface[: 2 * reach_y + 1, : 2 * reach_x + 1] / np.sqrt(overlap_x + _LEAST_OVERLAP * most)
    surface /= np.sqrt(overlap_y + _LEAST_OVERLAP * overlap_y.max())[:, None]
    deviation = cv2.norm(surface) / surface.size**0.5
    peaks = []
    for _ in range(_PEAKS):
        y, x = divmod(int(surface.argmax()), surface.shape[1])
        dx, dy = x - reach_x + _vertex(surface[y], x), y - reach_y + _vertex(surface[:, x], y)
        shift = complex(dx * later.frame.real / columns, dy * later.frame.imag / rows)
        peaks.append(Peak(shift, surface.item(y, x) / deviation))
        top, left = max(y - _PEAK_RADIUS, 0), max(x - _PEAK_RADIUS, 0)
        surface[top : y + _PEAK_RADIUS + 1, left : x + _PEAK_RADIUS + 1] = 0
    return peaks


def views(shift: complex, frame: complex) -> float:
    """A shift as a share of the frame: at 1, two frames no longer overlap."""
    return max(abs(shift.real) / frame.real, abs(shift.imag) / frame.imag)


def _padded(cells: int) -> int:
    """Long enough that no shift wraps round."""
    return cv2.getOptimalDFTSize(int((1 + LONGEST_SHIFT) * cells))


def _vertex(line: np.ndarray, index: int) -> float:
    """Where a parabola through three samples peaks, from the middle one."""
    if not 0 < index < len(line) - 1:
        return 0.0
    before, top, after = line[index - 1 : index + 2].tolist()
    curvature = 2 * top - before - after
    return (after - before) / (2 * curvature) if curvature > 0 else 0.0
