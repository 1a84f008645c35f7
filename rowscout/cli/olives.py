"""`rowscout olives`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted
from rowscout.cli._shared import json_option, model_option, print_table, write_json
from rowscout.cli._surveying import stop_on_signals

if TYPE_CHECKING:
    from edge.olives import OliveReport, Ripeness

FOLDER = click.Path(file_okay=False, path_type=Path)
HEADINGS = ("photo", "fruit", "green", "purple", "black", "black share", "index", "95% interval", "")


def _counts(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    counts = re.split(r"\s*[,;\s]\s*", text.strip())
    if not all(re.fullmatch(r"[0-9]{1,7}", each) for each in counts):
        raise click.BadParameter("write eight whole numbers, such as 0,5,20,30,25,15,5,0.")
    return [int(each) for each in counts]


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, type=click.Path(path_type=Path))
@model_option
@click.option("--chart", metavar="PHOTO", help="A photo of the ColorChecker, for photos that show none.")
@json_option
@click.option("--overlay", type=FOLDER, help="Write each photo, with its fruit ringed, to this folder.")
@click.option("--out", type=FOLDER, help="Log the results to a new survey file in this folder.")
@click.option("--lot", metavar="NAME", help="Add the photos up to one lot of this name.")
@click.option("--cultivar", metavar="NAME", help="Logged with the results.")
@click.option(
    "--hand-counts",
    metavar="N0,...,N7",
    callback=_counts,
    help="The lot's cut fruit by class, for the full index.",
)
@click.option(
    "--camera", metavar="SRC", help="Take the photo: picamera, usb, /dev/videoN, csi or gst:PIPELINE."
)
@click.option("--gps", metavar="SRC", help="With --camera: the receiver.")
@click.option(
    "--every",
    "every_s",
    type=click.FloatRange(0.1, 86_400),
    metavar="SECONDS",
    help="With --camera: go on until Ctrl-C.",
)
def command(paths: tuple[Path, ...], json_path: Path | None, **options: Any) -> None:
    """Grade the ripeness of olives in photos of trays, or in folders of them."""
    from tqdm import tqdm

    from edge.olives import FLESH_NOTE, UsageError, grade_olives

    with stop_on_signals() as stop, tqdm(unit="photo", disable=None, leave=False) as progress:

        def watch(photo: "Ripeness") -> None:
            progress.update()
            if options["every_s"]:
                progress.write(
                    f"{photo.image}: {photo.fruit} fruit, index {_figure(photo.maturity_index)}", sys.stderr
                )

        try:
            report = grade_olives(paths, stop=stop, watch=watch, **options)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
    if str(json_path) != "-":
        _print(report)
    if json_path:
        write_json(json_path, report.photos if paths or options["camera"] else [report.lot])
    if any(photo.black for photo in report.photos) and not options["hand_counts"]:
        click.echo(FLESH_NOTE, err=True)
    if any(not photo.calibrated for photo in report.photos):
        click.echo(
            "With no chart, the light is judged from the tray and the fruit, and a colour cast is not seen. "
            "For the truest classes, put a ColorChecker in the first photo.",
            err=True,
        )
    if report.survey:
        click.echo(f"Logged to {report.survey}.", err=True)
    if report.skipped:
        raise RowscoutError(
            f"{len(report.skipped)} of {len(report.skipped) + len(report.photos)} photos could not be graded."
        )
    if paths and stop.is_set():
        raise RowscoutError(f"Stopped after {counted(len(report.photos), 'photo')}.")


def _print(report: "OliveReport") -> None:
    lot = report.lot
    if report.photos:
        print_table([HEADINGS, *map(_row, [*report.photos, *([lot] if lot else [])])])
    if lot and lot.hand_counts:
        click.echo(
            f"Full index of {sum(lot.hand_counts)} hand-counted fruit: {_figure(lot.full_index)} "
            f"({_figure(lot.full_index_low)} to {_figure(lot.full_index_high)})"
        )


def _row(result: "Ripeness") -> tuple[object, ...]:
    return (
        result.image or f"lot {result.lot or ''}",
        *(result.fruit, result.green, result.purple, result.black),
        None if result.black_share is None else f"{result.black_share:.0%}",
        _figure(result.maturity_index),
        f"{_figure(result.index_low)} to {_figure(result.index_high)}" if result.fruit else None,
        "uncalibrated" if result.fruit and not result.calibrated else "",
    )


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
