"""The whole loop on one thread, from decoded frame to closed log, beside YOLO26n-seg's inference alone.

python -m benchmarks.loop_speed PEER.onnx [PHOTOS] [--rounds N]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.drive import MOUNT, START_NS, fix
from edge.cameras import Camera, Frame
from edge.capture import Capture, RunConfig
from edge.images import list_photos, read_photo
from edge.placing import Mount
from edge.vision import OnnxModel, load_detector
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track

PEER_EVERY = 24  # frames between turns of the peer, so that other load slows both alike


class Decoded(Camera):
    def __init__(self, images, peer):
        super().__init__("decoded frames", len(images))
        self._images, self._peer = images, peer
        self.peer_s, self.spent_s = [], 0.0

    def _frames(self) -> Iterator[Frame]:
        pixels = np.random.default_rng(0).random((1, 3, 640, 384), np.float32)
        for index, image in enumerate(self._images):
            if index % PEER_EVERY == 0:
                start_s = time.thread_time()
                self._peer(pixels)  # to warm its caches, as a detector's are
                warm_s = time.thread_time()
                self._peer(pixels)
                self.peer_s.append(time.thread_time() - warm_s)
                self.spent_s += time.thread_time() - start_s
            yield Frame(image, index, START_NS + index * 10**8)


def time_loop(images, detector, peer):
    """CPU seconds a frame, the log's own thread included, and the peer's."""
    camera = Decoded(images, peer)
    positions = Positions("gnss", Track(map(fix, range(len(images)))))
    with tempfile.TemporaryDirectory() as out:
        start_s = time.process_time()
        (summary,) = Capture(RunConfig(out=out, mount=Mount(**MOUNT)), camera, positions, detector).surveys()
        loop_s = time.process_time() - start_s - camera.spent_s
    return loop_s / len(images), statistics.mean(camera.peer_s), summary.bunches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("photos", type=Path, nargs="?", default=Path("../shared/data/grapes/night-row"))
    parser.add_argument("--model")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    images = [read_photo(path) for path in list_photos(arguments.photos)]
    detector, peer = load_detector(arguments.model), OnnxModel(arguments.peer.read_bytes())
    for _ in range(arguments.rounds):
        loop_s, peer_s, bunches = time_loop(images, detector, peer)
        print(
            f"loop {1e3 * loop_s:.2f} ms a frame ({bunches} bunches), {arguments.peer.stem} "
            f"{1e3 * peer_s:.1f} ms: {peer_s / loop_s:.2f} times as fast"
        )


if __name__ == "__main__":
    main()
