"""`rowscout serve`."""

import contextlib
from pathlib import Path

import click

from rowscout.cli._receiving import store_option

file = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(context_settings={"show_default": True})
@store_option
@click.option("--host", default="127.0.0.1", help="The address to listen on. For other computers: 0.0.0.0.")
@click.option("--port", type=click.IntRange(0, 65535), default=8230, help="0 takes any that is free.")
@click.option("--cert", type=file, help="Serve HTTPS with this certificate chain, as PEM.")
@click.option("--key", type=file, help="The certificate's private key, as PEM.")
@click.option(
    "--plain-http", is_flag=True, help="Serve other computers without TLS: behind a proxy, on a VPN."
)
def command(place: str, host: str, port: int, cert: Path | None, key: Path | None, plain_http: bool) -> None:
    """Receive surveys from devices, and show them on a page."""
    if key and not cert:
        raise click.UsageError("--key needs --cert.")
    from ground_station.receiver import list_credentials, listen, make_app, open_store
    from ground_station.web import addresses, server_for

    with listen(host, port, cert, key, plain_http) as bound, open_store(place) as store:
        click.echo(f"Surveys are kept in {store.name}. Press Ctrl+C to stop.", err=True)
        if not list_credentials(store, "device"):
            click.echo("No device may sync yet. With this --store, run: rowscout token add NAME", err=True)
        if not list_credentials(store, "reader"):
            click.echo("Nobody may read yet. With this --store, run: rowscout login add NAME", err=True)
        for address in addresses(bound):
            click.echo(f"{'https' if cert else 'http'}://{address}/")
        with contextlib.suppress(KeyboardInterrupt):
            server_for(make_app(store), cert, key).run([bound])
