"""`rowscout report`."""

from pathlib import Path

import click

from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted
from ground_station.maps import MapOptions
from ground_station.report import USUAL_PICTURES, check_request
from rowscout.cli._guards import OutputFile
from rowscout.cli._mapping import mapping_options


@click.command()
@click.argument("surveys", nargs=-1, required=True, type=click.Path())
@click.option("-o", "--output", required=True, type=OutputFile(), help="Ends in .html.")
@click.option(
    "--pictures",
    default=USUAL_PICTURES,
    show_default=True,
    help="The most bunches that carry their picture. Each adds about 4 kB.",
)
@click.option(
    "--max-per-m",
    type=float,
    help="Fix the top of the colour scale of bunches per metre, to compare separate reports.",
)
@mapping_options()
def command(
    surveys: tuple[str, ...], output: Path, pictures: int, max_per_m: float | None, options: MapOptions
) -> None:
    """Write a report with maps: one HTML file that needs no network.

    SURVEYS are survey files, or folders that hold some.
    """
    try:
        check_request(output, pictures, max_per_m)
    except RowscoutError as error:
        raise click.UsageError(str(error)) from error
    from ground_station.report import write_report

    report = write_report(surveys, output, options=options, pictures=pictures, max_per_m=max_per_m)
    click.echo(
        f"Wrote {output} from {counted(len(report.surveys), 'survey')}. Open it in a browser.", err=True
    )
    if report.skipped:
        raise SystemExit(1)
