import json
import logging
import re
import socket
import threading
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge.appliance import attending
from edge.appliance.attendant import Attendant
from edge.appliance.page import snapshots
from edge.appliance.page.access import TOKEN_FILE, read_token
from edge.appliance.page.requests import Page
from edge.capture import Control, load_config
from testbed.browser import PATIENCE_S, Visitor
from testbed.receivers import nmea, wait_for
from tests.commands import rowscout
from tests.edge.appliance.rig import MOUNT, surveying, talking, write_config
from tests.ground_station.conftest import browser  # noqa: F401

PAGE = "[status_page]\nhost = '127.0.0.1'\nport = 0\n"


@pytest.fixture
def rig(tmp_path, caplog):
    caplog.set_level(logging.INFO, "edge")
    with (
        talking(tmp_path, lambda seconds: nmea(seconds, lon=7 + seconds * 1.7e-5)) as port,
        surveying(write_config(tmp_path, f"{MOUNT}gps = '{port}'\nautostart = false\n{PAGE}")) as run,
    ):
        run.port, run.token = int(re.search(r"on port (\d+)", caplog.text)[1]), read_token(run.config.out)
        assert run.token not in caplog.text
        wait_for(lambda: any(run.attendant.progress.views), timeout_s=PATIENCE_S)
        yield run


def ask(rig, path, body=None, token=None):
    connection = HTTPConnection("127.0.0.1", rig.port, timeout=PATIENCE_S)
    address = f"{path}{'&' if '?' in path else '?'}token={rig.token if token is None else token}"
    connection.request("GET" if body is None else "POST", address, body)
    with connection.getresponse() as answer:
        return SimpleNamespace(status=answer.status, headers=answer.headers, body=answer.read())


def test_a_grower_names_a_block_focuses_and_surveys_it(rig, camera, browser):  # noqa: F811
    from playwright.sync_api import expect

    def shows(selector, text):
        expect(page.locator(selector)).to_have_text(text, timeout=PATIENCE_S * 1000)

    phone, name = Visitor(browser, "phone"), "<b>Côte</b> 7"
    page = phone.page
    page.goto(f"http://127.0.0.1:{rig.port}/?token={rig.token}")
    shows("#state", "Stopped")
    shows("#fix", "GPS")
    shows("#hours", re.compile(r"\d h"))
    page.fill("#block", name)
    phone.press("#toggle")
    shows("#state", f"Surveying · {name}")
    shows("#bunches", re.compile(r"^[1-9]"))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expect(page.locator("#toggle")).to_be_in_viewport(ratio=1)
    phone.press("#picture")
    shows("#sharpness", re.compile(r"0\.\d\d"))
    camera.spoil = staticmethod(np.zeros_like)
    shows("#advice", re.compile("Check the lamp"))
    phone.press("#toggle")
    shows("#toggle", "Start")
    (survey,) = wait_for(lambda: rig.closed)
    assert (survey.block, survey.bunches > 0) == (name, True)
    page.context.set_offline(True)
    shows("#state", "No connection")
    page.context.set_offline(False)
    shows("#state", f"Stopped · {name}")
    assert phone.faults == []
    assert {urlsplit(url).port for url in phone.requests} == {rig.port}
    page.context.close()


def test_nothing_is_served_or_obeyed_without_the_token(rig):
    for token in ("", "wrong", rig.token[:-1], "%C3%A9"):
        for path in ("/", "/page.js", "/status", "/picture"):
            assert ask(rig, path, token=token).status == 403
        assert ask(rig, "/control", '{"started": true}', token).status == 403
    for body in ('{"started": "yes"}', "{", json.dumps({"started": True, "block": "x" * 201})):
        assert ask(rig, "/control", body).status == 400
    assert ask(rig, "/picture?x=nan").status == 400
    assert ask(rig, "/picture?camera=1").status == 204
    assert not rig.attendant.control.surveying


def test_pictures_are_encoded_only_when_asked_for_and_the_score_follows_focus(rig, camera, monkeypatch):
    encoded, encode = [], snapshots.to_jpeg
    monkeypatch.setattr(snapshots, "to_jpeg", lambda *given: encoded.append(1) or encode(*given))

    def sharpness(blur_px):
        camera.spoil = staticmethod(lambda image: cv2.GaussianBlur(image, (0, 0), blur_px))
        spoilt = len(camera.last.timestamps) + 1
        wait_for(lambda: rig.attendant.progress.newest[0].index > spoilt)
        return float(ask(rig, "/picture?view=focus").headers["Sharpness"])

    camera.step_px = 0
    assert sharpness(0.3) > sharpness(1) > sharpness(3)
    assert cv2.imdecode(np.frombuffer(ask(rig, "/picture").body, np.uint8), 1).shape == (569, 640, 3)
    assert ask(rig, "/status").status == 200
    assert len(encoded) == 4


def test_a_phone_that_goes_silent_holds_up_nobody(rig):
    with socket.create_connection(("127.0.0.1", rig.port)) as silent:
        silent.sendall(b"GET /status")
        beats = json.loads(ask(rig, "/status").body)["beats"]
        wait_for(lambda: json.loads(ask(rig, "/status").body)["beats"] > beats)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["/control", "/status", "/", "/x"]), st.text(st.characters(codec="latin-1")), st.binary()
)
def test_any_request_gets_an_answer(path, query, body):
    control = Control(False)
    page = Page("secret", Attendant(control), control)
    assert page.answer("POST", f"{path}?token=secret&{query}", body).status in (200, 400, 403, 404)


def test_the_token_is_private_and_lasts_and_the_link_carries_it(tmp_path):
    path = write_config(tmp_path, PAGE)
    assert "first runs" in rowscout("service", "link", "--config", path).output
    links = set()
    for _ in range(2):
        with attending(load_config(path), threading.Event()):
            links.add(rowscout("service", "link", "--config", path).stdout)
    token = tmp_path / "surveys" / TOKEN_FILE
    assert links == {f"http://127.0.0.1:0/?token={token.read_text()}"}
    assert token.stat().st_mode & 0o777 == 0o600
    assert "is off" in rowscout("service", "link", "--config", write_config(tmp_path)).output


def test_a_busy_port_does_not_stop_the_survey(tmp_path, caplog):
    with socket.create_server(("127.0.0.1", 0)) as other:
        page = PAGE.replace("port = 0", f"port = {other.getsockname()[1]}")
        with surveying(write_config(tmp_path, page)) as run:
            wait_for(lambda: run.attendant.progress.frames, timeout_s=PATIENCE_S)
    assert "The status page is off" in caplog.text
