"""Gathering the pixels that a per-pixel classifier learns from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge.images import Image
from firmware_bridge.errors import RowscoutError
from ground_station.labels import PhotoSet
from ground_station.training.targets import BACKGROUND, FRUIT, UNKNOWN, pixel_targets

POOL_SIZE = 120_000


@dataclass(frozen=True)
class Samples:
    rows: np.ndarray
    targets: np.ndarray
    clicked: (
        np.ndarray
    )  # the others are drawn evenly from the photos, and are UNKNOWN without a mask or boxes


def gather_samples(
    photos: PhotoSet, features_of: Callable[[Image], np.ndarray], rng: np.random.Generator
) -> Samples:
    """`features_of` gives rows × columns × features."""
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
    samples = Samples(*map(np.concatenate, (rows, targets, clicked)))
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
