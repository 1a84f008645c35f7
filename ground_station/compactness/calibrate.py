"""Putting the ratings on a grower's own scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge.bundles import Source, load_bundle
from edge.compactness import (
    CALIBRATION_FILE,
    GAUGE_FILES,
    HIGHEST,
    LOWEST,
    RATING_FILE,
    SHIPPED_GAUGE,
    Gauge,
    Rater,
)
from edge.files import as_paths
from firmware_bridge.errors import RowscoutError
from ground_station.compactness.bundles import with_gauge
from ground_station.compactness.lookup import MIN_BUNCHES, Example, find_examples
from ground_station.compactness.process import Agreement, fit_process, stored_scaling
from ground_station.training import check_destination, save_bundle

FEATURE_WEIGHT = 0.15  # beside the shipped rating's 1: twenty bunches can mend a scale, and little more


@dataclass(frozen=True)
class Calibration:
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


def calibrate(
    data: str | Path | Sequence[str | Path], out: str | Path, start_from: str | Path | None = None
) -> Calibration:
    """Save to `out` the detector `start_from`, rating as the ratings.csv in each DATA folder does."""
    folders = as_paths(data)
    check_destination(Path(out))
    detector = load_bundle(None if str(start_from) == SHIPPED_GAUGE else start_from)
    gauge = Gauge(detector)
    examples, left_out = find_examples(folders, detector, gauge)
    if len({example.rating for example in examples}) == 1:
        raise RowscoutError(
            f"Every bunch is rated {examples[0].rating:g}, which gives no scale. Rate at least "
            f"{MIN_BUNCHES}, "
            "from the loosest to the tightest that you have."
        )
    graph, before, after = fit_calibration(gauge.bundle.file(RATING_FILE), examples)
    sources = [
        *(each for each in gauge.bundle.manifest.sources if each.commercial_use is not None),
        Source(
            ", ".join(folder.resolve().name for folder in folders), len({each.photo for each in examples})
        ),
    ]
    note = (
        f"calibrated on {after.count} bunches rated by the grower. Leave-one-out R² {after.r2:.2f}, "
        f"RMSE {after.rmse:.2f}."
    )
    files = {name: gauge.bundle.file(name) for name in GAUGE_FILES} | {CALIBRATION_FILE: graph}
    bundle = with_gauge(detector, files, sources, [note])
    save_bundle(replace(bundle, name=Path(out).resolve().name), Path(out))
    return Calibration(before, after, left_out)


def fit_calibration(rating: bytes, examples: list[Example]) -> tuple[bytes, Agreement, Agreement]:
    """A second process learns how far the ratings lie from the first one's."""
    rows, ratings = np.array([each.row for each in examples]), np.array([each.rating for each in examples])
    means, sds = Rater(rating).predict(rows)
    centre, weights = stored_scaling(rating)
    process = fit_process(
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
