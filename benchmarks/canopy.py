"""The canopy model's speed, and cluster or not in a vineyard that gave no berries, words or candidates."""

import time
from functools import partial

import click
import cv2
import numpy as np
from sklearn.metrics import f1_score, recall_score

from benchmarks.photo_sets import GRAPES
from benchmarks.timing import side_by_side
from edge.compactness import shipped_gauge
from edge.images import read_photo
from edge.vision import CanopyClasses, rgb_lab_features
from edge.vision.canopy import GRID_PX, ClusterClassifier, at_working_size
from ground_station.labels import Photos, read_folder
from ground_station.training import canopy_points, fit_logistic
from ground_station.training.canopy import cluster_classifier_files, export_logistic
from models.rebuild.compactness.photo_sets import cluster_examples
from models.rebuild.compactness.visual_words import balanced, label_candidates, train_words

LEFT_OUT = GRAPES / "ai4agriculture"


def show_speed(split):
    for name in ("night", "wgisd"):
        colours, names = canopy_points(
            Photos(read_folder(GRAPES / name / "train")[::20]), np.random.default_rng(0)
        )
        classes, labels = np.unique(names, return_inverse=True)
        model = fit_logistic(rgb_lab_features(colours), labels)
        graph = export_logistic(model, rgb_lab_features(colours))
        start = time.process_time()
        table = CanopyClasses(classes.tolist(), graph)
        filling_s = time.process_time() - start
        times, equal = [], []
        for entry in read_folder(GRAPES / name / split)[:9]:
            frame = read_photo(entry.path)
            pixels = frame.reshape(-1, 3)
            jobs = {
                "float64": partial(by_scikit_learn, model, pixels, np.float64),
                "float32": partial(by_scikit_learn, model, pixels, np.float32),
                "table": partial(table, frame),  # once, so each frame is new to it
            }
            times.append(np.array(list(side_by_side(jobs, 1).values())) / len(pixels) * 1e9)
            equal.append(np.mean(table(frame).ravel() == jobs["float64"]()))
        double, single, looked_up = np.median(times, axis=0)
        print(
            f"{name}, {len(classes)} classes, ns a pixel: scikit-learn {double:.0f} (float32: {single:.0f}); "
            f"table {looked_up:.2f}, {double / looked_up:.0f}× ({single / looked_up:.0f}×); "
            f"{np.mean(equal):.4%} equal; filling takes {filling_s:.2f} s"
        )


def by_scikit_learn(model, pixels, precision):
    return model.predict(rgb_lab_features(pixels).astype(precision, copy=False))


def on_a_grid(extractor, size_px, pixels, mask):
    pixels, mask = at_working_size(pixels, mask)
    points = [
        cv2.KeyPoint(x, y, size_px, 0)
        for y, x in (np.argwhere(mask[::GRID_PX, ::GRID_PX]) * GRID_PX).tolist()
    ]
    found = extractor.compute(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), points)[1]
    return np.unpackbits(found, axis=1).astype(np.float32) if found.dtype == np.uint8 else np.sqrt(found)


def show_f1(name, test, examples):
    truth = [is_cluster for _, is_cluster in examples]
    said = [test.margin(each.pixels, each.mask) > 0 for each, _ in examples]
    specificity, sensitivity = recall_score(truth, said, average=None)
    print(
        f"{name}: F1 {f1_score(truth, said):.2f}, sensitivity {sensitivity:.2f}, specificity "
        f"{specificity:.2f}, of {len(truth)}"
    )


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["speed", "clusters", "descriptors"]))
@click.option("--split", type=click.Choice(["test", "train"]), default="test")
def main(parts, split):
    if not parts or "speed" in parts:
        show_speed(split)
    if parts == ("speed",):
        return
    taught_on, photos = read_folder(LEFT_OUT / "train")[::4], read_folder(LEFT_OUT / split)
    examples = balanced(label_candidates(Photos(taught_on), Photos(photos)), 400)
    show_f1(
        "berry network",
        ClusterClassifier.stored(cluster_classifier_files(shipped_gauge()).__getitem__),
        examples,
    )
    if not parts or "descriptors" in parts:
        training = cluster_examples(GRAPES)
        others = {
            "SIFT": (cv2.SIFT_create(), 2.5),
            "ORB": (cv2.ORB_create(edgeThreshold=0, patchSize=15), 15),
        }
        for name, how in others.items():
            describe = partial(on_a_grid, *how)
            show_f1(name, ClusterClassifier(describe, train_words(training, describe).__getitem__), examples)


if __name__ == "__main__":
    main()
