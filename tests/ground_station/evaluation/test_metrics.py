import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ground_station.evaluation import Confusion, Ranking

TRUTH = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]])


def test_average_precision_of_a_known_ranking():
    found = np.array([TRUTH[0], TRUTH[0], [70, 0, 80, 10], TRUTH[1]])  # right, repeated, wrong, right
    ranking = Ranking([(found, np.array([0.9, 0.8, 0.7, 0.6]), TRUTH)], 0.5)
    assert ranking.average_precision() == pytest.approx((1 + 2 / 4) / 3)
    assert ranking.f1(0.85) == pytest.approx(2 / 4)
    assert ranking.f1(0) == pytest.approx(4 / 7)


def coco_set(boxes_and_scores):
    rows = [
        {"image_id": photo, "category_id": 1, "bbox": [x0, y0, x1 - x0, y1 - y0], "score": score}
        for photo, (boxes, scores) in enumerate(boxes_and_scores)
        for (x0, y0, x1, y1), score in zip(boxes.tolist(), scores, strict=True)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": photo} for photo in range(len(boxes_and_scores))],
        "categories": [{"id": 1}],
        "annotations": [row | {"id": at, "area": 1, "iscrowd": 0} for at, row in enumerate(rows, 1)],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(5))
def test_ap50_agrees_with_pycocotools(seed):
    rng, photos = np.random.default_rng(seed), []
    for count in rng.integers(0, 12, 15):
        corners = rng.uniform(0, 120, (count, 2))  # crowded, so that a box can match several
        truth = np.hstack([corners, corners + rng.uniform(30, 60, (count, 2))])
        found = np.vstack([rng.choice(truth, 2 * count), [[0, 0, 40, 40]]])  # with repeats and misses
        found += rng.normal(0, 5, found.shape)
        photos.append((found, np.sort(rng.random(len(found)))[::-1], truth))
    labelled = coco_set([(truth, np.ones(len(truth))) for *_, truth in photos])
    coco = COCOeval(labelled, coco_set([photo[:2] for photo in photos]), "bbox")
    # COCO samples the curve at 101 recalls. Sampled in the middle of each step of recall, it gives the area.
    steps = len(labelled.anns)
    coco.params.iouThrs, coco.params.recThrs = np.array([0.5]), (np.arange(steps) + 0.5) / steps
    coco.evaluate()
    coco.accumulate()
    expected = coco.eval["precision"][0, :, 0, 0, -1].mean()
    assert 0.2 < expected < 0.9
    assert Ranking(photos, 0.5).average_precision() == pytest.approx(expected)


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
