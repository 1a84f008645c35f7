"""What release 0.1 wrote, from drawn input. Never write these again: every later release must open them."""

import csv
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from edge.capture.recovery import recover
from edge.olives import load_grader
from edge.survey import FORMAT_VERSION, SUFFIX, TABLES, changing, reading, summarise
from edge.sync import sync_surveys, wire
from ground_station.exports import export_surveys
from ground_station.receiver import open_store
from ground_station.report import write_report
from rowscout.cli import main
from testbed import postgres
from testbed.random_surveys import contents
from testbed.station import fetch, receiving, select, stored
from tests.edge.olives.trays import tray
from tests.edge.survey.test_reader import FORMAT_1
from tests.ground_station.receiver import fixture
from tests.ground_station.receiver.conftest import cluster  # noqa: F401

FOLDER = Path(__file__).with_name("format-1")
SURVEYS = {"grapes": FORMAT_1, "cut": FOLDER / "cut.sqlite", "olives": FOLDER / "olives.sqlite"}
OWN_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table'"


def exported(surveys, output):
    export_surveys(surveys, output)
    with output.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("name", "features"), [("grapes", 4), ("cut", 2), ("olives", 1)])
def test_a_survey_opens_exports_reports_and_syncs_whole_and_is_not_changed(name, features, tmp_path):
    path = Path(shutil.copy(SURVEYS[name], tmp_path))
    survey_id = summarise(path).id
    with reading(path) as database:
        for table in TABLES.values():
            shown = database.execute(f"SELECT * FROM {table.name}").description
            assert [column[0] for column in shown] == table.names
    assert len(exported(path, tmp_path / "out.csv")) == features
    assert export_surveys(path, tmp_path / "out.gpkg").rows == features
    assert not write_report(path, tmp_path / "out.html").skipped
    sync_surveys(path, tmp_path / "stick")
    with receiving(tmp_path / "store.db") as receiver:
        receiver.sync(path)
        assert stored(receiver.store, survey_id) == contents(path)
    assert contents(tmp_path / "stick" / (survey_id + SUFFIX)) == contents(path)
    assert path.read_bytes() == SURVEYS[name].read_bytes()


def test_a_cut_survey_is_recovered_over_the_copy_that_was_synced_before(tmp_path):
    path, stick = Path(shutil.copy(SURVEYS["cut"], tmp_path)), tmp_path / "stick"
    stick.mkdir()
    copy = shutil.copy(path, stick / (summarise(path).id + SUFFIX))
    assert sync_surveys(path, stick)[0].rows == 0
    assert recover(path)
    assert (summarise(path).ending, summarise(path).bunches) == ("cut", 2)
    assert sync_surveys(path, stick)[0].outcome == "sent" and contents(copy) == contents(path)


def test_an_olive_survey_keeps_its_lot(tmp_path):
    (lot,) = exported(SURVEYS["olives"], tmp_path / "lots.csv")
    assert (lot["lot"], lot["fruit"], lot["black"], lot["maturity_index"]) == ("Lot 7", "260", "82", "2.223")


def test_an_olive_bundle_grades():
    photo = tray(mix=(0.6, 0, 0, 0, 0.4))
    counts = load_grader(FOLDER / "olive-bundle").grade(photo.image).counts
    assert sum(counts) == pytest.approx(sum(photo.counts), rel=0.15)
    assert sum(counts[:2]) == pytest.approx(photo.counts[0], rel=0.15)


def test_a_calibrated_bundle_keeps_the_growers_scale():
    """The grower rates 0.6 times the packing, plus 0.5."""
    photo = str(FOLDER / "packing-8.jpg")
    words = ["detect", photo, "--single", "--json", "-", "--model", str(FOLDER / "calibrated-bundle")]
    (found,) = json.loads(CliRunner().invoke(main, words).stdout)
    assert found["compactness_calibrated"]
    assert found["bunches"][0]["compactness"] == pytest.approx(5.3, abs=1)


