import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import cv2
import pytest
import serial

from edge.bundles import shipped_bundles
from edge.placing.earth import step_between, stepped
from edge.survey import summarise
from ground_station.simulator import Scenario, Simulation
from testbed.receivers import Cable, nmea, wait_for
from tests.commands import rowscout
from tests.edge.capture.rig import query

MOUNT = ("--side", "right", "--distance", 1.2, "--hfov", 60)


def eastwards(seconds):
    """A fix of a drive at 5 km/h."""
    return nmea(seconds, *stepped(44, 7, 0, seconds * 5 / 3.6))


def exported(surveys):
    assert rowscout("export", surveys, "-o", surveys / "out.geojson").exit_code == 0
    return json.loads((surveys / "out.geojson").read_bytes())["features"]


def souths_m(features):
    return [-step_between(44, 7, *feature["geometry"]["coordinates"][::-1])[0] for feature in features]


@pytest.fixture(scope="module")
def row(tmp_path_factory):
    folder = tmp_path_factory.mktemp("row")
    for frame in Simulation(Scenario(length_m=2)).frames():
        cv2.imwrite(str(folder / f"{frame.index}.jpg"), frame.image)
    (folder / "gps.nmea").write_bytes(b"".join(map(eastwards, range(30))))
    return folder


def test_a_survey_from_a_config_is_exported_and_placed_again(row, tmp_path):
    settings = f"camera = '{row}'\ngps = '{row}/gps.nmea'\nfps = 10\nout = '.'\nblock = 'Côte'"
    (tmp_path / "scout.toml").write_text(settings, encoding="utf-8")
    result = rowscout("run", "--config", tmp_path / "scout.toml", "--distance", 1.2)
    assert (result.exit_code, "Côte" in result.stdout, "at the vehicle" in result.stdout) == (0, True, True)
    features = exported(tmp_path)
    assert len(features) >= 5 and souths_m(features) == pytest.approx([0] * len(features), abs=0.01)
    assert {(f["properties"]["placement"], f["properties"]["width_cm"]) for f in features} == {
        ("vehicle", None)
    }

    assert rowscout("place", tmp_path, "--side", "Right", "--hfov", 60).exit_code == 0
    assert souths_m(exported(tmp_path)) == pytest.approx([1.2] * len(features), abs=0.01)


def test_real_night_frames_are_counted_placed_and_measured(shared_data, row, tmp_path):
    photos = shared_data / "grapes" / "night-row"
    result = rowscout(
        "run", "--camera", photos, "--fps", 10, "--gps", row / "gps.nmea", "--out", tmp_path, *MOUNT
    )
    features = exported(tmp_path)
    assert result.exit_code == 0 and len(features) > 100
    assert souths_m(features) == pytest.approx([1.2] * len(features), abs=0.01)
    measures = [feature["properties"] for feature in features]
    closures = [each["closure"] for each in measures if each["closure"] is not None]
    assert len(closures) > 0.6 * len(features) and 0 < min(closures) <= max(closures) <= 1
    # Where leaves plainly hide a bunch, its closure would be theirs.
    unmeasured = [each["not_rated"] for each in measures if each["closure"] is None]
    assert None not in unmeasured and unmeasured.count("hidden") > 0.7 * len(unmeasured)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "Ctrl-C"])
