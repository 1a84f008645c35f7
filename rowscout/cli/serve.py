"""`rowscout serve`."""

import contextlib
from pathlib import Path

import click

from rowscout.cli._receiving import store_option

FIRST_LOGIN = "editor"
_ADD_EDITOR = "rowscout login add NAME --editor (with this --store)"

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
    """Receive surveys from devices, and work with them on a page."""
    if key and not cert:
        raise click.UsageError("--key needs --cert.")
    from ground_station.receiver import add_credential, list_credentials, listen, make_app, open_store
    from ground_station.web import addresses, server_for

    with listen(host, port, cert, key, plain_http) as bound, open_store(place) as store:
        click.echo(f"Surveys are kept in {store.name}. Press Ctrl+C to stop.", err=True)
        people = list_credentials(store, "reader")
        if not people:
            password = add_credential(store, "editor", FIRST_LOGIN)
            click.echo(
                f"Open the address below in a browser, and log in with:\n\n  Name      {FIRST_LOGIN}\n"
                f"  Password  {password}\n\n"
                "Keep the password: it is shown only this once. Add devices and people under Access.",
                err=True,
            )
        elif editors := [each.name for each in people if each.role == "editor" and not each.revoked_utc_s]:
            click.echo(f"Log in as {editors[0]}. For a new password, run: {_ADD_EDITOR}", err=True)
        else:
            click.echo(f"Every login can only read. For one that can edit, run: {_ADD_EDITOR}", err=True)
        for address in addresses(bound):
            click.echo(f"{'https' if cert else 'http'}://{address}/")
        with contextlib.suppress(KeyboardInterrupt):
            server_for(make_app(store), cert, key).run([bound])
