"""A fruit's Jaén class from points on its skin."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.bundles import OliveRecipe
from edge.olives.colours import GREEN, hues_and_saturations

REACH = 0.8  # of the radius: the rim is in shadow, or mixed with the neighbour
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
MAX_GREEN_ON_BLACK = 0.25


def points_on_disc(count: int) -> np.ndarray:
    """Evenly spread, like a sunflower's seeds."""
    steps = np.arange(count) + 0.5
    turns = steps * GOLDEN_ANGLE
    return REACH * np.sqrt(steps / count)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])


@dataclass(frozen=True)
class Skins:
    """Each is by fruit."""

    colours: np.ndarray  # mean BGR
    green_share: np.ndarray


def measure_skins(colours: np.ndarray, classes: np.ndarray, clear: np.ndarray) -> Skins:
    """The arguments are fruit × points. `clear` is false on glare, and on whatever lies over the fruit."""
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
