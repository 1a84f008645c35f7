"""Measuring the model-labelled clusters as the commands do: detector first, then the gauge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from edge.compactness import BOARD_NET_FILE, BoardFinder, Gauge, Measurement, mean_rated_area
from edge.compactness.traits import Traits
from edge.images import Image, read_photo
from edge.vision import BunchView, Detector, box_iou
from ground_station.training.gaussian_process import Agreement
from models.rebuild.compactness.photo_sets import BOARD, SAME_BOX_IOU, LabelledBunch

Change = Callable[[Image, np.ndarray], tuple[Image, np.ndarray]]  # of a photo and its boxes


@dataclass(frozen=True)
class MeasuredLabel:
    """A labelled cluster, and what Rowscout measures of it."""

    label: LabelledBunch
    measured: Measurement | None  # None where the detector missed it
    mean_area_px: float | None
    view: BunchView | None

    @property
    def rated(self) -> Traits | None:
        return self.measured.rated if self.measured else None

    def rating(self, gauge: Gauge) -> tuple[float, float] | tuple[None, None]:
        return gauge.rating(self.measured, self.mean_area_px) if self.measured else (None, None)


def mirrored(image: Image, boxes: np.ndarray) -> tuple[Image, np.ndarray]:
    return image[:, ::-1].copy(), boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (image.shape[1], 0) * 2


def measure_labels(
    labels: list[LabelledBunch], detector: Detector, gauge: Gauge, change: Change | None = None
) -> Iterator[MeasuredLabel]:
    board = BoardFinder(gauge.bundle.file(BOARD_NET_FILE))
    for path, group in groupby(labels, lambda label: label.path):
        together = list(group)
        image, boxes = read_photo(path), np.array([label.box for label in together], np.float32)
        if change:
            image, boxes = change(image, boxes)
        on_board = together[0].set == BOARD
        found = board.detect(image) if on_board else detector.detect(image)
        views = [found.view(image, index) for index in range(len(found))]
        measured = [gauge.measure(view, on_board=on_board) for view in views]
        for label, overlaps in zip(together, box_iou(boxes, found.boxes), strict=True):
            if len(found) and (on_board or overlaps.max() >= SAME_BOX_IOU):
                index = int(overlaps.argmax())
                yield MeasuredLabel(label, measured[index], mean_rated_area(measured), views[index])
            else:
                yield MeasuredLabel(label, None, None, None)


def agreements(outcomes: list[MeasuredLabel], gauge: Gauge) -> dict[str, tuple[int, Agreement]]:
    """For board and field photos: how many clusters have a label, and the scores of those rated."""
    labelled = [each for each in outcomes if each.label.rating]
    groups = {
        "board": [each for each in labelled if each.label.set == BOARD],
        "field": [each for each in labelled if each.label.set != BOARD],
    }
    return {
        name: (
            len(group),
            Agreement.of(
                *np.array([(each.label.rating, *each.rating(gauge)) for each in group if each.rated]).T
            ),
        )
        for name, group in groups.items()
    }


def rated_shares(outcomes: list[MeasuredLabel]) -> dict[str, tuple[int, int]]:
    """Of the detections on the vine: how many of each kind are rated, and how many there are."""
    kinds = {
        "whole": ["whole"],
        "hidden, merged or false": ["hidden", "merged", "no bunch"],
        "blurred": ["blurred"],
    }
    found = [each for each in outcomes if each.measured and each.label.drawn in ("random", "large")]
    groups = {name: [each for each in found if each.label.state in states] for name, states in kinds.items()}
    return {name: (sum(bool(each.rated) for each in group), len(group)) for name, group in groups.items()}
