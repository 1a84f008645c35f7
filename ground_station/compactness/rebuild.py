"""Building the shipped bundle from the public photo sets."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from edge.bundles import Bundle, CompactnessRecipe, Manifest, Source
from edge.compactness import (
    BERRY_NET_FILE,
    BOARD_LONG_SIDE,
    BOARD_NET_FILE,
    NAMED_FEATURES,
    NOT_CALIBRATED,
    RATING_FILE,
    SHIPPED_GAUGE,
    BoardFinder,
    Describer,
    Gauge,
    Shape,
    log_area_ratio,
)
from edge.files import replacing
from edge.vision import Detector, load_detector
from ground_station.compactness import public
from ground_station.compactness.nets.close_ups import CloseUp
from ground_station.compactness.nets.lessons import Backdrop
from ground_station.compactness.process import fit_process
from ground_station.compactness.scenes import on_a_board
from ground_station.compactness.scoring import Outcome, agreements, measure_labels, mirrored
from ground_station.compactness.words import train_words

BERRY_STEPS, BOARD_STEPS = 16_000, 1800
SIMULATED_CLUSTERS = 80
NOTES = [
    f"The ratings are {NOT_CALIBRATED}. They follow simulated clusters of known packing and model-labelled "
    "photos. `rowscout train --method compactness` puts them on a grower's own scale.",
    "The figures compare it with model-labelled photos kept out of training, and not with people's ratings.",
]


def train_networks(grapes: Path, stages: Path | None) -> dict[str, bytes]:
    """Each is kept in `stages` once it is finished, and is not trained again while it lies there."""
    networks = {}
    for name, train in {BERRY_NET_FILE: _berry_net, BOARD_NET_FILE: _board_net}.items():
        kept = stages / name if stages else None
        networks[name] = kept.read_bytes() if kept and kept.exists() else train(grapes)
        if kept:
            with replacing(kept) as draft:
                draft.write_bytes(networks[name])
    return networks


def _berry_net(grapes: Path) -> bytes:
    from ground_station.compactness.nets.train import train_berry_net

    close_ups = [CloseUp.of(entry.load()) for entry in public.close_up_photos(grapes)]
    return train_berry_net(public.berry_backdrops(grapes), close_ups, BERRY_STEPS)


def _board_net(grapes: Path) -> bytes:
    from ground_station.compactness.nets.train import train_board_net

    photos = (entry.load() for entry in public.training_photos(grapes, public.BOARD))
    boards = [Backdrop.of(photo, 1.1 * BOARD_LONG_SIDE, on_board=True) for photo in photos]
    return train_board_net(boards, BOARD_STEPS)


def train_rating(grapes: Path, detector: Detector, networks: dict[str, bytes]) -> bytes:
    gauge, board = Gauge(_bundle(networks)), BoardFinder(networks[BOARD_NET_FILE])
    labels = [label for label in public.model_labels(grapes, "train") if label.rating]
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
    return fit_process(rows, ratings, rows.mean(axis=0), weights).graph


def _row(outcome: Outcome) -> tuple[float, ...] | None:
    if (traits := outcome.rated) and outcome.mean_area_px and outcome.label.rating:
        return *traits.features, log_area_ratio(traits.area_px, outcome.mean_area_px), outcome.label.rating
    return None


def _importance(columns: int) -> np.ndarray:
    """Chosen by cross-validation on the training photos."""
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


def scored(bundle: Bundle, grapes: Path, detector: Detector) -> Bundle:
    gauge = Gauge(bundle)
    outcomes = list(measure_labels(public.model_labels(grapes, "test"), detector, gauge))
    figures: dict[str, float] = {}
    for name, (labelled, scores) in agreements(outcomes, gauge).items():
        figures |= {f"{name} clusters": labelled, f"{name} rated": scores.count, f"{name} R²": scores.r2 or 0}
        figures |= {f"{name} RMSE": scores.rmse, f"{name} within the 90% interval": scores.coverage}
    return replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, figures=figures))


def _bundle(files: dict[str, bytes], sources: list[Source] | None = None) -> Bundle:
    rebuild = f"python -m models.rebuild {SHIPPED_GAUGE}"
    manifest = Manifest(recipe=CompactnessRecipe(), sources=sources or [], notes=NOTES, rebuild=rebuild)
    return Bundle(SHIPPED_GAUGE, manifest, files)


def build_gauge(grapes: Path, sources: list[Source], stages: Path | None) -> Bundle:
    """The rating learns through the default detector's masks."""
    detector, files = load_detector(), train_networks(grapes, stages)
    files[RATING_FILE] = train_rating(grapes, detector, files)
    files |= train_words(public.cluster_examples(grapes), Describer(files[BERRY_NET_FILE]))
    return scored(_bundle(files, sources), grapes, detector)
