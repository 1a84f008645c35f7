"""Training an olive bundle's colours: k nearest neighbours among the means of clicked 10×10 patches.

The fruit counter comes from another bundle.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from edge.bundles import Bundle, BundleManifest, TrainingSource, from_npy, to_npy
from edge.files import readable
from edge.images import Image, to_long_side
from edge.olives import (
    ALL_CLASSES_FILE,
    BLACK,
    CLASSES,
    COUNTER_FILE,
    FLESH_NOTE,
    GREEN,
    MEDIAN_PX,
    NEIGHBOURS,
    PURPLE,
    SKIN_FILE,
    TABLE_FILE,
    ColourCorrection,
    Grader,
    cell_colours,
    colour_features,
    find_chart,
    load_grader,
    redness_and_yellowness,
)
from edge.vision import OnnxModel
from firmware_bridge.errors import RowscoutError
from ground_station.labels import OLIVE_CLASSES, Click, LabelledFolder, LabelledPhoto, Photos
from ground_station.training.export import check_parity, convert
from ground_station.training.methods import TrainingOptions

log = logging.getLogger(__name__)

MAX_PATCHES = 10_000
SHADES = 0.6, 0.35, 0.2  # of green skin, which low in a heap is as dark as black skin on top
PARITY_STEP = 131
MAX_TIES = 0.005  # of colours: equally near patches may be taken in another order after export

PATCHES_FILE = "patches.npy"  # blue, green, red and class, so that a later bundle can borrow a class
PATCH_PX = 10
CHART_LONG_SIDE = 1400


@dataclass(frozen=True)
class Patches:
    """The mean colour and the class of the patch around each click."""

    colours: np.ndarray  # n × BGR, calibrated where the photo has a chart
    classes: np.ndarray  # places in CLASSES
    photos: np.ndarray  # which photo each is from


@dataclass(frozen=True)
class OliveTrainingReport:
    """What the colours were trained on, and their cross-validated accuracy."""

    photos: int
    patches: dict[str, int]  # by class
    borrowed: tuple[str, ...]  # classes with too few points, which kept the earlier bundle's patches too
    accuracy: float | None  # of each photo's patches when classed by the other photos'

    def __str__(self) -> str:
        lines = [
            f"Patches from {self.photos} photos: "
            + ", ".join(f"{n} {name}" for name, n in self.patches.items())
        ]
        if self.borrowed:
            lines.append(f"Kept from the earlier bundle, for lack of points: {', '.join(self.borrowed)}")
        if self.accuracy is not None:
            lines.append(f"{self.accuracy:.0%} of patches are classed rightly by those of the other photos.")
        return "\n".join(lines)


def train_olives(data: list[Path], options: TrainingOptions) -> tuple[Bundle, OliveTrainingReport]:
    """The bundle `options.start_from`, or the shipped one, with colours from each folder's points.csv."""
    parent = (Grader(options.start_from) if options.start_from else load_grader()).bundle
    read = {folder: LabelledFolder(folder, OLIVE_CLASSES) for folder in data}
    log.info("%s", "\n".join(each.summary for each in read.values()))
    folders = {folder: [each for each in read[folder].entries if each.clicks] for folder in data}
    entries = [entry for each in folders.values() for entry in each]
    if not 0 < sum(len(entry.clicks) for entry in entries) <= MAX_PATCHES:
        raise RowscoutError(
            f"Olives are taught from a points.csv of 1 to {MAX_PATCHES:,} points, "
            f"with the classes {', '.join(CLASSES)}."
        )
    own = read_patches(Photos(entries))
    counts = np.bincount(own.classes, minlength=len(CLASSES))
    colours, classes, lacking = with_borrowed(own.colours, own.classes, parent)

    recipe = parent.manifest.recipe
    if PURPLE not in lacking or BLACK not in lacking:
        dark = np.isin(classes, (PURPLE, BLACK))
        recipe = msgspec.structs.replace(
            recipe, black_line=fit_black_line(colours[dark], classes[dark] == BLACK)
        )
    sources = [TrainingSource(readable(folder.resolve().name), len(each)) for folder, each in folders.items()]
    manifest = BundleManifest(
        recipe=recipe, classes=CLASSES, sources=sources + parent.manifest.sources, notes=[FLESH_NOTE]
    )
    files = {COUNTER_FILE: parent.file(COUNTER_FILE), **colour_files(colours, classes)}
    patches = dict(zip(CLASSES, counts.tolist(), strict=True))
    report = OliveTrainingReport(
        len(entries), patches, tuple(CLASSES[each] for each in lacking), _accuracy(own)
    )
    return Bundle(manifest.method, manifest, files), report


