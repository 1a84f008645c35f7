import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

from edge.survey import CameraRow, EventRow, SurveyRow, SurveyWriter, read_fixes, reading, writer
from edge.survey.rows import FixRow
from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import Pose
from testbed.receivers import wait_for
from tests.edge.capture.rig import query, survey


def begin(folder):
    row = SurveyRow("one", "grapes", None, "pi", "rowscout", 0, False, "{}", "blue", "{}", "none", 2.5)
    return SurveyWriter(folder, row, [CameraRow(1, "usb", "{}")])


def events(path):
    with reading(path) as database:
        return database.execute("SELECT count(*) FROM events").fetchone()[0]


def test_every_field_of_a_fix_is_kept(tmp_path):
    assert set(FixRow._fields) == set(Pose.__dataclass_fields__)
    pose = Pose(
        **{name: index for index, name in enumerate(FixRow._fields)} | {"quality": "dgps", "after_loss": True}
    )
    log = begin(tmp_path)
    log.add([pose, Pose(1, 2, 3)])
    log.close("finished")
    with reading(log.path) as database:
        assert read_fixes(database) == [pose, Pose(1, 2, 3)]


def test_numbers_are_stored_as_numbers(tmp_path):
    path = survey(tmp_path).path
    for table in ("survey", "cameras", "fixes", "frames", "detections", "bunches", "coverage"):
        assert not [
            cell for row in query(path, f"SELECT * FROM {table}") for cell in row if type(cell) is bytes
        ]


def test_rows_reach_the_main_file_unasked_and_closing_leaves_it_alone(tmp_path):
    log = begin(tmp_path / "out")
    log.add([EventRow(None, "note", "")])
    wait_for(lambda: events(log.path))
    # In another process: closing a descriptor of the file here would drop the writer's locks.
    wait_for(lambda: subprocess.run(["cp", log.path, tmp_path / "copy"]) and events(tmp_path / "copy"))
    log.close("finished")
    assert list(log.path.parent.iterdir()) == [log.path]
    assert query(log.path, "PRAGMA journal_mode") == [("delete",)]


def test_a_stalled_disk_does_not_block_and_is_reported_past_the_limit(tmp_path, monkeypatch):
    stalled, freed, store = threading.Event(), threading.Event(), writer.store
    log = begin(tmp_path)
    monkeypatch.setattr(writer, "store", lambda *given: (stalled.set(), freed.wait(), store(*given)))
    stalled.wait()
    for _ in range(writer.MAX_BACKLOG + 1):
        log.check()
        log.add([EventRow(None, "note", "")])
    with pytest.raises(RowscoutError, match="not keeping up"):
        log.check()
    freed.set()
    log.close("failed")
    assert events(log.path) == writer.MAX_BACKLOG + 1


def test_a_full_disk_keeps_what_was_logged(tmp_path):
    log = begin(tmp_path)
    log.add([EventRow(None, "note", "")])
    wait_for(lambda: events(log.path))
    log._database.execute("PRAGMA max_page_count = 1")
    log.add([EventRow(None, "note", "x" * 100_000)])
    wait_for(lambda: not log._thread.is_alive())
    for action in (log.check, lambda: log.close("failed")):
        with pytest.raises(RowscoutError, match="disk is full"):
            action()
    assert (events(log.path), query(log.path, "PRAGMA integrity_check")) == (1, [("ok",)])


def test_a_survey_closes_whole_while_another_program_has_it_open(tmp_path):
    log = begin(tmp_path / "out")
    with closing(sqlite3.connect(log.path)) as viewer:
        viewer.execute("SELECT * FROM survey").fetchall()
        log.add([EventRow(None, "note", "")])
        log.close("finished")
        copy = shutil.copy(log.path, tmp_path)
    assert query(copy, "SELECT ending, (SELECT count(*) FROM events) FROM survey") == [("finished", 1)]
