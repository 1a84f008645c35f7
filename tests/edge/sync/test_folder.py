import errno
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from edge.capture import place_survey
from edge.survey import reader
from edge.sync import sync_surveys, wire
from edge.sync.folder import FolderTarget
from edge.sync.receipts import is_synced, receipt_path
from firmware_bridge.errors import RowscoutError
from ground_station.simulator import Block, Outing, write_survey
from testbed import random_surveys as surveys
from testbed.random_surveys import contents


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(wire, "CHUNK_ROWS", 20)


@pytest.fixture
def path(tmp_path):
    return surveys.make(tmp_path / "out", block="../a")


@pytest.fixture
def stick(tmp_path):
    return tmp_path / "stick"


def shown(folder):
    return [file.name for file in folder.iterdir() if file.name != ".rowscout-sync.lock"]


def interrupt(path, stick, monkeypatch, chunks):
    put, left = FolderTarget.put, list(range(chunks))

    def put_until_stopped(*arguments):
        if not left:
            raise KeyboardInterrupt
        left.pop()
        return put(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FolderTarget, "put", put_until_stopped)
        sync_surveys(path, stick, delete=True)


def test_the_copy_is_one_ordinary_file_that_follows_every_change(tmp_path, stick):
    path = surveys.make(tmp_path / "out", closed=False, block="../a")

    def grow(path):
        with surveys.writing(path) as database:
            surveys.grow(database, 7)

    def drop_pictures(path):
        with surveys.writing(path) as database:
            database.execute("DELETE FROM thumbnails")

    for change in (grow, grow, surveys.close, surveys.place_again, drop_pictures):
        change(path)
        assert not is_synced(path)
        assert [sync_surveys(path, stick)[0].outcome for _ in range(2)] == ["sent", "already there"]
        assert is_synced(path) and contents(stick / "one.sqlite") == contents(path)
        assert shown(stick) == ["one.sqlite"]


def test_a_stopped_sync_leaves_the_old_copy_and_goes_on_from_its_draft(path, stick, monkeypatch):
    interrupt(path, stick, monkeypatch, 8)
    assert shown(stick) == [".one.partial"] and not is_synced(path)
    old = contents(path)
    assert sync_surveys(path, stick)[0].rows < sum(map(len, old.values())) - 60
    surveys.place_again(path)
    interrupt(path, stick, monkeypatch, 2)
    assert contents(stick / "one.sqlite") == old
    sync_surveys(path, stick)
    assert contents(stick / "one.sqlite") == contents(path)


@pytest.mark.parametrize("kept_bytes", [0, 50, 20_000])
def test_a_draft_that_the_drive_damaged_is_begun_again(path, stick, monkeypatch, kept_bytes):
    interrupt(path, stick, monkeypatch, 8)
    draft = stick / ".one.partial"
    draft.write_bytes(draft.read_bytes()[:kept_bytes])
    assert sync_surveys(path, stick)[0].outcome == "sent"
    assert contents(stick / "one.sqlite") == contents(path)


def test_a_drive_that_loses_rows_gets_nothing_marked_or_deleted(path, stick, monkeypatch, caplog):
    monkeypatch.setattr("edge.sync.folder.add_rows", lambda *arguments: None)
    assert sync_surveys(path, stick, delete=True)[0].outcome == "failed"
    assert "reads back differently" in caplog.text
    assert shown(stick) == [] and path.exists() and not is_synced(path)


def test_a_copy_that_was_removed_or_changed_is_made_good(path, stick):
    sync_surveys(path, stick)
    (stick / "one.sqlite").unlink()
    assert sync_surveys(path, stick)[0].outcome == "sent"
    with surveys.writing(stick / "one.sqlite") as database:
        database.execute("DELETE FROM bunches WHERE id = 31")
    assert sync_surveys(path, stick)[0].outcome == "sent"
    assert contents(stick / "one.sqlite") == contents(path)


def test_a_copy_that_was_placed_again_on_the_stick_stays(path, stick):
    sync_surveys(path, stick)
    surveys.place_again(stick / "one.sqlite")
    placed = contents(stick / "one.sqlite")
    assert sync_surveys(path, stick)[0].outcome == "newer there"
    assert contents(stick / "one.sqlite") == placed


def test_placing_on_the_vehicle_never_undoes_the_offices_mount(tmp_path, stick, caplog):
    path = write_survey(tmp_path / "out", Block(rows=1, length_m=6.0), Outing(fps=2))
    sync_surveys(path, stick)
    place_survey(stick / path.name, distance_m=1.5)
    placed = contents(stick / path.name)
    for _ in range(2):
        place_survey(path)
        assert sync_surveys(path, stick, delete=True)[0].outcome == "newer there"
    place_survey(path, distance_m=2)
    assert sync_surveys(path, stick, delete=True)[0].outcome == "failed" and "both are kept" in caplog.text
    assert contents(stick / path.name) == placed
    place_survey(path, distance_m=1.5)
    assert sync_surveys(path, stick)[0].outcome == "sent"


