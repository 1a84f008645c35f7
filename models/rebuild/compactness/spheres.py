"""Rendering clusters of known packing: spheres pushed into an envelope on a branched rachis, in any light."""

from dataclasses import dataclass

import cv2
import numpy as np

from ground_station.simulator import mottle

# The share of the envelope that berries fill at each OIV 204 class. Spheres jam at 0.64, then deform.
RATINGS, FILLS = (1, 3, 5, 7, 9), (0.04, 0.15, 0.31, 0.52, 0.78)
MAX_BERRIES = 230
VISIBLE_SHARE, COUNTED_SHARE = 0.25, 0.5  # of a berry must show for it to be marked, and to be counted
NOTHING, STALK = -1, -2

# Blue, green, red.
GREENS = np.array([(70, 150, 115), (120, 185, 160), (55, 165, 165), (60, 115, 75), (125, 170, 125)])
DARKS = np.array([(95, 65, 70), (205, 150, 120), (45, 35, 45), (80, 65, 125), (120, 45, 85), (110, 85, 65)])
WOODS = np.array([(70, 100, 150), (60, 70, 95), (140, 130, 210), (80, 160, 140), (120, 150, 190)])
SOILS = np.array([(125, 135, 160), (70, 95, 150), (130, 130, 130), (60, 65, 75), (150, 185, 205)])


@dataclass(frozen=True)
class PackedCluster:
    """A cluster's surface as the camera sees it, before it is lit."""

    rating: float
    berry_px: float
    parts: np.ndarray  # a berry's index, STALK or NOTHING
    height: np.ndarray  # towards the camera, in berry diameters
    normals: np.ndarray  # rows × columns × (x, y, z)
    visible: np.ndarray  # for each visible berry, the middle (x, y) of what shows, and its share of the whole


def pack_cluster(rng: np.random.Generator, rating: float, berry_px: float) -> PackedCluster:
    centres, diameters, stalks = _grow(rng, rating)
    corner = centres[:, :2].min(axis=0) - (1, 2)
    width, height = np.ceil((centres[:, :2].max(axis=0) + 1 - corner) * berry_px).astype(int)
    parts = np.full((height, width), NOTHING, np.int16)
    heights = np.full((height, width), -99, np.float32)
    normals = np.zeros((height, width, 3), np.float32)
    for start, end, thickness in sorted(stalks, key=lambda stalk: stalk[0][2] + stalk[1][2]):
        first, last = [np.rint((each[:2] - corner) * berry_px).astype(int).tolist() for each in (start, end)]
        cv2.line(heights, first, last, float(start[2] + end[2]) / 2, max(1, round(thickness * berry_px)))
    parts[heights > -99], normals[..., 2] = STALK, 1

    oval = rng.uniform(1, 1.4 if rating < 3 else 1.15) ** 0.5  # young berries are long
    for index, ((x, y), z, diameter) in enumerate(
        zip((centres[:, :2] - corner) * berry_px, centres[:, 2], diameters, strict=True)
    ):
        radius = diameter * berry_px / 2
        rows, columns = (np.arange(int(at - 1.1 * radius), int(at + 1.1 * radius) + 2) for at in (y, x))
        across, down = np.meshgrid((columns - x) * oval / radius, (rows - y) / oval / radius)
        towards = np.sqrt(np.maximum(1 - across**2 - down**2, 0))
        window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        surface = z + towards * diameter / 2
        shows = (towards > 0) & (surface > heights[window])
        heights[window][shows], parts[window][shows] = surface[shows], index
        normals[window][shows] = np.dstack([across, down, towards])[shows]

    rows, columns = np.nonzero(parts >= 0)
    areas, xs, ys = (np.bincount(parts[rows, columns], each, len(centres)) for each in (None, columns, rows))
    shares = areas / (np.pi * (diameters * berry_px / 2) ** 2)
    shown = shares > VISIBLE_SHARE
    visible = np.column_stack([xs[shown] / areas[shown], ys[shown] / areas[shown], shares[shown]])
    return PackedCluster(rating, berry_px, parts, heights, normals, visible)


def _grow(
    rng: np.random.Generator, rating: float
) -> tuple[np.ndarray, np.ndarray, list[tuple[np.ndarray, np.ndarray, float]]]:
    """Berry centres, berry diameters, and stalks as (start, end, thickness), all in mean diameters."""
    fill = float(np.interp(rating, RATINGS, FILLS))
    length = rng.uniform(6, 13) * (0.5 / fill) ** 0.33
    along = np.linspace(0, 1, 40)
    profile = np.interp(along, [0, rng.uniform(0.12, 0.3), 0.6, 1], [0.5, 1, rng.uniform(0.55, 1), 0.4])
    radii = profile * length * rng.uniform(0.19, 0.36)
    count = np.pi * np.mean(radii**2) * length * fill / (np.pi / 6)
    shrunk = min(1, MAX_BERRIES / count) ** (1 / 3)
    length, radii, count = length * shrunk, radii * shrunk, max(12, round(count * shrunk**3))

    levels = rng.choice(along, count, p=radii**2 / np.sum(radii**2))
    reach = np.sqrt(rng.random(count)) * np.interp(levels, along, radii)
    turn = rng.uniform(0, 2 * np.pi, count)
    centres = np.column_stack([reach * np.cos(turn), levels * length, reach * np.sin(turn)]).astype(
        np.float32
    )
    hubs = centres[: max(3, count // 6)] * np.array([0.7, 1, 0.7], np.float32)
    hub = np.linalg.norm(centres[:, None] - hubs, axis=2).argmin(axis=1)
    centres += (hubs[hub] - centres) * rng.uniform(0, 0.35) * (rating < 5)
    diameters = np.clip(rng.normal(1, rng.uniform(0.04, 0.13), count), 0.55, 1.25)
    touching = ((diameters[:, None] + diameters) / 2).astype(np.float32)
    for _ in range(24):
        squares = np.sum(centres**2, axis=1)
        apart = np.sqrt(np.maximum(squares[:, None] + squares - 2 * centres @ centres.T, 1e-4))
        push = 0.4 * np.maximum(touching - apart, 0) / apart
        centres += push.sum(axis=1, keepdims=True) * centres - push @ centres
        room = np.maximum(np.interp(centres[:, 1] / length, along, radii) - 0.35, 0.3)
        centres[:, ::2] *= np.minimum(1, room / np.hypot(centres[:, 0], centres[:, 2]))[:, None] ** 0.6
        centres[:, 1] = np.clip(centres[:, 1], -0.3, length + 0.3)

    axis = np.column_stack([np.zeros(8), np.linspace(-1.8, length - 0.5, 8), np.zeros(8)])
    forks = hubs * (0, 1, 0) - (0, 0.6, 0)
    bend = rng.normal(0, 0.15) / length
    for points in (centres, hubs, axis, forks):
        points[:, 0] += bend * points[:, 1] ** 2
    thick = rng.uniform(0.09, 0.16) * (0.5 / fill) ** 0.22
    stalks = [(axis[at], axis[at + 1], thick * (2.8 - 0.2 * at)) for at in range(7)]
    stalks += [(fork, end, 1.4 * thick) for fork, end in zip(forks, hubs, strict=True)]
    stalks += [(hubs[at], centre, thick) for at, centre in zip(hub, centres, strict=True)]
    return centres, diameters, stalks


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
