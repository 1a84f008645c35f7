"""Paper 1's experiment: click a few random points on a photo, then score the rest of its pixels.

python -m benchmarks.few_clicks [--split train]
"""

from collections import defaultdict

import click
import numpy as np

from benchmarks.photo_sets import masked_photos
from edge.bundles import CascadeRecipe, TrainingSource
from edge.images import resize_labels
from edge.vision import (
    OPPONENT_CHANNELS,
    Detector,
    contrast_features,
    group_pixels,
    hsv_features,
    onnx_margins,
    stage_bytes,
)
from edge.vision.cascade import Cascade
from ground_station.evaluation import Confusion
from ground_station.labels import Click, LabelledPhoto
from ground_station.training import TrainingOptions, TrainingSet, build_bundle
from ground_station.training.cascade import fit_svm
from ground_station.training.export import export_classifier
from ground_station.training.grouping import fit_grouping

RECIPE = CascadeRecipe("yellow")


def draw_points(truth, allowed, count, rng):
    """(rows, columns) of `count` pixels, half on fruit, among the allowed ones where there are enough."""
    places = []
    for part in (truth, ~truth):
        pool = np.flatnonzero(part & allowed)
        places.append(
            rng.choice(pool if len(pool) >= count else np.flatnonzero(part), count // 2, replace=False)
        )
    return np.divmod(np.concatenate(places), truth.shape[1])


def score(found, truth, *clicked):
    found = resize_labels(found.view(np.uint8), truth.shape[::-1]) > 0
    scored = np.ones(truth.shape, bool)
    for points in clicked:
        scored[points] = False
    return Confusion.of(found[scored], truth[scored])


def paper_cascade(photo, count, rng):
    """As in the paper, the second stage gets new points, from what the first lets through."""
    truth = photo.mask > 0
    size = truth.shape[::-1]
    blurred, colours = stage_bytes(photo.image, RECIPE.long_side)

    def stage(pixels, features_of, points):
        rows, columns = (points[axis] * pixels.shape[axis] // truth.shape[axis] for axis in (0, 1))
        features = features_of(pixels[rows, columns])
        return onnx_margins(export_classifier(fit_svm(features, truth[points].astype(int)), features))

    first_points = draw_points(truth, True, count, rng)
    first = stage(blurred[..., OPPONENT_CHANNELS["yellow"]], contrast_features, first_points)
    survivors = Cascade(RECIPE, first, lambda rows: rows[:, 0]).stages(photo.image)[0]
    second_points = draw_points(truth, resize_labels(survivors.view(np.uint8), size) > 0, count, rng)
    margins = Cascade(RECIPE, first, stage(colours, hsv_features, second_points))(photo.image)
    grouping, threshold = fit_grouping(
        [LabelledPhoto(photo.name, photo.image)], RECIPE.grouping, lambda _: margins
    )
    maps = {
        "first stage": survivors,
        "second stage": margins > 0,
        "bunches": group_pixels(margins, grouping, size, threshold).labels > 0,
    }
    return {name: score(found, truth, first_points, second_points) for name, found in maps.items()}, (
        first_points,
        second_points,
        maps["second stage"],
    )


def as_trained(method, photo, count, rng):
    """What `rowscout train` makes of one points.csv."""
    truth = photo.mask > 0
    points = draw_points(truth, True, count, rng)
    clicks = [Click(x, y, "grape" if truth[y, x] else "other") for y, x in zip(*points, strict=True)]
    clicked = TrainingSet(
        [LabelledPhoto(photo.name, photo.image, clicks=clicks)], TrainingSource(photo.name, 1)
    )
    found = Detector(build_bundle([clicked], TrainingOptions(method))).detect(photo.image)
    return score(found.labels > 0, truth, points)


def report(name, count, draws):
    """`draws` holds each draw's confusions, one a photo."""
    accuracy, f1 = (
        np.mean([[getattr(c, key) for c in draw] for draw in draws], axis=1) for key in ("accuracy", "f1")
    )
    pooled = np.mean([sum(draw, Confusion()).f1 for draw in draws])
    print(
        f"{name:22} {count:3} points  accuracy {accuracy.mean():.3f}  F1 {f1.mean():.3f} "
        f"({f1.min():.3f} to {f1.max():.3f}; pixels pooled {pooled:.3f})",
        flush=True,
    )


@click.command()
@click.option("--split", default="test")
@click.option("--draws", default=5)
@click.option("--points", "counts", multiple=True, type=int, default=range(10, 101, 10))
@click.option("--method", "methods", multiple=True, default=["paper", "cascade", "texture"])
def main(split, draws, counts, methods):
    photos = list(masked_photos(split))
    for count in counts:
        results = defaultdict(lambda: [[] for _ in range(draws)])
        for draw in range(draws):
            rng = np.random.default_rng(draw)
            for photo in photos:
                for method in methods:
                    if method == "paper":
                        for name, confusion in paper_cascade(photo, count, rng)[0].items():
                            results[f"paper, {name}"][draw].append(confusion)
                    elif count in (20, 100):
                        results[f"train --method {method}"][draw].append(
                            as_trained(method, photo, count, rng)
                        )
        for name, confusions in results.items():
            report(name, count, confusions)


if __name__ == "__main__":
    main()
