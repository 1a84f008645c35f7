"""The cameras' frames in the order of their times, and what each shows."""

import heapq
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import repeat
from typing import NamedTuple

import numpy as np

from edge.cameras import FRAME_POLL_S, POLL_S, Camera, Frame, LiveCamera
from edge.capture.sight import Blindness, judge
from edge.motion import FeatureMap, feature_map
from edge.parallel import ahead
from edge.vision import Detections, Detector
from firmware_bridge.errors import RowscoutError

_NOTHING = np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros((1, 1), np.uint16)


class Examined(NamedTuple):
    """A frame and what it shows. Its pixels are shared with the loop: copy them before drawing."""

    frame: Frame
    detections: Detections  # none in a blind frame
    blind: Blindness | None
    features: FeatureMap | None = None  # None in a blind frame
    camera: int = 0  # its place in the list
    skipped: int = 0  # frames that were passed over since the last one
    after_loss: bool = False


class Arrival(NamedTuple):
    camera: int
    frame: Frame
    examined: Examined | None = None  # if that was done ahead of the loop


def examine(detector: Detector, frame: Frame, camera: int = 0) -> Examined:
    if blind := judge(frame.image).blind:
        height, width = frame.image.shape[:2]
        return Examined(frame, Detections(*_NOTHING, (width, height)), blind, None, camera)
    detections = detector.detect(frame.image)
    return Examined(frame, detections, None, feature_map(frame.image, detections), camera)


def arrivals(
    cameras: Sequence[Camera], detector: Detector, pool: Executor | None, cores: int
) -> Iterator[Arrival | None]:
    """None now and then while live cameras give nothing, so that the loop keeps turning."""
    if live := [camera for camera in cameras if isinstance(camera, LiveCamera)]:
        return _as_they_come(live)
    for camera in cameras:
        camera.pool, camera.depth = pool, max(cores // 2, 1)  # decoding is the lesser work
    numbered = [map(Arrival, repeat(number), camera) for number, camera in enumerate(cameras)]
    merged = heapq.merge(*numbered, key=lambda each: each.frame.time_ns)
    if cameras[0].paced:  # waiting for later frames would hold back this one
        return merged
    return ahead(
        pool, lambda each: each._replace(examined=examine(detector, each.frame, each.camera)), merged, cores
    )


def _as_they_come(cameras: list[LiveCamera]) -> Iterator[Arrival | None]:
    idle_until_s, has_begun = 0.0, False
    while True:
        ended = all(camera.ended for camera in cameras)
        faults = [camera.fault for camera in cameras]
        came = [Arrival(number, frame) for number, camera in enumerate(cameras) if (frame := camera.take())]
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
