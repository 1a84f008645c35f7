"""Writing surveys, or the maps made from them, to a file."""

import logging
import pkgutil
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edge.files import Paths, check_outputs, explained, write_file
from edge.survey import SurveySummary
from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import some_are
from ground_station.exports.formats import BANDS, MAPPED_LAYERS, TASK_LAYERS, Format, choose_format
from ground_station.exports.layers import SURVEY_FIELDS, FieldValues, LayerReader, survey_reader
from ground_station.exports.sources import Sources, with_sources
from ground_station.maps import MapOptions, Topic

if TYPE_CHECKING:
    from ground_station.maps import Maps

log = logging.getLogger(__name__)

_WHOLE = 0.97  # of a block's area; zones' edges are straightened
_TOPICS: dict[str, tuple[Topic, ...]] = {  # of the notes that concern each layer, beside those on rows
    "blocks": ("compactness", "yield"),
    "rows": ("compactness", "comparison"),
    "stretches": ("compactness", "comparison", "zones"),
    "zones": ("compactness", "zones", "yield"),
    "prescription": ("compactness", "zones"),
    "hot_spots": ("compactness",),
    "sites": ("yield",),
    "season": ("compactness",),
}


@dataclass(frozen=True)
class Export:
    counts: dict[str, int]  # features by layer, or cells with a value by band
    surveys: tuple[SurveySummary, ...]
    skipped: tuple[Path, ...]  # could not be read; each was named in a warning
    left_out: tuple[str, ...] = ()  # sentences on what the file does not hold; each was a warning too

    @property
    def layer(self) -> str:
        """The first."""
        return next(iter(self.counts))

    @property
    def rows(self) -> int:
        return self.counts[self.layer]


def export_surveys(
    surveys: Paths,
    output: str | Path,
    *,
    layer: str | None = None,
    thumbnails: str | Path | None = None,
    options: MapOptions | None = None,
) -> Export:
    """Export survey files, or folders of them. The format follows from the extension of `output`.

    Without `layer`, a GeoPackage or GeoTIFF gets every layer. Another format gets the prescription if
    `options` has rates, the lots if every survey is of olives, and otherwise the bunches.
    `thumbnails` names a folder for each bunch's picture, as `<survey>-<bunch>.jpg`.
    """
    form, options = choose_format(Path(output), layer), options or MapOptions()
    if form.layers == TASK_LAYERS:
        layer = "prescription"
    if layer == "prescription" and not options.rates:
        raise RowscoutError("A prescription needs your rate for each zone, such as --rates 200,300,400.")
    check_outputs(output, options.files)
    return with_sources(surveys, partial(_export, form, Path(output), layer, thumbnails, options))


def read_bunches(surveys: Paths, options: MapOptions | None = None) -> dict[str, np.ndarray]:
    """Every logged bunch, as columns that `pandas.DataFrame` takes: those of the export to CSV.

    Unknown is NaN, NaT or None. With `options` the surveys are mapped too, which fills in `row`, `vine`,
    `along_m` and `weight`. A file that cannot be read raises RowscoutError: a table has no place to say so.
    """

    def read(sources: Sources) -> dict[str, np.ndarray]:
        if faults := sources.selection.faults:
            raise RowscoutError("\n".join(faults.values()))
        maps = sources.mapped(options, ()) if options else None
        return survey_reader("bunches", sources.selection, options or MapOptions(), maps).columns()

    return with_sources(surveys, read)


def _export(
    form: Format,
    output: Path,
    layer: str | None,
    thumbnails: str | Path | None,
    options: MapOptions,
    sources: Sources,
) -> Export:
    write = pkgutil.resolve_name(f"{__package__}.{form.writer}")  # most need the station extra
    if thumbnails is not None:
        for survey in sources.summaries:
            _write_thumbnails(sources, survey, Path(thumbnails))
    names = [layer] if layer else _usual_layers(form, sources, options)
    places_bunches = names == ["bunches"] and bool(options.blocks)
    needs_maps = form.layers == BANDS or set(names) & set(MAPPED_LAYERS)
    shown = ["stretches"] if form.layers == BANDS else names  # bands hold the same measures
    topics = [topic for name in shown for topic in _TOPICS.get(name, ())]
    maps = sources.mapped(options, topics) if needs_maps or places_bunches else None
    left_out = [*_other_kind(names, sources)]
    if maps and names == ["prescription"]:
        left_out += _unzoned(maps)
    elif maps and not maps.blocks and names[0] in MAPPED_LAYERS:
        raise RowscoutError(
            " ".join([f"There are no {names[0]}: no row of vines was mapped.", *_plain(maps)])
        )
    if form.layers == BANDS:
        tags = {mark: str(value).lower() for mark, value in _marks(sources, options).items()}
        counts = write(output, maps, layer, tags)
    elif form.layers == TASK_LAYERS:
        counts = write(output, maps, options, _marks(sources, options))
    else:
        readers = _readers(names, sources, maps, options)
        if form.needs_places:
            left_out += _placeless(readers[0], form)
        counts = write(output, readers, _listing(sources))
    for sentence in left_out:
        log.warning("%s", sentence)
    return Export(counts, sources.summaries, tuple(sources.selection.faults), tuple(left_out))


