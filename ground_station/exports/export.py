"""Writing surveys, or the maps made from them, to a file."""

import logging
import pkgutil
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge.files import Paths, check_outputs, explained, write_file
from edge.survey import SurveySummary
from firmware_bridge.errors import RowscoutError
from ground_station.exports.formats import BANDS, MAPPED_LAYERS, Format, choose_format
from ground_station.exports.layers import SURVEY_FIELDS, FieldValues, LayerReader, survey_reader
from ground_station.exports.sources import Sources, with_sources
from ground_station.maps import MapOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Export:
    counts: dict[str, int]  # features by layer, or cells with a value by band
    surveys: tuple[SurveySummary, ...]
    skipped: tuple[Path, ...]  # could not be read; each was named in a warning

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
    if layer == "prescription" and not options.rates:
        raise RowscoutError("A prescription needs your rate for each zone, such as --rates 200,300,400.")
    check_outputs(output, options.files)
    return with_sources(surveys, partial(_export, form, Path(output), layer, thumbnails, options))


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
    if form.layers == BANDS:
        tags = {mark: str(value).lower() for mark, value in _marks(sources, options).items()}
        counts = write(output, sources.mapped(options), layer, tags)
    else:
        names = [layer] if layer else _usual_layers(form, sources, options)
        counts = write(output, _readers(names, sources, options), _listing(sources))
    return Export(counts, sources.summaries, tuple(sources.selection.faults))


def _usual_layers(form: Format, sources: Sources, options: MapOptions) -> list[str]:
    kinds = {survey.kind for survey in sources.summaries}
    if kinds == {"olives"}:
        return ["lots"]
    if form.holds_several:
        return [name for name in form.layers if name != "prescription"]
    if options.rates:
        return ["prescription"]
    if "olives" in kinds:
        log.warning("Some surveys are of olives, and hold no bunches. Export those with --layer lots.")
    return ["bunches"]


def _readers(names: list[str], sources: Sources, options: MapOptions) -> list[LayerReader]:
    readers = [survey_reader(name, sources.selection) for name in names if name not in MAPPED_LAYERS]
    if len(readers) == len(names):
        if options != MapOptions():
            log.warning("Mapping options do not change the %s. Choose a mapped --layer, or .gpkg.", names[0])
        return readers
    from ground_station.exports.mapped import mapped_reader

    maps, marks = sources.mapped(options), _marks(sources, options)
    if names == ["prescription"] and not maps.zones:
        raise RowscoutError(" ".join(["There are no zones to give rates to.", *maps.notes]))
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
