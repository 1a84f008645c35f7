"""Renders a row's layers with shake, blur, lamp light and noise, and the labels of what shows."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge.images import Image
from ground_station.simulator.foliage import Palette
from ground_station.simulator.vineyard import Optics, RowScene

MIN_VISIBLE_SHARE = 0.2  # a bunch that shows less than this is not labelled
_BORDER_PX = 32  # drawn around the frame, for vibration to bring into view


@dataclass(frozen=True)
class CameraPose:
    """Where the camera is along the row, and how it is shaken."""

    along_m: float
    shake_px: tuple[float, float] = (0.0, 0.0)
    roll_deg: float = 0.0
    zoom: float = 1.0
    blur_px: float = 0.0  # along the row
    setting_m: float | None = None  # if given, the scene's setting repeats, and this is the place along it


class Vibration:
    """Yaw, pitch and roll, each a sum of four sine waves."""

    def __init__(self, rng: np.random.Generator, optics: Optics, night: bool) -> None:
        self._optics, self._night = optics, night
        self._hz, self._phases = rng.uniform(1.5, 13, (3, 4)), rng.uniform(0, 2 * np.pi, (3, 4))

    def shake(self, pose: CameraPose, time_s: float, speed_mps: float) -> CameraPose:
        """The pose with the shake and motion blur of that moment."""
        focal_px = self._optics.focal_px
        # An idling engine still shakes the camera; a gimbal takes out most of a drone's vibration.
        spread_deg = 0.1 + 0.25 * min(speed_mps, 1.0) if self._night else 0.1
        waves = np.sin(2 * np.pi * self._hz * time_s + self._phases).sum(axis=1) / 2**0.5
        yaw_deg, pitch_deg, roll_deg = (spread_deg * waves * (0.5, 1.0, 0.8)).tolist()
        exposure_s = 0.003 if self._night else 0.001
        return replace(
            pose,
            shake_px=(focal_px * math.radians(yaw_deg), focal_px * math.radians(pitch_deg)),
            roll_deg=roll_deg,
            blur_px=speed_mps * exposure_s * focal_px / self._optics.range_m,
        )


class Renderer:
    def __init__(self, rng: np.random.Generator, scene: RowScene, optics: Optics, palette: Palette) -> None:
        self._scene = scene
        self._size = width, height = optics.frame_size
        self._canvas_shape = (height + 2 * _BORDER_PX, width + 2 * _BORDER_PX)
        self._light = None
        if palette.night:
            self._light = cv2.cvtColor(cv2.convertScaleAbs(128 * _lamp(rng, self._size)), cv2.COLOR_GRAY2BGR)
        grain = rng.standard_normal((*self._canvas_shape, 3), np.float32)
        self._noise = np.rint(palette.noise * grain).astype(np.int8)

    def picture(self, pose: CameraPose, noise_seed: int) -> Image:
        canvas = np.zeros((*self._canvas_shape, 3), np.uint8)
        for layer in self._scene.layers:
            places_m = [pose.along_m]
            if pose.setting_m is not None and layer in self._scene.setting:
                places_m = layer.repeats(pose.setting_m)
            for along_m in places_m:
                window, sheet = layer.seen_from(along_m, canvas.shape)
                if canvas[window].size:
                    cv2.copyTo(layer.pixels[sheet], layer.cover[sheet], canvas[window])
        image = self._shaken(canvas, pose, cv2.INTER_LINEAR)
        if pose.blur_px >= 2:
            image = cv2.blur(image, (int(pose.blur_px) | 1, 1))
        if self._light is not None:
            image = cv2.multiply(image, self._light, scale=1 / 128)
        x, y = np.random.default_rng(noise_seed).integers(2 * _BORDER_PX, size=2)
        noise = self._noise[y : y + self._size[1], x : x + self._size[0]]
        return np.asarray(cv2.add(image, noise, dtype=cv2.CV_8U))

    def labels(self, pose: CameraPose) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """The label map and boxes of the near row's visible bunches, and their indices in the scene."""
        canvas = np.zeros(self._canvas_shape, np.uint16)
        for layer in self._scene.layers:
            window, sheet = layer.seen_from(pose.along_m, canvas.shape)
            if layer.depth_m <= self._farthest_fruit_m and canvas[window].size:
                covered = layer.cover[sheet] > 0
                np.copyto(canvas[window], 0 if layer.labels is None else layer.labels[sheet], where=covered)
        seen = self._shaken(canvas, pose, cv2.INTER_NEAREST)
        rows, columns = np.nonzero(seen)
        owners = seen[rows, columns]
        labels = np.zeros_like(seen)
        boxes, indices = [], []
        for owner, area_px in zip(*np.unique(owners, return_counts=True), strict=True):
            if area_px >= MIN_VISIBLE_SHARE * self._scene.bunches[owner - 1].area_px:
                y, x = rows[owners == owner], columns[owners == owner]
                boxes.append((x.min(), y.min(), x.max() + 1, y.max() + 1))
                indices.append(int(owner) - 1)
                labels[y, x] = len(indices)
        return labels, np.array(boxes, np.float32).reshape(-1, 4), indices

    @property
    def _farthest_fruit_m(self) -> float:
        return max(layer.depth_m for layer in self._scene.layers if layer.labels is not None)

    def _shaken(self, canvas: np.ndarray, pose: CameraPose, interpolation: int) -> np.ndarray:
        centre = (np.array(canvas.shape[1::-1]) - 1) / 2
        warp = cv2.getRotationMatrix2D(centre.tolist(), pose.roll_deg, pose.zoom)
        warp[:, 2] += np.subtract(pose.shake_px, _BORDER_PX)
        return cv2.warpAffine(canvas, warp, self._size, flags=interpolation)


def _lamp(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """The share of full light at each pixel at night: a hot spot that travels with the camera."""
    width, height = size
    x = np.linspace(-0.5, 0.5, width, dtype=np.float32) - np.float32(rng.normal(0, 0.05))
    y = (np.linspace(-0.5, 0.5, height, dtype=np.float32)[:, None] + 0.06) * (height / width)
    squared = x**2 + (0.8 * y) ** 2
    return 0.25 + 0.55 * np.exp(-squared / 0.2) + 0.6 * np.exp(-squared / 0.035)
