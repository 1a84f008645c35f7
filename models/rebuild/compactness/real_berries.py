"""Single berries and whole bunches in real photos, as Segment Anything outlines them.

It is asked at points, since within a box it draws a berry whether or not one shows. So it finds next to
none in soft photos, such as those taken at night, and there only its outline of the bunch is used.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from edge.compactness import BoardFinder
from edge.compactness.berries import WORKING_BERRY_PX, BerryReader
from edge.images import Image, read_photo, resize_labels, shrink
from edge.vision import Detections, Detector, OnnxModel, disc, log_pixels
from models.rebuild.compactness.photo_sets import BOARD, TILES
from models.rebuild.compactness.segmenter import POINT_WINDOW_PX, TILE_PX, Segmenter, Segments

BERRY_PX = 44  # in a tile: at 28 the model takes neighbours for one
MIN_SHARP_BERRY_PX = 13  # in the photo
KEPT_PX = 192  # a tile's side once it is labelled
CONTRAST, MAX_GAIN = 35, 3  # the fruit's standard deviation in grey levels
CANDIDATE_LOG_ODDS = -3.5
AREAS = 0.12, 2.2  # of a usual berry's
MIN_SCORE, MIN_SOLIDITY, MAX_SHARED = 0.4, 0.85, 0.35
MIN_BUNCH_SHARE = 0.02  # of a tile, for a box to be asked about


class Tile(NamedTuple):
    """A square of a photo, in which a berry is about BERRY_PX across."""

    pixels: Image
    detected: np.ndarray  # the detector's mask of all fruit
    boxes: np.ndarray
    at_night: bool


def choose_tiles(
    photos: dict[str, list[Path]], detector: Detector, board: BoardFinder, reader: BerryReader
) -> Iterator[Tile]:
    """From each set, the surest bunch of every photo, then the next surest, until it has its share."""
    rng = np.random.default_rng(0)
    for name, paths in photos.items():
        finder = board if name == BOARD else detector
        images = (read_photo(paths[at]) for at in rng.permutation(len(paths))[: TILES[name]])
        each_photo = [
            _cut_tiles(rng, image, finder.detect(image), reader, name == "night") for image in images
        ]
        yield from islice(filter(None, chain.from_iterable(zip_longest(*each_photo))), TILES[name])


def _cut_tiles(
    rng: np.random.Generator, image: Image, found: Detections, reader: BerryReader, at_night: bool
) -> Iterator[Tile]:
    fruit = resize_labels((found.labels > 0).view(np.uint8), image.shape[1::-1])
    for index, box in enumerate(found.boxes):
        maps = reader.read(found.view(image, index))
        if maps is None or ((berry_px := maps.berry_px / maps.zoom) < MIN_SHARP_BERRY_PX and not at_night):
            continue
        side = min(round(TILE_PX * berry_px / BERRY_PX), *fruit.shape)
        middle = (box[:2] + box[2:]) / 2 + rng.uniform(-0.5, 0.5, 2) * np.maximum(box[2:] - box[:2] - side, 0)
        x, y = np.clip(middle - side / 2, 0, np.subtract(fruit.shape[::-1], side)).astype(int)
        window, size = np.s_[y : y + side, x : x + side], (TILE_PX, TILE_PX)
        boxes = ((found.boxes - (x, y, x, y)) * TILE_PX / side).clip(0, TILE_PX)
        shows = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) > MIN_BUNCH_SHARE * TILE_PX**2
        way = cv2.INTER_CUBIC if side < TILE_PX else cv2.INTER_AREA
        if shows.any() and fruit[window].any():
            pixels = cv2.resize(image[window], size, interpolation=way)
            yield Tile(pixels, resize_labels(fruit[window], size), boxes[shows], at_night)


def label_tiles(tiles: list[Tile], berry_net: OnnxModel) -> dict[str, np.ndarray]:
    """Stacks at KEPT_PX: the pixels, a number for each berry, two masks of bunches, and the time of day."""
    segmenter, size, labelled = Segmenter(), (KEPT_PX, KEPT_PX), []
    for first in range(0, len(tiles), 4):
        four = tiles[first : first + 4]
        for tile, levels in zip(four, segmenter.encode(list(map(_stretched, four))), strict=True):
            bunches = cv2.resize(segmenter.in_boxes(levels, tile.boxes), (TILE_PX, TILE_PX)) > 0
            berries = _berries(segmenter, levels, _candidates(tile, berry_net), bunches)
            masks = (resize_labels(each, size) for each in (berries, bunches.view(np.uint8), tile.detected))
            labelled.append((shrink(tile.pixels, size), *masks, tile.at_night))
    stacks = map(np.stack, zip(*labelled, strict=True))
    return dict(zip(("pixels", "berries", "outlined", "detected", "at_night"), stacks, strict=True))


def _stretched(tile: Tile) -> Image:
    mean, sd = cv2.meanStdDev(cv2.cvtColor(tile.pixels, cv2.COLOR_BGR2GRAY), mask=tile.detected)
    gain = np.clip(CONTRAST / (sd.item() + 1), 1, MAX_GAIN)
    return np.clip((tile.pixels - mean.item()) * gain + 125, 0, 255).astype(np.uint8)


def _candidates(tile: Tile, berry_net: OnnxModel) -> np.ndarray:
    """Wherever a network that learnt from drawn berries suspects one."""
    side = 8 * round(TILE_PX * WORKING_BERRY_PX / BERRY_PX / 8)
    detected = resize_labels(tile.detected, (side, side))
    ((*_, centres),), *_ = berry_net(log_pixels(shrink(tile.pixels, (side, side)), detected)[None])
    peaks = (centres >= cv2.dilate(centres, disc(2))) & (centres > CANDIDATE_LOG_ODDS)
    return (np.argwhere(peaks & (cv2.dilate(detected, disc(10)) > 0))[:, ::-1] + 0.5) * TILE_PX / side


def _berries(
    segmenter: Segmenter, levels: list[Tensor], candidates: np.ndarray, bunches: np.ndarray
) -> np.ndarray:
    """A number for each berry. A second round asks about the parts of the bunches that the first left."""
    berries = np.zeros((TILE_PX, TILE_PX), np.uint16)
    _add_berries(berries, segmenter.at_points(levels, candidates))
    if berries[bunches].astype(bool).sum() > bunches.sum() / 3:
        room = cv2.distanceTransform((bunches & (berries == 0)).view(np.uint8), cv2.DIST_L2, 5)
        widest = (room >= cv2.dilate(room, np.ones((BERRY_PX // 2,) * 2))) & (room > BERRY_PX / 7)
        points = cv2.connectedComponentsWithStats(widest.view(np.uint8))[3][1:]
        _add_berries(berries, segmenter.at_points(levels, points))
    return berries


def _add_berries(berries: np.ndarray, answers: Iterable[Segments]) -> None:
    """The masks that have a berry's size and shape, the best first, unless a better one is there."""
    fitting = []
    for corner, masks, scores in answers:
        for log_odds, score in zip(masks, scores, strict=True):
            area = np.mean(log_odds > 0) * POINT_WINDOW_PX**2 / (math.pi * BERRY_PX**2 / 4)
            if score > MIN_SCORE and AREAS[0] < area < AREAS[1]:
                fitting.append((score, corner, cv2.resize(log_odds, (POINT_WINDOW_PX,) * 2) > 0))
    for _, (x, y), mask in sorted(fitting, key=lambda each: -each[0]):
        window = berries[y : y + POINT_WINDOW_PX, x : x + POINT_WINDOW_PX]
        hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))))
        if np.mean(window[mask] > 0) < MAX_SHARED and mask.sum() > MIN_SOLIDITY * hull:
            window[mask & (window == 0)] = berries.max() + 1
