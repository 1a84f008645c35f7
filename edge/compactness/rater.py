"""From features to a rating and its uncertainty."""

from collections.abc import Sequence

import numpy as np

from edge.compactness.rating import LOG2_AREA_RATIOS, RatingCurve
from edge.vision import OnnxModel


class Rater:
    """A Gaussian process, and maybe a second that corrects it towards a grower's ratings."""

    def __init__(self, rating: bytes, calibration: bytes | None = None) -> None:
        self._rating = OnnxModel(rating)
        self._calibration = OnnxModel(calibration) if calibration else None

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row holds a bunch's features, then its log2 R_AoM."""
        means, sds = self._rating(rows)
        if self._calibration:
            shifts, sds = self._calibration(np.column_stack([rows, means]))
            means = means + shifts
        return means, sds

    def curve(self, features: Sequence[float]) -> RatingCurve:
        means, sds = self.predict(np.array([(*features, place) for place in LOG2_AREA_RATIOS]))
        return RatingCurve(means.round(3).tolist(), sds.round(3).tolist())
