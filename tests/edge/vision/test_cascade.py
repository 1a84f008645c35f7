import numpy as np
import pytest

from edge.bundles import CascadeRecipe
from edge.vision import OPPONENT_CHANNELS, contrast_features, hsv_features
from edge.vision.cascade import Cascade, scaled


@pytest.mark.parametrize(
    ("grapes", "expected"),
    [("blue", (55 / 255, (105 - 55) / 55)), ("yellow", (105 / 255, (155 - 105) / 105))],
)
def test_luminance_and_weber_contrast_follow_the_paper(grapes, expected):
    pixel = np.array([[200, 100, 150]], np.uint8)  # yellow 55, magenta 155, cyan 105
    assert contrast_features(pixel[:, OPPONENT_CHANNELS[grapes]])[0] == pytest.approx(expected)


def test_contrast_is_finite_for_every_pair_of_bytes():
    pairs = np.indices((256, 256), np.uint8).reshape(2, -1).T
    assert np.abs(contrast_features(pairs)).max() <= 3


def test_reds_on_either_side_of_the_wrap_are_close():
    orange_red, purple_red, cyan = hsv_features(np.array([[0, 8, 200], [8, 0, 200], [200, 200, 0]], np.uint8))
    assert np.linalg.norm(orange_red - purple_red) < 0.1
    assert np.linalg.norm(orange_red - cyan) > 1.9


def test_kernels_scale_with_the_frame():
    assert [scaled(15, side) for side in (3264, 1088, 100)] == [15, 5, 1]


def test_the_second_stage_sees_only_survivors_and_specks_are_opened_away():
    image = np.full((320, 384, 3), (20, 200, 20), np.uint8)
    image[100:160, 100:140] = image[300, 300] = (250, 40, 40)
    cascade = Cascade(CascadeRecipe("blue"), lambda rows: 0.8 - rows[:, 0], lambda rows: np.ones(len(rows)))
    survivors, margins = cascade.stages(image)
    assert survivors[300, 300]
    assert (margins[102:158, 102:138] > 0).all()
    assert (margins > 0).sum() == (margins[98:162, 98:142] > 0).sum()
