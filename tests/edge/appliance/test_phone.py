"""A driver with only a phone, on the real loop."""

import itertools
import re
import shutil
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge.appliance import supervising
from edge.bundles import shipped_bundles
from edge.capture import Progress, load_config
from edge.capture.pipeline import Pipeline
from edge.survey import summarise
from edge.sync import sync_surveys
from edge.vision import Detector
from testbed.browser import PATIENCE_S, Visitor
from tests.edge.appliance import rig
from tests.edge.appliance.rig import MOUNT, drive, link, page_table, surveying, talking, until, write_config
from tests.ground_station.conftest import browser  # noqa: F401

PAINTED = """id => {
    const canvas = document.getElementById(id);
    return canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
}"""


def detect_once(detector, image, detect=Detector.detect, found={}):  # noqa: B006
    """The camera's pictures repeat, and the model is most of these tests' time."""
    if (key := (detector.bundle.name, image[::40, ::40].tobytes())) not in found:
        found[key] = detect(detector, image)
    return found[key]


class Phone(Visitor):
    def open(self, run):
        self.page.goto(f"http://127.0.0.1:{run.config.status_page.port}{link(run)}")

    def sees(self, selector):
        from playwright.sync_api import expect

        expect.set_options(timeout=PATIENCE_S * 1000)
        return expect(self.page.locator(selector))

    def shows(self, selector, pattern):
        self.sees(selector).to_have_text(re.compile(pattern, re.DOTALL))

    def tab(self, name):
        self.press(f"nav [data-tab={name}]")

    def paints(self, layer):
        until(lambda: self.page.evaluate(PAINTED, layer))


@pytest.fixture
def phone(browser):  # noqa: F811
    phone = Phone(browser, "phone")
    yield phone
    phone.page.context.close()
    assert phone.faults == []
    assert len({url.split("/")[2] for url in phone.requests}) == 1


@pytest.fixture
def vehicle(tmp_path, monkeypatch):
    """Its `camera` and its `fix` can be spoilt, and `run(keys)` switches it on."""
    camera = sys.modules["picamera2"].Picamera2 = type("Picamera2", (rig.Driven,), {})
    monkeypatch.setattr("edge.appliance.page.app.MAX_PICTURES_HZ", 2)
    monkeypatch.setattr(Detector, "detect", detect_once)
    vehicle, page = SimpleNamespace(camera=camera, fix={}), page_table()
    with talking(
        tmp_path, lambda seconds: b"" if vehicle.fix is None else drive(seconds, **vehicle.fix)
    ) as port:
        vehicle.run = lambda keys=MOUNT: surveying(write_config(tmp_path, f"{keys}gps = '{port}'\n{page}"))
        yield vehicle


def test_from_a_fresh_config_to_a_placed_survey_and_back_to_its_result(vehicle, phone, tmp_path):
    page, name = phone.page, "<b>Côte</b> 7"
    with vehicle.run("") as run:
        phone.open(run)
        phone.shows("#problems", "not set: side, distance, lens")
        phone.tab("setup")
        phone.shows("[data-checks^=mount]", "mount: failed")
        page.fill("[name=hfov]", "60")
        phone.shows("#suggestion", r"looks right, 1\.(1[5-9]|2|2[0-5]) m")
        phone.press("#accept")
        page.select_option("[name=preset]", "night")
        phone.press("#save")
        phone.shows("[data-checks^=mount]", "mount: ok")
        assert vehicle.camera.last.configuration["controls"]["ColourTemperature"] == 5000
        phone.tab("map")
        page.fill("#block", name)
        phone.press("#name")
        phone.shows("#bunches", r"^\d\d")
        phone.paints("surveyed")
        phone.press("#toggle")
        _, survey = until(lambda: run.closed[1:] and run.closed)
        assert (survey.block, survey.bunches_with_size > 0) == (name, True)
        for _ in range(2):
            phone.shows("#state", f"Stopped · {name}")
            phone.shows("#bunches", f"^{survey.bunches}$")
            page.reload()

        sync_surveys(survey.path, tmp_path / "stick")
        phone.tab("surveys")
        card = f"#past li:has-text('{name}')"
        phone.shows(card, f"{survey.bunches} bunches.* Synced")
        page.once("dialog", lambda dialog: dialog.accept("North"))
        phone.press(f"{card} >> text=Rename")
        phone.shows("#past li:has-text('North')", "Not synced")
        phone.shows("#state", "Stopped · North")
        phone.sees("#block").to_have_value("North")
        with page.expect_download() as download:
            phone.press("#past li:has-text('North') >> text=Download")
        copy = summarise(download.value.path())
        assert (copy.block, copy.bunches) == ("North", survey.bunches)

        phone.tab("setup")
        (tmp_path / "my vines.zip").write_bytes(rig.zipped(shipped_bundles()["blue"]))
        page.set_input_files("#bundle", tmp_path / "my vines.zip")
        phone.shows("#model", "my-vines")
    with vehicle.run("") as run:
        until(lambda: run.rig_status.progress.frames)
        config = run.rig_status.config
        assert (config.mount.side, config.mount.hfov_deg, config.camera_settings.preset) == (
            "right",
            60,
            "night",
        )
        phone.press("#revert")
        phone.shows("#model", "scout")
        assert until(lambda: run.closed)[0].model == "my-vines"


