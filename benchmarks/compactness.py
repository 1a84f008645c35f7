"""Ratings against the model-labelled clusters, their steadiness, and how many pixels a berry needs."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import click
import cv2
import numpy as np

from benchmarks.photo_sets import GRAPES
from edge.compactness import BERRY_NET_FILE, BOARD_NET_FILE, BoardFinder, Gauge
from edge.compactness.berries import BerryReader
from edge.vision import load_detector
from ground_station.training.gaussian_process import Agreement
from models.rebuild.compactness.build import rating_bundle, training_for
from models.rebuild.compactness.canopies import NIGHT_BERRY_PX, cut_out, lay_in, real_canopies
from models.rebuild.compactness.lessons import detected_view
from models.rebuild.compactness.photo_sets import BOARD, model_labels
from models.rebuild.compactness.scoring import agreements, measure_labels, mirrored, rated_shares
from testbed.counting import count
from testbed.rows import real_row

LEFT_OUT = (["wgisd"], ["night"], ["ai4agriculture"])  # the others have under 40 ratings each


def warped(turn_deg, scale, image, boxes):
    """On a canvas that holds all of the photo."""
    height, width = image.shape[:2]
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), turn_deg, scale)
    size = np.abs(warp[:, :2]) @ (width, height)
    warp[:, 2] += (size - (width, height)) / 2
    if turn_deg:
        image = cv2.warpAffine(
            image, warp, size.astype(int), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
    else:
        image = cv2.resize(image, size.astype(int), interpolation=cv2.INTER_AREA)
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2 @ warp[:, :2].T + warp[:, 2]
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ warp[:, :2].T ** 2)  # a bunch is an ellipse
    return image, np.hstack([middles - halves, middles + halves])


def darker(image, boxes):
    return cv2.convertScaleAbs(image, alpha=2 ** (-0.5 / 2.2)), boxes


CHANGES = {
    "mirrored": mirrored,
    "turned 20°": partial(warped, 20, 1),
    "scaled by 0.7": partial(warped, 0, 0.7),
    "half a stop darker": darker,
}


def show_agreement(outcomes, gauge):
    for name, (labelled, scores) in agreements(outcomes, gauge).items():
        print(
            f"{name:6} {scores.count} of {labelled} rated, R² {scores.r2:.2f}, RMSE {scores.rmse:.2f}, "
            f"{scores.coverage:.0%} within the 90% interval"
        )
    for name, (rated, of) in rated_shares(outcomes).items():
        print(f"{name}: {rated} of {of} rated, {rated / of:.0%}")
    field = [each for each in outcomes if each.label.drawn in ("random", "large")]
    for state in sorted({each.label.state for each in field}):
        group = [each.measured for each in field if each.label.state == state]
        reasons = Counter((each.not_rated or "rated") if each else "not found" for each in group)
        print(f"labelled {state}: {dict(reasons)}")
    for name in sorted({each.label.set for each in field}):
        own = [each for each in field if each.label.set == name]
        errors = [
            each.rating(gauge)[0] - each.label.rating for each in own if each.rated and each.label.rating
        ]
        if errors:
            print(
                f"{name}: {rated_shares(own)}, bias {np.mean(errors):+.2f}, "
                f"RMSE {np.mean(np.square(errors)) ** 0.5:.2f}"
            )


def show_labels():
    """How well the labels agree with themselves. No model can be expected to do much better."""
    twice = [(each.rating, each.rating_again) for each in model_labels(GRAPES, "train") if each.rating_again]
    print(f"Rated again: {scores(*np.array(twice).T)}")


def scores(labels, ratings):
    agreement = Agreement.of(labels, ratings, np.zeros_like(ratings))
    return (
        f"{agreement.count} bunches, R² {agreement.r2:.2f}, RMSE {agreement.rmse:.2f}, "
        f"bias {np.mean(ratings - labels):+.2f}, correlation {np.corrcoef(labels, ratings)[0, 1]:.2f}"
    )


def show_vineyards(stages, detector):
    """The berry network and the process are trained again without each group's ratings."""
    training, pooled = training_for(GRAPES, stages), []
    for without in LEFT_OUT:
        gauge = Gauge(rating_bundle(training, without))
        labels = [each for each in model_labels(GRAPES, "train") if each.rating and each.set in without]
        outcomes = measure_labels(labels, detector, gauge)
        pooled += (pairs := [(each.label.rating, each.rating(gauge)[0]) for each in outcomes if each.rated])
        print(f"Without {', '.join(without)}: {scores(*np.array(pairs).T)}", flush=True)
    print(f"Each left out in turn: {scores(*np.array(pooled).T)}")


