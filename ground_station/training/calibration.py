"""Calibrating compactness to a grower's own ratings, and keeping that calibration in a detector's bundle."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from edge.bundles import Bundle, CompactnessRecipe, TrainingSource, load_bundle
from edge.compactness import (
    CALIBRATION_FILE,
    GAUGE_FILES,
    HIGHEST,
    LOWEST,
    RATING_FILE,
    Gauge,
    Rater,
)
from edge.files import Paths, readable
from firmware_bridge.errors import RowscoutError
from ground_station.training.gaussian_process import Agreement, fit_gaussian_process, stored_scaling
from ground_station.training.methods import TrainingOptions
from ground_station.training.rated_bunches import MIN_BUNCHES, RatedBunch, find_rated_bunches
from ground_station.training.saving import train_and_save

FEATURE_WEIGHT = 0.15  # beside the shipped rating's 1: twenty bunches can mend a scale, and little more

_RATED_BY = "compactness: "  # starts the name of whatever in a manifest belongs to the calibration


@dataclass(frozen=True)
class CalibrationReport:
    """Agreement with the grower's ratings, before and after calibration."""

    before: Agreement  # the shipped model's
    after: Agreement  # leave-one-out
    left_out: int  # rated bunches that Rowscout does not rate

    def __str__(self) -> str:
        rows = {"Before calibration": self.before, "After, leave-one-out": self.after}
        skipped = f"; {self.left_out} more could not be used" if self.left_out else ""
        return "\n".join(
            [
                f"Calibrated on {self.after.count} rated bunches{skipped}.",
                *(f"{name:<22}R² {each.r2:5.2f}   RMSE {each.rmse:.2f}" for name, each in rows.items()),
            ]
        )


def calibrate(data: Paths, out: str | Path, start_from: str | Path | None = None) -> CalibrationReport:
    """Save to `out` the detector `start_from`, rating as the ratings.csv in each DATA folder does."""
    options = TrainingOptions("compactness", load_bundle(start_from))
    return train_and_save(train_calibration, data, out, options)


def train_calibration(folders: list[Path], options: TrainingOptions) -> tuple[Bundle, CalibrationReport]:
    """A copy of the detector `options.start_from`, or of the default one, with the grower's scale added."""
    detector = options.start_from
    if detector is None or isinstance(detector.manifest.recipe, CompactnessRecipe):
        detector = load_bundle()
    gauge = Gauge(detector)
    rated, left_out = find_rated_bunches(folders, detector, gauge)
    if len({each.rating for each in rated}) == 1:
        raise RowscoutError(
            f"Every bunch is rated {rated[0].rating:g}, which gives no scale. Rate at least "
            f"{MIN_BUNCHES}, "
            "from the loosest to the tightest that you have."
        )
    graph, before, after = _fit_correction(gauge.bundle, rated)
    sources = [
        *(each for each in gauge.bundle.manifest.sources if each.commercial_use is not None),
        TrainingSource(
            ", ".join(readable(folder.resolve().name) for folder in folders),
            len({each.photo for each in rated}),
        ),
    ]
    note = (
        f"calibrated on {after.count} bunches rated by the grower. Leave-one-out R² {after.r2:.2f}, "
        f"RMSE {after.rmse:.2f}."
    )
    files = _gauge_files(gauge.bundle) | {CALIBRATION_FILE: graph}
    return _with_gauge(detector, files, sources, [note]), CalibrationReport(before, after, left_out)


def _fit_correction(gauge: Bundle, rated: list[RatedBunch]) -> tuple[bytes, Agreement, Agreement]:
    """Fit a second Gaussian process to the residuals of the shipped one."""
    rows, ratings = np.array([each.row for each in rated]), np.array([each.rating for each in rated])
    rating = gauge.file(RATING_FILE)
    means, sds = Rater(rating).predict(rows)
    centre, weights = stored_scaling(rating)
    process = fit_gaussian_process(
        np.column_stack([rows, means]),
        ratings - means,
        np.append(centre, means.mean()),
        np.append(FEATURE_WEIGHT * weights, 1),
    )
    before = Agreement.of(ratings, np.clip(means, LOWEST, HIGHEST), sds)
    after = Agreement.of(
        ratings, np.clip(means + process.left_out_means, LOWEST, HIGHEST), process.left_out_sds
    )
    return process.graph, before, after


def keeping_calibration(detector: Bundle, previous: Bundle) -> Bundle:
    """`detector` with the calibration of `previous`, if any, so that retraining keeps the scale."""
    if CALIBRATION_FILE not in previous.files:
        return detector
    return _with_gauge(
        detector,
        _gauge_files(previous),
        [each for each in previous.manifest.sources if each.name.startswith(_RATED_BY)],
        [note for note in previous.manifest.notes if note.startswith(_RATED_BY)],
    )


def _gauge_files(bundle: Bundle) -> dict[str, bytes]:
    return {name: bundle.file(name) for name in (*GAUGE_FILES, CALIBRATION_FILE) if name in bundle.files}


def _with_gauge(
    detector: Bundle, files: dict[str, bytes], sources: list[TrainingSource], notes: list[str]
) -> Bundle:
    """`detector` with these compactness models, sources and notes in place of any that it had."""
    old = detector.manifest
    added = [
        msgspec.structs.replace(each, name=_RATED_BY + each.name.removeprefix(_RATED_BY)) for each in sources
    ]
    manifest = msgspec.structs.replace(
        old,
        sources=list(
            dict.fromkeys([each for each in old.sources if not each.name.startswith(_RATED_BY)] + added)
        ),
        notes=[note for note in old.notes if not note.startswith(_RATED_BY)]
        + [_RATED_BY + note.removeprefix(_RATED_BY) for note in notes],
        rebuild=None,
    )
    return Bundle(detector.name, manifest, detector.files | files)
