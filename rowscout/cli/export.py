"""`rowscout export`."""

from pathlib import Path

import click

from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted
from ground_station.exports import BANDS, LOGGED_LAYERS, MAPPED_LAYERS, choose_format
from ground_station.maps import MapOptions
from rowscout.cli._guards import OutputFile
from rowscout.cli._mapping import mapping_options


@click.command()
@click.argument("surveys", nargs=-1, required=True, type=click.Path())
@click.option(
    "-o",
    "--output",
    required=True,
    type=OutputFile(),
    help="Ends in .gpkg, .geojson, .csv, .kml, .shp, .zip (a Shapefile in one file) or .tif. "
    "For ISOXML: DIR/TASKDATA.XML, or a name that ends in .isoxml.zip.",
)
@click.option(
    "--layer",
    type=click.Choice(list(dict.fromkeys(LOGGED_LAYERS + MAPPED_LAYERS + BANDS))),
    metavar="LAYER",
    help=f"As logged: {', '.join(LOGGED_LAYERS)}. Mapped: {', '.join(MAPPED_LAYERS)}. "
    f"For .tif: {', '.join(BANDS)}. Default: all in .gpkg and .tif; "
    "otherwise bunches, lots for olive surveys, or prescription with --rates.",
)
@click.option(
    "--thumbnails", type=click.Path(file_okay=False), metavar="DIR", help="Also write each bunch's picture."
)
@mapping_options()
def command(
    surveys: tuple[str, ...], output: Path, layer: str | None, thumbnails: str | None, options: MapOptions
) -> None:
    """Write surveys and their maps for a GIS, a spreadsheet or a sprayer.

    SURVEYS are survey files, or folders that hold some.
    """
    from ground_station.exports import export_surveys

    try:
        form = choose_format(output, layer)
    except RowscoutError as error:
        raise click.UsageError(str(error)) from error
    export = export_surveys(surveys, output, layer=layer, thumbnails=thumbnails, options=options)
    source = counted(len(export.surveys), "survey")
    counts = ", ".join(f"{name} {count:,}" for name, count in export.counts.items())
    unit = "cells" if form.layers == BANDS else "features"
    click.echo(f"Wrote {output} from {source}, with these {unit}: {counts}.", err=True)
    if export.skipped:
        raise SystemExit(1)
