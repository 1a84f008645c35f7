"""What a default `rowscout run` asks of the kernel."""

import os
import re
import shutil
import subprocess
import sys

import cv2
import pytest

from ground_station.simulator import Scenario, Simulation

CHANGES = r"creat|mkdir|rename|unlink|rmdir|link|symlink|mknod|truncate|chmod|chown|utime|f(chmod|chown)at"


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    if not shutil.which("strace") or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode:
        pytest.skip("strace cannot run here")
    folder = tmp_path_factory.mktemp("traced")
    simulation = Simulation(Scenario(length_m=2))
    for frame in simulation.frames():
        cv2.imwrite(str(folder / f"{frame.index}.jpg"), frame.image)
    (folder / "gps.nmea").write_text(simulation.nmea())
    out, trace = folder / "out", folder / "trace"
    calls = "trace=%network,%file,pwrite64,fsync,fdatasync"
    command = ["strace", "-f", "--seccomp-bpf", "-y", "-x", "-e", calls, "-o", trace, sys.executable, "-B"]
    command += ["-m", "rowscout", "run", "--camera", folder, "--fps", "10", "--gps", folder / "gps.nmea"]
    plain = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([*command, "--out", out], check=True, capture_output=True, env=plain)
    return out, [line.split(maxsplit=1)[1] for line in trace.read_text().splitlines()]


def test_no_socket_is_opened(traced):
    assert [call for call in traced[1] if re.match(r"socket|connect|bind|send", call)] == []


def test_nothing_is_written_outside_the_output_folder(traced):
    out, calls = traced
    changes = [call for call in calls if re.match(rf"{CHANGES}|open.*O_(WRONLY|RDWR|CREAT)", call)]
    paths = {path for call in changes for path in re.findall(r'"(.*?)"', call)}
    assert paths and [path for path in paths if not path.startswith((str(out), os.devnull))] == []


def test_each_commit_is_synced_before_the_next_begins(traced):
    """A page's 24-byte header in the WAL marks a commit by a size in its second word."""
    marks = ""
    for call in (call for call in traced[1] if "-wal>" in call):
        if header := re.match(r'pwrite64\(.*?, "((?:\\x..){24})", 24,', call):
            marks += "w" if header[1][16:32] == "\\x00" * 4 else "C"
        elif "sync(" in call:
            marks += "s"
    # SQLite may repeat a commit's last page, to fill a sector.
    assert marks.count("C") >= 2 and re.fullmatch(r"s*(w*C+s+)+", marks), marks
