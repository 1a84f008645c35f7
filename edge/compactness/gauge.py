"""Measuring and rating a bunch on its full-resolution view, whichever detector found it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edge.bundles import Bundle, CanopyRecipe, load_bundle, shipped_bundles
from edge.compactness.berries import BERRY_NET_FILE, BerryMaps, BerryReader
from edge.compactness.board import BOARD_NET_FILE
from edge.compactness.closure import find_outline
from edge.compactness.rating import (
    CALIBRATION_FILE,
    LOG2_AREA_RATIOS,
    RATING_FILE,
    RatingCurve,
)
from edge.compactness.reasons import (
    Reason,
    berries_show,
    is_cut,
    is_no_bunch,
    is_plainly_hidden,
    may_be_whole,
    why_not_rated,
)
from edge.compactness.shape import ClusterMask, cluster_mask
from edge.compactness.state import STATE_NET_FILE, Chances, StateReader
from edge.compactness.traits import Traits, read_features, read_traits
from edge.vision import CANOPY_FILE, BunchView, CanopyClasses, OnnxModel

SHIPPED_GAUGE = "compactness"
GAUGE_FILES = (BERRY_NET_FILE, BOARD_NET_FILE, RATING_FILE, STATE_NET_FILE)
LOOK_AGAIN = 0.5  # the chance that something is in the way, from which other views are looked at
BRIDGE_PX = 3  # at the working size, where pedicels are too thin to join the berries
MIN_CANOPY_AGREEMENT = 0.7  # IoU with the berry network; below it, colour has failed to find the grapes


class Rater:
    """Gaussian-process regression from features to a rating, and a second process for a calibration."""

    def __init__(self, rating: bytes, calibration: bytes | None = None) -> None:
        self._rating = OnnxModel(rating)
        self._calibration = OnnxModel(calibration) if calibration else None

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ratings and their standard deviations. Each row holds a bunch's features, then its log2 R_AoM."""
        means, sds = self._rating(rows)
        if self._calibration:
            shifts, sds = self._calibration(np.column_stack([rows, means]))
            means = means + shifts
        return means, sds

    def curve(self, features: Sequence[float]) -> RatingCurve:
        means, sds = self.predict(np.array([(*features, place) for place in LOG2_AREA_RATIOS]))
        return RatingCurve(means.round(3).tolist(), sds.round(3).tolist())


class Reported(NamedTuple):
    """What outputs and the survey log say of a bunch, beside its rating."""

    not_rated: Reason | None
    closure: float | None = None
    berries: int | None = None
    berry_px: float | None = None
    skin_colour: str | None = None
    green_share: float | None = None
    hidden_share: float | None = None
    overlap_share: float | None = None


@dataclass(frozen=True)
class Measurement:
    """A bunch's traits, and the reason if it cannot be rated."""

    traits: Traits | None  # None where no berry shows
    not_rated: Reason | None

    @property
    def rated(self) -> Traits | None:
        """The traits, if they are good for a rating."""
        return None if self.not_rated else self.traits

    def reported(self) -> Reported:
        if (traits := self.traits) is None:
            return Reported(self.not_rated)
        counted = berries_show(traits)
        return Reported(
            self.not_rated,
            round(traits.closure, 3),
            traits.berries if counted else None,
            round(traits.berry_px, 1) if counted or self.not_rated == "small" else None,
            traits.skin_colour,
            *(round(each, 2) for each in (traits.green_share, traits.hidden_share, traits.overlap_share)),
        )


def mean_rated_area(measured: Sequence[Measurement]) -> float | None:
    """R_AoM's denominator: the mean area of the bunches that can be rated."""
    areas = [each.rated.area_px for each in measured if each.rated]
    return sum(areas) / len(areas) if areas else None


