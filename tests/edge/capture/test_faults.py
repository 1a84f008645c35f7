"""What is kept when the camera, the receiver, the clock or the disk fails."""

import concurrent.futures
import itertools
import random
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from edge.cameras import live
from edge.capture import Control, run_survey
from edge.capture import loop as loop_module
from edge.capture.recovery import recover
from edge.placing.earth import stepped
from edge.survey import DiskError, summarise, writer
from firmware_bridge.errors import RowscoutError
from firmware_bridge.live import LivePositions, find_transport, link
from firmware_bridge.positions import LinkSettings
from testbed.cameras import Picamera2
from testbed.receivers import Cable, nmea, wait_for
from tests.edge.capture.live_rig import Stepped, live_surveys
from tests.edge.capture.rig import (
    LAT,
    LON,
    START_NS,
    Row,
    capture,
    covered_m,
    events,
    hanging,
    places,
    query,
    steady,
    survey,
)

pytestmark = pytest.mark.usefixtures("quick_board")
MB, TOMORROW_NS = 10**6, START_NS + 86_400 * 10**9


@pytest.mark.parametrize("hangs", [True, False], ids=["hung", "unplugged"])
def test_a_lost_camera_is_opened_again_and_the_gap_is_logged(tmp_path, monkeypatch, hangs):
    monkeypatch.setattr(live, "REOPEN_S", 0.01)
    row, refusals, problems = Row(steady(121), bunches=9), [True] * 3, set()

    def later():
        return time.monotonic() + 1000

    def fail(index):
        if index == 35 and device.opened == 1:
            list(itertools.islice(device.frames, 50))  # the vehicle drives on
            if hangs:
                monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=later, sleep=time.sleep))
                device.interrupted.wait()
            raise RowscoutError("It was unplugged.")

    def open_device():
        if device.opened and ("no frames from camera" not in problems or (refusals and refusals.pop())):
            raise RowscoutError("There is no camera.")
        return Stepped.open(device)

    device = Stepped(row, fail)
    device.open = open_device
    watch = lambda progress: problems.update(progress.problems)  # noqa: E731
    (summary,) = live_surveys(tmp_path, row, watch, device=device, every_frame=True)
    assert (summary.ending, summary.frames, refusals) == ("finished", 71, [])
    assert places(summary.path) == hanging(2, 3, 4, 8, 9, 10)
    assert covered_m(summary.path) == [(-1, 4.4), (7.5, 13)]
    lost, back, missed = events(summary.path, "kind, detail, duration_s, distance_m")
    assert lost[0] == "camera_lost" and ("No frame from" if hangs else "unplugged") in lost[1]
    assert back == ("camera_back", "", 5.1, None)
    assert missed == ("ground_missed", "camera_lost", 5.1, pytest.approx(3.1, abs=0.02))


def test_a_camera_that_never_gave_a_frame_is_a_fault_of_the_set_up(tmp_path):
    def fail(_):
        raise RowscoutError("It did not start.")

    with pytest.raises(RowscoutError, match="did not start"):
        live_surveys(tmp_path, Row(steady()), device=Stepped([], fail))
    assert list(tmp_path.iterdir()) == []


def test_one_live_camera_carries_on_while_the_other_is_dead(tmp_path, monkeypatch):
    class Pair(Picamera2):
        cameras = 2

        def __init__(self, number):
            super().__init__(number)
            self.number = number

        def capture_request(self, wait):
            if self.number == 1:
                raise concurrent.futures.TimeoutError
            return super().capture_request(wait)

    def watch(progress):
        if progress.frames >= 10 and "no frames from camera 2" in progress.problems:
            stop.set()

    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Pair))
    stop = threading.Event()
    (summary,) = run_survey("pi:0", second_camera="pi:1", side="left", out=tmp_path, stop=stop, watch=watch)
    assert ("camera_lost", 2) in events(summary.path, "kind, camera_id")
    assert query(summary.path, "SELECT DISTINCT camera_id FROM frames") == [(1,)]


