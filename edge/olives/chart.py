"""Finding a ColorChecker: of all the ways that it could lie, the one whose colours follow the reference."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.images import Image, to_long_side
from edge.olives.chart_grid import (
    GREYS,
    PATCH_CENTRES,
    REFERENCE,
    grids_by_opencv,
    grids_through,
    project,
    rectangle,
    square_groups,
)
from edge.olives.colour_correction import ColourCorrection, fit_colour_correction, misfits

COARSE_LONG_SIDE, FINE_LONG_SIDE = 700, 1400
MIN_LIKENESS = 0.6  # correlation with the reference colours
MIN_PATCHES = 14  # that are good, or merely burnt out
MIN_GOOD, MIN_GREYS = 10, 3
MAX_MISFIT = 0.12  # of full scale
MAX_SPREAD = 0.2  # within a patch, as a share of its brightness
CLIPPED = 253
CARD = rectangle(-0.85, -0.85, 5.85, 3.85)
OPEN_PASSPORT = rectangle(-1.8, -7, 6.8, 4.3)
_STEPS = np.linspace(-0.2, 0.2, 7, dtype=np.float32)
_SAMPLES = PATCH_CENTRES[:, None] + np.dstack(np.meshgrid(_STEPS, _STEPS)).reshape(-1, 2)


@dataclass(frozen=True)
class ColourChart:
    """A chart that was found in a photo. Coordinates are shares of the photo's width and height."""

    outline: np.ndarray
    centres: np.ndarray
    colours: np.ndarray
    good: np.ndarray  # by patch: not hidden, glaring, shaded or burnt out
    burnt_out: int

    def calibration(self) -> ColourCorrection | None:
        """The correction that its good patches give, or None if they are too few."""
        good = self.good.sum()
        if good < max(MIN_GOOD, MIN_PATCHES - self.burnt_out) or self.good[GREYS].sum() < MIN_GREYS:
            return None
        return fit_colour_correction(self.colours[self.good], REFERENCE[self.good])


def find_chart(image: Image) -> ColourChart | None:
    """Fit grids to flat squares at two sizes, and failing that ask OpenCV's detector."""
    long_side = max(image.shape)
    halved = long_side >> max(0, int(np.ceil(np.log2(long_side / COARSE_LONG_SIDE))))
    searched = []
    for side in sorted({halved, min(long_side, FINE_LONG_SIDE)}):
        view = to_long_side(image, side)
        groups = square_groups(view)
        searched.append((view, groups))
        if chart := _best_chart(view, [grid for each in groups for grid in grids_through(each)], groups):
            return chart
    for view, groups in searched:
        if chart := _best_chart(
            view, [grid for each in groups for grid in grids_by_opencv(view, each)], groups
        ):
            return chart
    return None


def _best_chart(image: Image, grids: list[np.ndarray], groups: list[np.ndarray]) -> ColourChart | None:
    if not grids:
        return None
    size = np.array(image.shape[1::-1], np.float32)
    places = np.stack([project(_SAMPLES, grid) for grid in grids])
    in_view = np.asarray(((places >= 0) & (places < size)).all(axis=(2, 3)))
    samples = cv2.remap(image, places.reshape(-1, *_SAMPLES.shape[1:]), None, cv2.INTER_NEAREST)
    low, colours, high = np.percentile(samples.reshape(*places.shape[:3], 3), (20, 50, 80), axis=2)
    even = in_view & ((high - low).max(axis=2) < MAX_SPREAD * colours.max(axis=2) + 6)
    likeness = [
        max(_likeness(each, even[index]), _likeness(each, in_view[index]))
        for index, each in enumerate(colours)
    ]
    best = int(np.argmax(likeness))
    if likeness[best] < MIN_LIKENESS:
        return None
    grid = grids[best]
    burnt_out = even[best] & (colours[best].max(axis=1) >= CLIPPED)
    good = _agreeing(colours[best], even[best] & ~burnt_out)
    outline = OPEN_PASSPORT if _has_facing_page(grid, groups) else CARD
    return ColourChart(
        project(outline, grid) / size,
        project(PATCH_CENTRES, grid) / size,
        colours[best],
        good,
        int(burnt_out.sum()),
    )


def _likeness(colours: np.ndarray, usable: np.ndarray) -> float:
    """Correlation with the reference in brightness and both opponent colours, under any cast."""
    if usable.sum() < MIN_PATCHES:
        return 0
    seen, true = (_opponents(each[usable]) for each in (colours, REFERENCE))
    return float((seen * true).sum(axis=0).mean() * (0.75 + 0.25 * usable.mean()))


def _opponents(colours: np.ndarray) -> np.ndarray:
    blue, green, red = np.sqrt(colours / (colours.mean(axis=0) + 1)).T
    opponents = np.column_stack([blue + green + red, red - green, red + green - 2 * blue])
    opponents -= opponents.mean(axis=0)
    return opponents / (np.linalg.norm(opponents, axis=0) + 1e-9)


def _agreeing(colours: np.ndarray, good: np.ndarray) -> np.ndarray:
    """Drops the patch that the others predict worst, until all are predicted well."""
    good = good.copy()
    while good.sum() >= MIN_GOOD:
        errors = misfits(colours[good], REFERENCE[good])
        if errors.max() < MAX_MISFIT:
            break
        good[np.flatnonzero(good)[errors.argmax()]] = False
    return good


def _has_facing_page(grid: np.ndarray, groups: list[np.ndarray]) -> bool:
    """Whether squares lie where an open ColorChecker Passport has its other page."""
    x, y = project(np.array([each.mean(axis=(0, 1)) for each in groups]), np.linalg.pinv(grid)).T
    return bool(((x > 0) & (x < 5) & (y > -6.5) & (y < -1.5)).any())