def _usual_layers(form: Format, sources: Sources, options: MapOptions) -> list[str]:
    if all(survey.kind == "olives" for survey in sources.summaries):
        return ["lots"]
    if form.holds_several:
        return [name for name in form.layers if name != "prescription"]
    return ["prescription" if options.rates else "bunches"]


def _other_kind(names: list[str], sources: Sources) -> Iterator[str]:
    if {"frames", "track"} & set(names):  # both kinds have these
        return
    kind, layer = ("grapes", "bunches") if names == ["lots"] else ("olives", "lots")
    if count := sum(survey.kind == kind for survey in sources.summaries):
        yield (
            f"{some_are(count, len(sources.summaries), 'survey')} of {kind}, which this file leaves out. "
            f"Export their {layer} on their own, or all as a GeoPackage."
        )


def _unzoned(maps: "Maps") -> Iterator[str]:
    if maps.blocks and not any(block.grid for block in maps.blocks):
        raise RowscoutError(
            "There are no zones to give rates to, as rows with no GPS are not on the map. "
            "A file of your rows would place them."
        )
    if not maps.zones:
        raise RowscoutError(" ".join(["There are no zones to give rates to.", *_plain(maps)]))
    for index, block in enumerate(maps.blocks):
        zoned_ha = sum(zone.area_ha for zone in maps.zones if zone.block == index)
        if not zoned_ha:
            yield f"{block.name} has no zones, so it gets no rate."
        elif block.area_ha and zoned_ha < _WHOLE * block.area_ha:
            yield (
                f"{block.area_ha - zoned_ha:.2g} ha of {block.name} was not surveyed, or is in doubt, "
                "and lies in no zone. Nothing is prescribed there."
            )


def _placeless(reader: LayerReader, form: Format) -> Iterator[str]:
    shape = reader.layer.geometry or f"{reader.layer.point_of}.lat"
    placed = Counter(row[0] for batch in reader.select([f"{shape} NOT NULL"]) for row in batch)
    if placed[0]:
        yield (
            f"{placed[0]:,} of the {placed.total():,} {reader.name} have no place on the map, so {form.name} "
            "cannot show them. CSV and GeoPackage hold them all."
        )


def _plain(maps: "Maps") -> list[str]:
    return [note.plain for note in maps.notes_on("zones") if note.plain]


def _readers(
    names: list[str], sources: Sources, maps: "Maps | None", options: MapOptions
) -> list[LayerReader]:
    readers = [
        survey_reader(name, sources.selection, options, maps) for name in names if name not in MAPPED_LAYERS
    ]
    if maps is None:
        if replace(options, vine_spacing_m=MapOptions.vine_spacing_m, vine_spacings_m={}) != MapOptions():
            log.warning("Mapping options do not change the %s. Choose a mapped --layer, or .gpkg.", names[0])
        return readers
    from ground_station.exports.mapped import mapped_reader

    marks = _marks(sources, options)
    return readers + [mapped_reader(name, maps, options, marks) for name in names if name in MAPPED_LAYERS]


def _listing(sources: Sources) -> FieldValues:
    surveys, supersedes = sources.summaries, sources.selection.supersedes
    return {
        **{name: (kind, [getattr(each, name) for each in surveys]) for name, kind in SURVEY_FIELDS.items()},
        "doubt": ("word", [next(iter(each.doubted_frames), None) for each in surveys]),  # the commonest
        "supersedes": (
            "text",
            [" ".join(dict.fromkeys(supersedes.get(each.id, ()))) or None for each in surveys],
        ),
    }


def _marks(sources: Sources, options: MapOptions) -> dict[str, bool]:
    """A map blends its surveys, so one survey's mark is the whole map's."""
    return {
        "unreliable": options.trust_unfamiliar and any(survey.unfamiliar for survey in sources.summaries),
        "simulated": any(survey.simulated for survey in sources.summaries),
    }


def _write_thumbnails(sources: Sources, survey: SurveySummary, folder: Path) -> None:
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
    prefix = re.sub(r"[^\w-]", "_", survey.id)
    with sources.selection.reading(survey.path) as database:
        for bunch_id, jpeg in database.execute(
            "SELECT id, jpeg FROM bunches JOIN thumbnails ON bunch_id = id"
        ):
            path = folder / f"{prefix}-{bunch_id:d}.jpg"
            if not (path.is_file() and path.read_bytes() == jpeg):
                write_file(path, jpeg)
