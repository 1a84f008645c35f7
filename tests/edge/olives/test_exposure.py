import numpy as np
import pytest

from edge.images import read_photo
from edge.olives import load_grader
from edge.olives.exposure import Exposure, meter
from models.rebuild.olives.plates import exposure_move, read_plates
from models.rebuild.olives.simulator import CRATES
from testbed.charts import relit
from tests.edge.olives.trays import tray

WHITE, BLACK = (170, 170, 170), (25, 25, 25)


def metered(tray_colour, body=15, highlight=70, stops=0):
    skins = np.full((5, 50, 3), body, np.uint8)
    skins[:, :5] = highlight
    seen = (relit(each, (1, 1, 1), stops) for each in (skins, np.full((1, 9, 3), tray_colour, np.uint8)))
    return meter(next(seen), next(seen)[0]).stops


def test_an_exposure_is_taken_out_in_linear_light():
    image = tray().image
    assert np.array_equal(Exposure(-1)(image), relit(image, (1, 1, 1), 1))


@pytest.mark.parametrize("stops", [-1, 0, 1, 2])  # two stops clip the white tray
@pytest.mark.parametrize("tray_colour", [WHITE, BLACK])
def test_the_light_is_metered_on_a_pale_tray_and_on_a_dark_one(tray_colour, stops):
    assert metered(tray_colour, stops=stops) == pytest.approx(stops, abs=0.2)


def test_matt_fruit_are_metered_by_their_tray():
    assert metered(WHITE, body=30, highlight=40) == pytest.approx(0, abs=0.7)


def test_green_skin_is_not_taken_for_gloss():
    assert metered(BLACK, body=70, highlight=92) == pytest.approx(0, abs=0.3)


def test_bloom_on_a_dark_tray_is_not_taken_for_dim_light():
    assert metered(BLACK, body=110, highlight=110) == pytest.approx(0, abs=0.4)


def test_lifted_shadows_do_not_turn_real_black_fruit_purple(shared_data):
    plate = read_plates(shared_data / "olives")[0][-1]
    image = read_photo(plate.path)
    lifted = image * np.minimum((image.max(axis=2, keepdims=True) + 0.5) / 180, 1) ** -0.28
    jaen = load_grader().grade(lifted.astype(np.uint8)).jaen
    assert np.mean(jaen == 4) == pytest.approx(np.mean(plate.jaen == 4), abs=0.05)


def test_shadows_are_judged_by_black_fruit_alone():
    def gamma(*skins):
        points = np.repeat(np.uint8(skins)[:, None], 50, axis=1)
        points[:, :5] = 72  # gloss
        return meter(points, np.uint8([WHITE])).gamma

    lifted_black, purple = (30, 30, 32), (40, 30, 80)
    assert gamma(lifted_black, purple) > 1.2
    assert gamma(purple) == gamma((10, 10, 11)) == 1
    assert gamma(lifted_black, *[purple] * 50) < 1.1


@pytest.mark.parametrize("crate", [CRATES["yellow"], BLACK])
def test_reddish_black_fruit_keep_their_class_in_any_light(crate):
    photo = tray(mix=(0.1, 0, 0, 0.2, 0.7), crate=crate)
    image = photo.image.copy()
    image[(photo.jaen[photo.owners - 1] == 4) & (photo.owners > 0)] += np.uint8((0, 0, 6))
    grader = load_grader()
    indices = [grader.grade(relit(image, (1, 1, 1), stops)).jaen.mean() for stops in (-1, 0, 1)]
    assert np.ptp(indices) < 0.15


def test_a_stop_hardly_moves_the_index_of_real_plates(shared_data):
    grader, plates = load_grader(), read_plates(shared_data / "olives")[0][::6]
    assert max(exposure_move(grader, plate) for plate in plates) <= 0.15
    dark = read_photo(plates[-1].path)
    assert np.ptp([grader.grade(relit(dark, (1, 1, 1), stops)).counts[4] for stops in (-1, 0, 1)]) <= 1
