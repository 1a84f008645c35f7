"""Training the opponent-colour cascade."""

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from edge.bundles import Bundle, CascadeRecipe
from edge.images import Image
from edge.vision import (
    OPPONENT_CHANNELS,
    STAGE_FILES,
    contrast_features,
    hsv_features,
    onnx_margins,
    stage_bytes,
)
from ground_station.training.dataset import TrainingData
from ground_station.training.export import export_classifier
from ground_station.training.grouping import pixel_bundle
from ground_station.training.methods import Grapes, TrainingOptions
from ground_station.training.samples import BACKGROUND, FRUIT, UNKNOWN, draw_balanced, gather_samples

POINTS_PER_STAGE = 600  # drawn from masks and boxes; more would slow the first frames for no gain
MIN_SURVIVORS = 5
MIN_CLICKED_MISTAKES = 4
UNLABELLED_SURVIVORS = 150
UNLABELLED_WEIGHT = 0.6  # of all of them together, against the fruit: below 1, so that pure fruit stays fruit
MIN_SPREAD = 0.03  # of any feature: a few like clicks must not make a hair's difference look decisive


def fit_svm(features: np.ndarray, targets: np.ndarray) -> Pipeline:
    """An RBF SVM with balanced classes. UNKNOWN rows count lightly as background."""
    counts = np.bincount(targets, minlength=3)
    weights = counts[:UNKNOWN].mean() * np.array([1, 1, UNLABELLED_WEIGHT])[targets] / counts[targets]
    scaler = StandardScaler().fit(features)
    scaler.scale_ = np.maximum(scaler.scale_, MIN_SPREAD)
    svm = SVC(C=10, gamma=0.5).fit(scaler.transform(features), (targets == FRUIT).astype(int), weights)
    return make_pipeline(scaler, svm)


def train_cascade(data: TrainingData, options: TrainingOptions) -> Bundle:
    """Fit both SVMs. Without `options.grapes`, the fruit's colour chooses between the paper's features."""
    rng = np.random.default_rng(options.seed)

    def both_filters(image: Image) -> np.ndarray:
        return np.dstack(stage_bytes(image, CascadeRecipe("blue").long_side))

    samples = gather_samples(data, both_filters, rng)
    grapes = options.grapes or _colour_of(samples.rows[samples.targets == FRUIT, :3])
    contrast = contrast_features(samples.rows[:, OPPONENT_CHANNELS[grapes]])
    # Clicks are too few and too dear to leave any out, so both stages learn from them all.
    clicks = draw_balanced(np.where(samples.clicked, samples.targets, UNKNOWN), 4 * POINTS_PER_STAGE, rng)
    drawn = np.where(samples.clicked, UNKNOWN, samples.targets)
    chosen = np.concatenate([clicks, draw_balanced(drawn, POINTS_PER_STAGE, rng)])
    first = export_classifier(fit_svm(contrast[chosen], samples.targets[chosen]), contrast)

    # As in the paper, the second stage learns from what the first lets through.
    survives = onnx_margins(first)(contrast) > 0
    if (drawn != UNKNOWN).any():
        chosen = np.concatenate([clicks, _draw_survivors(drawn, survives, rng)])
    elif np.count_nonzero(survives & (samples.targets == BACKGROUND)) >= MIN_CLICKED_MISTAKES:
        # Few clicks fall on the first stage's mistakes, but if several do, its survivors are full of them.
        unclicked = rng.permutation(np.flatnonzero(survives & ~samples.clicked))
        chosen = np.concatenate([clicks, unclicked[:UNLABELLED_SURVIVORS]])
    colours = hsv_features(samples.rows[:, 3:])
    second = export_classifier(fit_svm(colours[chosen], samples.targets[chosen]), colours)
    return pixel_bundle(data, CascadeRecipe(grapes), dict(zip(STAGE_FILES, (first, second), strict=True)))


def _draw_survivors(targets: np.ndarray, survives: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    for target in (FRUIT, BACKGROUND):
        if np.count_nonzero(survives & (targets == target)) < MIN_SURVIVORS:
            survives = survives | (targets == target)
    return draw_balanced(np.where(survives, targets, UNKNOWN), POINTS_PER_STAGE, rng)


def _colour_of(fruit: np.ndarray) -> Grapes:
    blue, green, _ = np.median(fruit, axis=0)
    return "blue" if blue > 0.9 * green else "yellow"
