from pathlib import Path
from typing import TYPE_CHECKING

import click

from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted
from rowscout.cli._shared import (
    bunch_px_option,
    json_option,
    model_option,
    print_table,
    warn_unfamiliar,
    write_json,
)

if TYPE_CHECKING:
    from edge.batch import PhotoResult

FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@model_option
@click.option("--single", is_flag=True, help="Each photo shows one cluster against a plain board.")
@bunch_px_option
@json_option
@click.option("--masks", type=FOLDER, help="Write a PNG mask of each photo to this folder.")
@click.option("--overlay", type=FOLDER, help="Write each photo, with its bunches drawn on, to this folder.")
def command(
    paths: tuple[Path, ...],
    model: str | None,
    single: bool,
    bunch_px: float | None,
    json_path: Path | None,
    masks: Path | None,
    overlay: Path | None,
) -> None:
    """Find, measure and rate the bunches in photos, or in folders of photos."""
    from edge.batch import detect_photos

    batch = detect_photos(paths, model=model, single=single, bunch_px=bunch_px, masks=masks, overlay=overlay)
    results = batch.photos
    if json_path:
        write_json(json_path, results)
    else:
        print_table([("photo", "bunches", "rated", "compactness", ""), *map(_row, results)])
    _advise(results, single)
    if skipped := len(batch.skipped):
        raise RowscoutError(f"{skipped} of {counted(skipped + len(results), 'photo')} could not be read.")


def _row(photo: "PhotoResult") -> tuple[object, ...]:
    ratings = [bunch.compactness for bunch in photo.bunches if bunch.compactness]
    mean = f"{sum(ratings) / len(ratings):.1f}" if ratings else None
    marks = ["unreliable"] * photo.unreliable
    if len(photo.bunches) == 1:
        (bunch,) = photo.bunches
        mean = mean and f"{mean} ± {bunch.compactness_sd:.1f}"
        marks += [bunch.not_rated] if bunch.not_rated else []
    return photo.image, len(photo.bunches), len(ratings), mean, ", ".join(marks)


def _advise(results: "list[PhotoResult]", single: bool) -> None:
    from edge.compactness import BOARD_ADVICE, CALIBRATION_ADVICE, lens_advice

    bunches = [bunch for photo in results for bunch in photo.bunches]
    if advice := lens_advice([(bunch.not_rated, bunch.berry_px) for bunch in bunches]):
        click.echo(advice, err=True)
    if any(bunch.compactness for bunch in bunches) and not results[0].compactness_calibrated:
        click.echo(CALIBRATION_ADVICE, err=True)
    if not single:
        warn_unfamiliar(sum(photo.unreliable for photo in results), len(results))
    elif doubted := sum(photo.unreliable or not photo.bunches for photo in results):
        photos = counted(len(results), "photo")
        click.echo(f"{doubted} of {photos} gave no reliable cluster. {BOARD_ADVICE}", err=True)
