"""States and ratings for the networks to learn. DINOv2 carries the labels over to detections with none."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from edge.compactness import BoardFinder
from edge.compactness.berries import BerryReader
from edge.compactness.state import GLANCE_SIZE, STATES, glance, state_input
from edge.images import Image, read_photo, resize_labels, shrink
from edge.vision import BunchView, Detections, Detector, box_iou
from ground_station.simulator import draw_cluster, labelled_stills
from models.rebuild.compactness.canopies import Canopy, Cutout, lay_in
from models.rebuild.compactness.composites import on_a_board, random_warp
from models.rebuild.compactness.photo_sets import (
    BOARD,
    SAME_BOX_IOU,
    LabelledBunch,
    field_photos,
    model_labels,
    set_of,
)
from models.rebuild.compactness.samples import RatedBunch
from testbed.clusters import BACKGROUNDS, photograph

TEACHER_SIZE, TEACHER_COMPONENTS = (144, 208), 32
UNLABELLED_A_PHOTO = 4
RIDGE = 400
MIN_TAUGHT_CHANCE = 0.15  # of being whole, for a view to teach ratings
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
    weight: float = 1.0  # how often it is drawn
    features: np.ndarray | None = None  # the teacher's


class Described(NamedTuple):
    """A real detection, as the teacher sees it."""

    set: str
    view: BunchView
    label: LabelledBunch | None
    patches: np.ndarray  # rows × columns × features

    def on_bunch(self) -> np.ndarray:
        mask = self.view.coarse_mask.astype(np.float32)
        weights = cv2.resize(mask, self.patches.shape[1::-1], interpolation=cv2.INTER_AREA) + 1e-3
        return np.tensordot(weights / weights.sum(), self.patches, 2)

    def summary(self) -> np.ndarray:
        """The mean features of the box, of the bunch's mask, and of the margin less the box's."""
        box = self.patches[1:-1, 1:-1].mean(axis=(0, 1), dtype=np.float32)
        return np.concatenate([box, self.on_bunch(), self.patches.mean(axis=(0, 1), dtype=np.float32) - box])


def described_views(
    grapes: Path, detectors: list[Detector], backbone: Callable[[Image], np.ndarray]
) -> Iterator[Described]:
    """Each labelled bunch once, and some others. The detectors take turns to give the masks."""
    rng, by_photo = np.random.default_rng(0), defaultdict(list)
    for label in model_labels(grapes, "fit"):
        by_photo[label.path].append(label)
    for path in field_photos(grapes):
        image = read_photo(path)
        finds = [detectors[at].detect(image) for at in rng.permutation(len(detectors))]
        for found, index, label in _chosen(rng, finds, by_photo[path]):
            view = found.view(image, index)
            patches = backbone(shrink(view.pixels, TEACHER_SIZE)).astype(np.float16)
            yield Described(set_of(path.relative_to(grapes)), view, label, patches)


def _chosen(
    rng: np.random.Generator, finds: list[Detections], labels: list[LabelledBunch]
) -> Iterator[tuple[Detections, int, LabelledBunch | None]]:
    """Each label's detection by the first detector that has it, then some of the first's surest others."""
    boxes = np.array([each.box for each in labels], np.float32).reshape(-1, 4)
    overlaps = [box_iou(boxes, found.boxes) for found in finds]
    for at, label in enumerate(labels):
        for found, each in zip(finds, overlaps, strict=True):
            if each[at].max(initial=0) >= SAME_BOX_IOU:
                yield found, int(each[at].argmax()), label
                break
    others = np.flatnonzero(overlaps[0].max(axis=0, initial=0) < SAME_BOX_IOU)[: 2 * UNLABELLED_A_PHOTO]
    for index in rng.permutation(others)[:UNLABELLED_A_PHOTO]:
        yield finds[0], int(index), None


def state_lessons(views: list[Described]) -> list[Lesson]:
    """A linear model on the teacher's features labels every view. A label is mixed with its opinion."""
    features = scale(np.array([each.summary() for each in views], float))
    given = np.array([_state_number(each.label.state) if each.label else -1 for each in views])
    known = given >= 0
    states = (
        LogisticRegression(C=0.002, max_iter=300).fit(features[known], given[known]).predict_proba(features)
    )
    states[known] = 0.4 * states[known] + 0.6 * np.eye(len(STATES))[given[known]]
    components = PCA(TEACHER_COMPONENTS, random_state=0).fit_transform(features)
    components /= np.sqrt(components.std(axis=0) * components.std(axis=0).mean())
    return [
        Lesson(*glance(each.view), states[at], LABELLED_WEIGHT if each.label else 1, components[at])
        for at, each in enumerate(views)
    ]


