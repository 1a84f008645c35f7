"""The pixel classifiers behind the overlay, refitted after each click.

Training's own code fits them. They are not exported to ONNX, which takes longer than the fit.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from edge.bundles import Bundle, CanopyRecipe
from edge.images import Image, to_long_side
from edge.olives import (
    CLASSES,
    MEDIAN_PX,
    NEIGHBOURS,
    Correction,
    Grader,
    cell_colours,
    classify,
    colour_features,
)
from edge.vision import follow_edges, rgb_lab_features, with_distances
from ground_station.labels import Click, LabelledPhoto
from ground_station.training import (
    BACKGROUND,
    FRUIT,
    MIN_SMOOTHED_BUNCH_SHARE,
    UNKNOWN,
    PixelSamples,
    canopy_points,
    cell_features,
    corrected_patches,
    fit_logistic,
    fit_texture,
    own_calibration,
    patch_colour,
    seen_bunch_share,
    voted,
)

UNCLICKED_ROWS = 4000  # training draws more, and then fits to 2,000 of them
COLOUR_LONG_SIDE = CanopyRecipe([]).long_side

ClassMap = tuple[np.ndarray, list[str]]  # a map over the photo of places in a list of classes


@dataclass(frozen=True)
class ClickSamples:
    """The features and classes of all clicks, and the features of some unclicked pixels."""

    rows: np.ndarray
    labels: list[str]
    unclicked: np.ndarray


class Learner(Protocol):
    """A pixel classifier that is quick enough to refit after each click."""

    def view(self, image: Image) -> Any:
        """The photo's features, which are worked out once, before any click."""

    def row(self, view: Any, click: Click) -> np.ndarray: ...

    def unclicked(self, view: Any) -> np.ndarray: ...

    def paint(self, view: Any, taught: ClickSamples) -> ClassMap | None:
        """Fit to the clicks, and class the photo's pixels. None until there are clicks enough."""


@dataclass(frozen=True)
class FeatureGrid:
    """A photo's features on a grid of cells."""

    cells: np.ndarray  # rows × columns × features
    photo_size: tuple[int, int]

    def at(self, click: Click) -> np.ndarray:
        height, width = self.cells.shape[:2]
        row, column = int(click.y * height / self.photo_size[1]), int(click.x * width / self.photo_size[0])
        return self.cells[min(max(row, 0), height - 1), min(max(column, 0), width - 1)].copy()


@dataclass(frozen=True)
class DistinctColours:
    """A photo's distinct colours. They are far fewer than its pixels, and each is classed once."""

    features: np.ndarray
    places: np.ndarray  # of each pixel's colour in `features`


class GrapeLearner:
    """Grape or not, by the texture model."""

    def view(self, image: Image) -> FeatureGrid:
        return FeatureGrid(cell_features(image), (image.shape[1], image.shape[0]))

    def row(self, view: FeatureGrid, click: Click) -> np.ndarray:
        return view.at(click)

    def unclicked(self, view: FeatureGrid) -> np.ndarray:
        rng = np.random.default_rng(0)
        return view.cells[tuple(rng.integers(side, size=UNCLICKED_ROWS) for side in view.cells.shape[:2])]

    def paint(self, view: FeatureGrid, taught: ClickSamples) -> ClassMap | None:
        clicked = [FRUIT if label == "grape" else BACKGROUND for label in taught.labels]
        if len(set(clicked)) < 2:
            return None
        targets = np.array(clicked + [UNKNOWN] * len(taught.unclicked))
        samples = PixelSamples(np.vstack([taught.rows, taught.unclicked]), targets, targets != UNKNOWN)
        recipe, model, _ = fit_texture(samples, np.random.default_rng(0))
        features = with_distances(np.moveaxis(view.cells, -1, 0), recipe.fruit_centre)
        margins = model.decision_function(features.reshape(len(features), -1).T).astype(np.float32)
        margins = margins.reshape(features.shape[1:])
        if seen_bunch_share([cv2.resize(margins, None, fx=2, fy=2)]) >= MIN_SMOOTHED_BUNCH_SHARE:
            margins = follow_edges(margins, features)
        return (cv2.resize(margins, None, fx=4, fy=4) > 0).view(np.uint8), ["", "grape"]


