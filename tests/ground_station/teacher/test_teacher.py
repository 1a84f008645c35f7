import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.bundles import load_bundle
from edge.images import read_photo
from edge.vision import box_iou, box_sizes, load_detector
from firmware_bridge.errors import RowscoutError
from ground_station.evaluation import Confusion, Ranking
from ground_station.labels import Photos, read_folder
from tests.tiny_teacher import tiny_teacher
from tests.vineyard import drawn_photo

from ground_station.teacher import BUNCH_PX, BackboneError, load_teacher  # isort: skip
from ground_station.teacher.backbone import TILE_PATCHES, _tiles  # isort: skip


@pytest.fixture(scope="module")
def teacher():
    return load_teacher(*tiny_teacher().values())


@given(st.integers(1, 200))
def test_tiles_supply_every_patch_once_and_from_its_own_place(patches):
    places, stitched = np.arange(patches), []
    for span in _tiles(patches):
        tile = np.repeat(places, 16)[span.pixels][::16]
        assert len(tile) <= TILE_PATCHES
        assert tile[span.inner].tolist() == places[span.kept].tolist()
        stitched += places[span.kept].tolist()
    assert stitched == places.tolist()


@pytest.mark.parametrize("margin", [0, 400])
def test_it_finds_its_scale_and_gives_boxes_and_masks(teacher, margin):
    image, boxes, mask = drawn_photo(1)
    image = cv2.copyMakeBorder(image, 0, 0, 0, margin, cv2.BORDER_CONSTANT, value=(50, 130, 70))
    seen_px = np.median(box_sizes(boxes)) * teacher.working_size([image]) / max(image.shape)
    assert seen_px == pytest.approx(BUNCH_PX, rel=0.3)
    found = teacher.detect(image)
    assert len(found) == 4
    assert box_iou(boxes, found.boxes).max(axis=1).min() > 0.5
    assert Confusion.of(found.full_labels()[:, : mask.shape[1]] > 0, mask > 0).f1 > 0.75


@pytest.mark.parametrize("shape", [(1, 1), (3, 500)])
def test_a_frame_of_any_shape_is_looked_at(teacher, shape):
    assert teacher.detect(np.full((*shape, 3), (50, 130, 70), np.uint8)).full_labels().shape == shape


def test_a_teacher_and_a_detector_are_not_taken_for_each_other():
    with pytest.raises(RowscoutError, match="too slow to survey"):
        load_detector("teacher")
    with pytest.raises(RowscoutError, match="not a teacher"):
        load_teacher("scout")


def test_one_shipped_teacher_is_free_for_commercial_use():
    assert load_bundle("teacher-open").manifest.terms == "commercial use allowed"
    assert load_bundle("teacher").manifest.terms == "not cleared for commercial use"


def test_the_shipped_teacher_finds_real_bunches_and_none_in_autumn(shared_data):
    try:
        teacher = load_teacher()
    except BackboneError as error:
        pytest.skip(str(error))
    photos = Photos(read_folder(shared_data / "grapes/table-grapes/test")[::6])
    results = [(teacher.detect(photo.image, long_side=560), photo.boxes) for photo in photos]
    assert Ranking([(found.boxes, found.scores, truth) for found, truth in results], 0.5).f1(0) > 0.6
    bare = max((shared_data / "grapes/no-fruit/images").iterdir())
    assert len(teacher.detect(read_photo(bare))) == 0
