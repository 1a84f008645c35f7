"""`rowscout demo`."""

from contextlib import closing
from pathlib import Path

import click

from rowscout.cli import EXTRA_OF_MODULE
from rowscout.cli._shared import model_option
from rowscout.cli._surveying import stop_on_signals


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="demo",
    show_default=True,
    metavar="DIR",
    help="Folder for the survey, its exports and its report.",
)
@model_option
def command(out: Path, model: str | None) -> None:
    """Survey a simulated block at night, and write its report. Needs no hardware."""
    with stop_on_signals() as stop:
        from edge.capture import StatusLine
        from edge.survey import describe
        from ground_station.demo import BLOCK, report_on, survey_simulation
        from ground_station.exports import export_surveys
        from ground_station.simulator import BlockSimulation

        click.echo(
            f"The input is simulated: {BLOCK.rows} generated rows at night, with generated NMEA at 5 km/h, "
            "an earlier date and hand counts.",
            err=True,
        )
        with closing(StatusLine()) as status:
            summaries = survey_simulation(BlockSimulation(BLOCK), out, model, stop, status.show)
    for summary in summaries:
        click.echo(describe(summary))
        truth = f"{len(BLOCK.fruit.row)} bunches, which weigh {BLOCK.fruit.weight_kg.sum():.0f} kg"
        click.echo(f"{'Truth':<12}the whole block bears {truth}")
        for name in ("bunches.geojson", "bunches.csv"):
            export_surveys(summary.path, out / name)
            click.echo(f"{'Export':<12}{out / name}")
        try:
            files = report_on(summary.path, BLOCK, out)
        except ModuleNotFoundError as error:
            if EXTRA_OF_MODULE.get(str(error.name).partition(".")[0]) != "station":
                raise
            click.echo(
                'For maps and the report, run this in the Rowscout folder: pip install ".[station]"', err=True
            )
            return
        for label, path in files.items():
            click.echo(f"{label:<12}{path}")
