"""Random training crops, with their targets, for the berry network and the board network."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.compactness import MIN_BERRY_PX
from edge.compactness.berries import (
    BACKGROUND,
    BERRY,
    CENTRE_SIGMA_PX,
    COVER,
    MEASURES_STRIDE,
    RACHIS,
    TAUGHT_BERRY_PX,
    BerryReader,
)
from edge.compactness.board import BOARD_LONG_SIDE
from edge.images import Image, resize_labels, shrink, to_long_side
from edge.vision import BunchView, log_pixels, working_window
from ground_station.labels import LabelledPhoto
from ground_station.training.samples import colour_odds
from models.rebuild.compactness.close_ups import CloseUp
from models.rebuild.compactness.composites import (
    ANY_CLASS,
    NO_FRUIT,
    UNMARKED,
    Composite,
    Sprite,
    random_warp,
    through_camera,
)
from models.rebuild.compactness.spheres import pack_cluster

CROP_PX = 64
RATED_CROP_SIZE = 64, 96
BOARD_CROP_PX = 128
CLUSTERS = 400
NUMBER_SIGMA_PX = 2.2
# The share of each kind of crop, before and after Segment Anything has labelled real berries.
MOSTLY_DRAWN = {"real": 0.22, "close-up": 0.1, "pasted": 0.5, "board": 0.12, "soil": 0.06}
MOSTLY_REAL = {"real": 0.18, "close-up": 0.38, "pasted": 0.32, "board": 0.08, "soil": 0.04}


@dataclass(frozen=True)
class Backdrop:
    """A real photo at about the working size, with what its labels say of each pixel."""

    pixels: Image
    allowed: np.ndarray
    outlines: np.ndarray
    middles: np.ndarray  # of its bunches
    berry_px: float  # NaN where it is not known

    @classmethod
    def of(
        cls, photo: LabelledPhoto, long_side: float, *, on_board: bool = False, berry_px: float = np.nan
    ) -> "Backdrop":
        assert photo.boxes is not None
        pixels = to_long_side(photo.image, long_side)
        boxes = photo.boxes * pixels.shape[0] / photo.image.shape[0]
        outlines = np.zeros(pixels.shape[:2], np.uint8)
        for x0, y0, x1, y1 in boxes.astype(int):
            outlines[y0:y1, x0:x1] = 1
        if photo.mask is not None:
            outlines = resize_labels((photo.mask > 0).view(np.uint8), pixels.shape[1::-1])
        square = np.ones((5, 5), np.uint8)
        outside = cv2.dilate(outlines, square) == 0
        allowed = np.where(outside, 1 << BACKGROUND, ANY_CLASS).astype(np.uint8)
        if on_board:  # it is white, and neither berries nor stalks have much blue
            blue = pixels[..., 0]
            board = cv2.morphologyEx(blue, cv2.MORPH_CLOSE, np.ones((int(long_side / 3) | 1,) * 2, np.uint8))
            allowed[outside & (blue < 0.7 * board)] |= 1 << RACHIS
            allowed[blue > 0.72 * board] = 1 << BACKGROUND
            allowed[(outlines > 0) & (blue < 0.55 * board)] = 1 << BERRY | 1 << RACHIS
        else:
            beside = cv2.dilate(outlines, square, iterations=6) > 0
            allowed[outside & beside] = NO_FRUIT  # the labels do not say what lies in front
            sure = colour_odds(pixels, outlines > 0, outside) > (1.5 if photo.mask is not None else 20)
            allowed[(cv2.erode(outlines, square) > 0) & sure] = 1 << BERRY
        return cls(pixels, allowed, outlines, (boxes[:, :2] + boxes[:, 2:]) / 2, berry_px)

    def crop(
        self, rng: np.random.Generator, middle: np.ndarray, zoom: float, turn_sd_deg: float, side: int
    ) -> list[np.ndarray]:
        warp = random_warp(rng, middle, zoom, rng.normal(0, turn_sd_deg), np.full(2, side / 2))
        flags = (cv2.INTER_LINEAR, cv2.INTER_NEAREST, cv2.INTER_NEAREST)
        return [
            cv2.warpAffine(each, warp, (side, side), flags=flag, borderMode=cv2.BORDER_REFLECT)
            for each, flag in zip((self.pixels, self.allowed, self.outlines), flags, strict=True)
        ]


@dataclass(frozen=True)
class RatedBunch:
    """A view at the working size."""

    pixels: Image
    layers: np.ndarray  # the bunch's mask, and the rating that each part of it suggests

    @classmethod
    def of(cls, view: BunchView, ratings: np.ndarray, reader: BerryReader) -> "RatedBunch | None":
        """`ratings` is a map of any size. None if the berries are too small to rate by."""
        if (maps := reader.read(view)) is None or maps.berry_px < 0.9 * MIN_BERRY_PX:
            return None
        size, _ = working_window(view.pixels, maps.zoom)
        mask = cv2.resize(view.coarse_mask.astype(np.float32), size).round()
        return cls(shrink(view.pixels, size), cv2.merge([mask, cv2.resize(ratings.astype(np.float32), size)]))


def make_sprites(rng: np.random.Generator, clusters: int = CLUSTERS) -> list[Sprite]:
    packed = (pack_cluster(rng, rating, 16) for rating in np.linspace(1, 9, clusters))
    return [Sprite.lit(rng, cluster) for cluster in packed for _ in range(3)]


def berry_sample(
    rng: np.random.Generator,
    kinds: dict[str, float],
    backdrops: list[Backdrop],
    close_ups: list[CloseUp],
    sprites: list[Sprite],
) -> tuple[np.ndarray, ...]:
    """The input, allowed classes, centre bumps, and log size, packing and number. NaN is not known."""
    kind = rng.choice(list(kinds), p=list(kinds.values()))
    size = CROP_PX, CROP_PX
    real_berry_px: float | np.ndarray = np.nan
    berry_px = TAUGHT_BERRY_PX * np.exp(
        rng.normal(0.1, 0.14) if rng.random() < 0.6 else rng.uniform(-0.9, 0.9)
    )
    if kind == "close-up":
        scene, real_berry_px = close_ups[rng.integers(len(close_ups))].scene(rng, CROP_PX, berry_px)
    elif kind in ("board", "soil"):
        scene = Composite.board(rng, size) if kind == "board" else Composite.soil(rng, size)
    else:
        backdrop = backdrops[rng.integers(len(backdrops))]
        middle = rng.random(2) * backdrop.allowed.shape[::-1]
        if len(backdrop.middles) and rng.random() < (0.8 if kind == "real" else 0.12):
            middle = rng.choice(backdrop.middles) + rng.normal(0, 16, 2)
        zoom = rng.uniform(0.7, 1.4)
        pixels, allowed, _ = backdrop.crop(rng, middle, zoom, 20, CROP_PX)
        if rng.random() < 0.2:  # so that shape tells fruit, in colours that these vineyards lack
            pixels = cv2.transform(pixels, rng.dirichlet((0.5, 0.5, 0.5), 3))
        scene, real_berry_px = Composite(pixels, allowed), zoom * backdrop.berry_px
    unmarked_fruit = scene.allowed & (UNMARKED if kind == "close-up" else 1 << BERRY) > 0
    if kind in ("pasted", "board") or (kind == "soil" and rng.random() < 0.5):
        for count in range(1 + (rng.random() < 0.2)):
            at = CROP_PX / 2 + rng.normal(0, (1.8 + count, 2.8)) * berry_px
            scene.add_cluster(sprites[rng.integers(len(sprites))], berry_px, at, rng.normal(0, 25))
    for _ in range(rng.poisson(0.8) if kind == "pasted" else 0):
        scene.add_cover(rng, berry_px)

    unmarked_fruit &= scene.owner == 0
    centres = np.where(unmarked_fruit, np.nan, np.minimum(_bumps(scene.centres, CENTRE_SIGMA_PX), 1))
    cells = np.s_[::MEASURES_STRIDE, ::MEASURES_STRIDE]
    measures = [(np.log(size / TAUGHT_BERRY_PX), (rating - 5) / 4) for size, rating in scene.clusters]
    known = np.where(scene.allowed & 1 << COVER, 0, scene.owner)[cells]
    targets = np.array([(np.nan, np.nan), *measures], np.float32)[known]
    real_sizes = np.log(np.broadcast_to(real_berry_px, size)[cells] / TAUGHT_BERRY_PX)
    np.copyto(targets[..., 0], real_sizes, where=(scene.allowed[cells] == 1 << BERRY) & (known == 0))
    spread = _bumps(scene.centres[scene.counted], NUMBER_SIGMA_PX) / (2 * np.pi * NUMBER_SIGMA_PX**2)
    number = np.where(unmarked_fruit, np.nan, spread)[cells] * MEASURES_STRIDE**2
    # A detector's mask takes in some of the background too.
    fruit = cv2.dilate(
        (scene.allowed & NO_FRUIT == 0).view(np.uint8),
        np.ones((3, 3), np.uint8),
        iterations=int(rng.integers(6)),
    )
    logs = _varied_logs(rng, scene.picture(rng, 0.5 if kind == "real" else min(1.3, berry_px / 4)), fruit)
    return logs, scene.allowed, centres.astype(np.float32), targets, number.astype(np.float32)


def rating_sample(rng: np.random.Generator, bunch: RatedBunch) -> tuple[np.ndarray, ...]:
    """The input; then, at a quarter of its size, the bunch's mask and the packing."""
    middle, to = (np.array(each) / 2 for each in (bunch.pixels.shape[1::-1], RATED_CROP_SIZE))
    slack = np.maximum(0.7 * middle - to, 0) + 3
    warp = random_warp(
        rng, middle + slack * rng.uniform(-1, 1, 2), rng.uniform(0.78, 1.12), rng.normal(0, 12), to
    )
    pixels = cv2.warpAffine(
        bunch.pixels, warp, RATED_CROP_SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    mask, ratings = cv2.split(cv2.warpAffine(bunch.layers, warp, RATED_CROP_SIZE, flags=cv2.INTER_NEAREST))
    if rng.random() < 0.2:  # so that neither a vineyard's colours nor its camera tell the rating
        pixels = cv2.transform(pixels, rng.dirichlet((0.5, 0.5, 0.5), 3))
    logs = _varied_logs(rng, through_camera(rng, pixels, 0.8), mask.astype(np.uint8))
    cells = np.s_[::MEASURES_STRIDE, ::MEASURES_STRIDE]
    return logs, mask[cells], (ratings[cells] - 5) / 4


def _varied_logs(rng: np.random.Generator, picture: Image, fruit: np.ndarray) -> np.ndarray:
    logs = log_pixels(picture, fruit if fruit.sum() > 50 else None)
    return logs * np.float32(np.exp(rng.normal(0, 0.15))) + np.float32(rng.normal(0, 0.15))


def _bumps(centres: np.ndarray, sigma_px: float) -> np.ndarray:
    offsets = (np.arange(CROP_PX) - centres.T[:, :, None]).astype(np.float32)
    across, down = np.exp(-(offsets**2) / (2 * sigma_px**2))
    return down.T @ across


def board_sample(
    rng: np.random.Generator, backdrops: list[Backdrop], sprites: list[Sprite]
) -> tuple[np.ndarray, ...]:
    """The input, and the cluster's outline at half the size."""
    size = BOARD_CROP_PX, BOARD_CROP_PX
    if rng.random() < 0.68:
        backdrop = backdrops[rng.integers(len(backdrops))]
        middle = rng.normal(0.5, 0.1, 2) * backdrop.allowed.shape[::-1]
        pixels, allowed, outline = backdrop.crop(rng, middle, rng.uniform(0.6, 1.25), 60, BOARD_CROP_PX)
        if rng.random() < 0.2:  # the real clusters are nearly all green
            pixels[allowed & 1 << BACKGROUND == 0] //= rng.integers(1, 4, 3).astype(np.uint8)
        scene = Composite(pixels, allowed)
    else:
        scene, sprite = Composite.board(rng, size), sprites[rng.integers(len(sprites))]
        zoom = BOARD_LONG_SIDE * rng.uniform(0.25, 1) / len(sprite.classes)
        if rng.random() < 0.9:
            at = rng.normal(0.5, 0.12, 2) * size
            scene.add_cluster(sprite, zoom * sprite.cluster.berry_px, at, rng.normal(0, 40))
        outline = (scene.owner > 0).view(np.uint8)
    share = cv2.resize(outline.astype(np.float32), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return log_pixels(scene.picture(rng, 0.8)) + np.float32(rng.normal(0, 0.15)), share
