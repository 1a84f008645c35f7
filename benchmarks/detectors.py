"""Every detector's time on real 720p night frames, beside YOLO's inference alone.

python -m benchmarks.detectors PEERS_FOLDER
"""

import itertools
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.photo_sets import GRAPES, photo_set
from benchmarks.timing import side_by_side
from edge.bundles import TrainingSource
from edge.images import list_photos, read_photo
from edge.vision import Detector, OnnxModel, load_detector
from ground_station.training import TrainingOptions, TrainingSet, build_bundle

REFERENCE = "yolo26n-seg"


def texture_detector(vineyard):
    photos = photo_set(vineyard, "train")
    return Detector(
        build_bundle([TrainingSet(photos, TrainingSource(vineyard, len(photos)))], TrainingOptions("texture"))
    )


def time_all(detectors, peers, rounds):
    paths = list_photos(GRAPES / "night-row")
    frames = [read_photo(path) for path in paths[-rounds:]]
    for image in map(
        read_photo, paths[:-rounds]
    ):  # as in a survey, earlier frames have filled most of the tables
        for name in ("blue", "yellow"):
            detectors[name].detect(image)

    def on_next_frame(detector):
        supply = itertools.cycle(frames)
        return lambda: detector.detect(next(supply))

    pixels = np.random.default_rng(0).random((1, 3, 640, 384), np.float32)
    jobs = {path.stem: partial(OnnxModel(path.read_bytes()), pixels) for path in peers.glob("*.onnx")}
    return side_by_side(jobs | {name: on_next_frame(each) for name, each in detectors.items()}, rounds)


@click.command()
@click.argument("peers", type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", default=60)
def main(peers, rounds):
    cv2.setNumThreads(1)
    detectors = {name: load_detector(name) for name in ("blue", "yellow", "scout", "scout-open")}
    detectors["texture"] = texture_detector("night")
    seconds = time_all(detectors, peers, rounds)
    for name, each in seconds.items():
        print(f"{name:12} {each * 1e3:6.2f} ms  {seconds[REFERENCE] / each:5.1f}× the speed of {REFERENCE}")


if __name__ == "__main__":
    main()
