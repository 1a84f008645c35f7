import numpy as np

from ground_station.labels import LabelledPhoto
from ground_station.training.net.crops import Augmentation, CropSource, random_batch
from tests.vineyard import drawn_photo


def test_boxes_and_masks_follow_the_pixels_through_every_change():
    source = CropSource([LabelledPhoto("", *drawn_photo(seed)) for seed in range(2)])
    pixels, boxes, targets = random_batch(
        [source], np.ones(1), 60, Augmentation(224, 0.5, 0.5, 0), np.random.default_rng(0)
    )
    boxed = np.zeros(targets.shape, bool)
    for crop, rows in zip(boxed, np.rint(boxes / 4).astype(int), strict=True):
        for x0, y0, x1, y1 in rows:
            crop[y0:y1, x0:x1] = True
    blue, green, _ = np.moveaxis(pixels[:, 2::4, 2::4].astype(int), -1, 0)
    assert boxed[targets == 1].mean() > 0.95
    assert (targets == 1)[boxed].mean() > 0.5
    assert (blue > 0.8 * green)[targets == 1].mean() > 0.85
