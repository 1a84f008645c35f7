"""`rowscout run`."""

from contextlib import closing

import click

from rowscout.cli._guards import OutputFile
from rowscout.cli._shared import model_option
from rowscout.cli._surveying import mount_options, share_one_heap, stop_on_signals


@click.command()
@click.option("--camera", metavar="SRC", help="picamera, usb, /dev/videoN, csi, a video, photos or a survey.")
@click.option("--gps", metavar="SRC", help="A serial port, gpsd, a MAVLink address or a recorded track.")
@model_option
@click.option("--out", type=click.Path(), metavar="DIR", help="Folder for the survey.  [default: surveys]")
@click.option("--fps", type=float, metavar="N", help="Frame rate of a recording that carries no times.")
@click.option("--start", metavar="UTC", help="Time of a recording's first frame.  [default: the first fix]")
@click.option("--block", metavar="NAME", help="The block's name, for the log and exports.")
@click.option("--second-camera", metavar="SRC", help="A camera that looks out of the other side.")
@click.option(
    "--keep-every",
    type=click.FloatRange(0.01, 1000),
    metavar="METRES",
    help="Keep frames this far apart, to label or replay.",
)
@click.option("--overlay", type=OutputFile(), metavar="FILE.mp4", help="Write a video to check the count by.")
@mount_options
def command(config: str | None, **options: object) -> None:
    """Survey a row: count, measure and place its bunches."""
    share_one_heap()
    with stop_on_signals() as stop:
        from edge.capture import load_config

        settings = load_config(config, **options)
        if not settings.camera:
            raise click.UsageError("Give --camera, or set `camera` in the file given to --config.")

        from edge.appliance import supervising
        from edge.capture import StatusLine, run_configured
        from edge.survey import describe

        summaries = []
        with closing(StatusLine()) as status, supervising(settings, stop, status.show) as rig_status:
            for summary in run_configured(settings, stop, rig_status.watch, rig_status.control):
                status.close()
                click.echo(describe(summary))
                summaries.append(summary)
    if not summaries:
        click.echo("No survey was started.", err=True)
    if any(summary.skipped_files for summary in summaries):
        raise SystemExit(1)
