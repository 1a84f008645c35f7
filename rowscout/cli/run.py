"""`rowscout run`."""

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

import click

from rowscout.cli._guards import OutputFile
from rowscout.cli._shared import model_option, teaching_options
from rowscout.cli._surveying import mount_options, share_one_heap, stop_on_signals

if TYPE_CHECKING:
    from edge.capture import RunConfig


@click.command()
@click.option(
    "--camera",
    metavar="SRC...",
    multiple=True,
    help="picamera, usb, /dev/videoN, csi, one video or several, a card's folder, photos or a survey.",
)
@click.argument("more_videos", nargs=-1, type=click.Path(exists=True), metavar="[VIDEO]...")
@click.option("--gps", metavar="SRC", help="A serial port, gpsd, a MAVLink address or a recorded track.")
@model_option
@click.option("--out", type=click.Path(), metavar="DIR", help="Folder for the survey.  [default: surveys]")
@click.option("--fps", type=float, metavar="N", help="Frame rate of a recording that carries no times.")
@click.option("--start", metavar="UTC", help="Time of a recording's first frame.  [default: the first fix]")
@click.option("--block", metavar="NAME", help="The block's name, for the log and exports.")
@click.option("--row", metavar="NAME", help="The one row that the footage runs along, from end to end.")
@click.option(
    "--row-length",
    type=click.FloatRange(2, 5000),
    metavar="METRES",
    help="Place bunches along --row by the picture's own travel, with no GPS.",
)
@click.option("--row-reversed", is_flag=True, help="The footage runs from the row's last vine to its first.")
@click.option("--second-camera", metavar="SRC", help="A camera that looks out of the other side.")
@click.option(
    "--keep-every",
    type=click.FloatRange(0.01, 1000),
    metavar="METRES",
    help="Keep frames this far apart, to label or replay.",
)
@click.option("--every-frame", is_flag=True, help="Examine every frame, not one for each step of ground.")
@click.option("--overlay", type=OutputFile(), metavar="FILE.mp4", help="Write a video to check the count by.")
@click.option(
    "--teach", is_flag=True, help="First teach the model this recording's vineyard, with no labels."
)
@teaching_options
@mount_options
def command(
    config: str | None, camera: tuple[str, ...], more_videos: tuple[str, ...], **options: object
) -> None:
    """Survey a row: count, measure and place its bunches."""
    if more_videos and (not camera or options["second_camera"]):
        raise click.UsageError(
            f"Give {more_videos[0]} with a --camera of its own, or put the videos in a folder."
        )
    options["camera"] = (*camera, *more_videos) or None
    share_one_heap()
    with ExitStack() as signals:
        stop = signals.enter_context(stop_on_signals())
        from edge.capture import load_config

        settings = load_config(config, **{key: value for key, value in options.items() if value is not False})
        if not settings.camera:
            raise click.UsageError("Give --camera, or set `camera` in the file given to --config.")

        if settings.teach:
            signals.close()  # teaching has nothing to close, and stops at once
            settings = _taught(settings)
            stop = signals.enter_context(stop_on_signals())
        elif settings.commercial or settings.backbone:
            raise click.UsageError("--commercial and --backbone need --teach.")

        from edge.appliance import supervising
        from edge.capture import StatusLine
        from edge.survey import describe

        summaries = []
        with closing(StatusLine()) as status, supervising(settings, stop, status.show) as supervisor:
            for summary in supervisor.surveys():
                status.close()
                click.echo(describe(summary))
                summaries.append(summary)
    if not summaries:
        click.echo("No survey was started.", err=True)
    if any(summary.skipped_files for summary in summaries):
        raise SystemExit(1)


def _taught(settings: "RunConfig") -> "RunConfig":
    """The settings with a bundle that has been taught their recording."""
    from msgspec.structs import replace

    from ground_station.training import teach_recording

    folder, report = teach_recording(settings)
    click.echo(f"Taught on {report.photos} frames. Next time, give --model {folder}", err=True)
    if report.advice:
        click.echo(report.advice, err=True)
    return replace(settings, model=str(folder), teach=False)
