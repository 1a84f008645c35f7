"""Lengths of surveyed row with no fruit, too long to be chance."""

import numpy as np

from ground_station.maps.plane import Plane
from ground_station.maps.results import Gaps
from ground_station.maps.tally import COUNT, SEEN_M, Bins, Tally

_LEAST_SURPRISE = 10.0  # −ln of the chance of so long a hole, given the bunches in the row around it
_AROUND_M = 20.0
_ALWAYS_VINES = 4


def find_gaps(bins: Bins, tally: Tally, vine_spacing_m: float, plane: Plane) -> Gaps:
    starts, ends = bins.runs(tally.seen & (tally.sums[COUNT] == 0))
    rows, from_m, to_m = bins.row[starts], bins.from_m[starts], bins.to_m[ends - 1]

    reach = round(_AROUND_M / bins.step_m)
    before, after = (
        np.maximum(starts - reach, bins.row_starts[rows]),
        np.minimum(ends + reach, bins.row_starts[rows + 1]),
    )
    count, seen_m = (
        total[starts] - total[before] + total[after] - total[ends]
        for total in (np.append(0, np.cumsum(tally.sums[kind], dtype=float)) for kind in (COUNT, SEEN_M))
    )
    lengths_m = to_m - from_m
    surprise = count * np.log1p(lengths_m / seen_m.clip(1))
    real = (lengths_m >= 0.75 * vine_spacing_m) & (surprise >= _LEAST_SURPRISE)
    real |= lengths_m >= _ALWAYS_VINES * vine_spacing_m
    return Gaps(rows[real], from_m[real], to_m[real], plane.on_earth(bins.shapes(starts[real], ends[real])))
