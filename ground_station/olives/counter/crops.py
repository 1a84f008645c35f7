"""Random views of scenes, with what the network should say of each cell."""

import cv2
import numpy as np

from edge.images import Image
from edge.olives import STRIDE
from ground_station.olives.counter.scenes import FRUIT_PX, Scene
from ground_station.olives.simulator.tray import MIN_VISIBLE

CROP_PX = 96
SEEN_PX = 10, 36
# Fruit this far off the working size must give nothing, so that trying several scales finds the right one.
TOO_SMALL_PX, TOO_LARGE_PX = (3, 4.5), (80, 130)
SAMPLING = 2  # outlines are measured on every second pixel
PEAK_WIDTH = 0.4  # in radii
MIN_PEAK_WIDTH_PX = 2.8


def random_crop(scene: Scene, rng: np.random.Generator) -> tuple[Image, np.ndarray]:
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
