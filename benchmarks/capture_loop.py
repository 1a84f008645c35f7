"""What the loop costs: python -m benchmarks.capture_loop [PHOTOS] [--model NAME]

PHOTOS is a folder of consecutive frames.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.drive import MOUNT, MOUNT_OPTIONS, fix
from benchmarks.timing import side_by_side
from edge.capture import run_survey
from edge.images import list_photos
from edge.parallel import worker_count
from edge.vision import load_detector
from ground_station.simulator import nmea_text


def time_command(photos: Path, gps: Path, model: str | None, out: Path) -> None:
    """Wall-clock time, so run it on an idle machine. It goes first: a child starts with its parent's peak."""
    command = [sys.executable, "-m", "rowscout", "run", "--gps", gps, "--fps", "10", "--out", out]
    command += [*MOUNT_OPTIONS, *(["--model", model] if model else [])]
    for label, camera in (("one frame", list_photos(photos)[0]), ("all frames", photos)):
        runs = []
        for _ in range(5 if camera != photos else 1):
            start_s = time.monotonic()
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            _, status, usage = os.wait4(subprocess.Popen([*command, "--camera", camera], **quiet).pid, 0)
            assert status == 0
            runs.append((time.monotonic() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
        wall_s, cpu_s, peak_mb = np.median(runs, axis=0)
        print(f"rowscout run, {label}: {wall_s:.2f} s to its exit, {cpu_s:.2f} s of CPU, {peak_mb:.0f} MB")


def time_against_floor(photos: Path, gps: Path, model: str | None, out: Path) -> None:
    paths, detector = list_photos(photos), load_detector(model)
    encoded = [np.fromfile(path, np.uint8) for path in paths]
    whole = side_by_side(
        {
            "floor": lambda: [len(detector.detect(cv2.imdecode(data, cv2.IMREAD_COLOR))) for data in encoded],
            "survey": lambda: run_survey(photos, gps=gps, fps=10, model=model, out=out, **MOUNT),
        },
        rounds=3,
    )
    print(f"run_survey: {whole['survey'] / whole['floor']:.2f} times decoding and detecting alone")


def time_cores(photos: Path, gps: Path, model: str | None, out: Path) -> None:
    """Wall-clock time, so run it on an idle machine."""
    seconds = {}
    for cores in (1, worker_count()) * 2:
        (out / "scout.toml").write_text(f"cores = {cores}")
        start_s = time.monotonic()
        run_survey(photos, gps=gps, fps=10, model=model, out=out, config=out / "scout.toml", **MOUNT)
        seconds[cores] = min(seconds.get(cores, np.inf), time.monotonic() - start_s)
    print(f"{cores} cores: {seconds[1] / seconds[cores]:.2f} times as fast as one")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="?", default=Path("../shared/data/grapes/night-row"))
    parser.add_argument("--model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        out, gps = Path(name), Path(name, "row.nmea")
        gps.write_text(nmea_text(map(fix, range(len(list_photos(arguments.photos))))))
        time_command(arguments.photos, gps, arguments.model, out)
        time_against_floor(arguments.photos, gps, arguments.model, out)
        time_cores(arguments.photos, gps, arguments.model, out)


if __name__ == "__main__":
    main()
