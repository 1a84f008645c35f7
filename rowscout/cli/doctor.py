"""`rowscout doctor`."""

import shutil
import textwrap
from pathlib import Path

import click

from rowscout.cli._guards import OutputFile
from rowscout.cli._shared import json_option, model_option, write_json
from rowscout.cli._surveying import mount_options

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "not checked": None}


@click.command()
@click.option("--camera", metavar="SRC", help="As for `run`.")
@click.option("--gps", metavar="SRC", help="As for `run`.")
@model_option
@click.option("--out", type=click.Path(), metavar="DIR", help="Where surveys would go.")
@mount_options
@click.option(
    "--seconds", type=click.FloatRange(0.5, 600), default=10, help="How long to watch.  [default: 10]"
)
@click.option(
    "--picture",
    type=OutputFile(),
    default="doctor.jpg",
    help="Where to save the camera's view.  [default: doctor.jpg]",
)
@json_option
def command(
    config: str | None, seconds: float, picture: Path, json_path: Path | None, **options: object
) -> None:
    """Check the rig before a survey. Without --config, the service's is used."""
    if picture.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise click.BadParameter("Give a name that ends in .jpg or .png.", param_hint="--picture")

    from edge.appliance import CONFIG, run_preflight
    from edge.capture import load_config

    path = Path(config) if config else CONFIG if CONFIG.exists() else None
    settings = load_config(path, **options)
    click.echo(f"Checking the rig of {path}." if path else "Checking the rig.", err=True)
    findings = run_preflight(settings, seconds, picture, as_service=path == CONFIG and not options["out"])
    if json_path is not None:
        write_json(json_path, findings)
    if str(json_path) != "-":
        for finding in findings:
            verdict = click.style(f"{finding.verdict:<12}", _COLOURS[finding.verdict])
            lines = _wrapped(finding.found) + _wrapped(f"Fix: {finding.fix}" if finding.fix else "")
            click.echo(f"{verdict} {finding.check:<12} " + f"\n{'':26}".join(lines))
    if any(finding.verdict == "failed" for finding in findings):
        raise SystemExit(1)


def _wrapped(text: str) -> list[str]:
    width = max(shutil.get_terminal_size((1000, 0)).columns - 26, 30)
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
