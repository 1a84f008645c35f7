"""Where a 24-patch ColorChecker could lie: homographies from the chart to groups of flat squares in a photo.

Chart coordinates count patches from dark skin, across and then down.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from edge.images import Image

COLUMNS, ROWS = 6, 4
PATCH_CENTRES = np.array([(column, row) for row in range(ROWS) for column in range(COLUMNS)], np.float32)
GREYS = slice(18, 24)

MIN_AREA_PX = 16
MIN_FILL = 0.82  # of the tightest rectangle; an ellipse fills 0.785
MAX_ASPECT = 2.2
MIN_GROUP = 5
MAX_SQUARES = 1500
MAX_GROUPS = 4
_LOG = (55 * np.log(np.arange(256) / 6 + 1)).astype(np.uint8)  # so that an edge counts alike in dim light
FLAT_RANGE = 9

MIN_ON_GRID = 6
MAX_OFF_GRID = 0.22  # in patches
MAX_SPAN = 8  # in patches; a longer grid is a crate's or a tiled floor's
DETECTOR_PATCH_PX = 22
# The four turns, and the same in a mirror.
_TURNS = [
    np.array(each) * [[x], [y]] for each in (np.eye(2), np.eye(2)[::-1]) for x in (1, -1) for y in (1, -1)
]


def _reference_colours() -> np.ndarray:
    detector = cv2.mcc.CCheckerDetector.create()
    detector.setColorChartType(cv2.mcc.MCC24)
    return detector.getRefColors().reshape(-1, 3).astype(np.float32)


REFERENCE = _reference_colours()  # sRGB from 0 to 255, in BGR order


def rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float32)


def project(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points.reshape(-1, 1, 2), homography).reshape(points.shape)


def square_groups(image: Image) -> list[np.ndarray]:
    """Groups of neighbouring flat squares of one size, largest first. Each is n × 4 corners × (x, y)."""
    squares = _flat_squares(image)
    centres = squares.mean(axis=1)
    sides = side_lengths(squares)
    gaps = np.hypot(*(each[:, None] - each for each in centres.T))
    smaller, larger = np.minimum.outer(sides, sides), np.maximum.outer(sides, sides)
    neighbours = (gaps < 2.4 * smaller) & (larger < 1.35 * smaller)
    groups = np.arange(len(squares))
    while len(groups):
        previous, groups = groups, np.where(neighbours, groups, len(groups)).min(axis=1)
        groups = groups[groups]
        if np.array_equal(previous, groups):
            break
    sizes = np.bincount(groups)
    return [squares[groups == each] for each in np.argsort(-sizes)[:MAX_GROUPS] if sizes[each] >= MIN_GROUP]


def side_lengths(squares: np.ndarray) -> np.ndarray:
    """Each square's side, with the pixel at either end that the test for flatness takes off."""
    return np.linalg.norm(squares[:, 0] - squares[:, 2], axis=1) / np.sqrt(2) + 2


def _flat_squares(image: Image) -> np.ndarray:
    blue, green, red = cv2.split(image)
    brightness = cv2.LUT(cv2.medianBlur(cv2.max(cv2.max(blue, green), red), 3), _LOG)
    flat = cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) <= FLAT_RANGE
    regions = cv2.morphologyEx(flat.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    squares = []
    for contour in cv2.findContours(regions, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        area = -cv2.contourArea(contour, oriented=True)  # holes run the other way round
        if area >= MIN_AREA_PX:
            box = cv2.minAreaRect(contour)
            short, long = sorted(box[1])
            if area > MIN_FILL * short * long and long < MAX_ASPECT * short:
                squares.append((area, cv2.boxPoints(box)))
    largest = sorted(squares, key=lambda each: -each[0])[:MAX_SQUARES]
    return np.array([corners for _, corners in largest], np.float32).reshape(-1, 4, 2)


def grids_through(squares: np.ndarray) -> list[np.ndarray]:
    """Every turn and shift of the chart that keeps the squares on its patches."""
    fit = _fit_grid(squares)
    if fit is None:
        return []
    homography, cells = fit
    grids = []
    for turn in _TURNS:
        turned = cells @ turn
        first, last = turned.min(axis=0), turned.max(axis=0) - (COLUMNS - 1, ROWS - 1)
        if (last - first).max() > 1:  # one row of strays is allowed for
            continue
        for x in range(int(min(first[0], last[0])), int(max(first[0], last[0])) + 1):
            for y in range(int(min(first[1], last[1])), int(max(first[1], last[1])) + 1):
                grids.append(homography @ np.block([[turn, turn @ [[x], [y]]], [np.zeros(2), 1]]))
    return grids


def _fit_grid(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    centres = squares.mean(axis=1)
    seed = np.linalg.norm(centres - np.median(centres, axis=0), axis=1).argmin()
    edges = squares[seed, [1, 3]] - squares[seed, 0]
    offsets = (centres[:, None] - centres).reshape(-1, 2)
    steps = list(_steps_along(edges, offsets))
    if len(steps) < 2:
        return None
    homography = np.vstack([np.column_stack([*steps, centres[seed]]), (0, 0, 1)])
    for reach in 2, MAX_SPAN, MAX_SPAN:  # outwards, as perspective is learnt
        places = project(centres, np.linalg.pinv(homography))
        cells = places.round()
        on_grid = (np.abs(places - cells).max(axis=1) < MAX_OFF_GRID) & (np.abs(cells).max(axis=1) <= reach)
        if on_grid.sum() >= MIN_ON_GRID and np.ptp(cells[on_grid], axis=0).min() >= 2:
            refitted = cv2.findHomography(cells[on_grid], centres[on_grid])[0]
            homography = homography if refitted is None else refitted
    return (homography, cells[on_grid]) if on_grid.sum() >= MIN_ON_GRID else None


def _steps_along(edges: np.ndarray, offsets: np.ndarray) -> Iterator[np.ndarray]:
    lengths = np.linalg.norm(offsets, axis=1)
    for edge in edges:
        side = np.linalg.norm(edge)
        aligned = offsets @ edge > 0.94 * side * lengths
        near = aligned & (lengths < 2.2 * side + 4)
        if near.any():
            yield np.median(offsets[near & (lengths < 1.4 * lengths[near].min())], axis=0)


def grids_by_opencv(image: Image, squares: np.ndarray) -> list[np.ndarray]:
    """OpenCV's detector finds patches that are not flat. It is slow, so it sees only this neighbourhood."""
    side_px = np.median(side_lengths(squares))
    scale, size = DETECTOR_PATCH_PX / side_px, 14 * DETECTOR_PATCH_PX
    view = np.column_stack([scale * np.eye(2), size / 2 - scale * squares.mean(axis=(0, 1))])
    settings = cv2.mcc.DetectorParametersMCC()
    settings.minImageSize = size // 2
    settings.adaptiveThreshWinSizeMax = 55
    settings.minContourLengthAllowed, settings.minInterContourDistance = 40, 25
    detector = cv2.mcc.CCheckerDetector.create()
    detector.setColorChartType(cv2.mcc.MCC24)
    detector.setDetectionParams(settings)
    try:
        if not detector.process(cv2.warpAffine(image, view, (size, size))):
            return []
    except cv2.error:  # it asserts on degenerate groups of squares
        return []
    box = (np.array(detector.getBestColorChecker().getBox()) - view[:, 2]) / scale
    outline = rectangle(-0.55, -0.55, COLUMNS - 0.45, ROWS - 0.45)
    return [cv2.getPerspectiveTransform(outline, box.astype(np.float32))]
