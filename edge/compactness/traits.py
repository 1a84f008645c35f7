"""A bunch's measures and the rating's features, from its berry maps."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edge.compactness.berries import BerryMaps
from edge.compactness.closure import BunchOutline, colours_of
from edge.compactness.shape import ClusterMask, Shape, shape_features
from edge.vision import convex_hull, disc

SKIN_SAMPLES = 250


class Texture(NamedTuple):
    """Features beyond the paper's, which tell tight bunches apart: those show neither holes nor rachis."""

    packing: float
    openness: float  # the root of what closure lacks
    stalkiness: float  # the root of the rachis's share of the outline
    crowding: float  # visible berries for each berry's area of the outline
    log_area: float  # in berry areas
    edginess: float  # the outline's edge, in berry diameters, for each berry's area
    crevices: float  # the share of the fruit that is much darker than its surroundings
    contrast: float


NAMED_FEATURES = (*Shape._fields, *Texture._fields)


@dataclass(frozen=True)
class Traits:
    """What is measured of one bunch."""

    area_px: float  # of grape and rachis, in the photo's pixels
    closure: float
    berries: int  # of which half or more shows
    glimpsed: int  # berries of which any part shows
    berry_px: float
    sharpness: float  # how surely single berries show, from 0 to 1
    hidden_share: float
    cover_share: float  # the part of that in which a leaf or a cane shows; the rest may be gaps
    overlap_share: float
    skin_colour: str
    green_share: float
    features: tuple[float, ...] = ()  # those named above, then the berries' appearance; if it may be rated


def read_traits(maps: BerryMaps, body: BunchOutline, on_board: bool = False) -> Traits:
    grape, outline = body.cluster.grape, body.outline
    hull = convex_hull(maps.grape)
    whole = hull | maps.cover & cv2.dilate(hull, disc(3))
    shown = cv2.subtract((outline | cv2.dilate(maps.grape - grape, disc(1))) & whole, maps.cover)
    rim = cv2.dilate(outline, disc(2)) - outline
    skin = colours_of(maps.pixels, body.opened, SKIN_SAMPLES)
    blue, green, red = np.sort(skin, axis=0)[len(skin) // 2].astype(int).tolist()
    return Traits(
        area_px=cv2.countNonZero(grape | body.cluster.rachis) / maps.zoom**2,
        closure=body.closure,
        berries=round(maps.number),
        glimpsed=body.glimpsed,
        berry_px=maps.berry_px / maps.zoom,
        sharpness=body.sharpness,
        hidden_share=0.0 if on_board else 1 - cv2.countNonZero(shown) / cv2.countNonZero(whole),
        cover_share=0.0 if on_board else cv2.mean(maps.cover, whole)[0],
        overlap_share=cv2.mean(cv2.dilate(maps.neighbours, disc(2)), rim)[0],
        skin_colour=f"#{red:02x}{green:02x}{blue:02x}",
        green_share=int(np.count_nonzero(skin[:, 1] > np.maximum(1.08 * skin[:, 0], 0.85 * skin[:, 2])))
        / len(skin),
    )


def read_features(maps: BerryMaps, body: BunchOutline, shaped: ClusterMask) -> tuple[float, ...]:
    """The rating's inputs: shape, texture and appearance. The paper's are taken from `shaped`."""
    grape_px, outline_px = cv2.countNonZero(body.cluster.grape), cv2.countNonZero(body.outline)
    one_berry = math.pi * maps.berry_px**2 / 4
    shape = shape_features(shaped)
    texture = Texture(
        maps.packing,
        math.sqrt(1 - body.closure),
        math.sqrt(cv2.countNonZero(body.cluster.rachis & body.outline) / outline_px),
        maps.number * grape_px / cv2.countNonZero(maps.grape) * one_berry / outline_px,
        math.log(outline_px / one_berry),
        math.log(math.sqrt(shape.CSFGrape / grape_px) * maps.berry_px),
        *_relief(maps, cv2.erode(body.cluster.grape, disc(1))),
    )
    return *shape, *texture, *maps.appearance.tolist()


def _relief(maps: BerryMaps, inner: np.ndarray) -> tuple[float, float]:
    """The `crevices` and `contrast` features, from log brightness less its local mean."""
    logs = cv2.log(cv2.extractChannel(maps.pixels, 1) + np.float32(10))
    window = (2 * round(maps.berry_px) + 1,) * 2
    weights = inner.astype(np.float32)
    relief = logs - cv2.blur(logs * weights, window) / (cv2.blur(weights, window) + 1e-4)
    contrast = cv2.mean(np.abs(relief), inner)[0]
    return cv2.mean((relief < -0.25).view(np.uint8), inner)[0] ** 0.5, math.log(contrast + 0.01)
