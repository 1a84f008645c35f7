"""The pixels that a classifier learns from, and which are fruit as far as masks, boxes and clicks tell."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from edge.images import Image, resize_labels, shrink
from firmware_bridge.errors import RowscoutError
from ground_station.labels import LabelledPhoto, PhotoSet

POOL_SIZE = 120_000

BACKGROUND, FRUIT, UNKNOWN = 0, 1, 2
FRUIT_ODDS = 4.0  # how many times commoner a colour must be inside the boxes than outside
BACKGROUND_ODDS = 0.7

LEVELS = 16
# The square root gives the dark tones, where black grapes are, their share of the bins.
_LEVEL_OF_BYTE = (np.sqrt(np.arange(256) / 256) * LEVELS).astype(np.uint8)


@dataclass(frozen=True)
class PixelSamples:
    """Rows of pixel features, each with its target: BACKGROUND, FRUIT or UNKNOWN."""

    rows: np.ndarray
    targets: np.ndarray
    clicked: np.ndarray  # the others are drawn at random, and are UNKNOWN without a mask or boxes


def gather_samples(
    photos: PhotoSet, features_of: Callable[[Image], np.ndarray], rng: np.random.Generator
) -> PixelSamples:
    """Every click, and random pixels of each photo. `features_of` gives rows × columns × features."""
    rows, targets, clicked = [], [], []
    for photo in photos:
        features = features_of(photo.image)
        height, width = features.shape[:2]
        known = (
            np.full((height, width), UNKNOWN)
            if photo.boxes is None
            else pixel_targets(photo, (width, height))
        )
        ys, xs = np.divmod(rng.permutation(height * width)[: max(1, POOL_SIZE // len(photos))], width)
        rows += [features[ys, xs]]
        targets += [known[ys, xs]]
        clicked += [np.zeros(len(xs), bool)]
        if photo.clicks:
            xs = np.array([click.x * width / photo.image.shape[1] for click in photo.clicks], int)
            ys = np.array([click.y * height / photo.image.shape[0] for click in photo.clicks], int)
            rows += [features[np.minimum(ys, height - 1), np.minimum(xs, width - 1)]]
            targets += [np.array([FRUIT if click.on_fruit else BACKGROUND for click in photo.clicks])]
            clicked += [np.ones(len(xs), bool)]
    samples = PixelSamples(*map(np.concatenate, (rows, targets, clicked)))
    for target, missing in ((FRUIT, "on grapes"), (BACKGROUND, "on anything but grapes")):
        if not (samples.targets == target).any():
            raise RowscoutError(
                f"The labels have one class only: there is none {missing}. "
                "Label at least five points of grape and five of other things, such as leaves and wood."
            )
    return samples


def draw_balanced(targets: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The places of up to `count` samples, half fruit and half background."""
    return np.concatenate(
        [rng.permutation(np.flatnonzero(targets == each))[: count // 2] for each in (FRUIT, BACKGROUND)]
    )


def pixel_targets(photo: LabelledPhoto, size: tuple[int, int], *, use_colour: bool = True) -> np.ndarray:
    """A map of BACKGROUND, FRUIT and UNKNOWN. A box holds leaves too, so colour decides within it."""
    if photo.mask is not None:
        return resize_labels((photo.mask > 0).astype(np.uint8), size)
    assert photo.boxes is not None
    boxed, central = np.zeros((2, size[1], size[0]), np.uint8)
    scale = np.tile(np.divide(size, photo.image.shape[1::-1]), 2)
    for x0, y0, x1, y1 in np.rint(photo.boxes * scale).astype(int).tolist():
        boxed[y0:y1, x0:x1] = 1
        cv2.ellipse(central, (((x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2), (x1 - x0, y1 - y0), 0), 1, -1)
    targets = boxed * np.uint8(UNKNOWN)
    if use_colour and (central & boxed).any():
        odds = colour_odds(cv2.blur(shrink(photo.image, size), (3, 3)), boxed > 0, boxed == 0)
        fruit_odds = min(FRUIT_ODDS, float(np.median(odds[central > 0])))
        targets[odds < BACKGROUND_ODDS] = BACKGROUND
        targets[(central & boxed > 0) & (odds >= fruit_odds)] = FRUIT
    return targets


def colour_odds(image: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Each pixel's likelihood ratio of `inside` to `outside`, by histogram back-projection."""
    blue, green, red = np.moveaxis(cv2.LUT(image, _LEVEL_OF_BYTE).astype(np.intp), -1, 0)
    bins = (blue * LEVELS + green) * LEVELS + red
    within, without = (
        np.bincount(bins[part], minlength=LEVELS**3) / max(1, int(np.count_nonzero(part))) + 1e-5
        for part in (inside, outside)
    )
    return (within / without).astype(np.float32).take(bins)
