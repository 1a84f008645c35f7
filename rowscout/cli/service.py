"""`rowscout service`."""

import os
import sys
from pathlib import Path

import click


@click.group()
def command() -> None:
    """Survey whenever the vehicle is switched on."""


@command.command()
@click.option(
    "--root",
    type=click.Path(file_okay=False, path_type=Path),
    default="/",
    help="Install into this folder or mounted image, and leave the running system alone.",
)
@click.option("--page", is_flag=True, help="Turn the status page on, start the service, and print its link.")
def install(root: Path, page: bool) -> None:
    """Set up the user, config, udev rules and units. Safe to repeat: a config is never replaced."""
    from edge.appliance import CONFIG, install

    os.umask(0o022)  # the service's user must be able to read what root writes
    for step in install(root, page):
        click.echo(step)
    if page:
        click.echo("Rowscout starts at every boot. Open this on a phone, and go to Set-up:", err=True)
        _print_links(root / CONFIG.relative_to("/"), root)
    else:
        click.echo(
            f"Rowscout starts at every boot. Next, edit {CONFIG}, and run: sudo rowscout doctor", err=True
        )


@command.command()
@click.option("--config", type=click.Path(), metavar="FILE", help="TOML settings.  [default: the service's]")
def link(config: str | None) -> None:
    """Print the status page's link, with a code for a phone to scan."""
    from edge.appliance import CONFIG

    _print_links(Path(config or CONFIG), Path("/"))


def _print_links(config: Path, root: Path) -> None:
    import segno

    from edge.appliance import existing_links
    from edge.capture import load_config

    for address in existing_links(load_config(config), root):
        click.echo(address)
        if sys.stderr.isatty():
            segno.make(address).terminal(sys.stderr, compact=True)
