"""From a picture of olives to each fruit's Jaén class and the share of black skin."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.bundles import Bundle, OliveRecipe, from_npy, load_bundle
from edge.images import Image, to_long_side
from edge.olives.colour_correction import ColourCorrection
from edge.olives.colours import (
    BACKGROUND,
    BLACK,
    GREEN,
    LEAF,
    PURPLE,
    TABLE_FILE,
    black_share,
    classify,
    hues_and_saturations,
)
from edge.olives.counter import COUNTER_FILE, FruitEllipses, OliveCounter, OliveDetections
from edge.olives.exposure import Exposure, meter
from firmware_bridge.errors import RowscoutError

REACH = 0.8  # of the radius: the rim is in shadow, or mixed with the neighbour
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
MAX_GREEN_ON_BLACK = 0.25
SKIN_OF_JAEN = np.array([GREEN, GREEN, PURPLE, PURPLE, BLACK])

SHIPPED_GRADER = "olives"
MEDIAN_PX = 3
# How sure the counter must be that a pixel is fruit. Its map is coarse, and runs over the edges of leaves.
FRUIT_LOGIT, LEAF_COLOURED_LOGIT = 1, 3
SKIN_DETAIL = 2  # colours are read at up to this many times the counter's scale
SHARE_SAMPLES = 40_000  # pixels: the share's sampling error is then about 0.3 points
SKIN_SAMPLES, POINTS_PER_FRUIT = 50_000, (24, 96)
METERED_FRUIT = 48
TRAY_RADII, TRAY_LOGIT = (1.2, 1.9), -2  # the tray is read in this ring round a fruit, where no other lies

Correction = Callable[[np.ndarray], np.ndarray]  # from a photo's colours to those that a bundle knows


def points_on_disc(count: int) -> np.ndarray:
    """Evenly spread points, on a Fermat spiral."""
    steps = np.arange(count) + 0.5
    turns = steps * GOLDEN_ANGLE
    return REACH * np.sqrt(steps / count)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])


@dataclass(frozen=True)
class Skins:
    """Each fruit's mean colour, and the share of its skin that is green."""

    colours: np.ndarray  # mean BGR
    green_share: np.ndarray


def measure_skins(colours: np.ndarray, classes: np.ndarray, clear: np.ndarray) -> Skins:
    """Average the points of each fruit. The arguments are fruit × points; `clear` is false on glare."""
    weights = clear + np.float32(1e-3)  # a fruit that is all glare still gets a class
    weights /= weights.sum(axis=1, keepdims=True)
    return Skins((weights[:, None] @ colours)[:, 0], (weights * (classes == GREEN)).sum(axis=1))


def redness_and_yellowness(colours: np.ndarray) -> np.ndarray:
    """CIE a* and b* of n × BGR. They vary less with the light than brightness does."""
    return cv2.cvtColor(colours.astype(np.float32)[None] / 255, cv2.COLOR_BGR2Lab)[0, :, 1:]


def jaen_classes(skins: Skins, recipe: OliveRecipe) -> np.ndarray:
    """0 deep green, 1 yellow-green, 2 less than half turned, 3 more than half, 4 black."""
    if not len(skins.colours):
        return np.zeros(0, int)
    black = redness_and_yellowness(skins.colours) @ recipe.black_line[:2] + recipe.black_line[2] > 0
    turned = 1 - skins.green_share
    yellowish = hues_and_saturations(skins.colours)[0] < recipe.min_green_hue_deg
    tests = (
        black & (skins.green_share < MAX_GREEN_ON_BLACK),
        turned > 0.5,
        turned > recipe.min_turned,
        yellowish,
    )
    return np.select(tests, (4, 3, 2, 1), 0)


@dataclass(frozen=True)
class Grading:
    """The fruit in one picture, with their classes and the share of black skin."""

    fruit: FruitEllipses
    skins: Skins
    jaen: np.ndarray  # by fruit
    correction: Correction  # the chart's, or else the metered exposure
    doubtful: int = 0  # where there is no fruit: how many things looked a little like it
    fruit_px: float | None = None  # a typical fruit's width in the picture
    black_share: float | None = None  # of the pixels that the counter takes for fruit, less glare
    black_share_by_colour: float | None = None  # the paper's rule: of the pixels of an olive's colour

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(np.bincount(self.jaen, minlength=5).tolist())


class Grader:
    """Finds the olives in a picture, and classes their skin."""

    def __init__(self, bundle: Bundle) -> None:
        if not isinstance(bundle.manifest.recipe, OliveRecipe):
            raise RowscoutError(
                f"{bundle.name} finds grapes, not olives. Leave out --model, or give a bundle that "
                "`rowscout train --method olives` made."
            )
        self.bundle = bundle
        self.recipe = bundle.manifest.recipe
        self._counter = OliveCounter(bundle.file(COUNTER_FILE), self.recipe.min_score)
        self._table = from_npy(bundle.file(TABLE_FILE))

    def grade(
        self, image: Image, calibration: ColourCorrection | None = None, ignored: np.ndarray | None = None
    ) -> Grading:
        """Grade BGR bytes. `ignored` is a chart's outline, in shares of the width and height."""
        sighting = self._counter.find(calibration.tone.balance(image) if calibration else image, ignored)
        fruit = sighting.fruit
        if not len(fruit):
            no_skins = Skins(np.zeros((0, 3)), np.zeros(0))
            return Grading(fruit, no_skins, np.zeros(0, int), calibration or Exposure(), sighting.doubtful)
        fruit_px = sighting.fruit_px * max(image.shape) / sighting.long_side
        smooth = cv2.medianBlur(
            to_long_side(image, min(max(image.shape), SKIN_DETAIL * sighting.long_side)), MEDIAN_PX
        )
        correction: Correction = calibration or (
            _metered(smooth, sighting) if self.recipe.metered else Exposure()
        )

        def read(points: np.ndarray) -> tuple[np.ndarray, ...]:
            """True colours, their two classes, and which points are skin. Glare passes for background."""
            colours = correction(_sample(smooth, points, cv2.INTER_NEAREST))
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
        return Grading(fruit, skins, jaen_classes(skins, self.recipe), correction, 0, fruit_px, *shares)


def load_grader(model: str | Path | None = None) -> Grader:
    return Grader(load_bundle(model or SHIPPED_GRADER))


def _metered(image: np.ndarray, sighting: OliveDetections) -> Exposure:
    fruit = sighting.fruit[np.arange(0, len(sighting.fruit), 1 + len(sighting.fruit) // METERED_FRUIT)]
    on_disc = points_on_disc(POINTS_PER_FRUIT[1])
    outer = on_disc * TRAY_RADII[1] / REACH
    ring = fruit.points(outer[np.linalg.norm(outer, axis=1) > TRAY_RADII[0]])
    bare = _sample(sighting.fruit_logits, ring, cv2.INTER_LINEAR) < TRAY_LOGIT
    tray = _sample(image, ring, cv2.INTER_NEAREST)[bare & (np.abs(ring - 0.5) < 0.5).all(axis=2)]
    return meter(_sample(image, fruit.points(on_disc), cv2.INTER_NEAREST), tray)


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
