"""Training the canopy's logistic model on one vineyard's clicked points."""

import cv2
import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from edge.bundles import Bundle, CanopyRecipe
from edge.compactness import BERRY_NET_FILE, shipped_gauge
from edge.images import to_long_side
from edge.vision import CANOPY_FILE, CLUSTER_FILE, DESCRIBER_FILE, WORDS_FILE, OnnxModel, rgb_lab_features
from ground_station.labels import PhotoSet
from ground_station.training.dataset import TrainingData
from ground_station.training.export import check_parity, convert, probe_rows
from ground_station.training.grouping import pixel_bundle
from ground_station.training.methods import TrainingOptions
from ground_station.training.samples import BACKGROUND, FRUIT, gather_samples

POINTS_PER_CLASS = 500  # the paper's number, drawn from masks and boxes where there are any
OTHER_COLOURS = 6


def train_canopy(data: TrainingData, options: TrainingOptions) -> Bundle:
    """As in the paper, only the colour model is fitted anew. The cluster classifier is the shipped one."""
    recipe, files = fit_canopy(data, np.random.default_rng(options.seed))
    shipped = shipped_gauge()
    bundle = pixel_bundle(data, recipe, files | cluster_classifier_files(shipped))
    return bundle.with_manifest(sources=[*data.sources, *shipped.manifest.sources])


def fit_canopy(photos: PhotoSet, rng: np.random.Generator) -> tuple[CanopyRecipe, dict[str, bytes]]:
    """The colour model's recipe and file. Any class but grape may be absent."""
    colours, names = canopy_points(photos, rng)
    classes, labels = np.unique(names, return_inverse=True)
    features = rgb_lab_features(colours)
    return CanopyRecipe(classes.tolist()), {
        CANOPY_FILE: export_logistic(fit_logistic(features, labels), features)
    }


def canopy_points(photos: PhotoSet, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Colours and their classes. k-means splits "other", since no one plane parts it from grapes."""
    long_side = CanopyRecipe([]).long_side
    samples = gather_samples(photos, lambda image: to_long_side(image, long_side), rng)
    clicked = [click.label for photo in photos for click in photo.clicks]
    grapes, others = (
        rng.permutation(samples.rows[~samples.clicked & (samples.targets == target)])[
            : classes * POINTS_PER_CLASS
        ]
        for target, classes in ((FRUIT, 1), (BACKGROUND, OTHER_COLOURS))
    )
    colours = np.vstack([samples.rows[samples.clicked], grapes, others])
    names = np.array(clicked + ["grape"] * len(grapes) + ["other"] * len(others), "U12")
    other = colours[names == "other"]
    if (kinds := min(OTHER_COLOURS, len(np.unique(other, axis=0)) // 4)) > 1:
        labs = cv2.cvtColor(other[None], cv2.COLOR_BGR2Lab)[0] * (0.3, 1, 1)
        names[names == "other"] = [
            f"other {each}" for each in KMeans(kinds, random_state=0).fit_predict(labs)
        ]
    return colours, names


def fit_logistic(features: np.ndarray, labels: np.ndarray) -> Pipeline:
    logistic = LogisticRegression(C=10, max_iter=1000, class_weight="balanced")
    return make_pipeline(StandardScaler(), logistic).fit(features, labels)


def export_logistic(model: Pipeline, features: np.ndarray) -> bytes:
    graph, probes = convert(model, features, {"zipmap": False}), probe_rows(features)
    check_parity(OnnxModel(graph)(probes)[1], model.predict_proba(probes))
    return graph


def cluster_classifier_files(gauge: Bundle) -> dict[str, bytes]:
    """The visual words, their SVM, and the berry network as their descriptor."""
    files = {name: gauge.file(name) for name in (WORDS_FILE, CLUSTER_FILE)}
    return files | {DESCRIBER_FILE: gauge.file(BERRY_NET_FILE)}
