import errno
import os
import resource
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest
from pyogrio import list_layers, raw

from edge.files import check_outputs, replacing, scratch_folder, write_file
from firmware_bridge.errors import RowscoutError
from ground_station.exports import export_surveys
from ground_station.maps import MapOptions
from ground_station.report import write_report
from ground_station.simulator import Block, Outing, write_survey

WRITER = """
import sys
from pathlib import Path
from edge.files import replacing, scratch_folder
with replacing(Path(sys.argv[1])) as draft, scratch_folder() as scratch:
    for path in (draft, scratch / "part"):
        path.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return write_survey(tmp_path_factory.mktemp("surveys"), Block(rows=3, length_m=12.0), Outing(fps=2))


def test_a_killed_runs_drafts_are_cleared_and_a_running_ones_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    pipes = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "env": os.environ | {"TMPDIR": str(tmp_path)},
    }
    killed, running = (
        subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / name], **pipes) for name in "ab"
    )
    with killed, running:
        for each in (killed, running):
            each.stdout.readline()
        killed.kill()
        killed.wait()
        with scratch_folder():
            write_file(tmp_path / "c", b"next")
        assert len(list(tmp_path.glob(".*"))) == 4  # the running one's two drafts, each with its lock
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"b": "half", "c": "next"}


def test_a_full_disk_names_the_file_and_the_fix_and_keeps_the_old_one(tmp_path):
    write_file(path := tmp_path / "a.json", b"old")
    with (
        pytest.raises(RowscoutError, match=r"a\.json cannot be written.*Free some"),
        replacing(path) as draft,
    ):
        draft.write_text("ha")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [".gpkg", ".kml", ".tif", ".shp", ".csv"])
def test_an_export_that_runs_out_of_room_is_never_left_cut_short(survey, tmp_path, suffix):
    export_surveys(survey, path := tmp_path / f"a{suffix}")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(RowscoutError, match=rf"a\{suffix} cannot be written.*Free some"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, before.values())) - 20, limits[1]))
        try:
            export_surveys(survey, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


def test_a_name_of_the_greatest_length_is_written(tmp_path):
    write_file(path := tmp_path / ("a" * 250 + ".json"), b"[]")
    assert path.read_bytes() == b"[]"


def test_a_survey_is_kept_under_any_name_and_so_is_its_log(survey, tmp_path):
    (tmp_path / "copy.json").write_bytes(survey.read_bytes())
    for path in (survey, tmp_path / "copy.json", survey.with_suffix(".sqlite-wal")):
        with pytest.raises(RowscoutError, match="survey"):
            write_file(path, b"[]")


def test_each_part_of_a_shapefile_is_an_input(tmp_path):
    (tmp_path / "farm.dbf").write_text("names")
    with pytest.raises(RowscoutError, match="is the input"):
        check_outputs(tmp_path / "farm.dbf", [tmp_path / "farm.shp"])


@pytest.mark.parametrize("layer", ["wells", "blocks"])
def test_a_geopackage_is_replaced_until_someone_adds_to_it(survey, tmp_path, layer):
    path = tmp_path / "farm.gpkg"
    for _ in range(2):
        export_surveys(survey, path, layer="bunches")
    meta, _, shapes, fields = raw.read(path, layer="bunches", max_features=1)
    raw.write(path, shapes, fields, meta["fields"], layer=layer, geometry_type="Point", crs="EPSG:4326")
    with pytest.raises(RowscoutError, match=rf"did not write \({layer}\)"):
        export_surveys(survey, path)
    assert layer in list_layers(path)[:, 0]


def test_a_geopackage_that_was_edited_is_kept(survey, tmp_path):
    export_surveys(survey, path := tmp_path / "farm.gpkg", layer="bunches")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE gpkg_contents SET last_change = '2999-01-01T00:00:00.000Z' WHERE rowid = 1")
    with pytest.raises(RowscoutError, match="bunches"):
        export_surveys(survey, path)


def test_the_api_keeps_its_inputs(survey, tmp_path):
    rows = Block(rows=3, length_m=12.0).write_rows(tmp_path / "farm.geojson")
    (tmp_path / "link.html").symlink_to(rows)
    for write, output in ((export_surveys, rows), (write_report, tmp_path / "link.html")):
        with pytest.raises(RowscoutError, match="input"):
            write(survey, output, options=MapOptions(blocks=rows))


@pytest.mark.parametrize("suffix", [".kml", ".geojson", ".shp", ".zip"])
def test_a_growers_map_is_kept_and_an_export_is_replaced(survey, tmp_path, suffix):
    for layer in ("track", "lots", "blocks", "bunches"):
        export_surveys(survey, ours := tmp_path / f"ours{suffix}", layer=layer)
    meta, _, shapes, fields = raw.read(ours, max_features=1)
    drawn = tmp_path / f"farm{suffix}".replace(".zip", ".shp")
    kind = {"driver": "KML" if suffix == ".kml" else None, "geometry_type": "Point", "crs": "EPSG:4326"}
    raw.write(drawn, shapes, fields[:1], meta["fields"][:1], **kind)
    if suffix == ".zip":
        with zipfile.ZipFile(tmp_path / "farm.zip", "w") as archive:
            for part in (".shp", ".shx", ".dbf"):
                archive.write(drawn.with_suffix(part), f"farm{part}")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    with pytest.raises(RowscoutError, match="did not export"):
        export_surveys(survey, tmp_path / f"farm{suffix}")
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffimage;x;y;class\na.jpg;1;2;grape",
        '{"images": [], "annotations": []}',
        '{"version": "5", "shapes" : []}',
        '{"format_version": 1, "checksums": {}}',
    ],
)
def test_labels_and_models_are_no_output(tmp_path, text):
    (tmp_path / "mine").write_text(text, encoding="utf-8")
    with pytest.raises(RowscoutError, match=r"your clicks|your labels|manifest"):
        check_outputs(tmp_path / "mine")
