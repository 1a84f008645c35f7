import io
import threading
import time

import cv2
import numpy as np
import PIL.Image
import pytest

from edge.bundles import load_bundle
from edge.images import resize_labels
from edge.vision import pixel_classifier
from firmware_bridge.errors import RowscoutError
from ground_station.labelling import LabellingSession
from ground_station.labelling.changes import RatingChange
from ground_station.labelling.job import TeachingJob
from ground_station.labelling.learners import OliveLearner
from ground_station.labels import Click, LabelledPhoto
from ground_station.simulator import draw_cluster
from ground_station.training import read_patches, save_bundle, train
from testbed.labelling import finished
from tests.vineyard import SIZE, write_data


def test_the_page_makes_the_commands_bundle_and_the_overlay_shows_it(tmp_path, vines):
    data = write_data(tmp_path / "data", "points")
    session = LabellingSession(data)
    session.teach("grapes")
    assert finished(session.job).outcome.kept_apart
    train(data, tmp_path / "mine")
    bundle = load_bundle(tmp_path / "mine")
    by_page, by_command = (
        pixel_classifier(each.manifest.recipe, each.file)(vines["vine0.png"][0])
        for each in (session.models.taught("grapes"), bundle)
    )
    assert np.abs(by_page - by_command).max() < 0.01  # the weights' last digits vary with memory alignment
    shown = (
        resize_labels(np.array(PIL.Image.open(io.BytesIO(session.overlay("grapes", "vine0.png")))), SIZE) > 0
    )
    found = cv2.resize(by_command, SIZE) > 0
    assert (shown & found).sum() / (shown | found).sum() > 0.9


def test_a_score_from_the_training_photos_says_so(tmp_path):
    session = LabellingSession(write_data(tmp_path / "data", "points", seeds=(0,)))
    session.teach("grapes")
    outcome = finished(session.job).outcome
    assert not outcome.kept_apart
    assert "flatters" in outcome.scored_on
    session.teach("boxes")
    assert "No photo is finished" in finished(session.job).error


def test_rated_bunches_keep_their_numbers_when_the_detector_changes(tmp_path):
    image = np.full((*SIZE[::-1], 3), (50, 130, 70), np.uint8)
    for index in range(3):
        cluster = draw_cluster(np.random.default_rng(index), 0.1, 12)
        window = image[100:, 50 + 200 * index :][: cluster.pixels.shape[0], : cluster.pixels.shape[1]]
        window[cluster.berry_mask] = cluster.pixels[cluster.berry_mask]
    cv2.imwrite(str(tmp_path / "row.png"), image)
    session = LabellingSession(tmp_path / "row.png", model="blue")
    offered = session.bunches("row.png")
    session.change(RatingChange(kind="compactness", photo="row.png", add=[(offered[0].number, 5)]))
    save_bundle(load_bundle("yellow"), session.models.folder("boxes"))
    assert offered != LabellingSession(tmp_path / "row.png", tmp_path / "other", model="yellow").bunches(
        "row.png"
    )
    assert LabellingSession(tmp_path / "row.png", model="yellow").bunches("row.png") == offered


def test_one_job_runs_at_a_time_reports_progress_and_stops():
    job, begun = TeachingJob(), threading.Event()

    def work(progress):
        while True:
            progress(0.25)
            begun.set()
            time.sleep(0.01)

    job.start("boxes", work)
    begun.wait()
    assert job.status.share == 0.25
    with pytest.raises(RowscoutError, match="still learning"):
        job.start("grapes", work)
    job.stop()
    assert finished(job).state == "idle"


def test_the_olive_overlay_reads_a_click_as_training_does(vines):
    image, click = vines["vine0.png"][0], Click(100, 50, "green")
    learner = OliveLearner(load_bundle("olives"))
    patches = read_patches([LabelledPhoto("tray", image, clicks=[click])])
    assert learner.row(learner.view(image), click) == pytest.approx(patches.colours[0])
