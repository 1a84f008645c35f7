"""rowscout track: decode any position source to CSV."""

from pathlib import Path

import click

from firmware_bridge.wording import counted
from rowscout.cli._guards import OutputFile


@click.command()
@click.argument("source", metavar="SRC")
@click.option(
    "--csv",
    "csv_path",
    type=OutputFile(".csv", (b"time,",)),
    default="-",
    help="Where to write. The default is standard output.",
)
@click.option(
    "--seconds", type=click.FloatRange(0, min_open=True), help="Stop a live source after this long."
)
@click.option(
    "--baud", type=click.IntRange(300, 4_000_000), help="A serial port's rate. The default finds it."
)
@click.option(
    "--utc-offset",
    type=click.FloatRange(-14, 14),
    metavar="HOURS",
    help="Of a camera's clock that states no zone.",
)
def command(
    source: str, csv_path: Path, seconds: float | None, baud: int | None, utc_offset: float | None
) -> None:
    """Write one CSV row for each valid fix in SRC.

    SRC is a log (NMEA, UBX, .tlog, ArduPilot .bin, PX4 .ulg, RTKLIB .pos or .LLH, GPX, DJI .SRT),
    a GoPro or DJI video, a photo, a folder of either, or a live source:
    a serial port, gpsd, udp:HOST:PORT, udpout:HOST:PORT or tcp:HOST:PORT. Ctrl-C ends a live source.
    """
    import signal
    import sys
    from contextlib import ExitStack

    from edge.cameras import read_track
    from edge.files import explained, replacing
    from firmware_bridge.live import LivePositions, find_transport
    from firmware_bridge.positions import LinkSettings
    from firmware_bridge.recordings import write_csv
    from firmware_bridge.screening import describe_wild_fixes

    unreadable: list[Path] = []
    with ExitStack() as stack:
        if transport := find_transport(source, baud):
            positions = stack.enter_context(LivePositions(source, transport, LinkSettings(), every_fix=True))
            stops: list[int] = []
            for number in (signal.SIGINT, signal.SIGTERM):
                previous = signal.signal(number, lambda number, _: stops.append(number))
                stack.callback(signal.signal, number, previous)
            poses = positions.follow(seconds, stopped=lambda: bool(stops))
        else:
            recording, unreadable = read_track(Path(source), utc_offset)
            recording = recording.screened()
            poses = iter(recording.poses)
        file = sys.stdout
        if str(csv_path) != "-":
            # A live track is written in place, line by line, so that a power cut keeps it.
            stack.enter_context(explained(csv_path))
            target = csv_path if transport else stack.enter_context(replacing(csv_path))
            file = stack.enter_context(target.open("w", encoding="utf-8", newline=""))
        count = write_csv(poses, file, flush=transport is not None)
    for photo in unreadable:
        click.echo(f"Skipped: {photo} is damaged or is not a photo. Copy it from the camera again.", err=True)
    click.echo(counted(count, "fix", "fixes"), err=True)
    if dropped := positions.dropped if transport else recording.dropped:
        click.echo(describe_wild_fixes(dropped), err=True)
    if unreadable:
        raise SystemExit(1)
