"""A row of vines, the row behind it and the ground, as flat layers at different depths."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ground_station.simulator.cluster import draw_cluster
from ground_station.simulator.foliage import Palette, draw_ground, draw_leaf, draw_wood, tinted

FRUIT_DEPTHS_M = (0.06, 0.0, -0.06)  # beyond the row's middle
FRUIT_ZONE_M = 0.19  # bunches' centres lie this far above and below the optical axis
CANOPY_M = (-1.3, 0.3)
BERRY_M = 0.0135
LEAF_M = 0.13
VINE_SPACING_M = 1.8
RUN_OUT = 1.5  # widths of view drawn beyond the fruit at each end of the row


class SceneLayer:
    """A flat sheet that faces the camera, drawn at the scale at which the camera sees it.

    Places are in metres: along the row (to the right in the image) and below the optical axis.
    """

    def __init__(
        self, depth_m: float, focal_px: float, along_m: tuple[float, float], below_m: tuple[float, float]
    ) -> None:
        self.depth_m = depth_m
        self.px_per_m = focal_px / depth_m
        self.along_m = along_m
        self.below_m = below_m
        width, height = self.to_px(np.array([along_m[1], below_m[1]])).astype(int) + 1
        self.pixels = np.zeros((height, width, 3), np.uint8)
        self.cover = np.zeros((height, width), np.uint8)
        self.labels: np.ndarray | None = None  # a bunch's index + 1, on layers that hold counted fruit

    def to_px(self, places_m: np.ndarray) -> np.ndarray:
        return (places_m - (self.along_m[0], self.below_m[0])) * self.px_per_m

    def stamp(self, centre_m: np.ndarray, pixels: np.ndarray, mask: np.ndarray, label: int = 0) -> None:
        corner = self.to_px(centre_m) - np.divide(mask.shape[::-1], 2)
        sheet, sprite = _overlap(self.cover.shape, mask.shape, corner)
        mask = mask[sprite]
        if mask.size:
            cv2.copyTo(pixels[sprite], mask, self.pixels[sheet])
            self.cover[sheet] |= mask
            if self.labels is not None:
                self.labels[sheet][mask > 0] = label

    def seen_from(
        self, along_m: float, shape: tuple[int, ...]
    ) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
        """The matching parts of a picture of this shape and of the sheet."""
        corner = np.divide(shape[1::-1], 2) - self.to_px(np.array([along_m, 0.0]))
        return _overlap(shape, self.cover.shape, corner)

    def repeats(self, along_m: float) -> list[float]:
        """With copies of the sheet laid end to end: the camera's place on the nearest three."""
        start_m, length_m = self.along_m[0], self.along_m[1] - self.along_m[0]
        return [start_m + (along_m - start_m) % length_m + copy * length_m for copy in (-1, 0, 1)]


def _overlap(
    base: tuple[int, ...], patch: tuple[int, ...], corner_px: np.ndarray
) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
    """Slices of two arrays, given their shapes, where the second lies on the first at (x, y)."""
    x, y = round(corner_px[0]), round(corner_px[1])
    left, top = max(x, 0), max(y, 0)
    right, bottom = max(min(x + patch[1], base[1]), left), max(min(y + patch[0], base[0]), top)
    return np.s_[top:bottom, left:right], np.s_[top - y : bottom - y, left - x : right - x]


@dataclass(frozen=True)
class Optics:
    frame_size: tuple[int, int]
    focal_px: float
    range_m: float  # along the optical axis, to the middle of the near row

    @property
    def view_width_m(self) -> float:
        return self.frame_size[0] * self.range_m / self.focal_px


@dataclass(frozen=True)
class Planting:
    bunches_per_m: float = 5.0
    spacing: float = 1.15  # the least distance between centres, in bunch sizes: below 1, bunches may overlap
    front_leaves_per_m: float = 6.0  # in front of the fruit zone
    gap_m: float = 0.0  # of missing vines in the middle of the row, through which the row behind shows


THINNED = Planting()
CROWDED = Planting(bunches_per_m=10.0, spacing=0.6, front_leaves_per_m=10.0)


