"""A flat, textured wall with boxes on it, and a window that slides along it."""

from itertools import pairwise

import cv2
import numpy as np

from testbed.counting import count
from testbed.rows import detections_of

WIDTH, HEIGHT = 320, 240
BUNCH = np.array([24, 36])


class Wall:
    """Its bunches are clear of the first and last window."""

    def __init__(self, seed=0, length=2400, spacing=70, irregular=True):
        rng = np.random.default_rng(seed)
        coarse = rng.integers(40, 160, (HEIGHT // 8, length // 8, 3), np.uint8)
        self.pixels = cv2.resize(coarse, (length, HEIGHT), interpolation=cv2.INTER_CUBIC)
        x = np.arange(WIDTH + 20, length - WIDTH - 40, spacing)
        corners = np.column_stack([x, np.full(len(x), 80)])
        corners += irregular * rng.integers((-15, -50), (15, 50), corners.shape)
        self.boxes = np.hstack([corners, corners + BUNCH])
        if not irregular:
            self.pixels[:] = 60
        for x0, y0, x1, y1 in self.boxes:
            self.pixels[y0:y1, x0:x1] = (230, 90, 80)
        self.end = length - WIDTH

    def window(self, x):
        x = round(x)
        boxes = np.clip(self.boxes - (x, 0, x, 0), 0, (WIDTH, HEIGHT, WIDTH, HEIGHT))
        return self.pixels[:, x : x + WIDTH].copy(), boxes[boxes[:, 2] - boxes[:, 0] > 6]

    def windows(self, *places, step=30):
        """From place to place, or else from end to end."""
        places = places or (0, self.end)
        for start, end in pairwise(places):
            yield from map(self.window, np.arange(start, end, step if end > start else -step))


def track(windows, fps=10, **travel):
    return count(((image, detections_of(image, boxes)) for image, boxes in windows), fps, **travel)
