"""Every format, read back by GDAL's own programs, which are a different build from the one that wrote it."""

import csv
import json
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio.warp import transform

from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import Positions
from ground_station.exports import LOGGED_LAYERS, MAPPED_LAYERS, export_surveys, gdal
from ground_station.exports.gdal import SHORT_NAMES
from ground_station.maps import MapOptions, make_maps
from ground_station.simulator import Outing, write_survey
from tests.commands import rowscout
from tests.edge.capture.rig import Row, query, steady, survey
from tests.edge.survey.test_reader import FORMAT_1
from tests.ground_station.surveys import AWKWARD_NAMES, BLOCK, olive_survey, season

needs_gdal = pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's ogrinfo is not installed")
SMALL = replace(BLOCK, rows=3, length_m=20.0, gaps=())


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    grapes, options = season(folder)
    surveys = [grapes, olive_survey(folder)]
    return surveys, options, make_maps(surveys, options)


@pytest.fixture(scope="module")
def true_counts(farm):
    (grapes, _), _, maps = farm
    tables = {"coverage": "coverage", "frames": "frames", "track": "fixes"}
    return {
        "bunches": len(BLOCK.fruit.row),
        **{layer: query(grapes, f"SELECT count(*) FROM {table}")[0][0] for layer, table in tables.items()},
        **{"lots": 6, "blocks": 1, "rows": BLOCK.rows, "gaps": 1, "zones": 3, "hot_spots": 1, "sites": 12},
        "season": 2,
        "stretches": len(maps.stretches.row),
        "prescription": sum(shapely.get_num_geometries([zone.outline for zone in maps.zones])),
    }


def run(*words):
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout


def ogrinfo(path):
    """Each layer's count, fields, extent and whole description."""
    source = f"/vsizip/{path}" if path.suffix == ".zip" else path
    layers = {}
    for text in run("ogrinfo", "-ro", "-so", "-al", source).split("\nLayer name: ")[1:]:
        extent = re.search(r"Extent: \((.*), (.*)\) - \((.*), (.*)\)", text)
        layers[text.split("\n")[0]] = (
            int(re.search(r"Feature Count: (\d+)", text)[1]),
            dict(re.findall(r"^(\w+): ([\w()]+) \(\d", text, re.MULTILINE)),
            extent and [float(each) for each in extent.groups()],
            text,
        )
    return layers


def read(path):
    meta, _, shapes, columns = pyogrio.raw.read(str(path), layer=0)
    return dict(zip(meta["fields"], columns, strict=True)), shapely.from_wkb(shapes)


@needs_gdal
@pytest.mark.parametrize("layer", LOGGED_LAYERS + MAPPED_LAYERS)
def test_gdal_opens_each_layer_in_each_format(farm, true_counts, tmp_path, monkeypatch, layer):
    surveys, options, maps = farm
    monkeypatch.setattr("ground_station.exports.Sources.mapped", lambda *_: maps)
    fields = None
    for suffix in (".geojson", ".csv", ".kml", ".shp", ".zip"):
        path = tmp_path / f"out{suffix}"
        assert export_surveys(surveys, path, layer=layer, options=options).counts == {
            layer: true_counts[layer]
        }
        if suffix == ".geojson":
            fields = list(json.loads(path.read_bytes())["features"][0]["properties"])
        ((count, found, extent, text),) = ogrinfo(path).values()
        expected = [SHORT_NAMES.get(name, name) for name in fields] if suffix in (".shp", ".zip") else fields
        assert (count, [name for name in found if name in expected]) == (true_counts[layer], expected)
        if suffix != ".csv":
            assert 'ID["EPSG",4326]' in text
            assert extent == pytest.approx([BLOCK.lon, BLOCK.lat] * 2, abs=0.001)


