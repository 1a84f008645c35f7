"""Reports, exports and survey files, made by the same code as on the command line."""

import zipfile
from pathlib import Path

from edge.survey import SUFFIX
from firmware_bridge.errors import RowscoutError
from ground_station.exports import FORMATS
from ground_station.receiver.store.database import Store
from ground_station.receiver.store.rebuild import rebuild_survey

MAX_SURVEYS = 200
REPORT = ".html"
# A Shapefile is several files, so it is offered as .zip. The other two are second spellings.
EXPORTS = {suffix: form.name for suffix, form in FORMATS.items() if suffix not in (".shp", ".json", ".tiff")}
DOWNLOADS = EXPORTS | {REPORT: "Report", SUFFIX: "Survey file"}


def make_file(store: Store, survey_ids: list[str], suffix: str, folder: Path) -> Path:
    """`folder` is empty, and the caller's to remove."""
    survey_ids = list(dict.fromkeys(survey_ids))
    if not 1 <= len(survey_ids) <= MAX_SURVEYS:
        raise RowscoutError(f"Tick at least one survey, and at most {MAX_SURVEYS}.")
    if suffix not in DOWNLOADS:
        raise RowscoutError(f"The format must be one of {', '.join(DOWNLOADS)}.")
    surveys = [rebuild_survey(store, survey_id, folder) for survey_id in survey_ids]
    output = folder / ((survey_ids[0] if len(surveys) == 1 else f"{len(surveys)}-surveys") + suffix)
    if suffix == SUFFIX:
        return surveys[0] if len(surveys) == 1 else _zipped(surveys, output.with_suffix(".zip"))
    try:
        skipped = _write(surveys, output)
    except RowscoutError as error:
        raise RowscoutError(str(error).replace(str(folder / "_")[:-1], "")) from error
    if skipped:
        raise RowscoutError(f"The survey {skipped[0].stem} cannot be read. Leave it out.")
    return output


def _write(surveys: list[Path], output: Path) -> tuple[Path, ...]:
    """Gives those that were left out. The GIS libraries are loaded only once somebody reads."""
    if output.suffix == REPORT:
        from ground_station.report import write_report

        return write_report(surveys, output).skipped
    from ground_station.exports import export_surveys

    return export_surveys(surveys, output).skipped


def report_policy() -> str:
    """The sandbox keeps a report's script away from the reader's login."""
    from ground_station.report import content_security_policy

    return f"{content_security_policy()}; frame-ancestors 'none'; sandbox allow-scripts allow-modals"


def _zipped(files: list[Path], output: Path) -> Path:
    with zipfile.ZipFile(output, "w") as archive:
        for file in files:
            archive.write(file, file.name)
    return output
