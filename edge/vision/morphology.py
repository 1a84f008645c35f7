"""Binary morphology. Masks are bytes, 0 or 1."""

from functools import cache

import cv2
import numpy as np


@cache
def disc(radius: int) -> np.ndarray:
    """A round structuring element."""
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """The mask with all that it encloses."""
    flooded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(flooded, None, (0, 0), 2)
    return (flooded[1:-1, 1:-1] != 2).view(np.uint8)


def largest_piece(mask: np.ndarray) -> np.ndarray:
    """The largest connected component."""
    count, pieces = cv2.connectedComponents(mask)
    if count <= 2:
        return mask
    return (pieces == 1 + np.bincount(pieces[mask.view(bool)])[1:].argmax()).view(np.uint8)


def convex_hull(mask: np.ndarray) -> np.ndarray:
    """The filled convex hull of all the mask's pieces."""
    hull = np.zeros(mask.shape, np.uint8)
    if contours := cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(contours)), 1)
    return hull
