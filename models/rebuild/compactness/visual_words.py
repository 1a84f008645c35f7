"""Training the bag of visual words and the SVM that tell clusters from other candidates."""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

from edge.bundles import to_npy
from edge.images import Image, resize_labels, to_long_side
from edge.vision import CANOPY_FILE, CLUSTER_FILE, WORDS_FILE, CanopyClasses
from edge.vision.canopy import ClusterCandidate, bag_of_words, find_candidates
from ground_station.labels import PhotoSet
from ground_station.training.canopy import fit_canopy
from ground_station.training.export import export_classifier
from ground_station.training.gaussian_process import tune

WORDS = 100
# Of a candidate's pixels, the share that lies on labelled bunches. Those in between are mixtures.
CLUSTER_ABOVE, OTHER_BELOW = 0.6, 0.05
Examples = list[tuple[ClusterCandidate, bool]]


def label_candidates(taught_on: PhotoSet, photos: PhotoSet) -> Examples:
    """What a colour model of this vineyard proposes in `photos`, and whether each is a cluster."""
    recipe, files = fit_canopy(taught_on, np.random.default_rng(0))
    classes = CanopyClasses(recipe.classes, files[CANOPY_FILE])
    examples = []
    for photo in photos:
        assert photo.boxes is not None
        (grape,) = classes.masks(to_long_side(photo.image, recipe.long_side), "grape")
        fruit = np.zeros(grape.shape, bool)
        for x0, y0, x1, y1 in (photo.boxes * len(grape) / len(photo.image)).astype(int):
            fruit[y0:y1, x0:x1] = True
        if photo.mask is not None:
            fruit = resize_labels((photo.mask > 0).view(np.uint8), grape.shape[::-1])
        for each in find_candidates(photo.image, grape):
            share = fruit[each.window][each.mask > 0].mean()
            if not OTHER_BELOW <= share <= CLUSTER_ABOVE:
                examples.append(
                    (ClusterCandidate(each.window, each.mask, each.pixels.copy()), share > CLUSTER_ABOVE)
                )
    return examples


def balanced(examples: Examples, most: int) -> Examples:
    """As many of one class as of the other, and at most `most` of each."""
    classes = [[each for each in examples if each[1] == wanted] for wanted in (False, True)]
    count, rng = min(most, *map(len, classes)), np.random.default_rng(0)
    return [members[place] for members in classes for place in rng.permutation(len(members))[:count]]


def train_words(examples: Examples, describe: Callable[[Image, np.ndarray], np.ndarray]) -> dict[str, bytes]:
    descriptors = [describe(each.pixels, each.mask) for each, _ in examples]
    means = MiniBatchKMeans(WORDS, random_state=0, max_iter=5).fit(np.vstack(descriptors)[::4])
    words = means.cluster_centers_.astype(np.float32)
    bags = np.array([bag_of_words(each, words) for each in descriptors])
    truth = np.array([is_cluster for _, is_cluster in examples], int)

    def cross_validated(**settings: float) -> float:
        return cross_val_score(_svm(**settings), bags, truth, cv=StratifiedKFold(3), scoring="f1").mean()

    ranges = {"box_constraint": (1e-3, 1e3), "kernel_scale": (1e-3, 1e3)}  # the paper's
    settings = tune(cross_validated, ranges, {"box_constraint": 1, "kernel_scale": 1}, trials=20)
    return {
        WORDS_FILE: to_npy(words),
        CLUSTER_FILE: export_classifier(_svm(**settings).fit(bags, truth), bags),
    }


def _svm(box_constraint: float, kernel_scale: float) -> Pipeline:
    return make_pipeline(SVC(C=box_constraint, gamma=kernel_scale**-2))
