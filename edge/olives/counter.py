"""Finding single fruit by shape and texture, touching and half-hidden ones too, at any scale.

For each cell of 4×4 pixels a small network gives seven maps: the logit that a fruit's centre is here, the
logit that the cell is fruit, the way to the centre in x and y, and the fruit's visible ellipse as its log
half-width, log half-height and lean. Lengths are in cells.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.images import Image, shrink
from edge.vision import OnnxModel

COUNTER_FILE = "counter.onnx"
STRIDE = 4
WORKING_PX = 20  # the fruit's width at which the network sees best
GOOD_PX = 16, 27  # a look at this scale need not be repeated
FIRST_LOOKS_PX = 96, 224, 512  # long sides; the network's range of sizes spans the steps between them
LAST_LOOK_PX = 1280
MAX_LONG_SIDE = 2048
MAX_ENLARGEMENT = 2.5
SMALL_PX = 12  # fruit found at this size may be only the largest of those present
SURE_SCORE = 0.55
DOUBLE_RADII, DOUBLE_CELLS = 1.0, 4  # two centres that are nearer than both are of one fruit
# Any cluttered photo holds a few blobs like olives. Among real ones, most are beyond doubt.
CLEAR_SCORE, MIN_CLEAR, MIN_CLEAR_SHARE = 0.7, 3, 0.3
SETTLING_FRUIT, SETTLING_SHARE = 10, 0.75


@dataclass(frozen=True)
class FruitEllipses:
    """Each fruit's visible part as an ellipse, in shares of the photo's width and height."""

    centres: np.ndarray  # n × (x, y)
    axes: np.ndarray  # n × 2 × 2, taking the unit disc to the fruit's visible part
    scores: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: np.ndarray) -> "FruitEllipses":
        return FruitEllipses(self.centres[chosen], self.axes[chosen], self.scores[chosen])

    @property
    def areas(self) -> np.ndarray:
        return np.pi * self.axes[:, 0, 0] * self.axes[:, 1, 1]

    def points(self, on_disc: np.ndarray) -> np.ndarray:
        """The same m points of the unit disc on every fruit, as n × m × (x, y)."""
        return self.centres[:, None] + on_disc @ self.axes.transpose(0, 2, 1)

    def radii_to(self, places: np.ndarray) -> np.ndarray:
        """How far one point, or one for each fruit, is from the centre: 1 is on the outline."""
        x, y = (places - self.centres).T
        across = x / self.axes[:, 0, 0]  # the axes are lower triangular
        return np.hypot(across, (y - self.axes[:, 1, 0] * across) / self.axes[:, 1, 1])

    def at(self, place: np.ndarray) -> int | None:
        """Which fruit a point is on, if any."""
        radii = self.radii_to(place)
        return int(radii.argmin()) if radii.min(initial=np.inf) <= 1 else None


@dataclass(frozen=True)
class OliveDetections:
    """The network's result at one scale."""

    fruit: FruitEllipses
    fruit_logits: np.ndarray  # a coarse map of the whole photo, positive on fruit
    doubtful: int = 0  # things like fruit that were too few or too unclear to be a tray of olives

    @property
    def long_side(self) -> int:
        return STRIDE * max(self.fruit_logits.shape)

    @cached_property
    def fruit_px(self) -> float:
        """The width of a typical fruit that nothing hides."""
        area = np.percentile(self.fruit.areas, 65) * self.fruit_logits.size * STRIDE**2
        return float(2 * np.sqrt(area / np.pi))

    @property
    def settled(self) -> bool:
        """Whether so many clear fruit are so large already that a closer look could add nothing."""
        clear = np.count_nonzero(self.fruit.scores > CLEAR_SCORE)
        return bool(
            clear >= max(SETTLING_FRUIT, SETTLING_SHARE * len(self.fruit)) and self.fruit_px >= GOOD_PX[0]
        )

    @property
    def evidence(self) -> float:
        """How well this scale suits the photo: the sure fruit's scores, weighted by size."""
        return float(np.sqrt(self.fruit.areas) @ np.maximum(self.fruit.scores - SURE_SCORE, 0))


