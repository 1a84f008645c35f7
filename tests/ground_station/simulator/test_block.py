import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edge.survey import summarise
from ground_station.simulator import Block, BlockSimulation, Outing, write_survey
from ground_station.simulator.route import both_sides
from ground_station.simulator.synthetic import block_of, counted_fruit


def test_a_block_bears_its_pattern():
    block = replace(block_of(20_000), radius_m=2000)
    fruit = block.fruit
    zones = block.zone(fruit.along_m, fruit.row * block.row_spacing_m)
    assert np.bincount(zones) / len(zones) == pytest.approx([1 / 6, 2 / 6, 3 / 6], abs=0.02)
    row, from_m, to_m = block.gaps[0]
    assert not ((fruit.row == row) & (fruit.along_m > from_m) & (fruit.along_m < to_m)).any()


def test_a_synthetic_survey_is_a_survey_of_its_truth(tmp_path):
    block, outing = Block(rows=3, radius_m=50), Outing(legs=both_sides(range(3)), visible=0.5, thumbnails=20)
    path = write_survey(tmp_path, block, outing)
    fruit, _ = counted_fruit(block, outing)
    with closing(sqlite3.connect(path)) as database:
        lon, lat = np.array(database.execute("SELECT lon, lat FROM bunches ORDER BY id").fetchall()).T
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
    assert summarise(path).bunches == len(fruit) == pytest.approx(len(block.fruit.row), rel=0.15)
    assert np.abs(block.along_across(lon, lat)[0] - block.fruit.along_m[fruit]).max() < 0.3
    assert path.read_bytes() == write_survey(tmp_path / "again", block, outing).read_bytes()


def test_a_rendered_drive_has_a_fix_around_every_frame():
    simulation = BlockSimulation(Block(rows=2, length_m=2), fps=0.5)
    frames, poses = list(simulation.frames()), simulation.poses()
    assert len(frames) == len(simulation) and frames[0].image.shape == (1280, 720, 3)
    assert poses[0].utc_ns < frames[0].time_ns < frames[-1].time_ns < poses[-1].utc_ns
    assert (poses[0].course_deg, poses[-1].course_deg) == pytest.approx((20, 200), abs=4)
