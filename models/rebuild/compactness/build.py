"""Building the shipped compactness bundle from the public photo sets."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge.bundles import Bundle, BundleManifest, CompactnessRecipe, TrainingSource
from edge.compactness import (
    BERRY_NET_FILE,
    BOARD_NET_FILE,
    NOT_CALIBRATED,
    RATING_FILE,
    SHIPPED_GAUGE,
    BoardFinder,
    Gauge,
    log_area_ratio,
)
from edge.compactness.board import BOARD_LONG_SIDE
from edge.compactness.shape import Shape
from edge.compactness.traits import NAMED_FEATURES
from edge.files import replacing
from edge.vision import Detector, load_detector
from edge.vision.canopy import DenseDescriptor
from ground_station.training.gaussian_process import fit_gaussian_process
from models.rebuild.compactness.composites import on_a_board
from models.rebuild.compactness.photo_sets import (
    BOARD,
    berry_backdrops,
    close_up_photos,
    cluster_examples,
    model_labels,
    photo_counts,
    training_photos,
)
from models.rebuild.compactness.samples import Backdrop, CloseUp
from models.rebuild.compactness.scoring import MeasuredLabel, agreements, measure_labels, mirrored
from models.rebuild.compactness.visual_words import train_words
from models.rebuild.sources import public_source

BERRY_STEPS, BOARD_STEPS = 16_000, 1800
SIMULATED_CLUSTERS = 80
NOTES = [
    f"The ratings are {NOT_CALIBRATED}. They follow simulated clusters of known packing and model-labelled "
    "photos. `rowscout train --method compactness` puts them on a grower's own scale.",
    "The figures compare it with model-labelled photos kept out of training, and not with people's ratings.",
]


def train_networks(grapes: Path, stages: Path | None) -> dict[str, bytes]:
    """The berry and board networks. One that `stages` holds is not trained again."""
    networks = {}
    for name, train in {BERRY_NET_FILE: _berry_net, BOARD_NET_FILE: _board_net}.items():
        kept = stages / name if stages else None
        networks[name] = kept.read_bytes() if kept and kept.exists() else train(grapes)
        if kept:
            with replacing(kept) as draft:
                draft.write_bytes(networks[name])
    return networks


def _berry_net(grapes: Path) -> bytes:
    from models.rebuild.compactness.networks import train_berry_net

    close_ups = [CloseUp.of(entry.load()) for entry in close_up_photos(grapes)]
    return train_berry_net(berry_backdrops(grapes), close_ups, BERRY_STEPS)


def _board_net(grapes: Path) -> bytes:
    from models.rebuild.compactness.networks import train_board_net

    photos = (entry.load() for entry in training_photos(grapes, BOARD))
    boards = [Backdrop.of(photo, 1.1 * BOARD_LONG_SIDE, on_board=True) for photo in photos]
    return train_board_net(boards, BOARD_STEPS)


def train_rating(grapes: Path, detector: Detector, networks: dict[str, bytes]) -> bytes:
    gauge, board = Gauge(_bundle(networks)), BoardFinder(networks[BOARD_NET_FILE])
    labels = [label for label in model_labels(grapes, "train") if label.rating]
    real, flipped = (
        [_row(each) for each in measure_labels(labels, detector, gauge, change)]
        for change in (None, mirrored)
    )
    table = np.array([*filter(None, real), *_simulated(gauge, board)])
    rows, ratings = table[:, :-1], table[:, -1]
    pairs = np.array([pair for pair in zip(real, flipped, strict=True) if all(pair)])[..., :-1]
    # A feature counts for as much as it stays the same in a mirror.
    steadiness = np.maximum(1 - pairs.var(axis=1, ddof=1).mean(axis=0) / (pairs[:, 0].var(axis=0) + 1e-9), 0)
    weights = _importance(rows.shape[1]) * steadiness**2 / (rows.std(axis=0) + 1e-3)
    return fit_gaussian_process(rows, ratings, rows.mean(axis=0), weights).graph


def _row(outcome: MeasuredLabel) -> tuple[float, ...] | None:
    if (traits := outcome.rated) and outcome.mean_area_px and outcome.label.rating:
        return *traits.features, log_area_ratio(traits.area_px, outcome.mean_area_px), outcome.label.rating
    return None


def _importance(columns: int) -> np.ndarray:
    """Each feature's weight in the kernel, chosen by cross-validation on the training photos."""
    weights = np.ones(columns)
    weights[: len(Shape._fields)] = weights[-1] = 0.4
    weights[NAMED_FEATURES.index("packing")] = 2
    return weights


def _simulated(gauge: Gauge, board: BoardFinder) -> Iterator[tuple[float, ...]]:
    rng = np.random.default_rng(0)
    for rating in np.linspace(1, 9, SIMULATED_CLUSTERS):
        image, _ = on_a_board(rng, rating, 14)
        if len(found := board.detect(image)) and (
            traits := gauge.measure(found.view(image, 0), on_board=True).rated
        ):
            yield *traits.features, 0, rating


def _scored(bundle: Bundle, grapes: Path, detector: Detector) -> Bundle:
    gauge = Gauge(bundle)
    outcomes = list(measure_labels(model_labels(grapes, "test"), detector, gauge))
    figures: dict[str, float] = {}
    for name, (labelled, scores) in agreements(outcomes, gauge).items():
        figures |= {f"{name} clusters": labelled, f"{name} rated": scores.count, f"{name} R²": scores.r2 or 0}
        figures |= {f"{name} RMSE": scores.rmse, f"{name} within the 90% interval": scores.coverage}
    return bundle.with_manifest(figures=figures)


def _bundle(files: dict[str, bytes], sources: list[TrainingSource] | None = None) -> Bundle:
    manifest = BundleManifest(recipe=CompactnessRecipe(), sources=sources or [], notes=NOTES)
    return Bundle(SHIPPED_GAUGE, manifest, files)


def build_gauge(grapes: Path, stages: Path | None) -> Bundle:
    """Train and score the whole bundle. The rating learns through the default detector's masks."""
    detector, files = load_detector(), train_networks(grapes, stages)
    files[RATING_FILE] = train_rating(grapes, detector, files)
    files |= train_words(cluster_examples(grapes), DenseDescriptor(files[BERRY_NET_FILE]))
    sources = [public_source(name, count) for name, count in photo_counts(grapes).items()]
    return _scored(_bundle(files, sources), grapes, detector)
