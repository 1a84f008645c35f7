from pathlib import Path
from typing import Any

import click

from firmware_bridge.wording import counted
from ground_station.training import METHODS, TrainingOptions
from rowscout.cli._shared import data_folder, print_table, teaching_options

DETECTOR_OPTIONS = ("check", "grapes", "steps", "teacher", "backbone", "commercial", "labelled_only")
REPORTED = ("ap50", "box_f1_iou50", "pixel_f1", "count_error", "click_accuracy", "unfamiliar_photos")


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The new bundle's folder.")
@click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    help="Default: the best for the labels.",
)
@click.option("--from", "start_from", metavar="NAME|PATH", help="The bundle to adapt.")
@click.option("--check", type=data_folder, help="Labelled photos to score on, and not to learn from.")
@click.option(
    "--grapes", type=click.Choice(["blue", "yellow"]), help="The cascade's features. Default: by colour."
)
@click.option("--steps", type=click.IntRange(1), help="The network's training steps. Default: by the photos.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="The same seed and labels give the same bundle."
)
@teaching_options
@click.option("--teacher", metavar="NAME|PATH", help="The teacher that labels frames with no labels.")
@click.option("--labelled-only", is_flag=True, help="Leave out a DATA folder's photos that have no labels.")
def command(data: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Teach a model from photos, a video or a survey, with labels or with none."""
    method = options["method"] or ("compactness" if all(map(_holds_only_ratings, data)) else None)
    if method and not METHODS[method].detector:
        if given := [name for name in DETECTOR_OPTIONS if options[name]]:
            raise click.UsageError(f"--{given[0].replace('_', '-')} does not apply to --method {method}.")
        from edge.bundles import load_bundle
        from ground_station.training import train_and_save

        start = load_bundle(options["start_from"]) if options["start_from"] else None
        summary = train_and_save(METHODS[method].load(), data, out, TrainingOptions(method, start))
        click.echo(f"{summary}\nSaved to {out}: give it as --model.")
        return

    from ground_station.training import train

    report = train(data, out, **options)
    click.echo(f"Saved a {report.method} bundle, taught on {counted(report.photos, 'photo')}, to {out}.")
    if report.teacher_photos:
        click.echo(f"The teacher labelled {report.teacher_photos} of them.")
    if report.against_teacher:
        others = counted(report.after.photos, "other frame")
        click.echo(f"Agreement with the teacher, which is not accuracy, on {others}:")
    elif report.kept_apart:
        click.echo(f"Scores on {counted(report.after.photos, 'photo')} that it did not learn from:")
    else:
        click.echo("Scores on photos that it learnt from, which flatter it; --check gives fair ones:")
    rows = [(name, getattr(report.before, name), getattr(report.after, name)) for name in REPORTED]
    print_table([("", "before", "after"), *(row for row in rows if row[2] is not None)])
    if report.advice:
        click.echo(report.advice, err=True)


def _holds_only_ratings(folder: Path) -> bool:
    names = {path.name.lower() for path in folder.glob("*")}
    return "ratings.csv" in names and not names & {"labels", "masks", "annotations", "points.csv"}
