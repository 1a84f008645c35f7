"""Rebuild a shipped bundle from the public photo sets: python -m models.rebuild NAME"""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import click
import msgspec

from edge.bundles import Bundle, Source
from edge.compactness import SHIPPED_GAUGE
from edge.vision import Detector
from ground_station.compactness.public import photo_counts
from ground_station.compactness.rebuild import build_gauge
from ground_station.evaluation.evaluate import evaluate
from ground_station.labels import LabelledPhoto, Photos, PhotoSet, read_folder
from ground_station.simulator.stills import labelled_stills
from ground_station.training import Method, save_bundle, with_accuracy
from ground_station.training.build import Lesson, build_bundle

MODELS = Path(__file__).parent
GRAPES = MODELS.resolve().parents[1] / "shared" / "data" / "grapes"
VINEYARDS = ("wgisd", "night", "ai4agriculture")
SIMULATED_STILLS = 120

# Credit, licence, and whether that allows commercial use.
TERMS = {
    "wgisd": ("Embrapa WGISD, Santos et al. 2019, doi 10.5281/zenodo.3361736", "CC BY-NC 4.0", False),
    "night": ("Fei et al. 2021, plant-ai-biophysics-lab/CropGANData", "none stated", False),
    "ai4agriculture": (
        "Morros et al. 2021, doi 10.5281/zenodo.5660081",
        "Apache 2.0, per Dataset Ninja",
        True,
    ),
    "single-clusters": ("manushibt/Qunatifying-Grapevine-Cluster-Closure-QCC-", "none stated", False),
    "berries": ("Roboflow project iagi/iagi", "CC BY 4.0", True),
    "simulated": ("Rowscout's simulator", "MIT", True),
}


@dataclass(frozen=True)
class Plan:
    method: Method
    shares: dict[str, float]
    steps: int | None = None


PLANS = {
    "blue": Plan("cascade", {"night": 1}),
    "yellow": Plan("cascade", {"wgisd": 1}),
    "scout": Plan("net", {"wgisd": 0.41, "night": 0.29, "ai4agriculture": 0.22, "simulated": 0.08}, 36_000),
    "scout-open": Plan("net", {"ai4agriculture": 0.5, "simulated": 0.5}, 4000),
}


def build(name: str, plan: Plan, grapes: Path = GRAPES) -> Bundle:
    lessons = []
    for each, share in plan.shares.items():
        photos = _simulated() if each == "simulated" else Photos(read_folder(grapes / each / "train"))
        lessons.append(Lesson(photos, Source(each, len(photos), *TERMS[each]), share))
    return build_bundle(name, plan.method, lessons, steps=plan.steps)


def scored(bundle: Bundle, grapes: Path = GRAPES) -> Bundle:
    detector = Detector(bundle)
    tests = {each: Photos(read_folder(grapes / each / "test")) for each in VINEYARDS}
    bundle = with_accuracy(bundle, {each: evaluate(detector, photos) for each, photos in tests.items()})
    rebuild = f"python -m models.rebuild {bundle.name}"
    return replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, rebuild=rebuild))


def _simulated() -> PhotoSet:
    stills = itertools.islice(labelled_stills(seed=0), SIMULATED_STILLS)
    return [LabelledPhoto("simulated", still.image, still.boxes, still.labels) for still in stills]


@click.command()
@click.argument("name", type=click.Choice([*PLANS, SHIPPED_GAUGE]))
@click.option(
    "--grapes", type=click.Path(exists=True, path_type=Path), default=GRAPES, help="The photo sets."
)
@click.option(
    "--stages",
    type=click.Path(file_okay=False, path_type=Path),
    help="For compactness: keep each finished network in this folder, and use those that it holds.",
)
def main(name: str, grapes: Path, stages: Path | None) -> None:
    if name == SHIPPED_GAUGE:
        sources = [Source(each, count, *TERMS[each]) for each, count in photo_counts(grapes).items()]
        bundle = build_gauge(grapes, sources, stages)
    else:
        bundle = scored(build(name, PLANS[name], grapes), grapes)
    save_bundle(bundle, MODELS / name)


if __name__ == "__main__":
    main()
