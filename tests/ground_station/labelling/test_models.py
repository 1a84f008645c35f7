"""Teaching from the page, in Chromium: the job, and which model the grower is left with."""

import itertools
import json
import os
import shlex
import signal
import subprocess
import threading
import time

import cv2
import numpy as np
import pytest

from edge.appliance.setup import Setup
from edge.appliance.upload import ModelUpload
from edge.bundles import load_bundle
from edge.capture import load_config
from ground_station.labelling import LabellingSession
from ground_station.labelling.changes import BoxChange, PointChange
from ground_station.labelling.history import Comparison, TaughtModel
from ground_station.labelling.job import TeachingJob
from models.rebuild.olives.simulator import Tray, draw_tray
from testbed.browser import PATIENCE_S
from testbed.labelling import as_the_page, command, endless, finished, serving, taught
from testbed.receivers import wait_for
from tests.commands import rowscout
from tests.vineyard import SIZE, write_data, yolo_text

BLIND = "yellow"  # a start that finds no dark bunch, and teaches the quick texture model


@pytest.fixture(scope="module")
def earlier_results():
    return {}


@pytest.fixture
def taught_once(monkeypatch, request, earlier_results):
    """A test teaches on its first screen, and gets the same models on its second.

    No teaching ends while this event is cleared.
    """
    run, numbers, may_end = TeachingJob._run, itertools.count(), threading.Event()

    def run_once(job, work):
        if (key := (request.node.originalname, next(numbers))) not in earlier_results:
            earlier_results[key] = run(job, work)
        may_end.wait(PATIENCE_S)
        return earlier_results[key]

    monkeypatch.setattr(TeachingJob, "_run", run_once)
    may_end.set()
    return may_end


def best_of(session):
    return [each.name for each in session.listed_models() if each.best]


def test_one_press_teaches_through_a_lost_connection_and_gives_the_teachers_guesses(
    grower, tmp_path, taught_once
):
    from tests.tiny_teacher import tiny_teacher

    frames = (write_data(tmp_path / "row", None, range(6)) / "images").rename(tmp_path / "my frames")
    page, session = grower.page, LabellingSession(frames, model=BLIND, **tiny_teacher())
    with serving(session) as link:
        page.goto(link)
        taught_once.clear()
        grower.press("#teach-now")
        page.wait_for_selector("#stop")
        page.context.set_offline(True)
        page.wait_for_selector("#stage-text:has-text('Reconnecting')")
        taught_once.set()
        assert finished(session.job).model == "my-boxes"
        page.context.set_offline(False)
        page.wait_for_selector("#teaching:has-text('Your new model is ready')")
        assert page.locator(".pair figure:last-child rect").count() >= 6
        words = shlex.split(page.inner_text("#teaching code"))
        grower.press("#close-teaching")
        grower.press("#task-boxes")
        page.wait_for_selector("#hint:has-text('the teacher')")
    assert words == ["rowscout", "detect", str(frames), "--model", str(session.models.out / "my-boxes")]
    assert rowscout(*words[1:]).exit_code == 0


@pytest.mark.parametrize("grower", ["laptop"], indirect=True)
def test_a_model_that_is_marked_unreliable_is_not_called_ready(grower, photos):
    session = LabellingSession(photos, model="blue")
    record = TaughtModel(["boxes"], Comparison("better", ""), unreliable=True)
    session.models.add(load_bundle("blue"), record)
    with serving(session) as link:
        grower.page.goto(link)
        grower.press("article.best.unreliable >> text=Details")
        assert grower.page.inner_text("#teaching h2.bad").endswith("is marked unreliable")


@pytest.mark.parametrize("grower", ["phone"], indirect=True)
def test_the_downloaded_zip_is_one_that_the_rig_takes(grower, photos, tmp_path):
    session, rig = LabellingSession(photos, model="yellow"), Setup(load_config(out=tmp_path))
    name = session.models.add(load_bundle("blue"), TaughtModel(["boxes"], Comparison("better", "")))
    with serving(session) as link, as_the_page(link) as client:
        grower.page.goto(link)
        with grower.page.expect_download() as download:
            grower.press(".download")
        assert grower.page.locator(".download").count() == 1  # the rig has the shipped bundles
        content = download.value.path().read_bytes()
        assert client.get("/api/models/zip", params={"name": "../models"}).status_code == 400
        next((session.models.out / name).glob("*.onnx")).write_bytes(b"spoilt")
        grower.press(".download")
        grower.page.wait_for_selector("#message:has-text('is damaged')")
    ModelUpload(rig).add(download.value.suggested_filename, len(content), 0, content)
    taken = load_bundle(rig.config.model)
    assert (taken.name, taken.files) == (name, load_bundle("blue").files)


def test_the_photo_on_which_teacher_and_model_disagree_comes_first(photos, vines):
    session = LabellingSession(photos, model="blue")
    boxes = {name: (np.array(session.guesses(name).boxes) / (SIZE * 2)).tolist() for name in vines}
    session.guesser.adopt(boxes | {"vine0.png": boxes["vine0.png"][1:], "vine3.png": []})
    wait_for(lambda: len(session.disputed()) >= 2)
    assert session.suggest("boxes", [])[:2] == session.disputed() == ["vine3.png", "vine0.png"]
    session.close()


@pytest.mark.usefixtures("taught_once")
def test_a_model_from_clicks_is_shown_by_its_count_and_not_handed_over(grower, tmp_path):
    session = LabellingSession(write_data(tmp_path / "data", "points"), model="blue")
    with serving(session) as link:
        grower.open(link, "grapes", "vine0.png")
        report = grower.teach()
        assert "not shown to be better" in report
        assert "Bunches counted in 2 photos" in report
        assert "Stay with blue" in report
        grower.press("#teaching .choose")
        grower.page.wait_for_selector("#advice:has-text('Use my-grapes')")
    assert best_of(session) == ["my-grapes"]


