"""Segmenting a bunch with the berry network, at a scale where a berry is always about the same size."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edge.images import Image, shrink
from edge.vision import BunchView, OnnxModel, Window, disc, log_pixels, working_window

BERRY_NET_FILE = "berries.onnx"
BACKGROUND, BERRY, RACHIS, COVER = range(4)  # cover is a leaf or a cane in front of a bunch
TAUGHT_BERRY_PX = 8.0  # the middle of the sizes that the berry network learnt from
WORKING_BERRY_PX = 10.0  # larger berries are shrunk to this; smaller ones are never enlarged
CENTRE_SIGMA_PX = 1.25  # of the bump that marks each visible berry
MEASURES_STRIDE = 4  # of the maps of berry size, packing and number

USUAL_BERRIES_ACROSS = 7.2  # the side of a square of the bunch's area, for the first look
SCALE_TOLERANCE = 1.25
MAX_LOOKS = 3
MAX_WORKING_SIDE_PX = 400
REACH_PX = 2  # beyond the detector's mask, which cuts corners
DETECTOR_LOG_ODDS = 0.5  # what the detector's mask adds to the evidence for fruit
MARGIN = 0.05  # of the bunch's size
MIN_BERRY_PIXELS = 25


@dataclass(frozen=True)
class BerryMaps:
    """The berry network's outputs for one bunch, at the working size. The masks are bytes, 0 or 1."""

    pixels: Image
    zoom: float  # working pixels to one of the photo's
    berry_px: float  # in working pixels
    region: np.ndarray  # where the detector says that this bunch is, and a little more
    neighbours: np.ndarray
    grape: np.ndarray
    rachis: np.ndarray
    cover: np.ndarray
    centres: np.ndarray  # log odds, with a peak on each visible berry
    number: float  # of the berries of which half or more shows
    packing: float  # the OIV 204 class that the berries' texture suggests
    appearance: np.ndarray  # the means of the network's inner features


class BerryReader:
    """Runs the berry network, rescaling the view until its berries have the working size."""

    def __init__(self, graph: bytes) -> None:
        self._net = OnnxModel(graph)

    def read(self, view: BunchView) -> BerryMaps | None:
        """The bunch's maps, or None where no berry shows."""
        if not (cells := cv2.countNonZero(view.coarse_mask)):
            return None
        view = _trimmed(view)
        area_px = cells / view.coarse_mask.size * view.pixels.shape[0] * view.pixels.shape[1]
        most = min(1, MAX_WORKING_SIDE_PX / max(view.pixels.shape))
        zoom = min(most, WORKING_BERRY_PX * USUAL_BERRIES_ACROSS / math.sqrt(area_px))
        for _ in range(MAX_LOOKS):
            maps = self._look(view, zoom)
            if maps is None:
                return None
            better = min(most, zoom * WORKING_BERRY_PX / maps.berry_px)
            if 1 / SCALE_TOLERANCE < better / zoom < SCALE_TOLERANCE:
                break
            zoom = better
        return maps

    def _look(self, view: BunchView, zoom: float) -> BerryMaps | None:
        size, window = working_window(view.pixels, zoom)
        pixels = np.ascontiguousarray(shrink(view.pixels, size)[window])
        own, neighbours = (_enlarged(each, size, window) for each in (view.coarse_mask, view.neighbours))
        region = cv2.subtract(cv2.dilate(own, disc(REACH_PX)), neighbours) | own
        ((berry, stalk, leaf, centres),), (measures,), (inner,) = self._net(log_pixels(pixels, own)[None])
        for_fruit = cv2.max(berry, stalk) + DETECTOR_LOG_ODDS * cv2.boxFilter(own, cv2.CV_32F, (5, 5))
        fruit = (for_fruit > leaf) & (for_fruit > 0)
        inside = fruit.view(np.uint8) & region
        grape = inside & (berry > stalk).view(np.uint8)
        if cv2.countNonZero(grape) < MIN_BERRY_PIXELS:
            return None
        log_size, packing, log_number = measures.reshape(3, -1)
        weights, number = _coarse(grape), np.exp(log_number)
        weights /= weights.sum()
        sure = weights * number  # the network knows a berry's size best where it sees one
        return BerryMaps(
            pixels=pixels,
            zoom=zoom,
            berry_px=TAUGHT_BERRY_PX * math.exp(sure @ log_size / sure.sum()),
            region=region,
            neighbours=neighbours,
            grape=grape,
            rachis=inside - grape,
            cover=((leaf > 0) & ~fruit).view(np.uint8),
            centres=centres,
            number=float(number @ _coarse(region)),
            packing=5 + 4 * float(weights @ packing),
            appearance=inner.reshape(len(inner), -1) @ weights,
        )


def _coarse(mask: np.ndarray) -> np.ndarray:
    """The mask's share of each cell of the network's coarse maps, in one row."""
    shares = cv2.boxFilter(mask, cv2.CV_32F, (MEASURES_STRIDE + 1,) * 2)
    return shares[::MEASURES_STRIDE, ::MEASURES_STRIDE].ravel()


def _enlarged(mask: np.ndarray | None, size: tuple[int, int], window: Window) -> np.ndarray:
    if mask is None or not cv2.countNonZero(mask):
        return np.zeros([each.stop - each.start for each in window], np.uint8)
    return (cv2.resize(mask * 255, size)[window] > 127).view(np.uint8)


def _trimmed(view: BunchView) -> BunchView:
    """The view cropped to the mask, with no more margin than the network needs."""
    rows, columns = view.coarse_mask.shape
    x, y, width, height = cv2.boundingRect(view.coarse_mask)
    margin = math.ceil(MARGIN * math.sqrt(width * height))
    x0, y0 = max(x - margin, 0), max(y - margin, 0)
    x1, y1 = min(x + width + margin, columns), min(y + height + margin, rows)
    down, across = view.pixels.shape[0] / rows, view.pixels.shape[1] / columns
    return BunchView(
        view.pixels[int(y0 * down) : math.ceil(y1 * down), int(x0 * across) : math.ceil(x1 * across)],
        view.coarse_mask[y0:y1, x0:x1],
        None if view.neighbours is None else view.neighbours[y0:y1, x0:x1],
    )