@pytest.mark.parametrize("fault", ["pulled", "garbage", "clock jump"])
def test_a_survey_outlasts_its_receiver(tmp_path, monkeypatch, fault):
    monkeypatch.setattr(link, "MAX_DELAY_NS", 10**8)
    row, noise, start_s = Row(steady(6000)), random.Random(0), time.monotonic()
    row.paced, stage = True, ["before"]

    def speak():
        seconds = round(time.monotonic() - start_s, 2)
        jump_s = 86_400 * (fault == "clock jump" and stage[0] != "before")
        with suppress(BlockingIOError):
            if stage[0] != "during" or fault == "clock jump":
                cable.send(nmea(seconds + jump_s, *stepped(LAT, LON, seconds, 0)))
            elif fault == "garbage":
                cable.send(noise.randbytes(300) + nmea(seconds, 10, 10).replace(b"12,0.8", b"13,0.8")[:70])

    def watch(progress):
        logged = query(
            progress.path, "SELECT lat, utc_ns FROM frames, survey WHERE frames.id = placed_frame_id"
        )
        lat, utc_ns = logged[0] if logged else (None, None)
        if stage[0] == "before" and lat:
            stage[0] = "during"
            if fault == "pulled":
                cable.unplug()
        elif stage[0] == "during" and (utc_ns > TOMORROW_NS if fault == "clock jump" else lat is None):
            stage[0] = "after"
            if fault == "pulled":
                wait_for(lambda: "was lost" in (positions.problem or ""))
                cable.plug()
        elif stage[0] == "after" and lat:
            loop.stop.set()
        speak()

    with Cable(tmp_path) as cable:
        name = str(cable.path)
        with LivePositions(name, find_transport(name, 9600), LinkSettings(max_gap_s=1)) as positions:
            loop = capture(tmp_path / "out", row, positions)
            loop.watch = watch
            (summary,) = loop.surveys()
    assert summary.ending == "stopped"
    assert query(summary.path, "SELECT sum(1 + skipped) - max(number), min(time_ns) > 0 FROM frames") == [
        (1, 1)
    ]
    # Each placed frame is where the vehicle then was: nothing is invented in the gap, nor shifted after it.
    for time_ns, lat in query(summary.path, "SELECT time_ns, lat FROM frames WHERE lat NOT NULL"):
        assert lat == pytest.approx(stepped(LAT, LON, time_ns / 1e9 - start_s, 0)[0], abs=2e-4)
    if fault != "clock jump":
        gaps = [event for event in events(summary.path, "kind, detail, duration_s") if "gps" in event[0]]
        assert [kind for kind, *_ in gaps[:2]] == ["gps_lost", "gps_back"] and gaps[1][2] > 0
        assert summary.frames_with_position < summary.frames


def test_jumps_of_the_system_clock_change_nothing(tmp_path, monkeypatch):
    usual = live_surveys(tmp_path / "usual", Row(steady()))[0].path
    jumps = itertools.cycle([315_532_800.0, 4e9, 0.0, 1.8e9])
    monkeypatch.setattr(time, "time", lambda: next(jumps))
    monkeypatch.setattr(time, "time_ns", lambda: int(next(jumps) * 1e9))
    jumped = live_surveys(tmp_path / "jumped", Row(steady()))[0].path
    monkeypatch.undo()
    for table in ("fixes", "frames", "detections", "bunches", "coverage", "events"):
        assert query(jumped, f"SELECT * FROM {table}") == query(usual, f"SELECT * FROM {table}")


@pytest.fixture
def free_mb(monkeypatch):
    free = [10_000]
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (32_000 * MB, 0, free[0] * MB))
    return free


