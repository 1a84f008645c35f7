"""A live survey while the status page is watched and a sync runs. It measures wall time, so run it idle.

A stand-in for picamera2 gives 720×1280 frames at 30 frames/s, from a vehicle at 5 km/h. Other processes play
the GPS receiver, the phone and the sync's receiver, on the same cores.
"""

import itertools
import math
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from multiprocessing import Value, get_context
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path

import click
import httpx
import numpy as np

from benchmarks.count_panned import GRAPES, join_photos
from benchmarks.drive import SPEED_MPS, fix
from edge.appliance import make_token, supervising
from edge.capture import Progress, RunConfig, load_config
from edge.images import Image
from ground_station.simulator import Scenario, Simulation, nmea_text
from testbed.live_survey import FPS, HEIGHT, SETTLING_FRAMES, WIDTH, Sensor, panning

DISTANCE_M, HFOV_DEG = 1.2, 60
STEP_PX = SPEED_MPS / FPS * WIDTH / (2 * DISTANCE_M * math.tan(math.radians(HFOV_DEG / 2)))


def simulated_row() -> Callable[[int], Image]:
    frames = [
        frame.image for frame in Simulation(Scenario(length_m=9, speed_mps=SPEED_MPS, fps=FPS)).frames()
    ]
    return lambda index: frames[index % len(frames)]


def night_strip() -> Image:
    return join_photos(GRAPES / "night/test", 25)[0]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def play_receiver(cable: int) -> None:
    start_s = time.monotonic()
    for index in itertools.count():
        time.sleep(max(0, start_s + index / 10 - time.monotonic()))
        os.write(cable, nmea_text([fix(index)]).encode())


def play_phone(port: int, target: str, pause_s: float, answers: Synchronized) -> None:
    """One of the page's loops."""
    while True:
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", target)
            answer = connection.getresponse()
            answers.value += answer.status == 200 and bool(answer.read())
        time.sleep(pause_s)


def play_map(port: int, token: str, answers: Synchronized) -> None:
    cursors: dict[str, dict] = {}
    with httpx.Client(
        base_url=f"http://127.0.0.1:{port}", params={"token": token}, trust_env=False
    ) as client:
        while True:
            with suppress(httpx.HTTPError):
                for name in client.get("/tonight").raise_for_status().json():
                    news = client.get(f"/surveys/{name}/ground", params=cursors.get(name)).raise_for_status()
                    cursors[name] = news.json()["cursor"]
                    answers.value += 1
            time.sleep(1)


def rowscout(*words: object) -> list[str]:
    return [sys.executable, "-m", "rowscout", *map(str, words)]


@contextmanager
def syncing(folder: Path) -> Iterator[list[int]]:
    """Sends the open survey over HTTP, again and again without a pause. Gives each sync's exit code."""
    store = ["--store", folder / "store.sqlite"]
    token = subprocess.check_output(
        rowscout("token", "add", "rig", *store), stderr=subprocess.DEVNULL, text=True
    )
    serve = ["nice", "-n19", *rowscout("serve", "--port", 0, *store)]  # it stands for another computer
    codes, ended = [], threading.Event()
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as receiver:
        sync = rowscout(
            "sync", folder / "surveys", "--to", receiver.stdout.readline().strip(), "--if-reachable"
        )

        def keep_syncing() -> None:
            while not ended.is_set():
                done = subprocess.run(sync, env=os.environ | {"ROWSCOUT_TOKEN": token}, capture_output=True)
                if done.returncode or b"sent" in done.stdout:
                    codes.append(done.returncode)

        thread = threading.Thread(target=keep_syncing)
        thread.start()
        try:
            yield codes
        finally:
            ended.set()
            thread.join()
            receiver.terminate()


def survey(config: RunConfig, seconds: float) -> tuple[list[float], Progress]:
    """Each examined frame's time from its exposure until the loop is done with it, in ms."""
    times_ms, stop, last = [], threading.Event(), Progress(None)

    def watch(progress: Progress) -> None:
        nonlocal last
        if progress.beats > SETTLING_FRAMES and progress.views[0] is not last.views[0]:
            times_ms.append((time.monotonic_ns() - progress.newest[0].time_ns) / 1e6)
        last = progress
        if progress.beats + progress.dropped_frames >= SETTLING_FRAMES + seconds * FPS:
            stop.set()

    with supervising(config, stop, watch) as supervisor:
        list(supervisor.surveys())
    return times_ms, last


@click.command(help=__doc__)
@click.option("--scene", type=click.Choice(["night", "simulated"]), default="night", show_default=True)
@click.option("--seconds", default=60, show_default=True)
@click.option("--alone", is_flag=True, help="Without the phone and the sync, to compare.")
def main(scene: str, seconds: int, alone: bool) -> None:
    cable, port_end = os.openpty()
    tty.setraw(port_end)
    port, pictures, statuses = free_port(), Value("i", 0), Value("i", 0)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        out = f"{name}/surveys"
        token = make_token(out)
        parts = [(play_receiver, cable)]
        if not alone:
            parts.append((play_phone, port, f"/picture?token={token}", 0.01, pictures))
            parts.append((play_phone, port, f"/status?token={token}", 0.3, statuses))
            parts.append((play_phone, port, f"/setup?token={token}", 2, statuses))
            parts.append((play_map, port, token, statuses))
        for part, *arguments in parts:
            get_context("fork").Process(target=part, args=arguments, daemon=True).start()
        Sensor.install(panning(night_strip(), STEP_PX) if scene == "night" else simulated_row())
        config = load_config(
            camera="picamera",
            gps=os.ttyname(port_end),
            out=out,
            side="right",
            distance=DISTANCE_M,
            hfov=HFOV_DEG,
            camera_settings={"width": WIDTH, "height": HEIGHT, "rate_hz": FPS},
            status_page={"host": "127.0.0.1", "port": port},
        )
        codes = [] if alone else stack.enter_context(syncing(Path(name)))
        began_s, cpu_s = time.monotonic(), time.process_time()
        times_ms, last = survey(config, seconds)
        cores = (time.process_time() - cpu_s) / (time.monotonic() - began_s)
    median, slowest = np.percentile(times_ms, [50, 99])
    dropped = last.dropped_frames + Sensor.last.missed
    print(f"{last.beats:,} frames: {dropped} dropped; {last.bunches:,} bunches")
    print(
        f"Frame time: median {median:.1f} ms, 99th percentile {slowest:.1f} ms, {slowest / median:.2f} times"
    )
    print(f"Rowscout took {cores:.2f} cores. Phone: {pictures.value} pictures, {statuses.value} answers")
    print(f"{codes.count(0)} syncs sent rows, and {len(codes) - codes.count(0)} failed")


if __name__ == "__main__":
    main()
