"""Why a bunch is not rated, and what would help."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

import numpy as np

from edge.compactness.state import Chances, State
from edge.compactness.traits import Traits

Reason = Literal["cut", "unclear", "small", "blurred", "hidden", "merged", "no_bunch"]
_DOUBTS: dict[Reason, State] = {
    "hidden": "hidden",
    "merged": "merged",
    "blurred": "blurred",
    "unclear": "no_bunch",
}

MIN_BERRY_PX = 7.0  # benchmarks/compactness.py shrinks real bunches to find it
ADVISED_BERRY_PX = 10.0
UNKNOWN_SIZE_ZOOM = 2.0
MIN_BERRIES = 7
MIN_RATED_SHARPNESS = 0.28
MIN_WHOLE_CHANCE, SURELY_NO_BUNCH = 0.25, 0.7
# In the state network's log odds. More weight on the hidden share would refuse loose bunches.
MIN_CLEARNESS, HIDDEN_SHARE_WEIGHT, BERRIES_WEIGHT = 0.7, -7.6, 0.45
MAX_COVER_SHARE = 0.2  # a limit on the hidden share would refuse loose bunches for their gaps
MAX_OVERLAP_SHARE = 0.5
ADVISE_ABOVE = 0.2  # of the bunches, too small or blurred
MAX_CUT = 0.4  # the length of mask along the frame's edge, in bunch sizes


def is_cut(coarse_mask: np.ndarray) -> bool:
    """Whether the frame's edge cuts the bunch. A view has a margin on every side where the frame goes on."""
    sides = coarse_mask[0], coarse_mask[-1], coarse_mask[:, 0], coarse_mask[:, -1]
    return bool(max(map(np.count_nonzero, sides)) > MAX_CUT * math.sqrt(np.count_nonzero(coarse_mask)))


def berries_show(traits: Traits) -> bool:
    """Whether single berries are large and sharp enough to count."""
    return traits.berry_px >= MIN_BERRY_PX and traits.sharpness >= MIN_RATED_SHARPNESS


def is_no_bunch(seen: Chances | None, traits: Traits | None) -> bool:
    """It takes both networks to overrule the detector, since that changes the count."""
    return bool(seen and seen["no_bunch"] > SURELY_NO_BUNCH and not (traits and berries_show(traits)))


def may_be_whole(seen: Chances | None) -> bool:
    return seen is None or seen["whole"] >= MIN_WHOLE_CHANCE


def is_plainly_hidden(seen: Chances) -> bool:
    return not may_be_whole(seen) and seen["hidden"] == max(seen.values())


def _is_clear(seen: Chances, traits: Traits) -> bool:
    """The state network's verdict, weighed with what the berry network finds."""
    if not may_be_whole(seen):
        return False
    whole = min(seen["whole"], 0.9999)
    found = HIDDEN_SHARE_WEIGHT * traits.hidden_share + BERRIES_WEIGHT * math.log1p(traits.glimpsed)
    return math.log(whole / (1 - whole)) + found >= MIN_CLEARNESS


def why_not_rated(traits: Traits, cut: bool, seen: Chances | None) -> Reason | None:
    """The first reason that holds, or None. Nothing is `seen` of a board photo's state."""
    faults: dict[Reason, bool] = {
        "cut": cut,
        "small": traits.berry_px < MIN_BERRY_PX,
        "blurred": traits.sharpness < MIN_RATED_SHARPNESS,
        "hidden": traits.cover_share > MAX_COVER_SHARE or traits.glimpsed < MIN_BERRIES,
        "merged": traits.overlap_share > MAX_OVERLAP_SHARE,
    }
    if seen and not _is_clear(seen, traits):
        faults[max(_DOUBTS, key=lambda reason: seen[_DOUBTS[reason]])] = True
    return next((reason for reason, holds in faults.items() if holds), None)


def lens_advice(
    bunches: Sequence[tuple[str | None, float | None]],
    distance_m: float | None = None,
    hfov_deg: float | None = None,
) -> str | None:
    """How to get larger or sharper berries, or None if few bunches need them.

    `bunches` holds each one's reason for having no rating, and its berry size.
    """
    small = [berry_px for reason, berry_px in bunches if reason == "small" and berry_px]
    blurred = sum(reason == "blurred" for reason, _ in bunches)
    if len(small) + blurred <= ADVISE_ABOVE * len(bunches):
        return None
    # Berries far too small to see pass for blur, so their size is not known.
    zoom = ADVISED_BERRY_PX / statistics.median(small) if len(small) > blurred else UNKNOWN_SIZE_ZOOM
    distance = f"{distance_m / zoom:.2g} m" if distance_m else f"{1 / zoom:.0%} of the distance"
    lens = f"a lens {zoom:.1f} times as long"
    if hfov_deg:
        lens += f" ({2 * math.degrees(math.atan(math.tan(math.radians(hfov_deg) / 2) / zoom)):.0f}° across)"
    return (
        f"{len(small) + blurred:,} of {len(bunches):,} bunches are not rated because their berries are "
        "too small "
        f"or blurred: a berry must be sharp, and {MIN_BERRY_PX:g} px across or more. "
        + ("Check the focus, and shorten the exposure. " if blurred >= len(small) else "")
        + f"Go in to {distance}, fit {lens}, or capture frames {zoom:.1f} times as wide."
    )
