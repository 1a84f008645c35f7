"""What the grower should know of what was, and was not, mapped."""

from collections.abc import Iterator, Sequence

import numpy as np

from firmware_bridge.utc import from_ns
from firmware_bridge.wording import counted, day, some_of
from ground_station.maps.doubts import NAMES, explained
from ground_station.maps.hand_counts import HandCount
from ground_station.maps.harvest import LEAST_SITES
from ground_station.maps.layout import Layout
from ground_station.maps.note import Note
from ground_station.maps.options import MapOptions, folded
from ground_station.maps.plane import is_nowhere
from ground_station.maps.reading import Log
from ground_station.maps.results import Maps, Survey
from ground_station.maps.rows.blocks import Plot
from ground_station.maps.tables import Use

_MEASURE_WORDS = {"bunches_per_m": "count", "area_cm2_per_m": "fruit area", "compactness": "compactness"}
_NAMES_SHOWN = 5
_WORTH_TELLING = 0.05  # as a share of the bunches
_PLACE_ADVICE = (
    "Give `rowscout place` the camera's side, distance and field of view.",
    "It needs the camera's side, distance and field of view.",
)


def _survey_name(survey: Survey) -> str:
    """As the grower knows it: by its block, its row and its time."""
    time = from_ns(survey.utc_ns)
    return f"{survey.title or 'the survey'} of {day(time)}, {time:%H:%M}"


def survey_notes(logs: Sequence[Log], maps: Maps, options: MapOptions) -> Iterator[Note]:
    kinds: dict[Note, list[Survey]] = {}
    for index, log in enumerate(logs):
        if log.survey.kind == "grapes" and index not in maps.passes.survey:
            kinds.setdefault(_why_unmapped(log, options), []).append(log.survey)
    for why, surveys in kinds.items():
        names = _listed([_survey_name(survey) for survey in surveys], "; ")
        yield Note(f"Not mapped to rows: {names}.", why, why.plain)
    use = maps.bunches.use[np.isin(maps.bunches.survey, maps.passes.survey)]
    logged = counted(len(use), "logged bunch", "logged bunches")
    for kind, least, cause, advice in (
        (Use.NO_FIX, 0, "with no GPS fix. The row there is left blank.", ()),
        (Use.NO_MOUNT, 0, "while the camera's aim was unknown.", _PLACE_ADVICE),
        (Use.OFF_ROW, _WORTH_TELLING, "in turns or away from every row.", ()),
    ):
        if (count := int((use == kind).sum())) > least * len(use):
            yield Note(f"Left out of the rows: {count:,} of {logged}, seen {cause}", *advice)
    used = [logs[index].survey for index in np.unique(maps.passes.survey)]
    if any(survey.unreliable for survey in used):
        yield Note("A survey of an unfamiliar scene is mapped, as you asked. Its counts may be far off.")
    if names := _listed([_survey_name(survey) for survey in used if not survey.timed], "; "):
        yield Note(
            f"The footage has no time, so it is dated by when it was counted: {names}.",
            "Give `rowscout run` its --start, or passes of different days are averaged.",
        )


def _why_unmapped(log: Log, options: MapOptions) -> Note:
    if log.survey.unreliable and not options.trust_unfamiliar:
        return Note(
            "The scene was unfamiliar to the model, so its ground counts as not surveyed.",
            "Teach the model with `rowscout train` and survey again, or map it with --trust-unfamiliar.",
        )
    if log.measured and not log.survey.row:
        return Note(
            "Its row has no name, and may be one that another survey of the block shows.",
            "Give `rowscout run` its --row, or `rowscout place` the side, distance and field of view.",
            _PLACE_ADVICE[1],
        )
    if log.row_warnings:
        return Note(log.row_warnings[0])
    if not log.has_fix:
        return Note(
            "It has no GPS fix, so its bunches have no place.",
            "To place one row's, give `rowscout run` its --row and --row-length.",
        )
    if not len(log.views.table):
        return Note(
            "The ground in view is unknown: the mount was not given, or no frame was usable.", *_PLACE_ADVICE
        )
    if (doubts := log.views.table["doubt"]).astype(bool).mean() > 0.5:
        why = explained(NAMES[np.bincount(doubts)[1:].argmax() + 1])
        return Note("Its count is in doubt.", why, why.plain)
    if log.views.from_above.any() and len(log.bunches):
        return Note("Seen from above, its bunches do not fall into lines. Check the mount and the GPS lag.")
    return Note(
        "It follows no row that bears fruit.", "To map rows with no fruit, give your rows with --blocks."
    )


def measured_notes(logs: Sequence[Log], plots: Sequence[Plot], options: MapOptions) -> Iterator[Note]:
    for log in logs:
        if log.measured:
            yield from (Note(f"In {_survey_name(log.survey)}: {each}") for each in log.row_warnings)
    rows = [f"{plot.name}, row {row.name}" for plot in plots if is_nowhere(plot.outline) for row in plot.rows]
    if rows and options.blocks:
        yield Note(
            f"Not on the map, as your file has no one row of that name and length: {_listed(rows, '; ')}."
        )
    elif rows:
        yield Note(
            f"Not on the map, as there was no GPS: {_listed(rows, '; ')}.",
            "Your rows, given with --blocks, would place them.",
        )


def doubt_notes(maps: Maps, misplaced: bool) -> Iterator[Note]:
    in_view_m = sum(block.seen_m + block.doubted_m for block in maps.blocks)
    for doubt, length_m in maps.doubted_m.items():
        yield explained(
            doubt, f"{length_m:,.0f} m of the {in_view_m:,.0f} m of row is blank, and not counted"
        )
    if misplaced and maps.blocks:
        yield Note(
            "A row on which picture and track mostly disagree may be missing.", "To keep it, give --blocks."
        )


