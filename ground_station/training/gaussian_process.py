"""Gaussian-process regression, tuned by Bayesian optimisation and exported to ONNX.

As in the compactness paper, the kernel is exponential and the basis linear.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from bayes_opt import TargetSpace
from bayes_opt.acquisition import ExpectedImprovement
from onnx import numpy_helper
from scipy.linalg import solve_triangular
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, Matern, WhiteKernel

from edge.compactness import SDS_IN_90_PERCENT
from edge.vision import OnnxModel
from ground_station.training.export import check_parity, probe_rows

# In rating points, but for the kernel's scale, which is in standard deviations of the features.
RANGES = {"slope": (0.01, 1.0), "signal": (0.05, 3.0), "scale": (1.0, 120.0), "noise": (0.25, 2.5)}
START = {"slope": 0.15, "signal": 0.7, "scale": 10.0, "noise": 0.7}
OFFSET_SD = 4.0

# Written out, since skl2onnx's graph takes the distances in a loop and leaves the noise out of the deviation.
_GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
process (double[n, features] rows) => (double[n] mean, double[n] sd) {
    centred = Sub(rows, centre)
    scaled = Mul(centred, weights)
    products = MatMul(scaled, known)
    squares = ReduceSumSquare<axes = [1]>(scaled)
    sums = Add(squares, known_squares)
    once = Sub(sums, products)
    twice = Sub(once, products)
    squared_distances = Abs(twice)
    distances = Sqrt(squared_distances)
    exponents = Mul(distances, decay)
    nearness = Exp(exponents)
    local = Mul(nearness, signal)
    linear = Mul(products, slope)
    varying = Add(local, linear)
    kernel = Add(varying, offset)
    mean = MatMul(kernel, alpha)
    in_single = Cast<to = 1>(kernel)
    whitened = MatMul(in_single, whitening)
    in_double = Cast<to = 11>(whitened)
    explained = ReduceSumSquare<axes = [1]>(in_double)
    own_linear = Mul(squares, slope)
    prior = Add(own_linear, constant_prior)
    variance = Sub(prior, explained)
    column = Sqrt(variance)
    sd = ReduceSum<keepdims = 0>(column, second_axis)
}
"""

Settings = dict[str, float]


@dataclass(frozen=True)
class Agreement:
    """How well predicted ratings match given ones."""

    count: int
    r2: float | None  # None where the ratings are all the same
    rmse: float
    coverage: float  # of the stated 90% interval

    @classmethod
    def of(cls, ratings: np.ndarray, means: np.ndarray, sds: np.ndarray) -> "Agreement":
        errors = means - ratings
        squared, covered = float(np.mean(errors**2)), np.abs(errors) <= SDS_IN_90_PERCENT * sds
        r2 = 1 - squared / float(ratings.var()) if np.ptp(ratings) else None
        return cls(len(ratings), r2, squared**0.5, float(covered.mean()))


@dataclass(frozen=True)
class GaussianProcess:
    """A fitted process as an ONNX graph, with its leave-one-out predictions."""

    graph: bytes
    settings: dict[str, float]
    left_out_means: np.ndarray  # each target predicted from the others, tuning included
    left_out_sds: np.ndarray


def fit_gaussian_process(
    rows: np.ndarray, targets: np.ndarray, centre: np.ndarray, weights: np.ndarray
) -> GaussianProcess:
    """Tune by marginal likelihood, fit and export. The kernel sees (rows − centre) × weights."""
    scaled = (rows - centre) * weights
    trials: list[np.ndarray] = []

    def likelihood(**settings: float) -> float:
        model = _regressor(**settings).fit(scaled, targets)
        variances = 1 / np.sum(_whitening(model) ** 2, axis=1)
        errors = model.alpha_ * variances
        # Taking out a target's own term leaves the likelihood of all the others.
        of_others = model.log_marginal_likelihood_value_ + (np.log(variances) + errors**2 / variances) / 2
        trials.append(np.stack([of_others, targets - errors, np.sqrt(variances)]))
        return -np.log1p(max(-model.log_marginal_likelihood_value_ / len(targets), 0))

    settings = tune(likelihood, RANGES, START)
    results = np.array(trials)
    _, means, sds = results[results[:, 0].argmax(axis=0), :, np.arange(len(targets))].T
    model = _regressor(**settings).fit(scaled, targets)
    graph = _to_onnx(model, centre, weights, **settings)
    probes = probe_rows(rows).astype(np.float64)
    trained = model.predict((probes - centre) * weights, return_std=True)
    check_parity(np.array(OnnxModel(graph)(probes)), np.array(trained))
    return GaussianProcess(graph, settings, means, sds)


def _regressor(slope: float, signal: float, scale: float, noise: float) -> GaussianProcessRegressor:
    basis = ConstantKernel(OFFSET_SD**2) + slope**2 * DotProduct(0, "fixed")
    exponential = signal**2 * Matern(scale, nu=0.5)
    return GaussianProcessRegressor(basis + exponential + WhiteKernel(noise**2), optimizer=None)


def _whitening(model: GaussianProcessRegressor) -> np.ndarray:
    return solve_triangular(model.L_, np.eye(len(model.L_)), lower=True).T


def _to_onnx(
    model: GaussianProcessRegressor,
    centre: np.ndarray,
    weights: np.ndarray,
    slope: float,
    signal: float,
    scale: float,
    noise: float,
) -> bytes:
    values = {
        "centre": centre,
        "weights": weights,
        "known": model.X_train_.T,
        "known_squares": np.sum(model.X_train_**2, axis=1),
        "decay": -1 / scale,
        "signal": signal**2,
        "slope": slope**2,
        "offset": OFFSET_SD**2,
        "alpha": model.alpha_,
        "whitening": _whitening(model).astype(np.float32),  # reading it is most of the time
        "constant_prior": OFFSET_SD**2 + signal**2 + noise**2,
        "second_axis": [1],
    }
    graph = onnx.parser.parse_model(_GRAPH)
    graph.graph.initializer.extend(
        numpy_helper.from_array(np.array(each), name) for name, each in values.items()
    )
    return graph.SerializeToString()


def stored_scaling(graph: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the weights that a process was fitted with."""
    values = {each.name: each for each in onnx.load_from_string(graph).graph.initializer}
    return numpy_helper.to_array(values["centre"]), numpy_helper.to_array(values["weights"])


def tune(
    score: Callable[..., float], ranges: dict[str, tuple[float, float]], start: Settings, trials: int = 30
) -> Settings:
    """The settings with the highest score, by Bayesian optimisation on a log scale.

    As in the paper, a Matérn 5/2 surrogate models the score, and expected improvement picks each trial.
    """
    random = np.random.RandomState(0)
    bounds = {name: (math.log(low), math.log(high)) for name, (low, high) in ranges.items()}
    space = TargetSpace(None, bounds, allow_duplicate_points=True)
    surrogate = GaussianProcessRegressor(Matern(nu=2.5), alpha=1e-4, normalize_y=True)
    acquisition = ExpectedImprovement(xi=0.001)
    tried = []
    for trial in range(trials):
        if trial == 0:
            point = np.array([math.log(start[name]) for name in space.keys])
        elif trial < trials // 4:
            point = space.random_sample(random_state=random)
        else:  # the library's own loop polishes each suggestion for ten times as long as a trial takes
            point = acquisition.suggest(surrogate, space, n_random=2000, n_smart=0, random_state=random)
        settings = dict(zip(space.keys, map(math.exp, point), strict=True))
        tried.append((score(**settings), settings))
        space.register(point, tried[-1][0])
    return max(tried, key=lambda each: each[0])[1]
