"""Grape or not, by the texture model."""

import cv2
import numpy as np

from edge.images import Image
from edge.vision import follow_edges, with_distances
from ground_station.labelling.learners.learner import UNCLICKED_ROWS, Grid, Painting, Taught
from ground_station.labels import Click
from ground_station.training import (
    BACKGROUND,
    FRUIT,
    MIN_SMOOTHED_BUNCH_SHARE,
    UNKNOWN,
    Samples,
    cell_features,
    fit_texture,
    seen_bunch_share,
)


class GrapeLearner:
    def view(self, image: Image) -> Grid:
        return Grid(cell_features(image), (image.shape[1], image.shape[0]))

    def row(self, view: Grid, click: Click) -> np.ndarray:
        return view.at(click)

    def unclicked(self, view: Grid) -> np.ndarray:
        rng = np.random.default_rng(0)
        return view.cells[tuple(rng.integers(side, size=UNCLICKED_ROWS) for side in view.cells.shape[:2])]

    def paint(self, view: Grid, taught: Taught) -> Painting | None:
        clicked = [FRUIT if label == "grape" else BACKGROUND for label in taught.labels]
        if len(set(clicked)) < 2:
            return None
        targets = np.array(clicked + [UNKNOWN] * len(taught.unclicked))
        samples = Samples(np.vstack([taught.rows, taught.unclicked]), targets, targets != UNKNOWN)
        recipe, model, _ = fit_texture(samples, np.random.default_rng(0))
        features = with_distances(np.moveaxis(view.cells, -1, 0), recipe.fruit_centre)
        margins = model.decision_function(features.reshape(len(features), -1).T).astype(np.float32)
        margins = margins.reshape(features.shape[1:])
        if seen_bunch_share([cv2.resize(margins, None, fx=2, fy=2)]) >= MIN_SMOOTHED_BUNCH_SHARE:
            margins = follow_edges(margins, features)
        return (cv2.resize(margins, None, fx=4, fy=4) > 0).view(np.uint8), ["", "grape"]
