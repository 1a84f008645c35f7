from pathlib import Path

import click

from firmware_bridge.wording import counted
from rowscout.cli._shared import (
    bunch_px_option,
    data_folder,
    json_option,
    model_option,
    print_table,
    warn_unfamiliar,
    write_json,
)


@click.command()
@click.argument("data", type=data_folder)
@model_option
@bunch_px_option
@json_option
def command(data: Path, model: str | None, bunch_px: float | None, json_path: Path | None) -> None:
    """Score a model against labelled photos."""
    from edge.vision import load_detector
    from firmware_bridge.errors import RowscoutError
    from ground_station.evaluation import evaluate_folder

    scores = evaluate_folder(load_detector(model, bunch_px=bunch_px), data)
    if json_path:
        write_json(json_path, scores)
    if str(json_path) != "-":
        print_table(list(vars(scores).items()))
    warn_unfamiliar(scores.unfamiliar_photos, scores.photos)
    if scores.skipped_photos:
        raise RowscoutError(
            f"The scores leave out {counted(scores.skipped_photos, 'photo')} that could not be read."
        )
