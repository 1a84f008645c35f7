import io
import os
import shutil
import time

import cv2
import numpy as np
import PIL.Image
import pytest

from edge.bundles import load_bundle
from edge.images import resize_labels
from edge.olives import Grader
from edge.vision import pixel_classifier
from firmware_bridge.errors import RowscoutError
from ground_station.labelling import LabellingSession
from ground_station.labelling.changes import PointChange, RatingChange
from ground_station.labelling.history import Comparison, Standard, TaughtModel
from ground_station.labelling.job import TeachingJob
from ground_station.labelling.learners import OliveLearner
from ground_station.labelling.teaching import TeachingResult
from ground_station.labels import Click, LabelledPhoto
from ground_station.simulator import draw_cluster
from ground_station.training import read_patches, train
from testbed.labelling import endless, finished, taught
from tests.vineyard import SIZE, write_data


def test_the_page_makes_the_commands_bundle_and_the_overlay_shows_it(tmp_path, vines):
    data = write_data(tmp_path / "data", "points")
    session = LabellingSession(data)
    mine = load_bundle(session.models.out / taught(session, "grapes").name)
    train(data, tmp_path / "mine")
    bundle = load_bundle(tmp_path / "mine")
    by_page, by_command = (
        pixel_classifier(each.manifest.recipe, each.file)(vines["vine0.png"][0]) for each in (mine, bundle)
    )
    assert np.abs(by_page - by_command).max() < 0.01  # the weights' last digits vary with memory alignment
    shown = (
        resize_labels(np.array(PIL.Image.open(io.BytesIO(session.overlay("grapes", "vine0.png")))), SIZE) > 0
    )
    found = cv2.resize(by_command, SIZE) > 0
    assert (shown & found).sum() / (shown | found).sum() > 0.9


def test_no_bundle_is_replaced_and_a_deleted_one_is_no_longer_the_best(photos):
    session = LabellingSession(photos, model="yellow")
    (session.models.out / "my-boxes").mkdir(parents=True)  # as an earlier release left it
    for verdict in ("better", "worse", "unproven"):
        session.models.add(load_bundle("blue"), TaughtModel(["boxes"], Comparison(verdict, "")))
    assert {each.name: each.best for each in LabellingSession(photos, model="yellow").listed_models()} == {
        "my-boxes-2": True,
        "my-boxes-3": False,
        "my-boxes-4": False,
        "yellow": False,
    }
    shutil.rmtree(session.models.out / "my-boxes-2")
    assert session.models.best("vines").bundle.name == "yellow"
    with pytest.raises(RowscoutError, match="no model"):
        session.models.choose("olives", "my-boxes-3")


def test_a_later_model_is_tested_on_photos_that_the_best_has_not_learnt(tmp_path):
    session = LabellingSession(write_data(tmp_path / "data", "boxes", range(4)), model="yellow")
    proved = Standard(learnt=["vine0.png", "vine1.png", "vine2.png"])
    session.models.add(load_bundle("yellow"), TaughtModel(["boxes"], Comparison("better", ""), proved))
    name = taught(session, "boxes").name
    assert list(session.models.taught()[name].standard.boxes) == ["vine3.png"]


def test_the_result_says_when_labels_came_too_late_for_it(tmp_path, monkeypatch):
    session, jobs = LabellingSession(write_data(tmp_path / "data", "points"), model="blue"), []
    monkeypatch.setattr(session.job, "start", lambda kind, work, keep: jobs.append(keep))
    result = TeachingResult(load_bundle("blue"), TaughtModel(["grapes"], Comparison("unproven", "")))
    session.teach("grapes")
    session.labels.change(PointChange(kind="grapes", photo="vine0.png", add=[(5, 5, "other")]))
    late = jobs.pop()(result)
    session.teach("grapes")
    in_time = jobs.pop()(result)
    assert "Teach again" in session.models.taught()[late].notes[0]
    assert session.models.taught()[in_time].notes == []


def test_rated_bunches_keep_their_numbers_when_the_detector_changes(tmp_path):
    image = np.full((*SIZE[::-1], 3), (50, 130, 70), np.uint8)
    for index in range(3):
        cluster = draw_cluster(np.random.default_rng(index), 0.1, 12)
        window = image[100:, 50 + 200 * index :][: cluster.pixels.shape[0], : cluster.pixels.shape[1]]
        window[cluster.berry_mask] = cluster.pixels[cluster.berry_mask]
    cv2.imwrite(str(tmp_path / "row.png"), image)
    session = LabellingSession(tmp_path / "row.png", model="blue")
    offered = session.labels.bunches("row.png")
    session.labels.change(RatingChange(kind="compactness", photo="row.png", add=[(offered[0].number, 5)]))
    session.models.add(load_bundle("yellow"), TaughtModel(["boxes"], Comparison("better", "")))
    assert offered != LabellingSession(
        tmp_path / "row.png", tmp_path / "other", model="yellow"
    ).labels.bunches("row.png")
    assert LabellingSession(tmp_path / "row.png", model="yellow").labels.bunches("row.png") == offered


def dying(progress):
    os._exit(1)


def test_one_job_runs_at_a_time_reports_progress_and_stops():
    job = TeachingJob()
    job.start("boxes", endless, str)
    while job.status.share != 0.25:
        assert job.status.state == "running"
        time.sleep(0.01)
    with pytest.raises(RowscoutError, match="still learning"):
        job.start("grapes", endless, str)
    job.stop()
    assert job.status.state == "stopped"
    job.start("boxes", dying, str)
    assert "labels are safe" in finished(job).error


def test_the_olive_overlay_reads_a_click_as_training_does(vines):
    image, click = vines["vine0.png"][0], Click(100, 50, "green")
    learner = OliveLearner(load_bundle("olives"))
    patches = read_patches([LabelledPhoto("tray", image, clicks=[click])], Grader(load_bundle("olives")))
    assert learner.row(learner.view(image), click) == pytest.approx(patches.colours[0])
