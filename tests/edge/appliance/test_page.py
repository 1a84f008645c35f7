"""The page's routes. test_phone.py uses them through a browser."""

import hashlib
import itertools
import json
import logging
import re
import socket
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge.appliance import history, supervising, upload
from edge.appliance.access import TOKEN_FILE, read_token
from edge.appliance.lookout import UNFAMILIAR_ADVICE, CameraHistory
from edge.appliance.page import app, server
from edge.appliance.page.findings import setup_view
from edge.appliance.setup import SETUP_FILE, Setup
from edge.appliance.status import RigStatus
from edge.bundles import shipped_bundles
from edge.cameras import Frame
from edge.capture import Control, Examined, Progress, load_config
from edge.motion import Motion
from edge.sync import sync_surveys
from edge.vision import Detector, load_detector
from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import Pose
from testbed.browser import PATIENCE_S
from testbed.receivers import wait_for
from tests.commands import rowscout
from tests.edge.appliance.rig import MOUNT, ask, page_table, surveying, until, vines, write_config, zipped
from tests.edge.capture.rig import Row, steady, survey

PAGE = "[status_page]\nhost = '127.0.0.1'\nport = 0\n"


@pytest.fixture
def rig(tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "edge")
    monkeypatch.setattr("edge.appliance.status._QUIET_S", PATIENCE_S)
    with surveying(write_config(tmp_path, f"{MOUNT}autostart = false\n{page_table()}")) as run:
        run.token = read_token(run.config.out)
        assert run.token not in caplog.text
        until(lambda: any(run.rig_status.progress.views))
        yield run


def files(run):
    return {path: path.is_file() and path.read_bytes() for path in Path(run.config.out).parent.rglob("*")}


def test_nothing_is_served_or_obeyed_without_the_token(rig):
    past = f"/surveys/{survey(Path(rig.config.out), Row(steady(11))).id}"
    before, refusals = files(rig), []
    reads = ["/", "/page.js", "/status", "/picture", "/setup", "/surveys", "/tonight", past, f"{past}/ground"]
    writes = {
        "/control": '{"started": true}',
        "/setup": '{"side": "left"}',
        past: '{"block": "x"}',
        "/model?name=x&size=2&offset=0": "x",
    }
    for token in ("", "wrong", rig.token[:-1], "%C3%A9"):
        refusals += [ask(rig, path, token=token) for path in reads]
        refusals += [ask(rig, path, body, token) for path, body in writes.items()]
        refusals.append(ask(rig, "/model", token=token, method="DELETE"))
    assert {(each.status, each.body) for each in refusals} == {(403, refusals[0].body)}
    assert [ask(rig, path).status for path in reads] == [200] * len(reads)
    for body in ('{"side": "up"}', '{"distance": 0}', '{"out": "/"}', '{"model": "blue"}'):
        assert ask(rig, "/setup", body).status in (400, 409)
    assert ask(rig, "/surveys/..%2Frig.toml").status == ask(rig, "/surveys/1").status == 404
    assert files(rig) == before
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


