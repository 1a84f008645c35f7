import json
import shutil
import time
from datetime import datetime, timezone

import cv2
import numpy as np
import pytest

from edge.appliance.doctor import geometry, receiver
from edge.appliance.doctor.sample import CameraSample
from edge.cameras import CameraSettings, Frame
from edge.capture import health
from edge.placing import Mount
from edge.vision import cores, runtime
from firmware_bridge.pose import Pose
from testbed.receivers import Autopilot, nmea
from tests.commands import rowscout
from tests.edge.appliance.rig import MOUNT, talking, vines, write_config

CHECKS = "camera exposure focus mount berries scene speed gps autopilot clock disk temperature power picture"


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """The board's own programs and sensors are out of reach. This adds one that prints a line."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(health, "THERMAL", tmp_path)
    monkeypatch.setattr(receiver, "_STALE_NS", 60 * 10**9)

    def add(name, line):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho {line}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return add


def doctor(folder, *options, text=MOUNT, seconds=0.5):
    config, picture = write_config(folder, text), folder / "view.png"
    words = ["--config", config, "--picture", picture, "--seconds", seconds, "--json", "-", *options]
    result = rowscout("doctor", *words)
    findings = {each["check"]: each for each in json.loads(result.stdout)}
    assert all(each["fix"] for each in findings.values() if each["verdict"] in ("failed", "warning"))
    assert result.exit_code == any(each["verdict"] == "failed" for each in findings.values())
    return findings


def verdicts(findings, names):
    return [findings[name.replace("_", " ")]["verdict"] for name in names.split()]


def recording(folder, spoil=lambda image: image, step_px=60, frames=3):
    (folder / "frames").mkdir()
    for index in range(frames):
        cv2.imwrite(str(folder / f"frames/{index}.bmp"), spoil(np.roll(vines(), step_px * index, axis=1)))
    return "--camera", folder / "frames"


def test_a_good_rig_passes_and_nothing_is_logged(tmp_path, programs, camera):
    camera.step_px = 0
    programs("vcgencmd", "throttled=0x0")
    now = datetime.now(timezone.utc)
    with talking(tmp_path, lambda seconds: nmea(seconds, start=now)) as port:
        findings = doctor(tmp_path, "--gps", port, seconds=3)
    assert list(findings) == CHECKS.split()
    assert verdicts(findings, "exposure focus mount scene gps clock power picture") == ["ok"] * 8
    assert "12 satellites" in findings["gps"]["found"] and "camera running" in findings["gps"]["found"]
    assert "1.39 m of row" in findings["mount"]["found"]
    assert "Top speed" in findings["speed"]["found"]
    assert verdicts(findings, "autopilot temperature") == ["not checked"] * 2
    assert cv2.imread(str(tmp_path / "view.png")).shape[1] > 720 + 640
    assert not (tmp_path / "surveys").exists()


@pytest.mark.parametrize(
    ("spoil", "check", "advice"),
    [
        (lambda image: image // 30, "exposure", "lamp"),
        (lambda image: image | 252, "exposure", "Shorten"),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 6), "focus", "Focus"),
        (lambda image: np.ascontiguousarray(255 - image[..., ::-1]) // 2, "scene", "rowscout train"),
    ],
)
def test_a_bad_picture_names_its_fix(tmp_path, spoil, check, advice):
    findings = doctor(tmp_path, *recording(tmp_path, spoil))
    assert (findings[check]["verdict"], advice in findings[check]["fix"]) == ("failed", True)
    assert findings["scene"]["verdict"] != "ok"


def test_a_wrong_side_shows_when_the_vehicle_drives(tmp_path):
    findings = doctor(tmp_path, *recording(tmp_path, step_px=-120, frames=12))
    assert "looked left" in findings["mount"]["found"]


def test_berries_too_far_away_are_worked_out_from_the_mount(tmp_path):
    findings = doctor(tmp_path, *recording(tmp_path, np.zeros_like), "--distance", 3)
    assert (findings["berries"]["verdict"], findings["berries"]["found"][:6]) == ("failed", "2.9 px")


def test_with_nothing_plugged_in_every_check_still_answers(tmp_path, camera):
    camera.cameras = 0
    findings = doctor(tmp_path, "--gps", "/dev/rowscout-unplugged", "--model", "nonesuch", text="")
    assert set(findings) == {"model", *CHECKS.split()}
    assert verdicts(findings, "model camera gps mount") == ["failed"] * 4
    assert "ribbon" in findings["camera"]["fix"] and "side, distance, hfov" in findings["mount"]["found"]
    assert verdicts(findings, "focus speed clock power picture") == ["not checked"] * 5
    text = rowscout("doctor", "--config", tmp_path / "rig.toml").stdout
    assert text.startswith("failed       camera       There is no Pi camera 0.\n") and "Fix: " in text


@pytest.mark.parametrize(
    ("online", "release", "aborts"),
    [("0-3", "1.23.2", True), ("0-5", "1.23.2", False), ("0-3", "1.32.0", False)],
)
def test_cores_that_are_off_are_named_before_onnxruntime_aborts(
    tmp_path, monkeypatch, online, release, aborts
):
    (tmp_path / "online").write_text(f"{online}\n")
    (tmp_path / "present").write_text("0-5\n")
    monkeypatch.setattr(cores, "CPUS", tmp_path)
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setattr("importlib.metadata.packages_distributions", lambda: {"onnxruntime": ["gpu wheel"]})
    monkeypatch.setattr("importlib.metadata.version", lambda wheel: release)
    install = rowscout("service", "install", "--root", tmp_path / "root")
    assert (install.exit_code, "nvpmodel" in install.output) == (aborts, aborts)
    if aborts:
        monkeypatch.setattr(runtime, "_load_onnxruntime", runtime._load_onnxruntime.__wrapped__)
        assert "nvpmodel" in doctor(tmp_path, *recording(tmp_path, frames=1))["model"]["fix"]


def test_each_of_two_cameras_is_checked_on_its_own(tmp_path):
    findings = doctor(tmp_path, *recording(tmp_path), text=f"{MOUNT}second_camera = 'picamera:1'")
    assert verdicts(findings, "camera_1 focus_1 camera_2 focus_2") == ["ok", "ok", "failed", "not checked"]
    assert "of each camera" in findings["speed 1"]["found"]


def test_it_says_when_the_service_holds_the_camera(tmp_path, programs, camera):
    programs("systemctl", "active")
    camera.cameras = 0
    findings = doctor(tmp_path, "--gps", "/dev/rowscout-unplugged")
    assert "systemctl stop rowscout" in findings["camera"]["fix"]
    assert verdicts(findings, "camera gps") == ["failed", "not checked"]


def test_a_hot_starved_full_board_fails(tmp_path, programs, monkeypatch):
    programs("vcgencmd", "throttled=0x50005")
    (tmp_path / "thermal_zone0").mkdir()
    (tmp_path / "thermal_zone0/type").write_text("cpu-thermal")
    (tmp_path / "thermal_zone0/temp").write_text("81000")
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: (10**10, 0, 10**8))
    findings = doctor(tmp_path, *recording(tmp_path, frames=1))
    assert verdicts(findings, "power temperature disk") == ["failed"] * 3


def test_an_autopilot_is_heard_and_its_lack_of_attitude_is_named(tmp_path):
    vehicle = Autopilot()

    def say(seconds):
        return vehicle.heartbeat() + vehicle.status() + vehicle.position(round(1000 * seconds))

    with talking(tmp_path, say) as port:
        findings = doctor(tmp_path, *recording(tmp_path, frames=1), "--gps", port, seconds=2)
    assert verdicts(findings, "gps autopilot") == ["ok", "warning"]
    assert (
        "Disarmed" in findings["autopilot"]["found"] and "without attitude" in findings["autopilot"]["found"]
    )


def heard(alone, with_cameras, kind="gnss", utc_ns=None):
    now_ns = time.monotonic_ns()

    def fixes(satellites, ago_s):
        times_ns = (now_ns - (ago_s + 2 - second) * 10**9 for second in range(3 if satellites else 0))
        return [Pose(time_ns, 44, 7, utc_ns, satellites=satellites) for time_ns in times_ns]

    return receiver.Heard(kind, None, fixes(alone, 100), fixes(with_cameras, 0), True, now_ns)


@pytest.mark.parametrize(
    ("given", "verdict", "advice"),
    [
        ((14, 13), "ok", ""),
        ((14, 7), "failed", "ribbon"),
        ((14, 0), "failed", "ribbon"),
        ((0, 0), "failed", "open sky"),
        ((5, 5), "warning", "open sky"),
        ((0, 0, "unknown"), "failed", "baud"),
    ],
)
def test_the_receiver_is_compared_with_and_without_the_camera(given, verdict, advice):
    finding = receiver.check_gps(heard(*given), "port")
    assert (finding.verdict, advice in (finding.fix or "")) == (verdict, True)


def test_a_stopped_clock_and_a_missing_autopilot_are_named():
    assert "behind" in receiver.check_clock(heard(9, 9, utc_ns=time.time_ns() + 10**14)).found
    assert receiver.check_autopilot(heard(9, 9), follow_arming=True).verdict == "failed"


@pytest.mark.parametrize(
    ("mount", "along_m"),
    [
        ({"side": "left"}, 2.0),
        ({"pan_deg": 0, "tilt_deg": 90}, 1.0),
        ({"side": "right", "tilt_deg": 60}, 4.0),
    ],
)
def test_the_view_is_measured_along_the_direction_of_travel(mount, along_m):
    span = geometry.view_span(Mount(distance_m=1, hfov_deg=90, **mount), (1000, 500), None)
    assert span.along_m == pytest.approx(along_m)


@pytest.mark.parametrize(
    ("frame_s", "rate_hz", "exposure_us", "expected"),
    [
        (0.4, 30, None, "3.6 km/h, set by the board"),
        (0.01, 2, None, "3.6 km/h, set by the camera's rate"),
        (0.01, 30, 3000, "1.8 km/h, set by blur"),
    ],
)
def test_the_top_speed_is_the_lowest_of_three(frame_s, rate_hz, exposure_us, expected):
    sample = CameraSample(None, None, Frame(None, 0, 0), Frame(None, rate_hz, 10**9), frame_s=[frame_s])
    finding = geometry.check_speed(
        sample, geometry.Span(1.5, 1), CameraSettings(exposure_us=exposure_us), 1, True
    )
    assert (finding.verdict, expected in finding.found) == ("failed", True)
