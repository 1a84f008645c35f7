"""Draws leaves, wood and ground, and chooses a scene's colours."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.images import Image
from ground_station.simulator.cluster import DAYLIGHT_BGR, BerryColour


@dataclass(frozen=True)
class Palette:
    """Colours are (blue, green, red) in full light."""

    night: bool
    berry: np.ndarray
    leaves: np.ndarray  # two colours; each leaf is a mix of them
    cane: np.ndarray
    bark: np.ndarray
    ground: np.ndarray
    light_behind: float  # on the row behind, as a share of that on the near row
    noise: float  # the sensor's, in grey levels


def choose_palette(
    rng: np.random.Generator, night: bool, colour: BerryColour, variety: float = 1.0
) -> Palette:
    """`variety` scales how far the colours stray from the typical ones."""

    def near(*bgr: float) -> np.ndarray:
        return np.array(bgr) * np.exp(variety * (rng.normal(0, 0.025, 3) + rng.normal(0, 0.05)))

    if night:
        # White LEDs turn the bloom on dark berries blue, and wood pink.
        return Palette(
            night=True,
            berry=near(235, 168, 132) if colour == "dark" else near(115, 180, 160),
            leaves=np.array([near(88, 135, 112), near(150, 152, 155)]),
            cane=near(115, 90, 185),
            bark=near(150, 118, 145),
            ground=near(12, 9, 8),
            light_behind=rng.uniform(0.45, 0.7),
            noise=rng.uniform(1.5, 3.5),
        )
    soil, grass = near(125, 145, 175), near(85, 155, 150)
    return Palette(
        night=False,
        berry=near(*DAYLIGHT_BGR[colour]),
        leaves=np.array([near(45, 115, 75), near(110, 170, 125)]),
        cane=near(60, 100, 150),
        bark=near(85, 92, 105),
        ground=soil + rng.random() * (grass - soil),
        light_behind=rng.uniform(0.85, 1.05),
        noise=rng.uniform(0.8, 2.0),
    )


@dataclass(frozen=True)
class Leaf:
    shading: Image  # grey; 128 leaves the tint as it is
    mask: np.ndarray


def mottle(rng: np.random.Generator, size: tuple[int, int], grain_px: tuple[float, float]) -> np.ndarray:
    """Smooth noise with a standard deviation near 1. Sizes are (across, down)."""
    cells = rng.standard_normal((int(size[1] / grain_px[1]) + 2, int(size[0] / grain_px[0]) + 2), np.float32)
    return cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC)


def draw_leaf(rng: np.random.Generator, width_px: float) -> Leaf:
    """A toothed, five-lobed leaf, turned and foreshortened at random."""
    side = int(1.15 * width_px) + 4
    angles = np.linspace(-np.pi, np.pi, 90)
    radii = 1 - rng.uniform(0.2, 0.45) * np.abs(np.sin(2.6 * angles)) ** 3 - 0.06 * np.abs(angles)
    radii *= np.where(np.abs(angles) > 2.95, 0.3, 1) * rng.uniform(0.9, 1.08, len(angles))
    turn = rng.normal(np.pi / 2, 1.0)
    flat = np.column_stack([np.cos(angles), rng.uniform(0.45, 1) * np.sin(angles)]) * radii[:, None]
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    edge = np.rint(flat @ rotation * width_px / 2 + side / 2).astype(np.int32)
    mask = cv2.fillPoly(np.zeros((side, side), np.uint8), [edge], 255)

    folds = mottle(rng, (side, side), (side / 3, side / 3))
    grain = mottle(rng, (side, side), (side / 14, side / 14))
    shading = cv2.convertScaleAbs(128 + 19 * folds + 7 * grain)
    for tip in edge[10::17]:
        cv2.line(shading, (side // 2, side // 2), tip.tolist(), 155, max(1, side // 70), cv2.LINE_AA)
    return Leaf(np.asarray(cv2.cvtColor(shading, cv2.COLOR_GRAY2BGR)), mask)


def draw_wood(
    rng: np.random.Generator,
    pixels: np.ndarray,
    cover: np.ndarray,
    path_px: np.ndarray,
    thickness_px: float,
    bgr: np.ndarray,
) -> None:
    """A cane, cordon or trunk along a path: dark at its edges and streaked along its length."""
    thickness = max(1, round(thickness_px))
    path = [np.rint(path_px).astype(np.int32)]
    cv2.polylines(cover, path, False, 255, thickness)
    cv2.polylines(pixels, path, False, (0.6 * bgr).tolist(), thickness)
    cv2.polylines(pixels, path, False, bgr.tolist(), max(1, round(0.6 * thickness)))
    for _ in range(thickness // 2):
        streak = path_px + rng.uniform(-0.35, 0.35, 2) * thickness
        streak += rng.normal(0, 0.05 * thickness, path_px.shape)
        tint = (bgr * rng.uniform(0.5, 1.3)).tolist()
        cv2.polylines(pixels, [np.rint(streak).astype(np.int32)], False, tint, 1 + thickness // 25)


def draw_ground(rng: np.random.Generator, size: tuple[int, int], clod_px: float, bgr: np.ndarray) -> Image:
    clods = mottle(rng, size, (1.6 * clod_px, clod_px))
    patches = mottle(rng, size, (14 * clod_px, 6 * clod_px))
    shading = cv2.cvtColor(cv2.convertScaleAbs(128 + 16 * clods + 13 * patches), cv2.COLOR_GRAY2BGR)
    return tinted(shading, bgr)


def tinted(shading: np.ndarray, bgr: np.ndarray) -> Image:
    return np.asarray(cv2.transform(shading, np.diag(bgr / 128)))
