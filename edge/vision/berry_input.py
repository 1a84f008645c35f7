"""The berry network's input. The canopy detector and the compactness gauge both run that network."""

import cv2
import numpy as np

from edge.images import Image

BERRY_NET_STRIDE = 8


Window = tuple[slice, slice]


_LOG_OF_BYTE = np.log(np.arange(256, dtype=np.float32) + 10)


def log_pixels(image: Image, reference: np.ndarray | None = None) -> np.ndarray:
    """Log BGR, less the mean over the `reference` mask, so that exposure drops out."""
    logs = cv2.LUT(image, _LOG_OF_BYTE)
    return logs - np.float32(sum(cv2.mean(logs, reference)) / 3)


def working_window(image: Image, zoom: float) -> tuple[tuple[int, int], Window]:
    """The zoomed size, and its central crop whose sides are multiples of the network's stride."""
    height, width = (max(BERRY_NET_STRIDE, round(side * zoom)) for side in image.shape[:2])
    rows, columns = (
        slice(spare // 2, side - spare + spare // 2)
        for side, spare in ((height, height % BERRY_NET_STRIDE), (width, width % BERRY_NET_STRIDE))
    )
    return (width, height), (rows, columns)
