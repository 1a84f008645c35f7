"""What the receiver's commands have in common."""

import time
from typing import TYPE_CHECKING

import click

from rowscout.cli._shared import print_table

if TYPE_CHECKING:
    from ground_station.receiver import Role

store_option = click.option(
    "--store",
    "place",
    metavar="PATH|URL",
    envvar="ROWSCOUT_STORE",
    default="rowscout-store.db",
    show_default=True,
    help="A SQLite file, or postgresql://user@host/database.",
)


def credential_commands(role: "Role", secret: str, summary: str) -> click.Group:
    group = click.Group(help=summary)

    @group.command(help=f"Print a new {secret} for NAME. It is shown only this once.")
    @click.argument("name")
    @store_option
    def add(name: str, place: str, editor: bool = False) -> None:
        from ground_station.receiver import add_credential, open_store

        with open_store(place) as store:
            click.echo(add_credential(store, "editor" if editor else role, name))
            click.echo(f"Keep this {secret} for {name}. {store.name} holds only its hash.", err=True)

    if role == "reader":
        click.option("--editor", is_flag=True, help="Let them correct and enter things, not only read.")(add)

    @group.command("list", help="Show each name, when it was added or revoked, and its role.")
    @store_option
    def show(place: str) -> None:
        from ground_station.receiver import list_credentials, open_store

        with open_store(place, create=False) as store:
            found = list_credentials(store, role)
        rows = [(each.name, _day(each.added_utc_s), _day(each.revoked_utc_s), each.role) for each in found]
        print_table([("name", "added", "revoked", "role"), *rows])

    @group.command(help=f"Refuse the {secret} of NAME from now on. No survey is removed.")
    @click.argument("name")
    @store_option
    def revoke(name: str, place: str) -> None:
        from ground_station.receiver import open_store, revoke_credential

        with open_store(place, create=False) as store:
            revoke_credential(store, role, name)
        click.echo(f"The {secret} of {name} no longer works.", err=True)

    return group


def _day(utc_s: int | None) -> str | None:
    return None if utc_s is None else time.strftime("%Y-%m-%d", time.gmtime(utc_s))
