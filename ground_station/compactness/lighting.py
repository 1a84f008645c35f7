"""A packed cluster's colours, in any light from a lamp on the camera to the sky behind it."""

import cv2
import numpy as np

from ground_station.compactness.packing import NOTHING, STALK, PackedCluster
from ground_station.simulator import mottle

# Blue, green, red.
GREENS = np.array([(70, 150, 115), (120, 185, 160), (55, 165, 165), (60, 115, 75), (125, 170, 125)])
DARKS = np.array([(95, 65, 70), (205, 150, 120), (45, 35, 45), (80, 65, 125), (120, 45, 85), (110, 85, 65)])
WOODS = np.array([(70, 100, 150), (60, 70, 95), (140, 130, 210), (80, 160, 140), (120, 150, 190)])
SOILS = np.array([(125, 135, 160), (70, 95, 150), (130, 130, 130), (60, 65, 75), (150, 185, 205)])


def blend(rng: np.random.Generator, palette: np.ndarray) -> np.ndarray:
    return rng.dirichlet(np.full(len(palette), 0.3)) @ palette * rng.normal(1, 0.05, 3)


def light_cluster(rng: np.random.Generator, cluster: PackedCluster) -> np.ndarray:
    """Float colours; what lies where the cluster has no part is arbitrary."""
    parts, normals, berry_px = cluster.parts, cluster.normals, cluster.berry_px
    count = parts.max() + 1
    green, dark = blend(rng, GREENS), blend(rng, DARKS)
    ripe = rng.random(count) < rng.choice([0, 0.05, 0.5, 1], p=[0.5, 0.08, 0.1, 0.32])
    tints = np.where(ripe[:, None], dark, green) * rng.normal(1, rng.uniform(0, 0.035), (count, 3))
    tints *= rng.normal(1, rng.uniform(0, 0.09), (count, 1))
    stalk = blend(rng, WOODS) if rng.random() < 0.4 else green * rng.uniform(0.8, 1.2) * (0.9, 1, 1.1)
    colours = np.vstack([tints, stalk, tints.mean(axis=0)]).astype(np.float32)[parts]

    lamp = np.array([rng.normal(0, 0.5), rng.normal(-0.5, 0.5), rng.uniform(0.3, 1.5)], np.float32)
    lamp /= np.linalg.norm(lamp)
    halfway = (lamp + np.array([0, 0, 1], np.float32)) / np.linalg.norm(
        lamp + np.array([0, 0, 1], np.float32)
    )
    solid = (parts != NOTHING).astype(np.float32)
    height = cluster.height * solid
    # What lies below its surroundings gets less light, the more so on the side away from the lamp.
    shift = np.array([[1, 0, -0.25 * berry_px * lamp[0]], [0, 1, -0.25 * berry_px * lamp[1]]])
    around, weight = (
        cv2.GaussianBlur(cv2.warpAffine(each, shift, parts.shape[::-1]), (0, 0), 0.3 * berry_px)
        for each in (height, solid)
    )
    sunk = np.clip(around / (weight + 1e-3) - height + 0.1, 0, 1.2) * weight
    relief = rng.choice([0, rng.uniform(0.1, 0.4), rng.uniform(0.4, 1)], p=[0.04, 0.2, 0.76])
    shade = 1 + relief * (
        rng.uniform(0.2, 0.9) * (np.maximum(normals @ lamp, 0) - 0.6)
        + rng.uniform(-0.25, 0.4) * (normals[..., 2] - 0.7)
        + rng.uniform(0, 0.07) * mottle(rng, parts.shape[::-1], (berry_px / 4,) * 2)
        + rng.uniform(0, 0.2) * mottle(rng, parts.shape[::-1], (berry_px * 5,) * 2)
    )
    if ripe.mean() > 0.9 and rng.random() < 0.5:
        # A ripe berry's waxy bloom is palest at the rim, rubs off in patches, and lets no light through.
        rubbed = np.maximum(mottle(rng, parts.shape[::-1], (berry_px / 2.5,) * 2) - rng.uniform(0.3, 1.5), 0)
        shade *= np.exp(rng.uniform(0, 1) * (0.7 - normals[..., 2]) - rubbed - rng.uniform(0, 3.5) * sunk)
    # Light that has passed through berries is warm, so crevices lose blue first.
    absorbed = (
        np.array([rng.uniform(1, 2), 1, rng.uniform(0.9, 1.2)], np.float32) * relief * rng.uniform(0.5, 2.6)
    )
    glint = np.maximum(normals @ halfway, 0) ** rng.uniform(8, 70) * (parts != STALK)
    lit = colours * shade[..., None] * np.exp(-sunk[..., None] * absorbed)
    return np.maximum(lit + (glint * relief * 110 * rng.random() ** 2.5)[..., None], 0).astype(np.float32)


def light_clods(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """Float colours of tilled soil: lumps as large as berries, but of no one size or shape."""
    lump_px, squash = rng.uniform(4, 16), rng.uniform(0.6, 1)
    height = np.zeros(size[::-1], np.float32)
    for finer in (1, 2, 4):
        lumps = np.abs(mottle(rng, size, (lump_px / finer, squash * lump_px / finer)))
        height += np.sqrt(lumps + 0.05) / finer ** rng.uniform(0.8, 2)
    across, down = np.gradient(height)
    slope = rng.normal(0, 0.1) * lump_px * across + rng.normal(0, 0.1) * lump_px * down
    shade = np.exp(rng.uniform(0.15, 0.8) * (height - height.mean() + slope))
    return (shade[..., None] * blend(rng, SOILS)).astype(np.float32)
