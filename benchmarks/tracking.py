"""The cost of motion and tracking against the detector's, and over a very long drive."""

import itertools
import mmap
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import click
import cv2
import numpy as np

from edge.cameras import Frame
from edge.images import list_photos, read_photo
from edge.motion import CoverWatch, Glance, MotionEstimator, feature_map
from edge.tracking import Tracker
from edge.vision import Detections, Detector, load_detector
from ground_station.simulator import Scenario, Simulation

NIGHT_ROW = Path("../shared/data/grapes/night-row")
FRAME_NS = 10**8


class Tracking:
    """What the capture loop does between the detector and placing."""

    def __init__(self) -> None:
        self.bunches = 0
        self._estimator, self._cover, self._tracker = MotionEstimator(), CoverWatch(), Tracker()

    def __call__(self, frame: Frame, detections: Detections) -> None:
        features = feature_map(frame.image, detections)
        glance = Glance(frame.time_ns, features.frame, features, 1.4)
        for (frame_, found, map_), motion in self._estimator.add((frame, detections, features), glance):
            self._cover.covered_since(frame_.index, map_, motion)
            self.bunches += len(self._tracker.update(frame_, found, motion)[1])


def against_detecting(name: str, images: Iterable[np.ndarray], detector: Detector) -> None:
    """The two take turns, as in a survey, so each finds the processor's caches full of the other."""
    job, boxes, detect_s, track_s = Tracking(), [], 0.0, 0.0
    for index, image in enumerate(images):
        start = time.process_time()
        found = detector.detect(image)
        middle = time.process_time()
        job(Frame(image, index, index * FRAME_NS), found)
        detect_s, track_s = detect_s + middle - start, track_s + time.process_time() - middle
        boxes.append(len(found))
    times = " / ".join(f"{1e3 * each / len(boxes):.2f}" for each in (track_s, detect_s))
    print(f"| {name} | {np.mean(boxes):.0f} | {times} = {track_s / detect_s:.2f} |")


def long_drive(sim: Simulation, detector: Detector, frames: int) -> None:
    """Round and round a loop of joined pictures, with a stop and a reversal every thousand frames."""
    pictures = [sim.frame(index).image for index in range(15, len(sim) - 15, 12)]
    width = pictures[0].shape[1]
    loop = np.hstack([*pictures, pictures[0]])
    windows = [loop[:, x : x + width] for x in range(0, loop.shape[1] - width, width // 10)]
    detections = [detector.detect(window.copy()) for window in windows]
    places = itertools.accumulate(itertools.cycle([-1] * 940 + [0] * 35 + [1] * 20 + [0] * 5))
    job, tenth = Tracking(), max(frames // 10, 1)
    print(
        "\n| Frames | Bunches | Time / detecting | Python objects | Resident memory, MB |\n"
        + "|---" * 5
        + "|"
    )
    track_s, detect_s = 0.0, []
    for index, place in zip(range(frames), places, strict=False):
        start = time.process_time()
        job(Frame(windows[place % len(windows)], index, index * FRAME_NS), detections[place % len(windows)])
        track_s += time.process_time() - start
        if index % 100 == 0:
            start = time.process_time()
            detector.detect(pictures[0])
            detect_s.append(time.process_time() - start)
        if (index + 1) % tenth == 0:
            ratio = track_s / tenth / np.mean(detect_s)
            track_s, detect_s = 0.0, []
            memory_mb = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20
            objects = sys.getallocatedblocks()
            print(f"| {index + 1} | {job.bunches} | {ratio:.2f} | {objects} | {memory_mb:.0f} |", flush=True)


@click.command(help=__doc__)
@click.option("--model", help="A bundle's name or path.")
@click.option("--frames", default=20_000, show_default=True, help="In the long drive; 0 skips it.")
def main(model: str | None, frames: int) -> None:
    detector, sim = load_detector(model), Simulation(Scenario(length_m=20))
    cv2.setNumThreads(1)
    print("| Frames | Boxes a frame | Tracking / detecting, ms |\n" + "|---" * 3 + "|")
    if NIGHT_ROW.is_dir():
        against_detecting("night-row", map(read_photo, list_photos(NIGHT_ROW)), detector)
    against_detecting("simulated ATV", (frame.image for frame in sim.frames()), detector)
    if frames:
        long_drive(sim, detector, frames)


if __name__ == "__main__":
    main()
