"""A vineyard left out of training: is it noticed, and how well do five labelled frames teach it?

python -m benchmarks.new_vineyard WORK_FOLDER
"""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.photo_sets import VINEYARDS, photo_set
from edge.vision import load_detector
from ground_station.evaluation import evaluate
from ground_station.training import save_bundle, train
from models.rebuild.detectors import PLANS, build_detector

STEPS = 4000
FRAMES = 5


def report(title, model, vineyard):
    scores = evaluate(load_detector(model), photo_set(vineyard, "test"))
    print(
        f"{title:34} on {vineyard:15} AP50 {scores.ap50:.3f}  F1 {scores.box_f1_iou50:.3f}  "
        f"unfamiliar {scores.unfamiliar_photos} of {scores.photos}",
        flush=True,
    )


def label_some(vineyard, folder, seed):
    shutil.rmtree(folder, ignore_errors=True)
    entries = photo_set(vineyard, "train").entries
    for index in np.random.default_rng(seed).choice(len(entries), FRAMES, replace=False):
        photo = entries[index].path
        for path in (photo, photo.parents[1] / "labels" / f"{photo.stem}.txt"):
            (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / path.parent.name / path.name)


@click.command()
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--vineyard", type=click.Choice(VINEYARDS), default="ai4agriculture")
@click.option("--draws", default=3)
def main(work, vineyard, draws):
    without = work / f"without-{vineyard}"
    if not without.exists():
        plan = PLANS["scout"]
        shares = {name: share for name, share in plan.shares.items() if name != vineyard}
        save_bundle(build_detector(replace(plan, shares=shares, steps=STEPS)), without)
    for each in VINEYARDS:
        report("left out, no frames", without, each)
    for seed in range(draws):
        label_some(vineyard, work / "frames", seed)
        start, cpu_start = time.perf_counter(), time.process_time()
        train(work / "frames", work / "taught", start_from=without)
        spent = f"{time.perf_counter() - start:.0f} s, CPU {time.process_time() - cpu_start:.0f} s"
        report(f"{FRAMES} frames ({spent})", work / "taught", vineyard)
    report("default bundle", None, vineyard)


if __name__ == "__main__":
    main()
