import contextlib
import os
import sys
import threading
from pathlib import Path

import click

from rowscout.cli._shared import backbone_option, model_option

folder = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.option("--data", type=folder, help="Where the labels go. Default: PHOTOS-labels, beside the photos.")
@click.option("--out", type=folder, help="Where the taught bundles go. Default: models, among the labels.")
@model_option
@click.option("--host", default="127.0.0.1", help="The address to listen on. For a phone: 0.0.0.0.")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8204, or the next that is free.")
@click.option("--steps", type=click.IntRange(1), help="The network's training steps. Default: by the photos.")
@click.option("--teacher", metavar="NAME|PATH", help="Another teacher, to guess the boxes.")
@backbone_option
@click.option("--no-browser", is_flag=True, help="Only print the link.")
def command(
    photos: Path,
    data: Path | None,
    out: Path | None,
    model: str | None,
    host: str,
    port: int | None,
    steps: int | None,
    teacher: str | None,
    backbone: Path | None,
    no_browser: bool,
) -> None:
    """Teach Rowscout your own vines or olives, on a local page. PHOTOS is a folder, a video or a survey."""
    from ground_station.labelling import (
        listen,  # first, as it names a missing extra
        make_server,
    )

    # isort: split
    from ground_station.labelling import LabellingSession

    session = LabellingSession(photos, data, out, model, steps=steps, teacher=teacher, backbone=backbone)
    listener = listen(host, port)
    links = listener.links()
    click.echo(
        f"Pictures: {len(session.gallery.pictures):,}. Labels are saved as you go, in {session.folder.root}",
        err=True,
    )
    for notice in session.notices():
        click.echo(notice, err=True)
    click.echo("Open this link, and press Ctrl+C here when you have finished:", err=True)
    click.echo(links[0])
    if listener.token:
        import segno

        for link in links[1:] or links:
            click.echo(f"On a phone on the same network, scan or open {link}", err=True)
            segno.make(link).terminal(sys.stderr, compact=True)
    if not no_browser and _has_screen():
        import webbrowser

        threading.Thread(target=webbrowser.open, args=links[:1], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(session):
        make_server(session, listener).run([listener.socket])


def _has_screen() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
