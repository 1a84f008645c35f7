"""Yield by double sampling: stratified sites to count by hand, and a ratio estimator on those counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from ground_station.maps.bins import AREA, COUNT, SEEN_M, SIZED, Bins, BinTotals, add_up
from ground_station.maps.hand_counts import CountRefused, HandCount
from ground_station.maps.plane import Plane, pairs
from ground_station.maps.results import Harvest, Site
from ground_station.maps.rows.lines import tree_of
from ground_station.maps.slips import check_block

_SITE_M = 8.0  # about; it is a whole number of vines
_MOST_COUNTED = 1 / 3  # of a small block's places for a site

LEAST_SITES = 3
_LEAST_SEEN = 0.8  # of a site's length
_REACH_M = 15.0  # unseen row this near to seen row is taken to bear the block's mean
_USUAL_ROW_SPREAD = 0.3  # between rows, where too few were seen to tell


def suggest_sites(
    bins: Bins,
    tally: BinTotals,
    part: slice,
    count: int,
    plane: Plane,
    first_number: int,
) -> list[Site]:
    """A stratified sample: one site in each equal share of the block, from thin crop to heavy.

    The sites then bear what the block does on average, which keeps the yield fair if leaves hide more of a
    heavy crop. Within a share the choice is random: keeping sites apart would favour the heart of each zone.
    """
    vine_spacing_m, step_m = (
        float(each[bins.row[part.start]]) for each in (bins.vine_spacings_m, bins.steps_m)
    )
    for vines in range(max(1, round(_SITE_M / vine_spacing_m)), 0, -1):
        size = round(vines * vine_spacing_m / step_m)
        starts = _candidates(bins, tally, part, size, count)
        if len(starts) * _MOST_COUNTED >= count or (vines <= 2 and len(starts) >= count):
            break
    if not len(starts):
        return []
    total = np.append(0, np.cumsum(tally.sums[COUNT, part], dtype=float))
    bunches = total[starts - part.start + size] - total[starts - part.start]
    rng = np.random.default_rng(0)
    order = np.lexsort((rng.random(len(starts)), bunches))
    shares, chosen = np.array_split(order, min(count, len(starts))), {}
    for rank, share in enumerate(shares):
        typical = np.abs(bunches[share] - bunches[share].mean()) + rng.random(len(share))
        chosen[int(share[typical.argmin()])] = ("low", "medium", "high")[int(3 * (rank + 0.5) / len(shares))]
    return [
        replace(
            _site(
                str(number), int(bins.row[starts[at]]), bins.from_m[starts[at]], size * step_m, bins, plane
            ),
            level=chosen[at],
            seen_bunches=float(bunches[at]),
        )
        for number, at in enumerate(sorted(chosen), first_number)
    ]


def _site(name: str, row: int, from_m: float, length_m: float, bins: Bins, plane: Plane) -> Site:
    place = plane.lon_lat(bins.lines[row].at(np.array([from_m + length_m / 2])))[0]
    lon, lat = place.tolist() if np.isfinite(place).all() else (None, None)
    before, vines = (round(each / bins.vine_spacings_m[row]) for each in (from_m, length_m))
    return Site(name, row, float(from_m), length_m, max(before, 0) + 1, max(vines, 1), lon, lat, "", 0.0)


def _candidates(bins: Bins, tally: BinTotals, part: slice, size: int, count: int) -> np.ndarray:
    """The first bins of whole, seen lengths of row: of sure rows alone, if there are enough."""
    within = np.arange(part.start, part.stop) - bins.row_starts[bins.row[part]]
    starts = part.start + np.flatnonzero(within % size == 0)
    starts = starts[starts + size <= bins.row_starts[bins.row[starts] + 1]]
    spans = starts[:, None] + np.arange(size)
    seen = tally.seen[spans].all(axis=1)
    sure = seen & ~tally.uncertain[spans].any(axis=1)
    return starts[sure if sure.sum() >= 3 * count else seen]


@dataclass(frozen=True)
class SiteSample:
    site: Site
    count: HandCount
    seen: np.ndarray  # the camera's sums there


def sample(
    counts: Sequence[HandCount], bins: Bins, tally: BinTotals, plane: Plane
) -> tuple[list[SiteSample], list[HandCount]]:
    """Pairs each hand count with what the camera saw there. Also gives those on row that was not seen."""
    samples, unseen = [], []
    ends: dict[int | None, tuple[float, str]] = {}
    for count in sorted(counts, key=lambda count: count.from_m):
        end_m, other = ends.get(count.row, (-np.inf, ""))
        if count.row is not None and end_m - count.from_m > 0.5:
            raise CountRefused(
                count.where, f" and {other} count the same vines. Keep one, or correct a place."
            )
        ends[count.row] = count.from_m + count.length_m, count.where
    for count in counts:
        if count.row is None:
            unseen.append(count)
            continue
        part = slice(*bins.row_starts[count.row : count.row + 2])
        shares = np.clip(
            (count.from_m + np.array([[count.length_m], [0]]) - bins.from_m[part]) / bins.lengths_m[part],
            0,
            1,
        )
        sums, length_m = (
            tally.sums[:, part] @ (shares[0] - shares[1]),
            bins.lengths_m[part] @ (shares[0] - shares[1]),
        )
        if sums[SEEN_M] <= _LEAST_SEEN * length_m:
            unseen.append(count)
            continue
        sums *= length_m / sums[SEEN_M]
        seen_bunches = float(sums[COUNT])
        site = _site(count.name, count.row, count.from_m, count.length_m, bins, plane)
        site = replace(site, seen_bunches=seen_bunches, hand_bunches=count.bunches, bunch_g=count.bunch_g)
        samples.append(SiteSample(site, replace(count, seen_bunches=seen_bunches), sums))
    return samples, unseen


def estimate(
    samples: Sequence[SiteSample],
    bins: Bins,
    tally: BinTotals,
    part: slice,
    rows_each: int,
    spacing_m: float | None,
    whole_m: float | None,
) -> Harvest | None:
    """Each known row stands for `rows_each`. `whole_m` is the length of all the block's rows.

    Raises CountRefused for a slip.
    """
    block = tally.sums[:, part].sum(axis=1, dtype=float)
    check_block([each.count for each in samples], block[AREA] / block[SIZED] if block[SIZED] else None)
    seen = np.array([each.seen for each in samples]).reshape(-1, len(tally.sums)).T
    hand = np.array([each.site.hand_bunches for each in samples], float)
    if ((seen[COUNT] > 0) & (hand > 0)).sum() < LEAST_SITES:
        return None
    row_m = rows_each * _within_reach_m(bins, tally, part)
    scale, filling = row_m / block[SEEN_M], _filling_variance(bins, tally, part, 1 - block[SEEN_M] / row_m)
    # Doubt comes in patches, which may all be heavy or all be thin, so it is no fair sample of the block.
    filling += (_USUAL_ROW_SPREAD * rows_each * (bins.lengths_m[part] @ (tally.doubt[part] > 0)) / row_m) ** 2

    def interval(total: float, variance: float, sites: int) -> tuple[float, float, float]:
        margin = float(stdtrit(sites - 1, 0.975)) * (variance + filling) ** 0.5
        return (
            float(scale * total),
            float(scale * total * np.exp(-margin)),
            float(scale * total * np.exp(margin)),
        )

    ratio, variance = _ratio(hand, seen[COUNT])
    bunches = interval(ratio * block[COUNT], variance, len(hand))
    grams = np.array([each.site.bunch_g for each in samples], float)
    weighed = np.isfinite(grams) & (hand > 0)
    bunch_g = tonnes = tonnes_by = None
    if weighed.sum() >= LEAST_SITES:
        bunch_g, weight_variance = _ratio((grams * hand)[weighed], hand[weighed])
        picked_t = hand * np.where(weighed, grams, bunch_g) / 1e6
        unweighed = 1 - hand[weighed].sum() / hand.sum()
        kinds = {"bunches_per_m": COUNT} | (
            {"area_cm2_per_m": AREA} if block[SIZED] > 0.95 * block[COUNT] else {}
        )
        fits = {measure: _ratio(picked_t, seen[kind]) for measure, kind in kinds.items()}
        tonnes_by = min(fits, key=lambda measure: fits[measure][1])
        (per_unit, variance), total = fits[tonnes_by], block[kinds[tonnes_by]]
        variance += weight_variance * (1 - (1 - unweighed) ** 2)
        tonnes = interval(per_unit * total, variance, len(hand) if unweighed < 0.5 else int(weighed.sum()))
    return Harvest(
        sites=len(samples),
        row_m=row_m,
        share_of_block=min(row_m / whole_m, 1.0) if whole_m else None,
        seen_share=1 / ratio,
        bunches=bunches,
        bunch_g=bunch_g,
        tonnes=tonnes,
        tonnes_per_ha=tonnes[0] / (row_m * spacing_m / 1e4) if tonnes and spacing_m else None,
        tonnes_by=tonnes_by,
    )


def _ratio(found: np.ndarray, seen: np.ndarray) -> tuple[float, float]:
    """The ratio of the sums, and its relative variance by the jackknife."""
    ratio = found.sum() / seen.sum()
    without = (found.sum() - found) / np.maximum(seen.sum() - seen, 1e-9) / ratio
    return float(ratio), float((len(found) - 1) * without.var())


def _within_reach_m(bins: Bins, tally: BinTotals, part: slice) -> float:
    """Doubted row was driven, so it is known to be there however far it is from seen row."""
    near, places = tally.seen[part].copy(), bins.places[part]
    if not near.all():
        found = tree_of(places[near][::4]).query(pairs(places[~near]), distance_upper_bound=_REACH_M)[0]
        near[~near] = np.isfinite(found)
    return float(bins.lengths_m[part][near | (tally.doubt[part] > 0)].sum())


def _filling_variance(bins: Bins, tally: BinTotals, part: slice, unseen_share: float) -> float:
    """The relative variance that comes of taking the seen rows as a sample of all."""
    starts = bins.row_starts[bins.row[part.start] : bins.row[part.stop - 1] + 1] - part.start
    seen_m, count = add_up(tally.sums[[SEEN_M, COUNT], part], starts)
    rows = seen_m > 0
    variance = _ratio(count[rows], seen_m[rows])[1] if rows.sum() >= LEAST_SITES else _USUAL_ROW_SPREAD**2
    return variance * max(unseen_share, 0)
