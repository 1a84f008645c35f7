"""The fruit counter's training data: real plates, drawn heaps, and random crops with their targets."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from edge.images import Image, list_photos, read_photo, resize_labels, shrink
from edge.olives.counter import STRIDE
from ground_station.labels import read_yolo
from models.rebuild.olives.plates import Plate
from models.rebuild.olives.simulator import CRATES, MIN_VISIBLE, Tray, TrayLook, draw_tray, grain
from models.rebuild.olives.weathering import weathered

FRUIT_PX = 30  # scenes are kept at this scale
SIDE_PX, BACKDROP_PX = 288, 640
BOX_SLACK = 0.94  # the public boxes are this loose
OPEN_FOLIAGE_MAX_FRUIT = 8  # a photo with more boxes has unboxed fruit too

CROP_PX = 96
SEEN_PX = 10, 36
# Fruit this far off the working size must give nothing, so that trying several scales finds the right one.
TOO_SMALL_PX, TOO_LARGE_PX = (3, 4.5), (80, 130)
SAMPLING = 2  # outlines are measured on every second pixel
PEAK_WIDTH = 0.4  # in radii
MIN_PEAK_WIDTH_PX = 2.8


@dataclass(frozen=True)
class OliveScene:
    """A picture of olives with an instance mask."""

    image: Image
    owners: np.ndarray  # each pixel's fruit, from 1
    whole_px: np.ndarray  # each fruit's area if nothing hid it


def plate_scene(plate: Plate) -> OliveScene:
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
    return OliveScene(image, owners, np.bincount(owners.ravel(), minlength=len(radii) + 1)[1:].astype(float))


def weathered_scene(scene: OliveScene, rng: np.random.Generator) -> OliveScene:
    """The same fruit with bloom, wrinkles and blemishes, and a little out of shape."""
    image = weathered(scene.image, scene.owners, FRUIT_PX, rng.uniform(0.1, 1), rng)
    y, x = np.indices(scene.owners.shape, np.float32)
    dents = rng.uniform(0, 0.7)
    x, y = (each + dents * grain(x / 2, y / 2, rng) for each in (x, y))
    return OliveScene(
        np.asarray(cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)),
        cv2.remap(scene.owners, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE),
        scene.whole_px,
    )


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


def empty_scene(photos: list[Image], rng: np.random.Generator) -> OliveScene:
    """Clutter with no olive in it, often as dark and blurred as a heap of them."""
    image = _part_of(photos, rng, 80, 400) if rng.random() < 0.7 else _blotches(rng)
    dimmed = cv2.convertScaleAbs(image, alpha=rng.uniform(0.35, 1.1))
    return OliveScene(np.asarray(dimmed), np.zeros(image.shape[:2], np.int32), np.zeros(0))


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


def drawn_scene(photos: list[Image], rng: np.random.Generator) -> OliveScene:
    flat = rng.random() < 0.12
    look = TrayLook(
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
    return OliveScene(photo.image, np.maximum(photo.owners, 0), photo.whole_px)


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


def random_crop(scene: OliveScene, rng: np.random.Generator) -> tuple[Image, np.ndarray]:
    sizes = (SEEN_PX, TOO_SMALL_PX, TOO_LARGE_PX)[rng.choice(3, p=(0.95, 0.015, 0.035))]
    scale = np.exp(rng.uniform(*np.log(sizes))) / FRUIT_PX
    stretch = np.exp(rng.normal(0, 0.08))
    angle = rng.uniform(0, 360) if rng.random() < 0.6 else 90 * int(rng.integers(4))
    linear = (
        np.diag([stretch * rng.choice((-1, 1)), 1 / stretch])
        @ cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2]
    )
    centre = rng.uniform(0.2, 0.8, 2) * scene.owners.shape[::-1]
    view = np.column_stack([linear, CROP_PX / 2 - linear @ centre])
    # Mirrored edges would show fruit under another's number, so the scene ends in a plain colour.
    surround = scene.image[0, 0].tolist() if rng.random() < 0.5 else rng.integers(256, size=3).tolist()
    source = scene.image if scale > 0.6 else cv2.blur(scene.image, (3, 3))
    image = cv2.warpAffine(source, view, (CROP_PX, CROP_PX), borderValue=surround)
    side = CROP_PX // SAMPLING
    view[:, 2] -= (SAMPLING - 1) / 2
    owners = cv2.warpAffine(scene.owners, view / SAMPLING, (side, side), flags=cv2.INTER_NEAREST)
    return _as_another_camera(image, rng), _targets(owners * (sizes == SEEN_PX), scene.whole_px * scale**2)


def _as_another_camera(image: np.ndarray, rng: np.random.Generator) -> Image:
    pixels = image.astype(np.float32)
    soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.2))
    pixels += (soft - pixels) * rng.uniform(-0.7, 1)
    mixing = np.eye(3) + (np.eye(3) - 1 / 3) * rng.uniform(-0.35, 0.4)
    gains = np.exp(rng.normal(0.03, 0.27) + rng.normal(0, 0.06, 3))
    pixels = cv2.transform(pixels, gains[:, None] * mixing / 255).clip(0, 1) ** float(
        np.exp(rng.normal(0, 0.2))
    )
    noise = rng.standard_normal((CROP_PX, CROP_PX, 1), np.float32) * rng.uniform(0, 4)
    image = (pixels * 255 + rng.uniform(-8, 14) + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.5:
        jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 95))))[1]
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return image


def _targets(owners: np.ndarray, whole_px: np.ndarray) -> np.ndarray:
    """The maps of `edge.olives.counter`, from the moments of each fruit's visible part."""
    y, x = np.indices(owners.shape) * SAMPLING + (SAMPLING - 1) / 2
    samples = np.bincount(owners.ravel(), minlength=len(whole_px) + 1)
    mean_x, mean_y, xx, yy, xy = (
        np.bincount(owners.ravel(), each.ravel(), len(samples)) / np.maximum(samples, 1)
        for each in (x, y, x * x, y * y, x * y)
    )
    half_width, half_height = 2 * np.sqrt(xx - mean_x**2 + 0.3), 2 * np.sqrt(yy - mean_y**2 + 0.3)
    lean = 4 * (xy - mean_x * mean_y) / (half_width * half_height)
    counted = np.clip((samples * SAMPLING**2 / np.r_[np.inf, whole_px] - MIN_VISIBLE) * 5 + 0.5, 0, 1)

    cells = owners[::2, ::2]
    y, x = np.indices(cells.shape) * STRIDE + (STRIDE - 1) / 2
    to_x, to_y = mean_x[cells] - x, mean_y[cells] - y
    width_x, width_y = (
        np.maximum(PEAK_WIDTH * each[cells], MIN_PEAK_WIDTH_PX) for each in (half_width, half_height)
    )
    peak = counted[cells] * np.exp(-((to_x / width_x) ** 2 + (to_y / width_y) ** 2) / 2) * (cells > 0)
    fruit = cv2.resize((owners > 0).astype(np.float32), cells.shape, interpolation=cv2.INTER_AREA)
    shape = np.log(half_width / STRIDE)[cells], np.log(half_height / STRIDE)[cells], lean[cells]
    return np.stack([peak, fruit, to_x / STRIDE, to_y / STRIDE, *shape]).astype(np.float32)
