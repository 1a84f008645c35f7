"""Fitting how a per-pixel classifier's fruit pixels become bunches."""

from collections.abc import Callable

import cv2
import numpy as np
from msgspec.structs import replace

from edge.bundles import Bundle, BundleManifest, Grouping, PixelRecipe
from edge.images import Image, resize_labels
from edge.parallel import in_order
from edge.vision import group_pixels, pixel_classifier
from ground_station.evaluation import Confusion, Ranking
from ground_station.labels import PhotoSet, spread, typical_bunch_share
from ground_station.training.dataset import TrainingData

MAX_PHOTOS = 48
MIN_MARGINS = (0.0, -0.3, 0.3, -0.6, 0.6, -1.0)
SPACINGS = (0.55, 0.4, 0.7)
CLICKS_THRESHOLD = 0.2
SIZE_PER_DEPTH = 6.5  # a bunch's size over its pixels' mean distance from the edge


def pixel_bundle(data: TrainingData, recipe: PixelRecipe, files: dict[str, bytes]) -> Bundle:
    """A fitted pixel classifier as a bundle, with the grouping and the threshold that suit the labels."""
    grouping, threshold = fit_grouping(data, recipe.grouping, pixel_classifier(recipe, files.__getitem__))
    manifest = BundleManifest(
        recipe=replace(recipe, grouping=grouping), threshold=threshold, sources=data.sources
    )
    return Bundle(manifest.method, manifest, files)


def fit_grouping(
    photos: PhotoSet, start: Grouping, margins_of: Callable[[Image], np.ndarray]
) -> tuple[Grouping, float]:
    """A grid search for the grouping and the score threshold with the best box and pixel F1."""
    share = bunch_share(photos, margins_of)
    seen = []
    for photo in spread(photos, MAX_PHOTOS):
        if photo.boxes is not None:
            margins = margins_of(photo.image)
            truth = None if photo.mask is None else resize_labels(photo.mask, margins.shape[::-1]) > 0
            seen.append((margins, photo.image.shape[1::-1], photo.boxes, truth))
    if not any(len(boxes) for _, _, boxes, _ in seen):
        return replace(start, bunch_share=share), CLICKS_THRESHOLD

    def merit(grouping: Grouping) -> tuple[float, float]:
        boxes, pixels = [], Confusion()
        for margins, size, true_boxes, truth in seen:
            found = group_pixels(margins, grouping, size, 0)
            boxes.append((found.boxes, found.scores, true_boxes))
            if truth is not None:
                pixels += Confusion.of(found.labels > 0, truth)
        ranking = Ranking(boxes, min_iou=0.3)
        threshold = ranking.best_threshold()
        return (ranking.f1(threshold) or 0) + (pixels.f1 or 0), threshold

    trials = [Grouping(margin, share, spacing, start.gap) for margin in MIN_MARGINS for spacing in SPACINGS]
    merits = dict(zip(trials, in_order(merit, trials), strict=True))
    best = max(merits, key=lambda each: merits[each][0])
    return best, merits[best][1]


def bunch_share(photos: PhotoSet, margins_of: Callable[[Image], np.ndarray]) -> float:
    """A typical bunch's size, as a share of the long side."""
    return typical_bunch_share(photos) or seen_bunch_share(
        [margins_of(each.image) for each in spread(photos, MAX_PHOTOS)]
    )


def seen_bunch_share(margin_maps: list[np.ndarray]) -> float:
    """A typical bunch's size where clicks give none, from the found fruit's distance transform."""
    depths = []
    for margins in margin_maps:
        fruit = cv2.morphologyEx((margins > 0).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        depth = cv2.distanceTransform(np.pad(fruit, 1), cv2.DIST_L2, 3)
        depths.append(depth[depth > 0] / max(margins.shape))
    everything = np.concatenate(depths)
    return (
        float(np.clip(SIZE_PER_DEPTH * everything.mean(), 0.01, 1))
        if len(everything)
        else Grouping().bunch_share
    )
