"""Real photos with a box on each berry, as lessons for the berry network."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.compactness import BERRY, RACHIS, TAUGHT_BERRY_PX
from edge.images import Image, to_long_side
from ground_station.compactness.scenes import ANY_CLASS, NO_FRUIT, Scene, moved, random_warp
from ground_station.labels import LabelledPhoto

NEIGHBOURS, WHOLE_QUANTILE = 8, 0.8  # the larger boxes around a berry give its whole size


@dataclass(frozen=True)
class CloseUp:
    """At about the working size."""

    pixels: Image
    allowed: np.ndarray
    berry_px: np.ndarray  # a map
    berries: np.ndarray  # x, y and the share that shows

    @classmethod
    def of(cls, photo: LabelledPhoto) -> "CloseUp":
        assert photo.boxes is not None
        middles, sides = (
            (photo.boxes[:, :2] + photo.boxes[:, 2:]) / 2,
            photo.boxes[:, 2:] - photo.boxes[:, :2],
        )
        areas = sides.prod(axis=1)
        nearest = np.linalg.norm(middles[:, None] - middles, axis=2).argsort(axis=1)[:, :NEIGHBOURS]
        whole = np.sqrt(np.quantile(areas[nearest], WHOLE_QUANTILE, axis=1))
        zoom = 1.15 * TAUGHT_BERRY_PX / np.average(whole, weights=areas)
        pixels = to_long_side(photo.image, zoom * max(photo.image.shape))
        zoom = len(pixels) / len(photo.image)
        middles, sides = zoom * middles - 0.5, zoom * sides
        allowed = np.full(pixels.shape[:2], NO_FRUIT | 1 << RACHIS, np.uint8)
        berry_px = np.full(pixels.shape[:2], np.nan, np.float32)
        for reach, classes in ((1.3, ANY_CLASS), (0.75, 1 << BERRY)):
            for middle, side, size in zip(middles.tolist(), reach * sides, zoom * whole, strict=True):
                cv2.ellipse(allowed, (middle, side.tolist(), 0), classes, cv2.FILLED)
                cv2.ellipse(berry_px, (middle, side.tolist(), 0), float(size), cv2.FILLED)
        return cls(pixels, allowed, berry_px, np.column_stack([middles, areas / whole**2]))

    def scene(self, rng: np.random.Generator, side: int) -> tuple[Scene, np.ndarray]:
        """A crop, and its map of berry sizes."""
        middle, zoom = rng.choice(self.berries)[:2], rng.uniform(0.7, 1.15)
        warp = random_warp(rng, middle, zoom, rng.uniform(0, 360), np.full(2, side / 2))
        pixels = cv2.warpAffine(self.pixels, warp, (side, side), borderValue=cv2.mean(self.pixels))
        allowed, berry_px = (
            cv2.warpAffine(each, warp, (side, side), flags=cv2.INTER_NEAREST, borderValue=(beyond,))
            for each, beyond in ((self.allowed, NO_FRUIT), (self.berry_px, np.nan))
        )
        recoloured: np.ndarray = cv2.transform(pixels, np.eye(3)[rng.permutation(3)])  # most are red
        scene = Scene(recoloured, allowed)
        scene.mark_berries(moved(self.berries, warp))
        return scene, zoom * berry_px
