import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from edge.bundles import load_bundle, shipped_bundles
from edge.vision import box_iou, load_detector, working_long_side
from edge.vision.runtime import choose_providers
from firmware_bridge.errors import RowscoutError
from ground_station.evaluation import evaluate_folder
from models.rebuild.grape_sets import grape_photos
from tests.vineyard import SIZE, drawn_photo

DETECTORS = ["blue", "yellow", "scout", "scout-open"]


@pytest.mark.parametrize("model", DETECTORS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (333, 517), (1280, 720)])
def test_noise_of_any_shape_is_an_unfamiliar_scene(model, shape):
    image = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    found = load_detector(model).detect(image, min_score=0.01)
    assert found.full_labels().shape == shape
    assert found.familiar is False


@pytest.mark.parametrize("model", DETECTORS)
@pytest.mark.parametrize("edge", range(4))
def test_a_bunch_that_the_frame_cuts_gets_a_box_that_stops_at_its_edge(model, edge):
    look = {"colour": "green", "leaf": (20, 60, 30)} if model == "yellow" else {"leaf": (15, 25, 20)}
    image, boxes, _ = drawn_photo(0, **look)
    frame = np.array([0, 0, *SIZE])
    frame[edge] = (0.75 * boxes[:, edge] + 0.25 * boxes[:, edge - 2])[
        np.argsort(boxes[:, edge])[1 + edge // 2]
    ]
    image = image[frame[1] : frame[3], frame[0] : frame[2]]
    found = load_detector(model).detect(image, min_score=0.01)
    margins = np.hstack([found.boxes[:, :2], image.shape[1::-1] - found.boxes[:, 2:]])
    assert margins[:, edge].min() < 4
    assert margins.min() >= -0.01


@pytest.mark.parametrize("image", [np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), None])
def test_a_frame_of_the_wrong_kind_is_explained(image):
    with pytest.raises(RowscoutError, match="BGR"):
        load_detector("blue").detect(image)


@pytest.mark.parametrize(
    ("frame_px", "bunch_px", "expected"),
    [
        (1280, 60, 640),
        (1632, 48, 1088),
        (4000, 1000, 320),
        (1280, 12, 1280),
        (320, 30, 640),
        (8000, 20, 1920),
    ],
)
def test_the_working_size_follows_the_bunch_size(frame_px, bunch_px, expected):
    assert working_long_side(frame_px, bunch_px) == pytest.approx(expected)


def test_a_gpu_is_used_where_there_is_one_and_the_cloud_never():
    available = ["AzureExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    assert choose_providers(available) == available[1:]


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: next(folder.glob("*.onnx")).write_bytes(b"x"), "does not match its checksum"),
        (lambda folder: next(folder.glob("*.onnx")).unlink(), "onnx is missing"),
        (lambda folder: (folder / "manifest.json").write_text('{"format_'), "damaged: manifest.json"),
        (lambda folder: (folder / "manifest.json").unlink(), "manifest.json is missing"),
        (lambda folder: edit_manifest(folder, threshold=7), "threshold"),
        (lambda folder: edit_manifest(folder, checksums={}), "does not list"),
        (lambda folder: edit_manifest(folder, format_version=2), "Upgrade Rowscout"),
        (shutil.rmtree, "There is no model"),
    ],
)
def test_a_damaged_bundle_is_explained(tmp_path, damage, message):
    folder = shutil.copytree(shipped_bundles()["blue"], tmp_path / "mine")
    damage(folder)
    with pytest.raises(RowscoutError, match=message):
        load_detector(folder)


def test_one_shipped_detector_is_free_for_commercial_use_and_the_default_says_that_it_is_not():
    assert load_bundle("scout-open").manifest.terms == "commercial use allowed"
    assert load_bundle().manifest.terms == "not cleared for commercial use"


def test_detecting_needs_no_extra_and_turns_telemetry_off(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    script = (
        "import os, sys, numpy, rowscout; rowscout.load_detector().detect(numpy.zeros((9, 9, 3), 'u1'));"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], {'sklearn', 'torch', 'onnx', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 set()\n"


@pytest.mark.parametrize("model", ["blue", "scout"])
def test_the_card_states_what_the_bundle_does_on_real_night_photos(shared_data, model):
    detector = load_detector(model)
    scores = evaluate_folder(detector, shared_data / "grapes/night/test")
    stated = next(each for each in detector.bundle.manifest.accuracy if each.photos == "night")
    assert scores.ap50 == pytest.approx(stated.ap50, abs=0.01)
    assert scores.box_f1_iou30 >= 0.6
    assert scores.unfamiliar_photos <= 1


def test_the_default_finds_close_ups_and_nothing_on_bare_vines(shared_data):
    detector, grapes = load_detector(), shared_data / "grapes"
    close_ups = grape_photos("close-ups", "test", grapes)
    assert (
        np.mean(
            [
                box_iou(each.boxes, detector.detect(each.image).boxes).max(initial=0) >= 0.5
                for each in close_ups
            ]
        )
        > 0.6
    )
    assert sum(len(detector.detect(each.image)) for each in grape_photos("no-fruit", "test", grapes)) <= 2
