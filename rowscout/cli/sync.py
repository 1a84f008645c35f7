"""`rowscout sync`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted

if TYPE_CHECKING:
    from edge.sync import Synced

file = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("surveys", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--to", required=True, metavar="URL|DIR", envvar="ROWSCOUT_SYNC_TO", help="A receiver, or a folder."
)
@click.option(
    "--token-file",
    type=file,
    envvar="ROWSCOUT_TOKEN_FILE",
    help="Holds this device's token. Default: the token is in the variable ROWSCOUT_TOKEN.",
)
@click.option(
    "--ca", type=file, envvar="ROWSCOUT_CA", help="Trust this certificate, such as a self-signed one."
)
@click.option(
    "--plain-http", is_flag=True, envvar="ROWSCOUT_PLAIN_HTTP", help="Allow http:// to another computer."
)
@click.option("--if-reachable", is_flag=True, help="For a timer: exit 0 at once if the target is not there.")
@click.option("--retries", type=click.IntRange(0), default=6, help="Of each request, with growing waits.")
@click.option("--delete", is_flag=True, help="Delete each closed survey once the target has all of it.")
def command(
    surveys: tuple[Path, ...],
    to: str,
    token_file: Path | None,
    ca: Path | None,
    plain_http: bool,
    if_reachable: bool,
    retries: int,
    delete: bool,
) -> None:
    """Send surveys to a receiver or a folder. Safe to stop and to repeat.

    SURVEYS are survey files, or folders that hold some.
    """
    if not to.strip():
        raise click.UsageError("Give --to a receiver's address or a folder.")
    if hasattr(os, "nice"):
        os.nice(19)  # a capture may be running
    from edge.survey import find_surveys
    from edge.sync import Unreachable, sync_surveys

    token = token_file.read_text("utf-8-sig", "replace") if token_file else os.getenv("ROWSCOUT_TOKEN", "")
    paths = []
    for given in surveys:
        try:
            paths += find_surveys([given])
        except RowscoutError:
            if not if_reachable:
                raise
    if not paths:
        click.echo("There is no survey to sync.", err=True)
        return
    try:
        results = sync_surveys(
            paths,
            to,
            token=token.strip(),
            ca=ca,
            plain_http=plain_http,
            retries=retries,
            wait=not if_reachable,
            delete=delete,
        )
    except Unreachable as error:
        message = f"{error} The next sync goes on from here."
        if not if_reachable:
            raise RowscoutError(message) from error
        click.echo(message, err=True)
        return
    for result in results:
        click.echo(f"{result.path}: {_describe(result)}")
    undeleted = any(each.closed and not each.deleted and each.outcome != "newer there" for each in results)
    if (delete and undeleted) or any(result.outcome == "failed" for result in results):
        raise SystemExit(1)


def _describe(result: "Synced") -> str:
    words = {
        "sent": f"sent {counted(result.rows, 'row')} in {result.sent_bytes / 1e6:,.1f} MB",
        "newer there": "a later state of it is there already, and stays",
    }.get(result.outcome, result.outcome)
    return words + ("; deleted here" if result.deleted else "" if result.closed else "; not closed yet")
