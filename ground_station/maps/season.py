"""Each block's figures on every date that it was surveyed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from ground_station.maps.bins import COUNT, SAME_DATE_S, SEEN_M, SIZED, BinnedVisit, BinTotals, totals
from ground_station.maps.results import SeasonPoint

_LONGEST_ROUND_S = 4 * 86_400  # a large block takes several nights
_MOST_OVERLAP = 0.2  # of a night's row, for it to carry on where the last one stopped
_PARTIAL_BELOW = 0.8  # of the row that the block's fullest date saw

_Round = list[BinnedVisit]


def follow_season(
    binned: Sequence[BinnedVisit],
    block_of_row: np.ndarray,
    parts: Sequence[slice],
    combine: Callable[[Sequence[BinnedVisit]], BinTotals],
    closure: np.ndarray,
) -> tuple[SeasonPoint, ...]:
    """`parts` are each block's bins, and `closure` is each logged bunch's."""
    by_block: list[_Round] = [[] for _ in parts]
    for each in sorted(binned, key=lambda each: each.visit.origin.utc_s):
        if len(each.bins):
            by_block[block_of_row[each.visit.row]].append(each)
    starts, points = np.array([part.start for part in parts]), defaultdict(list)
    # Blocks share no bins, so the first round of every block is combined at once, and so on.
    for rounds in zip_longest(*map(_rounds, by_block), fillvalue=[]):
        tally = combine([each for visits in rounds for each in visits])
        known = np.flatnonzero((tally.weight > 0) & np.isfinite(closure))
        blocks = np.searchsorted(starts, tally.bin[known], "right") - 1
        weights, closures = (
            np.bincount(blocks, tally.weight[known] * each, len(parts)) for each in (1, closure[known])
        )
        for block, (visits, part) in enumerate(zip(rounds, parts, strict=True)):
            if visits:
                sums = tally.sums[:, part]
                point = SeasonPoint(
                    block=block,
                    utc_ns=round(visits[0].visit.origin.utc_s * 1e9),
                    seen_m=float(sums[SEEN_M].sum(dtype=float)),
                    partial=False,
                    bunches=float(sums[COUNT].sum(dtype=float)),
                    closure=float(closures[block] / weights[block]) if weights[block] else None,
                    **totals(sums, bool(sums[SIZED].any())),
                )
                points[block].append(point)
    fullest_m = {block: max(point.seen_m for point in each) for block, each in points.items()}
    return tuple(
        replace(point, partial=point.seen_m < _PARTIAL_BELOW * fullest_m[block])
        for block in sorted(points)
        for point in points[block]
    )


def _rounds(visits: _Round) -> list[_Round]:
    """One block's visits, which are in order, by date. A date that only adds row joins the one before."""
    dates: list[_Round] = []
    for each in visits:
        if not dates or _apart_s(dates[-1][0], each) > SAME_DATE_S:
            dates.append([])
        dates[-1].append(each)
    rounds = dates[:1]
    for date in dates[1:]:
        if _apart_s(rounds[-1][0], date[0]) <= _LONGEST_ROUND_S:
            before, now = (np.concatenate([each.bins for each in group]) for group in (rounds[-1], date))
            if np.isin(now, before).mean() <= _MOST_OVERLAP and np.isin(before, now).mean() <= _MOST_OVERLAP:
                rounds[-1] += date
                continue
        rounds.append(date)
    return rounds


def _apart_s(first: BinnedVisit, later: BinnedVisit) -> float:
    return later.visit.origin.utc_s - first.visit.origin.utc_s