@dataclass(frozen=True)
class DrawnBunch:
    """Where a bunch of the near row hangs, and its size."""

    along_m: float  # of the centre of its box
    below_m: float
    depth_m: float
    width_m: float
    length_m: float
    area_px: int  # with nothing in front of it


@dataclass(frozen=True)
class PlannedBunch:
    """A bunch to hang at a set place."""

    along_m: float
    below_m: float
    layer: int  # of FRUIT_DEPTHS_M
    looseness: float
    size_berries: tuple[float, float]


class RowScene:
    """The near row bears fruit from 0 to `length_m`: `planned`, if given. `layers` run far to near."""

    def __init__(
        self,
        rng: np.random.Generator,
        optics: Optics,
        palette: Palette,
        planting: Planting,
        length_m: float,
        *,
        planned: list[PlannedBunch] | None = None,
        setting: list[SceneLayer] | None = None,  # another row's, which saves drawing it
    ) -> None:
        self._rng, self._optics, self._palette, self._length_m = rng, optics, palette, length_m
        self.bunches: list[DrawnBunch] = []
        near_m = optics.range_m
        behind_m = near_m * rng.uniform(1.7, 2.4)
        backdrop = (
            setting[:-1]
            if setting
            else [
                self._ground(1.3 * behind_m),
                self._row_behind(behind_m),
                self._canopy(self._layer(near_m + 0.13, (CANOPY_M[0] - 0.1, np.inf)), 0.0, 1.0),
            ]
        )
        self.layers = [
            *backdrop,
            *self._fruit(planting, planned),
            self._front_leaves(near_m - 0.13, planting.front_leaves_per_m),
            setting[-1] if setting else self._hanging_shoots(near_m - min(0.4, 0.35 * near_m)),
        ]
        self.setting = [*backdrop, self.layers[-1]]  # the layers that do not depend on the fruit
        for layer in self.layers[2:]:
            start, end = (
                layer.to_px(np.array([(length_m + side * planting.gap_m) / 2, 0])) for side in (-1, 1)
            )
            layer.cover[:, max(round(start[0]), 0) : round(end[0])] = 0

    def _layer(self, depth_m: float, below_m: tuple[float, float]) -> SceneLayer:
        optics = self._optics
        half_width_m, half_height_m = 0.58 * np.array(optics.frame_size) * depth_m / optics.focal_px
        margin_m = (RUN_OUT - 0.5) * optics.view_width_m + half_width_m
        seen_m = (max(below_m[0], -half_height_m), min(below_m[1], half_height_m))
        return SceneLayer(depth_m, optics.focal_px, (-margin_m, self._length_m + margin_m), seen_m)

    def _scatter(self, layer: SceneLayer, per_m: float, below_m: tuple[float, float]) -> np.ndarray:
        count = round(per_m * (layer.along_m[1] - layer.along_m[0]))
        low, high = np.transpose([layer.along_m, below_m])
        return self._rng.uniform(low, high, (count, 2))

    def _leaves(self, layer: SceneLayer, places_m: np.ndarray, light: np.ndarray) -> None:
        rng = self._rng
        shapes = [draw_leaf(rng, LEAF_M * layer.px_per_m * rng.uniform(0.6, 1.3)) for _ in range(40)]
        mix = rng.random((len(places_m), 1))
        tints = (mix * self._palette.leaves[0] + (1 - mix) * self._palette.leaves[1]) * light[:, None]
        tints *= rng.normal(1, 0.03, tints.shape)
        for place, tint, shape in zip(places_m, tints, rng.integers(40, size=len(tints)), strict=True):
            layer.stamp(place, tinted(shapes[shape].shading, tint), shapes[shape].mask)

    def _wood(
        self, layer: SceneLayer, ends_m: list[tuple[float, float]], thick_m: float, bgr: np.ndarray
    ) -> None:
        steps = int(math.dist(ends_m[0], ends_m[1]) / 0.15) + 2
        path_m = np.linspace(ends_m[0], ends_m[1], steps) + self._rng.normal(0, 0.008, (steps, 2))
        draw_wood(self._rng, layer.pixels, layer.cover, layer.to_px(path_m), thick_m * layer.px_per_m, bgr)

    def _ground(self, depth_m: float) -> SceneLayer:
        layer = self._layer(depth_m, (-np.inf, np.inf))
        height, width = layer.cover.shape
        layer.pixels = draw_ground(self._rng, (width, height), 0.03 * layer.px_per_m, self._palette.ground)
        layer.cover[:] = 255
        return layer

    def _canopy(self, layer: SceneLayer, fruit_zone_m: float, light: float) -> SceneLayer:
        """Leaves that grow brighter towards the camera, with canes, a cordon and trunks."""
        rng, palette = self._rng, self._palette
        top_m, bottom_m = max(fruit_zone_m + CANOPY_M[0], layer.below_m[0]), fruit_zone_m + CANOPY_M[1]
        for per_m2, dimmest, brightest in ((150, 0.15, 0.45), (110, 0.4, 0.8), (45, 0.7, 1.1)):
            places_m = self._scatter(
                layer, per_m2 * max(bottom_m - top_m, 0), (min(top_m, bottom_m), bottom_m)
            )
            self._leaves(layer, places_m, light * np.sort(rng.uniform(dimmest, brightest, len(places_m))))
            for along_m, below_m in self._scatter(layer, 1.5, (bottom_m - 0.3, bottom_m - 0.1)):
                tip_m = (along_m + rng.normal(0, 0.25), below_m - rng.uniform(0.4, 1.1))
                self._wood(layer, [(along_m, below_m), tip_m], 0.01, light * brightest * palette.cane)
        cordon_m = bottom_m - 0.1
        for along_m in np.arange(layer.along_m[0] - rng.random(), layer.along_m[1], VINE_SPACING_M):
            foot_m = (along_m + rng.normal(0, 0.07), cordon_m + 1.1)
            self._wood(layer, [(along_m, cordon_m), foot_m], 0.075, 0.8 * light * palette.bark)
            arm_m = [(along_m - 0.7, cordon_m + rng.normal(0, 0.03)), (along_m + 0.7, cordon_m)]
            self._wood(layer, arm_m, 0.04, light * palette.bark)
        return layer

    def _cluster(
        self, layer: SceneLayer, light: float, like: PlannedBunch | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = self._rng
        width = rng.uniform(5.2, 8.2)
        blue, green, red = self._palette.berry * light * rng.uniform(0.85, 1.1)
        cluster = draw_cluster(
            rng,
            like.looseness if like else rng.uniform(0, 0.55),
            BERRY_M * layer.px_per_m,
            size_berries=like.size_berries if like else (width, width * rng.uniform(1.35, 1.95)),
            bgr=(blue, green, red),
        )
        # Gaps in a hanging bunch show its own shaded far side, unless its looseness is meant to be measured.
        gaps = cv2.cvtColor(255 - cluster.alpha, cv2.COLOR_GRAY2BGR)
        pixels = cv2.add(cluster.pixels, tinted(gaps, 0.25 * np.array([blue, green, red])))
        mask = (cluster.berry_mask if like else cluster.outline_mask).astype(np.uint8) * 255
        x, y, width, height = cv2.boundingRect(mask)
        return pixels[y : y + height, x : x + width], mask[y : y + height, x : x + width]

    def _row_behind(self, depth_m: float) -> SceneLayer:
        """Its fruit shows just under the near canopy, where a detector can mistake it."""
        fruit_zone_m = (CANOPY_M[1] + 0.11) * depth_m / self._optics.range_m
        light = self._palette.light_behind
        layer = self._layer(depth_m, (fruit_zone_m + CANOPY_M[0] - 0.1, np.inf))
        self._canopy(layer, fruit_zone_m, light)
        clusters = [self._cluster(layer, light) for _ in range(12)]
        for place_m in self._scatter(layer, 3.5, (fruit_zone_m - FRUIT_ZONE_M, fruit_zone_m + FRUIT_ZONE_M)):
            layer.stamp(place_m, *clusters[self._rng.integers(len(clusters))])
        return layer

    def _fruit(self, planting: Planting, planned: list[PlannedBunch] | None) -> list[SceneLayer]:
        zone_m = (-FRUIT_ZONE_M - 0.15, FRUIT_ZONE_M + 0.15)
        layers = [self._layer(self._optics.range_m + offset_m, zone_m) for offset_m in FRUIT_DEPTHS_M]
        for layer in layers:
            layer.labels = np.zeros(layer.cover.shape, np.uint16)
        if planned is None:
            self._scatter_fruit(layers, planting)
        for bunch in planned or ():
            layer = layers[bunch.layer]
            self._hang(layer, np.array([bunch.along_m, bunch.below_m]), *self._cluster(layer, 1.0, bunch))
        return layers

    def _hang(self, layer: SceneLayer, place_m: np.ndarray, pixels: np.ndarray, mask: np.ndarray) -> None:
        along_m, below_m = place_m.tolist()
        width_m, length_m = np.divide(mask.shape[::-1], layer.px_per_m).tolist()
        self.bunches.append(
            DrawnBunch(along_m, below_m, layer.depth_m, width_m, length_m, cv2.countNonZero(mask))
        )
        layer.stamp(place_m, pixels, mask, len(self.bunches))

    def _scatter_fruit(self, layers: list[SceneLayer], planting: Planting) -> None:
        rng, hung_m = self._rng, np.empty((0, 4))
        for _ in range(max(1, round(planting.bunches_per_m * self._length_m))):
            layer = layers[rng.integers(len(layers))]
            pixels, mask = self._cluster(layer, 1.0)
            size_m = np.divide(mask.shape[::-1], layer.px_per_m)
            places_m = rng.uniform((0, -FRUIT_ZONE_M), (self._length_m, FRUIT_ZONE_M), (20, 1, 2))
            apart = np.abs(places_m - hung_m[:, :2]) / ((size_m + hung_m[:, 2:]) / 2)
            free = places_m[(apart.max(axis=2) >= planting.spacing).all(axis=1), 0]
            if planting.gap_m:
                free = free[np.abs(2 * free[:, 0] - self._length_m) > planting.gap_m + size_m[0]]
            if len(free):
                self._hang(layer, free[0], pixels, mask)
                hung_m = np.vstack([hung_m, [*free[0], *size_m]])

    def _front_leaves(self, depth_m: float, per_m: float) -> SceneLayer:
        """Seen head on, no leaf is centred on a bunch. Seen from the side, one may hide it."""
        layer = self._layer(depth_m, (CANOPY_M[0] - 0.1, CANOPY_M[1] + 0.1))
        places_m = np.vstack(
            [self._scatter(layer, per_m, (-0.3, 0.3)), self._scatter(layer, 20, (CANOPY_M[0], -0.3))]
        )
        fruit_m = np.array([(bunch.along_m, bunch.below_m) for bunch in self.bunches]).reshape(-1, 2)
        places_m = places_m[(np.linalg.norm(places_m[:, None] - fruit_m, axis=2) > 0.075).all(axis=1)]
        self._leaves(layer, places_m, self._rng.uniform(0.85, 1.25, len(places_m)))
        return layer

    def _hanging_shoots(self, depth_m: float) -> SceneLayer:
        """Close to the camera, so they sweep across the fruit and hide it for a moment."""
        rng = self._rng
        layer = self._layer(depth_m, (-0.9, 0.35))
        places_m = [np.empty((0, 2))]
        for along_m, tip_m in self._scatter(layer, 0.2, (-0.1, 0.2)):
            ends_m = [(along_m + rng.normal(0, 0.2), -0.9), (along_m, tip_m)]
            self._wood(layer, ends_m, 0.007, self._palette.cane)
            places_m.append(np.linspace(ends_m[0], ends_m[1], 8) + rng.normal(0, 0.025, (8, 2)))
        leaves_m = np.vstack(places_m)
        self._leaves(layer, leaves_m, rng.uniform(0.9, 1.3, len(leaves_m)))
        return layer
