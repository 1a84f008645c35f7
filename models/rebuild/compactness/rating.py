"""Fitting the rating's Gaussian process, to bunches whose ratings the berry network has not learnt."""

from collections.abc import Collection, Iterator

import numpy as np

from edge.compactness import BERRY_NET_FILE, BoardFinder, Gauge, log_area_ratio
from edge.compactness.berries import BerryReader
from edge.compactness.traits import NAMED_FEATURES
from ground_station.training.gaussian_process import fit_gaussian_process
from models.rebuild.compactness.lessons import simulated_views
from models.rebuild.compactness.photo_sets import BOARD, model_labels
from models.rebuild.compactness.scoring import measure_labels
from models.rebuild.compactness.training import Training

SIMULATED_CLUSTERS = 60
Row = tuple[float, ...]  # the features, the log2 of R_AoM, and the rating


def fit_rating(training: Training, gauge: Gauge, without: Collection[str] = ()) -> bytes:
    """`without` names the vineyards whose ratings it is not to learn."""
    made = [*_laid_in(training, gauge), *_simulated(gauge, BoardFinder(training.board_net))]
    table = np.array([*_labelled(training, gauge, without), *made])
    rows, ratings = table[:, :-1], table[:, -1]
    weights = _importance(rows.shape[1]) / (rows.std(axis=0) + 1e-3)
    return fit_gaussian_process(rows, ratings, rows.mean(axis=0), weights).graph


def _importance(columns: int) -> np.ndarray:
    """Each feature's weight in the kernel, chosen by cross-validation on the validation photos."""
    weights = np.full(columns, 0.3)
    weights[NAMED_FEATURES.index("packing")] = 8
    return weights


def _labelled(training: Training, gauge: Gauge, without: Collection[str]) -> Iterator[Row]:
    labels = model_labels(training.grapes, "validation")
    labels += [each for each in model_labels(training.grapes, "fit") if each.set == BOARD]
    labels = [each for each in labels if each.rating and each.set not in without]
    for each in measure_labels(labels, training.detectors[0], gauge):
        if traits := each.rated:
            yield *traits.features, log_area_ratio(traits.area_px, each.mean_area_px), each.label.rating


def _laid_in(training: Training, gauge: Gauge) -> Iterator[Row]:
    for view, rating in training.laid_in("validation", BerryReader(gauge.bundle.file(BERRY_NET_FILE))):
        if traits := gauge.measure(view).rated:
            yield *traits.features, 0, rating


def _simulated(gauge: Gauge, board: BoardFinder) -> Iterator[Row]:
    for view, rating in simulated_views(board, SIMULATED_CLUSTERS, seed=0):
        if traits := gauge.measure(view, on_board=True).rated:
            yield *traits.features, 0, rating
