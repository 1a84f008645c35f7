"""The receiver ends equal to the file, whatever state the file is in."""

import shutil
import subprocess
from pathlib import Path

import pytest

from edge.capture import place_survey
from edge.capture.recovery import recover
from edge.sync import Unreachable, remote, sync_surveys, wire
from edge.sync.receipts import is_synced
from edge.sync.remote import RemoteTarget
from ground_station.receiver import add_credential, revoke_credential
from ground_station.receiver.store.surveys import rebuild_survey
from ground_station.simulator import Block, Outing, write_survey
from testbed import random_surveys as surveys
from testbed.chaos import Wire, at_confirmation, at_message
from testbed.random_surveys import contents
from testbed.receivers import wait_for
from testbed.station import rows_on_disk, select, stored
from tests.edge.capture import rig

pytestmark = pytest.mark.usefixtures("small_chunks")


def count(state):
    return sum(map(len, state.values()))


def after_each_put(monkeypatch, act):
    put = RemoteTarget.put
    monkeypatch.setattr(RemoteTarget, "put", lambda *arguments: (put(*arguments), act())[0])


def test_a_real_survey_arrives_and_follows_being_placed_again(receiver, tmp_path, monkeypatch):
    monkeypatch.setattr(wire, "CHUNK_ROWS", 8192)
    summary = rig.survey(tmp_path / "out")
    before = summary.path.read_bytes()
    assert not is_synced(summary.path)
    (first,), (again,) = receiver.sync(tmp_path / "out"), receiver.sync(summary.path)
    assert (first.outcome, first.rows) == ("sent", count(contents(summary.path)))
    assert (again.outcome, again.rows) == ("already there", 0)
    assert is_synced(summary.path) and summary.path.read_bytes() == before
    earlier = stored(receiver.store, summary.id)
    assert earlier == contents(summary.path)

    place_survey(summary.path, distance_m=1.7)
    assert not is_synced(summary.path)
    (placed,) = receiver.sync(summary.path)
    assert 0 < placed.rows < first.rows / 2
    assert stored(receiver.store, summary.id) == contents(summary.path) != earlier
    assert select(receiver.store, "SELECT count(*) FROM bunches") == [(summary.bunches,)]
    assert rows_on_disk(receiver.store) == count(contents(summary.path))


def test_another_copy_never_undoes_a_corrected_mount(station, tmp_path, monkeypatch):
    monkeypatch.setattr(wire, "CHUNK_ROWS", 8192)
    vehicle = write_survey(tmp_path / "out", Block(rows=1, length_m=6.0), Outing(fps=2))
    office, other = (Path(shutil.copy(vehicle, tmp_path / name)) for name in ("a.sqlite", "b.sqlite"))
    place_survey(office, distance_m=1.5)
    place_survey(other, distance_m=2)
    for _ in range(2):
        place_survey(vehicle)
    outcomes = [station.sync(path)[0].outcome for path in (office, vehicle, other)]
    assert outcomes == ["sent", "newer there", "failed"]
    assert stored(station.store, vehicle.stem) == contents(office)


def test_readers_see_the_old_state_until_all_of_the_new_is_there(receiver, tmp_path, monkeypatch):
    path = surveys.make(tmp_path)
    receiver.sync(path)
    query, seen = "SELECT id, lat FROM bunches ORDER BY id", []
    old = stored(receiver.store), select(receiver.store, query)
    surveys.place_again(path)
    after_each_put(monkeypatch, lambda: seen.append((stored(receiver.store), select(receiver.store, query))))
    with receiver.store.reading() as slow_reader:
        slow_reader.exec_driver_sql("SELECT count(*) FROM survey").all()
        receiver.sync(path)
        assert list(map(tuple, slow_reader.exec_driver_sql(query))) == old[1]
    assert len(seen) > 2 and all(state == old for state in seen)
    assert stored(receiver.store) == contents(path)


def test_a_survey_that_grows_meanwhile_arrives_as_it_stood_at_one_moment(station, tmp_path, monkeypatch):
    path = surveys.make(tmp_path, bunches=60, closed=False)
    with surveys.writing(path) as capture:

        def log_more():
            surveys.grow(capture, 1)
            capture.commit()
            assert capture.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0  # no reader holds on

        after_each_put(monkeypatch, log_more)
        for _ in range(2):
            at_the_start = contents(path)
            (result,) = station.sync(path, delete=True)
            assert stored(station.store) == at_the_start != contents(path)
            assert not (result.closed or result.deleted or is_synced(path))
    assert result.rows < count(at_the_start) * 0.75


def test_a_survey_that_closes_meanwhile_is_read_again(station, tmp_path, monkeypatch):
    path, closings = surveys.make(tmp_path, closed=False), [surveys.close]
    after_each_put(monkeypatch, lambda: closings and closings.pop()(path))
    assert station.sync(path)[0].closed
    assert stored(station.store) == contents(path) and is_synced(path)