def test_a_copy_that_rotted_is_written_again_before_the_survey_is_deleted(path, stick, monkeypatch):
    with surveys.writing(path) as database:
        surveys.grow(database, 100)
    sync_surveys(path, stick)
    copy, expected = stick / "one.sqlite", contents(path)
    with surveys.writing(copy) as database:
        (page,) = database.execute(
            "SELECT min(pageno) FROM dbstat WHERE pagetype = 'leaf' AND name = 'bunches'"
        ).fetchone()
        (size,) = database.execute("PRAGMA page_size").fetchone()
    sync_surveys(path, stick)
    times = copy.stat()
    with copy.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    os.utime(copy, ns=(times.st_atime_ns, times.st_mtime_ns))
    interrupt(path, stick, monkeypatch, 1)
    assert not is_synced(path)
    assert sync_surveys(path, stick)[0].outcome == "sent" and contents(copy) == expected


def test_from_a_locked_card_a_survey_is_synced_and_said_not_to_be_deleted(path, stick, monkeypatch, caplog):
    def unlink(file, missing_ok=False, usual=Path.unlink):  # permissions would not stop root
        if file == path:
            raise OSError(errno.EROFS, "Read-only file system")
        usual(file, missing_ok)

    monkeypatch.setattr(Path, "unlink", unlink)
    (result,) = sync_surveys(path, stick, delete=True)
    assert (result.outcome, result.deleted) == ("sent", False)
    assert "cannot be deleted" in caplog.text and "not synced" not in caplog.text


def test_the_log_of_an_earlier_copy_by_hand_is_not_applied_to_the_new_one(tmp_path, stick):
    path = surveys.make(tmp_path / "out", closed=False)
    with surveys.writing(path) as capture:
        surveys.grow(capture, 5)
        capture.commit()
        subprocess.run(["cp", "-r", path.parent, stick], check=True)
    surveys.close(path)
    sync_surveys(path, stick)
    assert shown(stick) == ["one.sqlite"] and contents(stick / "one.sqlite") == contents(path)


def test_a_cut_survey_on_a_locked_card_is_copied_aside_only_once(tmp_path, stick, monkeypatch):
    path = surveys.make(tmp_path / "out", closed=False)
    expected, begin, refusals = contents(path), reader._begin, []

    def locked(database, path):  # permissions would not stop root
        if database.execute("PRAGMA database_list").fetchone()[2] == str(tmp_path / "out" / "one.sqlite"):
            refusals.append(path)
            raise sqlite3.OperationalError("unable to open database file")
        begin(database, path)

    monkeypatch.setattr(reader, "_begin", locked)
    receipt_path(path).parent.touch()
    assert sync_surveys(path, stick)[0].outcome == "sent"
    assert len(refusals) == 1 and contents(stick / "one.sqlite") == expected


def test_delete_takes_only_closed_surveys(path, stick):
    expected, growing = contents(path), surveys.make(path.parent, "two", closed=False)
    sync_surveys(path.parent, stick)
    assert path.exists()
    assert [result.deleted for result in sync_surveys(path.parent, stick, delete=True)] == [True, False]
    assert not path.exists() and growing.exists() and contents(stick / "one.sqlite") == expected


def test_a_survey_is_never_taken_for_its_own_copy(path):
    (path.parent.parent / "link").symlink_to(path.parent)
    with pytest.raises(RowscoutError, match="already"):
        sync_surveys(path.parent, path.parent.parent / "link", delete=True)
    inner = path.parent / "backup"
    inner.mkdir()
    (inner / "one.sqlite").symlink_to(path)
    assert {result.outcome for result in sync_surveys(path, inner, delete=True)} == {"failed"}
    (inner / "one.sqlite").unlink()
    for _ in range(2):
        assert [result.path for result in sync_surveys(path.parent, inner)] == [path]


def test_bad_files_are_named_and_the_rest_are_sent(path, stick, caplog):
    folder = path.parent
    (folder / "text.sqlite").write_text("words" * 100)
    surveys.make(folder, "climber", 1, id="../a")
    surveys.make(folder, "blocked", 1)
    stick.mkdir()
    (stick / "blocked.sqlite").write_text("the grower's own")
    for name, change in {
        "later": "PRAGMA user_version = 99",
        "edited": "UPDATE bunches SET score = 'high'",
        "undecodable": "UPDATE events SET detail = CAST(x'ff' AS TEXT)",
    }.items():
        with surveys.writing(surveys.make(folder, name, 1)) as database:
            database.execute(change)
    outcomes = {result.path.stem: result.outcome for result in sync_surveys(folder, stick)}
    assert outcomes.pop("one") == "sent" and set(outcomes.values()) == {"failed"}
    for cause in (
        "not a database",
        "cannot be a survey's id",
        "in the way",
        "format 99",
        "got `str`",
        "UTF-8",
    ):
        assert cause in caplog.text
    assert sorted(file.name for file in stick.parent.glob("*/*.sqlite") if file.parent != folder) == [
        "blocked.sqlite",
        "one.sqlite",
    ]
    assert (stick / "blocked.sqlite").read_text() == "the grower's own"


def test_a_folder_that_cannot_be_used(path, stick):
    with pytest.raises(RowscoutError, match=rf"no folder \S*{stick.name}\. Plug the drive in"):
        sync_surveys(path, stick / "surveys")
    with pytest.raises(RowscoutError, match="is a file"):
        sync_surveys(path, shutil.copy(path, stick.parent))
    stick.mkdir()
    with FileLock(stick / ".rowscout-sync.lock"), pytest.raises(RowscoutError, match="Another sync"):
        sync_surveys(path, stick)
