import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest

from edge.survey import summarise
from firmware_bridge.errors import RowscoutError
from ground_station.receiver import add_credential, list_credentials, open_store
from ground_station.receiver.store import layout
from ground_station.receiver.store.access import find_login, holder_of
from ground_station.receiver.store.listing import list_devices, list_surveys
from ground_station.receiver.store.surveys import rebuild_survey
from testbed import postgres
from testbed import random_surveys as surveys
from testbed.station import receiving, rows_on_disk, select, stored
from tests.ground_station.receiver import fixture

only_postgres = pytest.mark.parametrize("place", ["postgres"], indirect=True)


def test_a_store_of_format_1_opens_and_takes_more(tmp_path):
    with receiving(shutil.copy(fixture.PATH, tmp_path)) as receiver:
        store = receiver.store
        assert holder_of(store, "device", fixture.TOKEN) == "quad"
        assert find_login(store, "office", fixture.PASSWORD).role == "reader"
        (entry,) = list_surveys(store)
        assert (entry.block, entry.device, entry.sent.ending) == ("North", "quad", "finished")
        summary = summarise(rebuild_survey(store, entry.id, tmp_path))
        assert (entry.sent.bunches, summary.bunches, summary.frames) == (4, 4, 71)
        assert receiver.sync(summary.path, token=fixture.TOKEN)[0].outcome == "already there"
        path = surveys.make(tmp_path / "out", bunches=2)
        receiver.sync(path)
        assert stored(store) == surveys.contents(path)


def test_a_migration_and_its_record_commit_together(place, monkeypatch):
    def migrate(connection):
        connection.exec_driver_sql("ALTER TABLE holdings ADD COLUMN note TEXT")
        if faults:
            raise faults.pop()

    faults = [KeyboardInterrupt]
    with open_store(place):
        monkeypatch.setattr(layout, "FORMAT_VERSION", 3)
        monkeypatch.setitem(layout.MIGRATIONS, 2, migrate)
    with pytest.raises(KeyboardInterrupt), open_store(place):
        pass
    with open_store(place) as store:
        assert select(store, "SELECT format, (SELECT count(note) FROM holdings) FROM rowscout_store") == [
            (3, 0)
        ]
    monkeypatch.undo()
    with pytest.raises(RowscoutError, match=r"store format 3.*Upgrade"), open_store(place):
        pass


def test_receivers_that_start_together_make_one_store(place):
    def start(name):
        with open_store(place) as store:
            add_credential(store, "device", name)

    with ThreadPoolExecutor() as pool:
        list(pool.map(start, "abc"))
    with open_store(place) as store:
        assert [device.name for device in list_devices(store)] == ["a", "b", "c"]


def test_a_file_that_is_no_store_is_left_as_it_was(tmp_path):
    (tmp_path / "notes.txt").write_text("words" * 100)
    for path in (surveys.make(tmp_path, bunches=1), tmp_path / "notes.txt"):
        before = path.read_bytes()
        with pytest.raises(RowscoutError, match="--store"), open_store(path):
            pass
        assert path.read_bytes() == before


def test_only_hashes_are_kept_in_a_private_file(tmp_path):
    with open_store(tmp_path) as store:
        secret = add_credential(store, "device", "atv")
        for name in ("atv", "", " atv", "a:b", "a\nb", "x" * 65):
            with pytest.raises(RowscoutError):
                add_credential(store, "device", name)
        assert len(list_credentials(store, "device")) == 1
        assert {file.stat().st_mode & 0o077 for file in tmp_path.iterdir()} == {0}
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_database_that_is_away_is_named_without_its_password(tmp_path):
    pytest.importorskip("psycopg")
    for place in (
        f"postgresql://me:hush@/db?host={tmp_path}",
        f"postgres:///db?host={tmp_path}&password=hush",
    ):
        with pytest.raises(RowscoutError, match="cannot be opened") as raised, open_store(place):
            pass
        assert "hush" not in str(raised.value)


@only_postgres
def test_a_receiver_outlives_its_connections_to_the_database(receiver, cluster, tmp_path):
    for (pid,) in select(receiver.store, "SELECT pg_backend_pid()"):
        postgres.execute(cluster, f"SELECT pg_terminate_backend({pid}, 60000)")
    assert receiver.sync(surveys.make(tmp_path, bunches=1))[0].outcome == "sent"


@only_postgres
def test_text_that_postgres_cannot_hold_is_refused(receiver, tmp_path, caplog):
    assert receiver.sync(surveys.make(tmp_path, bunches=1, block="a\0b"))[0].outcome == "failed"
    assert "cannot hold a row of survey" in caplog.text and rows_on_disk(receiver.store) == 0


@only_postgres
def test_gdal_reads_the_bunches_as_postgis_points(receiver, place, cluster, tmp_path):
    if not shutil.which("ogr2ogr"):
        pytest.skip("needs GDAL's programs")
    path = surveys.make(tmp_path)
    receiver.sync(path)
    with surveys.writing(path) as database:
        expected = database.execute("SELECT id, lon, lat FROM bunches WHERE lon > 0 AND lat > 0").fetchall()
    schema = parse_qs(urlsplit(place).query)["options"][0].split("=")[1].split(",")[0]
    source = f"PG:host={cluster} user=rowscout dbname=postgres active_schema={schema}"
    words = ["ogr2ogr", "-f", "GeoJSON", "/vsistdout/", source, "bunches", "-spat", "0", "0", "90", "90"]
    features = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)["features"]
    found = sorted((each["properties"]["id"], *each["geometry"]["coordinates"]) for each in features)
    assert expected and found == [pytest.approx(row) for row in expected]
    registered = "SELECT srid, type FROM geometry_columns WHERE f_table_name = 'bunches'"
    assert select(receiver.store, f"{registered} AND f_table_schema = '{schema}'") == [(4326, "POINT")]