@dataclass(frozen=True)
class _CanopyView:
    grid: FeatureGrid
    colours: DistinctColours


class CanopyLearner:
    """The canopy's classes, by logistic regression on colour."""

    def view(self, image: Image) -> _CanopyView:
        small = to_long_side(image, COLOUR_LONG_SIDE)
        codes, places = np.unique((small >> 1).astype(np.int32) @ [1 << 14, 1 << 7, 1], return_inverse=True)
        colours = 2 * np.column_stack(np.unravel_index(codes, (128,) * 3)) + 0.5
        return _CanopyView(
            FeatureGrid(small, (image.shape[1], image.shape[0])),
            DistinctColours(rgb_lab_features(colours), places.reshape(small.shape[:2])),
        )

    def row(self, view: _CanopyView, click: Click) -> np.ndarray:
        return view.grid.at(click)

    def unclicked(self, view: _CanopyView) -> np.ndarray:
        return np.empty((0, 3), np.uint8)

    def paint(self, view: _CanopyView, taught: ClickSamples) -> ClassMap | None:
        if "grape" not in taught.labels or len(set(taught.labels)) < 2:
            return None
        colours, names = canopy_points([_swatch(taught)], np.random.default_rng(0))
        classes, labels = np.unique(names, return_inverse=True)
        model = fit_logistic(rgb_lab_features(colours), labels)
        return model.predict(view.colours.features).astype(np.uint8)[view.colours.places], classes.tolist()


def _swatch(taught: ClickSamples) -> LabelledPhoto:
    """The clicked colours as one photo, already of the size at which training reads photos."""
    height = -(-len(taught.rows) // COLOUR_LONG_SIDE)
    pixels = np.resize(taught.rows, (height, COLOUR_LONG_SIDE, 3))
    clicks = [
        Click(index % COLOUR_LONG_SIDE, index // COLOUR_LONG_SIDE, label)
        for index, label in enumerate(taught.labels)
    ]
    return LabelledPhoto("clicks", pixels, clicks=clicks)


@dataclass(frozen=True)
class _OliveView:
    image: Image
    correction: Correction
    colours: DistinctColours


class OliveLearner:
    """Olives and their surroundings, by the nearest clicked patches.

    The clicks correct the parent's patches, so there is an overlay from the start.
    """

    def __init__(self, parent: Bundle) -> None:
        self._parent = Grader(parent)
        self._cells = cell_colours()

    def view(self, image: Image) -> _OliveView:
        correction = self._parent.grade(image, own_calibration(image)).correction
        small = cv2.medianBlur(to_long_side(image, COLOUR_LONG_SIDE), MEDIAN_PX)
        # A table that holds each cell's own number tells which cell of the bundle's table a pixel falls in.
        numbers = np.arange(len(self._cells), dtype=np.int32) << 4
        cells, _ = classify(numbers, correction(small))
        used, places = np.unique(cells, return_inverse=True)
        features = colour_features(self._cells[used])
        return _OliveView(image, correction, DistinctColours(features, places.reshape(cells.shape)))

    def row(self, view: _OliveView, click: Click) -> np.ndarray:
        return patch_colour(view.image, click, view.correction)

    def unclicked(self, view: _OliveView) -> np.ndarray:
        return np.empty((0, 3), np.float32)

    def paint(self, view: _OliveView, taught: ClickSamples) -> ClassMap:
        own = np.array([CLASSES.index(label) for label in taught.labels], int)
        colours, classes = corrected_patches(taught.rows.reshape(-1, 3), own, self._parent.bundle)
        model = KNeighborsClassifier(NEIGHBOURS).fit(colour_features(colours), classes)
        names = ["" if name == "background" else name for name in CLASSES]
        return voted(model, view.colours.features).astype(np.uint8)[view.colours.places], names
