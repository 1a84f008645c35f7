"""Patterns in a block: management zones, hot spots of tight bunches, and gaps."""

import numpy as np
from scipy import ndimage

from ground_station.maps.bins import COUNT, RATED, RATING, SEEN_M, TIGHT, Bins, BinTotals, totals
from ground_station.maps.options import MapOptions
from ground_station.maps.plane import Plane
from ground_station.maps.results import Gaps, HotSpot, Zone
from ground_station.maps.surfaces import KernelSmoother

_LABELS = {
    1: ("uniform",),
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("very low", "low", "high", "very high"),
    5: ("very low", "low", "medium", "high", "very high"),
}
_SMALLEST_PATCH_M2 = 100.0  # or a twentieth of the block
_LEAST_STEP = 2.4  # between zones, in the surface's noise. Noise alone gives two zones 1.6 apart
_LEVELS = 128

_WIDTH_M = 3.0
_PEAK_SCORE, _EDGE_SCORE = 5.0, 2.5  # standard deviations; a block holds thousands of places to test
_LEAST_EXCESS = 0.15  # over the block's share
_LEAST_TIGHT = 8.0

_LEAST_SURPRISE = 10.0  # −ln of the chance of so long a hole, given the bunches in the row around it
_AROUND_M = 20.0
_ALWAYS_VINES = 4


def find_zones(
    block: int, smoother: KernelSmoother, surfaces: dict[str, np.ndarray], options: MapOptions, plane: Plane
) -> tuple[list[Zone], np.ndarray]:
    """By k-means on a surface, with no more zones than its noise allows. Also each cell's zone, or −1."""
    from rasterio.features import sieve  # slow to load, and not needed by every command

    surface = surfaces.get(options.zone_by)
    if surface is None:
        return [], np.full(smoother.mask.shape, -1)
    known, asked = np.isfinite(surface), options.zone_count
    least_step = _LEAST_STEP * smoother.noise(options.zone_by)
    means = next(
        each for each in reversed(_k_means(surface[known], asked)) if (np.diff(each) > least_step).all()
    )
    labels = np.where(known, np.searchsorted((means[1:] + means[:-1]) / 2, surface) + 1, 0).astype(np.uint8)
    smallest = int(min(_SMALLEST_PATCH_M2 / smoother.raster.cell_m**2, known.sum() / 20))
    if smallest > 1:
        labels = sieve(labels, smallest, mask=known) * known
    outlines = smoother.raster.outlines(labels)
    levels = np.rint(np.linspace(0, asked - 1, len(means))).astype(int) if len(outlines) > 1 else None
    zones = []
    for label, outline in outlines.items():
        level = asked // 2 if levels is None else int(levels[label - 1])
        inside = totals(smoother.sums[:, labels.ravel()[smoother.cells] == label], smoother.has_sizes)
        del inside["tight_share"]
        words = "uniform" if levels is None else _LABELS[asked][level]
        rate = options.rates[level] if options.rates else None
        zones.append(
            Zone(block, level + 1, words, plane.on_earth(outline), outline.area / 1e4, **inside, rate=rate)
        )
    index_of_label = np.full(len(means) + 1, -1)
    index_of_label[list(outlines)] = np.arange(len(outlines))
    return zones, index_of_label[labels]


def _k_means(values: np.ndarray, most: int) -> list[np.ndarray]:
    """The best means for 1 to `most` classes, found exactly by dynamic programming (Fisher-Jenks)."""
    counts, edges = np.histogram(values.astype(float), _LEVELS)
    middles = ((edges[1:] + edges[:-1]) / 2)[counts > 0]
    count, total = (np.append(0, np.cumsum(counts[counts > 0] * each)) for each in (1, middles))
    sizes = count - count[:, None]
    gains = np.where(sizes > 0, (total - total[:, None]) ** 2 / sizes.clip(1), -np.inf)  # (from, to)
    best, cuts = gains[0], [[0, end] for end in range(len(count))]
    found = []
    for _ in range(min(most, len(middles))):
        found.append(np.diff(total[cuts[-1]]) / np.diff(count[cuts[-1]]))
        both = best[:, None] + gains
        best, cuts = both.max(axis=0), [[*cuts[start], end] for end, start in enumerate(both.argmax(axis=0))]
    return found


def find_hot_spots(block: int, smoother: KernelSmoother, plane: Plane) -> list[HotSpot]:
    """Where tight bunches crowd together more than chance explains: a Getis-Ord test on their share."""
    tight, rated = (float(smoother.sums[kind].sum()) for kind in (TIGHT, RATED))
    if not _LEAST_TIGHT <= tight < rated:
        return []
    width_m, usual = max(_WIDTH_M, smoother.least_width_m), tight / rated
    around = smoother.spread(RATED, width_m).clip(1e-6)
    excess = smoother.spread(TIGHT, width_m) / around - usual
    # A vine's bunches are alike, which the scatter between vines takes in.
    variance = max(usual * (1 - usual), smoother.scatter(TIGHT, RATED))
    scores = excess * around / np.sqrt(variance * smoother.spread(RATED, width_m / 2**0.5).clip(1e-6))
    labels, count = ndimage.label(smoother.mask & (scores > _EDGE_SCORE) & (excess > _LEAST_EXCESS))
    inside = labels > 0
    peak_scores, peak_excess = np.zeros((2, count + 1))
    np.maximum.at(peak_scores, labels[inside], scores[inside])
    np.maximum.at(peak_excess, labels[inside], excess[inside])
    # Smoothing spreads a patch. Its true edge is where the excess has fallen by half.
    labels *= (peak_scores[labels] > _PEAK_SCORE) & (excess > peak_excess[labels] / 2)
    tights, rateds, ratings = (
        np.bincount(labels.ravel()[smoother.cells], smoother.sums[kind], count + 1)
        for kind in (TIGHT, RATED, RATING)
    )
    spots = [
        HotSpot(
            block,
            plane.on_earth(outline),
            outline.area,
            float(tights[label]),
            float(tights[label] / rateds[label]),
            float(ratings[label] / rateds[label]),
        )
        for label, outline in smoother.raster.outlines(labels * (tights[labels] >= _LEAST_TIGHT)).items()
    ]
    return sorted(spots, key=lambda spot: -spot.tight_bunches)


def find_gaps(bins: Bins, tally: BinTotals, vine_spacing_m: float, plane: Plane) -> Gaps:
    """Lengths of seen row with no fruit that are too long to be chance, if bunches are a Poisson process."""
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
