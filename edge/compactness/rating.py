"""The OIV 204 scale, and a rating as surveys keep it. Survey readers import this, so it loads no model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

RATING_FILE, CALIBRATION_FILE = "rating.onnx", "calibration.onnx"
LOWEST, HIGHEST = 1.0, 9.0
SDS_IN_90_PERCENT = 1.645
LOG2_AREA_RATIOS = (-2.0, -1.0, 0.0, 1.0, 2.0)  # a stored format: surveys keep a curve's values at these
NOT_CALIBRATED = "not calibrated against a panel"
CALIBRATION_ADVICE = (
    f"Compactness is {NOT_CALIBRATED}. To put it on your own scale, rate 20 bunches and run: "
    "rowscout train DATA --method compactness --out MINE"
)


class RatingCurve(NamedTuple):
    """A bunch's rating for any R_AoM, so that it can be settled later without the model."""

    means: Sequence[float]
    sds: Sequence[float]

    def at(self, area_px: float, mean_area_px: float) -> tuple[float, float]:
        """The rating and its standard deviation."""
        place = log_area_ratio(area_px, mean_area_px) - LOG2_AREA_RATIOS[0]  # they are 1 apart
        below = min(int(place), len(LOG2_AREA_RATIOS) - 2)
        mean, sd = (each[below] + (place - below) * (each[below + 1] - each[below]) for each in self)
        return min(max(mean, LOWEST), HIGHEST), sd


def area_ratio(area_px: float, mean_area_px: float) -> float:
    """The paper's R_AoM: a bunch's area over the mean of its set."""
    return area_px / mean_area_px


def log_area_ratio(area_px: float, mean_area_px: float) -> float:
    """The log2 of R_AoM, clipped to the range of a `RatingCurve`."""
    return min(max(math.log2(area_ratio(area_px, mean_area_px)), LOG2_AREA_RATIOS[0]), LOG2_AREA_RATIOS[-1])
