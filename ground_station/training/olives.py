"""Training an olive bundle's colours: k nearest neighbours among the means of clicked 10×10 patches.

Clicks correct another bundle where it is wrong, and leave the rest of it alone, with its fruit counter.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from edge.bundles import Bundle, BundleManifest, OliveRecipe, TrainingSource, from_npy, to_npy
from edge.files import readable
from edge.images import Image, to_long_side
from edge.olives import (
    ALL_CLASSES_FILE,
    BLACK,
    CLASSES,
    FLESH_NOTE,
    GREEN,
    MEDIAN_PX,
    NEIGHBOURS,
    SKIN_FILE,
    SKIN_OF_JAEN,
    TABLE_FILE,
    ColourCorrection,
    Correction,
    Grader,
    Skins,
    cell_colours,
    colour_features,
    find_chart,
    jaen_classes,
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
BLOOMS = 70, 95, 120, 145  # grey on black skin, which would else pass for pale green
PARITY_STEP = 131
MAX_TIES = 0.005  # of colours: equally near patches may be taken in another order after export

PATCHES_FILE = "patches.npy"  # blue, green, red and class, so that a later bundle can borrow a class
PATCH_PX = 10
CHART_LONG_SIDE = 1400

OVERRULING_CLICKS = 3  # fewer may be slips, or fruit with a blemish
LINE_COST = 1.0  # in clicks, for each e-fold of the black line's move in a*b*
LINE_TURNS, LINE_SHIFTS = np.radians(np.arange(-60, 61, 10)), np.arange(-120, 121) / 4


@dataclass(frozen=True)
class Patches:
    """The mean colour and the class of the patch around each click."""

    colours: np.ndarray  # n × BGR, by the photo's chart or else with its exposure taken out
    classes: np.ndarray  # places in CLASSES
    fruit: Skins  # of the olive under each click, as a whole
    on_fruit: np.ndarray  # whether the click names a skin, and is on an olive that was found

    def fruit_right(self, recipe: OliveRecipe) -> np.ndarray:
        """Which clicks are on an olive that is graded as they say."""
        return self.on_fruit & (SKIN_OF_JAEN[jaen_classes(self.fruit, recipe)] == self.classes)


@dataclass(frozen=True)
class OliveTrainingReport:
    """What was clicked, and how many of the clicked olives are graded so."""

    photos: int
    patches: dict[str, int]  # by class
    olives: int  # clicks on olives that were found
    right_before: int
    right_after: int
    changed: bool

    def __str__(self) -> str:
        clicks = ", ".join(f"{count} {name}" for name, count in self.patches.items() if count)
        lines = [
            f"Photos: {self.photos}. Points: {clicks}.",
            f"Clicked olives that are graded as you say: {self.right_before} of {self.olives} before, "
            f"and {self.right_after} now.",
        ]
        if not self.changed:
            lines.append(
                "It grades just as the earlier bundle does. To change that, click more of the olives that "
                "`rowscout olives --overlay` rings in the wrong colour."
            )
        return "\n".join(lines)


def train_olives(data: list[Path], options: TrainingOptions) -> tuple[Bundle, OliveTrainingReport]:
    """The bundle `options.start_from`, or the shipped one, corrected by each folder's points.csv."""
    grader = Grader(options.start_from) if options.start_from else load_grader()
    parent = grader.bundle
    read = {folder: LabelledFolder(folder, OLIVE_CLASSES) for folder in data}
    log.info("%s", "\n".join(each.summary for each in read.values()))
    folders = {folder: [each for each in read[folder].entries if each.clicks] for folder in data}
    entries = [entry for each in folders.values() for entry in each]
    if not 0 < sum(len(entry.clicks) for entry in entries) <= MAX_PATCHES:
        raise RowscoutError(
            f"Olives are taught from a points.csv of 1 to {MAX_PATCHES:,} points, "
            f"with the classes {', '.join(CLASSES)}."
        )
    own = read_patches(Photos(entries), grader)
    right = own.fruit_right(grader.recipe)

    # An olive has gloss and blotches, so a click on one that is graded rightly says nothing against a colour.
    patches = corrected_patches(own.colours[~right], own.classes[~right], parent)
    taught, seen = parent, own
    if not np.array_equal(np.column_stack(patches), from_npy(parent.file(PATCHES_FILE))):
        taught = replace(parent, files=parent.files | colour_files(*patches))
        seen = read_patches(Photos(entries), Grader(taught))
    recipe = _with_moved_line(grader.recipe, seen)
    before, after = int(right.sum()), int(seen.fruit_right(recipe).sum())
    if after < before:
        taught, recipe, after = parent, grader.recipe, before

    sources = [TrainingSource(readable(folder.resolve().name), len(each)) for folder, each in folders.items()]
    manifest = BundleManifest(
        recipe=recipe, classes=CLASSES, sources=sources + parent.manifest.sources, notes=[FLESH_NOTE]
    )
    counts = dict(zip(CLASSES, np.bincount(own.classes, minlength=len(CLASSES)).tolist(), strict=True))
    changed = taught is not parent or recipe != grader.recipe
    report = OliveTrainingReport(len(entries), counts, int(own.on_fruit.sum()), before, after, changed)
    return Bundle(manifest.method, manifest, taught.files), report


