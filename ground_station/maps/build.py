"""From surveys to maps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from edge.files import Paths
from edge.survey import Selection, with_selection
from firmware_bridge.errors import RowscoutError
from ground_station.maps import notes, tabulate
from ground_station.maps.bins import BinnedVisit, Bins, BinTotals, combine_passes, doubts_of, split_by_date
from ground_station.maps.block_maps import BlockMapper
from ground_station.maps.doubts import NAMES
from ground_station.maps.hand_counts import read_counts
from ground_station.maps.harvest import sample
from ground_station.maps.layout import layout_places, read_layout
from ground_station.maps.note import Note, about
from ground_station.maps.olives import histories
from ground_station.maps.options import MapOptions, folded
from ground_station.maps.patterns import find_gaps, tight_chance
from ground_station.maps.plane import Plane
from ground_station.maps.reading import Log, read_logs
from ground_station.maps.results import EarlierDate, Maps
from ground_station.maps.rows.assign import assign
from ground_station.maps.rows.measured import MeasuredSurvey
from ground_station.maps.rows.passes import ProjectedSurvey
from ground_station.maps.season import follow_season


def make_maps(surveys: Paths, options: MapOptions | None = None) -> Maps:
    """Map survey files, or folders that hold some. Raises RowscoutError for a fault that the user can fix."""

    def mapped(selection: Selection) -> Maps:
        maps = map_selection(selection, options or MapOptions())
        return replace(maps, notes=(*map(Note, selection.faults.values()), *maps.notes))

    return with_selection(surveys, mapped)


def map_selection(selection: Selection, options: MapOptions) -> Maps:
    """The faults of the files to compare with are added to the selection's."""
    logs, earlier_logs, superseded = _read(selection, options)
    every = logs + earlier_logs
    left_out = [log.survey.unreliable and not options.trust_unfamiliar for log in every]
    centres = [centre for log in every if (centre := log.centre)]
    plane = Plane(centres + (layout_places(options.blocks) if any(log.measured for log in every) else []))
    layout = read_layout(options.blocks, plane)
    spellings: dict[str, str | None] = {"": None}
    names = [spellings.setdefault(folded(log.survey.block), log.survey.block) for log in every]
    first_bunches = np.cumsum([0, *(len(log.bunches) for log in every)]).tolist()
    used = [(index, log) for index, log in enumerate(every) if not left_out[index]]
    tracks = [
        _projected(log, index, first_bunches[index], plane.region(*log.centre) or 0, plane)
        for index, log in used
        if not log.measured and log.centre
    ]
    # A row with no name or mount might be that of any other survey of its block, and so count twice.
    surveys_of = Counter(names[index] for index, log in used if log.survey.kind == "grapes")
    by_length = [
        MeasuredSurvey(log, log.measured, index, first_bunches[index], names[index])
        for index, log in used
        if log.measured and (log.survey.row or surveys_of[names[index]] == 1)
    ]
    assignment = assign(tracks, by_length, layout, names, options.row_spacing_m, plane)
    plots = assignment.plots

    spacings_m = [options.vine_spacing_of(plot.name) for plot in plots]
    bins = Bins(
        [row.line for plot in plots for row in plot.rows],
        np.repeat(np.array(spacings_m, float), [len(plot.rows) for plot in plots]),
    )
    bunch_doubts = tabulate.column(every, "doubt")
    binned = [bins.binned(visit, bunch_doubts) for visit in assignment.visits]
    own = [each for each in binned if each.visit.origin.survey < len(logs)]
    now, before = split_by_date(own, len(bins))
    before = split_by_date(binned[len(own) :] if earlier_logs else before, len(bins))[0]
    ratings, sds, areas = (
        tabulate.column(every, name) for name in ("compactness", "compactness_sd", "area_cm2")
    )
    measured = (ratings, areas, tight_chance(ratings, sds, options.tight))
    current = combine_passes(now, bins, *measured)
    earlier = combine_passes(before, bins, *measured) if before else None

    def combine_latest(visits: Sequence[BinnedVisit]) -> BinTotals:
        if len(visits) == len(binned) and not before:  # a single date
            return current
        return combine_passes(split_by_date(visits, len(bins))[0], bins, *measured)

    samples, unseen = sample(read_counts(options, plots, plane), bins, current, plane)
    gaps = find_gaps(bins, current, plane)
    rows = tabulate.row_table(plots, bins, current, gaps, plane)
    first_rows = np.cumsum([0, *(len(plot.rows) for plot in plots)])
    parts = [slice(*ends) for ends in pairwise(bins.row_starts[first_rows].tolist())]
    doubts = doubts_of(bins, current, bins.row_starts[first_rows[:-1]])
    mapper = BlockMapper(bins, current, earlier, options, plane)
    for index, (plot, part) in enumerate(zip(plots, parts, strict=True)):
        inside = [each for each in samples if rows.block[each.site.row] == index]
        mapper.add(
            plot,
            part,
            inside,
            float(np.nansum(rows.gap_m[rows.block == index])),
            float(doubts["doubted_m"][index]),
            doubts["doubt"][index],
        )

    comparison = None
    if earlier is not None and (earlier.seen & current.seen).any():
        compared = sorted({each.visit.origin.survey for each in before if len(each.bins)})
        earlier_date = EarlierDate(
            tuple(log.survey for log in every),
            tabulate.in_counts(tabulate.bunch_table(every, left_out, before, bins, earlier, plane)),
            tabulate.stretch_table(bins, earlier, np.full(len(bins), -1), plane),
            find_gaps(bins, earlier, plane),
            tuple(mapper.earlier_hot_spots),
        )
        comparison = tabulate.compare(
            earlier, current, bins, parts, [every[i].survey for i in compared], earlier_date, mapper.changes
        )
    lots = tuple(replace(lot, survey=index) for index, log in enumerate(logs) for lot in log.lots)
    maps = Maps(
        surveys=tuple(log.survey for log in logs),
        skipped=tuple(selection.faults),
        blocks=tuple(mapper.blocks),
        rows=rows,
        stretches=tabulate.stretch_table(bins, current, mapper.zone_of_bin, plane),
        passes=tabulate.pass_table(own, bins),
        bunches=tabulate.bunch_table(logs, left_out, own, bins, current, plane),
        gaps=gaps,
        zones=tuple(mapper.zones),
        hot_spots=tuple(mapper.hot_spots),
        suggested_sites=tuple(mapper.sites),
        counted_sites=tuple(each.site for each in samples),
        comparison=comparison,
        season=follow_season(binned, rows.block, parts, combine_latest, tabulate.column(every, "closure")),
        olive_lots=lots,
        olive_histories=histories(
            [*lots, *(replace(lot, survey=-1) for log in earlier_logs for lot in log.lots)]
        ),
        doubted_m={
            name: float(length_m)
            for name, length_m in zip(
                NAMES[1:], np.bincount(current.doubt, bins.lengths_m, len(NAMES))[1:], strict=True
            )
            if length_m
        },
        notes=(),
    )
    told = (
        *map(Note, superseded),
        *notes.survey_notes(logs, maps, options),
        *notes.measured_notes(logs, plots, options),
        *notes.doubt_notes(maps, assignment.misplaced),
        *(notes.layout_notes(layout, plots) if options.blocks and plots and tracks else ()),
        *notes.row_notes(maps, options, mapper.mixed_dates),
        *about("compactness", notes.scale_notes(logs, maps)),
        *about("comparison", notes.comparison_notes(maps, options)),
        *about("zones", notes.zone_notes(maps, options)),
        *about("yield", notes.harvest_notes(maps, options, unseen)),
    )
    return replace(maps, notes=told)


