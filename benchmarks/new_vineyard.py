"""Each vineyard left out of teacher and network alike: is it noticed, and how well is it then learnt?

python -m benchmarks.new_vineyard WORK_FOLDER [--vineyard NAME] [--route NAME]

Every model is kept in the folder and built only once, so a run that was stopped goes on where it was.
"""

import shutil
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.photo_sets import GRAPES, photo_set
from edge.bundles import MANIFEST_FILE
from edge.vision import load_detector
from ground_station.evaluation import evaluate
from ground_station.training import save_bundle, train
from models.rebuild import detectors, teachers

# The sets that go with each vineyard. `no-fruit` shows negroamaro's vines.
LEFT_OUT = {
    "table-grapes": ("table-grapes",),
    "night": ("night",),
    "ai4agriculture": ("ai4agriculture",),
    "negroamaro": ("negroamaro", "timelapse", "no-fruit"),
    "timelapse": ("negroamaro", "timelapse", "no-fruit"),
}
ROUTES = ("untaught", "no-labels", "five-labelled", "commercial")
NETWORK_SHARES = {
    "wgisd": 0.3,
    "table-grapes": 0.12,
    "night": 0.2,
    "ai4agriculture": 0.2,
    "negroamaro": 0.04,
} | {
    "timelapse": 0.04,
    "no-fruit": 0.03,
    "close-ups": 0.02,
    "simulated": 0.06,
}
NETWORK_STEPS, HEAD_STEPS = 3000, 1200
LABELLED_FRAMES = 5


def is_built(folder):
    return (folder / MANIFEST_FILE).exists()


def network_without(vineyard, work, commercial):
    if commercial and vineyard not in detectors.PLANS["scout-open"].shares:
        return "scout-open"
    name, plan = "scout-first-stage", detectors.FIRST_STAGE
    if vineyard in plan.shares:
        name = f"scout{'-open' * commercial}-without-{vineyard}"
        shares = detectors.PLANS["scout-open"].shares if commercial else NETWORK_SHARES
        plan = detectors.Plan("net", without(shares, vineyard), NETWORK_STEPS)
    detectors.staged(name, plan, work)
    return work / name


def teacher_without(vineyard, work, commercial):
    shares, steps = teachers.PLANS["teacher-open" if commercial else "teacher"]
    if vineyard not in shares:
        return "teacher-open"
    folder = work / f"teacher{'-open' * commercial}-without-{LEFT_OUT[vineyard][0]}"
    if not is_built(folder):
        save_bundle(teachers.build_teacher(without(shares, vineyard), min(steps, HEAD_STEPS), work), folder)
    return folder


def without(shares, vineyard):
    return {name: share for name, share in shares.items() if name not in LEFT_OUT[vineyard]}


def frames_of(vineyard, folder, labelled):
    """Its training photos, with the boxes of a few drawn at random."""
    shutil.rmtree(folder, ignore_errors=True)
    photos = sorted(shutil.copytree(GRAPES / vineyard / "train" / "images", folder / "images").iterdir())
    (folder / "labels").mkdir()
    for photo in np.random.default_rng(0).choice(photos, labelled, replace=False):
        shutil.copy(GRAPES / vineyard / "train" / "labels" / f"{photo.stem}.txt", folder / "labels")
    return folder


def taught(vineyard, route, work):
    commercial, folder = route == "commercial", work / f"{route}-{vineyard}"
    start = network_without(vineyard, work, commercial)
    if route == "untaught":
        return start
    if not is_built(folder):
        teacher = teacher_without(vineyard, work, commercial)
        frames = frames_of(vineyard, work / "frames", 0 if route == "no-labels" else LABELLED_FRAMES)
        began = time.process_time()
        train(frames, folder, start_from=start, teacher=teacher, commercial=commercial)
        print(f"{vineyard}, {route}: taught in {time.process_time() - began:.0f} s of CPU time")
    return folder


@click.command()
@click.argument("work", type=click.Path(path_type=Path))
@click.option(
    "--vineyard", "vineyards", type=click.Choice(list(LEFT_OUT)), multiple=True, default=list(LEFT_OUT)
)
@click.option("--route", "routes", type=click.Choice(ROUTES), multiple=True, default=ROUTES)
@click.option(
    "--split", type=click.Choice(["train", "test"]), default="test", help="Choose settings on train."
)
def main(work, vineyards, routes, split):
    for vineyard in vineyards:
        photos = photo_set(vineyard, split)
        full = evaluate(load_detector(), photos).box_f1_iou50  # the default has learnt every vineyard
        for route in routes:
            detector = load_detector(taught(vineyard, route, work))
            scores = evaluate(detector, photos)
            evidence = " ".join(f"{each:.2f}" for each in detector.bundle.manifest.figures.values())
            print(
                f"{vineyard:15}{route:14} AP50 {scores.ap50:.2f}  F1 {scores.box_f1_iou50:.2f} "
                f"({scores.box_f1_iou50 / full:.0%} of {full:.2f})  count {scores.count_error:+.0%}  "
                f"marked {scores.unfamiliar_photos} of {scores.photos}  evidence {evidence or '-'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
