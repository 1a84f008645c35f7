from dataclasses import replace

import PIL.Image
import pytest

from edge.batch import detect_photos
from edge.vision import Detections, is_familiar
from ground_station.evaluation import evaluate_folder
from tests.vineyard import SIZE, drawn_photo, write_data


@pytest.mark.parametrize(
    ("novelty", "batch", "familiar"),
    [
        (0.9, [0.9], True),
        (1.1, [1.1], False),
        (1.1, [0.5] * 4 + [1.1], True),  # an odd photo of a known vineyard
        (2.0, [0.5, 2.0], False),  # a photo from elsewhere
        (0.5, [0.5, 2.0], True),
        (0.5, [0.5, 0.9, 0.9, 1.1], False),  # the luckiest photo of a new vineyard
        (None, [None], None),
    ],
)
def test_a_photo_is_judged_with_its_batch(novelty, batch, familiar):
    assert is_familiar(novelty, batch) is familiar


@pytest.mark.parametrize("pictures", [False, True])
def test_every_output_of_a_mostly_new_batch_is_marked(tmp_path, pictures):
    data = write_data(tmp_path / "data", "boxes", range(3))
    lucky = drawn_photo(0)[0]

    def model(image):
        novelty = 0.9 if (image == lucky).all() else 1.2
        return replace(Detections.from_boxes([], [], SIZE), familiar=novelty <= 1, novelty=novelty)

    batch = detect_photos(data / "images", model=model, masks=tmp_path if pictures else None)
    assert [each.unreliable for each in batch.photos] == [True] * 3
    assert evaluate_folder(model, data).unfamiliar_photos == 3
    if pictures:
        with PIL.Image.open(tmp_path / "vine0.png") as mask:
            assert "Warning" in mask.text