@needs_gdal
def test_a_geopackage_holds_every_layer_with_its_types(farm, true_counts, tmp_path):
    surveys, options, _ = farm
    export_surveys(surveys, tmp_path / "all.gpkg", options=options)
    layers = ogrinfo(tmp_path / "all.gpkg")
    assert layers.pop("surveys")[0] == 2
    assert {name: each[0] for name, each in layers.items()} | {"prescription": 0} == true_counts | {
        "prescription": 0
    }
    assert all('ID["EPSG",4326]' in each[3] for each in layers.values())
    types = {"time": "DateTime", "berries": "Integer", "compactness": "Real", "simulated": "Integer(Boolean)"}
    assert layers["bunches"][1].items() >= types.items()
    assert query(tmp_path / "all.gpkg", "SELECT max(time) LIKE '2026-09-12T08:%Z' FROM bunches") == [(1,)]
    ((tonnes,),) = query(tmp_path / "all.gpkg", "SELECT tonnes FROM blocks")
    assert tonnes == pytest.approx(BLOCK.fruit.weight_kg.sum() / 1000, rel=0.1)


@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
def test_values_survive_being_written_in_several_chunks(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(gdal, "BATCH_ROWS", 1)
    names = ["a", "Côte du sud," * 10]
    paths = [write_survey(tmp_path, replace(SMALL, name=name), Outing(fps=2, thumbnails=0)) for name in names]
    export_surveys(paths, tmp_path / "out.geojson")
    export_surveys(paths, tmp_path / f"out{suffix}", layer="bunches")
    (expected, places), (found, shapes) = read(tmp_path / "out.geojson"), read(tmp_path / f"out{suffix}")
    assert list(found["block"]) == list(expected["block"])
    compactness = found["compact" if suffix == ".shp" else "compactness"]
    assert compactness == pytest.approx(expected["compactness"], nan_ok=True) and np.isnan(compactness).any()
    assert np.isnan(found["berries"]).all()
    assert shapely.distance(places, shapes).max() < 1e-8


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".kml"])
@pytest.mark.parametrize("bunches", [0, 4])
def test_a_survey_with_no_fix_has_no_geometry(tmp_path, suffix, bunches):
    path = survey(tmp_path, Row(steady(), bunches=bunches), Positions()).path
    assert export_surveys(path, tmp_path / f"out{suffix}").rows == bunches
    if suffix != ".kml":
        assert list(read(tmp_path / f"out{suffix}")[1]) == [None] * bunches


def test_a_sprayer_gets_plain_polygons_with_the_growers_rates(farm, tmp_path):
    surveys, _, _ = farm
    export = export_surveys(
        surveys, tmp_path / "rx.shp", options=MapOptions(rates=(200, 300.5, 400), rate_unit="L/ha")
    )
    fields, shapes = read(tmp_path / "rx.shp")
    assert (export.layer, next(iter(fields)), fields["rate"].dtype) == ("prescription", "rate", float)
    assert {shape.geom_type for shape in shapes} == {"Polygon"} and shapely.is_valid(shapes).all()
    assert shapely.union_all(shapes).area == pytest.approx(shapely.area(shapes).sum())
    for along_m, rate in ((5, 200), (25, 300.5), (46, 400)):
        place = shapely.Point(BLOCK.lon_lat(BLOCK.plane_m(np.array(along_m), np.array(12.0))))
        assert fields["rate"][shapely.contains(shapes, place)].tolist() == [rate]


@needs_gdal
def test_gdalinfo_opens_the_geotiff_and_its_cells_lie_on_the_block(farm, tmp_path):
    surveys, options, maps = farm
    counts = export_surveys(surveys, tmp_path / "a.tif", options=options).counts
    info = json.loads(run("gdalinfo", "-json", tmp_path / "a.tif"))
    assert [band["description"] for band in info["bands"]] == list(counts)
    assert {"bunches_per_m", "compactness", "zones", "change_compactness"} <= set(counts)
    assert 'ID["EPSG",32610]' in info["coordinateSystem"]["wkt"]
    assert {band["noDataValue"] for band in info["bands"]} == {-9999}
    with rasterio.open(tmp_path / "a.tif") as file:
        cells = file.read(1, masked=True).filled(np.nan)
        lon, lat = BLOCK.lon_lat(BLOCK.plane_m(np.array([5.0, 46.0]), np.array(12.0))).T
        low, high = file.sample(zip(*transform("EPSG:4326", file.crs, lon, lat), strict=True))
    np.testing.assert_array_equal(cells, maps.blocks[0].surfaces["bunches_per_m"])
    zone = list(counts).index("zones")
    assert (low[0], high[0], low[zone], high[zone]) == pytest.approx((2, 6, 1, 3), rel=0.2)


