from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.capture import judge, place_survey
from edge.images import list_photos, read_photo
from ground_station.simulator import Scenario, Simulation
from testbed.spoiling import FAULTS
from tests.edge.capture.rig import Row, capture, covered_m, events, hanging, places, query, steady


@pytest.fixture(scope="module")
def simulated():
    return next(Simulation(Scenario(length_m=1)).frames()).image


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_caught(simulated, fault):
    spoil, verdicts = FAULTS[fault]
    assert judge(simulated).blind is None
    assert judge(spoil(simulated)).blind in verdicts


def test_real_night_frames_pass_and_their_faults_do_not(shared_data):
    images = [read_photo(path) for path in list_photos(shared_data / "grapes" / "night-row")[::4]]
    assert sum(judge(image).blind is not None for image in images) < 0.02 * len(images)
    for spoil, verdicts in FAULTS.values():
        assert {judge(spoil(image)).blind for image in images[::30]} <= verdicts


def test_sharpness_falls_as_focus_is_lost(simulated):
    scores = [judge(cv2.GaussianBlur(simulated, (0, 0), sigma)).sharpness for sigma in (1, 3, 6, 12)]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3), (17, 17)])
@pytest.mark.parametrize(("level", "verdict"), [(0, "dark"), (128, "covered"), (255, "burnt_out")])
def test_a_plain_picture_of_any_size_is_blind(shape, level, verdict):
    assert judge(np.full((*shape, 3), level, np.uint8)).blind == verdict


class Unlit(Row):
    dark = range(35, 85)

    def _frames(self):
        for frame in super()._frames():
            yield replace(frame, pixels=frame.image // 20) if frame.index in self.dark else frame


def test_ground_passed_in_the_dark_is_not_surveyed_even_when_placed_again(tmp_path, caplog):
    loop, problems = capture(tmp_path, Unlit(steady(121), bunches=9), every_frame=True), set()
    loop.watch = lambda progress: problems.update(progress.problems)
    path = next(loop.surveys()).path
    assert query(path, "SELECT blind, count(*) FROM frames GROUP BY 1") == [(None, 71), ("dark", 50)]
    assert (places(path), covered_m(path)) == (hanging(2, 3, 4, 8, 9, 10), [(-1, 4.4), (7.5, 13)])
    assert events(path, "kind, detail, distance_m") == [
        ("ground_missed", "dark", pytest.approx(3.1, abs=0.02))
    ]
    assert "camera dark" in problems and caplog.text.count("Check the lamp") == 1
    assert covered_m(place_survey(path).path) == [(-1, 4.4), (7.5, 13)]


def test_a_flicker_loses_no_bunch_and_counts_none_twice(tmp_path):
    row = Unlit(steady())
    row.dark = {12, 20, 21, 22, 33, 40, 41, 42, 43, 44}
    path = next(capture(tmp_path, row).surveys()).path
    assert (places(path), covered_m(path), events(path)) == (hanging(2, 3, 4, 5), [(-1, 8)], [])


def test_a_survey_with_no_light_at_all_covers_nothing(tmp_path):
    row = Unlit(steady())
    row.dark = range(71)
    path = next(capture(tmp_path, row).surveys()).path
    assert (places(path), covered_m(path), events(path, "distance_m")) == ([], [], [(7.0,)])