def _read(selection: Selection, options: MapOptions) -> tuple[list[Log], list[Log], list[str]]:
    """The surveys to map, those to compare with, and the notes of what is superseded among either."""
    logs = read_logs(selection, options.trust_unfamiliar)
    if not options.compare_with:
        return logs, [], selection.notes
    compared, earlier = with_selection(
        options.compare_with, lambda each: (each, read_logs(each, options.trust_unfamiliar))
    )
    selection.faults.update(compared.faults)
    logs = [log for log in logs if log.survey.id not in {each.survey.id for each in earlier}]
    if not logs:
        raise RowscoutError("--compare-with names every survey. Give it only the earlier ones.")
    if logs[0].survey.kind == "grapes" and earlier[0].survey.utc_ns > logs[-1].survey.utc_ns:
        raise RowscoutError("The surveys of --compare-with are the later ones. Swap them with the others.")
    return logs, earlier, list(dict.fromkeys(selection.notes + compared.notes))


def _projected(log: Log, survey: int, first_bunch: int, region: int, plane: Plane) -> ProjectedSurvey:
    views = log.views.table
    lon_lats = (
        log.views.corners.T,
        (views["from_lon"], views["from_lat"]),
        (views["to_lon"], views["to_lat"]),
        (log.bunches["lon"], log.bunches["lat"]),
    )
    corners, starts, ends, bunches = (plane.project(lon, lat, region) for lon, lat in lon_lats)
    return ProjectedSurvey(log, survey, corners, starts, ends, bunches, first_bunch)