def colour_files(colours: np.ndarray, classes: np.ndarray) -> dict[str, bytes]:
    """The classifiers of all classes and of skin alone, as graphs, a table and their patches."""
    skin, green = classes <= BLACK, classes == GREEN
    skin_colours = np.vstack(
        [colours[skin], *(colours[green][start :: len(SHADES)] * shade for start, shade in enumerate(SHADES))]
    )
    skin_classes = np.r_[classes[skin], classes[green]]
    any_graph, any_table = _export(colours, classes)
    skin_graph, skin_table = _export(skin_colours, skin_classes)
    return {
        ALL_CLASSES_FILE: any_graph,
        SKIN_FILE: skin_graph,
        TABLE_FILE: to_npy((any_table << 4 | skin_table).astype(np.uint8)),
        PATCHES_FILE: to_npy(np.column_stack([colours, classes]).astype(np.float32)),
    }


def fit_black_line(colours: np.ndarray, is_black: np.ndarray) -> tuple[float, float, float]:
    """The line in CIE a*b* that parts black fruit from purple, by logistic regression."""
    model = LogisticRegression().fit(redness_and_yellowness(colours), is_black)
    redness, yellowness = model.coef_[0].tolist()
    return round(redness, 4), round(yellowness, 4), round(float(model.intercept_[0]), 4)


def _export(colours: np.ndarray, classes: np.ndarray) -> tuple[bytes, np.ndarray]:
    """The classifier as a graph and as a table, checked against each other."""
    rows, cells = colour_features(colours), colour_features(cell_colours())
    model = KNeighborsClassifier(NEIGHBOURS).fit(rows, classes)
    graph, table = convert(model, rows, {"zipmap": False}), voted(model, cells)
    check_parity(
        np.mean(OnnxModel(graph)(cells[::PARITY_STEP])[0] != table[::PARITY_STEP]), np.zeros(1), MAX_TIES
    )
    return graph, table


def _accuracy(patches: Patches) -> float | None:
    per_photo = np.bincount(patches.photos)
    if len(per_photo) < 2 or per_photo.sum() - per_photo.max() < 2 * NEIGHBOURS:
        return None
    model, folds = KNeighborsClassifier(NEIGHBOURS), GroupKFold(min(5, len(per_photo)))
    rows = colour_features(patches.colours)
    predicted = cross_val_predict(model, rows, patches.classes, groups=patches.photos, cv=folds)
    return float(np.mean(predicted == patches.classes))


def own_calibration(image: Image) -> ColourCorrection | None:
    """The colour correction from a chart in the photo itself, if it has a usable one."""
    chart = find_chart(to_long_side(image, min(max(image.shape), CHART_LONG_SIDE)))
    return chart.calibration() if chart else None


def patch_colour(image: Image, click: Click, calibration: ColourCorrection | None) -> np.ndarray:
    pixels = cv2.getRectSubPix(image, (PATCH_PX, PATCH_PX), (int(click.x) - 0.5, int(click.y) - 0.5))
    return cv2.medianBlur(calibration(pixels) if calibration else pixels, MEDIAN_PX).mean(axis=(0, 1))


def with_borrowed(colours: np.ndarray, classes: np.ndarray, parent: Bundle) -> tuple[np.ndarray, ...]:
    """The colours and classes with the parent's added for each class that has too few; and those classes."""
    lacking = np.flatnonzero(np.bincount(classes, minlength=len(CLASSES)) < NEIGHBOURS)
    earlier = from_npy(parent.file(PATCHES_FILE))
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