def test_a_bad_upload_is_refused_and_the_survey_goes_on(rig, monkeypatch):
    def send(content, size=None):
        for offset in range(0, len(content), server.MAX_BODY_BYTES):
            path = f"/model?name=../../taught.zip&size={size or len(content)}&offset={offset}"
            answer = ask(rig, path, content[offset : offset + server.MAX_BODY_BYTES])
        assert answer.status == 409
        return answer.body.decode()

    monkeypatch.setattr(upload, "MAX_BYTES", 10**6)
    rig.rig_status.control.start()
    path, blue = until(lambda: rig.rig_status.progress.path), shipped_bundles()["blue"]
    good, graph = zipped(blue), next(blue.glob("*.onnx"))
    old, new = (hashlib.sha256(each).hexdigest() for each in (graph.read_bytes(), b"no graph"))
    forged = {
        "taught/manifest.json": (blue / "manifest.json").read_text().replace(old, new),
        f"taught/{new[:8]}{graph.name[8:]}": b"no graph",
    }
    assert "over the limit" in send(b"x", size=10**9)
    assert "longer than" in send(b"xx", size=1)
    assert "unpacks to over" in send(zipped(blue, {"taught/zeros.npy": bytes(10**6)}))
    assert "over 200 files" in send(zipped(blue, {str(number): "" for number in range(200)}))
    assert "no zip" in send(good[: len(good) // 2])
    assert "one bundle" in send(zipped(blue, {"other/manifest.json": "{}"}))
    for name in ("../../../out.json", "/out.json", "taught\\..\\..\\out.json"):
        assert "outside its own folder" in send(zipped(blue, {name: "{}"}))
    assert "checksum" in send(zipped(blue, {f"taught/{graph.name}": b"spoilt"}))
    assert "rain it again" in send(zipped(blue, forged))
    assert b"interrupted" in ask(rig, "/model?name=x&size=9&offset=5", "x").body
    frames = rig.rig_status.progress.frames
    until(lambda: rig.rig_status.progress.frames > frames)
    assert (rig.rig_status.progress.path, rig.rig_status.setup.config.model) == (path, None)
    assert list(Path(rig.config.out, upload.MODELS_FOLDER).iterdir()) == []
    assert ask(rig, f"/surveys/{path.stem}").status == 409


def test_a_zip_with_any_byte_spoilt_is_unpacked_or_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    good, unpacked = zipped(tmp_path / "empty", {"taught/manifest.json": "{}"}), []
    for place in range(len(good)):
        (tmp_path / "zip").write_bytes(good[:place] + bytes([good[place] ^ 0x81]) + good[place + 1 :])
        with suppress(RowscoutError):
            upload._unpack(tmp_path / "zip", tmp_path / str(place))
            unpacked.append((tmp_path / str(place) / "manifest.json").read_text())
    assert set(unpacked) == {"{}"} and len(unpacked) < len(good) / 2


def test_an_order_that_arrives_late_or_twice_does_nothing(rig):
    def order(**fields):
        status = json.loads(ask(rig, "/control", json.dumps(fields)).body)
        return status["started"], status["stops"]

    boot = rig.rig_status.boot
    assert order(started=True, seen=[boot, 0]) == (True, 0)
    assert order(started=False, seen=[boot, 0]) == order(started=True, seen=[boot, 0]) == (False, 1)
    assert order(started=True, seen=[boot, 1]) == order(started=False, seen=[boot, 0]) == (True, 1)
    assert order(started=False, seen=["an earlier boot", 1]) == (True, 1)


@pytest.fixture
def told(tmp_path, monkeypatch):
    """A status that has been told of ten frames, by a model that knows none, as the camera looked right."""
    monkeypatch.setattr("edge.appliance.status._QUIET_S", PATIENCE_S)
    config = load_config(write_config(tmp_path, f"{MOUNT}gps = '/dev/rowscout-gps'\n{PAGE}"))
    Path(config.out).mkdir()
    status, found = RigStatus(Setup(config), Control()), load_detector("blue").detect(vines())

    numbers = itertools.count()

    def tell(frames, familiar, forward=None, problems=(), examining_s=0.01):
        for index in itertools.islice(numbers, frames):
            frame = Frame(index=index, time_ns=index * 10**9 // 30, pixels=vines())
            progress = Progress(
                None,
                beats=1,
                pose=Pose(time.monotonic_ns(), 45, 7, speed_mps=1.0),
                newest=(frame,),
                arrived_s=(time.monotonic(),),
                views=(Examined(frame, replace(found, familiar=familiar), None),),
                motions=(Motion(forward=forward),),
                examining_s=examining_s,
                problems=problems,
            )
            status.watch(progress)
        status.update()

    tell(10, False, 1 + 0j)
    return SimpleNamespace(
        status=status,
        tell=tell,
        findings=lambda: {each.check: each for each in setup_view(status, None)["findings"]},
    )


def test_a_new_set_up_is_not_judged_by_what_the_old_one_saw(told):
    assert told.findings()["scene"].fix == UNFAMILIAR_ADVICE
    assert setup_view(told.status, None)["suggested"]["side"] == "right"
    told.status.setup.change({"side": "left"})
    assert [each.verdict for each in told.findings().values()] == ["not checked"]
    told.status.reopen()
    assert [each.verdict for each in told.findings().values()] == ["not checked"]
    told.tell(3, True)
    assert [told.findings()[check].verdict for check in ("mount", "scene")] == ["ok", "ok"]
    assert not re.search("Top speed -|No fruit", told.findings()["speed"].found)
    assert told.status.condition().problems == {}


def test_a_failed_speed_check_colours_the_banner_until_the_speed_is_lowered(told):
    def verdict_and_level():
        return told.findings()["speed"].verdict, told.status.condition().level

    told.tell(15, True)
    told.tell(1, True, examining_s=5)  # one slow frame is no finding
    assert verdict_and_level() == ("ok", "waiting")
    told.tell(15, True, examining_s=0.5)
    assert verdict_and_level() == ("failed", "warning")
    assert list(told.status.condition().problems) == ["cannot keep up with 5 km/h"]
    told.status.setup.change({"speed_kmh": 2})
    told.status.reopen()
    told.tell(15, True, examining_s=0.5)
    assert verdict_and_level() == ("ok", "waiting")


@pytest.mark.parametrize(
    ("step_px", "finds_fruit", "synced", "left"),
    [(0, False, False, False), (0, True, False, True), (60, False, False, True), (0, False, True, True)],
    ids=["empty", "bunches", "ground without fruit", "sent while open"],
)
def test_saving_leaves_a_survey_behind_unless_it_is_empty(
    tmp_path, camera, monkeypatch, step_px, finds_fruit, synced, left
):
    camera.step_px, found = step_px, load_detector("blue").detect(vines())
    monkeypatch.setattr(Detector, "detect", lambda *_: found if finds_fruit else found.above(2))
    with surveying(write_config(tmp_path, MOUNT + PAGE)) as run:
        status = run.rig_status
        until(
            lambda: status.progress.frames > 10 and (not step_px or status.progress.motions[0].driven_m > 1)
        )
        first = status.progress.path
        if synced:
            sync_surveys(first, tmp_path / "stick")
        status.setup.change({"distance": 2})
        second = until(lambda: status.progress.path != first and status.progress.path)
    assert [each.path for each in run.closed] == [first] * left + [second]
    assert {path.name for path in Path(run.config.out).glob("[0-9]*")} == {
        each.path.name for each in run.closed
    }


def test_flicker_is_found_and_cleared_within_seconds_on_a_quarter_of_the_frames():
    camera, decoded, verdicts = CameraHistory(), [], []

    def decode(index):
        decoded.append(index)
        return np.full((64, 64, 3), 100 + 30 * (index % 2) * (120 <= index < 360), np.uint8)

    for index in range(480):
        frame = Frame(partial(decode, index), index, index * 10**9 // 30)
        camera.add(Progress(None, newest=(frame,), views=(None,)), 0)
        verdicts.append(camera.flickers)
    assert verdicts[119::120] == [False, True, True, False]
    assert len(decoded) < 0.27 * 480


def test_the_page_claims_no_more_of_the_receiver_than_it_knows(told):
    told.tell(3, True)
    assert (told.findings()["gps"].verdict, "fixes/s" in told.findings()["gps"].found) == ("ok", False)
    told.tell(1, True, problems=("receiver lost",))
    assert told.findings()["gps"].fix == told.status.condition().problems["receiver lost"]
    assert (told.status.summary()["fix"], told.status.summary()["speed_mps"]) == (None, None)


def test_the_later_of_the_phone_and_the_config_wins(tmp_path, caplog):
    def mount(text):
        mount = Setup(load_config(write_config(tmp_path, text))).config.mount
        return mount.side, mount.distance_m

    Setup(load_config(write_config(tmp_path, MOUNT + PAGE))).change({"side": "left", "distance": 2})
    assert mount(MOUNT + PAGE) == ("left", 2)
    assert mount(MOUNT.replace("1.2", "0.9") + PAGE) == ("left", 0.9)
    assert mount(MOUNT) == ("right", 1.2)
    (tmp_path / "surveys" / SETUP_FILE).write_bytes(b"\xff{")
    assert mount(MOUNT + PAGE) == ("right", 1.2) and "Set it again" in caplog.text


def test_the_map_has_tonights_ground_and_asks_only_for_what_is_new(tmp_path, monkeypatch):
    path = survey(tmp_path, Row([*steady(41), 7.0, 7.1, 7.2]), every_frame=True).path
    whole = history.ground(path, history.Cursor())
    (way,) = whole["missed"]
    assert (way[0][1] - way[-1][1]) * 111_132 == pytest.approx(3, abs=0.05)
    monkeypatch.setattr(history, "PAGE_ROWS", 2)
    news, stretches = {"cursor": history.Cursor(), "more": True}, []
    while news["more"]:
        stretches += (news := history.ground(path, news["cursor"]))["stretches"]
    assert stretches == whole["stretches"] and len(stretches) > 2
    assert history.ground(path, news["cursor"])["stretches"] == []
    history.rename(path, "North")
    assert history.ground(path, news["cursor"])["stretches"] == stretches[:2]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE fixes SET utc_ns = NULL")
    assert list(history.tonight(tmp_path, None)) == [path.stem]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE fixes SET utc_ns = 1")
    assert [list(history.tonight(tmp_path, now_ns)) for now_ns in (None, 10**9, 10**14)] == [
        [path.stem]
    ] * 2 + [[]]


def test_a_phone_that_goes_silent_holds_up_nobody(rig):
    with socket.create_connection(("127.0.0.1", rig.config.status_page.port)) as silent:
        silent.sendall(b"GET /status")
        assert ask(rig, "/status").status == 200
        beats = rig.rig_status.progress.beats
        until(lambda: rig.rig_status.progress.beats > beats)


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


def test_silent_connections_that_take_every_place_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setitem(server._LIMITS, "channel_timeout", 1)
    config = load_config(write_config(tmp_path, page_table()))
    with supervising(config, threading.Event()), ExitStack() as stack:
        port = config.status_page.port
        first, *_ = (
            stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE_S))
            for _ in range(server.MAX_CONNECTIONS)
        )
        assert ask(SimpleNamespace(config=config), "/status").status == 200
        assert first.recv(1, socket.MSG_DONTWAIT) == b""


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(
        [
            "POST /control",
            "GET /control",
            "GET /picture",
            "GET /",
            "GET /page.js",
            "GET /x",
            "POST /setup",
            "GET /setup",
            "POST /model",
            "GET /surveys",
            "GET /tonight",
        ]
    ),
    st.text(st.characters(codec="latin-1")),
    st.binary(),
)
def test_any_request_gets_an_answer(tmp_path, monkeypatch, route, query, body):
    monkeypatch.setattr(server, "MAX_REQUESTS_HZ", 1e6)
    control, statuses = Control(False), []
    environ = dict(zip(("REQUEST_METHOD", "PATH_INFO"), route.split(), strict=True))
    environ |= {
        "QUERY_STRING": f"token=secret&{query}",
        "CONTENT_LENGTH": len(body),
        "wsgi.input": BytesIO(body),
    }
    page = server.guarded(
        app.make_app("secret", RigStatus(Setup(load_config(out=tmp_path)), control)), "secret"
    )
    page(environ, lambda status, *_: statuses.append(int(status[:3])))
    assert statuses[0] in (200, 204, 400, 403, 404, 405, 409)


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
