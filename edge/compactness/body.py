"""One bunch's berries, outline and gaps. Masks are bytes, 0 or 1, at the working size."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.compactness.berries import BerryMaps
from edge.compactness.masks import ClusterMask
from edge.vision import bunch_outline, disc, open_gaps
from edge.vision.closure import closure

GLIMPSED_LOG_ODDS, SURE_LOG_ODDS = -1.7, -1.1
MIN_SHARPNESS = 0.33


@dataclass(frozen=True)
class Body:
    cluster: ClusterMask
    opened: np.ndarray  # the cluster's grape, less its narrow gaps
    outline: np.ndarray
    closure: float
    glimpsed: int  # berries of which any part shows
    sharpness: float  # how surely single berries show, from 0 to 1


def find_body(maps: BerryMaps, cluster: ClusterMask) -> Body:
    grape = cluster.grape
    peaks = ((maps.centres >= cv2.dilate(maps.centres, disc(2))) & maps.grape.view(bool)).ravel().nonzero()[0]
    log_odds = maps.centres.take(peaks)
    heights = 1 / (1 + np.exp(-np.maximum(log_odds, -20)))
    sharpness = float(heights @ heights / max(heights.sum(), 1e-3))
    # Where berries are blurred, so are the narrow gaps between them.
    opened = grape if sharpness < MIN_SHARPNESS else _opened(maps, grape, peaks[log_odds > SURE_LOG_ODDS])
    outline = bunch_outline(opened, maps.berry_px)
    # Where the network sees a sliver of cover, it is more often a gap.
    if cv2.countNonZero(cover := maps.cover & outline):
        cover = cv2.morphologyEx(cover, cv2.MORPH_OPEN, disc(round(0.7 * maps.berry_px)))
    return Body(
        cluster,
        opened,
        outline,
        closure(opened, outline, cover),
        glimpsed=int(np.count_nonzero(log_odds > GLIMPSED_LOG_ODDS)),
        sharpness=sharpness,
    )


def _opened(maps: BerryMaps, grape: np.ndarray, sure_centres: np.ndarray) -> np.ndarray:
    sure = np.zeros(grape.shape, np.uint8)
    sure.put(sure_centres, 1)
    behind = cv2.subtract(cv2.dilate(grape, disc(4)), cv2.dilate(maps.grape | maps.neighbours, disc(1)))
    return open_gaps(maps.pixels, grape, cv2.dilate(sure, np.ones((3, 3), np.uint8)), behind)
