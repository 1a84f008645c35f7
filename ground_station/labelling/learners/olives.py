"""Olives and their surroundings, by the nearest clicked patches."""

from dataclasses import dataclass

import cv2
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from edge.bundles import Bundle
from edge.images import Image, to_long_side
from edge.olives import MEDIAN_PX, Calibration
from edge.olives import colours as olive_colours
from ground_station.labelling.learners.learner import (
    COLOUR_LONG_SIDE,
    Colours,
    Painting,
    Taught,
)
from ground_station.labels import Click
from ground_station.olives import own_calibration, patch_colour, voted, with_borrowed


@dataclass(frozen=True)
class _OliveView:
    image: Image
    calibration: Calibration | None
    colours: Colours


class OliveLearner:
    """Classes with too few clicks keep the parent's patches, so there is an overlay from the start."""

    def __init__(self, parent: Bundle) -> None:
        self._parent = parent
        self._cells = olive_colours.cell_colours()

    def view(self, image: Image) -> _OliveView:
        calibration = own_calibration(image)
        small = cv2.medianBlur(to_long_side(image, COLOUR_LONG_SIDE), MEDIAN_PX)
        # A table that holds each cell's own number tells which cell of the bundle's table a pixel falls in.
        numbers = np.arange(len(self._cells), dtype=np.int32) << 4
        cells, _ = olive_colours.classify(numbers, calibration(small) if calibration else small)
        used, places = np.unique(cells, return_inverse=True)
        features = olive_colours.colour_features(self._cells[used])
        return _OliveView(image, calibration, Colours(features, places.reshape(cells.shape)))

    def row(self, view: _OliveView, click: Click) -> np.ndarray:
        return patch_colour(view.image, click, view.calibration)

    def unclicked(self, view: _OliveView) -> np.ndarray:
        return np.empty((0, 3), np.float32)

    def paint(self, view: _OliveView, taught: Taught) -> Painting:
        own = np.array([olive_colours.CLASSES.index(label) for label in taught.labels], int)
        colours, classes, _ = with_borrowed(taught.rows.reshape(-1, 3), own, self._parent)
        model = KNeighborsClassifier(olive_colours.NEIGHBOURS).fit(
            olive_colours.colour_features(colours), classes
        )
        names = ["" if name == "background" else name for name in olive_colours.CLASSES]
        return voted(model, view.colours.features).astype(np.uint8)[view.colours.places], names
