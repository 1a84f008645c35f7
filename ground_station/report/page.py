"""The page's templates, style and script, joined into one file."""

import base64
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib import resources
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup, escape

from ground_station.report import olives, wording

_SCRIPTS = ("data", "colours", "viewport", "paint", "gestures", "cards", "tables", "main")
_WORDINGS = (
    "number",
    "signed",
    "percent",
    "metres",
    "weights",
    "hectares",
    "counted",
    "day_of",
    "minute_of",
    "known",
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
        "style": Markup(_static("style.css")),
    }
    return _templates().get_template("report.html").generate(fixed | content)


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
    templates.filters |= {
        "lot_name": olives.lot_name,
        "lot_day": olives.lot_day,
        "script_json": _script_json,
        "with_code": _with_code,
    }
    return templates


def _with_code(text: str) -> Markup:
    """Sets options, and commands between backticks, as code."""
    return Markup(re.sub(r"`(rowscout [^`]*)`|(?<= )(--[a-z-]+)", r"<code>\1\2</code>", str(escape(text))))


def _script_json(value: object) -> Markup:
    """JSON with no `<` in it, so that no name can end the script element."""
    return Markup(msgspec.json.encode(value).replace(b"<", rb"\u003c").decode())


def _script() -> str:
    return '"use strict";\n' + "\n".join(_static(f"{name}.js") for name in _SCRIPTS)


def _static(name: str) -> str:
    return (resources.files("ground_station.report") / "static" / name).read_text(encoding="utf-8")
