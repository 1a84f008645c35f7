import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.bundles import from_npy
from edge.images import read_photo
from edge.olives import BLACK, TABLE_FILE, classify, find_chart, load_grader
from edge.olives.results import jaen_index
from edge.vision import load_detector
from firmware_bridge.errors import RowscoutError
from models.rebuild.olives.weathering import weathered
from tests.edge.olives.trays import tray


@pytest.fixture(scope="module")
def grader():
    return load_grader()


@pytest.mark.parametrize("scale", [0.6, 1, 4])
def test_touching_fruit_are_counted_and_classed_at_any_distance(grader, scale):
    photo = tray()
    found = grader.grade(cv2.resize(photo.image, None, fx=scale, fy=scale))
    assert len(found.jaen) == pytest.approx(photo.counts.sum(), rel=0.08)
    assert found.jaen.mean() == pytest.approx(jaen_index(photo.counts.tolist()).value, abs=0.15)
    assert found.black_share == pytest.approx(photo.black_share, abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_black_fruit_with_bloom_wrinkles_and_blemishes_get_one_ring_each(grader, seed):
    photo = tray(mix=(0, 0, 0, 0, 1), fruit_px=40, fill=0.7, crate=(200, 200, 200), seed=seed)
    found = grader.grade(weathered(photo.image, photo.owners, 40, 0.9, np.random.default_rng(seed)))
    columns, rows = (found.fruit.centres * 320).astype(int).T
    assert len(set(photo.owners[rows, columns])) >= len(found.jaen) - 1
    assert len(found.jaen) == pytest.approx(photo.counts.sum(), rel=0.1)
    assert min(np.mean(found.jaen == 4), found.black_share) > 0.85


def test_pale_bloom_is_black_skin_and_not_green(grader):
    greys = np.repeat(np.arange(90, 170, 10, dtype=np.uint8)[:, None], 3, axis=1)
    assert (classify(from_npy(grader.bundle.file(TABLE_FILE)), greys)[1] == BLACK).all()


def test_green_olives_are_told_from_leaves(grader):
    photo = tray(mix=(0.5, 0, 0, 0, 0.5), leaves=0.3)
    found = grader.grade(photo.image)
    assert sum(found.counts[:2]) == pytest.approx(photo.counts[0], rel=0.15)
    assert found.black_share == pytest.approx(photo.black_share, abs=0.04)


def test_a_crate_of_leaves_has_no_share(grader):
    found = grader.grade(tray(fill=0, leaves=0.6).image)
    assert (found.counts, found.black_share) == ((0,) * 5, None)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (300, 400)])
def test_blank_pictures_of_any_shape_hold_nothing(grader, shape):
    image = np.full((*shape, 3), 20, np.uint8)
    assert (find_chart(image), len(grader.grade(image).jaen)) == (None, 0)


def test_bundles_of_the_other_crop_are_refused():
    with pytest.raises(RowscoutError, match="not olives"):
        load_grader("blue")
    with pytest.raises(RowscoutError, match="rowscout olives"):
        load_detector("olives")


def test_the_real_bin_is_mostly_green_in_spite_of_its_leaves_and_shadows(grader, shared_data):
    image = read_photo(shared_data / "olives/with-chart/images/IMG_2335.jpg")
    chart = find_chart(image)
    found = grader.grade(image, chart.calibration(), chart.outline)
    assert sum(found.counts[:2]) > 250
    assert max(found.counts[4] / len(found.jaen), found.black_share) < 0.05


@given(st.lists(st.integers(0, 500), min_size=5, max_size=8).filter(sum))
def test_the_index_lies_in_an_interval_that_is_never_empty(counts):
    value, low, high = jaen_index(counts)
    assert 0 <= low <= value <= high <= len(counts) - 1
    assert low < high


def test_the_interval_holds_the_lot_nineteen_times_in_twenty():
    shares = np.array([0.1, 0.2, 0.1, 0.2, 0.4])
    samples = np.random.default_rng(0).multinomial(40, shares, 600).tolist()
    held = [low <= shares @ range(5) <= high for _, low, high in map(jaen_index, samples)]
    assert 0.92 < np.mean(held) < 0.98
