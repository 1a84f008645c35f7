"""The recipes for the shipped detectors."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from edge.bundles import Bundle
from edge.vision import Detector
from ground_station.evaluation import evaluate
from ground_station.labels import LabelledPhoto, Photos, PhotoSet, read_folder
from ground_station.simulator.stills import labelled_stills
from ground_station.training import TrainingOptions, TrainingSet, build_bundle, with_accuracy
from models.rebuild.sources import GRAPES, public_source

VINEYARDS = ("wgisd", "night", "ai4agriculture")
SIMULATED_STILLS = 120


@dataclass(frozen=True)
class Plan:
    method: str
    shares: dict[str, float]
    steps: int | None = None


PLANS = {
    "blue": Plan("cascade", {"night": 1}),
    "yellow": Plan("cascade", {"wgisd": 1}),
    "scout": Plan("net", {"wgisd": 0.41, "night": 0.29, "ai4agriculture": 0.22, "simulated": 0.08}, 36_000),
    "scout-open": Plan("net", {"ai4agriculture": 0.5, "simulated": 0.5}, 4000),
}


def build_detector(plan: Plan, grapes: Path = GRAPES) -> Bundle:
    sets = []
    for each, share in plan.shares.items():
        photos = _simulated() if each == "simulated" else Photos(read_folder(grapes / each / "train"))
        sets.append(TrainingSet(photos, public_source(each, len(photos)), share))
    return build_bundle(sets, TrainingOptions(plan.method, steps=plan.steps))


def scored(bundle: Bundle, grapes: Path = GRAPES) -> Bundle:
    detector = Detector(bundle)
    tests = {each: Photos(read_folder(grapes / each / "test")) for each in VINEYARDS}
    return with_accuracy(bundle, {each: evaluate(detector, photos) for each, photos in tests.items()})


def _simulated() -> PhotoSet:
    stills = itertools.islice(labelled_stills(seed=0), SIMULATED_STILLS)
    return [LabelledPhoto("simulated", still.image, still.boxes, still.labels) for still in stills]
