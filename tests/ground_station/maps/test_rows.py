import math
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.capture import Capture
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from ground_station.demo import true_config
from ground_station.maps import MapOptions, Use, make_maps
from ground_station.maps.rows.lines import Line
from ground_station.simulator import (
    ORDINARY,
    RTK,
    Leg,
    Outing,
    Receiver,
    Scenario,
    Simulation,
    both_sides,
    one_side,
)
from testbed.map_truth import pass_outcomes, row_count_errors
from testbed.placing import PerfectRig
from tests.ground_station.maps.surveys import SMALL, surveyed, told

ROWS = range(SMALL.rows)
WEAVING = replace(RTK, drift_m=0.2, drift_periods_s=(8, 30))
FLOAT = Receiver(rate_hz=5, drift_m=0.5, lag_s=0.1, quality="rtk_float")
DRIVES = {
    "one side": ({}, 1, 1),
    "both sides": ({"legs": both_sides(ROWS)}, 2, 2),
    "both sides, weaving": ({"legs": both_sides(ROWS), "receiver": WEAVING}, 2, 2),
    "both sides, RTK float": ({"legs": both_sides(ROWS), "receiver": FLOAT}, 2, 2),
    "both sides, slowly": ({"legs": both_sides(ROWS), "speed_mps": 0.4}, 2, 2),
    "both sides, fast": ({"legs": both_sides(ROWS), "speed_mps": 3.0}, 2, 2),
    "twice": ({"legs": one_side([*ROWS, *ROWS])}, 2, 1),
    "straight down": ({"swath_m": 3.0, "speed_mps": 4.0}, 1, 1),
}


@pytest.mark.parametrize("rows_given", [False, True])
@pytest.mark.parametrize("radius_m", [math.inf, 35])
@pytest.mark.parametrize("drive", DRIVES)
def test_every_row_keeps_its_count(tmp_path, drive, radius_m, rows_given):
    outing, passes, sides = DRIVES[drive]
    block = replace(SMALL, radius_m=radius_m)
    files = (block.write_rows(tmp_path / "rows.geojson"),) * rows_given
    maps = make_maps(surveyed(tmp_path, block, **outing), MapOptions(blocks=files))
    assert list(maps.rows.name) == ["1", "2", "3", "4"]
    assert np.abs(row_count_errors(maps, block)).max() < 0.03
    assert (set(maps.rows.passes), set(maps.rows.sides)) == ({passes}, {sides})
    assert not maps.rows.uncertain.any()
    assert (maps.bunches.use == Use.COUNTED).sum() == pytest.approx(len(block.fruit.row), rel=0.03)
    assert maps.bunches.weight.sum() == pytest.approx(maps.blocks[0].bunches)
    assert maps.blocks[0].row_spacing_m == pytest.approx(2.5, abs=0.15)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    heading_deg=st.floats(0, 360),
    lat=st.floats(-55, 60),
    lon=st.sampled_from([179.9999, -179.9999, 0.0, 6.0, -121.0]),
    rows=st.integers(1, 3),
    spacing_m=st.floats(1.8, 4),
)
def test_rows_are_found_at_any_bearing_and_place(tmp_path_factory, heading_deg, lat, lon, rows, spacing_m):
    block = replace(SMALL, heading_deg=heading_deg, lat=lat, lon=lon, rows=rows, row_spacing_m=spacing_m)
    maps = make_maps(surveyed(tmp_path_factory.mktemp("any"), block, legs=both_sides(range(rows))))
    assert len(maps.rows.name) == rows
    assert np.abs(row_count_errors(maps, block)).max() < 0.01
    assert maps.blocks[0].outline.is_valid and maps.blocks[0].outline.length < 0.01


@settings(max_examples=30, deadline=None, derandomize=True)
@given(radius_m=st.floats(20, 500), along_m=st.floats(-5, 45), left_m=st.floats(-2, 2))
def test_a_place_beside_a_bend_is_located_where_it_was_put(radius_m, along_m, left_m):
    line = Line(radius_m * np.exp(1j * np.linspace(0, 40, 21) / radius_m))
    assert line.locate(line.at(along_m, left_m)) == pytest.approx((along_m, left_m), abs=0.11)


def test_two_cameras_see_the_inner_rows_from_both_sides(tmp_path):
    maps = make_maps(surveyed(tmp_path, two_cameras=True, legs=(Leg(1, True), Leg(1, False), Leg(3, True))))
    assert np.abs(row_count_errors(maps, SMALL)).max() < 0.01
    assert list(maps.rows.sides) == [1, 2, 2, 1]


def test_each_side_has_an_equal_say_however_often_it_is_passed(tmp_path):
    block = replace(SMALL, rows=1)
    thin = [surveyed(tmp_path, block, legs=[Leg(0, True)], visible=0.3, seed=seed) for seed in (1, 2, 3)]
    full = surveyed(tmp_path, block, legs=[Leg(0, False)])
    maps = make_maps([*thin, full, full])
    assert maps.rows.bunches[0] == pytest.approx(0.65 * len(block.fruit.row), rel=0.06)
    assert (maps.rows.passes[0], len(maps.surveys)) == (4, 4)


@pytest.mark.parametrize("thickness_m", [-0.6, 1.1])
def test_sides_placed_on_the_canopys_faces_are_one_row(tmp_path, thickness_m):
    block = replace(SMALL, heading_deg=0, rows=3)
    east = replace(block, lon=block.lon + thickness_m / 87_200)
    surveys = [
        surveyed(tmp_path, each, legs=[Leg(row, forward)])
        for row in range(3)
        for each, forward in ((block, True), (east, False))
    ]
    maps = make_maps(surveys)
    assert list(maps.rows.sides) == [2, 2, 2]
    assert maps.blocks[0].bunches == pytest.approx(len(block.fruit.row), rel=0.01)