def show_night(labels, detector, gauge):
    """Each board cluster is laid into four night canopies, which the detector then searches."""
    rng, rows = np.random.default_rng(0), []
    canopies = real_canopies([each for each in labels if each.set == "night"], detector, 25)
    finder, reader = (
        BoardFinder(gauge.bundle.file(BOARD_NET_FILE)),
        BerryReader(gauge.bundle.file(BERRY_NET_FILE)),
    )
    for cutout in list(cut_out(labels, finder, reader)) * 4:
        image, truth = lay_in(rng, cutout, canopies[rng.integers(len(canopies))], NIGHT_BERRY_PX)
        views = truth.view(image, 0), detected_view(image, truth, detector)
        rows.append([cutout.rating, *(view and gauge.rating(gauge.measure(view))[0] for view in views)])
    truths, *found = np.array(rows, float).T
    for name, ratings in zip(("true outline", "detector"), found, strict=True):
        rated = np.isfinite(ratings)
        print(
            f"At night, by the {name}: {rated.sum()} of {len(truths)} rated "
            f"({rated[truths <= 3].mean():.0%} of the loose), "
            f"slope {np.polyfit(truths[rated], ratings[rated], 1)[0]:.2f}, "
            f"RMSE {np.mean((ratings - truths)[rated] ** 2) ** 0.5:.2f}"
        )


def show_row(model, gauge):
    """One bunch's ratings from frame to frame, and what becomes of the best views."""
    pictures = real_row("night-row", model)
    whole, ratings = count(pictures), defaultdict(list)
    for (image, found), tracks in zip(pictures, whole.counted_ids, strict=True):
        for index, track in enumerate(tracks):
            if track and (rating := gauge.rating(gauge.measure(found.view(image, index)))[0]):
                ratings[track].append(rating)
    variances = [np.var(each, ddof=1) for each in ratings.values() if len(each) > 1]
    print(
        f"{len(variances)} bunches are rated in several frames, with an sd of {np.mean(variances) ** 0.5:.2f}"
    )
    best = [gauge.measure_clearest(bunch.view, bunch.side_views)[1] for bunch in whole.bunches]
    spread = np.quantile([gauge.rating(each)[0] for each in best if each.rated], (0.05, 0.95)).round(1)
    print(f"Best views: {dict(Counter(each.not_rated or 'rated' for each in best))}; nine in ten in {spread}")


def show_steadiness(outcomes, detector, gauge):
    before = [each for each in outcomes if each.rated and each.label.rating]
    for name, change in CHANGES.items():
        after = measure_labels([each.label for each in before], detector, gauge, change)
        pairs = [(old, new) for old, new in zip(before, after, strict=True) if new.rated]
        moves = np.array([abs(old.rating(gauge)[0] - new.rating(gauge)[0]) for old, new in pairs])
        board = np.array([old.label.set == BOARD for old, _ in pairs])
        print(
            f"{name:19} moves {moves.mean():.2f} (board {moves[board].mean():.2f}, field "
            f"{moves[~board].mean():.2f}); {len(pairs)} of {len(before)} still rated"
        )


def show_berry_sizes(outcomes, gauge):
    """The same views, shrunk until a berry is so many pixels across. The size limit is ignored here."""
    sharp = [each for each in outcomes if each.rated and each.label.rating and each.rated.berry_px >= 16]
    print(
        f"{len(sharp)} clusters: berry px, RMSE, mean move, berries counted of those at full size, still "
        "rated"
    )
    for berry_px in (14, 10, 8, 7, 6, 5, 4, 3):
        rows = []
        for each in sharp:
            size = np.array(each.view.pixels.shape[1::-1]) * berry_px / each.rated.berry_px
            pixels = cv2.resize(each.view.pixels, np.rint(size).astype(int), interpolation=cv2.INTER_AREA)
            measure = partial(
                gauge.measure, replace(each.view, pixels=pixels), on_board=each.label.set == BOARD
            )
            with patch("edge.compactness.gauge.why_not_rated", return_value=None):
                small = measure()
            if small.traits:
                rating, full = (gauge.curve(traits).at(1, 1)[0] for traits in (small.traits, each.rated))
                counted = small.traits.berries / each.rated.berries
                rows.append(
                    ((rating - each.label.rating) ** 2, abs(rating - full), counted, not measure().not_rated)
                )
        squared, move, counted, rated = np.mean(rows, axis=0)
        print(f"{berry_px:4} {squared**0.5:6.2f} {move:6.2f} {counted:6.0%} {rated:6.0%}")


@click.command()
@click.argument(
    "parts",
    nargs=-1,
    type=click.Choice(["agreement", "steadiness", "berry-size", "night", "row", "vineyards"]),
)
@click.option("--model")
@click.option("--split", type=click.Choice(["test", "validation", "train"]), default="test")
@click.option(
    "--stages", type=Path, help="As for models.rebuild. `vineyards` trains, and runs only when named."
)
def main(parts, model, split, stages):
    detector = load_detector(model)
    if "vineyards" in parts:
        show_vineyards(stages, detector)
        return
    gauge = Gauge(detector.bundle)
    labels = model_labels(GRAPES, split)
    outcomes = list(measure_labels(labels, detector, gauge))
    if not parts or "agreement" in parts:
        show_agreement(outcomes, gauge)
        show_labels()
    if not parts or "steadiness" in parts:
        show_steadiness(outcomes, detector, gauge)
    if not parts or "berry-size" in parts:
        show_berry_sizes(outcomes, gauge)
    if not parts or "night" in parts:
        show_night(labels, detector, gauge)
    if not parts or "row" in parts:
        show_row(model, gauge)


if __name__ == "__main__":
    main()
