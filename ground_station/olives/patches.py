"""The mean colours of labelled 10×10 patches, which are all that the nearest-neighbour classifier knows."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from edge.bundles import Bundle
from edge.images import Image, to_long_side
from edge.olives import CLASSES, MEDIAN_PX, NEIGHBOURS, Calibration, find_chart
from ground_station.labels import Click, LabelledPhoto, Vocabulary

PATCHES_FILE = "patches.npy"  # blue, green, red and class, so that a later bundle can borrow a class
PATCH_PX = 10
CHART_LONG_SIDE = 1400
OLIVE_CLASSES: Vocabulary = {
    "green": ("green olive", "green olives"),
    "purple": ("purple olive", "purple olives", "turning"),
    "black": ("black olive", "black olives"),
    "leaf": ("leaves",),
    "yellow tray": ("yellow_tray", "yellow-tray", "yellow crate"),
    "red tray": ("red_tray", "red-tray", "red crate"),
    "background": ("other", "tray", "crate", "ground", "glare"),
}


@dataclass(frozen=True)
class Patches:
    colours: np.ndarray  # n × BGR, calibrated where the photo has a chart
    classes: np.ndarray  # places in CLASSES
    photos: np.ndarray  # which photo each is from


def own_calibration(image: Image) -> Calibration | None:
    chart = find_chart(to_long_side(image, min(max(image.shape), CHART_LONG_SIDE)))
    return chart.calibration() if chart else None


def patch_colour(image: Image, click: Click, calibration: Calibration | None) -> np.ndarray:
    pixels = cv2.getRectSubPix(image, (PATCH_PX, PATCH_PX), (int(click.x) - 0.5, int(click.y) - 0.5))
    return cv2.medianBlur(calibration(pixels) if calibration else pixels, MEDIAN_PX).mean(axis=(0, 1))


def with_borrowed(colours: np.ndarray, classes: np.ndarray, parent: Bundle) -> tuple[np.ndarray, ...]:
    """The colours and classes with the parent's added for each class that has too few; and those classes."""
    lacking = np.flatnonzero(np.bincount(classes, minlength=len(CLASSES)) < NEIGHBOURS)
    earlier = np.load(io.BytesIO(parent.file(PATCHES_FILE)))
    earlier = earlier[np.isin(earlier[:, 3], lacking)]
    return np.vstack([colours, earlier[:, :3]]), np.r_[classes, earlier[:, 3]].astype(int), lacking


def voted(model: KNeighborsClassifier, rows: np.ndarray) -> np.ndarray:
    """The same as `predict`, which with an older SciPy counts each row's votes in Python."""
    return model.classes_[model.predict_proba(rows).argmax(axis=1)]


def read_patches(photos: Iterable[LabelledPhoto]) -> Patches:
    colours, classes, numbers = [], [], []
    for number, photo in enumerate(photos):
        calibration = own_calibration(photo.image)
        for click in photo.clicks:
            colours.append(patch_colour(photo.image, click, calibration))
            classes.append(CLASSES.index(click.label))
            numbers.append(number)
    return Patches(
        np.array(colours, np.float32).reshape(-1, 3), np.array(classes, int), np.array(numbers, int)
    )
