"""Every detector's time on real 720p night frames, beside YOLO's inference alone, plotted against AP50.

python -m benchmarks.detectors PEERS_FOLDER [--plot FILE]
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
from ground_station.evaluation import evaluate
from ground_station.training import TrainingOptions, TrainingSet, build_bundle

# AP50 after training from scratch on wgisd/train and night/train. Measured apart from this benchmark.
PEER_AP50 = {"yolo11n": {"wgisd": 0.81, "night": 0.69}, "yolo26n": {"wgisd": 0.80, "night": 0.69}}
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


def draw_plot(path, seconds, detectors):
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    for panel, vineyard, cascade in zip(panels, ("wgisd", "night"), ("yellow", "blue"), strict=True):
        ours = {name: detectors[name] for name in (cascade, "scout", "scout-open")}
        ours["texture"] = detectors["texture"] if vineyard == "night" else texture_detector(vineyard)
        ap50 = {name: evaluate(each, photo_set(vineyard, "test")).ap50 for name, each in ours.items()}
        print(vineyard, {name: round(value, 3) for name, value in ap50.items()})
        for name, value in (ap50 | {peer: each[vineyard] for peer, each in PEER_AP50.items()}).items():
            panel.plot(seconds[name] * 1e3, value, "o", color="tab:purple" if name in ours else "grey")
            lift = -13 if name == "yolo26n" else 6
            panel.annotate(
                name, (seconds[name] * 1e3, value), (0, lift), textcoords="offset points", ha="center"
            )
        panel.axvline(seconds[REFERENCE] * 1e3, color="grey", linestyle=":", label=f"{REFERENCE} (time only)")
        panel.set(title=f"{vineyard}/test", xscale="log", xlim=(1.5, 150), ylim=(-0.05, 1))
        panel.set_xlabel("ms for a 720p frame, one thread")
    panels[0].set_ylabel("AP50")
    panels[1].legend(loc="upper left", frameon=False)
    figure.savefig(path, dpi=100)


@click.command()
@click.argument("peers", type=click.Path(exists=True, path_type=Path))
@click.option("--plot", type=click.Path(path_type=Path))
@click.option("--rounds", default=60)
def main(peers, plot, rounds):
    cv2.setNumThreads(1)
    detectors = {name: load_detector(name) for name in ("blue", "yellow", "scout", "scout-open")}
    detectors["texture"] = texture_detector("night")
    seconds = time_all(detectors, peers, rounds)
    for name, each in seconds.items():
        print(f"{name:12} {each * 1e3:6.2f} ms  {seconds[REFERENCE] / each:5.1f}× the speed of {REFERENCE}")
    if plot:
        draw_plot(plot, seconds, detectors)


if __name__ == "__main__":
    main()
