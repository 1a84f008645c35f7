import ast
import importlib.util
import inspect
import itertools
import shutil
import signal
import sys
import time
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edge.cameras import CameraSettings, open_sources
from edge.cameras.gstreamer import jetson_pipeline
from firmware_bridge.errors import RowscoutError
from testbed import cameras
from testbed.cameras import Picamera2
from testbed.receivers import Cable, nmea, wait_for

needs_gstreamer = pytest.mark.skipif(not shutil.which("gst-launch-1.0"), reason="GStreamer is not installed")


def small(**settings):
    return CameraSettings(width=66, height=48, **settings)


@pytest.fixture(autouse=True)
def never_reopened(monkeypatch):
    monkeypatch.setattr("edge.cameras.live.REOPEN_S", 1000)


@pytest.fixture
def pi(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", cameras)


def first_frame(source, settings=None, **options):
    with open_sources(source, camera_settings=settings or small(), **options) as (camera, _):
        return next(iter(camera))


def test_pi_frames_are_bgr_upright_and_timed_at_mid_exposure(pi):
    frame = first_frame("picamera", small(readout_ms=10, rotation_deg=90))
    sensor = Picamera2.last
    assert (frame.image.shape, frame.image[0, 0].tolist()) == ((66, 48, 3), [0, 0, 255])
    assert frame.time_ns == sensor.timestamps[frame.index] - 1_000_000 + 5_000_000
    assert (sensor.held, sensor.closed, sensor.configuration["queue"]) == (0, True, False)


@pytest.mark.parametrize("speed_kmh", [3, 5, 18])
def test_the_night_preset_bounds_blur_and_fixes_every_control(pi, speed_kmh):
    first_frame("picamera", small(preset="night", speed_kmh=speed_kmh), distance_m=0.8)
    controls = Picamera2.last.configuration["controls"]
    assert 1.49 < controls["ExposureTime"] / 1000 * speed_kmh / 3.6 <= 1.5
    assert (controls["AnalogueGain"], controls["AwbEnable"]) == (4, False)
    assert (controls["AfMode"], controls["LensPosition"]) == (0, 1.25)


def test_manual_controls_win_and_a_fixed_lens_is_no_error(pi, monkeypatch, caplog):
    monkeypatch.setattr(Picamera2, "lacks", ("AfMode", "LensPosition"))
    first_frame("picamera", small(preset="night", exposure_us=300, gain=2, colour_gains=(2, 1.5), focus_m=1))
    controls = Picamera2.last.configuration["controls"]
    assert (controls["ExposureTime"], controls["AnalogueGain"], controls["ColourGains"]) == (300, 2, (2, 1.5))
    assert "cannot set AfMode, LensPosition" in caplog.text


@pytest.mark.parametrize(
    ("model", "settings", "size"),
    [
        ("imx708", {}, (2304, 1296)),
        ("imx708", {"rate_hz": 100}, (2304, 1296)),
        ("imx708", {"width": 3000, "height": 1688, "rate_hz": 10}, (4608, 2592)),
        ("imx708", {"sensor_mode": (1536, 864)}, (1536, 864)),
        ("imx477", {}, (2028, 1520)),
        ("imx477", {"height": 600}, (2028, 1080)),
        ("imx296", {}, (1456, 1088)),
    ],
)
def test_the_sensors_whole_width_is_used_unless_a_mode_is_named(pi, monkeypatch, model, settings, size):
    monkeypatch.setattr(Picamera2, "model", model)
    first_frame("picamera", CameraSettings(**settings))
    assert Picamera2.last.mode["size"] == size


def test_a_sensor_mode_that_would_be_ignored_is_refused(pi):
    settings = small(sensor_mode=(1640, 1232))
    with pytest.raises(RowscoutError, match=r"no sensor_mode \[1640, 1232\].*\[2304, 1296\]"):
        first_frame("picamera", settings)
    assert Picamera2.last.closed
    with pytest.raises(RowscoutError, match="set width = 1640 and height = 1232"):
        first_frame("csi", settings)


@pytest.mark.parametrize("model", cameras.GAINS_AT_5000_K)
def test_night_colours_come_from_the_sensors_own_tuning(pi, monkeypatch, model):
    monkeypatch.setattr(Picamera2, "model", model)
    first_frame("picamera", small(preset="night"))
    controls = Picamera2.last.configuration["controls"]
    assert (controls["ColourTemperature"], "ColourGains" in controls) == (5000, False)
    monkeypatch.setattr(Picamera2, "lacks", ("ColourTemperature",))
    first_frame("picamera", small(preset="night"))
    gains = Picamera2.last.configuration["controls"]["ColourGains"]
    assert gains == pytest.approx(cameras.GAINS_AT_5000_K[model])


def test_a_webcam_is_not_taken_for_a_pi_camera(pi, monkeypatch):
    monkeypatch.setattr(Picamera2, "cameras", 0)
    monkeypatch.setattr(Picamera2, "webcams", 1)
    with pytest.raises(RowscoutError, match=r'only a USB camera.*camera = "usb"'):
        first_frame("picamera")


@pytest.mark.parametrize(
    ("module", "fake"), [("picamera2", Picamera2), ("request", cameras.CompletedRequest)]
)
def test_the_fake_has_only_the_real_librarys_methods_and_parameters(module, fake):
    if not (spec := importlib.util.find_spec("picamera2")):  # read as text: importing it takes libcamera
        pytest.skip("picamera2 is not installed")
    tree = ast.parse(Path(spec.origin).with_name(f"{module}.py").read_bytes())
    (real,) = (each for each in tree.body if getattr(each, "name", "") == fake.__name__)
    methods = {each.name: each.args for each in real.body if isinstance(each, ast.FunctionDef)}
    for name, method in inspect.getmembers(fake, inspect.isroutine):
        if not name.startswith("_") and name not in ("expose", "picture"):
            assert set(inspect.signature(method).parameters) <= {each.arg for each in methods[name].args}


@pytest.mark.parametrize("stream", [1, 2])
def test_a_jetson_without_its_overlay_names_jetson_io(tmp_path, monkeypatch, stream):
    said = "Error generated. /dvs/gstnvarguscamerasrc.cpp, execute:805 No cameras available"
    (tmp_path / "gst-launch-1.0").write_text(f"#!/bin/sh\necho '{said}' >&{stream}\necho Got EOS\n")
    (tmp_path / "gst-launch-1.0").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RowscoutError, match=r"did not start \(No cameras available\).*jetson-io"):
        first_frame("csi")