def test_names_go_to_the_survey_that_is_meant_and_each_tap_has_one_effect(vehicle, phone):
    page = phone.page
    with vehicle.run() as run:
        phone.open(run)
        until(lambda: run.rig_status.progress.recording)
        page.fill("#block", "Nrth")
        phone.press("#toggle")
        assert until(lambda: run.closed)[0].block is None
        phone.shows("#toggle", "Start")
        with double_tapped(phone):
            until(lambda: run.rig_status.progress.recording)
        phone.shows("#state", "· Nrth")
        page.fill("#block", "North")
        phone.press("#name")
        phone.shows("#state", "· North")
        page.fill("#block", "South")
        page.press("#block", "Enter")
        phone.press("#next")
        until(lambda: run.closed[1:] and run.rig_status.progress.recording)
        with double_tapped(phone):
            until(lambda: run.closed[2:])
        assert not run.rig_status.control.surveying

        page.route("**/control?*", lambda route: route.abort())
        phone.press("#toggle")
        phone.shows("#unsure", "not confirmed Start")
        page.route("**/control?*", lambda route: (route.fetch(), route.abort()))  # only the answer is lost
        phone.press("#toggle")
        phone.shows("#toggle", "Stop")
        phone.shows("#unsure", "^$")
        until(lambda: run.rig_status.progress.recording)
    assert [each.block for each in run.closed] == [None, "North", "South", "South"]


@contextmanager
def double_tapped(phone):
    """The second tap lands just as the first has taken effect."""
    phone.page.evaluate("""() => {
        const toggle = document.getElementById('toggle');
        const observer = new MutationObserver(() => (observer.disconnect(), toggle.click()));
        observer.observe(toggle, {childList: true});
    }""")
    label = phone.page.text_content("#toggle")
    phone.press("#toggle")
    yield
    phone.sees("#toggle").not_to_have_text(label)
    phone.sees("#toggle").to_be_enabled()


def test_a_restart_in_mid_block_is_told_and_leaves_nothing_stale(vehicle, phone):
    with vehicle.run() as run:
        run.rig_status.control.name_block("North")
        phone.open(run)
        phone.shows("#bunches", "^[1-9]")
        phone.sees("#picture").to_be_visible()
        phone.page.route("**/picture?*", lambda route: None)
        phone.sees("#picture").to_be_hidden()
        vehicle.fix = {"hdop": 25}
        phone.shows("#problems", "poor position.*open sky")
    phone.shows("#state", "No connection")
    phone.shows("#problems", "^not live[^.]*.[^.]*.$")
    with vehicle.run(f"{MOUNT}autostart = false\n"):
        phone.shows("#state", "^Stopped$")
        phone.shows("#bunches", "–")
    with vehicle.run() as run:  # a second restart, before the driver has looked
        phone.shows("#state", "^Surveying$")
        phone.shows("#restarted", "during North")
        phone.press("#resume")
        phone.sees("#restart").to_be_hidden()
    assert [each.block for each in run.closed] == ["North"]


def test_faults_are_named_with_their_fix_while_stopped(vehicle, phone, monkeypatch):
    monkeypatch.setattr("firmware_bridge.live.link.SILENT_NS", 10**9)
    vehicle.camera.cameras = 2
    with vehicle.run(f"{MOUNT}autostart = false\nsecond_camera = 'picamera:1'\n") as run:
        phone.open(run)
        phone.sees("#picture").to_be_visible()
        phone.press("#picture")
        phone.shows("#sharpness", r"0\.\d\d")
        grain = cv2.GaussianBlur(np.random.default_rng(0).normal(40, 30, rig.vines().shape), (0, 0), 0.7)
        vehicle.camera.spoil = staticmethod(lambda image: grain.clip(0).astype(np.uint8))
        phone.shows("#sharpness", "too dark")

        vehicle.camera.spoil, vehicle.fix = staticmethod(np.zeros_like), None
        phone.shows(
            "#problems", "camera 1 dark. Check the lamp.*receiver lost. Check the GPS receiver's plug"
        )
        phone.sees("body").to_have_attribute("data-level", "trouble")
        vehicle.camera.spoil = staticmethod(lambda image: np.ascontiguousarray(255 - image[..., ::-1]) // 2)
        vehicle.fix = {"quality": 0}
        phone.shows(
            "#problems", "no position. The receiver has no fix.*unfamiliar scene. Check that the camera"
        )

        phone.press("#camera")
        phone.press("#view")
        phone.sees("#picture").to_be_visible()
        plugged, expose = threading.Event(), vehicle.camera.expose
        vehicle.camera.expose = lambda camera: (camera.number and plugged.wait(PATIENCE_S), expose(camera))[1]
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda folder: (10**10, 0, 10**6))
            phone.shows(
                "#problems", "disk full. Nothing is being logged.*no frames from camera 2. Stop driving"
            )
        phone.sees("#picture").to_be_hidden()
        plugged.set()
        Path(run.config.out).rename(f"{run.config.out}-pulled")
        phone.shows("#problems", "^disk failed.*the card")
        phone.shows("#state", "Stopped")


