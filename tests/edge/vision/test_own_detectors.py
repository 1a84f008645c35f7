"""Detectors that users bring: YOLO exports, and Python objects."""

import json

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import rowscout
from edge.vision import Detections, load_detector
from firmware_bridge.errors import RowscoutError
from tests.commands import rowscout as command
from tests.vineyard import SIZE, drawn_photo, write_data

FRAME = np.zeros((400, 1280, 3), np.uint8)  # at 640 it is halved, and padded by 220 above
# Corners in the padded picture, score and class.
PROPOSALS = [
    (100, 250, 160, 330, 0.5, 0),
    (300, 240, 380, 340, 0.9, 0),
    (302, 242, 380, 340, 0.8, 0),  # the same bunch
    (500, 250, 560, 330, 0.2, 0),
    (20, 20, 80, 80, 0.6, 0),  # in the padding
]
BOXES = [[600, 40, 760, 240], [200, 60, 320, 220]]


def write_yolo(path, proposals=PROPOSALS, *, end_to_end=False, masks=False, classes=("grape",), **about):
    """A graph with the shapes and metadata of an export, which always gives these proposals."""
    rows = np.array(proposals, np.float32)
    mixes = np.ones((len(rows), 32 * masks), np.float32)
    if end_to_end:
        outputs = [np.hstack([rows, mixes])[None]]
    else:
        by_class = np.eye(len(classes))[rows[:, 5].astype(int)] * rows[:, 4:5]
        cells = [(rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2], by_class, mixes]
        outputs = [np.hstack(cells).T[None]]
    if masks:  # fruit down to row 300 of the padded picture
        outputs.append(np.broadcast_to(np.where(np.arange(160) < 75, 1, -1)[:, None], (1, 32, 160, 160)))
    names = [f"output{index}" for index in range(len(outputs))]
    graph = helper.make_graph(
        [
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(each.astype(np.float32)))
            for name, each in zip(names, outputs, strict=True)
        ],
        "yolo",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 640, 640])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    usual = {"task": "segment" if masks else "detect", "imgsz": [640, 640], "end2end": end_to_end}
    about = usual | {"names": dict(enumerate(classes))} | about
    helper.set_model_props(model, {name: str(value) for name, value in about.items() if value is not None})
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("end_to_end", [False, True])
def test_each_kind_of_export_gives_boxes_and_masks_in_the_frame(tmp_path, end_to_end, masks):
    proposals = PROPOSALS[:2] + PROPOSALS[3:] if end_to_end else PROPOSALS
    found = load_detector(
        write_yolo(tmp_path / "best.onnx", proposals, end_to_end=end_to_end, masks=masks)
    ).detect(FRAME)
    assert found.boxes.tolist() == BOXES
    assert found.familiar is None
    labels = found.full_labels()
    assert (labels[100, 680], labels[100, 260], labels[100, 500]) == (1, 2, 0)
    assert labels[200, 680] == (0 if masks else 1)


def test_of_several_classes_only_the_bunches_count(tmp_path):
    classes = ("grape leaf", "Ripe_Grapes", "unripe bunch", "grapevine")
    proposals = [(*each[:5], number) for each, number in zip(PROPOSALS, (0, 1, 2, 3, 3), strict=True)]
    model = write_yolo(tmp_path / "best.onnx", proposals, classes=classes)
    assert load_detector(model).detect(FRAME).boxes.tolist() == BOXES[:1]


@pytest.mark.parametrize(
    ("about", "message"),
    [
        ({"task": "pose"}, "YOLO pose model"),
        ({"task": None}, "not a YOLO export"),
        ({"names": "{0:"}, "description is damaged"),
        ({"imgsz": [640, 10**6]}, "imgsz"),
        ({"imgsz": [320, 320]}, "does not fit its description"),
        ({"names": {0: "grape", 1: "leaf", 2: "post"}}, "does not fit its description"),
        ({"classes": ("person", "car")}, r"several classes \(person, car\)"),
    ],
)
def test_an_export_that_cannot_be_used_is_explained(tmp_path, about, message):
    with pytest.raises(RowscoutError, match=message):
        load_detector(write_yolo(tmp_path / "best.onnx", **about))


@pytest.mark.parametrize("name", ["best.onnx", "best.pt"])
def test_another_file_is_explained(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK")
    with pytest.raises(RowscoutError, match="yolo export"):
        load_detector(tmp_path / name)


def test_the_commands_take_an_export(tmp_path):
    model, data = write_yolo(tmp_path / "best.onnx"), write_data(tmp_path / "data", "boxes")
    photos = json.loads(command("detect", data / "images", "--model", model, "--json", "-").stdout)
    assert [len(each["bunches"]) for each in photos] == [2, 2]
    assert json.loads(command("evaluate", data, "--model", model, "--json", "-").stdout)["found_count"] == 4
    assert "as its owner allows" in command("models", model).stdout
    assert "cannot train best.onnx" in command("train", data, "--from", model, "--out", tmp_path / "a").stderr


class DarkPatches:
    def detect(self, image):
        dark = cv2.morphologyEx((image[..., 1] < 55).view(np.uint8), cv2.MORPH_CLOSE, np.ones((15, 15)))
        stats = cv2.connectedComponentsWithStats(dark)[2][1:]
        x, y, width, height, area = stats[stats[:, 4] > 400].T
        boxes = np.column_stack([x, y, x + width, y + height])
        return rowscout.Detections.from_boxes(boxes, area / (width * height), image.shape[1::-1])


@pytest.mark.parametrize("own", [DarkPatches(), DarkPatches().detect])
def test_an_object_or_a_function_finds_bunches_that_are_then_measured_and_scored(tmp_path, own):
    data = write_data(tmp_path / "data", "boxes")
    assert rowscout.evaluate_folder(own, data).box_f1_iou50 > 0.85
    photo = rowscout.detect_photos(data / "images", model=own, overlay=tmp_path).photos[0]
    assert not photo.unreliable
    assert all(bunch.berries for bunch in photo.bunches)


def test_an_objects_bunches_are_put_in_order_and_in_the_frames_pixels():
    boxes, labels = np.float32([[0, 0, 1, 1], [1, 0, 2, 1], [2, 0, 3, 1]]), np.uint16([[1, 2, 3, 0]])
    detector = load_detector(lambda _: Detections(boxes, np.float32([0.5, 0.1, 0.9]), labels, (4, 1)))
    found = detector.detect(drawn_photo(0)[0], min_score=0.2)
    assert found.labels.tolist() == [[2, 0, 1, 0]]
    assert (found.boxes[0].tolist(), found.frame_size) == ([320, 0, 480, 480], SIZE)


def test_what_is_no_detector_is_explained():
    with pytest.raises(RowscoutError, match="no detector"):
        load_detector(3)
    with pytest.raises(TypeError, match="from_boxes"):
        load_detector(lambda _: []).detect(FRAME)
    assert len(Detections.from_boxes([], [], SIZE)) == 0


def test_a_box_whose_mask_is_empty_is_dropped(tmp_path):
    model = write_yolo(tmp_path / "best.onnx", [(400, 320, 460, 400, 0.95, 0), *PROPOSALS], masks=True)
    found = load_detector(model).detect(FRAME)
    assert (found.boxes.tolist(), np.unique(found.labels).tolist()) == (BOXES, [0, 1, 2])
