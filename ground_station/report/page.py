"""The page's templates, style and script, joined into one file."""

import base64
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib import resources
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from firmware_bridge.wording import counted
from ground_station.maps import Maps
from ground_station.report import wording
from ground_station.report.charts import SEASON_MEASURES, season_charts
from ground_station.report.limits import MAX_TABLE_ROWS

_SCRIPTS = ("data", "colours", "viewport", "paint", "gestures", "cards", "tables", "main")
_WORDINGS = (
    "number",
    "signed",
    "percent",
    "metres",
    "weights",
    "hectares",
    "day_of",
    "minute_of",
    "known",
    "day_of_s",
    "rows_under",
    "vines_of_gap",
    "lot_name",
    "lot_day",
)


def content_security_policy() -> str:
    """The same for every report. It lets the page's own script run, and nothing be fetched."""
    digest = base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def render(**content: Any) -> Iterator[str]:
    fixed = {
        "policy": content_security_policy(),
        "script": Markup(_script()),
        "style": Markup(_static("chart.css") + _static("style.css")),
    }
    return _templates().get_template("report.html").generate(fixed | content)


def season_html(maps: Maps) -> Markup:
    """The report's section on the season, for another page. Empty unless some block has two dates."""
    if not (charts := season_charts(maps)):
        return Markup()
    section = _templates().from_string(
        '{% import "parts.html" as parts with context %}{% include "season.html" %}'
    )
    return Markup(f"<style>{_static('chart.css')}</style>{section.render(maps=maps, season_charts=charts)}")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(wording, name) for name in _WORDINGS}
    templates.filters |= {"counted": counted, "script_json": _script_json}
    templates.globals |= {"MAX_TABLE_ROWS": MAX_TABLE_ROWS, "SEASON_MEASURES": SEASON_MEASURES}
    return templates


def _script_json(value: object) -> Markup:
    """JSON with no `<` in it, so that no name can end the script element."""
    return Markup(msgspec.json.encode(value).replace(b"<", rb"\u003c").decode())


def _script() -> str:
    return '"use strict";\n' + "\n".join(_static(f"{name}.js") for name in _SCRIPTS)


def _static(name: str) -> str:
    return (resources.files("ground_station.report") / "static" / name).read_text(encoding="utf-8")
