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
from ground_station.maps.results import Comparison, EarlierDate, Maps
from ground_station.maps.rows.assign import Assignment, assign
from ground_station.maps.rows.measured import MeasuredSurvey
from ground_station.maps.rows.passes import ProjectedSurvey
from ground_station.maps.season import follow_season


def make_maps(surveys: Paths, options: MapOptions | None = None) -> Maps:
    """Map survey files, or folders that hold some. Raises RowscoutError for a fault that the user can fix."""
    options = options or MapOptions()
    return survey_rows(surveys, options).mapped(options)


def survey_rows(surveys: Paths, options: MapOptions) -> "SurveyedRows":
    """Its maps begin with a note on each file that cannot be read."""
    return with_selection(surveys, lambda selection: SurveyedRows(selection, options, tell_faults=True))


class SurveyedRows:
    """What the surveys saw along each row. It is most of the work, and counts and zones do not change it."""

    def __init__(self, selection: Selection, options: MapOptions, tell_faults: bool = False) -> None:
        """The faults of the files to compare with are added to the selection's."""
        self._options = options
        self._logs, self._earlier_logs, superseded = _read(selection, options)
        self._skipped = tuple(selection.faults)
        self._first_notes = [*(selection.faults.values() if tell_faults else ()), *superseded]
        self._every = every = self._logs + self._earlier_logs
        self._left_out = [log.survey.unreliable and not options.trust_unfamiliar for log in every]
        centres = [centre for log in every if (centre := log.centre)]
        self._plane = Plane(
            centres + (layout_places(options.blocks) if any(log.measured for log in every) else [])
        )
        self._layout = read_layout(options.blocks, self._plane)
        self._assignment = self._assign()
        self._plots = plots = self._assignment.plots
        spacings_m = np.array([options.vine_spacing_of(plot.name) for plot in plots], float)
        self._bins = bins = Bins(
            [row.line for plot in plots for row in plot.rows],
            np.repeat(spacings_m, [len(plot.rows) for plot in plots]),
        )
        self._block_starts = bins.row_starts[np.cumsum([0, *(len(plot.rows) for plot in plots)])]
        self._parts = [slice(*ends) for ends in pairwise(self._block_starts.tolist())]
        self._combine_dates()

    def _assign(self) -> Assignment:
        every, plane = self._every, self._plane
        spellings: dict[str, str | None] = {"": None}
        names = [spellings.setdefault(folded(log.survey.block), log.survey.block) for log in every]
        first_bunches = np.cumsum([0, *(len(log.bunches) for log in every)]).tolist()
        used = [(index, log) for index, log in enumerate(every) if not self._left_out[index]]
        tracks = [
            _projected(log, index, first_bunches[index], plane.region(*log.centre) or 0, plane)
            for index, log in used
            if not log.measured and log.centre
        ]
        self._has_tracks = bool(tracks)
        # A row with no name or mount might be that of any other survey of its block, and so count twice.
        surveys_of = Counter(names[index] for index, log in used if log.survey.kind == "grapes")
        by_length = [
            MeasuredSurvey(log, log.measured, index, first_bunches[index], names[index])
            for index, log in used
            if log.measured and (log.survey.row or surveys_of[names[index]] == 1)
        ]
        return assign(tracks, by_length, self._layout, names, self._options.row_spacing_m, plane)

    def _combine_dates(self) -> None:
        """The totals of each bin's latest date and of the one before, and each block's season."""
        every, bins = self._every, self._bins
        bunch_doubts = tabulate.column(every, "doubt")
        binned = [bins.binned(visit, bunch_doubts) for visit in self._assignment.visits]
        self._own = [each for each in binned if each.visit.origin.survey < len(self._logs)]
        now, before = split_by_date(self._own, len(bins))
        self._before = split_by_date(binned[len(self._own) :] if self._earlier_logs else before, len(bins))[0]
        ratings, sds, areas, closures = (
            tabulate.column(every, name) for name in ("compactness", "compactness_sd", "area_cm2", "closure")
        )
        measured = (ratings, areas, tight_chance(ratings, sds, self._options.tight))
        self._current = combine_passes(now, bins, *measured)
        self._earlier = combine_passes(self._before, bins, *measured) if self._before else None

        def combine_latest(visits: Sequence[BinnedVisit]) -> BinTotals:
            if len(visits) == len(binned) and not self._before:  # a single date
                return self._current
            return combine_passes(split_by_date(visits, len(bins))[0], bins, *measured)

        block_of_row = np.repeat(np.arange(len(self._plots)), [len(plot.rows) for plot in self._plots])
        self._season = follow_season(binned, block_of_row, self._parts, combine_latest, closures)

    def mapped(self, options: MapOptions) -> Maps:
        """With the hand counts and the zones of `options`. The rest stay as they were first given."""
        options = self._options.with_counts_and_zones(options)
        logs, plots, bins, current, plane = self._logs, self._plots, self._bins, self._current, self._plane
        samples, unseen = sample(read_counts(options, plots, plane), bins, current, plane)
        gaps = find_gaps(bins, current, plane)
        rows = tabulate.row_table(plots, bins, current, gaps, plane)
        doubts = doubts_of(bins, current, self._block_starts[:-1])
        mapper = BlockMapper(bins, current, self._earlier, options, plane)
        for index, (plot, part) in enumerate(zip(plots, self._parts, strict=True)):
            inside = [each for each in samples if rows.block[each.site.row] == index]
            gap_m = float(np.nansum(rows.gap_m[rows.block == index]))
            mapper.add(plot, part, inside, gap_m, float(doubts["doubted_m"][index]), doubts["doubt"][index])
        lots = tuple(replace(lot, survey=index) for index, log in enumerate(logs) for lot in log.lots)
        earlier_lots = (replace(lot, survey=-1) for log in self._earlier_logs for lot in log.lots)
        doubted_m = np.bincount(current.doubt, bins.lengths_m, len(NAMES)).tolist()
        maps = Maps(
            surveys=tuple(log.survey for log in logs),
            skipped=self._skipped,
            blocks=tuple(mapper.blocks),
            rows=rows,
            stretches=tabulate.stretch_table(bins, current, mapper.zone_of_bin, plane),
            passes=tabulate.pass_table(self._own, bins),
            bunches=tabulate.bunch_table(logs, self._left_out, self._own, bins, current, plane),
            gaps=gaps,
            zones=tuple(mapper.zones),
            hot_spots=tuple(mapper.hot_spots),
            suggested_sites=tuple(mapper.sites),
            counted_sites=tuple(each.site for each in samples),
            comparison=self._comparison(mapper),
            season=self._season,
            olive_lots=lots,
            olive_histories=histories([*lots, *earlier_lots]),
            doubted_m={name: each for name, each in zip(NAMES, doubted_m, strict=True) if name and each},
            notes=(),
        )
        told = (
            *map(Note, self._first_notes),
            *notes.survey_notes(logs, maps, options),
            *notes.measured_notes(logs, plots, options),
            *notes.doubt_notes(maps, self._assignment.misplaced),
            *(
                notes.layout_notes(self._layout, plots)
                if options.blocks and plots and self._has_tracks
                else ()
            ),
            *notes.row_notes(maps, options, mapper.mixed_dates),
            *about("compactness", notes.scale_notes(logs, maps)),
            *about("comparison", notes.comparison_notes(maps, options)),
            *about("zones", notes.zone_notes(maps, options)),
            *about("yield", notes.harvest_notes(maps, options, unseen)),
        )
        return replace(maps, notes=told)

    def _comparison(self, mapper: BlockMapper) -> Comparison | None:
        every, earlier, bins, plane = self._every, self._earlier, self._bins, self._plane
        if earlier is None or not (earlier.seen & self._current.seen).any():
            return None
        compared = sorted({each.visit.origin.survey for each in self._before if len(each.bins)})
        earlier_date = EarlierDate(
            tuple(log.survey for log in every),
            tabulate.in_counts(
                tabulate.bunch_table(every, self._left_out, self._before, bins, earlier, plane)
            ),
            tabulate.stretch_table(bins, earlier, np.full(len(bins), -1), plane),
            find_gaps(bins, earlier, plane),
            tuple(mapper.earlier_hot_spots),
        )
        surveys = [every[index].survey for index in compared]
        return tabulate.compare(
            earlier, self._current, bins, self._parts, surveys, earlier_date, mapper.changes
        )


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
