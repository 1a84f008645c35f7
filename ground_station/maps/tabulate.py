"""Filling the tables of bunches, passes, stretches and rows, and of the change between two dates."""

from collections.abc import Sequence

import numpy as np

from ground_station.maps.bins import (
    COUNT,
    SEEN_M,
    SIZED,
    BinnedVisit,
    Bins,
    BinTotals,
    add_up,
    doubts_of,
    measures,
    totals,
)
from ground_station.maps.options import MEASURES
from ground_station.maps.plane import Plane
from ground_station.maps.reading import Log
from ground_station.maps.results import BlockChange, Comparison, EarlierDate, Survey
from ground_station.maps.rows.blocks import Plot
from ground_station.maps.rows.lines import Line
from ground_station.maps.tables import Bunches, Gaps, Passes, Rows, Stretches, Use


def column(logs: Sequence[Log], name: str) -> np.ndarray:
    return np.concatenate([log.bunches[name] for log in logs])


def bunch_table(
    logs: Sequence[Log],
    left_out: Sequence[bool],
    binned: Sequence[BinnedVisit],
    bins: Bins,
    tally: BinTotals,
    plane: Plane,
) -> Bunches:
    """`logs` are the first of those that were tallied."""
    survey = np.repeat(np.arange(len(logs), dtype=np.int32), [len(log.bunches) for log in logs])
    count, lon, lat = len(survey), column(logs, "lon"), column(logs, "lat")
    use, bin_of = tally.use[:count].copy(), tally.bin[:count]
    measured = np.array([log.measured is not None for log in logs])[survey]
    unaimed = ~column(logs, "aimed") | np.array([not len(log.views.table) for log in logs])[survey]
    use[unaimed & ~measured] = Use.NO_MOUNT
    use[np.isnan(lon) & ~measured] = Use.NO_FIX
    use[column(logs, "doubt") > 0] = Use.DOUBTED
    use[np.array(left_out)[survey]] = Use.UNFAMILIAR
    along_m = np.full(count, np.nan, np.float32)
    for each in binned:
        counted = bins.row[bin_of[each.visit.bunches]] == each.visit.row
        along_m[each.visit.bunches[counted]] = each.visit.along_m[counted]
        if logs[each.visit.origin.survey].measured:
            places = plane.lon_lat(bins.lines[each.visit.row].at(each.visit.along_m))
            lon[each.visit.bunches], lat[each.visit.bunches] = places.T
    along_m[bin_of < 0] = np.nan
    logged = {name: column(logs, name) for name in ("id", "compactness", "compactness_sd", "area_cm2")}
    stretch = np.append(bins.stretch, np.int32(-1))[bin_of]
    return Bunches(
        survey,
        lon=lon,
        lat=lat,
        **logged,
        use=use,
        stretch=stretch,
        along_m=along_m,
        weight=tally.weight[:count],
    )


def in_counts(bunches: Bunches) -> Bunches:
    return Bunches(**{name: values[bunches.weight > 0] for name, values in vars(bunches).items()})


def pass_table(binned: Sequence[BinnedVisit], bins: Bins) -> Passes:
    visits = [each.visit for each in binned]
    origins = [visit.origin for visit in visits]
    return Passes(
        survey=np.array([origin.survey for origin in origins], int),
        camera_id=np.array([origin.camera for origin in origins], int),
        first_frame_id=np.array([origin.first_frame for origin in origins], int),
        last_frame_id=np.array([origin.last_frame for origin in origins], int),
        row=np.array([visit.row for visit in visits], int),
        side=np.array([visit.side for visit in visits], int),
        uncertain=np.array([visit.uncertain for visit in visits], bool),
        seen_m=np.array([bins.lengths_m[each.bins].sum() for each in binned]),
        bunches=np.array([len(visit.bunches) for visit in visits], int),
    )


