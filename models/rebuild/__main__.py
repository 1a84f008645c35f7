"""Rebuild a shipped bundle: python -m models.rebuild NAME"""

import tempfile
from pathlib import Path

import click

from edge.compactness import SHIPPED_GAUGE
from edge.olives.grader import SHIPPED_GRADER
from ground_station.training import save_bundle
from models.rebuild.compactness.build import build_gauge
from models.rebuild.detectors import PLANS, build_detector, scored
from models.rebuild.olives.build import build_grader
from models.rebuild.sources import DATA, MODELS

TEACHERS = ("teacher", "teacher-open")
EXISTING = click.Path(exists=True, file_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("name", type=click.Choice([*PLANS, *TEACHERS, SHIPPED_GAUGE, SHIPPED_GRADER]))
@click.option("--data", type=EXISTING, help="The public photo sets. Default: ../shared/data.")
@click.option("--grapes", type=EXISTING, help="The grape sets. Default: grapes, in --data.")
@click.option("--out", type=FOLDER, help="Default: models/NAME.")
@click.option(
    "--stages",
    type=FOLDER,
    help="Keep finished stages and checkpoints in this folder, and go on from those that it holds.",
)
@click.option("--keep-counter", is_flag=True, help="For olives: fit the colours only, with no PyTorch.")
def main(
    name: str,
    data: Path | None,
    grapes: Path | None,
    out: Path | None,
    stages: Path | None,
    keep_counter: bool,
) -> None:
    """Train the shipped bundle NAME on the public photo sets, and score it on photos kept apart."""
    data = data or DATA
    grapes = grapes or data / "grapes"
    if name == SHIPPED_GAUGE:
        bundle = build_gauge(grapes, stages)
    elif name == SHIPPED_GRADER:
        bundle = build_grader(data, keep_counter=keep_counter)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            if name in TEACHERS:
                from models.rebuild.teachers import PLANS as HEADS
                from models.rebuild.teachers import build_teacher

                bundle = build_teacher(*HEADS[name], stages or Path(scratch), grapes)
            else:
                bundle = scored(build_detector(name, PLANS[name], stages or Path(scratch), grapes), grapes)
    save_bundle(bundle.with_manifest(rebuild=f"python -m models.rebuild {name}"), out or MODELS / name)


if __name__ == "__main__":
    main()
