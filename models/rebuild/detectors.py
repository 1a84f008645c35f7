"""The recipes for the shipped detectors."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

from edge.bundles import MANIFEST_FILE, Bundle, load_bundle
from edge.vision import Detector, make_finder
from ground_station.evaluation import evaluate, unbiased_threshold
from ground_station.training import TrainingOptions, TrainingSet, build_bundle, save_bundle, with_accuracy
from models.rebuild.grape_sets import UNLABELLED, VINEYARDS, Split, grape_photos
from models.rebuild.sources import GRAPES, public_source

SCORED_ON = VINEYARDS[:4]  # the boxes of the others are too loose to score against
KNOWN = (
    *SCORED_ON,
    "close-ups",
    "simulated",
)  # results on the others are too poor, or unchecked, to go unmarked


@dataclass(frozen=True)
class Plan:
    method: str
    shares: dict[str, float]
    steps: int | None = None
    rate: float | None = None
    first_stage: "Plan | None" = None  # whose network this one goes on from
    split: Split = "train"
    rescaled: dict[tuple[str, int], float] = field(default_factory=dict)  # shares at other bunch sizes, in px


FIRST_STAGE = Plan("net", {"wgisd": 0.41, "night": 0.29, "ai4agriculture": 0.22, "simulated": 0.08}, 36_000)
PLANS = {
    "blue": Plan("cascade", {"night": 1}),
    "yellow": Plan("cascade", {"wgisd": 1}),
    "scout": Plan(
        "net",
        {"wgisd": 0.22, "night": 0.18, "ai4agriculture": 0.16, "table-grapes": 0.08, "negroamaro": 0.03}
        | {"timelapse": 0.03, "no-fruit": 0.03, "close-ups": 0.01, "simulated": 0.04}
        | {"varieties": 0.05, "amber": 0.025, "trunks": 0.03, "berries": 0.015},
        steps=20_000,
        rate=0.008,
        first_stage=FIRST_STAGE,
        split="fit",
        rescaled={("close-ups", 200): 0.015, ("amber", 200): 0.015, ("berries", 200): 0.01}
        | {("wgisd", 160): 0.01, ("wgisd", 24): 0.02, ("varieties", 28): 0.01, ("no-fruit", 70): 0.01},
    ),
    "scout-open": Plan("net", {"ai4agriculture": 0.5, "simulated": 0.5}, 4000),
}


def build_detector(name: str, plan: Plan, stages: Path, grapes: Path = GRAPES) -> Bundle:
    """`stages` keeps a checkpoint under `name`, so that a run that was stopped goes on where it was."""
    parent = plan.first_stage and staged(f"{name}-first-stage", plan.first_stage, stages, grapes)
    sets = []
    for (each, bunch_px), share in (
        {(each, None): share for each, share in plan.shares.items()} | plan.rescaled
    ).items():
        if each in UNLABELLED:
            from models.rebuild.teachers import teacher_labelled

            photos = teacher_labelled(each, stages, grapes)
        else:
            photos = grape_photos(each, plan.split, grapes)
        known = bunch_px is None and each in KNOWN
        sets.append(TrainingSet(photos, public_source(each, len(photos)), share, bunch_px, known))
    checkpoint = stages / f"{name}.checkpoint"
    options = TrainingOptions(plan.method, parent, steps=plan.steps, rate=plan.rate, checkpoint=checkpoint)
    bundle = build_bundle(sets, options)
    if plan.split == "fit":  # training photos score higher than new ones, and would give too high a threshold
        unseen = itertools.chain(*(grape_photos(each, "validation", grapes) for each in SCORED_ON))
        bundle = bundle.with_manifest(
            threshold=unbiased_threshold(make_finder(bundle.manifest.recipe, bundle.file), unseen)
        )
    # A set that the parent used too is listed once, with the parent's photos, which include these.
    sources = {each.name: each for each in reversed(bundle.manifest.sources)}
    return bundle.with_manifest(sources=[sources[each] for each in plan.shares])


def staged(name: str, plan: Plan, stages: Path, grapes: Path = GRAPES) -> Bundle:
    """The plan's bundle from `stages`, where it is first built if need be."""
    if not (stages / name / MANIFEST_FILE).exists():
        save_bundle(build_detector(name, plan, stages, grapes), stages / name)
    return load_bundle(stages / name)


def scored(bundle: Bundle, grapes: Path = GRAPES) -> Bundle:
    detector = Detector(bundle)
    return with_accuracy(
        bundle, {each: evaluate(detector, grape_photos(each, "test", grapes)) for each in SCORED_ON}
    )
