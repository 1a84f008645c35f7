"""Reports and exports of the store's surveys, under names that people can read."""

import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

from edge.survey import SUFFIX
from firmware_bridge.errors import RowscoutError
from ground_station import exports, report
from ground_station.exports import FORMATS, MAPPED_LAYERS
from ground_station.receiver.mapping import MAX_SURVEYS, Inputs, Mapper, day_of, files_of
from ground_station.receiver.store.listing import SurveyEntry

REPORT, ISOXML = ".html", ".isoxml.zip"
# A Shapefile and ISOXML are several files, so each is offered zipped. The other two are second spellings.
_NOT_OFFERED = (".shp", ".xml", ".json", ".tiff")
DOWNLOADS = {suffix: form.name for suffix, form in FORMATS.items() if suffix not in _NOT_OFFERED}
DOWNLOADS |= {REPORT: "Report", SUFFIX: "Survey file"}
_NAME_BYTES = 120


def check_request(survey_ids: list[str], suffix: str) -> None:
    if suffix not in DOWNLOADS:
        raise RowscoutError(f"The format must be one of {', '.join(DOWNLOADS)}.")
    if not 1 <= len(set(survey_ids)) <= MAX_SURVEYS:
        raise RowscoutError(f"Tick at least one survey, and at most {MAX_SURVEYS}.")


def make_file(
    mapper: Mapper, entries: list[SurveyEntry], suffix: str, layer: str | None, folder: Path, back: str | None
) -> tuple[Path, tuple[str, ...]]:
    """A file in `folder`, and what it leaves out. A report links to `back`."""
    if removed := [each for each in entries if each.removed_utc_s is not None]:
        raise RowscoutError(f"{_named(removed[:1])} was removed. Restore it, or leave it out.")
    if suffix == ISOXML:
        layer = "prescription"
    inputs, name = mapper.inputs(entries), _named(entries)
    if suffix == SUFFIX:
        return _survey_files(mapper, inputs, folder, name), ()
    if suffix != REPORT:
        exports.choose_format(Path(f"any{suffix}"), layer)
    whole = suffix == REPORT or FORMATS[suffix].holds_several
    maps_it = layer in MAPPED_LAYERS or whole
    options = mapper.mapped(inputs).options if maps_it and inputs.counts else inputs.options
    if layer == "prescription" and not options.rates:
        raise RowscoutError("A prescription is for one block, and needs its rates. Enter them on its page.")
    output = folder / f"{name} {layer or ''}".strip()
    output, left_out = output.with_name(output.name + suffix), tuple[str, ...]()
    with files_of(mapper.store, inputs) as (surveys, blocks):
        options = replace(options, blocks=blocks)
        try:
            if suffix == REPORT:
                link = (back, "All surveys") if back else None
                skipped = report.write_report(surveys, output, options=options, back=link).skipped
            else:
                export = exports.export_surveys(
                    surveys, output, layer=layer, options=options if maps_it else None
                )
                skipped, left_out = export.skipped, export.left_out
        except RowscoutError as error:
            message = str(error).replace(str(output), output.name)
            for path, entry in zip(surveys, entries, strict=True):
                message = message.replace(str(path), _named([entry]))
            raise RowscoutError(message) from error
    if skipped:
        raise RowscoutError(f"{_named([entries[surveys.index(skipped[0])]])} cannot be read. Leave it out.")
    return output, left_out


def _named(entries: list[SurveyEntry]) -> str:
    """Such as "North 2026-09-12", fit for a file on any system."""
    titles, days = sorted({each.title for each in entries}), sorted(set(map(day_of, entries)))
    title = " and ".join(titles) if len(titles) <= 2 else f"{len(entries)} surveys"
    title = " ".join(re.sub(r"[^\w\-()]", " ", title).split()).lstrip("-")
    title = title.encode()[:_NAME_BYTES].decode(errors="ignore") or "Survey"
    return f"{title} {' to '.join(dict.fromkeys((days[0], days[-1])))}"


def _survey_files(mapper: Mapper, inputs: Inputs, folder: Path, name: str) -> Path:
    with files_of(mapper.store, inputs) as (surveys, _):
        if len(surveys) == 1:
            return Path(shutil.move(surveys[0], folder / (name + SUFFIX)))
        with zipfile.ZipFile(output := folder / f"{name}.zip", "w") as archive:
            for path in surveys:
                archive.write(path, path.name)
    return output
