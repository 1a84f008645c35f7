import cv2
import numpy as np
import pytest

from edge.compactness.berries import BERRY
from models.rebuild.compactness.close_ups import KEPT_BERRY_PX, CloseUp
from models.rebuild.compactness.composites import UNMARKED

STALK, STRAY = 98, 99


def tile(rows):
    """A bunch with room for 5 × 5 berries, of which `rows` rows are outlined; a stalk; a mask outside it."""
    numbers, bunch = np.zeros((192, 192), np.uint16), np.zeros((192, 192), np.uint8)
    bunch[40:126, 40:126] = 1
    for at in range(5 * rows):
        cv2.circle(numbers, (49 + at % 5 * 17, 49 + at // 5 * 17), 8, at + 1, cv2.FILLED)
    numbers[124:126, 50:110] = STALK
    cv2.circle(numbers, (140, 80), 8, STRAY, cv2.FILLED)
    return np.full((192, 192, 3), 120, np.uint8), numbers, bunch, bunch


def test_only_round_masks_in_a_bunch_are_berries_and_the_rest_is_unknown():
    _, numbers, *_ = made = tile(5)
    close_up = CloseUp.of_masks(*made)
    assert close_up.berries[:, 2] == pytest.approx(np.ones(25), abs=0.05)
    assert np.nanmean(close_up.berry_px) == pytest.approx(KEPT_BERRY_PX, abs=0.5)
    assert (close_up.allowed[numbers >= STALK] & UNMARKED).all()


def test_a_tile_with_most_berries_missed_teaches_nothing():
    assert CloseUp.of_masks(*tile(2)) is None


@pytest.mark.parametrize("berry_px", [6, 10, 18])
def test_marks_and_sizes_follow_a_crop(berry_px):
    scene, sizes = CloseUp.of_masks(*tile(5)).scene(np.random.default_rng(0), 64, berry_px)
    xs, ys = scene.centres[(np.abs(scene.centres - 31.5) < 30).all(axis=1)].round().astype(int).T
    assert len(xs) > 3 and (scene.allowed[ys, xs] == 1 << BERRY).all()
    assert sizes[ys, xs] == pytest.approx(berry_px, rel=0.05)
