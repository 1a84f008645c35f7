"""The paper's cluster mask, and its 14 features of shape. Masks are bytes, 0 or 1.

All the features are ratios, so distance and resolution drop out.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edge.vision import convex_hull, disc, fill_holes, largest_piece

OPENING_RADIUS = 0.04  # of a berry's diameter: the paper's 2 px, where its rig gives a berry about 50

WIDTH_LEVELS, WIDTH_BAND = (0.25, 0.5, 0.75), 0.05  # of the length, from the top


@dataclass(frozen=True)
class ClusterMask:
    """The grape and rachis pixels of one cluster."""

    grape: np.ndarray
    rachis: np.ndarray


def cluster_mask(grape: np.ndarray, rachis: np.ndarray, berry_px: float, bridge_px: int = 0) -> ClusterMask:
    """Open both masks, keep the largest piece, and drop rachis outside the hull that links no grapes.

    Pieces up to twice `bridge_px` apart count as connected, since small photos do not show pedicels.
    """
    if radius := round(OPENING_RADIUS * berry_px):
        grape, rachis = (cv2.morphologyEx(each, cv2.MORPH_OPEN, disc(radius)) for each in (grape, rachis))
    largest = largest_piece(cv2.dilate(grape | rachis, disc(bridge_px)))
    grape, rachis = grape & largest, rachis & largest
    if cv2.countNonZero(rachis) and cv2.countNonZero(outer := cv2.subtract(rachis, convex_hull(grape))):
        rachis -= cv2.subtract(outer, _links(grape, rachis))
    return ClusterMask(grape, rachis)


def _links(grape: np.ndarray, rachis: np.ndarray) -> np.ndarray:
    """The pieces of rachis that touch two or more pieces of grape."""
    stalks: np.ndarray
    count, stalks = cv2.connectedComponents(rachis)
    beside: np.ndarray = cv2.dilate(
        cv2.connectedComponents(grape)[1].astype(np.uint16), np.ones((3, 3), np.uint8)
    )
    contacts = np.flatnonzero(rachis & (beside > 0))
    pairs = np.unique(stalks.take(contacts).astype(np.int64) << 16 | beside.take(contacts))
    return (np.bincount(pairs >> 16, minlength=count) >= 2).view(np.uint8)[stalks.astype(np.intp)]


class Shape(NamedTuple):
    """Thirteen of the features. The last, R_AoM, depends on the other clusters: see rating.py."""

    AH: float  # holes, of the convex hull
    AB: float  # berries, of the convex hull
    AR: float  # rachis, of the convex hull
    W25: float  # widths, in lengths
    W50: float
    W75: float
    RatioRG: float
    RDGrape: float
    CSFGrape: float
    AS: float
    RatioW75_W25: float
    RR_in: float  # of the rachis; both are zero where there is none
    RR_out: float


def shape_features(cluster: ClusterMask) -> Shape:
    body = cluster.grape | cluster.rachis
    edge = np.concatenate(cv2.findContours(body, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])
    grape, rachis = cv2.countNonZero(cluster.grape), cv2.countNonZero(cluster.rachis)
    hull = cv2.countNonZero(cv2.fillConvexPoly(body.copy(), cv2.convexHull(edge), 1))
    widths = upright_widths(body, edge[:, 0])
    w25, w50, w75 = (_mean_around(widths, level) for level in WIDTH_LEVELS)
    shape_factor = perimeter(cluster.grape) ** 2 / grape
    enclosed = rachis and cv2.countNonZero(cluster.rachis & fill_holes(cluster.grape))
    return Shape(
        AH=1 - (grape + rachis) / hull,
        AB=grape / hull,
        AR=rachis / hull,
        W25=w25,
        W50=w50,
        W75=w75,
        RatioRG=rachis / grape,
        RDGrape=4 * math.pi / shape_factor,
        CSFGrape=shape_factor,
        AS=max(widths),
        RatioW75_W25=w75 / max(w25, 1 / len(widths)),
        RR_in=enclosed / max(rachis, 1),
        RR_out=(rachis - enclosed) / max(rachis, 1),
    )


def upright_widths(body: np.ndarray, edge: np.ndarray) -> list[float]:
    """The width, in lengths, at each pixel's step down the longest axis. The heavier end is the top."""
    moments = cv2.moments(body)
    turn = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    cos, sin = math.cos(turn), math.sin(turn)
    along, across = np.array([[cos, sin], [-sin, cos]]) @ edge.T
    steps = (along - (along.min() - 0.5)).astype(np.intp)
    length = int(steps.max()) + 1
    reaches = np.full((2, length), -np.inf)
    np.maximum.at(reaches[0], steps, across)
    np.maximum.at(reaches[1], steps, -across)
    # A slanted edge's pixels can lie more than a step apart, so each also stands for the next step.
    reaches[:, 1:] = np.maximum(reaches[:, 1:], reaches[:, :-1])
    widths = (np.maximum(reaches[0] + reaches[1] + 1, 0) / length).tolist()
    return widths if sum(widths[: length // 2]) >= sum(widths[length - length // 2 :]) else widths[::-1]


def _mean_around(widths: list[float], level: float) -> float:
    middle, reach = level * len(widths) - 0.5, max(WIDTH_BAND * len(widths), 0.5) + 1e-9
    band = widths[max(math.ceil(middle - reach), 0) : math.floor(middle + reach) + 1]
    return sum(band) / len(band)


def perimeter(mask: np.ndarray) -> float:
    """Crofton's estimate of the perimeter, from four directions. A count of edge pixels varies with angle."""
    padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    straight = np.count_nonzero(padded[1:] != padded[:-1]) + np.count_nonzero(padded[:, 1:] != padded[:, :-1])
    slanted = np.count_nonzero(padded[1:, 1:] != padded[:-1, :-1])
    slanted += np.count_nonzero(padded[1:, :-1] != padded[:-1, 1:])
    return math.pi / 8 * float(straight + slanted / math.sqrt(2))
