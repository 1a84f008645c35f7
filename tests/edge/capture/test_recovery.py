import shutil
import subprocess
import sys

import pytest

from edge.capture import place_survey
from edge.capture.recovery import recover
from edge.survey import summarise
from firmware_bridge.errors import RowscoutError
from testbed.receivers import wait_for
from tests.edge.capture.rig import START_NS, Row, covered_m, events, hanging, places, query, steady, survey
from tests.edge.capture.test_loop import LatePositions


def cut_at(folder, row_norths_m, frames, positions=None):
    """The survey as a power cut would leave it, once its first `frames` are on the disk."""

    def copy(index):
        if positions:
            positions.arrive(index)
        if index == frames:
            (path,) = (folder / "whole").glob("*.sqlite")
            wait_for(lambda: summarise(path).frames == frames)
            (folder / "cut").mkdir()
            # In another process: closing a descriptor of the file here would drop the writer's locks.
            subprocess.run(["cp", f"{path}-wal", path, folder / "cut"], check=True)

    survey(folder / "whole", Row(row_norths_m, before_frame=copy), positions, every_frame=True)
    return next((folder / "cut").glob("*.sqlite"))


@pytest.fixture(autouse=True)
def every_frame_lists_its_unfinished_bunches(monkeypatch):
    monkeypatch.setattr("edge.capture.pipeline._UNFINISHED_INTERVAL_S", 0)


def test_the_next_start_closes_a_cut_survey_and_counts_the_bunches_in_view(tmp_path):
    path = cut_at(tmp_path, steady(), 45)
    assert (summarise(path).ending, summarise(path).bunches) == (None, 2)
    survey(path.parent)
    assert (summarise(path).ending, events(path)) == ("cut", [("power_cut", "")])
    assert (places(path), covered_m(path)) == (hanging(2, 3, 4, 5), [(-1, 5.4)])
    assert summarise(path).not_rated["power_cut"] == 2
    assert list(path.parent.glob("*.sqlite-*")) == []
    assert (query(path, "SELECT * FROM unfinished_bunches"), recover(path)) == ([], False)


def test_frames_are_on_the_disk_before_their_fixes_come(tmp_path):
    path = cut_at(tmp_path, steady(), 45, LatePositions())
    assert query(
        shutil.copytree(path.parent, tmp_path / "c") / path.name, "SELECT placed_frame_id FROM survey"
    ) == [(35,)]
    recover(path)
    assert query(path, "SELECT count(*), count(lat), max(utc_ns) FROM frames") == [
        (45, 35, START_NS + 44 * 10**8)
    ]
    assert summarise(path).bunches == 4


def test_hindsight_outlives_a_power_cut_and_placing_recovers_too(tmp_path):
    path = cut_at(tmp_path, [2.0] * 50 + [2 + north_m for north_m in steady(50)], 95)
    copy = shutil.copytree(path.parent, tmp_path / "copy") / path.name
    recover(path)
    assert place_survey(copy).ending == "cut"
    assert places(path) == hanging(2, 3, 4, 5) and places(copy) == hanging(2, 3, 4, 5)


def test_a_survey_that_another_process_is_writing_is_left_alone_until_it_is_killed(tmp_path):
    script = (
        "import sys, time; from tests.edge.capture.rig import *;"
        "survey(sys.argv[1], Row(steady(), before_frame=lambda index: time.sleep(60 * (index == 70))),"
        " every_frame=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as process:
        try:
            (path,) = wait_for(lambda: list(tmp_path.glob("[0-9]*.sqlite")))
            wait_for(lambda: summarise(path).frames == 70)
            with pytest.raises(RowscoutError, match="in use"):
                recover(path)
        finally:
            process.kill()
    summary = summarise(path)
    assert (summary.frames, summary.bunches_with_size, summary.ending) == (70, 4, None)
    assert recover(path) and query(path, "PRAGMA integrity_check") == [("ok",)]
    assert places(path) == hanging(2, 3, 4, 5)


def test_a_damaged_survey_does_not_stop_the_next(tmp_path):
    (tmp_path / "2027.sqlite").write_text("no")
    assert survey(tmp_path).bunches == 4
