"""`rowscout sites`."""

import io
from pathlib import Path

import click

from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted
from ground_station.maps import MapOptions
from rowscout.cli._guards import OutputFile
from rowscout.cli._mapping import ROW_OPTIONS, mapping_options


@click.command()
@click.argument("surveys", nargs=-1, required=True, type=click.Path())
@click.option(
    "-o",
    "--output",
    type=OutputFile(),
    help="A new CSV file. Default: standard output.",
)
@mapping_options("sites", *ROW_OPTIONS)
def command(surveys: tuple[str, ...], output: Path | None, options: MapOptions) -> None:
    """Say where to count and weigh bunches by hand, for `rowscout yield`.

    SURVEYS are survey files, or folders that hold some.
    """
    if output and output.exists():
        raise RowscoutError(f"{output} exists, and may hold your counts. Choose another name, or delete it.")

    from edge.files import replacing
    from ground_station.maps import make_maps, write_sheet

    maps = make_maps(surveys, options)
    for note in maps.notes_on():
        click.echo(note, err=True)
    if not maps.suggested_sites:
        raise RowscoutError("No row of vines was surveyed, so there is nowhere to count.")
    sheet = io.StringIO()
    write_sheet(maps, sheet)
    if output:
        with replacing(output) as draft:
            draft.write_bytes(sheet.getvalue().encode("utf-8-sig"))  # the mark tells Excel the encoding
    else:
        click.echo(sheet.getvalue(), nl=False)
    click.echo(
        f"{counted(len(maps.suggested_sites), 'site')}. At each, fill in bunches and weight_kg. "
        "Then give the file to `rowscout yield` or `rowscout report` as --counts.",
        err=True,
    )
    if maps.skipped:
        raise SystemExit(1)
