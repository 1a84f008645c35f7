"""Closure: the share of a bunch's outline that berries fill. Masks are bytes, 0 or 1."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.compactness.berries import BerryMaps
from edge.compactness.shape import ClusterMask
from edge.images import Image
from edge.vision import disc, fill_holes

GLIMPSED_LOG_ODDS, SURE_LOG_ODDS = -1.7, -1.1
MIN_SHARPNESS = 0.33

COLOUR_SAMPLES = 20
ALIKE_COLOURS, SAME_COLOUR = 26, 12  # distances in BGR
CLEAR_RATIO = 4.0  # how much nearer to the background than to the fruit a gap's middle is
MAX_ALIKE_SHARE = 0.2
_AROUND = np.ones((3, 3), np.uint8)
_ONES = np.ones(3, np.float32)  # a product sums a short axis far faster than `sum`


@dataclass(frozen=True)
class BunchOutline:
    """A bunch's berries, its outline, and the closure that follows from them."""

    cluster: ClusterMask
    opened: np.ndarray  # the cluster's grape, less its narrow gaps
    outline: np.ndarray
    closure: float
    glimpsed: int  # berries of which any part shows
    sharpness: float  # how surely single berries show, from 0 to 1


def find_outline(maps: BerryMaps, cluster: ClusterMask, is_whole: bool) -> BunchOutline:
    """Open the narrow gaps between sharp berries, then close the berries into an outline."""
    grape = cluster.grape
    peaks = ((maps.centres >= cv2.dilate(maps.centres, disc(2))) & maps.grape.view(bool)).ravel().nonzero()[0]
    log_odds = maps.centres.take(peaks)
    heights = 1 / (1 + np.exp(-np.maximum(log_odds, -20)))
    sharpness = float(heights @ heights / max(heights.sum(), 1e-3))
    # Where berries are blurred, so are the narrow gaps between them. Leaves in front would pass for gaps.
    has_gaps = is_whole and sharpness >= MIN_SHARPNESS
    opened = _opened(maps, grape, peaks[log_odds > SURE_LOG_ODDS]) if has_gaps else grape
    outline = bunch_outline(opened, maps.berry_px)
    # Where the network sees a sliver of cover, it is more often a gap.
    if cv2.countNonZero(cover := maps.cover & outline):
        cover = cv2.morphologyEx(cover, cv2.MORPH_OPEN, disc(round(0.7 * maps.berry_px)))
    return BunchOutline(
        cluster,
        opened,
        outline,
        _closure(opened, outline, cover),
        glimpsed=int(np.count_nonzero(log_odds > GLIMPSED_LOG_ODDS)),
        sharpness=sharpness,
    )


def _opened(maps: BerryMaps, grape: np.ndarray, sure_centres: np.ndarray) -> np.ndarray:
    sure = np.zeros(grape.shape, np.uint8)
    sure.put(sure_centres, 1)
    behind = cv2.subtract(cv2.dilate(grape, disc(4)), cv2.dilate(maps.grape | maps.neighbours, disc(1)))
    return open_gaps(maps.pixels, grape, cv2.dilate(sure, np.ones((3, 3), np.uint8)), behind)


def bunch_outline(berries: np.ndarray, berry_px: float) -> np.ndarray:
    """A morphological closing over gaps narrower than two berries, with the enclosed holes filled."""
    radius = round(berry_px)
    padded = cv2.copyMakeBorder(berries, *(radius + 1,) * 4, cv2.BORDER_CONSTANT)
    first, second = disc(radius // 2), disc(radius - radius // 2)  # one after the other, for speed
    closed = cv2.erode(cv2.erode(cv2.dilate(cv2.dilate(padded, first), second), second), first)
    return fill_holes(closed[radius + 1 : -radius - 1, radius + 1 : -radius - 1])


def _closure(berries: np.ndarray, outline: np.ndarray, cover: np.ndarray) -> float:
    """Berries over outline. What lies behind a leaf or a cane is not known, and is left out."""
    return cv2.countNonZero(berries) / cv2.countNonZero(outline & (1 - cover) | berries)


def open_gaps(pixels: Image, berries: np.ndarray, sure: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """`berries`, less the pixels whose nearest colour is from the mask `behind` and not from `sure`.

    The berry network smooths over narrow gaps. Where colour cannot tell, its mask stands.
    """
    fruit, background = (colours_of(pixels, each, COLOUR_SAMPLES) for each in (sure, behind))
    if not len(fruit) or not len(background):
        return berries
    alike = _squared_distances(fruit, background) < ALIKE_COLOURS**2
    fruit_only = alike.sum(axis=0) < MAX_ALIKE_SHARE * len(alike)  # a few sure pixels lie in gaps after all
    background = background[~(alike @ fruit_only)]
    if np.count_nonzero(fruit_only) < 0.4 * len(fruit) or not len(background):
        return berries
    inside = _places(cv2.subtract(berries, sure))
    colours = pixels.reshape(-1, 3).take(inside, axis=0).astype(np.float32)
    to_fruit, to_background = (_to_nearest(colours, each) for each in (fruit[fruit_only], background))
    # A crevice is merely nearer the background's colour. A gap has that very colour in its middle.
    middles, gaps = 1 - berries, np.zeros(berries.shape, np.uint8)
    middles.put(inside[to_background < np.minimum(to_fruit / CLEAR_RATIO**2, SAME_COLOUR**2)], 1)
    gaps.put(inside[to_background < to_fruit], 1)
    opened = berries - cv2.min(gaps, cv2.dilate(middles, _AROUND))
    return opened if cv2.countNonZero(opened) else berries


def colours_of(pixels: Image, mask: np.ndarray, most: int) -> np.ndarray:
    """The colours of up to `most` pixels, spread evenly over the mask."""
    places = _places(mask)
    return pixels.reshape(-1, 3).take(places[:: len(places) // most + 1], axis=0).astype(np.float32)


def _places(mask: np.ndarray) -> np.ndarray:
    return mask.view(bool).ravel().nonzero()[0]


def _squared_distances(colours: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Between each sample (rows) and each colour (columns)."""
    return np.square(samples[:, None] - colours) @ _ONES


def _to_nearest(colours: np.ndarray, samples: np.ndarray) -> np.ndarray:
    offsets = (-2 * samples) @ colours.T
    offsets += (np.square(samples) @ _ONES)[:, None]
    return offsets.min(axis=0) + np.square(colours) @ _ONES
