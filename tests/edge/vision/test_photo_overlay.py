import numpy as np
import pytest

from edge.vision import Detections, draw_overlay


def caption(top, familiar):
    """The black patch that a bunch's caption is written on."""
    image = np.full((720, 1280, 3), 128, np.uint8)
    boxes, labels = np.array([(600, top, 800, 500)], np.float32), np.zeros((72, 128), np.uint16)
    found = Detections(boxes, np.ones(1, np.float32), labels, (1280, 720), familiar)
    drawn = draw_overlay(image, found, ["#1 4.6"])
    rows, columns = np.nonzero((drawn == 0).all(axis=2))
    return drawn[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


@pytest.mark.parametrize("top", [0, 30, 55])
def test_the_unreliable_banner_hides_no_bunch_s_number(top):
    assert np.array_equal(caption(top, familiar=False), caption(300, familiar=True))
