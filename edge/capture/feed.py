"""The cameras' frames in the order of their times, and what each shows."""

import heapq
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from itertools import repeat
from typing import NamedTuple

import numpy as np

from edge.cameras import Camera, Frame, LiveCamera, UnreadableFrame, wait_for_frame
from edge.capture.sight import Blindness, judge
from edge.capture.stride import Stride
from edge.motion import FeatureMap, feature_map
from edge.parallel import start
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
    spent_s: float = 0.0  # on examining it


class Arrival(NamedTuple):
    camera: int
    frame: Frame
    examined: Examined | None = None  # a recording's, which is examined ahead of the loop


def examine(detector: Detector, frame: Frame, camera: int = 0) -> Examined:
    start_s, frame = time.perf_counter(), frame.decoded()
    if blind := judge(frame.image).blind:
        height, width = frame.image.shape[:2]
        detections, features = Detections(*_NOTHING, (width, height)), None
    else:
        detections = detector.detect(frame.image)
        features = feature_map(frame.image, detections)
    return Examined(frame, detections, blind, features, camera, spent_s=time.perf_counter() - start_s)


class RecordedFeed:
    """The frames that their strides want, examined. The others are never decoded to a picture."""

    def __init__(
        self,
        cameras: Sequence[Camera],
        strides: Sequence[Stride],
        detector: Detector,
        pool: Executor | None,
        cores: int,
    ) -> None:
        self._cameras, self._strides, self._detector, self._pool = cameras, strides, detector, pool
        # Waiting for later frames would hold back a paced recording's.
        self._depth = cores if pool and not cameras[0].paced else 0
        self._waiting: deque[tuple[int, int, Future[Examined | UnreadableFrame]]] = deque()
        self._passed = Counter[int]()  # by camera, since its last wanted frame

    def __iter__(self) -> Iterator[Arrival]:
        """The loop must note each frame's speed in its stride before it asks for the next."""
        numbered = [map(Arrival, repeat(n), camera.undecoded()) for n, camera in enumerate(self._cameras)]
        try:
            for camera, frame, _ in heapq.merge(*numbered, key=lambda each: each.frame.time_ns):
                yield from self._offer(camera, frame)
        except RowscoutError:  # it comes after the frames before it
            yield from self._deliver(lambda: True)
            raise
        yield from self._deliver(lambda: True)

    def _offer(self, camera: int, frame: Frame) -> Iterator[Arrival]:
        horizon = self._strides[camera].horizon(frame)
        yield from self._deliver(lambda: any(n == camera and at <= horizon for n, at, _ in self._waiting))
        is_wanted = self._strides[camera].wants(frame)
        self._cameras[camera].step_s = self._strides[camera].longest_step_s
        if not is_wanted:
            self._passed[camera] += 1 + frame.left_out
            return
        if self._cameras[camera].decodes_in_turn:
            frame = frame.decoded()
        examined = start(self._pool, self._examine, (camera, frame, self._passed[camera]))
        self._passed[camera] = frame.left_out
        self._waiting.append((camera, frame.index, examined))
        yield from self._deliver(lambda: len(self._waiting) > self._depth)

    def _examine(self, wanted: tuple[int, Frame, int]) -> Examined | UnreadableFrame:
        camera, frame, passed = wanted
        try:
            return examine(self._detector, frame, camera)._replace(
                skipped=passed, after_loss=frame.after_loss
            )
        except UnreadableFrame as error:
            return error

    def _deliver(self, is_due: Callable[[], bool]) -> Iterator[Arrival]:
        while self._waiting and is_due():
            camera, index, future = self._waiting.popleft()
            if isinstance(examined := future.result(), Examined):
                yield Arrival(camera, examined.frame, examined)
            else:
                self._cameras[camera].skip(examined)
                self._strides[camera].note(index, None)


def live_feed(cameras: Sequence[LiveCamera]) -> Iterator[Arrival | None]:
    """Every frame as it comes, and None now and then while there is none, so that the loop keeps turning."""
    has_begun = False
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
        elif not wait_for_frame(cameras):
            yield None
