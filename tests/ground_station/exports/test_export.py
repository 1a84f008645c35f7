import csv
import json
import shutil
import subprocess

import pytest

from edge.placing.earth import stepped
from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import Positions
from ground_station.exports import export_surveys, read_bunches
from tests.edge.capture.rig import LAT, LON, Row, query, steady, survey
from tests.edge.survey.test_reader import FORMAT_1
from tests.ground_station.surveys import olive_survey

FIRST_LAT, FIRST_LON = stepped(LAT, LON, 2, 1)


def as_geojson(surveys, folder, **options):
    export_surveys(surveys, folder / "out.geojson", **options)
    return json.loads((folder / "out.geojson").read_bytes())


def as_csv(surveys, folder, **options):
    export_surveys(surveys, folder / "out.CSV", **options)
    with (folder / "out.CSV").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_each_bunch_is_a_point_with_its_measures(tmp_path):
    features, rows = as_geojson(FORMAT_1, tmp_path)["features"], as_csv(FORMAT_1, tmp_path)
    assert (len(features), len(rows)) == (4, 4)
    point, properties = features[0]["geometry"], features[0]["properties"]
    assert point == {"type": "Point", "coordinates": pytest.approx([FIRST_LON, FIRST_LAT], abs=2e-8)}
    expected = {"bunch": 1, "block": "North", "time": "2026-09-15T21:30:01.800Z", "placement": "bunch"}
    expected |= {"width_cm": 10, "length_cm": 20, "score": 0.75, "unreliable": False, "photo": "18.jpg"}
    assert properties.items() >= expected.items()
    assert list(rows[0]) == [*properties, "lat", "lon"]
    assert [float(rows[0]["lon"]), float(rows[0]["lat"])] == point["coordinates"]
    assert (rows[0]["time"], rows[0]["unreliable"]) == (expected["time"], "false")


def test_what_is_unknown_is_null(tmp_path):
    path = survey(tmp_path, Row(steady(), familiar=lambda index: None), Positions()).path
    feature, row = as_geojson(path, tmp_path)["features"][0], as_csv(path, tmp_path)[0]
    unknown = ("time", "placement", "width_cm", "position_error_m", "unreliable")
    assert {feature["geometry"], *(feature["properties"][name] for name in unknown)} == {None}
    assert {row[name] for name in (*unknown, "lat", "lon")} == {""}


def test_an_unfamiliar_scene_does_not_read_as_no_fruit(tmp_path, caplog):
    path = survey(tmp_path, Row(steady(), familiar=lambda index: False, bunches=0)).path
    collection = as_geojson(path, tmp_path)
    assert (collection["features"], collection["surveys"][0]["unreliable"]) == ([], True)
    assert {row["unreliable"] for row in as_csv(path, tmp_path, layer="coverage")} == {"true"}
    assert "UNRELIABLE" in caplog.text


def test_every_bunch_of_a_mostly_unfamiliar_survey_is_unreliable(tmp_path):
    path = survey(tmp_path, Row(steady(), familiar=lambda index: index > 45)).path
    assert [row["unreliable"] for row in as_csv(path, tmp_path)] == ["true"] * 4


@pytest.mark.parametrize(
    ("block", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @x", "' @x"),
        ("-2", "'-2"),
        ("+", "'+"),
        ('Côte, "sud"\n<b>', 'Côte, "sud"\n<b>'),
    ],
)
def test_a_blocks_name_stays_text(tmp_path, block, cell):
    path = shutil.copy(FORMAT_1, tmp_path)
    query(path, f"UPDATE survey SET block = '{block}'")
    assert as_csv(path, tmp_path)[0]["block"] == cell
    assert as_geojson(path, tmp_path)["features"][0]["properties"]["block"] == block


