"""The page, and its reports and downloads, which the same code makes as on the command line."""

import tempfile
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import anyio
import jinja2
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from starlette.types import Receive, Scope, Send

from edge.survey import SUFFIX
from firmware_bridge.errors import RowscoutError
from ground_station.exports import FORMATS
from ground_station.receiver.store.database import Store
from ground_station.receiver.store.listing import PAGE_SURVEYS, list_devices, list_surveys
from ground_station.receiver.store.surveys import rebuild_survey
from ground_station.receiver.web.gate import ReaderLogin, TheStore

PAGE = Path(__file__).parents[1] / "page"

Search = Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")]
Surveys = Annotated[list[str], Query(default_factory=list, description="An id. Repeat it for several.")]

router = APIRouter(tags=["readers"], dependencies=[Depends(ReaderLogin())])
_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(PAGE), autoescape=True, undefined=jinja2.StrictUndefined
)
_templates.filters["when"] = lambda utc_s: time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(utc_s))
_templates.filters["number"] = "{:,}".format

MAX_SURVEYS = 200
REPORT = ".html"
# A Shapefile is several files, so it is offered as .zip. Two are second spellings, and ISOXML needs rates.
_NOT_OFFERED = (".shp", ".json", ".tiff", ".xml", ".isoxml.zip")
EXPORTS = {suffix: form.name for suffix, form in FORMATS.items() if suffix not in _NOT_OFFERED}
DOWNLOADS = EXPORTS | {REPORT: "Report", SUFFIX: "Survey file"}


class _TemporaryFileResponse(FileResponse):
    """Its folder goes once it is sent, or the browser has given up."""

    scratch: ExitStack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.scratch:
            await super().__call__(scope, receive, send)


def render(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status)


@router.get("/", response_class=HTMLResponse)
def page(
    store: TheStore, device: Search = "", block: Search = "", page: Annotated[int, Query(ge=1, le=10**6)] = 1
) -> Response:
    """Lists devices and surveys."""
    surveys, total = list_surveys(store, device, block.strip(), page)
    return render(
        "index.html",
        devices=list_devices(store),
        surveys=surveys,
        total=total,
        search={"device": device, "block": block},
        page=page,
        more=page * PAGE_SURVEYS < total,
        downloads=DOWNLOADS,
    )


@router.get("/report", response_class=HTMLResponse)
async def report(request: Request, store: TheStore, survey: Surveys) -> Response:
    """One report of these surveys."""
    response = await download(request, store, survey, REPORT)
    del response.headers["content-disposition"]
    return response


@router.get("/download", response_class=FileResponse)
async def download(
    request: Request,
    store: TheStore,
    survey: Surveys,
    suffix: Annotated[str, Query(alias="format", json_schema_extra={"enum": [*DOWNLOADS]})],
) -> Response:
    """An export, the report, or the survey files themselves."""
    with ExitStack() as scratch:
        folder = Path(scratch.enter_context(tempfile.TemporaryDirectory(prefix="rowscout-")))
        file = await anyio.to_thread.run_sync(
            make_file, store, survey, suffix, folder, limiter=request.app.state.file_makers
        )
        headers = {"content-security-policy": report_policy()} if suffix == REPORT else {}
        response = _TemporaryFileResponse(file, filename=file.name, headers=headers)
        response.scratch = scratch.pop_all()
    return response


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