def test_a_filling_disk_loses_frames_then_thumbnails_and_then_stops_cleanly(tmp_path, free_mb):
    earlier = survey(tmp_path).path
    before = earlier.read_bytes()

    def fill(index):
        free_mb[0] = {0: 10_000, 30: 600, 70: 120, 110: 60}.get(index, free_mb[0])

    with pytest.raises(DiskError, match=r"is full.*The survey up to here"):
        survey(tmp_path, Row(steady(200), bunches=18, before_frame=fill), keep_every_m=0.5)
    (path,) = set(tmp_path.glob("*.sqlite*")) - {earlier}
    assert [kind if kind == "disk_full" else detail for kind, detail in events(path)] == [
        "frames",
        "thumbnails",
        "disk_full",
    ]
    summary, kept = summarise(path), query(path, "SELECT id, kept FROM frames WHERE kept NOT NULL")
    assert summary.ending == "disk_full" and 110 <= summary.frames <= 130
    assert places(path)[:10] == hanging(*range(2, 12))
    assert 4 <= query(path, "SELECT count(*) FROM thumbnails")[0][0] <= 7
    assert 25 <= kept[-1][0] <= 50 and all((tmp_path / name).is_file() for _, name in kept)
    assert earlier.read_bytes() == before


def test_a_full_disk_is_refused_before_the_drive(tmp_path, free_mb):
    free_mb[0] = 100
    with pytest.raises(DiskError, match="is full"):
        survey(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_an_attended_rig_says_that_the_disk_is_full_and_goes_on_when_it_is_not(
    tmp_path, free_mb, monkeypatch
):
    monkeypatch.setattr(loop_module, "DISK_RETRY_S", 0)

    def watch(progress):
        if progress.beats == 30:
            free_mb[0] = 10
        if "disk full" in progress.problems:
            free_mb[0] = 10_000

    first, second = live_surveys(tmp_path, Row(steady()), watch, Control())
    assert (first.ending, second.ending, first.frames + second.frames >= 70) == (
        "disk_full",
        "finished",
        True,
    )


def test_a_disk_that_turns_read_only_keeps_what_was_committed_for_recovery(tmp_path, monkeypatch):
    store = writer.store

    def fail(index):
        if index == 45:
            (path,) = tmp_path.glob("*.sqlite")
            wait_for(lambda: summarise(path).frames == 45)
            lock = lambda database, rows: (database.execute("PRAGMA query_only = 1"), store(database, rows))  # noqa: E731
            monkeypatch.setattr(writer, "store", lock)

    with pytest.raises(DiskError, match=r"readonly.*What was logged before is kept"):
        survey(tmp_path, Row(steady(), before_frame=fail))
    (path,) = tmp_path.glob("*.sqlite")
    assert recover(path)
    assert summarise(path).frames >= 45 and places(path)[:2] == hanging(2, 3)


def on_own_disk(folder, options, script):
    """Runs `script` with a small file system on `folder`, which nothing else sees."""
    mount = f"mount -t tmpfs -o {options} none {folder}"
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "sh", "-c", mount]).returncode:
        pytest.skip("this machine lets no test mount a file system of its own")
    start = "import sys; from tests.edge.capture.test_faults import *; out = Path(sys.argv[1])\n"
    command = ["unshare", "-rm", "sh", "-c", f'{mount} && exec "$@"', "sh", sys.executable, "-c"]
    result = subprocess.run(
        [*command, "from pathlib import Path\n" + start + script, folder], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_real_full_and_read_only_file_systems(tmp_path):
    script = """
def fill(index):
    if index == 45:
        wait_for(lambda: summarise(*out.glob("*.sqlite")).frames == 45)
        with suppress(OSError):
            (out / "filler").write_bytes(bytes(3_000_000))
with pytest.raises(DiskError, match="full"):
    survey(out, Row(steady(), before_frame=fill))
(path,) = out.glob("*.sqlite")
(out / "filler").unlink()
survey(out)
assert query(path, "PRAGMA integrity_check") == [("ok",)]
assert summarise(path).ending and summarise(path).frames >= 45 and places(path)[:2] == hanging(2, 3)

subprocess.run(["mount", "-o", "remount,ro", out], check=True)
with pytest.raises(DiskError, match="read-only"):
    survey(out)
assert summarise(path).frames >= 45
"""
    on_own_disk(tmp_path, "size=2m", script)