def corrected_patches(colours: np.ndarray, classes: np.ndarray, parent: Bundle) -> tuple[np.ndarray, ...]:
    """The parent's patches, with those added that it misreads, less any that several overrule."""
    earlier = from_npy(parent.file(PATCHES_FILE))
    earlier_colours, earlier_classes = earlier[:, :3], earlier[:, 3].astype(int)
    if not len(classes):
        return earlier_colours, earlier_classes
    model = KNeighborsClassifier(NEIGHBOURS).fit(colour_features(earlier_colours), earlier_classes)
    rows = colour_features(colours)
    misread = voted(model, rows) != classes
    nearest = model.kneighbors(rows, return_distance=False)
    against = np.where(earlier_classes[nearest] == classes[:, None], -1, 1)
    kept = np.bincount(nearest.ravel(), against.ravel(), len(earlier)) < OVERRULING_CLICKS
    return np.vstack([earlier_colours[kept], colours[misread]]), np.r_[
        earlier_classes[kept], classes[misread]
    ]


def _with_moved_line(recipe: OliveRecipe, patches: Patches) -> OliveRecipe:
    """The black line, turned and shifted as far as that puts clicked olives right.

    A line fitted anew would lie midway between a few typical fruit, and regrade all those near the border.
    """
    dark = patches.on_fruit & (patches.classes != GREEN)
    if not dark.any():
        return recipe
    colours = redness_and_yellowness(patches.fruit.colours[dark])
    is_black = patches.classes[dark] == BLACK
    line = np.divide(recipe.black_line, np.hypot(*recipe.black_line[:2]))
    turns, shifts = (each.ravel() for each in np.meshgrid(LINE_TURNS, LINE_SHIFTS))
    angles = np.arctan2(line[1], line[0]) + turns
    lines = np.column_stack([np.cos(angles), np.sin(angles), line[2] + shifts])
    right = np.array([np.sum((colours @ each[:2] + each[2] > 0) == is_black) for each in lines])
    moves = np.hypot(shifts, turns * abs(line[2]))
    best = np.argmax(right - LINE_COST * np.log1p(moves))
    if right[best] < right[moves.argmin()] + OVERRULING_CLICKS:
        return recipe
    return msgspec.structs.replace(recipe, black_line=tuple(lines[best].round(4).tolist()))


def colour_files(colours: np.ndarray, classes: np.ndarray) -> dict[str, bytes]:
    """The classifiers of all classes and of skin alone, as graphs, a table and their patches."""
    skin, green, black = classes <= BLACK, classes == GREEN, classes == BLACK
    shaded = colours[green] * np.resize(SHADES, green.sum())[:, None]
    bloomed = colours[black] + np.resize(BLOOMS, black.sum())[:, None]
    skin_colours = np.vstack([colours[skin], shaded, bloomed])
    skin_classes = np.r_[classes[skin], classes[green], classes[black]]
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


def own_calibration(image: Image) -> ColourCorrection | None:
    """The colour correction from a chart in the photo itself, if it has a usable one."""
    chart = find_chart(to_long_side(image, min(max(image.shape), CHART_LONG_SIDE)))
    return chart.calibration() if chart else None


def patch_colour(image: Image, click: Click, correction: Correction) -> np.ndarray:
    pixels = cv2.getRectSubPix(image, (PATCH_PX, PATCH_PX), (int(click.x) - 0.5, int(click.y) - 0.5))
    return cv2.medianBlur(correction(pixels), MEDIAN_PX).mean(axis=(0, 1))


def voted(model: KNeighborsClassifier, rows: np.ndarray) -> np.ndarray:
    """The same as `predict`, which with an older SciPy counts each row's votes in Python."""
    return model.classes_[model.predict_proba(rows).argmax(axis=1)]


def read_patches(photos: Iterable[LabelledPhoto], grader: Grader) -> Patches:
    colours, classes, skins, on_fruit = [], [], [], []
    for photo in photos:
        grading = grader.grade(photo.image, own_calibration(photo.image))
        whole = np.column_stack([grading.skins.colours, grading.skins.green_share])
        for click in photo.clicks:
            colours.append(patch_colour(photo.image, click, grading.correction))
            classes.append(CLASSES.index(click.label))
            fruit = grading.fruit.at(np.divide((click.x, click.y), photo.image.shape[1::-1]))
            skins.append(np.zeros(4) if fruit is None else whole[fruit])
            on_fruit.append(fruit is not None and classes[-1] <= BLACK)
    measured = np.array(skins)
    fruit_skins = Skins(measured[:, :3], measured[:, 3])
    return Patches(np.array(colours, np.float32), np.array(classes), fruit_skins, np.array(on_fruit))
