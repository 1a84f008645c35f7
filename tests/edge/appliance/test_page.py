import json
import logging
import re
import socket
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from io import BytesIO
from types import SimpleNamespace
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge.appliance import supervising
from edge.appliance.page import app, server
from edge.appliance.page.access import TOKEN_FILE, read_token
from edge.appliance.status import RigStatus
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
        wait_for(lambda: any(run.rig_status.progress.views), timeout_s=PATIENCE_S)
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
    assert not rig.rig_status.control.surveying


def test_pictures_are_encoded_only_when_asked_for_and_the_score_follows_focus(rig, camera, monkeypatch):
    encoded, encode = [], app.to_jpeg
    monkeypatch.setattr(app, "to_jpeg", lambda *given: encoded.append(1) or encode(*given))

    def sharpness(blur_px):
        camera.spoil = staticmethod(lambda image: cv2.GaussianBlur(image, (0, 0), blur_px))
        spoilt = len(camera.last.timestamps) + 1
        wait_for(lambda: rig.rig_status.progress.newest[0].index > spoilt)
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


def test_a_long_body_is_refused_and_every_answer_keeps_the_token_private(rig):
    order = '{"started": false}'.ljust(server.MAX_BODY_BYTES)
    assert [ask(rig, "/control", body).status for body in (order, order + " ")] == [200, 413]
    answers = [ask(rig, "/"), ask(rig, "/nowhere"), ask(rig, "/control", "{"), ask(rig, "/", token="")]
    assert [answer.status for answer in answers] == [200, 404, 400, 403]
    assert [rig.token.encode() in answer.body for answer in answers] == [True, False, False, False]
    for answer in answers:
        assert (answer.headers["Referrer-Policy"], answer.headers["Cache-Control"]) == (
            "no-referrer",
            "no-store",
        )


def test_silent_connections_that_take_every_place_are_dropped(tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "edge")
    monkeypatch.setitem(server._LIMITS, "channel_timeout", 1)
    config = load_config(write_config(tmp_path, PAGE))
    with supervising(config, threading.Event()), ExitStack() as stack:
        port = int(re.search(r"on port (\d+)", caplog.text)[1])
        first, *_ = (
            stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE_S))
            for _ in range(server.MAX_CONNECTIONS)
        )
        assert ask(SimpleNamespace(port=port, token=read_token(config.out)), "/status").status == 200
        assert first.recv(1, socket.MSG_DONTWAIT) == b""


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["POST /control", "GET /control", "GET /picture", "GET /", "GET /page.js", "GET /x"]),
    st.text(st.characters(codec="latin-1")),
    st.binary(),
)
def test_any_request_gets_an_answer(monkeypatch, route, query, body):
    monkeypatch.setattr(server, "MAX_REQUESTS_HZ", 1e6)
    control, statuses = Control(False), []
    environ = dict(zip(("REQUEST_METHOD", "PATH_INFO"), route.split(), strict=True))
    environ |= {
        "QUERY_STRING": f"token=secret&{query}",
        "CONTENT_LENGTH": len(body),
        "wsgi.input": BytesIO(body),
    }
    page = server.guarded(app.make_app("secret", RigStatus(control), control), "secret")
    page(environ, lambda status, *_: statuses.append(int(status[:3])))
    assert statuses[0] in (200, 204, 400, 403, 404, 405)


def test_the_token_is_private_and_lasts_and_the_link_carries_it(tmp_path):
    path = write_config(tmp_path, PAGE)
    assert "first runs" in rowscout("service", "link", "--config", path).output
    links = set()
    for _ in range(2):
        with supervising(load_config(path), threading.Event()):
            links.add(rowscout("service", "link", "--config", path).stdout)
    token = tmp_path / "surveys" / TOKEN_FILE
    assert links == {f"http://127.0.0.1:0/?token={token.read_text()}"}
    assert token.stat().st_mode & 0o777 == 0o600
    assert "is off" in rowscout("service", "link", "--config", write_config(tmp_path)).output


def test_a_busy_port_does_not_stop_the_survey(tmp_path, caplog):
    with socket.create_server(("127.0.0.1", 0)) as other:
        page = PAGE.replace("port = 0", f"port = {other.getsockname()[1]}")
        with surveying(write_config(tmp_path, page)) as run:
            wait_for(lambda: run.rig_status.progress.frames, timeout_s=PATIENCE_S)
    assert "The status page is off" in caplog.text
