"""Segmenting the one cluster in a photo taken against a board."""

import cv2
import numpy as np

from edge.images import Image, to_long_side
from edge.vision import Detections, OnnxModel, disc, largest_piece, log_pixels

BOARD_NET_FILE = "board.onnx"
BOARD_LONG_SIDE = 160
MIN_CLUSTER_SHARE = 0.003  # of the photo
WING_GAP_PX = 3
PLAIN_STEP = 0.06  # of log brightness, from pixel to pixel
MIN_PLAIN_SHARE = 0.35  # of the cluster's surroundings
BOARD_ADVICE = "--single needs one cluster against a plain board. For bunches on the vine, leave it out."


class BoardFinder:
    """Runs the board network on the photo and on its mirror image, and keeps the largest piece."""

    def __init__(self, graph: bytes) -> None:
        self._net = OnnxModel(graph)

    def detect(self, image: Image) -> Detections:
        """One bunch, or none. The scene is familiar if what surrounds the bunch is plain."""
        pixels = log_pixels(to_long_side(image, BOARD_LONG_SIDE))
        (straight,), (mirrored,) = (self._net(each[None]) for each in (pixels, cv2.flip(pixels, 1)))
        chances = cv2.resize((straight + mirrored[:, ::-1]) / 2, pixels.shape[1::-1])
        mask = (chances > 0.4).view(np.uint8)
        mask &= largest_piece(cv2.dilate(mask, disc(WING_GAP_PX)))
        frame_size = image.shape[1], image.shape[0]
        if mask.mean() < MIN_CLUSTER_SHARE:
            empty = np.zeros(mask.shape, np.uint16)
            return Detections(np.empty((0, 4), np.float32), np.empty(0, np.float32), empty, frame_size)
        x, y, width, height = cv2.boundingRect(mask)
        box = np.array([[x, y, x + width, y + height]]) * np.tile(np.divide(frame_size, mask.shape[::-1]), 2)
        score = np.array([cv2.mean(chances, mask)[0]], np.float32)
        return Detections(
            box.astype(np.float32), score, mask.astype(np.uint16), frame_size, _is_plain(pixels, mask)
        )


def _is_plain(logs: np.ndarray, mask: np.ndarray) -> bool:
    """Whether enough of the cluster's surroundings has no brightness gradient."""
    around = cv2.dilate(mask, disc(10)) - cv2.dilate(mask, disc(1))
    steps = cv2.morphologyEx(cv2.blur(logs[..., 1], (2, 2)), cv2.MORPH_GRADIENT, disc(1))
    return cv2.mean((steps < PLAIN_STEP).view(np.uint8), around)[0] >= MIN_PLAIN_SHARE
