"""The list of surveys, their reports and downloads, and the corrections to one of them."""

from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from starlette.types import Receive, Scope, Send

from edge.files import scratch_folder
from edge.sync import check_survey_id
from ground_station import report
from ground_station.receiver.downloads import DOWNLOADS, ISOXML, REPORT, check_request, make_file
from ground_station.receiver.mapping import Mapper, surveys_by_block
from ground_station.receiver.store import corrections
from ground_station.receiver.store.database import Store
from ground_station.receiver.store.listing import SurveyEntry, list_devices, list_surveys, matching
from ground_station.receiver.web import gate
from ground_station.receiver.web.gate import Edit, TheStore
from ground_station.receiver.web.pages import Text, TheMapper, in_turn, render, saved, typed_number

PAGE_SURVEYS = 50
MOUNT_LABELS = {
    "distance": "Distance to the canopy, in metres",
    "hfov": "Lens's horizontal field of view, in degrees",
    "gps_lag_s": "GPS delay, in seconds",
}

Surveys = Annotated[list[str], Query(default_factory=list, description="An id. Repeat it for several.")]

router = APIRouter(tags=["readers"], dependencies=[Depends(gate.reader)])
edit = partial(router.post, include_in_schema=False)


class _TemporaryFileResponse(FileResponse):
    """Its folder goes once it is sent, or the browser has given up."""

    scratch: ExitStack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.scratch:
            await super().__call__(scope, receive, send)


@router.get("/", response_class=HTMLResponse)
def listing(
    request: Request,
    store: TheStore,
    survey: Surveys,
    device: Text = "",
    block: Text = "",
    removed: bool = False,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> Response:
    """Lists devices and surveys. Those named by `survey` are ticked."""
    every = list_surveys(store)
    found = [
        each for each in every if (each.removed_utc_s is not None) == removed and device in ("", each.device)
    ]
    found = matching(found, block) if block else found
    shown, ticked = found[(page - 1) * PAGE_SURVEYS : page * PAGE_SURVEYS], set(survey)
    return render(
        request,
        "index.html",
        devices=list_devices(store),
        surveys=shown,
        total=len(found),
        search={"device": device, "block": block},
        removed=removed,
        in_bin=sum(each.removed_utc_s is not None for each in every),
        ticked=ticked,
        ticked_elsewhere=sorted(ticked.difference(each.id for each in shown)),
        page=page,
        more=page * PAGE_SURVEYS < len(found),
        downloads={suffix: name for suffix, name in DOWNLOADS.items() if suffix != ISOXML},
    )


@router.get("/report", response_class=HTMLResponse)
async def open_report(request: Request, mapper: TheMapper, survey: Surveys) -> Response:
    """One report of these surveys."""
    response = await in_turn(request, partial(_send, request, mapper, survey, REPORT, None, True, "./"))
    del response.headers["content-disposition"]
    return response


@router.get("/download", response_class=FileResponse)
async def download(
    request: Request,
    mapper: TheMapper,
    survey: Surveys,
    suffix: Annotated[str, Query(alias="format", json_schema_extra={"enum": [*DOWNLOADS]})],
    layer: Annotated[str | None, Query(description="As for `rowscout export`.")] = None,
    anyway: Annotated[bool, Query(description="Also if the file leaves something out.")] = False,
) -> Response:
    """An export, the report, or the survey files themselves, with the office's corrections."""
    return await in_turn(request, partial(_send, request, mapper, survey, suffix, layer, anyway, None))


def _send(
    request: Request,
    mapper: Mapper,
    ids: list[str],
    suffix: str,
    layer: str | None,
    anyway: bool,
    back: str | None,
) -> Response:
    check_request(ids, suffix)
    entries = _entries(mapper.store, ids)
    with ExitStack() as scratch:
        file, left_out = make_file(
            mapper, entries, suffix, layer, scratch.enter_context(scratch_folder()), back
        )
        if left_out and not anyway:
            kinds = {each.sent.kind for each in entries}
            return render(
                request,
                "left_out.html",
                409,
                left_out=left_out,
                ids=ids,
                suffix=suffix,
                layer=layer,
                kinds=kinds,
            )
        # The sandbox keeps a report's script away from the reader's login.
        policy = (
            f"{report.content_security_policy()}; frame-ancestors 'none'; sandbox allow-scripts allow-modals"
        )
        response = _TemporaryFileResponse(
            file, filename=file.name, headers={"content-security-policy": policy}
        )
        response.scratch = scratch.pop_all()
    return response


@router.get("/survey", include_in_schema=False)
def survey_page(request: Request, store: TheStore, survey: str) -> Response:
    (entry,) = _entries(store, [survey])
    return render(
        request,
        "survey.html",
        survey=entry,
        blocks=[same[0].block for same in surveys_by_block(list_surveys(store)).values()],
        logged=msgspec.to_builtins(corrections.logged_mounts(entry)),
        corrected=msgspec.json.decode(entry.mount or "{}"),
        labels=MOUNT_LABELS,
    )


@edit("/move-survey")
def move_survey(store: TheStore, form: Edit) -> Response:
    (entry,) = _entries(store, [form["survey"]])
    corrections.move_survey(store, entry.id, corrections.block_name(form["block"]) if form["block"] else None)
    return saved("survey", survey=entry.id)


@edit("/correct-mount")
def correct_mount(store: TheStore, form: Edit) -> Response:
    (entry,) = _entries(store, [form["survey"]])
    typed: dict[str, Any] = {key: typed_number(form[key], label) for key, label in MOUNT_LABELS.items()}
    typed["side"] = form["side"] or None
    typed["row_length"] = typed_number(form["row_length"], "Row's length")
    corrections.correct_mount(store, entry, {key: value for key, value in typed.items() if value is not None})
    return saved("survey", survey=entry.id)


@edit("/remove-survey")
def remove_survey(store: TheStore, form: Edit) -> Response:
    (entry,) = _entries(store, [form["survey"]])
    corrections.set_removed(store, entry.id, not form["restore"])
    return saved("survey", survey=entry.id)


def _entries(store: Store, ids: list[str]) -> list[SurveyEntry]:
    for survey_id in ids:
        check_survey_id(survey_id)
    return list_surveys(store, ids)
