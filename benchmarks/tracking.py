"""The cost of tracking and placing a frame, against decoding its 720p JPEG, and over a very long drive."""

import itertools
import mmap
import sys
import time
from pathlib import Path

import click
import cv2
import numpy as np

from edge.cameras import Frame
from edge.images import list_photos
from edge.placing import Coverage, Locator, Mount, Placer
from edge.tracking import Tracker
from edge.vision import Detections, Detector, load_detector
from firmware_bridge.pose import Pose
from ground_station.simulator import Scenario, Simulation

NIGHT_ROW = Path("../shared/data/grapes/night-row")
FRAME_NS = 10**8


class TrackAndPlace:
    """What the capture loop does between the detector and the log, on a straight drive north."""

    def __init__(self) -> None:
        self.bunches = 0
        self._tracker, self._coverage = Tracker(), Coverage()
        self._placer = Placer(Mount(side="right", distance_m=1.2, hfov_deg=60), "nmea")
        self._locator = Locator(self._pose_at, 0)

    @staticmethod
    def _pose_at(time_ns: int) -> Pose:
        return Pose(time_ns, 38 + 1.4 * time_ns / 111e12, -121, time_ns, speed_mps=1.4, course_deg=0.0)

    def __call__(self, frame: Frame, detections: Detections) -> None:
        step = self._tracker.update(frame, detections, 1.4)
        viewpoint = self._locator.locate(frame.index, frame.time_ns, detections.frame_size, step.shift_px)
        self._coverage.add(frame.index, self._placer.footprint(viewpoint))
        self.bunches += len([self._placer.place(viewpoint, bunch.box) for bunch in step.counted])


def encoded(image: np.ndarray) -> np.ndarray:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]


def against_decoding(name: str, jpegs: list[np.ndarray], detector: Detector) -> None:
    """First with the detector running between the two, which empties the caches, and then without it."""
    found: list[Detections] = []
    cells = []
    for with_detector in (True, False):
        job, decode_s, track_s = TrackAndPlace(), 0.0, 0.0
        for index, jpeg in enumerate(jpegs):
            start = time.process_time()
            image = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
            decode_s += time.process_time() - start
            if with_detector:
                found.append(detector.detect(image))
            start = time.process_time()
            job(Frame(image, index, index * FRAME_NS), found[index])
            track_s += time.process_time() - start
        cells.append(
            f"{1e3 * track_s / len(jpegs):.2f} / {1e3 * decode_s / len(jpegs):.2f} = {track_s / decode_s:.2f}"
        )
    print(f"| {name} | {np.mean([len(each) for each in found]):.0f} | {cells[1]} | {cells[0]} |")


def long_drive(sim: Simulation, detector: Detector, frames: int) -> None:
    """Round and round a loop of joined pictures, with a stop and a reversal every thousand frames."""
    pictures = [sim.frame(index).image for index in range(15, len(sim) - 15, 12)]
    width = pictures[0].shape[1]
    loop = np.hstack([*pictures, pictures[0]])
    windows = [loop[:, x : x + width] for x in range(0, loop.shape[1] - width, width // 10)]
    detections = [detector.detect(window.copy()) for window in windows]
    places = itertools.accumulate(itertools.cycle([-1] * 940 + [0] * 35 + [1] * 20 + [0] * 5))
    job, jpeg, tenth = TrackAndPlace(), encoded(pictures[0]), max(frames // 10, 1)
    print(
        "\n| Frames | Bunches | Time / decoding | Python objects | Resident memory, MB |\n" + "|---" * 5 + "|"
    )
    track_s, decode_s = 0.0, []
    for index, place in zip(range(frames), places, strict=False):
        start = time.process_time()
        job(Frame(windows[place % len(windows)], index, index * FRAME_NS), detections[place % len(windows)])
        track_s += time.process_time() - start
        if index % 100 == 0:
            start = time.process_time()
            cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
            decode_s.append(time.process_time() - start)
        if (index + 1) % tenth == 0:
            ratio = track_s / tenth / np.mean(decode_s)
            track_s, decode_s = 0.0, []
            memory_mb = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20
            objects = sys.getallocatedblocks()
            print(f"| {index + 1} | {job.bunches} | {ratio:.2f} | {objects} | {memory_mb:.0f} |", flush=True)


@click.command(help=__doc__)
@click.option("--model", help="A bundle's name or path.")
@click.option("--frames", default=20_000, show_default=True, help="In the long drive; 0 skips it.")
def main(model: str | None, frames: int) -> None:
    detector, sim = load_detector(model), Simulation(Scenario(length_m=20))
    print(
        "| Frames | Boxes a frame | Side by side, ms | With the detector between, ms |\n" + "|---" * 4 + "|"
    )
    if NIGHT_ROW.is_dir():
        against_decoding(
            "night-row", [np.fromfile(path, np.uint8) for path in list_photos(NIGHT_ROW)], detector
        )
    against_decoding("simulated ATV", [encoded(frame.image) for frame in sim.frames()], detector)
    if frames:
        long_drive(sim, detector, frames)


if __name__ == "__main__":
    main()
