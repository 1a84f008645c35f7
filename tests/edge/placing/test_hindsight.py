import shutil
import sqlite3
from contextlib import closing

import pytest

from edge.capture import place_survey
from firmware_bridge.errors import RowscoutError
from tests.edge.capture.rig import Row, query, steady, survey

RESULTS = (
    "SELECT * FROM bunches",
    "SELECT * FROM frames",
    "SELECT first_frame_id, last_frame_id, placement, geometry FROM coverage ORDER BY 1",
    "SELECT mount FROM cameras",
)


def results(path):
    return [query(path, sql) for sql in RESULTS]


def test_placing_again_gives_what_the_right_mount_would_have(tmp_path):
    wrong = survey(tmp_path, side="left", distance_m=None, hfov_deg=40.0, down_m=0.5, gps_lag_s=0.3)
    right = survey(tmp_path, forward_m=0.6, down_m=0.5, gps_lag_s=0.0)
    assert (wrong.bunches_at_vehicle, wrong.bunches_with_size) == (4, 0)
    (tmp_path / "fixed.toml").write_text('camera = "usb"\nforward_m = 0.6\nhfov = 90\nside = "left"')
    placed = place_survey(wrong.path, config=tmp_path / "fixed.toml", side="right", distance_m=1, gps_lag_s=0)
    assert placed.bunches_with_size == 4
    assert results(wrong.path) == results(right.path)
    ((old_mount,),) = query(wrong.path, "SELECT detail FROM events WHERE kind = 'placed_again'")
    assert '"hfov":40.0' in old_mount


def test_hindsight_at_closing_agrees_with_placing_again(tmp_path):
    path = survey(tmp_path, Row([2.0] * 50 + [2 + north_m for north_m in steady(50)])).path
    before = results(path)[:2]
    place_survey(path)
    assert results(path)[:2] == before


def test_a_refused_mount_changes_nothing(tmp_path):
    path = survey(tmp_path, pan_deg=80.0).path
    before = shutil.copy(path, tmp_path / "before")
    with pytest.raises(RowscoutError, match="does not face a row on the left"):
        place_survey(path, side="left")
    assert results(path) == results(before)


def test_a_survey_that_is_being_written_is_refused(tmp_path):
    path = survey(tmp_path).path
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; UPDATE survey SET ending = NULL")
        with pytest.raises(RowscoutError, match="Let the survey end"):
            place_survey(path, side="left")
