"""A video's frames, far enough apart to differ."""

import threading
import zlib
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edge.cameras import open_video
from edge.images import Image
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.pictures.picture import Picture, spread

MAX_FRAMES = 2000


def video_pictures(path: Path) -> list[Picture]:
    """One a second. Nothing is decoded until it is wanted."""
    capture, lock = open_video(path), threading.Lock()
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    if not 0 < count < 2**31:
        raise RowscoutError(f"{path} is a video of unknown length. Convert it to MP4.")

    def read(number: int) -> Image:
        with lock:
            capture.set(cv2.CAP_PROP_POS_FRAMES, number)
            decoded, image = capture.read()
        if not decoded:
            raise RowscoutError(f"Frame {number} of {path} is damaged. Choose another.")
        return np.asarray(image)

    # Cameras give the same name to different videos, whose frames must not share labels.
    mark = zlib.crc32(str(path.stat().st_size).encode()) % 0x10000
    numbers = spread(range(0, count, max(1, round(capture.get(cv2.CAP_PROP_FPS)))), MAX_FRAMES)
    return [Picture(f"{path.stem}-{mark:04x}-{each:06d}.jpg", partial(read, each)) for each in numbers]
