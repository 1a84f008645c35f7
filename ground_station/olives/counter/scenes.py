"""What the network learns from: real plates, and drawn heaps on drawn and real backdrops."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from edge.images import Image, list_photos, read_photo, resize_labels, shrink
from ground_station.labels import read_yolo
from ground_station.olives.plates import Plate
from ground_station.olives.simulator.things import Look
from ground_station.olives.simulator.tray import CRATES, Tray, draw_tray

FRUIT_PX = 30  # scenes are kept at this scale
SIDE_PX, BACKDROP_PX = 288, 640
BOX_SLACK = 0.94  # the public boxes are this loose
OPEN_FOLIAGE_MAX_FRUIT = 8  # a photo with more boxes has unboxed fruit too


@dataclass(frozen=True)
class Scene:
    image: Image
    owners: np.ndarray  # each pixel's fruit, from 1
    whole_px: np.ndarray  # each fruit's area if nothing hid it


def plate_scene(plate: Plate) -> Scene:
    """Outlines are the public boxes' ellipses, less the pale plate that shows in them."""
    image: np.ndarray = cv2.medianBlur(read_photo(plate.path), 3)
    boxes = _boxes(plate.path, image)
    centres, radii = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2 * BOX_SLACK
    gaps = np.linalg.norm(plate.centres[:, None] - centres, axis=2)
    radii = np.where(gaps.min(axis=1)[:, None] < 2, radii[gaps.argmin(axis=1)], 0.7 * np.median(radii))
    scale = FRUIT_PX / 2 / np.median(np.sqrt(radii.prod(axis=1)))
    size = round(image.shape[1] * scale), round(image.shape[0] * scale)
    image = shrink(image, size)
    places = (np.dstack(np.meshgrid(*map(np.arange, size))) + 0.5) / scale
    distances = np.linalg.norm((places[:, :, None] - plate.centres) / radii, axis=3)
    nearest = distances.min(axis=2)
    _, saturation, value = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2HSV))
    fruit = (nearest < 0.7) | ((nearest < 1.05) & ((saturation > 70) | (value < 85)))
    owners = np.where(fruit, distances.argmin(axis=2) + 1, 0).astype(np.int32)
    return Scene(image, owners, np.bincount(owners.ravel(), minlength=len(radii) + 1)[1:].astype(float))


