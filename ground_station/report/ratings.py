"""The spread of compactness, with each bunch counted once."""

from dataclasses import dataclass

import numpy as np

from ground_station.maps import Bunches, Use

CLASSES = {1: "very loose", 3: "loose", 5: "medium", 7: "dense", 9: "very dense"}  # OIV 204
_EDGES = np.arange(1, 9.25, 0.5)


@dataclass(frozen=True)
class Ratings:
    bars: tuple[tuple[float, float], ...]  # the lower edge of each half point, and its share
    rated: float
    of: float
    mean: float
    tight_share: float
    mapped: bool  # otherwise a bunch that was passed twice counts twice


def shown_once(bunches: Bunches) -> np.ndarray:
    return ~np.isin(bunches.use, (Use.SEEN_AGAIN, Use.SET_ASIDE, Use.DOUBTED))


def spread(bunches: Bunches, tight: float) -> Ratings | None:
    mapped = bool(bunches.weight.any())
    weights = bunches.weight if mapped else shown_once(bunches) & (bunches.use != Use.UNFAMILIAR)
    weights, rated = weights.astype(float), np.isfinite(bunches.compactness)
    total = weights[rated].sum()
    if not total:
        return None
    values, shares = bunches.compactness[rated].clip(1, 9), weights[rated] / total
    heights = np.histogram(values, _EDGES, weights=shares)[0]
    bars = tuple(zip(_EDGES[:-1].tolist(), heights.tolist(), strict=True))
    return Ratings(bars, total, weights.sum(), float(values @ shares), shares[values >= tight].sum(), mapped)