def test_a_live_receiver_places_frames_until_a_signal_stops_the_survey(row, tmp_path, stop):
    photos = tmp_path / "photos"
    photos.mkdir()
    for index in range(600):
        (photos / f"{index}.jpg").symlink_to(row / f"{min(index, 22)}.jpg")
    with Cable(tmp_path) as cable:
        options = ("--camera", photos, "--fps", 10, "--gps", cable.path, "--out", tmp_path, *MOUNT)
        command = [sys.executable, "-m", "rowscout", "run", *map(str, options)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            start_s = time.monotonic()

            def send():
                with suppress(BlockingIOError):  # nobody reads the port yet
                    cable.send(eastwards(round(time.monotonic() - start_s, 2)))

            try:
                (path,) = wait_for(lambda: list(tmp_path.glob("[0-9]*.sqlite")), send)
                wait_for(lambda: summarise(path).bunches_with_size >= 2, send)
                process.send_signal(stop)
                wait_for(lambda: process.poll() is not None, send)
            finally:
                process.kill()
            output, messages = process.communicate()
    assert (process.returncode, "Bunches" in output, "Traceback" in messages) == (0, True, False)
    assert query(path, "SELECT ending, position_source FROM survey") == [("stopped", "gnss")]
    assert max(souths_m(f for f in exported(tmp_path) if f["geometry"])) == pytest.approx(1.2, abs=0.01)


def test_a_cut_short_photo_is_named_and_the_rest_is_logged(row, tmp_path, caplog):
    photos = shutil.copytree(row, tmp_path / "photos")
    (photos / "7.jpg").write_bytes((row / "7.jpg").read_bytes()[:9000])
    result = rowscout("run", "--camera", photos, "--out", tmp_path)
    summary = summarise(*tmp_path.glob("*.sqlite"))
    assert (result.exit_code, "7.jpg is damaged or cut short" in caplog.text) == (1, True)
    assert (summary.frames, summary.skipped_files) == (
        len(list(row.glob("*.jpg"))) - 1,
        (str(photos / "7.jpg"),),
    )


def test_set_up_faults_are_named_and_leave_no_survey(row, tmp_path):
    bundle = shutil.copytree(shipped_bundles()["blue"], tmp_path / "bundle")
    next(bundle.glob("*.onnx")).write_bytes(b"cut")
    (tmp_path / "scout.toml").write_text("sied = 'left'")
    with Cable(tmp_path) as cable, serial.Serial(str(cable.path), exclusive=True):
        for options, message in [
            (("--camera", tmp_path / "absent"), "There is no camera"),
            (("--gps", cable.path), "is busy"),
            (("--model", bundle), "is damaged"),
            (("--config", tmp_path / "scout.toml"), "Did you mean `side`?"),
            (("--out", tmp_path / "scout.toml" / "out"), "Choose another --out"),
        ]:
            result = rowscout("run", "--camera", row, "--fps", 10, "--out", tmp_path, *options)
            assert (result.exit_code, message in result.stderr, result.stdout) == (1, True, "")
    assert list(tmp_path.rglob("*.sqlite*")) == []


@pytest.mark.parametrize(
    "arguments",
    [("run",), ("run", "--camera", ".", "--distance", 0), ("export", ".", "-o", "a.xlsx"), ("place",)],
)
def test_wrong_usage_exits_with_2(arguments):
    assert rowscout(*arguments).exit_code == 2


@pytest.mark.parametrize("command", ["export", "place"])
def test_a_bad_survey_in_a_batch_is_named_and_the_rest_is_done(row, tmp_path, caplog, command):
    rowscout("run", "--camera", row / "12.jpg", "--out", tmp_path)
    (tmp_path / "0.sqlite").write_text("no")
    result = rowscout(command, tmp_path, *(("-o", tmp_path / "out.csv") if command == "export" else ()))
    assert (result.exit_code, "0.sqlite" in result.stderr + caplog.text) == (1, True)
    assert "from 1 survey" in result.stderr if command == "export" else "Bunches" in result.stdout


@pytest.mark.parametrize(("fixes", "lost"), [(11, False), (3, True)])
def test_a_track_that_ends_just_before_the_frames_is_no_lost_fix(row, tmp_path, fixes, lost):
    frames = len(list(row.glob("*.jpg")))
    (tmp_path / "gps.nmea").write_bytes(b"".join(map(eastwards, range(fixes))))
    fps = (frames - 1) / 10.9  # the last frame comes 0.9 s after the eleventh fix
    result = rowscout("run", "--camera", row, "--gps", tmp_path / "gps.nmea", "--fps", fps, "--out", tmp_path)
    assert (result.exit_code, "lost once" in result.stdout) == (0, lost)