def released_postgres_store(folder):
    """Its tables as the release made them, with the rows of the SQLite store."""
    place = postgres.new_store(folder)
    engine = sa.create_engine(place.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with engine.begin() as connection, closing(sqlite3.connect(fixture.PATH)) as source:
        connection.exec_driver_sql((FOLDER / "store-postgres.sql").read_text())
        tables = sa.MetaData()
        tables.reflect(connection, only=[name for (name,) in source.execute(OWN_TABLES)])
        for table in tables.sorted_tables:
            for row in source.execute(f"SELECT * FROM {table.name}"):
                connection.execute(table.insert().values(row))
        connection.exec_driver_sql(
            "SELECT setval('chunks_number_seq', (SELECT max(number) FROM chunks));"
            "GRANT SELECT ON bunches TO pg_monitor; CREATE VIEW own AS SELECT id, geom FROM bunches"
        )
    return place


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_store_migrates_and_takes_surveys_from_a_vehicle_that_was_not_upgraded(kind, tmp_path, request):
    if kind == "sqlite":
        place = shutil.copy(fixture.PATH, tmp_path)
    else:
        place = released_postgres_store(request.getfixturevalue("cluster"))
    with receiving(place) as receiver:
        assert select(receiver.store, "SELECT count(*), count(doubt) FROM bunches") == [(4, 0)]
        assert select(receiver.store, "SELECT survey_format FROM rowscout_store") == [(FORMAT_VERSION,)]
        if kind == "postgres":
            query = "SELECT count(geom), has_table_privilege('pg_monitor', 'bunches', 'SELECT') FROM own"
            assert select(receiver.store, query) == [(4, True)]
        assert "4 bunches logged" in fetch("GET", receiver.url, auth=("office", fixture.PASSWORD)).text
        with receiver.session() as editor:
            editor.submit("rename-block?name=North", new="South")
            assert "<strong>South</strong>" in editor.get("").text
        survey_id = summarise(SURVEYS["cut"]).id
        as_released = {wire.FORMAT_HEADER: "1"}
        with closing(sqlite3.connect(SURVEYS["cut"])) as database:
            for (name,) in database.execute(OWN_TABLES).fetchall():
                if chunk := wire.cut_chunk(TABLES[name], database.execute(f"SELECT * FROM {name}")):
                    address = f"surveys/{survey_id}/chunks/{chunk.info.checksum}"
                    assert receiver.ask(
                        "PUT", address, as_released, content=wire.compress(chunk.content)
                    ).is_success
        assert receiver.sync(shutil.copy(SURVEYS["cut"], tmp_path))[0].rows == 0
        assert stored(receiver.store, survey_id) == contents(SURVEYS["cut"])
    with open_store(place):
        pass


TRIAL = """
import importlib.util, sys
import pytest

spec = importlib.util.find_spec("edge.survey.rows")
last_field = "\\n\\n\\nclass RatingInputsRow"
source = spec.loader.get_source(spec.name).replace(
    last_field, f"\\n    trial_mm: Annotated[float | None, Stored(since=99, digits=1)] = None{last_field}"
)
source += '''
class TrialRow(NamedTuple):
    note: Annotated[str, Stored(since=99)]
ROW_TYPES["trials"] = TrialRow
'''
sys.modules[spec.name] = rows = importlib.util.module_from_spec(spec)
exec(source, vars(rows))
from edge.survey import TABLES
assert "trial_mm" in TABLES["bunches"].names
sys.exit(pytest.main([sys.argv[1], "-q", "-k", "whole or recovered or migrates and sqlite or measured"]))
"""


def test_a_trial_column_and_table_need_only_their_declarations():
    trial = subprocess.run([sys.executable, "-c", TRIAL, __file__], capture_output=True, text=True)
    assert "6 passed" in trial.stdout, trial.stdout + trial.stderr


def test_what_is_measured_in_an_added_column_is_synced_and_exported(tmp_path):
    path = Path(shutil.copy(FORMAT_1, tmp_path))
    column = TABLES["bunches"].columns[-1]
    value = {str: "unlinked", float: 1.5, int: 2, bool: True}[column.kind]
    with changing(path) as database:
        database.execute(f"UPDATE bunches SET {column.name} = ? WHERE id = 2", (value,))
    with receiving(tmp_path / "store.db") as receiver:
        receiver.sync(path)
        answer = receiver.read("download", survey=summarise(path).id, format=".geojson").json()
    assert [each["properties"][column.name] for each in answer["features"]] == [None, value, None, None]