def test_a_survey_that_was_copied_twice_counts_once_by_its_fullest_copy(tmp_path):
    early = shutil.copy(FORMAT_1, tmp_path / "a.sqlite")
    query(early, "DELETE FROM frames WHERE id > 30")
    shutil.copy(FORMAT_1, tmp_path / "b.sqlite")
    survey(tmp_path, Row(steady(), bunches=2))
    assert len(as_geojson([tmp_path, early], tmp_path)["features"]) == 6


def test_a_survey_that_fails_half_way_leaves_no_rows(tmp_path, caplog):
    bad = shutil.copy(FORMAT_1, tmp_path / "0.sqlite")
    query(bad, "DROP TABLE thumbnails")
    good = survey(tmp_path, Row(steady(), bunches=2))
    features = as_geojson(tmp_path, tmp_path, thumbnails=tmp_path / "pictures")["features"]
    assert [feature["properties"]["survey"] for feature in features] == [good.id] * 2
    assert sorted(path.name for path in (tmp_path / "pictures").iterdir()) == [
        f"{good.id}-{n}.jpg" for n in (1, 2)
    ]
    assert str(bad) in caplog.text


def test_with_no_readable_survey_the_old_export_stays(tmp_path):
    (tmp_path / "a.sqlite").write_text("no")
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(RowscoutError, match=r"a\.sqlite"):
        export_surveys(tmp_path, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "old"


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's ogrinfo is not installed")
@pytest.mark.parametrize(
    ("name", "layer", "count", "shape"),
    [
        ("a.geojson", "bunches", 4, "POINT (7.00001247 44.000018"),
        ("a.geojson", "coverage", 7, "LINESTRING (7.00001247"),
        ("a.csv", "coverage", 7, "LINESTRING (7.00001247"),
        ("a.geojson", "frames", 71, "POINT (7 44)"),
        ("a.geojson", "track", 71, "POINT (7 44)"),
    ],
)
def test_gdal_opens_every_layer(tmp_path, name, layer, count, shape):
    assert export_surveys(FORMAT_1, tmp_path / name, layer=layer).rows == count
    report = subprocess.run(["ogrinfo", "-al", tmp_path / name], capture_output=True, text=True, check=True)
    assert (f"Feature Count: {count}\n" in report.stdout, shape in report.stdout, report.stderr) == (
        True,
        True,
        "",
    )


def test_what_a_file_leaves_out_is_named(tmp_path, caplog):
    unplaced = survey(tmp_path, Row(steady()), Positions()).path
    both = [unplaced, olive_survey(tmp_path)]
    assert export_surveys(both, tmp_path / "all.gpkg").left_out == ()
    (notice,) = export_surveys(both, tmp_path / "a.csv").left_out
    assert notice.startswith("1 of 2 surveys is of olives") and notice in caplog.text
    assert "is of grapes" in export_surveys(both, tmp_path / "a.csv", layer="lots").left_out[0]
    assert "4 of the 4 bunches have no place" in export_surveys(unplaced, tmp_path / "a.kml").left_out[0]
    with pytest.raises(RowscoutError, match=r"There are no rows.* no GPS fix"):
        export_surveys(unplaced, tmp_path / "rows.csv", layer="rows")


def test_pandas_takes_the_bunches_with_their_types(tmp_path):
    pandas = pytest.importorskip("pandas")
    paths = [survey(tmp_path).path, survey(tmp_path, Row(steady(), bunches=2), Positions()).path]
    table = pandas.DataFrame(read_bunches(paths))
    assert set(table) == set(as_csv(paths, tmp_path)[0])
    assert [table[name].dtype.kind for name in ("bunch", "lat", "time", "simulated")] == list("ifMb")
    assert (table.lat.count(), table.time.count(), str(table.time.min())[:16]) == (4, 4, "2026-09-15 21:30")
    assert len(pandas.DataFrame(read_bunches(olive_survey(tmp_path)))) == 0
    (tmp_path / "no.sqlite").write_text("no")
    with pytest.raises(RowscoutError, match=r"no\.sqlite"):
        read_bunches(tmp_path)