def rating_lessons(views: list[tuple[Described, float]], reader: BerryReader) -> Iterator[RatedBunch]:
    """From views and their chances of being whole.

    The teacher's rating is linear in its patches, so it also tells which parts of a bunch look loose.
    """
    taught = [each for each, _ in views if each.label and each.label.rating]
    features = np.array([each.on_bunch() for each in taught])
    spread = features.std(axis=0)
    ridge = Ridge(RIDGE).fit(features / spread, [each.label.rating for each in taught])
    weights = ridge.coef_ / spread
    for each, chance in views:
        if chance > MIN_TAUGHT_CHANCE:
            guess, given = each.on_bunch() @ weights, each.label and each.label.rating
            rating = 0.7 * given + 0.3 * (guess + ridge.intercept_) if given else guess + ridge.intercept_
            parts = cv2.GaussianBlur(np.float32(each.patches @ weights - guess), (0, 0), 0.6)
            if bunch := RatedBunch.of(each.view, rating + 0.5 * parts, reader):
                yield from [bunch] * (2 if given else 1)


def _state_number(state: str) -> int:
    return STATES.index({"cut": "hidden", "no bunch": "no_bunch"}.get(state, state))


def laid_in_views(
    cutouts: list[Cutout], canopies: list[Canopy], detectors: list[Detector], count: int
) -> Iterator[tuple[BunchView, float]]:
    """Board clusters in canopies, with their ratings. Every other has a detector's mask, if it is found."""
    rng = np.random.default_rng(0)
    for number, cutout in enumerate(itertools.islice(itertools.cycle(cutouts), count)):
        canopy = canopies[rng.integers(len(canopies))]
        berry_px = rng.uniform(7.5, 10.5) if canopy.at_night else rng.uniform(8, 14)
        image, truth = lay_in(rng, cutout, canopy, berry_px)
        view = detected_view(image, truth, detectors[rng.integers(len(detectors))]) if number % 2 else None
        yield view or truth.view(image, 0), cutout.rating


def board_views(labels: list[LabelledBunch], finder: BoardFinder) -> Iterator[tuple[BunchView, float]]:
    for label in (each for each in labels if each.set == BOARD):
        if len(found := finder.detect(image := read_photo(label.path))):
            yield found.view(image, 0), label.rating


def simulated_views(finder: BoardFinder, count: int, seed: int) -> Iterator[tuple[BunchView, float]]:
    """Drawn clusters on a board, over the whole scale."""
    rng = np.random.default_rng(seed)
    for rating in np.linspace(1, 9, count):
        if len(found := finder.detect(image := on_a_board(rng, rating, 14)[0])):
            yield found.view(image, 0), rating


def detected_view(image: Image, truth: Detections, detector: Detector) -> BunchView | None:
    found = detector.detect(image)
    (overlaps,) = box_iou(truth.boxes, found.boxes)
    return found.view(image, int(overlaps.argmax())) if overlaps.max(initial=0) >= SAME_BOX_IOU else None


def whole_lesson(view: BunchView, weight: float = 1.0) -> Lesson:
    return Lesson(*glance(view), np.eye(len(STATES))[0], weight)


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
        yield whole_lesson(found.view(image, 0), weight=2)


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
    targets = (np.asarray(each, np.float32) for each in (lesson.states, features))
    return state_input(pixels, owner), *targets