class Gauge:
    """Measures and rates bunches. It keeps nothing between them, and threads may share it."""

    def __init__(self, detector: Bundle | None = None) -> None:
        """A calibrated bundle brings its own models. Any other is measured with the shipped ones."""
        own = detector is not None and BERRY_NET_FILE in detector.files
        self.bundle = detector if detector and own else shipped_gauge()
        self.calibrated = CALIBRATION_FILE in self.bundle.files
        self._reader = BerryReader(self.bundle.file(BERRY_NET_FILE))
        # A bundle from before the state network borrows it to judge views, and rates as it always did.
        judge = self.bundle if STATE_NET_FILE in self.bundle.files else shipped_gauge()
        self._states = StateReader(judge.file(STATE_NET_FILE))
        self._canopy = None
        if (
            detector
            and CANOPY_FILE in detector.files
            and isinstance(recipe := detector.manifest.recipe, CanopyRecipe)
        ):
            self._canopy = CanopyClasses(recipe.classes, detector.file(CANOPY_FILE))

    @cached_property
    def _rater(self) -> Rater:
        return Rater(self.bundle.file(RATING_FILE), self.bundle.files.get(CALIBRATION_FILE))

    def curve(self, traits: Traits) -> RatingCurve:
        return self._rater.curve(traits.features)

    def rating(
        self, measured: Measurement, mean_area_px: float | None = None
    ) -> tuple[float, float] | tuple[None, None]:
        """OIV 204 and its deviation. `mean_area_px` is that of the rated bunches seen with this one."""
        if (traits := measured.rated) is None:
            return None, None
        return self.curve(traits).at(traits.area_px, mean_area_px or traits.area_px)

    def measure(self, view: BunchView, *, on_board: bool = False) -> Measurement:
        """Segment the berries and read the traits, with the rating's features if the bunch can be rated."""
        if not cv2.countNonZero(view.coarse_mask):
            return Measurement(None, "unclear")
        return self._measure(view, None if on_board else self._states.read(view))

    def measure_clearest(self, view: BunchView, others: Sequence[BunchView]) -> tuple[BunchView, Measurement]:
        """Of one bunch's views, the first, or if that is hidden, the clearest; and its measurement."""
        if not cv2.countNonZero(view.coarse_mask):
            return view, self.measure(view)
        seen = self._states.read(view)
        for other in others:
            if seen["hidden"] + seen["merged"] < LOOK_AGAIN:
                break
            if (also := self._states.read(other))["whole"] > seen["whole"]:
                view, seen = other, also
        if is_plainly_hidden(seen):  # its berries would measure the leaves, and take most of the time
            return view, Measurement(None, "cut" if is_cut(view.coarse_mask) else "hidden")
        return view, self._measure(view, seen)

    def _measure(self, view: BunchView, seen: Chances | None) -> Measurement:
        on_board = seen is None
        maps = self._reader.read(view)
        cluster = maps and cluster_mask(maps.grape, maps.rachis, maps.berry_px, BRIDGE_PX)
        if not (maps and cluster and cv2.countNonZero(cluster.grape)):
            return Measurement(None, "no_bunch" if is_no_bunch(seen, None) else "unclear")
        body = find_outline(maps, cluster, may_be_whole(seen))
        traits = read_traits(maps, body, on_board)
        if is_no_bunch(seen, traits):
            return Measurement(None, "no_bunch")
        if reason := why_not_rated(traits, is_cut(view.coarse_mask), seen):
            return Measurement(traits, reason)
        features = read_features(maps, body, cluster if on_board else self._by_colour(maps, cluster))
        return Measurement(replace(traits, features=features), None)

    def _by_colour(self, maps: BerryMaps, cluster: ClusterMask) -> ClusterMask:
        """The cluster by a canopy model's colour classes, if there is one and it agrees with `cluster`."""
        if self._canopy is None:
            return cluster
        grape, rachis = (each & maps.region for each in self._canopy.masks(maps.pixels, "grape", "rachis"))
        coloured = cluster_mask(
            grape, rachis if "rachis" in self._canopy.names else maps.rachis, maps.berry_px, 1
        )
        shared, either = (cv2.countNonZero(op(coloured.grape, cluster.grape)) for op in (cv2.min, cv2.max))
        return coloured if shared >= MIN_CANOPY_AGREEMENT * either else cluster


def shipped_gauge() -> Bundle:
    """The shipped compactness bundle. It is found by its folder, since a user's may have the same name."""
    return load_bundle(shipped_bundles()[SHIPPED_GAUGE])


def load_gauge(model: str | Path | None = None) -> Gauge:
    """The gauge for a bundle: its own if it is calibrated, else the shipped one."""
    return Gauge(None if model is None else load_bundle(model))
