"""Building the shipped compactness bundle from the public photo sets."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from pathlib import Path

import numpy as np

from edge.bundles import Bundle, BundleManifest, CompactnessRecipe, TrainingSource
from edge.compactness import (
    BERRY_NET_FILE,
    BOARD_NET_FILE,
    BOARD_RATING_FILE,
    NOT_CALIBRATED,
    RATING_FILE,
    SHIPPED_GAUGE,
    STATE_NET_FILE,
    BoardFinder,
    Gauge,
    log_area_ratio,
)
from edge.compactness.berries import BerryReader
from edge.compactness.board import BOARD_LONG_SIDE
from edge.compactness.gauge import IMPRESSION, ON_BOARD
from edge.compactness.shape import Shape
from edge.compactness.traits import NAMED_FEATURES
from edge.files import replacing
from edge.vision import BunchView, Detector, load_detector
from edge.vision.canopy import DenseDescriptor
from ground_station.training.gaussian_process import fit_gaussian_process
from models.rebuild.compactness.canopies import cut_out, real_canopies
from models.rebuild.compactness.composites import on_a_board
from models.rebuild.compactness.lessons import (
    describe,
    labelled_views,
    laid_in_views,
    real_lessons,
    simulated_lessons,
    whole_lesson,
)
from models.rebuild.compactness.photo_sets import (
    BOARD,
    LabelledBunch,
    berry_backdrops,
    close_up_photos,
    cluster_examples,
    field_photos,
    model_labels,
    photo_counts,
    training_photos,
)
from models.rebuild.compactness.samples import Backdrop, CloseUp
from models.rebuild.compactness.scoring import (
    MeasuredLabel,
    agreements,
    measure_labels,
    mirrored,
    rated_shares,
)
from models.rebuild.compactness.visual_words import train_words
from models.rebuild.sources import DINOV2_SOURCE, public_source

BERRY_STEPS, BOARD_STEPS, STATE_STEPS = 16_000, 1800, 2500
CANOPIES, LAID_IN_LESSONS, LAID_IN_ROWS = 70, 1200, 90
SIMULATED_CLUSTERS = 80
NOTES = [
    f"The ratings are {NOT_CALIBRATED}. They follow simulated clusters of known packing and model-labelled "
    "photos. `rowscout train --method compactness` puts them on a grower's own scale.",
    "The figures compare it with model-labelled photos kept out of training, and not with people's ratings.",
]


def train_networks(grapes: Path, stages: Path | None, detector: Detector) -> dict[str, bytes]:
    """The berry, board and state networks. One that `stages` holds is not trained again."""
    networks: dict[str, bytes] = {}
    recipes: dict[str, Callable[[Path], bytes]] = {
        BERRY_NET_FILE: _berry_net,
        BOARD_NET_FILE: _board_net,
        STATE_NET_FILE: partial(_state_net, detector, networks),
    }
    for name, train in recipes.items():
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


def _state_net(detector: Detector, networks: dict[str, bytes], grapes: Path) -> bytes:
    from ground_station.teacher import Backbone, backbone_weights
    from models.rebuild.compactness.networks import train_state_net
    from models.rebuild.teachers import DINOV2

    labels, backbone = model_labels(grapes, "fit"), Backbone(backbone_weights(DINOV2))
    views = list(labelled_views(field_photos(grapes), labels, detector))
    described = np.array([describe(view, lambda image: backbone(image).float().numpy()) for view, _ in views])
    laid_in = _laid_in(labels, detector, networks, LAID_IN_LESSONS)
    lessons = [*simulated_lessons(12, 150), *starmap(whole_lesson, laid_in), *real_lessons(views, described)]
    return train_state_net(lessons, STATE_STEPS)


def _laid_in(
    labels: list[LabelledBunch], detector: Detector, networks: dict[str, bytes], count: int
) -> Iterator[tuple[BunchView, float]]:
    cutouts = cut_out(labels, BoardFinder(networks[BOARD_NET_FILE]), BerryReader(networks[BERRY_NET_FILE]))
    return laid_in_views(list(cutouts), real_canopies(labels, detector, CANOPIES), detector, count)


def train_ratings(grapes: Path, detector: Detector, networks: dict[str, bytes]) -> dict[str, bytes]:
    """The vine's process learns from photos new to the state network, or it would trust that too far."""
    gauge, board = Gauge(_bundle(networks)), BoardFinder(networks[BOARD_NET_FILE])
    simulated, unseen = list(_simulated(gauge, board)), model_labels(grapes, "validation")
    laid_in = [
        (*traits.features, 0, rating)
        for view, rating in _laid_in(unseen, detector, networks, LAID_IN_ROWS)
        if (traits := gauge.measure(view).rated)
    ]
    boards = [each for each in model_labels(grapes, "fit") if each.set == BOARD]
    clear = [each for each in model_labels(grapes, "train") if each.drawn in ("all", "apart")]
    return {
        RATING_FILE: _process(unseen + boards, laid_in + simulated, detector, gauge, []),
        BOARD_RATING_FILE: _process(clear, simulated, detector, gauge, [IMPRESSION, ON_BOARD]),
    }


def _process(
    labels: list[LabelledBunch],
    made: list[tuple[float, ...]],
    detector: Detector,
    gauge: Gauge,
    unused: list[int],
) -> bytes:
    """Fit the labelled bunches and the `made` rows, without the `unused` columns."""
    labels = [each for each in labels if each.rating]
    real, flipped = (
        [_row(each) for each in measure_labels(labels, detector, gauge, change)]
        for change in (None, mirrored)
    )
    table = np.array([*filter(None, real), *made])
    rows, ratings = table[:, :-1], table[:, -1]
    pairs = np.array([pair for pair in zip(real, flipped, strict=True) if all(pair)])[..., :-1]
    # A feature counts for as much as it stays the same in a mirror.
    steadiness = np.maximum(1 - pairs.var(axis=1, ddof=1).mean(axis=0) / (pairs[:, 0].var(axis=0) + 1e-9), 0)
    weights = _importance(rows.shape[1]) * steadiness**2 / (rows.std(axis=0) + 1e-3)
    rows, weights = np.delete(rows, unused, 1), np.delete(weights, unused)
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
    weights[IMPRESSION], weights[ON_BOARD] = 4, 0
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
    figures = {f"{name}, share rated": rated / of for name, (rated, of) in rated_shares(outcomes).items()}
    for name, (labelled, scores) in agreements(outcomes, gauge).items():
        figures |= {f"{name} clusters": labelled, f"{name} rated": scores.count, f"{name} R²": scores.r2 or 0}
        figures |= {f"{name} RMSE": scores.rmse, f"{name} within the 90% interval": scores.coverage}
    return bundle.with_manifest(figures=figures)


def _bundle(files: dict[str, bytes], sources: list[TrainingSource] | None = None) -> Bundle:
    manifest = BundleManifest(recipe=CompactnessRecipe(), sources=sources or [], notes=NOTES)
    return Bundle(SHIPPED_GAUGE, manifest, files)


def training_sources(grapes: Path) -> list[TrainingSource]:
    return [*starmap(public_source, photo_counts(grapes).items()), DINOV2_SOURCE]


def build_gauge(grapes: Path, stages: Path | None) -> Bundle:
    """Train and score the whole bundle. The rating learns through the default detector's masks."""
    detector = load_detector()
    files = train_networks(grapes, stages, detector)
    files |= train_ratings(grapes, detector, files)
    files |= train_words(cluster_examples(grapes), DenseDescriptor(files[BERRY_NET_FILE]))
    return _scored(_bundle(files, training_sources(grapes)), grapes, detector)
