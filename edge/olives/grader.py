"""From a picture of olives to each fruit's class and the share of black skin."""

import io
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.bundles import Bundle, OliveRecipe, load_bundle
from edge.images import Image, to_long_side
from edge.olives.chart.calibration import Calibration
from edge.olives.colours import BACKGROUND, LEAF, TABLE_FILE, black_share, classify
from edge.olives.counter import COUNTER_FILE, Counter, Fruit
from edge.olives.skin import Skins, jaen_classes, measure_skins, points_on_disc
from firmware_bridge.errors import RowscoutError

DEFAULT_MODEL = "olives"
MEDIAN_PX = 3
# How sure the counter must be that a pixel is fruit. Its map is coarse, and runs over the edges of leaves.
FRUIT_LOGIT, LEAF_COLOURED_LOGIT = 1, 3
SKIN_DETAIL = 2  # colours are read at up to this many times the counter's scale
SHARE_SAMPLES = 40_000  # pixels: the share's sampling error is then about 0.3 points
SKIN_SAMPLES, POINTS_PER_FRUIT = 50_000, (24, 96)


@dataclass(frozen=True)
class Grading:
    fruit: Fruit
    skins: Skins
    jaen: np.ndarray  # by fruit
    fruit_px: float | None  # a typical fruit's width in the picture
    black_share: float | None  # of the pixels that the counter takes for fruit, less glare
    black_share_by_colour: float | None  # the paper's rule as it stands: of the pixels of an olive's colour

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(np.bincount(self.jaen, minlength=5).tolist())


class Grader:
    def __init__(self, bundle: Bundle) -> None:
        if not isinstance(bundle.manifest.recipe, OliveRecipe):
            raise RowscoutError(
                f"{bundle.name} finds grapes, not olives. Leave out --model, or give a bundle that "
                "`rowscout train --method olives` made."
            )
        self.bundle = bundle
        self._recipe = bundle.manifest.recipe
        self._counter = Counter(bundle.file(COUNTER_FILE), self._recipe.min_score)
        self._table = np.load(io.BytesIO(bundle.file(TABLE_FILE)))

    def grade(
        self, image: Image, calibration: Calibration | None = None, ignored: np.ndarray | None = None
    ) -> Grading:
        """`image` is BGR bytes. `ignored` is a chart's outline, in shares of the width and height."""
        sighting = self._counter.find(calibration.tone.balance(image) if calibration else image, ignored)
        fruit = sighting.fruit
        if not len(fruit):
            return Grading(fruit, Skins(np.zeros((0, 3)), np.zeros(0)), np.zeros(0, int), None, None, None)
        fruit_px = sighting.fruit_px * max(image.shape) / sighting.long_side
        smooth = cv2.medianBlur(
            to_long_side(image, min(max(image.shape), SKIN_DETAIL * sighting.long_side)), MEDIAN_PX
        )

        def read(points: np.ndarray) -> tuple[np.ndarray, ...]:
            """True colours, their two classes, and which points are skin. Glare passes for background."""
            colours = _sample(smooth, points, cv2.INTER_NEAREST)
            colours = calibration(colours) if calibration else colours
            any_class, skin_class = classify(self._table, colours)
            needed = np.where(any_class == LEAF, LEAF_COLOURED_LOGIT, FRUIT_LOGIT)
            on_fruit = _sample(sighting.fruit_logits, points, cv2.INTER_LINEAR) > needed
            return colours, any_class, skin_class, on_fruit & (any_class != BACKGROUND)

        per_fruit = int(np.clip(SKIN_SAMPLES // len(fruit), *POINTS_PER_FRUIT))
        colours, _, skin_class, clear = read(fruit.points(points_on_disc(per_fruit)))
        skins = measure_skins(colours, skin_class, clear)

        grid = _spread_over(smooth)
        _, any_class, skin_class, clear = read(grid)
        if ignored is not None:
            any_class[_inside(grid, ignored)] = BACKGROUND
        shares = black_share(skin_class[clear]), black_share(any_class)
        return Grading(fruit, skins, jaen_classes(skins, self._recipe), fruit_px, *shares)


def load_grader(model: str | Path | None = None) -> Grader:
    return Grader(load_bundle(model or DEFAULT_MODEL))


def _sample(image: np.ndarray, points: np.ndarray, interpolation: int) -> np.ndarray:
    places = (points * image.shape[1::-1] - 0.5).astype(np.float32)
    return cv2.remap(image, places, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


def _spread_over(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    step = max(1, np.sqrt(height * width / SHARE_SAMPLES))
    return np.dstack(
        np.meshgrid(*(np.arange(min(step, each) / 2, each, step) / each for each in (width, height)))
    )


def _inside(grid: np.ndarray, outline: np.ndarray) -> np.ndarray:
    mask = np.zeros(grid.shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, (outline * mask.shape[::-1] - 0.5).round().astype(np.int32), 1)
    return mask > 0
