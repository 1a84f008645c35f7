"""What the state network learns from. DINOv2 carries the labels over to the detections that have none."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from edge.compactness.state import GLANCE_SIZE, STATES, glance, state_input
from edge.images import Image, read_photo, resize_labels, shrink
from edge.vision import BunchView, Detections, Detector, box_iou
from ground_station.simulator import draw_cluster, labelled_stills
from models.rebuild.compactness.canopies import Canopy, Cutout, lay_in
from models.rebuild.compactness.composites import random_warp
from models.rebuild.compactness.photo_sets import SAME_BOX_IOU, LabelledBunch
from testbed.clusters import BACKGROUNDS, photograph

TEACHER_PX, TEACHER_COMPONENTS = 128, 32
LABELLED_WEIGHT = 4.0
_NOT_TAUGHT = np.full(TEACHER_COMPONENTS, np.nan, np.float32)
_SOME_BUNCH = np.full(len(STATES), np.nan, np.float32)
_ELLIPSE = cv2.ellipse(np.zeros(GLANCE_SIZE[::-1], np.float32), ((31.5, 47.5), (45, 68), 0), 1, cv2.FILLED)


@dataclass(frozen=True)
class Lesson:
    """A glance at one view, and what it should give. NaN is not known."""

    pixels: Image
    owner: np.ndarray
    states: np.ndarray
    rating: float = math.nan
    weight: float = 1.0  # how often it is drawn
    features: np.ndarray | None = None  # the teacher's


def labelled_views(
    photos: list[Path], labels: list[LabelledBunch], detector: Detector
) -> Iterator[tuple[BunchView, LabelledBunch | None]]:
    """Every detection in the photos, with its label if it has one."""
    by_photo = defaultdict(list)
    for label in labels:
        by_photo[label.path].append(label)
    for path in photos:
        found, own = detector.detect(image := read_photo(path)), by_photo[path]
        boxes = np.array([label.box for label in own], np.float32).reshape(-1, 4)
        for index, overlaps in enumerate(box_iou(found.boxes, boxes)):
            is_labelled = own and overlaps.max() >= SAME_BOX_IOU
            yield found.view(image, index), own[overlaps.argmax()] if is_labelled else None


def describe(view: BunchView, backbone: Callable[[Image], np.ndarray]) -> np.ndarray:
    """The teacher's mean features of the box, of the bunch's mask, and of the margin less the box's."""
    patches = np.asarray(backbone(shrink(view.pixels, (TEACHER_PX,) * 2)), np.float32)
    mask = cv2.resize(view.coarse_mask.astype(np.float32), patches.shape[:2], interpolation=cv2.INTER_AREA)
    box = patches[1:-1, 1:-1].mean(axis=(0, 1))
    on_bunch = np.tensordot(mask + 1e-3, patches, 2) / (mask + 1e-3).sum()
    return np.concatenate([box, on_bunch, patches.mean(axis=(0, 1)) - box])


def real_lessons(views: list[tuple[BunchView, LabelledBunch | None]], described: np.ndarray) -> list[Lesson]:
    """Linear models on the teacher's features label every view. A label is mixed with their opinion of it."""
    features, labels = scale(described), [label for _, label in views]
    given = np.array([_state_number(label.state) if label else -1 for label in labels])
    ratings = np.array([(label and label.rating) or np.nan for label in labels])
    known, rated = given >= 0, np.isfinite(ratings)
    states = (
        LogisticRegression(C=0.002, max_iter=300).fit(features[known], given[known]).predict_proba(features)
    )
    states[known] = 0.4 * states[known] + 0.6 * np.eye(len(STATES))[given[known]]
    guessed = Ridge(1500).fit(features[rated], ratings[rated]).predict(features)
    ratings = np.where(rated, ratings, np.where(states[:, 0] > 0.3, guessed, np.nan))
    components = PCA(TEACHER_COMPONENTS, random_state=0).fit_transform(features)
    components /= np.sqrt(components.std(axis=0) * components.std(axis=0).mean())
    return [
        Lesson(*glance(view), states[at], ratings[at], LABELLED_WEIGHT if label else 1, components[at])
        for at, (view, label) in enumerate(views)
    ]