class OliveCounter:
    """Runs the network at several scales, and once more at the one that suits the fruit."""

    def __init__(self, graph: bytes, min_score: float) -> None:
        self._net = OnnxModel(graph)
        self._min_score = min_score

    def find(self, image: Image, ignored: np.ndarray | None = None) -> OliveDetections:
        """The fruit in the image, outside the polygon `ignored`."""
        largest = min(MAX_LONG_SIDE, MAX_ENLARGEMENT * max(image.shape))
        small = shrink(image, _fitted(image, min(FIRST_LOOKS_PX[-1], largest)))
        looks = [self._look(small, min(side, largest), ignored) for side in FIRST_LOOKS_PX[:-1]]
        if not any(look.settled for look in looks):
            looks.append(self._look(small, min(FIRST_LOOKS_PX[-1], largest), ignored))
        best = max(looks, key=lambda look: look.evidence)
        if not best.evidence or (best is looks[-1] and best.fruit_px < SMALL_PX):
            looks.append(self._look(image, min(LAST_LOOK_PX, largest), ignored))
            best = max(looks, key=lambda look: look.evidence)
        if best.evidence and not GOOD_PX[0] <= best.fruit_px <= GOOD_PX[1]:
            best = self._look(image, min(best.long_side * WORKING_PX / best.fruit_px, largest), ignored)
        clear = np.count_nonzero(best.fruit.scores > CLEAR_SCORE)
        if clear < max(MIN_CLEAR, MIN_CLEAR_SHARE * len(best.fruit)):
            nothing = best.fruit[np.zeros(0, int)], np.full_like(best.fruit_logits, -1)
            return OliveDetections(*nothing, doubtful=len(best.fruit))
        return best

    def _look(self, image: Image, long_side: float, ignored: np.ndarray | None) -> OliveDetections:
        maps = self._net(shrink(image, _fitted(image, long_side))[None])[0][0]
        if ignored is not None:
            outline = (ignored * maps.shape[:0:-1] - 0.5).round().astype(np.int32)
            for logits in maps[:2]:
                cv2.fillConvexPoly(logits, outline, -20)
        return OliveDetections(_fruit_at_peaks(maps, self._min_score), maps[1])


def _fitted(image: Image, long_side: float) -> tuple[int, int]:
    """The width and height for this long side, in the whole blocks of two cells that the network takes."""
    block = 2 * STRIDE
    height, width = (
        block * max(1, round(each * long_side / max(image.shape) / block)) for each in image.shape[:2]
    )
    return width, height


def _fruit_at_peaks(maps: np.ndarray, min_score: float) -> FruitEllipses:
    scores = 1 / (1 + np.exp(-maps[0].clip(-20, 20)))
    rows, columns = np.nonzero(
        (scores > min_score) & (scores == cv2.dilate(scores, np.ones((3, 3), np.uint8)))
    )
    to_x, to_y, log_width, log_height, lean = maps[2:, rows, columns]
    centres = np.column_stack([columns + 0.5 + to_x, rows + 0.5 + to_y])
    width, height, lean = np.exp(log_width), np.exp(log_height), lean.clip(-0.9, 0.9)
    axes = np.stack([width, 0 * width, lean * height, np.sqrt(1 - lean**2) * height], axis=1).reshape(
        -1, 2, 2
    )
    cells = np.array(scores.shape[::-1])
    fruit = FruitEllipses(centres / cells, axes / cells[:, None], scores[rows, columns])
    return fruit[_first_of_each(fruit, rows, columns, scores.shape)]


def _first_of_each(
    fruit: FruitEllipses, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Non-maximum suppression: a long or blotched fruit can have two peaks, and the higher one stays."""
    numbers = np.full(np.add(shape, 2 * DOUBLE_CELLS), -1, np.int32)
    numbers[rows + DOUBLE_CELLS, columns + DOUBLE_CELLS] = np.arange(len(fruit))
    near = sliding_window_view(numbers, (2 * DOUBLE_CELLS + 1,) * 2)[rows, columns]
    found = np.flatnonzero(near >= 0)
    first, second = found // (2 * DOUBLE_CELLS + 1) ** 2, near.take(found)
    ranks = fruit.scores.argsort().argsort()
    weaker, stronger = (each[ranks[first] < ranks[second]] for each in (first, second))
    radii = np.minimum(
        fruit[stronger].radii_to(fruit.centres[weaker]), fruit[weaker].radii_to(fruit.centres[stronger])
    )
    return np.bincount(weaker[radii < DOUBLE_RADII], minlength=len(fruit)) == 0