def test_a_slow_loop_gets_a_fresh_frame_and_drops_are_counted(pi):
    with open_sources("picamera", camera_settings=small()) as (camera, _):
        frames = iter(camera)
        first = next(frames)
        wait_for(lambda: len(Picamera2.last.timestamps) > first.index + 16)
        second = next(frames)
        assert camera.live and camera.footage is None
        assert camera.dropped == second.index - first.index - 1 >= 8


def test_a_loose_cable_is_an_error_after_the_frames_that_came(pi, monkeypatch):
    monkeypatch.setattr(Picamera2, "frames", 3)
    frames = []
    with open_sources("picamera", camera_settings=small(timeout_s=0.3)) as (camera, _):  # noqa: SIM117
        with pytest.raises(RowscoutError, match=r"No frame from Pi camera 0.*cable"):
            frames.extend(camera)
    assert frames[-1].index == 2
    assert Picamera2.last.flushed


def test_a_signal_handler_ends_a_wait_for_frames(pi, monkeypatch):
    monkeypatch.setattr(Picamera2, "frames", 0)
    with open_sources("picamera", camera_settings=small(timeout_s=1)) as (camera, _):
        previous = signal.signal(signal.SIGALRM, lambda *_: camera.stop())
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            assert list(camera) == []  # the timeout would raise
        finally:
            signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("picamera:1", r"no Pi camera 1.*ribbon"),
        ("usb:987", "no USB camera 987"),
        ("/dev/video987", "no camera at /dev/video987"),
        ("/dev/null", "busy or is not a camera"),
        ("nowhere", "no camera, video or folder"),
        pytest.param("csi", "install nvidia-l4t-gstreamer", marks=needs_gstreamer),
        pytest.param("gst:nosuchsrc", r"did not start.*nosuchsrc", marks=needs_gstreamer),
    ],
)
def test_a_missing_camera_is_a_clear_error(pi, source, message):
    with pytest.raises(RowscoutError, match=message):
        first_frame(source)


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        ("ValueError('numpy.dtype size changed')", "simplejpeg>=1.9"),
        ("ImportError('libcamera')", "apt install"),
    ],
)
def test_a_broken_picamera2_shows_the_true_cause(tmp_path, monkeypatch, error, fix):
    (tmp_path / "picamera2.py").write_text(f"raise {error}")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(RowscoutError, match=fix):
        first_frame("picamera")


def test_a_live_camera_refuses_a_recorded_track(pi, tmp_path):
    (tmp_path / "log").write_bytes(nmea(0))
    with pytest.raises(RowscoutError, match="cannot be placed by the recording"):
        first_frame("picamera", gps=str(tmp_path / "log"))


def test_a_live_camera_and_a_live_receiver_share_a_clock(pi, tmp_path):
    with Cable(tmp_path) as cable, open_sources("picamera", str(cable.path), small()) as (camera, positions):
        start_ns, frames = time.monotonic_ns(), []
        for frame in itertools.islice(camera, 60):
            elapsed_s = round((time.monotonic_ns() - start_ns) / 1e9, 2)
            cable.send(nmea(elapsed_s, lat=1 + elapsed_s / 1e5))
            frames.append(frame)
        positions.wait_until_settled(frames[40].time_ns)
        driven_s = (positions.pose_at(frames[40].time_ns).lat - 1) * 1e5
        assert driven_s == pytest.approx((frames[40].time_ns - start_ns) / 1e9, abs=0.15)


@needs_gstreamer
def test_gstreamer_frames_until_the_stream_ends():
    source = 'gst:videotestsrc name="a b" is-live=true pattern=red num-buffers=6'
    with open_sources(source, camera_settings=small()) as (camera, _):
        frames = list(camera)
    assert frames[-1].index == 5
    assert frames[-1].image.shape == (48, 66, 3)
    assert np.abs(frames[-1].image.astype(int) - (0, 0, 255)).max() <= 2


@needs_gstreamer
def test_closing_ends_the_gstreamer_process():
    with open_sources("gst:videotestsrc is-live=true", camera_settings=small()) as (camera, _):
        next(iter(camera))
    assert camera._device._process.poll() is not None


def test_the_jetson_pipeline_carries_the_night_preset():
    settings = CameraSettings(preset="night", speed_kmh=5.4)
    assert jetson_pipeline(1, settings, settings.controls()) == (
        'nvarguscamerasrc sensor-id=1 exposuretimerange="1000000 1000000" gainrange="4 4" '
        'ispdigitalgainrange="1 1" wbmode=5 ! video/x-raw(memory:NVMM),format=NV12,width=1280,height=720,'
        "framerate=30/1 ! nvvidconv ! video/x-raw,format=BGRx"
    )


@pytest.mark.parametrize("text", ["exposure = 5", "gain = 0", "preset = 'dusk'", "rate_hz = nan"])
def test_bad_settings_are_refused(text):
    with pytest.raises(msgspec.ValidationError):
        msgspec.toml.decode(text, type=CameraSettings)