def test_blocks_share_one_geotiff_unless_they_lie_far_apart(tmp_path):
    def cells(*lats):
        blocks = [replace(BLOCK, name=str(lat), lat=lat) for lat in lats]
        paths = [write_survey(tmp_path, block, Outing(fps=2, thumbnails=0)) for block in blocks]
        return export_surveys(paths, tmp_path / "a.tif", layer="bunches_per_m").rows

    assert cells(38.53, 38.532) == cells(38.53) + cells(38.532)
    with pytest.raises(RowscoutError, match="too far apart"):
        cells(38.53, 60)


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_name_stays_text_in_every_format(tmp_path, name):
    out = tmp_path / "in" / "out"
    path = write_survey(tmp_path / "surveys", replace(SMALL, name=name), Outing(fps=2, thumbnails=2))
    query(path, f"UPDATE survey SET id = '{name}'")
    for suffix in (".gpkg", ".geojson", ".shp", ".kml", ".zip", ".csv"):
        export_surveys(path, out / f"rows{suffix}", layer="blocks", thumbnails=out / "pictures")
        if suffix not in (".kml", ".csv"):
            assert read(out / f"rows{suffix}")[0]["block"].tolist() == [name]
    with (out / "rows.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["block"] == ("'=1+1" if name == "=1+1" else name)
    mark = ElementTree.parse(out / "rows.kml").find(".//{*}Placemark")
    assert mark.find(".//{*}SimpleData[@name='block']").text == name
    assert mark.find("{*}name").text == name.replace("<", "&lt;").replace(">", "&gt;")
    assert f"block: {mark.find('{*}name').text}<br>" in mark.find("{*}description").text
    with zipfile.ZipFile(out / "rows.zip") as archive:
        assert sorted(archive.namelist()) == [f"rows.{end}" for end in ("cpg", "dbf", "prj", "shp", "shx")]
    assert {file.parent for file in (tmp_path / "in").rglob("*.*")} == {out, out / "pictures"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.shp", {"layer": "prescription"}, "needs your rate"),
        ("a.shp", {"options": MapOptions(rates=(1, 2))}, "no zones"),
        ("a.tif", {}, "no surface"),
        ("a.kml", {"layer": "frames"}, "more frames than the 10"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_the_old_file_stays(
    tmp_path, monkeypatch, name, options, message
):
    monkeypatch.setattr(gdal, "MAX_KML_FEATURES", 10)
    path = survey(tmp_path / "surveys", Row(steady()), Positions()).path
    (tmp_path / name).write_text("old")
    with pytest.raises(RowscoutError, match=message):
        export_surveys(path, tmp_path / name, **options)
    assert {file.name: file.read_text() for file in tmp_path.glob("*.*")} == {name: "old"}


def test_a_new_shapefile_takes_the_old_ones_index_with_it(tmp_path):
    (tmp_path / "a.b.qix").write_text("stale")
    export_surveys(FORMAT_1, tmp_path / "a.b.shp")
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        f"a.b.{end}" for end in ("cpg", "dbf", "prj", "shp", "shx")
    ]


@pytest.mark.parametrize(
    "words", [["-o", "a.xlsx"], ["-o", "a.tif", "--layer", "rows"], ["-o", "a.csv", "--layer", "change"]]
)
def test_a_format_that_is_unknown_or_lacks_the_layer_is_wrong_usage(words):
    assert rowscout("export", FORMAT_1, *words).exit_code == 2


def test_bunches_export_without_the_station_extra(tmp_path):
    absent = (
        "import sys; sys.modules.update(dict.fromkeys(['shapely', 'pyogrio', 'pyproj', 'rasterio', 'scipy']))"
    )
    program = f"{absent}; from rowscout import export_surveys as export"
    program += "; print([export(sys.argv[1], sys.argv[2] + end).rows for end in ('.csv', '.geojson')])"
    assert run(sys.executable, "-c", program, FORMAT_1, tmp_path / "a") == "[4, 4]\n"
