"""Synthetic composites with known berries: rendered clusters, leaves and canes over real photos or boards."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.compactness.berries import BACKGROUND, BERRY, COVER, RACHIS
from edge.images import Image
from ground_station.simulator import draw_leaf, draw_wood, mottle, tinted
from models.rebuild.compactness.spheres import (
    COUNTED_SHARE,
    GREENS,
    NOTHING,
    STALK,
    WOODS,
    PackedCluster,
    blend,
    light_clods,
    light_cluster,
    pack_cluster,
)

ANY_CLASS, NO_FRUIT = 0b1111, 1 << BACKGROUND | 1 << COVER
UNMARKED = 1 << 4  # a berry may lie here that has no mark
BLOOM = np.array([200, 145, 120])  # BGR
FINER = 2  # scenes are drawn this much too large, for smooth edges


@dataclass(frozen=True)
class Sprite:
    """A rendered cluster, ready to paste."""

    cluster: PackedCluster
    pixels: Image
    classes: np.ndarray
    outline: np.ndarray

    @classmethod
    def lit(cls, rng: np.random.Generator, cluster: PackedCluster) -> "Sprite":
        classes = np.select([cluster.parts == NOTHING, cluster.parts == STALK], [BACKGROUND, RACHIS], BERRY)
        square = np.ones((round(1.5 * cluster.berry_px) | 1,) * 2, np.uint8)
        outline = cv2.morphologyEx(
            (classes == BERRY).view(np.uint8), cv2.MORPH_CLOSE, square, borderValue=(0,)
        )
        return cls(
            cluster,
            np.asarray(cv2.convertScaleAbs(light_cluster(rng, cluster))),
            classes.astype(np.uint8),
            outline,
        )


class Composite:
    """A picture that is being built up, with its labels.

    `allowed` has a bit for each class that a pixel may be: a real photo's labels seldom settle it.
    """

    def __init__(self, pixels: Image, allowed: np.ndarray) -> None:
        self.size = pixels.shape[1], pixels.shape[0]
        self._pixels = cv2.resize(pixels, None, fx=FINER, fy=FINER, interpolation=cv2.INTER_CUBIC)
        self._allowed = cv2.resize(allowed, None, fx=FINER, fy=FINER, interpolation=cv2.INTER_NEAREST)
        self._backdrop = self._pixels.copy()
        self._no_fruit = np.bitwise_and(self._allowed, 1 << BERRY) == 0
        self._owner = np.zeros_like(self._allowed)
        self.colour = np.array(cv2.mean(pixels)[:3])
        self._centres = np.empty((0, 3))  # and the share of each berry that shows
        self.clusters: list[tuple[float, float]] = []  # berry size and rating

    @classmethod
    def board(cls, rng: np.random.Generator, size: tuple[int, int]) -> "Composite":
        colour = (
            rng.uniform(0, 255, 3) if rng.random() < 0.25 else rng.normal(1, 0.06, 3) * rng.uniform(0, 260)
        )
        light = 1 + rng.uniform(0, 0.08) * mottle(rng, size, (size[0] / 2, size[1] / 2))
        pixels = cv2.convertScaleAbs(light[..., None] * colour.astype(np.float32))
        return cls(pixels, np.full(size[::-1], 1 << BACKGROUND, np.uint8))

    @classmethod
    def soil(cls, rng: np.random.Generator, size: tuple[int, int]) -> "Composite":
        return cls(
            np.asarray(cv2.convertScaleAbs(light_clods(rng, size))),
            np.full(size[::-1], 1 << BACKGROUND, np.uint8),
        )

    @property
    def allowed(self) -> np.ndarray:
        return self._allowed[::FINER, ::FINER]

    @property
    def owner(self) -> np.ndarray:
        """Which cluster's outline each pixel lies in, from 1."""
        return self._owner[::FINER, ::FINER]

    @property
    def centres(self) -> np.ndarray:
        return (self._centres[:, :2] + 0.5) / FINER - 0.5

    @property
    def counted(self) -> np.ndarray:
        """Which of the centres are those of berries that show enough to be counted."""
        return self._centres[:, 2] >= COUNTED_SHARE

    def mark_berries(self, berries: np.ndarray) -> None:
        """Those of the photo itself, as x, y and the share that shows."""
        self._centres = (berries + np.array([0.5, 0.5, 0])) * (FINER, FINER, 1) - (0.5, 0.5, 0)

    def add_cluster(self, sprite: Sprite, berry_px: float, at: np.ndarray, turn_deg: float) -> None:
        middle = np.array(sprite.classes.shape[::-1]) / 2
        warp = cv2.getRotationMatrix2D(middle, turn_deg, FINER * berry_px / sprite.cluster.berry_px)
        warp[:, 2] += FINER * at - middle
        size = self._allowed.shape[::-1]
        classes, outline = (
            cv2.warpAffine(each, warp, size, flags=cv2.INTER_NEAREST)
            for each in (sprite.classes, sprite.outline)
        )
        self._hide(classes)
        cv2.copyTo(cv2.warpAffine(sprite.pixels, warp, size), classes, self._pixels)
        cv2.copyTo(1 << classes.astype(np.uint8), classes, self._allowed)
        self.clusters.append((berry_px, sprite.cluster.rating))
        self._owner[outline > 0] = len(self.clusters)
        self._centres = np.vstack([self._centres, moved(sprite.cluster.visible, warp)])

    def add_cover(self, rng: np.random.Generator, berry_px: float) -> None:
        """Draw a leaf or a cane at a random place."""
        size = self._allowed.shape[::-1]
        at = rng.random(2) * size
        if rng.random() < 0.55:
            leaf = draw_leaf(rng, 70)
            zoom = FINER * berry_px * rng.uniform(4, 11) / 70
            warp = np.column_stack([zoom * np.eye(2), at - 42 * zoom])
            cover = (cv2.warpAffine(leaf.mask, warp, size) > 127).view(np.uint8)
            if rng.random() < 0.6:  # real foliage, which only the cut berries show to be in front
                cover &= self._no_fruit
                cv2.copyTo(self._backdrop, cover, self._pixels)
            else:
                pixels = tinted(leaf.shading, blend(rng, GREENS) * (rng.uniform(0.8, 1.4), 1, 0.85))
                cv2.copyTo(cv2.warpAffine(pixels, warp, size), cover, self._pixels)
        else:
            cover, heading = np.zeros_like(self._allowed), rng.normal(0, (0.7, 1))
            path = at + np.outer([-1, 0, 1], heading * max(size) / np.linalg.norm(heading))
            draw_wood(
                rng, self._pixels, cover, path, FINER * berry_px * rng.uniform(0.3, 2.2), blend(rng, WOODS)
            )
        self._hide(cover)
        self._allowed[cover > 0] = NO_FRUIT
        # Far from any berry that shows, nothing tells what a leaf hides.
        reach = np.ones((round(3 * FINER * berry_px),) * 2, np.uint8)
        near: np.ndarray = cv2.dilate((self._allowed == 1 << BERRY).view(np.uint8), reach)
        self._allowed[(cover & near > 0) & (self._owner > 0)] = 1 << COVER

    def picture(self, rng: np.random.Generator, max_blur_px: float) -> Image:
        return through_camera(
            rng, cv2.resize(self._pixels, self.size, interpolation=cv2.INTER_AREA), max_blur_px
        )

    def _hide(self, cover: np.ndarray) -> None:
        xs, ys = np.clip(self._centres[:, :2], 0, np.array(cover.shape[::-1]) - 1).astype(int).T
        self._centres = self._centres[cover[ys, xs] == 0]


