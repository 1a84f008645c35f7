import errno
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge.bundles import load_bundle
from edge.survey import summarise
from edge.vision import Detections, load_detector
from firmware_bridge.errors import RowscoutError
from ground_station.labels import LabelledPhoto
from ground_station.teacher import list_frames
from ground_station.training import TrainingOptions, save_bundle, train
from tests.commands import rowscout
from tests.tiny_teacher import tiny_teacher
from tests.vineyard import drawn_photo, write_data

from ground_station.training import self_teaching  # isort: skip
from ground_station.training.net import teacher_head  # isort: skip


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("frames") / "row", None, range(6)) / "images"


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("unseen") / "data", "boxes", seeds=(20, 21, 22))


@pytest.fixture
def few_labelled(tmp_path):
    data = write_data(tmp_path / "data", "boxes", range(11))
    for path in sorted((data / "labels").iterdir())[1:]:
        path.unlink()
    return data


def options():
    return [word for name, value in tiny_teacher().items() for word in (f"--{name}", value)]


def test_photos_with_no_labels_teach_the_network_to_count(tmp_path, frames, unseen):
    report = train(frames, tmp_path / "mine", check=unseen, steps=40, **tiny_teacher())
    assert (report.method, report.teacher_photos, report.doubt) == ("net", 5, None)
    assert report.after.box_f1_iou50 > 0.85
    assert abs(report.after.count_error) < 0.12
    assert (report.before.unfamiliar_photos, report.after.unfamiliar_photos) == (3, 0)


def test_a_networks_threshold_comes_from_frames_that_it_did_not_learn(monkeypatch):
    def finder(image, *_):  # it knows its lessons by heart, and is less sure of other frames
        scores = [0.9, 0.5] if image is learnt else [0.2, 0.1]
        return Detections.from_boxes([[0, 0, 9, 9]] * 2, scores, (9, 9)), None

    learnt, new, box = *np.zeros((2, 9, 9, 3), np.uint8), np.array([[0, 0, 9, 9]], np.float32)
    photos = [LabelledPhoto("", new if index % 6 == 2 else learnt, box) for index in range(1200)]
    monkeypatch.setattr(self_teaching, "make_finder", lambda *_: finder)
    assert 0.1 < self_teaching.TeacherLabels(photos, {}, []).threshold(load_bundle()) <= 0.2