def test_what_would_spoil_the_survey_is_warned_of_at_once_and_mapped(vehicle, phone, monkeypatch):
    with vehicle.run(MOUNT.replace("right", "left")) as run:
        phone.open(run)
        phone.tab("map")
        phone.shows("#problems", "wrong side. The picture moves as if the camera looked right")
        phone.sees("body").not_to_have_attribute("data-level", "good")
        assert not re.search("flickers|too fast|poor position", phone.page.text_content("#problems"))
        vehicle.camera.spoil, frames = staticmethod(np.zeros_like), run.rig_status.progress.frames
        until(lambda: run.rig_status.progress.frames > frames + 20)
        levels = itertools.cycle((1, 0.75))
        vehicle.camera.spoil = staticmethod(lambda image: cv2.convertScaleAbs(image, alpha=next(levels)))
        phone.paints("again")
        vehicle.fix = {"knots": 11.9}
        monkeypatch.setattr(Pipeline, "clarity", (("blurred", 9.0),) * 20 + ((None, 9.0),) * 10)
        phone.shows("#problems", "light flickers.*most fruit is blurred.*too fast. Slow down to 5 km/h")
        phone.shows("#speed", "22.0")
        phone.press("#toggle")
        phone.shows("#remarks", "side is left, but the picture moves as if the camera looked right( ·|$)")


@pytest.fixture
def still(tmp_path, monkeypatch, phone):
    """A page on a loop that reports only what the test says."""
    monkeypatch.setattr("edge.appliance.status._STALLED_S", 1000)
    config = load_config(write_config(tmp_path, f"block = '{'Côte Rôtie ' * 18}'\n{page_table()}"))
    with supervising(config, threading.Event()) as supervisor:
        supervisor.watch(Progress(None, recording=True, state="surveying", beats=1, bunches=123_456))
        yield SimpleNamespace(config=config, watch=supervisor.watch)


def test_a_silent_box_or_a_phone_from_a_pocket_is_not_live(still, phone):
    page = phone.page
    page.clock.install()
    phone.open(still)
    phone.shows("#state", "Surveying")
    assert (
        page.evaluate("(document.dispatchEvent(new Event('visibilitychange')), document.body.dataset.level)")
        == "lost"
    )
    phone.shows("#state", "Surveying")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 30)
    until(lambda: page.clock.run_for(100) or page.text_content("#bunches") == "123,456")
    page.route("**/status?*", lambda route: None)
    page.clock.run_for(1900)
    assert (page.text_content("#state"), page.text_content("#bunches")) == ("No connection", "–")


def test_stop_and_the_speed_stay_in_view_on_any_screen(still, phone):
    problems = ("disk nearly full", "camera 1 dark", "no frames from camera 2", "receiver lost", "hot")
    still.watch(Progress(None, recording=True, state="surveying", beats=1, problems=problems))
    phone.open(still)
    phone.page.fill("#block", "The next block, " * 12)
    phone.sees("#next").to_be_visible()
    for (width, height), tab in itertools.product(((320, 480), (568, 260), (844, 340)), ("setup", "drive")):
        phone.page.set_viewport_size({"width": width, "height": height})
        phone.tab(tab)
        phone.sees("#toggle").to_be_in_viewport(ratio=0.99)
        assert phone.page.evaluate("document.body.scrollWidth <= innerWidth")
    phone.sees("#speed").to_be_in_viewport(ratio=0.99)
    assert phone.page.evaluate("parseFloat(getComputedStyle(speed).fontSize)") >= 28


def test_under_voltage_is_a_warning_while_it_lasts(vehicle, phone, tmp_path, monkeypatch):
    (program := tmp_path / "vcgencmd").write_text(f"#!/bin/sh\ncat {tmp_path}/flags\n")
    program.chmod(0o755)
    (tmp_path / "flags").write_text("throttled=0x50005")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr("edge.appliance.lookout._POWER_INTERVAL_S", 0.2)
    with vehicle.run() as run:
        phone.open(run)
        phone.shows("#problems", "under-voltage.*5.1 V")
        assert run.rig_status.condition().level in ("warning", "trouble")
        (tmp_path / "flags").write_text("throttled=0x50000")
        phone.sees("#problems").not_to_contain_text("under-voltage")
