"""Training the logistic model on box-filter colour and texture."""

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from edge.bundles import Bundle, TextureRecipe
from edge.images import Image
from edge.vision import CENTRED_FEATURES, TEXTURE_FILE, pixel_classifier, texture_features, with_distances
from ground_station.labels import PhotoSet
from ground_station.training.dataset import TrainingData
from ground_station.training.export import export_classifier
from ground_station.training.grouping import bunch_share, pixel_bundle
from ground_station.training.methods import TrainingOptions
from ground_station.training.samples import FRUIT, UNKNOWN, PixelSamples, gather_samples

LONG_SIDE = TextureRecipe([]).long_side
UNLABELLED_PIXELS = 2000
UNLABELLED_WEIGHT = 1.5  # of all unclicked pixels together, against all clicks
ROUNDS = 4
MIN_SMOOTHED_BUNCH_SHARE = 0.06
LEAST_FRUIT_SHARE = 0.25  # where fruit is rarer, the model would learn that saying no is nearly always right


def train_texture(data: TrainingData, options: TrainingOptions) -> Bundle:
    rng = np.random.default_rng(options.seed)
    recipe, model, rows = fit_texture(gather_samples(data, cell_features, rng), rng)
    files = {TEXTURE_FILE: export_classifier(model, rows)}
    return pixel_bundle(data, _with_smoothing(recipe, files, data), files)


def cell_features(image: Image) -> np.ndarray:
    """The texture model's features, as rows × columns × features."""
    return np.moveaxis(texture_features(image, LONG_SIDE), 0, -1)


def fit_texture(
    samples: PixelSamples, rng: np.random.Generator
) -> tuple[TextureRecipe, Pipeline, np.ndarray]:
    """The recipe, the model, and the samples as the model takes them."""
    centre = np.median(samples.rows[samples.targets == FRUIT, :CENTRED_FEATURES], axis=0).tolist()
    rows = with_distances(samples.rows.T, centre).T
    scaler = StandardScaler().fit(rows)
    scaler.scale_ = np.maximum(scaler.scale_, 1e-3)
    scaler.scale_[-CENTRED_FEATURES:] /= 1.5  # lighter shrinkage: colour is the surest cue
    labelled = samples.targets != UNKNOWN
    known, is_fruit = scaler.transform(rows[labelled]), (samples.targets[labelled] == FRUIT).astype(int)
    if samples.clicked[labelled].all():
        model = _fit_clicks(
            known, is_fruit, scaler.transform(rng.permutation(rows[~labelled])[:UNLABELLED_PIXELS])
        )
    else:
        fruit_weight = max(1, LEAST_FRUIT_SHARE / is_fruit.mean())
        model = LogisticRegression(max_iter=500, tol=1e-3, class_weight={1: fruit_weight}).fit(
            known, is_fruit
        )
    return TextureRecipe(centre), make_pipeline(scaler, model), rows


def _with_smoothing(recipe: TextureRecipe, files: dict[str, bytes], photos: PhotoSet) -> TextureRecipe:
    """The recipe with the guided filter on for large bunches, and off for small ones, which it merges."""
    raw = pixel_classifier(replace(recipe, follow_edges=False), files.__getitem__)
    return replace(recipe, follow_edges=bunch_share(photos, raw) >= MIN_SMOOTHED_BUNCH_SHARE)


def _fit_clicks(clicks: np.ndarray, is_fruit: np.ndarray, unlabelled: np.ndarray) -> LogisticRegression:
    """Self-training: unclicked pixels start as background, and then take the model's own labels.

    This shows the model the many kinds of leaf, soil and sky that a few clicks miss.
    """
    rows = np.vstack([clicks, unlabelled])
    click_weights = (len(clicks) / 2 / np.bincount(is_fruit))[is_fruit]
    guesses, sure = np.zeros(len(unlabelled), int), np.ones(len(unlabelled))
    model = LogisticRegression(max_iter=500, tol=1e-3)
    for _ in range(ROUNDS):
        weights = np.concatenate([click_weights, sure * UNLABELLED_WEIGHT * len(clicks) / len(unlabelled)])
        margins = model.fit(rows, np.concatenate([is_fruit, guesses]), weights).decision_function(unlabelled)
        guesses, sure = (margins > 0).astype(int), (margins > 0) | (margins < -1)
    return model
