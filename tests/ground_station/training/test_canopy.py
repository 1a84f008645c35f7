import cv2
import numpy as np
import pytest

from edge.compactness import load_gauge
from edge.vision import CanopyClasses, box_iou, load_detector, rgb_lab_features
from ground_station.training import fit_logistic, train
from ground_station.training.canopy import export_logistic
from tests.vineyard import drawn_photo, write_data

COLOURS = {
    "gap": (5, 5, 5),
    "grape": (110, 60, 60),
    "leaf": (40, 120, 50),
    "rachis": (90, 190, 170),
    "shoot": (60, 110, 190),
    "trellis": (210, 210, 210),
    "trunk": (50, 65, 90),
}


@pytest.fixture(scope="module")
def seven_classes():
    labels = np.repeat(np.arange(7), 30)
    colours = np.array(list(COLOURS.values()))[labels] + np.random.default_rng(0).normal(0, 5, (210, 3))
    features = rgb_lab_features(np.clip(colours, 0, 255))
    model = fit_logistic(features, labels)
    return model, CanopyClasses(list(COLOURS), export_logistic(model, features))


def test_the_features_are_rgb_and_cielab():
    red = rgb_lab_features(np.array([[0, 0, 255]], np.uint8))[0]
    assert red == pytest.approx([255, 0, 0, 53.2, 80.1, 67.2], abs=0.1)


def test_each_of_the_seven_classes_is_told_by_its_colour(seven_classes):
    assert seven_classes[1](np.array([list(COLOURS.values())], np.uint8)).tolist() == [list(range(7))]


def test_the_table_gives_scikit_learns_labels(seven_classes):
    model, classes = seven_classes
    part = np.random.default_rng(0).integers(0, 256, (400, 800, 3), np.uint8)[:, ::2]
    assert np.mean(classes(part).ravel() == model.predict(rgb_lab_features(part.reshape(-1, 3)))) > 0.9999


def test_two_clicked_classes_make_a_detector_that_turns_down_a_grape_coloured_patch(tmp_path):
    train(write_data(tmp_path / "data", "points", clicks=60), tmp_path / "canopy", method="canopy")
    image, boxes, mask = drawn_photo(7)
    cv2.ellipse(image, (320, 450), (70, 22), 0, 0, 360, np.median(image[mask > 0], axis=0).tolist(), -1)
    found = load_detector(tmp_path / "canopy").detect(image)
    assert len(found) == 4 and box_iou(boxes, found.boxes).max(axis=1).min() > 0.7
    gauge = load_gauge(tmp_path / "canopy")
    assert gauge.rating(gauge.measure(found.view(image, 0)))[0] > 5
