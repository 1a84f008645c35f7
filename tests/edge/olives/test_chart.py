import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.images import read_photo
from edge.olives import find_chart
from edge.olives.chart_grid import PATCH_CENTRES, REFERENCE, grids_by_opencv, project, square_groups
from edge.olives.colour_correction import fit_colour_correction
from testbed.charts import CASTS, delta_e_2000, left_out_error, relit
from tests.edge.olives.trays import CHART_AT, charted, tray

SKINS = np.array([(12, 10, 11), (24, 18, 45), (52, 40, 108), (60, 160, 150)], np.uint8)


@settings(max_examples=20)
@given(st.floats(0, 360), st.sampled_from(list(CASTS.values())), st.floats(-1, 0))
def test_the_chart_is_found_at_any_turn_and_gives_true_colours_back(turn_deg, gains, stops):
    chart = find_chart(relit(charted(tray().image, turn_deg), gains, stops))
    assert chart.centres.mean(axis=0) * (520, 320) == pytest.approx(CHART_AT, abs=2)
    assert chart.calibration()(relit(SKINS[None], gains, stops))[0] == pytest.approx(SKINS.astype(int), abs=6)


def test_opencv_proposes_the_same_patches():
    image = charted(tray().image, 90)
    (grid,) = grids_by_opencv(image, square_groups(image)[0])
    assert project(PATCH_CENTRES, grid) == pytest.approx(find_chart(image).centres * (520, 320), abs=5)


def test_a_true_camera_is_left_alone_down_to_black():
    assert fit_colour_correction(REFERENCE, REFERENCE)(SKINS) == pytest.approx(SKINS.astype(int), abs=1)


def test_a_camera_that_crushes_black_keeps_all_its_greys():
    crushed = np.clip((REFERENCE - 48) * 1.1, 0, 255)
    assert find_chart(charted(tray().image, colours=crushed)).good[18:].all()


def test_hidden_and_glaring_patches_are_left_out():
    colours = REFERENCE.copy()
    colours[1], colours[12], colours[23] = (45, 80, 62), (255, 255, 255), (190, 190, 190)
    chart = find_chart(charted(tray().image, colours=colours))
    assert np.flatnonzero(~chart.good).tolist() == [1, 12, 23]
    assert chart.calibration()(SKINS) == pytest.approx(SKINS.astype(int), abs=3)


@pytest.mark.parametrize("seed", range(8))
def test_other_grids_of_colours_are_refused(seed):
    assert (
        find_chart(charted(tray().image, colours=np.random.default_rng(seed).permutation(REFERENCE))) is None
    )


def test_delta_e_matches_sharmas_test_pairs():
    first, second = [(50, 2.6772, -79.7751), (50, 2.5, 0)], [(50, 0, -82.7485), (73, 25, -18)]
    assert delta_e_2000(first, second) == pytest.approx([2.0425, 27.1492], abs=1e-3)


def test_real_light_box_photos_calibrate(shared_data):
    charts = [find_chart(read_photo(path)) for path in shared_data.glob("charts/lightbox/*")]
    assert np.mean([left_out_error(chart, fit_colour_correction) for chart in charts]) < 4
