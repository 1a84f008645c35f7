"""A live survey of a strip of photos, by whichever Rowscout is installed. It prints its cost as JSON.

python -m testbed.live_survey STRIP.npy STEP_PX CONFIG SECONDS
"""

import json
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from types import SimpleNamespace

import numpy as np

from testbed.cameras import Picamera2

FPS, WIDTH, HEIGHT = 30, 720, 1280
FRAME_NS = 10**9 // FPS
SETTLING_FRAMES = 2 * FPS


class Sensor(Picamera2):
    """Like the real one, it does not wait for a slow reader."""

    scene: Callable[[int], np.ndarray]
    exposure_us = index = start_ns = missed = 0

    @classmethod
    def install(cls, scene: Callable[[int], np.ndarray]) -> None:
        cls.scene = staticmethod(scene)
        sys.modules["picamera2"] = SimpleNamespace(Picamera2=cls)

    def expose(self) -> int:
        self.start_ns = self.start_ns or time.monotonic_ns()
        index = (time.monotonic_ns() - self.start_ns) // FRAME_NS + 1
        self.missed += (index - self.index - 1) * (self.index > SETTLING_FRAMES)
        self.index, time_ns = index, self.start_ns + index * FRAME_NS
        time.sleep(max(0, time_ns - time.monotonic_ns()) / 1e9)
        return time_ns

    def picture(self, stream: dict) -> np.ndarray:
        return self.scene(self.index).copy()


def panning(strip: np.ndarray, step_px: float) -> Callable[[int], np.ndarray]:
    """Round and round the strip, shaking through its spare height."""
    strip = np.hstack([strip, strip[:, :WIDTH]])

    def picture(index: int) -> np.ndarray:
        x, y = round(-index * step_px) % (strip.shape[1] - WIDTH), index * 5 % (len(strip) - HEIGHT)
        return strip[y : y + HEIGHT, x : x + WIDTH]

    return picture


def main(strip: str, step_px: str, config: str, seconds: str) -> None:
    import rowscout

    Sensor.install(panning(np.load(strip), float(step_px)))
    stop, readings = threading.Event(), []

    def watch(progress: object) -> None:
        if Sensor.last.index >= SETTLING_FRAMES + len(readings) * float(seconds) * FPS:
            lost = progress.dropped_frames + Sensor.last.missed
            readings.append((time.process_time(), Sensor.last.index / FPS, progress.bunches, lost))
        if len(readings) == 2:
            stop.set()

    (summary,) = rowscout.run_survey(config=config, stop=stop, watch=watch)
    with closing(sqlite3.connect(summary.path)) as database:
        (examined,) = database.execute("SELECT 1.0 * count(*) / (max(number) + 1) FROM frames").fetchone()
    names = ("cpu_s", "seconds", "bunches", "dropped")
    spent = {name: last - first for name, first, last in zip(names, *readings[:2], strict=True)}
    print(json.dumps(spent | {"examined": examined}))


if __name__ == "__main__":
    main(*sys.argv[1:])