def test_rows_that_only_the_log_of_a_cut_survey_holds_arrive(station, tmp_path):
    path = surveys.make(tmp_path / "vehicle", closed=False)
    with surveys.writing(path) as capture:
        surveys.grow(capture, 25)
        capture.commit()
        expected = contents(path)
        subprocess.run(["cp", "-r", tmp_path / "vehicle", tmp_path / "card"], check=True)
    (tmp_path / "card" / "one.sqlite-shm").unlink()
    station.sync(tmp_path / "card")
    assert stored(station.store) == expected and is_synced(tmp_path / "card" / "one.sqlite")


def test_a_running_capture_and_its_recovery_after_a_power_cut(station, tmp_path, monkeypatch):
    monkeypatch.setattr(wire, "CHUNK_ROWS", 8192)
    out, card, arrived = tmp_path / "out", tmp_path / "card", []

    def on_frame(index):
        if index == 60:
            (path,) = out.glob("*.sqlite")
            wait_for(lambda: len(contents(path)["frames"]) >= 30)
            arrived.append((station.sync(path)[0].closed, stored(station.store, path.stem)))

    summary = rig.survey(out, rig.Row(rig.steady(), before_frame=on_frame))
    ((closed, midway),) = arrived
    assert not closed and 30 <= len(midway["frames"]) <= 60 and summary.frames == 71
    card.mkdir()
    cut = rebuild_survey(station.store, summary.id, card)
    assert recover(cut)
    for path in (cut, summary.path):
        assert station.sync(path)[0].outcome == "sent"
        assert stored(station.store, summary.id) == contents(path)


def test_a_cut_sync_is_not_marked_and_goes_on_where_it_stopped(station, tmp_path):
    path = surveys.make(tmp_path)
    with Wire(station.url, at_message(30)) as link, pytest.raises(Unreachable):
        sync_surveys(path, link.url, token=station.token, retries=0, delete=True)
    arrived = rows_on_disk(station.store)
    assert stored(station.store) is None and not is_synced(path)
    assert 0 < station.sync(path)[0].rows <= count(contents(path)) - arrived < count(contents(path))
    assert stored(station.store) == contents(path)


@pytest.mark.parametrize("moment", [0, 20, None], ids=["greeting", "chunk", "confirmation"])
def test_a_lost_message_is_sent_again(station, tmp_path, monkeypatch, moment):
    monkeypatch.setattr(remote, "BACK_OFF", lambda state: 0)
    path = surveys.make(tmp_path, bunches=5)
    with Wire(station.url, at_confirmation() if moment is None else at_message(moment)) as link:
        (result,) = sync_surveys(path, link.url, token=station.token)
    assert link.struck and result.outcome == "sent"
    assert stored(station.store) == contents(path) and rows_on_disk(station.store) == result.rows


def test_an_old_copy_never_replaces_a_later_state(station, tmp_path):
    path = surveys.make(tmp_path / "vehicle", bunches=5)
    old = shutil.copy(path, tmp_path / "old.sqlite")
    surveys.place_again(path)
    station.sync(path)
    (result,) = station.sync(old, delete=True)
    assert result.outcome == "newer there" and old.exists() and not is_synced(old)
    assert stored(station.store) == contents(path)


def test_a_receipt_does_not_stand_for_rows_that_the_receiver_has_lost(station, tmp_path):
    path = surveys.make(tmp_path, bunches=5)
    station.sync(path)
    with station.store.writing() as connection:
        for table in ("chunks", "holdings", *(f"rows_{name}" for name in wire.TABLES)):
            connection.exec_driver_sql(f"DELETE FROM {table}")
    assert station.sync(path)[0].outcome == "sent" and stored(station.store) == contents(path)


def test_only_the_device_that_sent_a_survey_may_change_it(receiver, tmp_path, caplog):
    path, laptop = (
        surveys.make(tmp_path / "vehicle", bunches=5),
        add_credential(receiver.store, "device", "laptop"),
    )
    receiver.sync(path)
    card, kept = shutil.copy(path, tmp_path / "card.sqlite"), contents(path)
    assert receiver.sync(card, token=laptop)[0].outcome == "already there"
    with surveys.writing(card) as database:  # with no new chunk, so only the manifest is refused
        database.execute("DELETE FROM thumbnails")
    assert receiver.sync(card, token=laptop)[0].outcome == "failed"
    surveys.place_again(card)
    assert receiver.sync(card, token=laptop)[0].outcome == "failed"
    assert caplog.text.count("Another device sent this survey") == 2
    assert stored(receiver.store) == kept and rows_on_disk(receiver.store) == count(kept)

    revoke_credential(receiver.store, "device", "atv")
    receiver.sync(card, token=add_credential(receiver.store, "device", "atv"))
    assert stored(receiver.store) == contents(card)
