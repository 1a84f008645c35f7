"""Box and pixel scores, summed over photos. A score with nothing to measure it on is None."""

from dataclasses import dataclass

import numpy as np

from edge.vision import box_iou


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


@dataclass(frozen=True)
class Confusion:
    """A two-class confusion matrix: true and false positives, false and true negatives."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0
    rejections: int = 0

    @classmethod
    def of(cls, found: np.ndarray, truth: np.ndarray) -> "Confusion":
        hits, said, real = (int(np.count_nonzero(each)) for each in (found & truth, found, truth))
        return cls(hits, said - hits, real - hits, truth.size - said - real + hits)

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def accuracy(self) -> float | None:
        return ratio(self.hits + self.rejections, sum(vars(self).values()))

    @property
    def sensitivity(self) -> float | None:
        return ratio(self.hits, self.hits + self.misses)

    @property
    def specificity(self) -> float | None:
        return ratio(self.rejections, self.rejections + self.false_alarms)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.hits, 2 * self.hits + self.false_alarms + self.misses)

    @property
    def iou(self) -> float | None:
        return ratio(self.hits, self.hits + self.false_alarms + self.misses)


def match_boxes(found: np.ndarray, truth: np.ndarray, min_iou: float) -> np.ndarray:
    """Greedy matching: which found boxes, best score first, overlap a true box that is still free."""
    overlaps = box_iou(found, truth)
    matched = np.zeros(len(found), bool)
    for index in np.flatnonzero((overlaps >= min_iou).any(axis=1)):
        best = overlaps[index].argmax()
        if overlaps[index, best] >= min_iou:
            matched[index] = True
            overlaps[:, best] = 0
    return matched


class Ranking:
    """The precision-recall curve of a set of photos: every found box by falling score, right or wrong."""

    def __init__(self, photos: list[tuple[np.ndarray, np.ndarray, np.ndarray]], min_iou: float) -> None:
        """Each photo is (found boxes, their scores, true boxes)."""
        scores = np.concatenate([[], *(scores for _, scores, _ in photos)])
        right = np.concatenate([[], *(match_boxes(found, truth, min_iou) for found, _, truth in photos)])
        order = np.argsort(-scores, kind="stable")
        self._scores, self._right = scores[order], right[order]
        self._real = sum(len(truth) for _, _, truth in photos)

    def average_precision(self) -> float | None:
        """The area under the whole precision-recall curve, as in PASCAL VOC from 2010."""
        precision = np.cumsum(self._right) / np.arange(1, len(self._right) + 1)
        return ratio(np.maximum.accumulate(precision[::-1])[::-1] @ self._right, self._real)

    def f1(self, threshold: float) -> float | None:
        right = self._right[self._scores >= threshold]
        return ratio(2 * right.sum(), len(right) + self._real)

    def best_threshold(self) -> float:
        """The median of the thresholds whose F1 is nearly best: the very best one is partly luck."""
        thresholds = np.arange(5, 96) / 100
        f1 = np.array([self.f1(threshold) or 0 for threshold in thresholds])
        return round(float(np.median(thresholds[f1 >= f1.max() - 0.01])), 2)

    def unbiased_threshold(self) -> float:
        """The threshold at which false boxes make up for missed ones, so that the count is right."""
        thresholds = np.arange(5, 96) / 100
        errors = np.abs((self._scores >= thresholds[:, None]).sum(axis=1) - self._real)
        return round(float(np.median(thresholds[errors == errors.min()])), 2)
