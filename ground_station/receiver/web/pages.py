"""What the pages share: templates, addresses, and the redirect after an edit."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import anyio
import jinja2
from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from edge.numerals import parse_number
from firmware_bridge.utc import SECOND_NS
from firmware_bridge.wording import counted, day
from ground_station import report
from ground_station.receiver.mapping import Mapper
from ground_station.receiver.web import gate

PAGE = Path(__file__).parents[1] / "page"
# No script at all. The season's chart brings its own style.
_POLICY = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self'; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'self'"
)

Text = Annotated[str, Query(max_length=1000, pattern=r"^[^\x00]*$")]


async def _mapper(request: Request) -> Mapper:
    return request.app.state.mapper


TheMapper = Annotated[Mapper, Depends(_mapper)]


def address(page: str, /, **query: Any) -> str:
    """Relative, so that a proxy may serve the pages under any path."""
    return f"./{page}?{urlencode({k: v for k, v in query.items() if v}, doseq=True)}".rstrip("?")


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(PAGE),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"address": address}
_templates.filters |= {
    "when": lambda utc_s: report.minute_of(utc_s * SECOND_NS),
    "day": lambda iso: day(date.fromisoformat(iso)),
    "counted": counted,
    "typed": lambda value: "" if value is None else f"{value:.10g}",
    **{name: getattr(report, name) for name in ("hectares", "number", "weights")},
}


def render(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    person = getattr(request.state, "person", None)
    token = gate.form_token(request) if person else None
    visitor = {
        "person": person,
        "token": token,
        "editing": bool(token and person and person.role == "editor"),
    }
    text = _templates.get_template(template).render(
        visitor | {"saved": "saved" in request.query_params} | values
    )
    return HTMLResponse(text, status, {"content-security-policy": _POLICY})


def saved(page: str, part: str = "", /, **query: Any) -> RedirectResponse:
    return RedirectResponse(address(page, **query, saved=1) + (part and f"#{part}"), 303)


def typed_number(text: str, label: str) -> float | None:
    return parse_number(text, label) if text else None


async def in_turn(request: Request, work: Callable[[], Response]) -> Response:
    """For work that maps. Those who wait hold no thread, so syncs and the list go on."""
    return await anyio.to_thread.run_sync(work, limiter=request.app.state.mapping_turns)