def through_camera(rng: np.random.Generator, scene: Image, max_blur_px: float) -> Image:
    """With blur, sharpening, colour balance, haze, noise and compression."""
    pixels: np.ndarray = scene.astype(np.float32)
    blur = max_blur_px * rng.random() ** 3 + 0.01
    pixels = cv2.GaussianBlur(pixels, (0, 0), blur * rng.choice([1, 1, 1.8]), sigmaY=blur)
    pixels += rng.uniform(0, 0.6) * (pixels - cv2.blur(pixels, (3, 3)))
    mix = np.diag(rng.normal(1, 0.06, 3)) * np.exp(rng.uniform(-1.5 if rng.random() < 0.15 else -0.6, 0.25))
    mix += rng.uniform(-0.25, 0.3) * (mix.mean(axis=0) - mix)
    pixels = cv2.transform(pixels, np.column_stack([mix, np.full(3, 50 * rng.random() ** 4)]))
    pixels = pixels + 5 * rng.random() ** 3 * rng.standard_normal(pixels.shape, np.float32)
    picture = np.clip(pixels, 0, 255).astype(np.uint8)
    if rng.random() < 0.35:
        encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 95))])[1]
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return picture


def lamp_lit(rng: np.random.Generator, pixels: Image, fruit: np.ndarray) -> Image:
    """The fruit as dark berries look by a lamp beside the lens: pale with bloom, and nearly flat."""
    light = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) + np.float32(10)
    shading = (light / max(cv2.mean(light, fruit)[0], 10)) ** rng.uniform(0.2, 0.6)
    lit = cv2.convertScaleAbs(
        shading[..., None] * np.float32(BLOOM * rng.normal(1, 0.07, 3) * rng.uniform(0.5, 1.1))
    )
    return cv2.copyTo(lit, fruit, cv2.convertScaleAbs(pixels, alpha=rng.uniform(0.4, 0.9)))


def random_warp(
    rng: np.random.Generator, middle: np.ndarray, zoom: float, turn_deg: float, to: np.ndarray
) -> np.ndarray:
    """An affine warp that takes `middle` to `to`, and mirrors one time in two."""
    linear = cv2.getRotationMatrix2D((0, 0), turn_deg, zoom)[:, :2] * (rng.choice([-1, 1]), 1)
    return np.column_stack([linear, to - linear @ middle])


def moved(points: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """The points under a warp. Their first two columns are x and y, and the others stay."""
    return np.hstack([points[:, :2] @ warp[:, :2].T + warp[:, 2], points[:, 2:]])


def on_a_board(rng: np.random.Generator, rating: float, berry_px: float) -> tuple[Image, Composite]:
    """A photo of one whole cluster of known packing, and the truth about it."""
    sprite = Sprite.lit(rng, pack_cluster(rng, rating, 16))
    height, width = (np.array(sprite.classes.shape) * berry_px / 16 * (1.3, 1.8)).astype(int).tolist()
    while True:  # nobody would choose a board of the berries' own colour
        scene = Composite.board(rng, (width, height))
        if np.abs(scene.colour - sprite.pixels[sprite.classes == BERRY].mean(axis=0)).max() > 70:
            break
    scene.add_cluster(sprite, berry_px, np.array([width, height]) / 2, rng.normal(0, 8))
    return scene.picture(rng, 0.06 * berry_px), scene
