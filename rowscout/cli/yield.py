"""`rowscout yield`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ground_station.maps import MapOptions
from rowscout.cli._mapping import ROW_OPTIONS, mapping_options
from rowscout.cli._shared import json_option, print_table, write_json

if TYPE_CHECKING:
    from ground_station.maps import MappedBlock

_HEADINGS = ("Block", "Rows", "Seen m", "Counted", "Sites", "Bunches", "Bunch g", "Tonnes (95%)", "t/ha")


@click.command()
@click.argument("surveys", nargs=-1, required=True, type=click.Path())
@json_option
@mapping_options("counts", *ROW_OPTIONS)
def command(surveys: tuple[str, ...], json_path: Path | None, options: MapOptions) -> None:
    """Give each block's tonnes, from surveys and hand counts.

    SURVEYS are survey files, or folders that hold some. `rowscout sites` says where to count.
    """
    from ground_station.maps import make_maps

    maps = make_maps(surveys, options)
    if json_path:
        write_json(json_path, [_entry(block) for block in maps.blocks])
    if maps.blocks and str(json_path) != "-":
        print_table([_HEADINGS, *map(_line, maps.blocks)])
    for note in maps.notes_on("yield"):
        click.echo(note, err=True)
    if not maps.blocks:
        raise click.ClickException("No row of vines was surveyed, so there is no yield.")
    if maps.skipped:
        raise SystemExit(1)


def _entry(block: "MappedBlock") -> dict[str, object]:
    figures = {name: getattr(block, name) for name in ("rows", "seen_m", "area_ha", "doubted_m", "doubt")}
    harvest = block.harvest and asdict(block.harvest)
    return {
        "block": block.name,
        **figures,
        "unreliable": bool(block.doubt),
        "counted": block.bunches,
        "harvest": harvest,
    }


def _line(block: "MappedBlock") -> list[object]:
    def shown(value: float | None, decimals: int = 0) -> str | None:
        return None if value is None else f"{value:,.{decimals}f}"

    cells: list[object] = [block.name, block.rows, shown(block.seen_m), shown(block.bunches)]
    if harvest := block.harvest:
        cells += [harvest.sites, shown(harvest.bunches[0])]
        if harvest.tonnes:
            tonnes, low, high = (shown(each, 1 if harvest.tonnes[0] >= 10 else 3) for each in harvest.tonnes)
            cells += [shown(harvest.bunch_g), f"{tonnes} ({low} to {high})", shown(harvest.tonnes_per_ha, 1)]
    return cells + [None] * (len(_HEADINGS) - len(cells))
