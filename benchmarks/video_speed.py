"""A survey of a 1080p video, with its libraries already loaded.

On one core, in CPU time, beside OpenCV's bare decoding and a survey of every frame. With --peer, on two cores
and by the wall clock, beside Ultralytics' `track`: run that idle.
"""

import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import cv2

from benchmarks.timing import side_by_side
from edge.capture import Progress, run_survey
from edge.survey import SurveySummary
from testbed.rows import GRAPES


def enlarged(path: Path) -> Path:
    scaling = ["-vf", "scale=1920:1080", "-c:v", "libx264", "-preset", "veryfast", "-crf", "23"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", GRAPES / "day-row.mp4", *scaling, path], check=True)
    return path


def decode(video: Path) -> None:
    capture = cv2.VideoCapture(str(video))
    while capture.read()[0]:
        pass


def over_decoding(video: Path, **options: object) -> tuple[float, SurveySummary]:
    """A bare decoder keeps step, so that other load slows both alike."""
    capture, decoded, decoding_s, start_s = cv2.VideoCapture(str(video)), 0, 0.0, time.process_time()

    def keep_step(progress: Progress) -> None:
        nonlocal decoded, decoding_s
        before_s = time.thread_time()
        for _ in range(progress.beats - decoded):
            capture.read()
        decoded, decoding_s = progress.beats, decoding_s + time.thread_time() - before_s

    (summary,) = run_survey(video, watch=keep_step, **options)
    return (time.process_time() - start_s - decoding_s) / decoding_s, summary


def against_decoding(video: Path, model: str | None, out: Path, rounds: int) -> None:
    for name, every_frame in (("Survey", False), ("Every frame", True)):
        runs = [over_decoding(video, model=model, out=out, every_frame=every_frame) for _ in range(rounds)]
        ratios, summary = ", ".join(f"{ratio:.2f}" for ratio, _ in runs), runs[0][1]
        print(
            f"{name}: {ratios} times decoding; {summary.frames - summary.passed_frames} of {summary.frames} "
            f"frames examined, {summary.bunches} bunches, "
            f"{summary.bunches - sum(summary.not_rated.values())} rated"
        )


def against_peer(video: Path, model: str | None, out: Path, rounds: int, python: str, network: str) -> None:
    command = [python, "-P", Path(__file__).with_name("peer_track.py"), network, video]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as peer:
        if peer.stdout.readline() != "ready\n":
            raise click.ClickException("The peer did not start.")
        jobs = {
            "decoding": partial(decode, video),
            "survey": partial(run_survey, video, model=model, out=out),
            "track": lambda: (peer.stdin.write("\n"), float(peer.stdout.readline())),
        }
        seconds = side_by_side(jobs, rounds, time.perf_counter)
    print(", ".join(f"{name} {each:.2f} s" for name, each in seconds.items()))
    print(f"{seconds['track'] / seconds['survey']:.1f} times as fast as track")


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True, path_type=Path), required=False)
@click.option(
    "--peer", nargs=2, metavar="PYTHON PEER.onnx", help="With Ultralytics, and from export_peers.py."
)
@click.option("--model", help="A bundle's name or path.")
@click.option("--rounds", default=3, show_default=True)
def main(video: Path | None, peer: tuple[str, str] | None, model: str | None, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        video = video or enlarged(out / "day-row.mp4")
        cores = sorted(os.sched_getaffinity(0))[: 2 if peer else 1]
        os.sched_setaffinity(0, cores)
        cv2.setNumThreads(len(cores))
        os.environ["OPENCV_FFMPEG_THREADS"] = str(len(cores))
        run_survey(GRAPES / "pergola-row.mp4", model=model, out=out)  # loads every library
        if peer:
            against_peer(video, model, out, rounds, *peer)
        else:
            against_decoding(video, model, out, rounds)


if __name__ == "__main__":
    main()