def _state_number(state: str) -> int:
    return STATES.index({"cut": "hidden", "no bunch": "no_bunch"}.get(state, state))


def laid_in_views(
    cutouts: list[Cutout], canopies: list[Canopy], detector: Detector, count: int
) -> Iterator[tuple[BunchView, float]]:
    """Board clusters in canopies, with their ratings. Every other has the detector's mask, if it is found."""
    rng = np.random.default_rng(0)
    for number, cutout in enumerate(itertools.islice(itertools.cycle(cutouts), count)):
        canopy = canopies[rng.integers(len(canopies))]
        berry_px = rng.uniform(7.5, 10.5) if canopy.at_night else rng.uniform(8, 14)
        image, truth = lay_in(rng, cutout, canopy, berry_px)
        view = detected_view(image, truth, detector) if number % 2 else None
        yield view or truth.view(image, 0), cutout.rating


def detected_view(image: Image, truth: Detections, detector: Detector) -> BunchView | None:
    found = detector.detect(image)
    (overlaps,) = box_iou(truth.boxes, found.boxes)
    return found.view(image, int(overlaps.argmax())) if overlaps.max(initial=0) >= SAME_BOX_IOU else None


def whole_lesson(view: BunchView, rating: float = math.nan) -> Lesson:
    return Lesson(*glance(view), np.eye(len(STATES))[0], rating)


def simulated_lessons(stills: int, clusters: int) -> Iterator[Lesson]:
    """So that a simulated survey is counted and rated too."""
    for still in itertools.islice(labelled_stills(seed=0), stills):
        height, width = still.labels.shape
        coarse = resize_labels(still.labels, (width // 8, height // 8))
        found = Detections(still.boxes, np.ones(len(still.boxes), np.float32), coarse, (width, height))
        for index in range(len(found)):
            yield Lesson(*glance(found.view(still.image, index)), _SOME_BUNCH, weight=0.5)
    rng = np.random.default_rng(0)
    for _ in range(clusters):
        looseness, size = rng.random(), (rng.uniform(6, 8), rng.uniform(9, 14))
        cluster = draw_cluster(rng, looseness, 12, rng.choice(["dark", "green"]), size_berries=size)
        image, found = photograph(rng, cluster, rng.choice(list(BACKGROUNDS)), (240, 320))
        yield replace(whole_lesson(found.view(image, 0)), rating=7.5 - 5 * looseness, weight=2)


def state_sample(rng: np.random.Generator, lesson: Lesson) -> tuple[np.ndarray, ...]:
    """The input, as another camera and another detector might give it; then the targets."""
    middle = (np.array(GLANCE_SIZE) - 1) / 2
    warp = random_warp(rng, middle, rng.uniform(0.92, 1.1), rng.normal(0, 6), middle + rng.normal(0, 2, 2))
    pixels = cv2.warpAffine(lesson.pixels, warp, GLANCE_SIZE, borderMode=cv2.BORDER_REFLECT)
    warp[:, 2] += rng.normal(0, 1, 2)
    owner = cv2.warpAffine(lesson.owner, warp, GLANCE_SIZE, borderMode=cv2.BORDER_REPLICATE)
    if (odds := rng.random()) < 0.12:  # a detector without masks
        owner = np.maximum(np.minimum(owner, 0) + 2 * _ELLIPSE, -1).clip(max=1)
    elif odds < 0.4:
        owner = cv2.morphologyEx(owner, rng.choice([cv2.MORPH_ERODE, cv2.MORPH_DILATE]), np.ones((3, 3)))
    mix = np.diag(rng.normal(1, 0.08, 3)) * math.exp(rng.uniform(-0.5, 0.25))
    mix += rng.uniform(-0.3, 0.4) * (mix.mean(axis=0) - mix)
    pixels = cv2.transform(pixels, mix[rng.permutation(3)] if rng.random() < 0.1 else mix)
    features = _NOT_TAUGHT if lesson.features is None else lesson.features
    targets = (np.asarray(each, np.float32) for each in (lesson.states, lesson.rating, features))
    return state_input(pixels, owner), *targets
