"""What the grower should know of what was, and was not, mapped."""

from collections.abc import Iterator, Sequence

import numpy as np

from ground_station.maps.doubts import NAMES, explained
from ground_station.maps.hand_counts import HandCount
from ground_station.maps.harvest import LEAST_SITES
from ground_station.maps.layout import Layout
from ground_station.maps.options import MapOptions
from ground_station.maps.reading import Log
from ground_station.maps.results import Maps, Use
from ground_station.maps.rows.blocks import Plot

NO_COUNTS = "There is no tonnage without hand counts. `rowscout sites` says where to count."
_NAMES_SHOWN = 5
_WORTH_TELLING = 0.05  # as a share of the bunches
_PLACE_ADVICE = "Give `rowscout place` the camera's side, distance and field of view."


def survey_notes(logs: Sequence[Log], maps: Maps, options: MapOptions) -> Iterator[str]:
    kinds: dict[str, list[str]] = {}
    for index, log in enumerate(logs):
        if log.survey.kind == "grapes" and (why := _why_unmapped(log, index in maps.passes.survey, options)):
            kinds.setdefault(why, []).append(log.survey.id)
    for why, names in kinds.items():
        yield f"Not mapped to rows: survey {_listed(names)}. {why}"
    use = maps.bunches.use[np.isin(maps.bunches.survey, maps.passes.survey)]
    for kind, least, why in (
        (Use.NO_FIX, 0, "were seen with no GPS fix. The row there is left blank."),
        (Use.NO_MOUNT, 0, f"were seen while the camera's aim was unknown. {_PLACE_ADVICE}"),
        (Use.OFF_ROW, _WORTH_TELLING, "were seen in turns or away from every row."),
    ):
        if (count := int((use == kind).sum())) > least * len(use):
            yield f"Left out of the rows: {count:,} of {len(use):,} logged bunches, which {why}"
    used = [logs[index].survey for index in np.unique(maps.passes.survey)]
    if any(survey.unreliable for survey in used):
        yield "A survey of an unfamiliar scene is mapped, as you asked. Its counts may be far off."
    rated = [*used, *(maps.comparison.earlier_surveys if maps.comparison else ())]
    if len({survey.compactness_calibrated for survey in rated}) > 1:
        yield "Only some of these surveys rate compactness on your own scale, so ratings do not compare."


def _why_unmapped(log: Log, visited: bool, options: MapOptions) -> str | None:
    if visited:
        return None
    if log.survey.unreliable and not options.trust_unfamiliar:
        return (
            "The scene was unfamiliar to the model, so its ground counts as not surveyed. "
            "Teach the model with `rowscout label`, or map it anyway with --trust-unfamiliar."
        )
    if not log.has_fix:
        return "It has no GPS fix, so its bunches have no place."
    if not len(log.views.table):
        return (
            f"The ground in view is unknown: the mount was not given, or no frame was usable. {_PLACE_ADVICE}"
        )
    if (doubts := log.views.table["doubt"]).astype(bool).mean() > 0.5:
        return f"Its count is in doubt. {explained(NAMES[np.bincount(doubts)[1:].argmax() + 1])}"
    if log.views.from_above.any() and len(log.bunches):
        return "Seen from above, its bunches do not fall into lines. Check the mount and the GPS lag."
    return "It follows no row that bears fruit. To map rows with no fruit, give your rows with --blocks."


def doubt_notes(maps: Maps, misplaced: bool) -> Iterator[str]:
    in_view_m = sum(block.seen_m + block.doubted_m for block in maps.blocks)
    for doubt, length_m in maps.doubted_m.items():
        yield explained(
            doubt, f"{length_m:,.0f} m of the {in_view_m:,.0f} m of row is blank, and not counted"
        )
    if misplaced and maps.blocks:
        yield "A row on which picture and track mostly disagree may be missing. To keep it, give --blocks."


def layout_notes(layout: Layout, plots: Sequence[Plot]) -> Iterator[str]:
    if layout.shapeless:
        files = _listed(sorted(set(layout.shapeless)))
        yield f"Features with no shape, or a broken one, are left out of {files} ({len(layout.shapeless):,})."
    if not any(plot.outline_given or plot.rows[0].given for plot in plots):
        yield (
            "No survey follows the blocks or rows in your file, so rows were found from the track. "
            "Check the file's place and coordinate system."
        )
        return
    listed = {feature.block for feature in layout.outlines + layout.rows if feature.block}
    if missed := sorted(listed - {plot.name for plot in plots}):
        yield f"Not surveyed, and not shown: {_blocks(missed)}."


def row_notes(
    maps: Maps, options: MapOptions, mixed_dates: Sequence[str], earlier_uncertain: bool
) -> Iterator[str]:
    if uncertain := int(maps.passes.uncertain.sum()):
        yield (
            f"The row of {uncertain:,} of {len(maps.passes.row):,} passes is uncertain: the positions do not "
            f"tell it from its neighbours. "
            f"Rows that rest on such passes are marked ({maps.rows.uncertain.sum():,}). "
            "A row may be misplaced, missed or counted twice. An RTK receiver and accurate rows settle this."
        )
    if earlier_uncertain and maps.comparison:
        yield "Some earlier passes may be on a neighbouring row. Compare blocks and areas, not single rows."
    if mixed_dates:
        yield f"{_blocks(mixed_dates)} was surveyed on several dates. Each part shows its latest."
    if options.compare_with and maps.comparison is None:
        yield "Nothing is compared: the earlier surveys saw none of the same rows."
    zones = np.bincount([zone.block for zone in maps.zones], minlength=len(maps.blocks))
    if names := [
        block.name for block, count in zip(maps.blocks, zones, strict=True) if block.seen_m and not count
    ]:
        yield f"{_blocks(names)} has no zones, because {options.zone_by} is unknown there."
    if names := [
        block.name for block, count in zip(maps.blocks, zones, strict=True) if 0 < count < options.zone_count
    ]:
        yield f"{_blocks(names)} varies too little for {options.zone_count} zones, so it has fewer."


def harvest_notes(maps: Maps, options: MapOptions, unseen: Sequence[HandCount]) -> Iterator[str]:
    if not options.counts:
        if maps.blocks:
            yield NO_COUNTS
        return
    if unseen:
        yield f"Not used, as its row was not surveyed: site {_listed([count.name for count in unseen])}."
    harvests = {block.name: block.harvest for block in maps.blocks}
    if names := [name for name, harvest in harvests.items() if harvest is None]:
        yield f"{_blocks(names)} has no yield: it needs counts at {LEAST_SITES} or more bearing sites."
    found = {name: harvest for name, harvest in harvests.items() if harvest}
    if names := [name for name, harvest in found.items() if harvest.tonnes is None]:
        yield f"{_blocks(names)} has no tonnage: it needs weights at {LEAST_SITES} or more sites."
    if names := [name for name, harvest in found.items() if (harvest.share_of_block or 1) < 0.9]:
        yield f"The yield of {_blocks(names)} leaves out what is far from any surveyed row."
    if names := [block.name for block in maps.blocks if block.harvest and block.doubted_m]:
        yield f"The yield of {_blocks(names)} takes row that is in doubt to bear the block's mean."
    names = [block.name for block in maps.blocks if block.harvest and not block.rows_given]
    if names and not options.row_spacing_m:
        yield (
            f"The yield of {_blocks(names)} is for the ground that was driven. "
            "If you skipped rows, give your rows with --blocks, or give --row-spacing."
        )


def _blocks(names: Sequence[str]) -> str:
    return _listed([name if name.lower().startswith("block") else f"Block {name}" for name in names])


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
