"""A detector's scores on labelled photos."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from edge.parallel import in_order
from edge.vision import Detector, Finder, Model, is_familiar, judged_sample, load_detector
from firmware_bridge.errors import RowscoutError
from ground_station.evaluation.metrics import Confusion, Ranking, ratio
from ground_station.labels import Entry, LabelledFolder, LabelledPhoto

log = logging.getLogger(__name__)

LOWEST_SCORE = 0.01  # AP50 ranks everything that the model proposes, whatever its threshold


@dataclass(frozen=True)
class Scores:
    """What `rowscout evaluate` reports. All but AP50 is at the bundle's threshold. None: no labels for it."""

    photos: int
    unfamiliar_photos: int
    threshold: float
    ap50: float | None
    box_f1_iou30: float | None
    box_f1_iou50: float | None
    true_count: int
    found_count: int
    count_error: float | None  # found over true, minus one
    count_error_per_photo: float | None  # the photos' absolute errors summed, over the true count
    masked_photos: int
    pixel_accuracy: float | None
    pixel_sensitivity: float | None
    pixel_specificity: float | None
    pixel_f1: float | None
    pixel_iou: float | None
    click_accuracy: float | None
    skipped_photos: int = 0


class _Trial(NamedTuple):
    """One photo's part in the scores."""

    familiar: bool | None
    novelty: float | None
    found_count: int
    ranked: tuple[np.ndarray, np.ndarray, np.ndarray] | None  # proposed boxes, their scores, true boxes
    clicks_right: list[bool]
    pixels: Confusion | None


def evaluate_folder(detector: Model, folder: str | Path) -> Scores:
    """Score a detector on a DATA folder. A photo that cannot be read is named and left out."""
    labelled, loaded = LabelledFolder(Path(folder)), load_detector(detector)
    log.info("%s", labelled.summary)
    entries = labelled.entries

    def attempt(entry: Entry) -> _Trial | None:
        try:
            return _try_on(loaded, entry.load())
        except RowscoutError as error:
            log.warning("Skipped: %s", error)
            return None

    trials = tqdm(in_order(attempt, entries), total=len(entries), unit="photo", disable=None, leave=False)
    scores = _scores([each for each in trials if each], loaded.bundle.manifest.threshold)
    return replace(scores, skipped_photos=len(entries) - scores.photos)


def evaluate(detector: Detector, photos: Iterable[LabelledPhoto]) -> Scores:
    return _scores(list(in_order(partial(_try_on, detector), photos)), detector.bundle.manifest.threshold)


def unbiased_threshold(find: Finder, photos: Iterable[LabelledPhoto]) -> float:
    """The score threshold at which `find` counts as many bunches in the photos as their boxes do."""
    results = in_order(lambda photo: (find(photo.image, LOWEST_SCORE, None)[0], photo.boxes), photos)
    ranked = [(found.boxes, found.scores, truth) for found, truth in results if truth is not None]
    return Ranking(ranked, 0.5).unbiased_threshold()


def _try_on(detector: Detector, photo: LabelledPhoto) -> _Trial:
    found, ranked, clicks_right, pixels = detector.detect(photo.image), None, [], None
    if photo.boxes is not None:
        lowest = min(detector.bundle.manifest.threshold, LOWEST_SCORE)
        proposed = detector.detect(photo.image, min_score=lowest)
        ranked = proposed.boxes, proposed.scores, photo.boxes
    if photo.mask is not None or photo.clicks:
        fruit = found.full_labels() > 0
        clicks_right = [fruit[int(click.y), int(click.x)] == click.on_fruit for click in photo.clicks]
        pixels = None if photo.mask is None else Confusion.of(fruit, photo.mask > 0)
    return _Trial(found.familiar, found.novelty, len(found), ranked, clicks_right, pixels)


def _scores(trials: list[_Trial], threshold: float) -> Scores:
    ranked = [each.ranked for each in trials if each.ranked]
    counts = [(each.found_count, len(each.ranked[2])) for each in trials if each.ranked]
    clicks = [right for each in trials for right in each.clicks_right]
    pixels = [each.pixels for each in trials if each.pixels is not None]
    loose, strict, confusion = Ranking(ranked, 0.3), Ranking(ranked, 0.5), sum(pixels, Confusion())
    found_counts, true_counts = np.reshape(counts, (-1, 2)).T
    sample = [each.novelty for each in judged_sample(trials)]
    return Scores(
        photos=len(trials),
        unfamiliar_photos=sum(
            (each.familiar if each.novelty is None else is_familiar(each.novelty, sample)) is False
            for each in trials
        ),
        threshold=threshold,
        ap50=strict.average_precision(),
        box_f1_iou30=loose.f1(threshold),
        box_f1_iou50=strict.f1(threshold),
        true_count=int(true_counts.sum()),
        found_count=int(found_counts.sum()),
        count_error=ratio((found_counts - true_counts).sum(), true_counts.sum()),
        count_error_per_photo=ratio(np.abs(found_counts - true_counts).sum(), true_counts.sum()),
        masked_photos=len(pixels),
        pixel_accuracy=confusion.accuracy,
        pixel_sensitivity=confusion.sensitivity,
        pixel_specificity=confusion.specificity,
        pixel_f1=confusion.f1,
        pixel_iou=confusion.iou,
        click_accuracy=ratio(sum(clicks), len(clicks)),
    )
