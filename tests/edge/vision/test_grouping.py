import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.bundles import Grouping
from edge.vision import box_iou, group_pixels, label_boxes


def bunches_of(*ellipses):
    margins = np.full((300, 400), -1, np.float32)
    for centre, axes in ellipses:
        cv2.ellipse(margins, centre, axes, 0, 0, 360, 1.0, -1)
    return group_pixels(margins, Grouping(bunch_share=0.12), (800, 600), 0.2)


def test_touching_bunches_are_split():
    found = bunches_of(((100, 100), (20, 32)), ((135, 105), (20, 32)))
    truth = np.array([[160, 136, 240, 264], [230, 146, 310, 274]])
    assert len(found) == 2
    assert box_iou(found.boxes, truth).max(axis=0).min() > 0.85


def test_a_bunch_far_larger_than_usual_stays_whole_and_a_speck_is_dropped():
    assert len(bunches_of(((200, 150), (70, 120)), ((20, 20), (2, 2)))) == 1


@given(st.integers(0, 10_000), st.integers(1, 90), st.integers(1, 90), st.floats(0, 0.3))
def test_boxes_scores_and_masks_agree(seed, width, height, gap):
    noise = np.random.default_rng(seed).normal(size=(6, 6)).astype(np.float32)
    found = group_pixels(cv2.resize(noise, (width, height)), Grouping(0, 0.1, 0.5, gap), (width, height), 0)
    numbers, boxes = label_boxes(found.labels)
    assert numbers.tolist() == list(range(1, len(found) + 1))
    assert np.array_equal(boxes, found.boxes)
    assert found.scores.tolist() == sorted(found.scores.tolist(), reverse=True)
