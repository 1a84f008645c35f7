import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from edge.capture import place_survey
from edge.survey import FORMAT_VERSION, SCHEMA, find_surveys, summarise
from firmware_bridge.errors import RowscoutError
from tests.edge.capture.rig import query

# Written by release 0.1 from tests.edge.capture.rig. Never regenerate it: every later release must open it.
FORMAT_1 = Path(__file__).with_name("format-1.sqlite")
COLUMNS = "SELECT t.name, c.* FROM sqlite_master t, pragma_table_info(t.name) c"
REFERENCES = 'SELECT t.name, k."from", k."table" FROM sqlite_master t, pragma_foreign_key_list(t.name) k'


@pytest.fixture
def path(tmp_path):
    return shutil.copy(FORMAT_1, tmp_path / "row #1?.sqlite")


def test_a_format_1_survey_opens_and_can_be_placed_again(path):
    summary = summarise(path)
    assert (summary.block, summary.frames, summary.bunches_with_size) == ("North", 71, 4)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], FORMAT_1.read_bytes())
    place_survey(path, distance_m=2)
    assert query(path, "SELECT length_cm FROM bunches") == [pytest.approx((40,))] * 4


def test_a_migrated_survey_has_the_tables_of_a_new_one_which_are_documented(path):
    manual = (Path(__file__).parents[3] / "docs" / "survey-format.md").read_text(encoding="utf-8")
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        place_survey(path)
        assert query(path, "PRAGMA user_version") == [(FORMAT_VERSION,)]
        for layout in (COLUMNS, REFERENCES):
            assert sorted(database.execute(layout)) == sorted(query(path, layout))
        columns = database.execute("SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c")
        for table, column in columns:
            assert f"`{column}`" in re.search(rf"### `{table}`(.*?)(\n#|$)", manual, re.DOTALL)[1]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: query(path, "PRAGMA user_version = 99"), "format 99.*Upgrade Rowscout"),
        (lambda path: query(path, "PRAGMA application_id = 0"), "not a Rowscout survey"),
        (lambda path: query(path, "DELETE FROM survey"), "cannot be used as a survey"),
        (lambda path: path.write_bytes(b""), "not a Rowscout survey"),
        (lambda path: path.write_text("lat,lon\n" * 100), "cannot be used as a survey"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "copy it from the vehicle again"),
        (Path.unlink, "no survey at"),
    ],
)
@pytest.mark.parametrize("use", [summarise, place_survey])
def test_what_is_not_a_known_survey_is_refused(path, damage, message, use):
    damage(path)
    with pytest.raises(RowscoutError, match=message):
        use(path)


def test_a_cut_survey_opens_where_nothing_can_be_written_beside_it(path):
    card = path.with_name("card.sqlite")
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; UPDATE survey SET block = 'only in the log'")
        for part in ("", "-wal"):
            shutil.copy(f"{path}{part}", f"{card}{part}")
    Path(f"{card}-shm").symlink_to(path.parent / "absent" / "shm")  # permissions would not stop root
    assert summarise(card).block == "only in the log"


def test_folders_are_searched_at_any_depth_without_hidden_files(tmp_path):
    (tmp_path / "monday").mkdir()
    with pytest.raises(RowscoutError, match="holds no surveys"):
        find_surveys([tmp_path])
    for name in ("monday/a.sqlite", "monday/a.sqlite-wal", "monday/._a.sqlite"):
        (tmp_path / name).touch()
    assert find_surveys([tmp_path]) == [tmp_path / "monday" / "a.sqlite"]