def test_a_drive_along_the_headland_makes_no_row(tmp_path):
    block = replace(SMALL, rows=8, heading_deg=0)
    ends = replace(block, rows=1, length_m=18, heading_deg=90, pattern="uniform", bunches_per_m=(1.2,))
    maps = make_maps([surveyed(tmp_path, block), surveyed(tmp_path, ends)])
    assert [each.rows for each in maps.blocks] == [8]
    assert maps.blocks[0].bunches == pytest.approx(len(block.fruit.row), rel=0.01)


def test_a_barren_row_between_two_others_is_a_gap(tmp_path):
    maps = make_maps(surveyed(tmp_path, replace(SMALL, gaps=((1, 0, 40),))))
    assert maps.rows.bunches[1] == 0
    assert maps.rows.gap_m[1] == pytest.approx(38, abs=2.5)


def test_rows_are_found_under_a_flight_across_them(tmp_path):
    """The survey flies along its block, and its bunches are moved on to lines that cross it at 2.5 m."""
    block = replace(SMALL, pattern="uniform", bunches_per_m=(12.0,), row_spacing_m=5.0)
    path, rng = surveyed(tmp_path, block, swath_m=6.0, speed_mps=3.0), np.random.default_rng(1)
    with closing(sqlite3.connect(path)) as database, database:
        ids, lon, lat = np.array(database.execute("SELECT id, lon, lat FROM bunches").fetchall()).T
        along_m, across_m = block.along_across(lon, lat)
        along_m = (along_m.clip(0, 39.9) // 2.5 + 0.5) * 2.5 + rng.normal(0, 0.1, len(ids))
        across_m += rng.uniform(-2.5, 2.5, len(ids))
        moved = np.column_stack([block.lon_lat(block.plane_m(along_m, across_m)), ids])
        database.executemany("UPDATE bunches SET lon = ?, lat = ? WHERE id = ?", moved.tolist())
    (found,) = make_maps(path).blocks
    assert (found.rows, found.row_spacing_m) == (16, pytest.approx(2.5, abs=0.05))
    assert found.bunches_per_m == pytest.approx(6, rel=0.2)


def test_blocks_far_apart_get_their_own_grids(tmp_path):
    places = {"Home": (38.53, -121.79), "Next door": (38.54, -121.79), "Abroad": (-34.5, 138.9)}
    for name, (lat, lon) in places.items():
        surveyed(tmp_path, replace(SMALL, name=name, lat=lat, lon=lon))
    maps = make_maps(tmp_path)
    assert {block.name: block.grid.epsg for block in maps.blocks} == {
        "Abroad": 32754,
        "Home": 32610,
        "Next door": 32610,
    }
    for block in maps.blocks:
        assert block.bunches == len(SMALL.fruit.row)
        assert block.outline.centroid.coords[0][::-1] == pytest.approx(places[block.name], abs=0.001)


def test_blocks_that_share_a_name_or_have_none_are_told_apart(tmp_path):
    for number, name in enumerate(["A", "A", "", ""]):
        surveyed(tmp_path, replace(SMALL, name=name, rows=2, lon=number / 100))
    assert [block.name for block in make_maps(tmp_path).blocks] == ["A", "A (2)", "Block 1", "Block 2"]


@pytest.mark.parametrize("rows_given", [False, True])
@pytest.mark.parametrize("memory_s", [None, 60])
def test_a_drifting_pass_is_on_its_row_or_marked(tmp_path, rows_given, memory_s):
    outcomes = Counter()
    for seed in range(1000, 1005):
        block = replace(SMALL, seed=seed, rows=6, heading_deg=seed * 70)
        outing = Outing(legs=both_sides(range(6)), receiver=replace(ORDINARY, drift_memory_s=memory_s), fps=2)
        files = (block.write_rows(tmp_path / "rows.geojson"),) * rows_given
        maps = make_maps(surveyed(tmp_path, block, **vars(outing)), MapOptions(blocks=files))
        outcomes += pass_outcomes(maps, block, outing)
        assert told(maps, "uncertain") == maps.passes.uncertain.any()
    assert outcomes["wrong"] == 0 and outcomes["lost"] == 0
    assert memory_s or outcomes["right"] >= 20


def test_a_second_drifting_survey_of_a_block_does_not_add_to_it(tmp_path):
    block = replace(SMALL, rows=6)
    maps = make_maps([surveyed(tmp_path, block, receiver=ORDINARY, seed=seed) for seed in (1000, 1001)])
    assert maps.blocks[0].bunches == pytest.approx(len(block.fruit.row), rel=0.05)
    assert maps.passes.uncertain.sum() >= 6


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(length_m=5, stop=True, reverse=True, fps=6),
        Scenario(length_m=5, receiver=ORDINARY, fps=6),
        Scenario(length_m=6, rig="drone-oblique", speed_mps=4, fps=12),
        Scenario(length_m=6, rig="drone-down", speed_mps=4, fps=12),
    ],
    ids=["reversing", "drifting", "oblique", "down"],
)
def test_the_capture_loops_own_surveys_are_mapped(tmp_path, scenario):
    simulation = Simulation(scenario)
    rig, positions = PerfectRig(simulation), Positions("gnss", Track(simulation.poses()))
    (summary,) = Capture(true_config(simulation, tmp_path), rig, positions, rig, simulated=True).surveys()
    maps = make_maps(summary.path)
    assert list(maps.rows.passes) == [1]
    assert maps.rows.bunches[0] == pytest.approx(len(simulation.bunches), abs=1.5)
    assert maps.rows.length_m[0] == pytest.approx(scenario.length_m, abs=1)
