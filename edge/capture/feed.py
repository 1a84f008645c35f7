"""The cameras' frames in the order of their times, and what each shows."""

import heapq
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import repeat
from typing import NamedTuple

import numpy as np

from edge.cameras import FRAME_POLL_S, POLL_S, Camera, Frame, LiveCamera
from edge.capture.progress import View
from edge.capture.sight import judge
from edge.parallel import ahead
from edge.vision import Detections, Detector
from firmware_bridge.errors import RowscoutError

_NOTHING = np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros((1, 1), np.uint16)


class Turn(NamedTuple):
    camera: int  # its place in the list
    frame: Frame
    view: View | None = None  # if it was examined ahead of the loop


def examine(detector: Detector, frame: Frame) -> View:
    if blind := judge(frame.image).blind:
        height, width = frame.image.shape[:2]
        return View(frame, Detections(*_NOTHING, (width, height)), blind)
    return View(frame, detector.detect(frame.image), None)


def turns(
    cameras: Sequence[Camera], detector: Detector, pool: Executor | None, cores: int
) -> Iterator[Turn | None]:
    """None now and then while live cameras give nothing, so that the loop keeps turning."""
    if live := [camera for camera in cameras if isinstance(camera, LiveCamera)]:
        return _as_they_come(live)
    for camera in cameras:
        camera.pool, camera.depth = pool, max(cores // 2, 1)  # decoding is the lesser work
    each = [map(Turn, repeat(number), camera) for number, camera in enumerate(cameras)]
    merged = heapq.merge(*each, key=lambda turn: turn.frame.time_ns)
    if cameras[0].paced:  # waiting for later frames would hold back this one
        return merged
    return ahead(pool, lambda turn: turn._replace(view=examine(detector, turn.frame)), merged, cores)


def _as_they_come(cameras: list[LiveCamera]) -> Iterator[Turn | None]:
    idle_until_s, has_begun = 0.0, False
    while True:
        ended = all(camera.ended for camera in cameras)
        faults = [camera.fault for camera in cameras]
        came = [Turn(number, frame) for number, camera in enumerate(cameras) if (frame := camera.take())]
        if came:
            has_begun = True
            yield from came
        elif all(faults) and not has_begun:  # a fault of the set-up, which no retry mends
            raise RowscoutError(faults[0])
        elif ended:
            return
        elif time.monotonic() < idle_until_s:
            time.sleep(FRAME_POLL_S)
            continue
        else:
            yield None
        idle_until_s = time.monotonic() + POLL_S
