"""The plain row through a real LiveCamera, in step with the loop, so that no test depends on timing."""

import threading

import cv2
import numpy as np

from edge.cameras import CameraSettings, LiveCamera
from edge.vision import Detections
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from tests.edge.capture.rig import Row, capture, fixes


class Blobs:
    """Finds the row's bunches by their colour. Threads may share it."""

    bundle = Row.bundle

    def detect(self, image):
        fruit = cv2.inRange(image, (150, 40, 20), (255, 140, 120))
        count, labels, stats, _ = cv2.connectedComponentsWithStats(fruit, ltype=cv2.CV_16U)
        boxes = np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]]).astype(np.float32)
        return Detections(boxes, np.full(count - 1, 0.75, np.float32), labels, image.shape[1::-1], True)


class Stepped:
    """It gives its next frame once the loop has had the last. `before(index)` may raise or hang."""

    description = "stepped camera"

    def __init__(self, row, before=lambda index: None):
        self.frames, self.before = iter(row), before
        self.opened = self.given = 0
        self.interrupted, self._turn = threading.Event(), threading.Semaphore()
        self._beats = 0

    def open(self):
        self.opened += 1
        self.interrupted.clear()
        return self

    def read(self):
        self._turn.acquire()
        try:
            self.before(self.given)
        except BaseException:
            self._turn.release()
            raise
        frame, self.given = next(self.frames, None), self.given + 1
        return frame and (frame.pixels, frame.time_ns)

    def allow(self, progress):
        if progress.beats > self._beats:
            self._beats = progress.beats
            self._turn.release()

    def interrupt(self):
        self.interrupted.set()

    def close(self):
        pass


def live_surveys(out, row, watch=lambda progress: None, control=None, device=None, **settings):
    device = device or Stepped(row)
    loop = capture(out, row, Positions("gnss", Track(fixes(row.norths_m))), **settings)
    loop.camera, loop.detector = LiveCamera(device.open, CameraSettings(timeout_s=100)), Blobs()
    loop.control, loop.watch = control, lambda progress: (watch(progress), device.allow(progress))
    try:
        return list(loop.surveys())
    finally:
        loop.camera.close()
