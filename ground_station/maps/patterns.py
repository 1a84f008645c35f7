"""Patterns in a block: management zones, hot spots of tight bunches, and gaps."""

from itertools import pairwise

import numpy as np
from scipy import ndimage
from scipy.special import ndtr

from ground_station.maps.bins import COUNT, RATED, RATING, SEEN_M, TIGHT, Bins, BinTotals, totals
from ground_station.maps.options import MEASURES, MapOptions
from ground_station.maps.plane import Plane
from ground_station.maps.results import HotSpot, Zone
from ground_station.maps.surfaces import KernelSmoother
from ground_station.maps.tables import Gaps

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
_LOOSE = 3.0  # OIV 204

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
    """Cut at the grower's thresholds, or else by k-means. Also gives each cell's zone, or −1."""
    surface = surfaces.get(options.zone_by)
    if surface is None:
        return [], np.full(smoother.mask.shape, -1)
    known = np.isfinite(surface)
    if options.thresholds:
        cuts, levels = np.array(options.thresholds), np.arange(options.zone_count)
    else:
        cuts, levels = _natural_breaks(surface[known], _LEAST_STEP * smoother.noise(options.zone_by), options)
    labels = np.where(known, levels[np.searchsorted(cuts, surface, "right")] + 1, 0).astype(np.uint8)
    if not options.thresholds:  # those hold everywhere, however small the patch
        merged = _without_small_patches(labels, smoother.raster.cell_m)
        tight = (surface >= options.tight) & (options.zone_by == "compactness")
        labels = np.where(tight, np.maximum(labels, merged), merged)
    outlines = smoother.raster.outlines(labels)
    zones = []
    for label, outline in outlines.items():
        level, words = label - 1, _zone_labels(options)[label - 1]
        if len(outlines) == 1 and not options.thresholds:
            level, words = _lone_level(float(surface[known].mean()), options), "uniform"
        inside = totals(smoother.sums[:, labels.ravel()[smoother.cells] == label], smoother.has_sizes)
        measured = {name: inside[name] for name in MEASURES}
        rate = options.rates[level] if options.rates else None
        zones.append(
            Zone(block, level + 1, words, plane.on_earth(outline), outline.area / 1e4, **measured, rate=rate)
        )
    index_of_label = np.full(options.zone_count + 1, -1)
    index_of_label[list(outlines)] = np.arange(len(outlines))
    return zones, index_of_label[labels]


def _without_small_patches(labels: np.ndarray, cell_m: float) -> np.ndarray:
    """Each joins its largest neighbour."""
    from rasterio.features import sieve  # slow to load, and not needed by every command

    known = labels > 0
    smallest = int(min(_SMALLEST_PATCH_M2 / cell_m**2, known.sum() / 20))
    return sieve(labels, smallest, mask=known) * known if smallest > 1 else labels


def _natural_breaks(
    values: np.ndarray, least_step: float, options: MapOptions
) -> tuple[np.ndarray, np.ndarray]:
    """The cuts between as many classes as the noise allows, and each class's level from 0."""
    asked = options.zone_count
    means = next(each for each in reversed(_k_means(values, asked)) if (np.diff(each) > least_step).all())
    levels = np.rint(np.linspace(0, asked - 1, len(means))).astype(int)
    if options.zone_by == "compactness":  # tight fruit is at risk, even if the rest is tighter still
        levels[means >= options.tight] = asked - 1
    return (means[1:] + means[:-1]) / 2, levels


def _lone_level(mean: float, options: MapOptions) -> int:
    """Only compactness has a scale of its own, on which a uniform block can be low or high."""
    if options.zone_by != "compactness":
        return options.zone_count // 2
    cuts = np.linspace(options.tight, min(_LOOSE, options.tight), options.zone_count - 1, endpoint=False)
    return int((mean >= cuts).sum())


def _zone_labels(options: MapOptions) -> tuple[str, ...]:
    if not (cuts := options.thresholds):
        return _LABELS[options.zone_count]
    between = (f"{lower:g} to {upper:g}" for lower, upper in pairwise(cuts))
    return f"under {cuts[0]:g}", *between, f"{cuts[-1]:g} or more"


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


def tight_chance(compactness: np.ndarray, sd: np.ndarray, tight: float) -> np.ndarray:
    """Each bunch's chance of being tight. Ratings lean to the middle, so counting high ones finds too few."""
    return np.where(sd > 0, ndtr((compactness - tight) / np.maximum(sd, 1e-6)), compactness >= tight)


def find_hot_spots(
    block: int, smoother: KernelSmoother, bins: Bins, part: slice, plane: Plane
) -> list[HotSpot]:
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
    label_of_bin = labels.ravel()[smoother.cells]
    tights, rateds, ratings = (
        np.bincount(label_of_bin, smoother.sums[kind], count + 1) for kind in (TIGHT, RATED, RATING)
    )
    spots = []
    for label, outline in smoother.raster.outlines(labels * (tights[labels] >= _LEAST_TIGHT)).items():
        under = part.start + np.flatnonzero(label_of_bin == label)
        spots.append(
            HotSpot(
                block,
                plane.on_earth(outline),
                outline.area,
                float(tights[label]),
                float(tights[label] / rateds[label]),
                float(ratings[label] / rateds[label]),
                tuple(np.unique(bins.row[under]).tolist()),
                float(bins.from_m[under].min()),
                float(bins.to_m[under].max()),
            )
        )
    return sorted(spots, key=lambda spot: -spot.tight_bunches)


def find_gaps(bins: Bins, tally: BinTotals, plane: Plane) -> Gaps:
    """Lengths of seen row with no fruit that are too long to be chance, if bunches are a Poisson process."""
    starts, ends = bins.runs(tally.seen & (tally.sums[COUNT] == 0))
    rows, from_m, to_m = bins.row[starts], bins.from_m[starts], bins.to_m[ends - 1]

    reach, vine_spacing_m = np.rint(_AROUND_M / bins.steps_m[rows]).astype(int), bins.vine_spacings_m[rows]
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
