"""Combining passes. Rows are cut into short bins, and each bin takes the mean of the passes that saw it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ground_station.maps.doubts import NAMES
from ground_station.maps.rows.assign import Visit
from ground_station.maps.rows.lines import Line
from ground_station.maps.tables import Use

SAME_DATE_S = 12 * 3600  # one night or one day: by the next, the crop may have been thinned
SEEN_M, COUNT, SIZED, AREA, RATED, RATING, TIGHT = range(7)  # the first axis of an array of sums
_LONGEST_BIN_M = 0.25


class Bins:
    """All the rows, laid end to end and cut into bins of at most a quarter metre."""

    def __init__(self, lines: Sequence[Line], vine_spacings_m: np.ndarray) -> None:
        """Each row has its own vine spacing, and so its own length of bin."""
        self.lines, self.vine_spacings_m = lines, vine_spacings_m
        per_stretch = np.ceil(vine_spacings_m / _LONGEST_BIN_M).astype(int)
        self.steps_m = vine_spacings_m / per_stretch
        self.row_lengths_m = np.array([line.length_m for line in lines])
        counts = np.rint(self.row_lengths_m / self.steps_m).astype(int).clip(1)
        self.row_starts = np.concatenate([[0], np.cumsum(counts)])
        self.row = np.repeat(np.arange(len(lines), dtype=np.int32), counts)
        within = np.arange(len(self.row)) - self.row_starts[self.row]
        # A row's last bin and last stretch take up what is left over.
        self.lengths_m = self.steps_m[self.row]
        self.lengths_m[self.row_starts[1:] - 1] += self.row_lengths_m - counts * self.steps_m
        self.from_m = within * self.steps_m[self.row]
        stretches = np.rint(counts / per_stretch).clip(1)
        vine, into_vine = np.divmod(within, per_stretch[self.row])
        first = (into_vine == 0) & (vine < stretches[self.row])
        self.stretch_starts = np.flatnonzero(first)
        self.stretch = (np.cumsum(first) - 1).astype(np.int32)

    def __len__(self) -> int:
        return len(self.row)

    def of(self, row: int, along_m: np.ndarray) -> np.ndarray:
        first, end = self.row_starts[row : row + 2]
        return first + np.floor(along_m / self.steps_m[row]).astype(int).clip(0, end - first - 1)

    @cached_property
    def to_m(self) -> np.ndarray:
        return self.from_m + self.lengths_m

    @cached_property
    def places(self) -> np.ndarray:
        middles_m = np.split(self.from_m + self.lengths_m / 2, self.row_starts[1:-1])
        return np.concatenate([np.empty(0, complex), *map(Line.at, self.lines, middles_m)])

    def binned(self, visit: Visit, bunch_doubts: np.ndarray) -> "BinnedVisit":
        """A stretch is doubted whole if a doubted view or bunch touches it.

        A sound view beside a doubted one overlaps it, and the bunches that they share may be in either.
        """
        doubts, seen = bunch_doubts[visit.bunches], self._covered(visit.row, visit.spans_m)
        if not (doubts.any() or visit.doubts.any()):
            return BinnedVisit(visit, seen)
        first, last = self.stretch[self.row_starts[visit.row : visit.row + 2] - (0, 1)]
        of_stretch = np.zeros(last - first + 1, np.uint8)
        np.maximum.at(of_stretch, self.stretch[self.of(visit.row, visit.along_m)] - first, doubts)
        for doubt in np.unique(visit.doubts[visit.doubts > 0]):
            touched = self.stretch[self._covered(visit.row, visit.spans_m[visit.doubts == doubt])] - first
            of_stretch[touched] = doubt
        row = np.arange(*self.row_starts[visit.row : visit.row + 2])
        doubted = row[of_stretch[self.stretch[row] - first] > 0]
        return BinnedVisit(
            visit, np.setdiff1d(seen, doubted), doubted, of_stretch[self.stretch[doubted] - first]
        )

    def _covered(self, row: int, spans_m: np.ndarray) -> np.ndarray:
        """The bins whose middles lie in the spans."""
        first, end = self.row_starts[row : row + 2]
        edges = np.rint(spans_m / self.steps_m[row]).astype(int).clip(0, end - first)
        opened, closed = (np.bincount(each, minlength=end - first + 1) for each in edges.T)
        return first + np.flatnonzero(np.cumsum(opened - closed))

    def runs(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first bin, and the one past the last, of each run of chosen bins within a row."""
        joined = chosen[1:] & chosen[:-1] & (self.row[1:] == self.row[:-1])
        starts = np.flatnonzero(chosen & ~np.append(False, joined)[: len(chosen)])
        return starts, np.flatnonzero(chosen & ~np.append(joined, False)[: len(chosen)]) + 1

    def shapes(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Of runs, as lines on the plane."""
        spans = zip(self.row[starts], self.from_m[starts], self.to_m[ends - 1], strict=True)
        return np.array([self.lines[row].part(from_m, to_m).shape for row, from_m, to_m in spans], object)


@dataclass(frozen=True)
class BinnedVisit:
    """A visit, with the bins that it saw."""

    visit: Visit
    bins: np.ndarray  # that it saw soundly
    doubted: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    doubts: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))  # of those


@dataclass(frozen=True)
class BinTotals:
    """The passes of one date, combined.

    The first six have a value for each bin, and the last three one for each logged bunch.
    """

    sums: np.ndarray  # (SEEN_M and so on, bin)
    passes: np.ndarray
    sides: np.ndarray
    uncertain: np.ndarray
    utc_s: np.ndarray
    doubt: np.ndarray  # where no pass saw it soundly
    use: np.ndarray
    bin: np.ndarray
    weight: np.ndarray

    @cached_property
    def seen(self) -> np.ndarray:
        return self.passes > 0


def split_by_date(binned: Sequence[BinnedVisit], size: int) -> tuple[list[BinnedVisit], list[BinnedVisit]]:
    """The visits of each bin's latest date, and those before it."""
    newest_s = np.full(size, -np.inf)
    for each in binned:
        newest_s[each.bins] = np.maximum(newest_s[each.bins], each.visit.origin.utc_s)
    now, before = [], []
    for each in binned:
        current = newest_s[each.bins] - each.visit.origin.utc_s <= SAME_DATE_S
        now.append(replace(each, bins=each.bins[current]))
        if not current.all():
            before.append(BinnedVisit(each.visit, each.bins[~current]))
    return now, before


def combine_passes(
    binned: Sequence[BinnedVisit],
    bins: Bins,
    compactness: np.ndarray,
    area_cm2: np.ndarray,
    tight: np.ndarray,
) -> BinTotals:
    """Each side has an equal say, however often it was passed. Sure passes displace uncertain ones."""
    sure = np.zeros(len(bins), bool)
    for each in binned:
        sure[each.bins] |= not each.visit.uncertain
    used = [
        replace(each, bins=each.bins[~sure[each.bins]]) if each.visit.uncertain else each for each in binned
    ]
    used.sort(key=lambda each: len(each.bins))
    by_side, shown = np.zeros((3, len(bins)), np.uint16), np.full(len(bins), -1, np.int32)
    utc_s = np.full(len(bins), np.nan)
    for number, each in enumerate(used):
        by_side[each.visit.side, each.bins] += 1
        shown[each.bins], utc_s[each.bins] = number, each.visit.origin.utc_s
    sides, passes = (by_side > 0).sum(axis=0, dtype=np.uint8), by_side.sum(axis=0, dtype=np.uint16)

    use = np.full(len(compactness), Use.OFF_ROW, np.uint8)
    bin_of, weight = np.full(len(use), -1, np.int32), np.zeros(len(use), np.float32)
    counted, doubt = np.zeros(len(bins), bool), np.zeros(len(bins), np.uint8)
    for number, each in enumerate(used):
        visit = each.visit
        where = bins.of(visit.row, visit.along_m)
        counted[each.bins] = True
        inside = counted[where]
        counted[each.bins] = False
        use[visit.bunches[~inside & (passes[where] > 0) & (bin_of[visit.bunches] < 0)]] = Use.SET_ASIDE
        if len(each.doubted):
            doubt[each.doubted] = each.doubts
            use[visit.bunches[np.isin(where, each.doubted) & (bin_of[visit.bunches] < 0)]] = Use.DOUBTED
        bunches, where = visit.bunches[inside], where[inside]
        use[bunches] = np.where(shown[where] == number, Use.COUNTED, Use.SEEN_AGAIN)
        bin_of[bunches], weight[bunches] = where, 1 / (by_side[visit.side, where] * sides[where])

    sums = np.empty((7, len(bins)), np.float32)
    sums[SEEN_M] = bins.lengths_m * (passes > 0)
    sized, rated = np.isfinite(area_cm2), np.isfinite(compactness)
    amounts = {
        COUNT: 1,
        SIZED: sized,
        AREA: area_cm2,
        RATED: rated,
        RATING: compactness,
        TIGHT: tight,
    }
    for kind, amount in amounts.items():
        sums[kind] = np.bincount(bin_of + 1, np.nan_to_num(weight * amount), len(bins) + 1)[1:]
    return BinTotals(
        sums,
        passes,
        np.minimum(sides, 2),
        (passes > 0) & ~sure,
        utc_s,
        doubt * (passes == 0),
        use,
        bin_of,
        weight,
    )


def doubts_of(bins: Bins, tally: BinTotals, starts: np.ndarray) -> dict[str, np.ndarray]:
    """For runs of bins: the length that is blank for doubt, and the doubt behind most of it, or None."""
    lengths_m, doubted = np.zeros((len(starts), len(NAMES))), np.flatnonzero(tally.doubt)
    runs = np.searchsorted(starts, doubted, "right") - 1
    np.add.at(lengths_m, (runs, tally.doubt[doubted]), bins.lengths_m[doubted])
    return {"doubted_m": lengths_m.sum(axis=1), "doubt": NAMES[lengths_m.argmax(axis=1)]}


def add_up(sums: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The sums over each run of bins, from one start to the next."""
    return np.array([np.add.reduceat(each, starts, dtype=float) for each in sums]).reshape(
        len(sums), len(starts)
    )


def measures(sums: np.ndarray, has_sizes: bool, least_rated: float = 0.0) -> dict[str, np.ndarray]:
    """The per-metre and per-bunch measures of these sums, with NaN where nothing was seen."""
    with np.errstate(invalid="ignore", divide="ignore"):
        per_m = sums[COUNT] / sums[SEEN_M]
        area_cm2 = np.where((sums[COUNT] == 0) & has_sizes, 0, sums[AREA] / sums[SIZED])
        rated = np.where(sums[RATED] > least_rated, sums[RATED], np.nan)
        return {
            "bunches_per_m": per_m,
            "area_cm2_per_m": per_m * area_cm2,
            "compactness": sums[RATING] / rated,
            "tight_share": sums[TIGHT] / rated,
        }


def totals(sums: np.ndarray, has_sizes: bool) -> dict[str, float | None]:
    """The measures of all these bins together."""
    found = measures(sums.sum(axis=1, dtype=float), has_sizes)
    return {name: float(value) if np.isfinite(value) else None for name, value in found.items()}