def test_a_video_teaches_a_box_filter_model_that_carries_the_teachers_terms(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "row.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (640, 480))
    for seed in range(6):
        writer.write(drawn_photo(seed)[0])
    writer.release()
    result = rowscout(
        "train", tmp_path / "row.avi", "--out", tmp_path / "mine", "--method", "texture", *options()
    )
    assert "Agreement with the teacher, which is not accuracy" in result.stdout
    assert len(load_detector(tmp_path / "mine").detect(drawn_photo(30)[0])) == 4
    manifest = load_bundle(tmp_path / "mine").manifest
    assert (manifest.terms, manifest.accuracy) == ("not cleared for commercial use", [])


@pytest.mark.parametrize("evidence", [self_teaching.SURE_SHARE, self_teaching.AGREEMENT])
def test_without_evidence_the_bundle_stays_marked_and_asks_for_five_frames(
    tmp_path, frames, monkeypatch, evidence
):
    monkeypatch.setitem(
        self_teaching.EVIDENCE, evidence, self_teaching.EVIDENCE[evidence]._replace(least=1.01)
    )
    result = rowscout("train", frames, "--out", tmp_path / "mine", "--method", "cascade", *options())
    assert "Box the bunches in five frames" in result.stderr
    assert load_detector(tmp_path / "mine").detect(drawn_photo(0)[0]).familiar is False
    assert "marked unreliable, because" in (tmp_path / "mine" / "card.md").read_text()


def test_a_few_labelled_photos_among_many_are_used_with_them(tmp_path, few_labelled, monkeypatch):
    monkeypatch.setattr(teacher_head, "TUNING_STEPS", 5)
    report = train(few_labelled, tmp_path / "mine", start_from="blue", **tiny_teacher())
    assert (report.photos, report.teacher_photos) == (9, 8)
    assert train(few_labelled, tmp_path / "mine", start_from="blue", labelled_only=True).photos == 1
    assert train(few_labelled, tmp_path / "mine", method="cascade").photos == 1


def test_boxes_that_the_teacher_cannot_learn_to_match_leave_the_bundle_marked(frames, monkeypatch):
    monkeypatch.setattr(teacher_head, "TUNING_STEPS", 5)
    on_the_ground = np.array([[100, 400, 170, 470]], np.float32)
    boxed = [
        LabelledPhoto("", drawn_photo(seed)[0], on_the_ground + [200 * seed, 0] * 2) for seed in range(2)
    ]
    labels = self_teaching.label_frames(list_frames(frames), boxed, TrainingOptions(**tiny_teacher()))
    doubt = labels.doubt(load_bundle("blue").with_manifest(figures=labels.evidence))
    assert "does not box bunches as your labels do" in doubt


def test_labelled_photos_still_teach_when_the_backbone_cannot_be_had(tmp_path, few_labelled, caplog):
    assert train(few_labelled, tmp_path / "mine", start_from="blue", backbone=tmp_path).photos == 1
    assert "10 photos with no labels are left out" in caplog.text


def test_the_commercial_route_takes_only_cleared_weights_and_the_card_says_so(tmp_path, frames):
    for uncleared in ({}, {"start_from": "scout"}):
        with pytest.raises(RowscoutError, match="not cleared for commercial use"):
            train(frames, tmp_path / "mine", commercial=True, **tiny_teacher(), **uncleared)
    cleared = load_bundle("teacher-open").manifest.sources
    save_bundle(load_bundle(tiny_teacher()["teacher"]).with_manifest(sources=cleared), tmp_path / "open")
    train(
        frames, tmp_path / "mine", commercial=True, steps=2, **tiny_teacher() | {"teacher": tmp_path / "open"}
    )
    card = (tmp_path / "mine" / "card.md").read_text()
    assert "not cleared" not in card
    assert "DINOv2" in card
    assert "Every other source allows commercial use" in card


def test_labels_in_a_layout_that_is_not_read_are_not_passed_over(tmp_path, frames):
    beside = shutil.copytree(frames, tmp_path / "beside")
    (beside / "vine0.xml").write_text("<boxes/>")
    with pytest.raises(RowscoutError, match="images"):
        train(beside, tmp_path / "mine", backbone=tmp_path)


def too_few(frames, monkeypatch):
    for path in sorted(frames.iterdir())[1:4]:
        shutil.copy(frames / "vine0.png", path)


def no_fruit(frames, monkeypatch):
    for seed, path in enumerate(frames.iterdir()):
        cv2.imwrite(str(path), drawn_photo(seed)[0][400:])


def only_doubtful_boxes(frames, monkeypatch):
    def detect(_, image, **__):
        return Detections.from_boxes([[0, 0, 50, 50]] * 4, [0.3] * 4, image.shape[1::-1])

    monkeypatch.setattr(self_teaching.Teacher, "detect", detect)


def interrupt(frames, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(self_teaching.Teacher, "detect", stop)


def fill_disk(frames, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (too_few, "at least 5 frames in colour that show different views, and there are 3"),
        (no_fruit, "Give frames that show fruit"),
        (only_doubtful_boxes, "sure of 0 bunches in 6 frames"),
        (interrupt, "Training was stopped. Nothing was written"),
        (fill_disk, "No space left on device. Free some space"),
    ],
)
def test_a_fault_is_explained_and_leaves_the_old_bundle(
    tmp_path, frames, monkeypatch, caplog, fault, message
):
    words, old = options(), load_bundle("blue")
    save_bundle(old, tmp_path / "mine")
    fault(shutil.copytree(frames, tmp_path / "frames"), monkeypatch)
    result = rowscout("train", tmp_path / "frames", "--out", tmp_path / "mine", "--method", "cascade", *words)
    assert result.exit_code == 1
    assert message in result.stderr + caplog.text
    assert load_bundle(tmp_path / "mine").files == old.files


def test_run_teaches_keeps_the_bundle_and_surveys_with_it(tmp_path, frames, monkeypatch):
    teacher, backbone = tiny_teacher().values()
    load = self_teaching.load_teacher
    monkeypatch.setattr(self_teaching, "load_teacher", lambda _, folder: load(teacher, folder))
    (tmp_path / "images-model").mkdir()
    words = "--camera", frames, "--model", "blue", "--backbone", backbone, "--out", tmp_path
    result = rowscout("run", "--teach", *words)
    assert f"give --model {tmp_path / 'images-model-2'}" in result.stderr
    summary = summarise(next(tmp_path.glob("*.sqlite")))
    assert (summary.model, summary.frames, summary.unfamiliar) == ("images-model-2", 6, False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--teach", "--camera", "picamera"], "needs a recording"),
        (["--teach", "--camera", "FRAMES", "--gps", "missing.nmea"], "missing.nmea"),
        (["--camera", "FRAMES", "--commercial"], "need --teach"),
    ],
)
def test_run_refuses_before_it_teaches(tmp_path, frames, words, message):
    words = [frames if each == "FRAMES" else each for each in words]
    result = rowscout("run", "--backbone", tmp_path, "--out", tmp_path, *words)
    assert message in result.stderr
    assert not any(tmp_path.iterdir())
