from pathlib import Path

import click

from rowscout.cli._shared import json_option, print_table, write_json


@click.command()
@click.argument("bundles", metavar="[NAME|PATH]...", nargs=-1)
@json_option
def command(bundles: tuple[str, ...], json_path: Path | None) -> None:
    """Show each bundle's accuracy, speed and terms of use."""
    from ground_station.evaluation import list_models

    listings = list_models(bundles)
    if json_path:
        write_json(json_path, listings)
        return
    for each in listings:
        speed = f", {each.frame_ms} ms for a 720p frame here" if each.frame_ms else ""
        click.echo(f"{each.name}{' (default)' if each.default else ''}: {each.method}{speed}")
        sources = ", ".join(source.name for source in each.sources) or "photos that it does not name"
        click.echo(f"  Terms: {each.terms}. Trained on {sources}.")
        if each.accuracy:
            rows = [
                (f"  {score.photos}", score.ap50, score.box_f1, score.pixel_f1) for score in each.accuracy
            ]
            print_table([("  test photos", "AP50", "box F1", "pixel F1"), *rows])
        print_table([(f"  {name}", value) for name, value in each.figures.items()])
        click.echo("".join(f"  {note}\n" for note in each.notes))
