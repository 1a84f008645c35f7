"""A per-pixel classifier of two or three bytes, turned into a look-up table."""

from collections.abc import Callable

import cv2
import numpy as np

NOT_YET = 0
BATCH = 8192  # bounds the memory of kernel and k-NN models, which compare every input with every sample
BLOCK = 4  # levels along each side of the cubes in which a ColourTable is filled
STRIP_PX = 1 << 17  # stays in the processor's cache


class LookupTable:
    """A look-up table that evaluates each cell once, when a pixel first falls in it.

    A vineyard shows a few percent of all colours, so this starts at once where filling the table would take
    seconds. A cell's value is that of its centre, so results do not depend on the order of frames.
    """

    def __init__(self, evaluate: Callable[[np.ndarray], np.ndarray], *, channels: int, bits: int = 8) -> None:
        """`evaluate` maps n × `channels` bytes to n whole numbers from 0 to 254."""
        self._evaluate = evaluate
        self._channels = channels
        self._bits = bits
        self._cells = np.zeros(1 << (channels * bits), np.uint8)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """From bytes with the channels last."""
        levels = pixels >> (8 - self._bits) if self._bits < 8 else pixels
        cells = levels[..., 0].astype(np.intp)
        for channel in range(1, self._channels):
            cells <<= self._bits
            cells |= levels[..., channel]
        values = self._cells.take(cells)
        if not values.all():
            self._fill(np.unique(cells[values == NOT_YET]))
            values = self._cells.take(cells)
        return values - 1

    def _fill(self, cells: np.ndarray) -> None:
        step = 1 << (8 - self._bits)
        for start in range(0, len(cells), BATCH):
            batch = cells[start : start + BATCH]
            levels = np.stack(np.unravel_index(batch, (1 << self._bits,) * self._channels), axis=1)
            self._cells[batch] = self._evaluate((levels * step + step // 2).astype(np.uint8)) + 1


class ColourTable:
    """A look-up table of all 16.7 million colours, filled at once. For a model with smooth boundaries.

    A cube of colours whose corners agree takes their label. In the others each colour is evaluated.
    """

    def __init__(self, evaluate: Callable[[np.ndarray], np.ndarray]) -> None:
        """`evaluate` maps n × BGR bytes to n whole numbers from 0 to 255."""
        self._cells = np.empty(1 << 24, np.uint8)
        grid = _colours(*(np.minimum(np.arange(0, 257, BLOCK), 255),) * 3)
        corners = np.array([evaluate(each.reshape(-1, 3)).reshape(each.shape[:2]) for each in grid], np.uint8)
        lowest = highest = corners
        for _ in range(3):
            lowest = np.moveaxis(np.minimum(lowest[1:], lowest[:-1]), 0, -1)
            highest = np.moveaxis(np.maximum(highest[1:], highest[:-1]), 0, -1)
        cube = _colours(*(np.arange(BLOCK),) * 3).reshape(-1, 3)
        for origins, labels, mixed in zip(grid[:-1, :-1, :-1], lowest, lowest != highest, strict=True):
            colours = origins.reshape(-1, 1, 3).repeat(len(cube), axis=1) + cube
            slab = labels.reshape(-1, 1).repeat(len(cube), axis=1)
            if mixed.any():
                slab[mixed.ravel()] = evaluate(colours[mixed.ravel()].reshape(-1, 3)).reshape(-1, len(cube))
            self._cells[_places(colours)] = slab.ravel()

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """From rows × columns × BGR bytes."""
        row = pixels.reshape(1, -1, 3)
        labels = np.empty(row.shape[1], np.uint8)
        for start in range(0, len(labels), STRIP_PX):
            strip = np.s_[start : start + STRIP_PX]
            self._cells.take(_places(row[:, strip]), out=labels[strip], mode="wrap")
        return labels.reshape(pixels.shape[:2])


def _colours(*levels: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(*levels, indexing="ij"), axis=-1).astype(np.uint8)


def _places(pixels: np.ndarray) -> np.ndarray:
    """Each colour's index in the table: B, G − B and R − G, from its four bytes as one integer times −255.

    The shades of a colour then lie side by side, which spares most of the cache misses.
    """
    places = cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA).view("<i4").ravel()
    places *= -255
    places &= 0xFFFFFF
    return places
