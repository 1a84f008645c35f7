from pathlib import Path

import pytest

from edge.vision import box_iou, load_detector
from tests.vineyard import drawn_photo

# Taught by release 0.1 on drawn photos. Never write them again: every later release must open them.
FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.mark.parametrize("method", ["cascade", "texture", "canopy", "net"])
def test_a_format_1_bundle_opens_and_finds_the_bunches(method):
    detector, (image, boxes, _) = load_detector(FORMAT_1 / method), drawn_photo(7)
    found = detector.detect(image)
    assert (detector.bundle.manifest.method, len(found)) == (method, 4)
    assert box_iou(boxes, found.boxes).max(axis=1).min() > 0.5