def backdrops(data: Path) -> list[Image]:
    """Olive and vine foliage with its fruit painted out, soil, hands, charts, litter and cloth."""
    photos = [shrink(read_photo(path), (BACKDROP_PX,) * 2) for path in sorted((data / "charts").glob("*/*"))]
    olive_trees = list_photos(data / "olives" / "on-tree" / "images")
    for path in olive_trees + list_photos(data / "grapes" / "ai4agriculture" / "train" / "images")[::2]:
        image = shrink(read_photo(path), (BACKDROP_PX,) * 2)
        boxes = _boxes(path, image).astype(int).clip(0)
        if len(boxes) <= OPEN_FOLIAGE_MAX_FRUIT or path not in olive_trees:
            elsewhere = np.roll(image, BACKDROP_PX // 3, axis=(0, 1))
            for left, top, right, bottom in boxes:
                image[top:bottom, left:right] = elsewhere[top:bottom, left:right]
            photos.append(image)
    return photos


def empty_scene(photos: list[Image], rng: np.random.Generator) -> Scene:
    """Clutter with no olive in it, often as dark and blurred as a heap of them."""
    image = _part_of(photos, rng, 80, 400) if rng.random() < 0.7 else _blotches(rng)
    dimmed = cv2.convertScaleAbs(image, alpha=rng.uniform(0.35, 1.1))
    return Scene(np.asarray(dimmed), np.zeros(image.shape[:2], np.int32), np.zeros(0))


def _blotches(rng: np.random.Generator) -> Image:
    """Like moss, gravel or distant trees."""
    noise = np.zeros((SIDE_PX, SIDE_PX, 2), np.float32)
    coarsest, roughness = rng.integers(5, 24), rng.uniform(0.4, 0.9)
    for octave in range(4):
        layer = rng.standard_normal((coarsest << octave, coarsest << octave, 2), np.float32)
        noise += cv2.resize(layer, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC) * roughness**octave
    colour = rng.uniform(20, 130) * rng.uniform((0.3, 0.7, 0.6), 1.1)
    shades = noise[..., :1] * rng.uniform(0.2, 0.8) + noise[..., 1:] * rng.normal(0, 0.1, 3)
    return (colour * np.exp(shades)).clip(0, 255).astype(np.uint8)


def drawn_scene(photos: list[Image], rng: np.random.Generator) -> Scene:
    flat = rng.random() < 0.12
    look = Look(
        light=tuple(rng.normal(0, 0.25, 2).clip(-0.55, 0.55).tolist()),
        relief=rng.uniform(0, 0.2) if flat else rng.uniform(0.25, 0.8),
        gloss=rng.uniform(0, 220) * (rng.random() < 0.85),
        highlight=rng.uniform(0.08, 0.3) if rng.random() < 0.7 else rng.uniform(0.3, 0.5),
        shadow=rng.uniform(0, 0.85),
        mottle=rng.uniform(0, 0.13),
        bloom=rng.exponential(12),
        variety=rng.uniform(0.03, 0.15),
        elongation=rng.uniform(1.05, 1.65),
    )
    look = replace(look, gloss=look.gloss * min(1, 0.2 / look.highlight))
    heaped = rng.random() < 0.5
    crates = [*CRATES.values(), tuple(rng.integers(20, 255, 3)), (rng.integers(20, 250),) * 3, (50, 130, 40)]
    tray = Tray(
        size=(SIDE_PX, SIDE_PX),
        fruit_px=FRUIT_PX,
        mix=tuple(rng.dirichlet((0.6, 0.6, 0.3, 0.5, 0.9))),
        leaves=rng.uniform(0, 0.7) * (rng.random() < (0.75 if heaped else 0.45)),
        crate=crates[rng.integers(len(crates))],
        layers=2 if heaped else 1,
        fill=rng.uniform(0.5, 1) if heaped else min(1, rng.uniform(0.05, 1.1) ** 1.5),
        size_spread=rng.uniform(0.04, 0.2),
        look=look,
        seed=int(rng.integers(1 << 31)),
    )
    photo = draw_tray(tray, _backdrop(photos, rng) if rng.random() < (0.3 if heaped else 0.7) else None)
    return Scene(photo.image, np.maximum(photo.owners, 0), photo.whole_px)


def _backdrop(photos: list[Image], rng: np.random.Generator) -> Image:
    kind = rng.random()
    if kind < 0.1:  # tiles of any colour
        return resize_labels(
            rng.integers(256, size=(*rng.integers(1, 14, 2), 3), dtype=np.uint8), (SIDE_PX,) * 2
        )
    if kind < 0.5:  # paper, steel or a table
        return np.full((SIDE_PX, SIDE_PX, 3), rng.normal(rng.uniform(120, 300), 12, 3).clip(0, 255), np.uint8)
    return _part_of(photos, rng, 130, BACKDROP_PX)


def _part_of(photos: list[Image], rng: np.random.Generator, smallest_px: int, largest_px: int) -> Image:
    photo, side = photos[rng.integers(len(photos))], rng.integers(smallest_px, largest_px)
    top, left = rng.integers(0, BACKDROP_PX - side, 2)
    return shrink(photo[top : top + side, left : left + side], (SIDE_PX, SIDE_PX))


def _boxes(path: Path, image: Image) -> np.ndarray:
    outlines = read_yolo(path.parents[1] / "labels" / f"{path.stem}.txt")
    return outlines.in_pixels((image.shape[1], image.shape[0]))[0]
