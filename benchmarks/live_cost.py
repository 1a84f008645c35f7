"""CPU time for each metre of a live survey at 30 frames/s and 5 km/h, beside every frame being examined.

A stand-in for picamera2 pans over the night test photos. Run it idle: a busy board takes fewer frames.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import tty
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np

from benchmarks.drive import SPEED_MPS
from benchmarks.live import DISTANCE_M, HFOV_DEG, STEP_PX, night_strip, play_receiver
from testbed.live_survey import FPS, HEIGHT, WIDTH


def survey(folder: Path, python: str, keys: str, seconds: int) -> dict[str, float]:
    cable, port = os.openpty()
    tty.setraw(port)
    (folder / "scout.toml").write_text(
        f"camera = 'picamera'\ngps = '{os.ttyname(port)}'\nside = 'right'\ndistance = {DISTANCE_M}\n"
        f"hfov = {HFOV_DEG}\n{keys}\n[camera_settings]\nwidth = {WIDTH}\nheight = {HEIGHT}\nrate_hz = {FPS}"
    )
    receiver = get_context("fork").Process(target=play_receiver, args=[cable], daemon=True)
    receiver.start()
    command = [python, "-m", "testbed.live_survey", "strip.npy", str(STEP_PX), "scout.toml", str(seconds)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    receiver.terminate()
    if done.returncode:
        raise click.ClickException(done.stderr)
    return json.loads(done.stdout)


@click.command(help=__doc__)
@click.option("--against", metavar="PYTHON", help="Of an environment with another version of Rowscout.")
@click.option("--seconds", default=15, show_default=True, help="Of each turn.")
@click.option("--rounds", default=3, show_default=True)
def main(against: str | None, seconds: int, rounds: int) -> None:
    other = (str(Path(against).absolute()), "") if against else (sys.executable, "every_frame = true")
    rigs = {"Rowscout": (sys.executable, ""), against or "Every frame": other}
    costs_ms: dict[str, list[float]] = {name: [] for name in rigs}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        np.save(folder / "strip.npy", night_strip())
        # Started in the checkout, the other Python would import this version.
        (folder / "testbed").symlink_to(Path(__file__).parents[1] / "testbed")
        for name, (python, keys) in [*rigs.items()] * rounds:
            run = survey(folder, python, keys, seconds)
            costs_ms[name].append(1e3 * run["cpu_s"] / run["seconds"] / SPEED_MPS)
            print(
                f"{name}: {costs_ms[name][-1]:.0f} ms/m, {run['examined']:.0%} of the frames examined, "
                f"{run['dropped']} dropped, {run['bunches']} bunches"
            )
            if name != "Rowscout" and run["examined"] < 0.95:
                raise click.ClickException("The machine is too busy to examine every frame. Run it idle.")
    ours, theirs = map(statistics.median, costs_ms.values())
    print(f"{ours:.0f} ms of CPU for each metre, against {theirs:.0f}: {ours / theirs:.2f} times")


if __name__ == "__main__":
    main()
