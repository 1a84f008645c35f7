"""Kills a live `rowscout run` at random moments: python -m benchmarks.kills [--kills N] [--fps N]

A simulated row comes through GStreamer, and a 1 Hz receiver through a pseudo-terminal. Every run writes to
one folder, so each also recovers the one before. One in five is killed while it is closing its survey.
"""

import argparse
import json
import logging
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.drive import FIX_NS, MOUNT_OPTIONS, fix, simulated_frames
from edge.capture.recovery import recover
from edge.survey import summarise
from ground_station.exports import export_surveys
from ground_station.simulator import nmea_text
from testbed.receivers import Cable

SIZE = (360, 640)
LONGEST_S = 5.0  # after the survey's file appears


def run_and_kill(command, out, cable, rng):
    """The monotonic time up to which frames should have been logged."""
    earlier, start_s, sent = set(out.glob("*.sqlite")), time.monotonic(), 0
    kill_s = start_s + rng.uniform(0, 2) if rng.random() < 0.05 else None
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while kill_s is None or time.monotonic() < kill_s:
            assert process.poll() is None, "rowscout run ended by itself"
            if time.monotonic() - start_s >= sent:
                with suppress(BlockingIOError):
                    cable.send(nmea_text([replace(fix(sent * 10**9 // FIX_NS), quality="gps")]).encode())
                sent += 1
            if kill_s is None and set(out.glob("*.sqlite")) - earlier:
                kill_s = time.monotonic() + rng.uniform(0, LONGEST_S)
            time.sleep(0.005)
        if rng.random() < 0.2:
            process.terminate()
            ended_ns = time.monotonic_ns()
            time.sleep(rng.uniform(0, 2))
            process.kill()
        else:
            process.kill()
            ended_ns = time.monotonic_ns()
    return ended_ns, [path for path in set(out.glob("*.sqlite")) - earlier if not path.name.startswith(".")]


def check(path, scratch):
    """On a copy, which leaves the survey for the next run to recover. Gives the last frame's time."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    for part in (path, Path(f"{path}-wal"), Path(f"{path}-journal")):
        if part.exists():
            shutil.copy(part, scratch)
    copy = scratch / path.name
    export_surveys(copy, scratch / "bunches.geojson")
    with closing(sqlite3.connect(copy)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], path
        assert database.execute("PRAGMA foreign_key_check").fetchall() == [], path
        (bunches,) = database.execute("SELECT count(*) FROM bunches").fetchone()
        assert len(json.loads((scratch / "bunches.geojson").read_bytes())["features"]) == bunches
        return database.execute("SELECT max(time_ns) FROM frames").fetchone()[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--fps", type=int, default=10)
    arguments, rng = parser.parse_args(), random.Random(0)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name, Cable(Path(name)) as cable:
        folder, out = Path(name), Path(name, "surveys")
        frames = simulated_frames(SIZE, arguments.fps, length_m=8)
        (folder / "row.raw").write_bytes(b"".join(frame.tobytes() for frame in frames) * 3)
        (folder / "scout.toml").write_text(f"[camera_settings]\nwidth = {SIZE[0]}\nheight = {SIZE[1]}")
        camera = (
            f"gst:filesrc location={folder}/row.raw ! rawvideoparse format=bgr "
            f"width={SIZE[0]} height={SIZE[1]} framerate={arguments.fps}/1"
        )
        command = [sys.executable, "-m", "rowscout", "run", "--camera", camera, "--gps", cable.path]
        command += ["--config", folder / "scout.toml", "--out", out, *MOUNT_OPTIONS]
        lost_s, empty = [], 0
        for number in range(1, arguments.kills + 1):
            ended_ns, paths = run_and_kill(command, out, cable, rng)
            for path in paths:
                last_ns = check(path, folder / "scratch")
                empty += last_ns is None
                lost_s += [max(ended_ns - last_ns, 0) / 1e9] if last_ns else []
            if number % 20 == 0:
                print(f"{number} kills: at most {max(lost_s):.2f} s lost", flush=True)
        paths = list(out.glob("[0-9]*.sqlite"))
        late = sum(map(recover, paths))
        summaries = [summarise(path) for path in paths]
        for path in paths:
            check(path, folder / "scratch")
        print(
            f"{len(paths)} surveys pass and export, before and after recovery. {empty} had no frame yet.\n"
            f"Lost: {np.median(lost_s):.2f} s median, {max(lost_s):.2f} s at most.\n"
            f"{sum(each.ending == 'cut' for each in summaries)} were cut, and {late} of them not recovered "
            f"by a later run. {sum(each.bunches for each in summaries):,} bunches, "
            f"{sum(each.not_rated.get('power_cut', 0) for each in summaries):,} of them counted by recovery."
        )


if __name__ == "__main__":
    main()
