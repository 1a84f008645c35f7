"""The paper's rules for which grape and rachis pixels make up a cluster. Masks are bytes, 0 or 1."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.vision import disc

OPENING_RADIUS = 0.04  # of a berry's diameter: the paper's 2 px, where its rig gives a berry about 50


@dataclass(frozen=True)
class ClusterMask:
    grape: np.ndarray
    rachis: np.ndarray


def cluster_mask(grape: np.ndarray, rachis: np.ndarray, berry_px: float, bridge_px: int = 0) -> ClusterMask:
    """Pieces up to twice `bridge_px` apart count as connected, since small photos do not show pedicels."""
    if radius := round(OPENING_RADIUS * berry_px):
        grape, rachis = (cv2.morphologyEx(each, cv2.MORPH_OPEN, disc(radius)) for each in (grape, rachis))
    largest = largest_piece(cv2.dilate(grape | rachis, disc(bridge_px)))
    grape, rachis = grape & largest, rachis & largest
    if cv2.countNonZero(rachis) and cv2.countNonZero(outer := cv2.subtract(rachis, convex_hull(grape))):
        rachis -= cv2.subtract(outer, _links(grape, rachis))
    return ClusterMask(grape, rachis)


def largest_piece(mask: np.ndarray) -> np.ndarray:
    count, pieces = cv2.connectedComponents(mask)
    if count <= 2:
        return mask
    return (pieces == 1 + np.bincount(pieces[mask.view(bool)])[1:].argmax()).view(np.uint8)


def convex_hull(mask: np.ndarray) -> np.ndarray:
    hull = np.zeros(mask.shape, np.uint8)
    if contours := cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(contours)), 1)
    return hull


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