@pytest.mark.usefixtures("taught_once")
def test_wrong_labels_leave_the_first_model_and_an_olive_click_stops_nothing(grower, tmp_path, vines):
    data = write_data(tmp_path / "data", "boxes", range(4))
    page, session = grower.page, LabellingSession(data, model=BLIND)
    with serving(session) as link:
        grower.open(link, "olives", "vine0.png")
        grower.tap([(100, 100)], SIZE)
        grower.press("#back")
        page.wait_for_selector("#task-olives:has-text('1 click')")
        assert page.locator("#tasks :disabled").count() == 0
        assert "Your new model is ready" in grower.teach("#teach-now")
        first = {path: path.read_bytes() for path in (session.models.out / "my-boxes").iterdir()}
        grower.press("#close-teaching")
        for name, (_, boxes, _) in vines.items():  # the photo that is kept apart too
            wrong = boxes + np.array([0, 120, 0, 120]) * np.where(boxes[:, 1:2] > 150, -1, 1)
            (data / "labels" / name).with_suffix(".txt").write_text(yolo_text(wrong))
        assert "Stay with my-boxes:" in grower.teach("#teach-now")
        page.reload()
        assert page.inner_text("article.best h3").startswith("my-boxesUse")
        assert page.locator("article").count() == 3
        assert "marked unreliable" in page.inner_text("article:has-text('my-boxes-2')")
    assert {path: path.read_bytes() for path in first} == first


@pytest.mark.usefixtures("taught_once")
def test_olive_clicks_that_were_already_right_change_no_count(grower, tmp_path):
    tray = draw_tray(Tray(SIZE, fruit_px=40, mix=(0.3, 0, 0, 0.3, 0.4), layers=1))
    cv2.imwrite(str(tmp_path / "tray.png"), tray.image)
    session, clicks = LabellingSession(tmp_path / "tray.png"), []
    whole = tray.visible_px > 0.9 * tray.whole_px
    for jaen, name in ((0, "green"), (3, "purple"), (4, "black")):
        for fruit in np.flatnonzero(whole & (tray.jaen == jaen))[:5]:
            y, x = np.argwhere(tray.owners == fruit + 1).mean(axis=0).round()
            clicks.append((x, y, name))
    session.labels.change(PointChange(kind="olives", photo="tray.png", add=clicks))
    with serving(session) as link:
        grower.open(link, "olives", "tray.png")
        assert "of the 15 olives that you clicked" in grower.teach()
        advised = shlex.split(grower.page.inner_text("#teaching code"))[1:]
    before, after = (
        json.loads(rowscout(*words, "--json", "-").stdout)[0] for words in (advised[:2], advised)
    )
    assert after["black"] == pytest.approx(before["black"], abs=0.05 * before["fruit"])


def test_the_page_says_what_teaching_would_miss(grower, photos, monkeypatch):
    monkeypatch.setattr("ground_station.labelling.guesses.TEACHER_MODULES", ["not_installed"])
    page, session = grower.page, LabellingSession(photos, model="blue")
    with serving(session) as link:
        page.goto(link)
        page.wait_for_selector("#notices:has-text('pip install')")
        assert "No photo is finished" in grower.teach("#teach-now")
        grower.press("#close-teaching")
        for name, done in (("vine0.png", True), ("vine3.png", False)):
            session.labels.change(BoxChange(kind="boxes", photo=name, add=[(0, 0, 9, 9)], done=done))
        assert "1 unfinished photo would be left out" in grower.teach("#teach-now")
        grower.press("#finish-first")
        assert grower.await_photo() == "vine3.png"
        page.wait_for_selector("#hint:has-text('blue')")
    assert session.job.status.state == "idle"


def test_without_the_backbone_boxes_still_teach_and_the_model_guesses(tmp_path):
    pytest.importorskip("torch")
    data = write_data(tmp_path / "data", "boxes", range(6))
    for path in sorted((data / "labels").iterdir())[1:]:
        path.unlink()
    session = LabellingSession(data, model="blue", backbone=tmp_path / "absent")
    assert session.guesses("vine1.png").by == "blue"
    assert "no backbone" in session.notices()[0]
    assert "your boxes alone. There is no backbone" in taught(session, "boxes").notes[0]


def test_any_page_follows_and_stops_the_job_and_labelling_goes_on(grower, photos):
    page, session = grower.page, LabellingSession(photos)
    with serving(session) as link:
        session.job.start("boxes", endless, str)
        grower.open(link, "grapes", "vine0.png")
        page.wait_for_selector("#teach:has-text('25%')")
        grower.tap([(100, 100)], SIZE)
        grower.await_saved()
        grower.press("#teach")
        grower.press("#stop")
        page.wait_for_selector("#teaching:has-text('Teaching was stopped')")
    assert session.labels.tally("grapes").counts == {"grape": 1}


def test_ctrl_c_while_teaching_ends_quietly(tmp_path):
    pytest.importorskip("torch")
    data = write_data(tmp_path / "data", "boxes")
    with command(data, "--port", 0, "--steps", 10**6, stderr=subprocess.PIPE) as (process, link):
        with as_the_page(link) as client:
            status = client.post("/api/teaching", json={"kind": "boxes"}).json()
            while not status["share"]:
                assert status["state"] == "running"
                time.sleep(0.2)
                status = client.get("/api/teaching").json()
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        assert process.communicate()[1].endswith("when you have finished:\n")
        assert process.returncode == 0
