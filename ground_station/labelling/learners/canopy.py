"""The canopy's classes, by colour."""

from dataclasses import dataclass

import numpy as np

from edge.compactness import canopy
from edge.images import Image, to_long_side
from ground_station.compactness import canopy_points, fit_logistic
from ground_station.labelling.learners.learner import (
    COLOUR_LONG_SIDE,
    Colours,
    Grid,
    Painting,
    Taught,
)
from ground_station.labels import Click, LabelledPhoto


@dataclass(frozen=True)
class _CanopyView:
    grid: Grid
    colours: Colours


class CanopyLearner:
    def view(self, image: Image) -> _CanopyView:
        small = to_long_side(image, COLOUR_LONG_SIDE)
        codes, places = np.unique((small >> 1).astype(np.int32) @ [1 << 14, 1 << 7, 1], return_inverse=True)
        colours = 2 * np.column_stack(np.unravel_index(codes, (128,) * 3)) + 0.5
        return _CanopyView(
            Grid(small, (image.shape[1], image.shape[0])),
            Colours(canopy.colour_features(colours), places.reshape(small.shape[:2])),
        )

    def row(self, view: _CanopyView, click: Click) -> np.ndarray:
        return view.grid.at(click)

    def unclicked(self, view: _CanopyView) -> np.ndarray:
        return np.empty((0, 3), np.uint8)

    def paint(self, view: _CanopyView, taught: Taught) -> Painting | None:
        if "grape" not in taught.labels or len(set(taught.labels)) < 2:
            return None
        colours, names = canopy_points([_swatch(taught)], np.random.default_rng(0))
        classes, labels = np.unique(names, return_inverse=True)
        model = fit_logistic(canopy.colour_features(colours), labels)
        return model.predict(view.colours.features).astype(np.uint8)[view.colours.places], classes.tolist()


def _swatch(taught: Taught) -> LabelledPhoto:
    """The clicked colours as one photo, already of the size at which training reads photos."""
    height = -(-len(taught.rows) // COLOUR_LONG_SIDE)
    pixels = np.resize(taught.rows, (height, COLOUR_LONG_SIDE, 3))
    clicks = [
        Click(index % COLOUR_LONG_SIDE, index // COLOUR_LONG_SIDE, label)
        for index, label in enumerate(taught.labels)
    ]
    return LabelledPhoto("clicks", pixels, clicks=clicks)