def layout_notes(layout: Layout, plots: Sequence[Plot]) -> Iterator[Note]:
    if layout.shapeless:
        files = _listed(sorted(set(layout.shapeless)))
        yield Note(
            f"Features with no shape, or a broken one, are left out of {files} ({len(layout.shapeless):,})."
        )
    if not any(plot.outline_given or plot.rows[0].given for plot in plots):
        yield Note(
            "No survey follows the blocks or rows in your file, so rows were found from the track. "
            "Check the file's place and coordinate system."
        )
        return
    listed = {feature.block for feature in layout.outlines + layout.rows if feature.block}
    if missed := sorted(listed - {plot.name for plot in plots}):
        yield Note(f"Not surveyed, and not shown: {_blocks(missed)}.")


def row_notes(maps: Maps, options: MapOptions, mixed_dates: Sequence[str]) -> Iterator[Note]:
    if uncertain := int(maps.passes.uncertain.sum()):
        yield Note(
            f"The row of {uncertain:,} of {counted(len(maps.passes.row), 'pass', 'passes')} is uncertain: "
            "the positions do not tell it from its neighbours. "
            f"Rows that rest on such passes are marked ({maps.rows.uncertain.sum():,}). "
            "A row may be misplaced, missed or counted twice. An RTK receiver and accurate rows settle this."
        )
    if mixed_dates:
        yield Note(f"{_blocks(mixed_dates)} was surveyed on several dates. Each part shows its latest.")
    blocks = {folded(block.name) for block in maps.blocks}
    if names := [name for name in options.vine_spacings_m if folded(name) not in blocks]:
        yield Note("", f"A vine spacing is given for {_blocks(names)}, which is not among those mapped.")


def scale_notes(logs: Sequence[Log], maps: Maps) -> Iterator[Note]:
    rated = [logs[index].survey for index in np.unique(maps.passes.survey)]
    rated += maps.comparison.earlier_surveys if maps.comparison else ()
    if len({survey.compactness_calibrated for survey in rated}) > 1:
        yield Note(
            "Only some of these surveys rate compactness on your own scale, so ratings do not compare."
        )


def comparison_notes(maps: Maps, options: MapOptions) -> Iterator[Note]:
    if maps.comparison and maps.comparison.earlier_date.stretches.uncertain.any():
        yield Note(
            "Some earlier passes may be on a neighbouring row. Compare blocks and areas, not single rows."
        )
    if options.compare_with and maps.comparison is None:
        yield Note("Nothing is compared: the earlier surveys saw none of the same rows.")


def zone_notes(maps: Maps, options: MapOptions) -> Iterator[Note]:
    zones = np.bincount([zone.block for zone in maps.zones], minlength=len(maps.blocks))
    if names := [
        block.name
        for block, count in zip(maps.blocks, zones, strict=True)
        if block.seen_m and block.grid and not count
    ]:
        yield Note(
            f"{_blocks(names)} has no zones, because its {_MEASURE_WORDS[options.zone_by]} is unknown."
        )
    treated = {zone.block for zone in maps.zones if zone.rate != 0}
    if names := [maps.blocks[index].name for index in np.flatnonzero(zones) if index not in treated]:
        yield Note(f"The rate is 0 all over {_blocks(names)}: no part lies in a zone with another rate.")
    fewer = (zones > 0) & (zones < options.zone_count) & (not options.thresholds)
    if names := [maps.blocks[index].name for index in np.flatnonzero(fewer)]:
        yield Note(
            f"{_blocks(names)} varies too little for {options.zone_count} zones, so it has fewer.",
            "To say which rate each crop gets, give --thresholds." * bool(options.rates),
        )


def harvest_notes(maps: Maps, options: MapOptions, unseen: Sequence[HandCount]) -> Iterator[Note]:
    if not options.counts:
        if maps.blocks:
            yield Note("There is no tonnage without hand counts.", "`rowscout sites` says where to count.")
        return
    if unseen:
        yield Note(
            f"Not used, as its row was not surveyed: site {_listed([count.name for count in unseen])}."
        )
    harvests = {block.name: block.harvest for block in maps.blocks}
    if names := [name for name, harvest in harvests.items() if harvest is None]:
        yield Note(f"{_blocks(names)} has no yield: it needs counts at {LEAST_SITES} or more bearing sites.")
    found = {name: harvest for name, harvest in harvests.items() if harvest}
    if names := [name for name, harvest in found.items() if harvest.tonnes is None]:
        yield Note(f"{_blocks(names)} has no tonnage: it needs weights at {LEAST_SITES} or more sites.")
    if names := [name for name, harvest in found.items() if (harvest.share_of_block or 1) < 0.9]:
        yield Note(f"The yield of {_blocks(names)} leaves out what is far from any surveyed row.")
    if names := [block.name for block in maps.blocks if block.harvest and block.doubted_m]:
        yield Note(f"The yield of {_blocks(names)} takes row that is in doubt to bear the block's mean.")
    if names := [block.name for block in maps.blocks if block.harvest and not block.grid]:
        yield Note(f"The yield of {_blocks(names)} is for the rows that were surveyed, and no others.")
    names = [block.name for block in maps.blocks if block.harvest and block.grid and not block.rows_given]
    if names and not options.row_spacing_m:
        yield Note(
            f"The yield of {_blocks(names)} is for the ground that was driven.",
            "If you skipped rows, give your rows with --blocks, or give --row-spacing.",
            "Rows that were skipped are not in it.",
        )


def _blocks(names: Sequence[str]) -> str:
    return _listed([name if "block" in name.lower() else f"Block {name}" for name in names])


def _listed(names: Sequence[str], separator: str = ", ") -> str:
    return some_of(names, _NAMES_SHOWN, separator)
