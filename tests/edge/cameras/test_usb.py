"""OpenCV's real V4L2 back end, on a mock device."""

import shutil
import signal
import subprocess
import sys

import pytest

from edge.cameras import CameraSettings, find_device, usb
from edge.survey import reading
from firmware_bridge.errors import RowscoutError
from ground_station.simulator import Scenario, Simulation
from testbed.cameras import MockUsbCamera
from testbed.receivers import wait_for

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
CONTROLS = ("auto_exposure", "exposure", "auto_white_balance", "white_balance", "autofocus")


@pytest.fixture(scope="module")
def images():
    return [frame.image for frame in Simulation(Scenario(length_m=2)).frames()]


def select(out, sql):
    for path in out.glob("[!.]*.sqlite"):
        with reading(path) as database:
            return [value for (value,) in database.execute(sql)]
    return []


def test_a_night_survey_is_timed_by_the_driver_and_outlives_an_unplugged_cable(tmp_path, images):
    camera, out = MockUsbCamera(tmp_path / "camera", images), tmp_path / "surveys"
    config = tmp_path / "scout.toml"
    config.write_text("distance = 1\n[camera_settings]\npreset = 'night'\nrate_hz = 10\ngain = 2")
    command = [
        sys.executable,
        "-m",
        "rowscout",
        "run",
        "--camera",
        camera.path,
        "--config",
        config,
        "--out",
        out,
    ]
    with subprocess.Popen(command, env=camera.environment, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_for(lambda: run.poll() is not None or len(camera.logged("frame_us")) > len(images), None, 90)
            wait_for(lambda: run.poll() is not None or select(out, "SELECT id FROM bunches"), None, 90)
        finally:
            run.send_signal(signal.SIGINT)
        messages = run.communicate()[1]
    assert run.returncode == 0, messages
    for message in ("gives 640×360, not 1280×720", "does not let its gain be set", "gives no frames"):
        assert message in messages
    assert [camera.logged(name)[0] for name in CONTROLS] == [1, 10, 0, 5000, 0]
    times_us = [round(time_ns / 1000) for time_ns in select(out, "SELECT time_ns FROM frames")]
    assert set(times_us) & set(camera.logged("frame_us"))
    assert select(out, "SELECT count(*) FROM bunches") > [0]


def test_by_day_every_control_is_automatic_and_a_garbled_frame_is_passed_over(tmp_path, images):
    camera = MockUsbCamera(tmp_path / "camera", images[:2])
    (tmp_path / "camera/0.jpg").write_bytes(b"garbled")
    script = f"""
from edge.cameras import open_sources
with open_sources({str(camera.path)!r}) as (camera, _):
    frame = next(iter(camera))
print(frame.image.shape, round(frame.time_ns / 1000))
"""
    shown = subprocess.check_output([sys.executable, "-c", script], env=camera.environment, text=True)
    assert shown == f"(360, 640, 3) {camera.logged('frame_us')[1]}\n"
    assert [camera.logged(name)[:1] for name in CONTROLS] == [[3], [], [1], [], [1]]


def test_usb_cameras_are_numbered_without_other_nodes_and_keep_their_sockets(tmp_path, monkeypatch):
    def plug(socket, driver, *numbers):
        (tmp_path / socket).mkdir(exist_ok=True)
        (tmp_path / socket / "driver").unlink(missing_ok=True)
        (tmp_path / socket / "driver").symlink_to(tmp_path / driver)
        for index, number in enumerate(numbers):
            (node := tmp_path / f"video{number}").mkdir()
            (node / "device").symlink_to(tmp_path / socket)
            (node / "index").write_text(f"{index}\n")

    monkeypatch.setattr(usb, "VIDEO_NODES", tmp_path)
    monkeypatch.setattr(usb, "UsbCamera", lambda device, *_: device)
    plug("0-csi", "rp1-cfe", 0)
    plug("1-1:1.0", "uvcvideo", 8, 9)
    plug("1-2:1.0", "uvcvideo", 10, 11)
    first, second = (find_device(name, CameraSettings(), None) for name in ("usb", "usb:1"))
    assert (first(), second()) == ("/dev/video8", "/dev/video10")
    shutil.rmtree(tmp_path / "video8")
    with pytest.raises(RowscoutError, match="no USB camera 0"):
        first()
    plug("1-1:1.0", "uvcvideo", 12, 13)
    assert (first(), second()) == ("/dev/video12", "/dev/video10")