def stretch_table(bins: Bins, tally: BinTotals, zone_of_bin: np.ndarray, plane: Plane) -> Stretches:
    starts = bins.stretch_starts
    row, from_m = bins.row[starts], bins.from_m[starts]
    to_m = from_m + np.add.reduceat(bins.lengths_m, starts)
    firsts = np.searchsorted(row, np.arange(len(bins.lines)))
    spans_m = np.split(np.column_stack([from_m, to_m]), firsts[1:])
    ends = np.concatenate([np.empty((0, 2), complex), *map(Line.at, bins.lines, spans_m)])
    middles = (starts + np.append(starts[1:], len(bins))) // 2
    return Stretches(
        row=row,
        number=np.arange(len(row)) - firsts[row] + 1,
        from_m=from_m,
        to_m=to_m,
        ends=plane.lon_lat(ends),
        zone=np.where(np.logical_or.reduceat(tally.seen, starts), zone_of_bin[middles], -1),
        **_summed(bins, tally, starts),
    )


def row_table(plots: Sequence[Plot], bins: Bins, tally: BinTotals, gaps: Gaps, plane: Plane) -> Rows:
    summed = _summed(bins, tally, bins.row_starts[:-1])
    gap_m = np.bincount(gaps.row, gaps.to_m - gaps.from_m, len(bins.lines))
    return Rows(
        block=np.repeat(np.arange(len(plots)), [len(plot.rows) for plot in plots]),
        name=np.array([row.name for plot in plots for row in plot.rows], object),
        line=plane.on_earth(np.array([line.shape for line in bins.lines], object)),
        length_m=bins.row_lengths_m,
        gap_m=np.where(summed["seen_m"] > 0, gap_m, np.nan),
        **summed,
    )


def _summed(bins: Bins, tally: BinTotals, starts: np.ndarray) -> dict[str, np.ndarray]:
    sums = add_up(tally.sums, starts)
    return {
        "seen_m": sums[SEEN_M],
        "passes": np.maximum.reduceat(tally.passes, starts).astype(int),
        "sides": np.maximum.reduceat(tally.sides, starts).astype(int),
        "uncertain": np.logical_or.reduceat(tally.uncertain, starts),
        "bunches": np.where(sums[SEEN_M] > 0, sums[COUNT], np.nan),
        "utc_s": np.fmax.reduceat(tally.utc_s, starts),
        **doubts_of(bins, tally, starts),
        **measures(sums, bool(sums[SIZED].any())),
    }


def compare(
    earlier: BinTotals,
    later: BinTotals,
    bins: Bins,
    blocks: Sequence[slice],
    surveys: Sequence[Survey],
    earlier_date: EarlierDate,
    surface_change: dict[int, dict[str, np.ndarray]],
) -> Comparison:
    """Over the row that both dates saw."""
    both = earlier.seen & later.seen
    sums = [each.sums * both for each in (earlier, later)]
    has_sizes = all(each[SIZED].any() for each in sums)

    def changes(starts: np.ndarray) -> dict[str, np.ndarray]:
        before, after = (measures(add_up(each, starts), has_sizes) for each in sums)
        return {name: after[name] - before[name] for name in before}

    changed = []
    for block, part in enumerate(blocks):
        if both[part].any():
            before, after = (totals(each[:, part], has_sizes) for each in sums)
            pairs = {
                name: None if None in (before[name], after[name]) else (before[name], after[name])
                for name in MEASURES
            }
            first_s, last_s = (np.median(each.utc_s[part][both[part]]) for each in (earlier, later))
            compared_m = float(sums[0][SEEN_M, part].sum(dtype=float))
            changed.append(BlockChange(block, compared_m, (int(first_s * 1e9), int(last_s * 1e9)), **pairs))  # type: ignore[arg-type]
    return Comparison(
        tuple(surveys),
        tuple(changed),
        {name: getattr(earlier_date.stretches, name) for name in (*MEASURES, "tight_share")},
        changes(bins.stretch_starts),
        changes(bins.row_starts[:-1]),
        surface_change,
        earlier_date,
    )
