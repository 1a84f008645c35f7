"""The options of every command that maps surveys."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

from edge.numerals import parse_number, parse_numbers
from firmware_bridge.errors import RowscoutError
from ground_station.maps import MAX_ZONES, MEASURES, MapOptions


def _numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[float, ...]:
    if text is None:
        return ()
    try:
        numbers = tuple(parse_numbers(text, parameter.opts[0]))
    except RowscoutError as error:
        raise click.UsageError(str(error)) from error
    listed = "; ".join(f"{number:.10g}" for number in numbers)
    click.echo(f"{str(parameter.name).title()}, from the lowest zone to the highest: {listed}", err=True)
    return numbers


def _thresholds(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[float, ...]:
    if (pair := re.fullmatch(r"\s*(\d{1,9}),(\d{1,9})\s*", text or "")) and int(pair[1]) >= int(pair[2]):
        first, second = pair.groups()
        raise click.UsageError(
            f"--thresholds: a comma parts two thresholds, and {first} then {second} do not rise. "
            f"For one threshold with a decimal, write {first}.{second}. For two, put the lower first."
        )
    return _numbers(context, parameter, text)


def _spacings(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    """By block. The name of all the others is empty."""
    named = (text.rpartition("=") for text in texts)
    try:
        return {block.strip(): parse_number(metres, parameter.opts[0]) for block, _, metres in named}
    except RowscoutError as error:
        raise click.UsageError(str(error)) from error


_OPTIONS = {
    "blocks": click.option(
        "--blocks",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False),
        help="Your block outlines, rows or both: GeoJSON, KML, Shapefile or GeoPackage. May be repeated.",
    ),
    "vine_spacings_m": click.option(
        "--vine-spacing",
        "vine_spacings_m",
        multiple=True,
        callback=_spacings,
        metavar="[BLOCK=]METRES",
        help=f"Of one block or of all. May be repeated.  [default: {MapOptions.vine_spacing_m:g}]",
    ),
    "row_spacing_m": click.option(
        "--row-spacing",
        "row_spacing_m",
        type=float,
        metavar="METRES",
        help="Between rows. Give it if you skip rows and have no file of them.",
    ),
    "trust_unfamiliar": click.option(
        "--trust-unfamiliar", is_flag=True, help="Also map ground whose scene was unfamiliar to the model."
    ),
    "counts": click.option(
        "--counts",
        type=click.Path(exists=True, dir_okay=False),
        help="Hand counts and weights: the CSV of `rowscout sites`, filled in.",
    ),
    "sites": click.option(
        "--sites",
        default=MapOptions.sites,
        show_default=True,
        help="Hand-count sites to suggest in each block.",
    ),
    "compare_with": click.option(
        "--compare-with",
        multiple=True,
        type=click.Path(exists=True),
        metavar="SURVEYS",
        help="Earlier surveys of the same rows. May be repeated.",
    ),
    "zones": click.option(
        "--zones", type=int, help=f"Zones in each block, up to {MAX_ZONES}. Default: one for each rate, or 3."
    ),
    "zone_by": click.option(
        "--zone-by",
        type=click.Choice(MEASURES),
        default=MapOptions.zone_by,
        show_default=True,
        help="The measure by which zones are drawn.",
    ),
    "thresholds": click.option(
        "--thresholds",
        callback=_thresholds,
        metavar="LOW,...,HIGH",
        help="Cut zones at these values of --zone-by, such as 7. Default: where the block itself divides.",
    ),
    "rates": click.option(
        "--rates",
        callback=_numbers,
        metavar="LOW,...,HIGH",
        help="Your rate for each zone, lowest zone first.",
    ),
    "rate_unit": click.option("--rate-unit", metavar="TEXT", help="Of the rates, such as L/ha."),
    "tight": click.option(
        "--tight", default=MapOptions.tight, show_default=True, help="The least rating of a tight bunch."
    ),
}
ROW_OPTIONS = ("blocks", "vine_spacings_m", "row_spacing_m", "trust_unfamiliar")


def mapping_options(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds the named fields of MapOptions, or all. The command takes them as one argument, `options`."""
    chosen = names or tuple(_OPTIONS)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_options(**given: Any) -> None:
            usual_m = given["vine_spacings_m"].pop("", MapOptions.vine_spacing_m)
            options = MapOptions(vine_spacing_m=usual_m, **{name: given.pop(name) for name in chosen})
            command(options=options, **given)

        for name in reversed(chosen):
            with_options = _OPTIONS[name](with_options)
        return with_options

    return decorate
