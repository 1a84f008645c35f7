import numpy as np
import pytest

from ground_station.evaluation import Confusion, Ranking

TRUTH = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]])


def test_average_precision_of_a_known_ranking():
    found = np.array([TRUTH[0], TRUTH[0], [70, 0, 80, 10], TRUTH[1]])  # right, repeated, wrong, right
    ranking = Ranking([(found, np.array([0.9, 0.8, 0.7, 0.6]), TRUTH)], 0.5)
    assert ranking.average_precision() == pytest.approx((1 + 2 / 4) / 3)
    assert ranking.f1(0.85) == pytest.approx(2 / 4)
    assert ranking.f1(0) == pytest.approx(4 / 7)


def test_the_overlap_limit_decides_a_match():
    photos = [(TRUTH + np.array([4, 0, 4, 0]), np.ones(3), TRUTH)]  # IoU 6/14
    assert (Ranking(photos, 0.3).f1(0), Ranking(photos, 0.5).f1(0)) == (1, 0)


def test_pixel_scores():
    scores = Confusion.of(np.array([1, 1, 1, 0, 0, 0, 0, 0], bool), np.array([1, 1, 0, 1, 1, 0, 0, 0], bool))
    measured = scores.accuracy, scores.sensitivity, scores.specificity, scores.f1, scores.iou
    assert measured == pytest.approx((5 / 8, 2 / 4, 3 / 4, 4 / 7, 2 / 5))


def test_nothing_to_measure_is_not_a_score():
    assert Confusion().f1 is None
    assert Ranking([], 0.5).average_precision() is None
