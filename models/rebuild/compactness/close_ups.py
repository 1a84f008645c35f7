"""Real photos in which each berry is labelled: with a box by people, or with a mask by Segment Anything."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from edge.compactness.berries import BERRY, RACHIS
from edge.images import Image, to_long_side
from edge.vision import disc
from ground_station.labels import LabelledPhoto
from models.rebuild.compactness.composites import (
    ANY_CLASS,
    NO_FRUIT,
    UNMARKED,
    Composite,
    lamp_lit,
    moved,
    random_warp,
)

KEPT_BERRY_PX = 16
NEIGHBOURS, WHOLE_QUANTILE = 8, 0.8  # the larger berries around a berry give its whole size
MIN_RESOLVED_SHARE = 0.6  # of a tile's bunches lies in single berries, or too many were missed
MIN_OUTLINE_IOU = 0.65  # of Segment Anything's bunches and the detector's
NO_BERRY, UNKNOWN = NO_FRUIT | 1 << RACHIS, ANY_CLASS | UNMARKED


@dataclass(frozen=True)
class CloseUp:
    """At about KEPT_BERRY_PX a berry."""

    pixels: Image
    allowed: np.ndarray
    berry_px: np.ndarray  # a map
    berries: np.ndarray  # x, y and the share that shows

    @classmethod
    def of_boxes(cls, photo: LabelledPhoto) -> "CloseUp":
        assert photo.boxes is not None
        lows, highs = photo.boxes[:, :2], photo.boxes[:, 2:]
        middles, sides = (lows + highs) / 2, highs - lows
        areas = sides.prod(axis=1)
        whole = np.sqrt(_whole_areas(middles, areas))
        zoom = KEPT_BERRY_PX / np.average(whole, weights=areas)
        pixels = to_long_side(photo.image, zoom * max(photo.image.shape))
        zoom = len(pixels) / len(photo.image)
        middles, sides = zoom * middles - 0.5, zoom * sides
        allowed = np.full(pixels.shape[:2], NO_BERRY, np.uint8)
        berry_px = np.full(pixels.shape[:2], np.nan, np.float32)
        for reach, classes in ((1.3, ANY_CLASS), (0.75, 1 << BERRY)):
            for middle, side, size in zip(middles.tolist(), reach * sides, zoom * whole, strict=True):
                cv2.ellipse(allowed, (middle, side.tolist(), 0), classes, cv2.FILLED)
                cv2.ellipse(berry_px, (middle, side.tolist(), 0), float(size), cv2.FILLED)
        return cls(pixels, allowed, berry_px, np.column_stack([middles, areas / whole**2]))

    @classmethod
    def of_masks(
        cls, pixels: Image, numbers: np.ndarray, outlined: np.ndarray, detected: np.ndarray
    ) -> "CloseUp | None":
        """A mask is a berry if it is no thin stalk, and lies in a bunch by both outlines.

        None if the berries are not told apart.
        """
        rows, columns = np.indices(numbers.shape)
        thick = cv2.dilate(np.uint8(cv2.erode(numbers, disc(2)) == cv2.dilate(numbers, disc(2))), disc(2))
        areas, xs, ys, within = (
            np.bincount(numbers.ravel(), each.ravel())
            for each in (np.ones_like(rows), columns, rows, thick & outlined & cv2.dilate(detected, disc(6)))
        )
        sure = within > 0.7 * areas
        sure[0] = False
        fruit = sure[numbers].view(np.uint8)
        if sure.sum() < NEIGHBOURS or cv2.mean(fruit, outlined & detected)[0] < MIN_RESOLVED_SHARE:
            return None
        middles = np.column_stack([xs, ys])[sure] / areas[sure, None]
        whole = np.full(len(areas), np.nan, np.float32)
        whole[sure] = _whole_areas(middles, areas[sure])
        # Berries were sought only near detected bunches, and what is left of a bunch may hold more.
        allowed = np.where(cv2.dilate(fruit, disc(KEPT_BERRY_PX)), NO_BERRY, UNKNOWN).astype(np.uint8)
        allowed[(outlined | cv2.dilate(fruit, disc(1))) > 0] = ANY_CLASS
        left = cv2.subtract(outlined | cv2.erode(detected, disc(4)), fruit)
        allowed[(cv2.morphologyEx(left, cv2.MORPH_OPEN, disc(5)) > 0) | (numbers > 0)] = UNKNOWN
        allowed[fruit > 0] = 1 << BERRY
        berries = np.column_stack([middles, (areas / whole)[sure]])
        return cls(pixels, allowed, np.sqrt(4 / np.pi * whole)[numbers], berries)

    def scene(self, rng: np.random.Generator, side: int, berry_px: float) -> tuple[Composite, np.ndarray]:
        """A crop, and its map of berry sizes."""
        middle = 0.75 * rng.choice(self.berries)[:2] + 0.25 * self.berries[:, :2].mean(axis=0)
        zoom = berry_px / KEPT_BERRY_PX
        warp = random_warp(rng, middle, zoom, rng.normal(0, 50), np.full(2, side / 2))
        smooth = cv2.GaussianBlur(self.pixels, (0, 0), 0.35 * max(zoom**-2 - 1, 0.01) ** 0.5)
        pixels = cv2.warpAffine(smooth, warp, (side, side), borderValue=cv2.mean(self.pixels))
        allowed, sizes = (
            cv2.warpAffine(each, warp, (side, side), flags=cv2.INTER_NEAREST, borderValue=(beyond,))
            for each, beyond in ((self.allowed, NO_FRUIT), (self.berry_px, np.nan))
        )
        if (odds := rng.random()) < 0.2:  # no berry could be labelled in the real night photos
            pixels = lamp_lit(
                rng, pixels, cv2.morphologyEx(np.uint8(allowed == 1 << BERRY), cv2.MORPH_CLOSE, disc(1))
            )
        elif odds < 0.45:
            pixels = cv2.transform(pixels, np.eye(3)[rng.permutation(3)])
        scene = Composite(pixels, allowed)
        scene.mark_berries(moved(self.berries, warp))
        return scene, zoom * sizes


def _whole_areas(middles: np.ndarray, areas: np.ndarray) -> np.ndarray:
    nearest = np.linalg.norm(middles[:, None] - middles, axis=2).argsort(axis=1)[:, :NEIGHBOURS]
    return np.quantile(areas[nearest], WHOLE_QUANTILE, axis=1)


def day_tiles(tiles: Mapping[str, np.ndarray]) -> Iterator[CloseUp]:
    stacks = (tiles[name][~tiles["at_night"]] for name in ("pixels", "berries", "outlined", "detected"))
    return filter(None, map(CloseUp.of_masks, *stacks))


def night_tiles(tiles: Mapping[str, np.ndarray]) -> Iterator[LabelledPhoto]:
    """With the outline of their bunches, where the detector agrees."""
    stacks = (tiles[name][tiles["at_night"]] for name in ("pixels", "outlined", "detected"))
    for pixels, outlined, detected in zip(*stacks, strict=True):
        if np.sum(outlined & detected) > MIN_OUTLINE_IOU * np.sum(outlined | detected):
            x, y, width, height = cv2.boundingRect(outlined)
            yield LabelledPhoto(
                "night", pixels, np.array([[x, y, x + width, y + height]], np.float32), outlined
            )
