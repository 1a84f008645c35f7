"""A row seen near enough to rate: clusters from loose to tight, half a metre apart, passed at 1 m/s."""

import cv2
import numpy as np

from edge.cameras import Frame
from edge.vision import Detections, label_boxes
from ground_station.simulator import draw_cluster, draw_ground
from tests.edge.capture.rig import START_NS, Row, steady

WIDTH, HEIGHT, PX_PER_M, BERRY_PX, BUNCHES = 640, 240, 320, 11, 15


class CloseRow(Row):
    def __init__(self, score=0.75, skies=()):
        """The detections numbered in `skies` are only gaps in the canopy."""
        super().__init__(steady(5 * BUNCHES + 22))
        self._score = score
        rng, length = np.random.default_rng(1000), 32 * len(self.norths_m) + WIDTH
        self._wall = draw_ground(rng, (length, HEIGHT), 12, np.array([105, 135, 165]))
        self._labels = np.zeros((HEIGHT, length), np.uint16)
        for number, looseness in enumerate(np.linspace(1, 0, BUNCHES), 1):
            cluster = draw_cluster(rng, looseness, BERRY_PX, size_berries=(7, rng.uniform(9, 14)))
            height, width = cluster.alpha.shape
            left = length - WIDTH - 160 * number
            window = np.s_[40 : 40 + height, left : left + width]
            cv2.copyTo(cluster.pixels, cluster.berry_mask.view(np.uint8), self._wall[window])
            self._labels[window][cluster.outline_mask] = number
            if number in skies:
                self._wall[window] = 250, 170, 90

    def _frames(self):
        for index in range(len(self.norths_m)):
            left = self._wall.shape[1] - WIDTH - 32 * index
            labels = self._labels[::4, left : left + WIDTH : 4]
            values, boxes = label_boxes(labels)
            numbers = np.searchsorted(np.append(0, values), labels).astype(np.uint16)
            self._found = Detections(
                4 * boxes, np.full(len(boxes), self._score, np.float32), numbers, (WIDTH, HEIGHT), True
            )
            yield Frame(
                self._wall[:, left : left + WIDTH].copy(), index, START_NS + index * 10**8, f"{index}.jpg"
            )
