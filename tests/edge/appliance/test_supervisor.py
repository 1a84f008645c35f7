import socket
import subprocess
import sys
import threading
from contextlib import suppress

import cv2
import pytest

from edge.appliance import gpio, supervising
from edge.appliance.setup import Setup
from edge.appliance.status import RigStatus
from edge.capture import Control, GpioSettings, Progress, RunConfig, load_config
from firmware_bridge.errors import RowscoutError
from testbed.receivers import wait_for
from tests.commands import rowscout
from tests.edge.appliance.rig import MOUNT, surveying, vines, write_config

PINS = f"{MOUNT}autostart = false\n[gpio]\nled = 17\nbutton = 27\n"


@pytest.fixture
def systemd(monkeypatch):
    """Gives the messages since it was last asked."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("")
        listener.setblocking(False)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + listener.getsockname()[1:].decode())
        monkeypatch.setenv("WATCHDOG_USEC", "1")

        def messages():
            heard = []
            with suppress(BlockingIOError):
                while True:
                    heard += listener.recv(100).decode().split()
            return heard

        yield messages


@pytest.fixture
def pins(monkeypatch):
    gpiozero = pytest.importorskip("gpiozero")
    from gpiozero.pins.mock import MockFactory

    monkeypatch.setattr(gpiozero.Device, "pin_factory", MockFactory())
    monkeypatch.setattr(gpio, "HOLD_S", 0.01)
    monkeypatch.setattr(gpio, "TICK_S", 0.002)
    yield gpiozero.Device.pin_factory
    gpiozero.Device.pin_factory.close()


def test_only_real_frames_feed_the_watchdog(systemd):
    with supervising(RunConfig(), threading.Event()) as supervisor:
        supervisor.watch(Progress(None))
        assert systemd() == []
        supervisor.watch(Progress(None, beats=1))
        assert systemd() == ["READY=1", "WATCHDOG=1"]
        supervisor.watch(Progress(None, beats=1, problems=("no camera",)))
        assert systemd() == []
        supervisor.watch(Progress(None, beats=2))
        assert systemd() == ["WATCHDOG=1"]


def test_the_command_tells_systemd_and_loads_neither_page_nor_pins(systemd, tmp_path):
    cv2.imwrite(str(tmp_path / "vines.jpg"), vines())
    words = ["-X", "importtime", "-m", "rowscout", "run", "--camera", "vines.jpg"]
    result = subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, systemd()[:2]) == (0, ["READY=1", "WATCHDOG=1"])
    assert [name for name in ("appliance.page", "bottle", "waitress", "gpio") if name in result.stderr] == []
    assert not (tmp_path / "surveys/.status-token").exists()


def test_under_systemd_a_fault_is_shown_before_the_restart(systemd, tmp_path, pins):
    stop, seen = threading.Event(), []

    def look():
        seen.append(wait_for(lambda: supervisor.status.fault and supervisor.status.condition()))
        stop.set()

    with (
        pytest.raises(RowscoutError),
        supervising(load_config(write_config(tmp_path, PINS)), stop) as supervisor,
    ):
        threading.Thread(target=look).start()
        raise RowscoutError("There is no Pi camera 0. Check it.")
    assert seen == [("trouble", "Not running", {"There is no Pi camera 0": "Check it."})]


def test_a_rig_that_could_never_start_is_refused(tmp_path):
    result = rowscout("run", "--config", write_config(tmp_path, "autostart = false\n[gpio]\nled = 17"))
    assert (result.exit_code, "nothing could start" in result.output) == (1, True)


def test_the_button_starts_and_stops_surveys(tmp_path, pins):
    with surveying(write_config(tmp_path, PINS)) as run:
        wait_for(lambda: run.rig_status.progress.beats)
        assert not run.rig_status.progress.recording
        pins.pin(27).drive_low()
        wait_for(lambda: run.rig_status.progress.frames)
        pins.pin(27).drive_high()
        pins.pin(27).drive_low()
        wait_for(lambda: run.closed)
        assert not run.rig_status.control.surveying


@pytest.mark.parametrize(
    ("progress", "lit_of_16"),
    [
        (Progress(None, recording=True, state="parked", beats=1), 16),
        (Progress(None, state="unarmed", beats=1), 2),
        (Progress(None, recording=True, state="surveying", beats=1, problems=("no position",)), 8),
    ],
)
def test_the_led_is_steady_only_while_all_is_well(pins, monkeypatch, progress, lit_of_16):
    control, lit = Control(), []
    rig_status = RigStatus(Setup(RunConfig()), control)
    rig_status.watch(progress)
    condition = rig_status.condition()
    monkeypatch.setattr(rig_status, "condition", lambda: lit.append(pins.pin(17).state) or condition)
    with gpio.wired(GpioSettings(led=17), rig_status, control):
        wait_for(lambda: len(lit) > 16)
    assert sum(lit[1:17]) == lit_of_16


def test_a_pin_that_is_not_there_does_not_stop_the_survey(tmp_path, pins, caplog):
    with supervising(load_config(write_config(tmp_path, "[gpio]\nled = 50")), threading.Event()):
        assert "cannot be used" in caplog.text


def test_a_missing_gpio_library_is_named(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "gpiozero", None)
    with supervising(load_config(write_config(tmp_path, "[gpio]\nled = 17")), threading.Event()):
        assert "need a Raspberry Pi" in caplog.text
