"""`rowscout place`."""

from typing import Literal

import click

from firmware_bridge.errors import RowscoutError
from rowscout.cli._surveying import mount_options


@click.command()
@click.argument("surveys", nargs=-1, required=True, type=click.Path())
@mount_options
@click.option("--gps-lag", type=float, metavar="SECONDS", help="How late the fixes are against the frames.")
@click.option("--row-length", type=float, metavar="METRES", help="Of a row that was surveyed with --row.")
def command(
    surveys: tuple[str, ...],
    config: str | None,
    side: Literal["left", "right"] | None,
    distance: float | None,
    hfov: float | None,
    gps_lag: float | None,
    row_length: float | None,
) -> None:
    """Place surveys again after a wrong mount setting.

    SURVEYS are survey files, or folders that hold some. Each is changed in place, from its raw track.
    Settings that are not given keep their logged values.
    """
    from edge.capture import place_survey
    from edge.survey import describe, find_surveys

    failed = False
    for path in find_surveys(surveys):
        try:
            summary = place_survey(
                path,
                config=config,
                side=side,
                distance_m=distance,
                hfov_deg=hfov,
                gps_lag_s=gps_lag,
                row_length_m=row_length,
            )
        except RowscoutError as error:
            click.echo(f"{path} was not changed. {error}", err=True)
            failed = True
        else:
            click.echo(describe(summary))
    if failed:
        raise SystemExit(1)
