"""One row gives one count, from any start, in either direction and at any frame rate."""

from functools import cache

import numpy as np
import pytest

from testbed.counting import count, piece_errors, survey
from testbed.rows import HardRow, real_row

STEP = 0.28  # of a view, as on the real row at night


@cache
def hard_row(seed):
    row = HardRow(seed)
    return row, row.drive(np.arange(0, row.length, STEP))


def spread(counts):
    return max(counts) / min(counts) - 1


@pytest.mark.parametrize("seed", range(3))
def test_a_generated_row_counts_the_same_both_ways_and_in_pieces(seed):
    row, pictures = hard_row(seed)
    counts = [len(count(pictures)), len(count(pictures[::-1]))]
    assert spread(counts) <= 0.04
    assert counts[0] == pytest.approx(row.near_bunches(0, row.length), rel=0.04)
    assert np.abs(piece_errors(pictures)).max() <= 0.15


@pytest.mark.parametrize("seed", range(3))
def test_a_generated_row_counts_nearly_the_same_at_every_second_frame(seed):
    row, pictures = hard_row(seed)
    result = count(pictures[::2], fps=5)
    assert len(result) == pytest.approx(row.near_bunches(0, row.length), rel=0.12)
    assert sum(motion.shift is None for motion in result.motions[1:]) <= 2


def test_a_generated_row_counts_the_same_at_any_higher_rate():
    row = HardRow(3, length=10)
    pictures = row.drive(np.arange(0, row.length, 0.035))
    assert spread([len(count(pictures[::step], fps=30 / abs(step))) for step in (1, 2, 4, 8, 12, -1)]) <= 0.12


def test_the_row_behind_is_not_counted_through_missing_vines():
    row = HardRow(4, length=12, gap=(4, 8))
    pictures = row.drive(np.arange(0, row.length, 0.1))
    assert len(count(pictures)) == pytest.approx(row.near_bunches(0, row.length), abs=3)


def test_a_bunch_glimpsed_before_backing_up_is_counted_on_the_way_past():
    row = HardRow(5, length=12)
    turns = [np.arange(0, 3, 0.1)]
    for place in range(3, 12, 2):
        turns += [np.arange(place, place - 1.5, -0.13), np.arange(place - 1.5, min(place + 2, 12), 0.11)]
    assert len(count(row.drive(np.hstack(turns)))) == pytest.approx(row.near_bunches(0, 12), rel=0.05)


def test_the_real_row_at_night(shared_data):
    pictures = real_row("night-row")
    whole = count(pictures)
    assert all(motion.shift is not None for motion in whole.motions[1:])
    assert spread([len(whole), len(count(pictures[::-1]))]) <= 0.04
    assert np.abs(piece_errors(pictures)).max() <= 0.15
    assert len(count(pictures[::2], fps=5)) == pytest.approx(len(whole), rel=0.15)


def test_the_real_row_by_day(shared_data):
    pictures = real_row("day-row")
    assert spread([len(count(pictures[::step], 15 / abs(step))) for step in (1, 2, 4, 8, 12, -1)]) <= 0.12


def test_the_real_pergola(shared_data, tmp_path):
    pictures = real_row("pergola-row")
    assert np.ptp([len(count(pictures[::step], 10 / step)) for step in (1, 2, 3, 4)]) <= 2
    surveys = [survey(tmp_path, pictures[::step], 10 / step) for step in (1, 2, 3, 4)]
    assert np.ptp([each.bunches for each in surveys]) <= 2
    assert all(each.unfamiliar for each in surveys)
