"""Box-filter colour, texture and context features, which find berries of any colour by their shading."""

import cv2
import numpy as np

from edge.bundles import TextureRecipe
from edge.images import Image, shrink, to_long_side
from edge.vision.runtime import Margins

TEXTURE_FILE = "texture.onnx"
CELL_PX = 4
OCTAVES = 2
COLOUR_WINDOWS = (1, 3, 9, 27)  # in cells
TEXTURE_WINDOWS = (3, 7)
CENTRED_FEATURES = 9  # the leading ones, colours all: fruit lies in the middle of their range, not at an end
MAX_MARGIN = 4.0


def texture_features(image: Image, long_side: int) -> np.ndarray:
    """Box-filtered log colours and measures of shading, as features × rows × columns of cells."""
    small = to_long_side(image, long_side)
    grid = max(1, small.shape[1] // CELL_PX), max(1, small.shape[0] // CELL_PX)
    blue, green, red = cv2.split(_log(shrink(small, grid)))
    colours = [green, red - green, blue - green]
    planes = [_box(colour, window) for window in COLOUR_WINDOWS for colour in colours]
    planes += [np.log(np.maximum(_box(each**2, 5) - _box(each, 5) ** 2, 0) + 1e-4) for each in colours[1:]]
    brightness = _box(_log(cv2.extractChannel(small, 1)), 3)
    for _ in range(OCTAVES):
        measures = [shrink(each, grid) for each in _shading(brightness)]
        for window in TEXTURE_WINDOWS:
            slope, bend, *shapes = (_box(each, window) for each in measures)
            planes += [np.log(slope), np.log(bend / slope), *shapes]
        brightness = cv2.pyrDown(brightness)
    return np.stack(planes)


def with_distances(features: np.ndarray, fruit_centre: list[float]) -> np.ndarray:
    """Append to the first axis how far each colour is from the fruit's, which a linear model cannot form."""
    centre = np.array(fruit_centre, np.float32).reshape(-1, *[1] * (features.ndim - 1))
    return np.concatenate([features, np.abs(features[:CENTRED_FEATURES] - centre)])


def _shading(brightness: np.ndarray) -> list[np.ndarray]:
    """Gradient and curvature magnitudes, then measures of shape that do not depend on contrast."""
    dx, dy, xx, yy, xy = (
        cv2.Sobel(brightness, -1, *order, ksize=1) for order in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
    )
    slope = cv2.magnitude(dx, dy) + 1e-3
    across, down = dx / slope, dy / slope
    dome, streak = (xx + yy) * -0.5, cv2.magnitude((xx - yy) * 0.5, xy * 0.25)
    bend = np.abs(dome) + streak + 1e-3
    usual_bend = _box(bend, 5) + 3e-3
    coherence = cv2.magnitude(_box(dx * across - dy * down, 5), _box(2 * dx * down, 5)) / _box(slope, 5)
    # Slopes climb towards a berry's middle from every side.
    inflow = -_box(cv2.Sobel(across, -1, 1, 0, ksize=1) + cv2.Sobel(down, -1, 0, 1, ksize=1), 5)
    blob, pit, ridge = (
        np.maximum(each, 0) / usual_bend for each in (dome - streak, -dome - streak, dome + streak)
    )
    roundness = np.maximum(inflow - 0.7, 0)
    return [slope, bend, coherence, blob, pit, ridge, dome / bend, down, across**2, roundness]


def follow_edges(margins: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Smooth the margins within patches of one colour: a guided filter on each colour in turn."""
    margins = np.clip(margins, -MAX_MARGIN, MAX_MARGIN)
    for guide, window in zip(features[:3], (3, 5, 5), strict=True):
        mean_guide, mean = _box(guide, window), _box(margins, window)
        variance = np.maximum(_box(guide**2, window) - mean_guide**2, 0)
        gain = (_box(guide * margins, window) - mean_guide * mean) / (variance + 1e-3)
        margins = _box(gain, window) * guide + _box(mean - gain * mean_guide, window)
    return margins


def texture_margins(recipe: TextureRecipe, model: Margins, image: Image) -> np.ndarray:
    """The logistic model's map of fruit margins for a frame."""
    features = with_distances(texture_features(image, recipe.long_side), recipe.fruit_centre)
    margins = model(cv2.transpose(features.reshape(len(features), -1))).reshape(features.shape[1:])
    margins = np.clip(margins, -MAX_MARGIN, MAX_MARGIN)
    return cv2.resize(follow_edges(margins, features) if recipe.follow_edges else margins, None, fx=2, fy=2)


def _log(levels: np.ndarray) -> np.ndarray:
    return np.log(levels + np.float32(8))  # the offset keeps noise in the shadows from looking like texture


def _box(plane: np.ndarray, window: int) -> np.ndarray:
    return cv2.blur(plane, (window, window))
