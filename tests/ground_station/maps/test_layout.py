import json
import logging
import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely

from firmware_bridge.errors import RowscoutError
from ground_station.maps import MapOptions, make_maps, read_farm
from ground_station.simulator import ORDINARY, one_side
from tests.ground_station.maps.surveys import SMALL, surveyed, told


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return surveyed(tmp_path_factory.mktemp("small"))


def points(along_m, across_m):
    return SMALL.lon_lat(SMALL.plane_m(np.array(along_m, float), np.array(across_m, float)))


def outline(from_m, to_m):
    return shapely.Polygon(points([from_m, to_m, to_m, from_m], [-1.25, -1.25, 8.75, 8.75]))


def lines(from_m=0, to_m=40, right_m=0.0):
    return [shapely.LineString(points([from_m, to_m], [2.5 * row + right_m] * 2)) for row in range(4)]


def written(path, shapes, crs="EPSG:4326", **fields):
    shapes = shapely.transform(
        shapes, pyproj.Transformer.from_crs(4326, crs, True).transform, interleaved=False
    )
    columns = [np.array(values, object if isinstance(values[0], str) else None) for values in fields.values()]
    pyogrio.raw.write(path, shapely.to_wkb(shapes), columns, list(fields), crs=crs, geometry_type="Unknown")
    return path


def mapped(survey, *files):
    return make_maps(survey, MapOptions(blocks=files))


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("a.geojson", "EPSG:4326"),
        ("a.geojson", "EPSG:3857"),
        ("a.shp", "EPSG:2226"),
        ("a.gpkg", "EPSG:26910"),
    ],
)
def test_rows_are_read_in_any_format_and_coordinate_system(survey, tmp_path, name, crs):
    path = written(
        tmp_path / name,
        lines(40, 0),
        crs,
        Block=["Côte", "CÔTE", "côte ", "Côte"],
        ROW_NO=[14.0, 13.0, 12.0, 11.0],
    )
    maps = mapped(survey, path)
    assert [(block.name, block.rows_given) for block in maps.blocks] == [("Côte", True)]
    assert list(maps.rows.name) == ["14", "13", "12", "11"]
    assert list(maps.rows.bunches) == list(np.bincount(SMALL.fruit.row))
    assert maps.stretches.ends[0, 0] == pytest.approx(points(40, 0), abs=1e-6)


def test_a_kml_file_holds_outlines_and_rows_in_folders(survey, tmp_path):
    def placemark(name, opening, closing, shape):
        coordinates = " ".join(f"{lon},{lat},12" for lon, lat in shapely.get_coordinates(shape))
        inner = f"{opening}<coordinates>{coordinates}</coordinates>{closing}"
        return f"<Placemark><name>{name}</name>{inner}</Placemark>"

    ring = ("<Polygon><outerBoundaryIs><LinearRing>", "</LinearRing></outerBoundaryIs></Polygon>")
    rows = "".join(
        placemark(f"R{n}", "<LineString>", "</LineString>", line) for n, line in enumerate(lines())
    )
    (tmp_path / "farm.kml").write_text(
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Document>'
        f"<Folder><name>a</name>{placemark('&lt;b&gt;x', *ring, outline(0, 40))}</Folder>"
        f"<Folder><name>b</name>{rows}</Folder></Document></kml>"
    )
    maps = mapped(survey, tmp_path / "farm.kml")
    assert (maps.blocks[0].name, list(maps.rows.name)) == ("<b>x", ["R0", "R1", "R2", "R3"])
    assert maps.blocks[0].area_ha == pytest.approx(0.04, rel=0.01)


def test_outlines_cut_found_rows_into_blocks(survey, tmp_path):
    (tmp_path / "shape").mkdir()
    shapes = [outline(-2, 15), outline(15, 42), outline(300, 340)]
    written(tmp_path / "shape" / "blocks.shp", shapes, name=["Lower", "Upper", "Far"])
    maps = mapped(survey, shutil.make_archive(tmp_path / "blocks", "zip", tmp_path / "shape"))
    lower = SMALL.fruit.along_m < 15
    assert {block.name: block.bunches for block in maps.blocks} == {
        "Lower": pytest.approx(lower.sum(), rel=0.02),
        "Upper": pytest.approx((~lower).sum(), rel=0.02),
    }
    assert told(maps, "Not surveyed, and not shown: Block Far")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"CLIENT_NAM": ["Us", "Us"], "NAME": ["Main", "Spare"]}, "FIELD_NAME"),
        ({"FieldName": ["Home", "Home"], "id": [1, 2]}, "Name"),
        ({"id": [1, 2]}, "NOM_PARCELLE"),
        ({"farm": ["a", "b"], "area": [1.5, 2.5]}, "Talhao"),
        ({"area": [1.5, 2.5]}, "field_id"),
    ],
)
def test_blocks_keep_the_names_that_farm_software_gave_them(survey, tmp_path, caplog, fields, field):
    caplog.set_level(logging.INFO, "ground_station")
    shapes = [outline(-2, 15), outline(15, 42)]
    path = written(tmp_path / "a.geojson", shapes, **fields, **{field: ["Syrah", "Merlot"]})
    assert {block.name for block in mapped(survey, path).blocks} == {"Syrah", "Merlot"}
    assert f"2 outlines, named by the field {field}." in caplog.text


def test_a_shapefile_is_found_in_its_zipped_folder(survey, tmp_path):
    (folder := tmp_path / "export" / "Client" / "Farm").mkdir(parents=True)
    written(folder / "blocks.shp", [outline(-2, 42)], FIELD_NAME=["Viña"])
    (folder / "._blocks.shp").write_text("of macOS")
    (folder / "blocks.json").write_text("{}")
    archive = shutil.make_archive(tmp_path / "a!b", "zip", tmp_path / "export")
    assert [block.name for block in mapped(survey, archive).blocks] == ["Viña"]


def test_a_boundary_drawn_as_a_path_is_an_outline_or_is_refused(survey, tmp_path):
    def path(last):
        return shapely.LineString(
            points([-2, 42, 42, -2, -2][:last], [-1.25, -1.25, 8.75, 8.75, -0.9][:last])
        )

    sides = shapely.MultiLineString(list(pairwise(outline(-2, 42).exterior.coords)))
    for name, shape in (("missed.geojson", path(5)), ("sides.geojson", sides)):
        (block,) = mapped(survey, written(tmp_path / name, [shape], name=["Syrah"])).blocks
        assert (block.name, block.rows, block.bunches) == ("Syrah", 4, len(SMALL.fruit.row))
    with pytest.raises(RowscoutError, match="does not close"):
        mapped(survey, written(tmp_path / "open.geojson", [path(4)], name=["Syrah"]))


def test_one_pass_serves_rows_that_lie_end_to_end(survey, tmp_path):
    maps = mapped(survey, written(tmp_path / "a.geojson", lines(0, 20) + lines(20, 40), block=[*"aaaabbbb"]))
    lower = SMALL.fruit.along_m < 20
    assert [block.bunches for block in maps.blocks] == pytest.approx([lower.sum(), (~lower).sum()], abs=3)


@pytest.mark.parametrize(("right_m", "uncertain"), [(0.6, False), (1.15, True)])
def test_rows_drawn_half_a_spacing_off_are_uncertain(survey, tmp_path, right_m, uncertain):
    maps = mapped(survey, written(tmp_path / "a.geojson", lines(right_m=right_m)))
    assert list(maps.rows.uncertain) == [uncertain] * 4


def test_a_drifting_drive_that_goes_on_past_the_files_rows_does_not_crowd_on_to_them(tmp_path):
    survey = surveyed(tmp_path, replace(SMALL, rows=12), receiver=ORDINARY, legs=one_side(range(12)))
    maps = mapped(survey, SMALL.write_rows(tmp_path / "rows.geojson"))
    assert sum(block.rows for block in maps.blocks) in (11, 12, 13)
    assert maps.rows.uncertain[maps.rows.passes > 1].all()


def test_a_broken_feature_is_reported(survey, tmp_path):
    path = SMALL.write_rows(tmp_path / "rows.geojson")
    rows = json.loads(path.read_text())
    rows["features"][0]["geometry"]["coordinates"][0][0] = None
    path.write_text(json.dumps(rows))
    maps = mapped(survey, path)
    assert (maps.blocks[0].name, maps.blocks[0].rows) == (SMALL.name, 3) and told(maps, "no shape")


def test_a_file_of_somewhere_else_is_reported(survey, tmp_path):
    maps = mapped(survey, replace(SMALL, lat=10).write_rows(tmp_path / "rows.geojson"))
    assert not maps.blocks[0].rows_given and told(maps, "No survey follows")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.geojson", "{", "cannot be read"),
        ("a.kml", "", "cannot be read"),
        ("a.zip", "PK", "Zip it again"),
        ("a.txt", "", "Give one of"),
        ("a.geojson", json.dumps({"type": "Point", "coordinates": [1, 2]}), "no polygons and no lines"),
        (
            "a.json",
            json.dumps({"type": "LineString", "coordinates": [[38, -121], [38, -122]]}),
            "comes first",
        ),
        ("a.json", json.dumps({"type": "LineString", "coordinates": [[-121.8, 38], [-122, 38]]}), "at most"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(survey, tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(RowscoutError, match=words):
        mapped(survey, tmp_path / name)


def test_a_shapefile_without_its_coordinate_system_is_refused(survey, tmp_path):
    path = written(tmp_path / "a.shp", lines(), "EPSG:26910")
    path.with_suffix(".prj").unlink()
    with pytest.raises(RowscoutError, match=r"\.prj"):
        mapped(survey, path)


@pytest.mark.parametrize("name", ["a.geojson", "a.json", "a.kml", "a.gpkg", "a.shp"])
def test_a_file_cannot_have_another_file_read(tmp_path, name):
    other = written(tmp_path / "other.geojson", lines())
    (tmp_path / name).write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    assert len(read_farm(other).rows) == 4
    with pytest.raises(RowscoutError, match=r"cannot be read|no polygons"):
        read_farm(tmp_path / name)


def test_a_coordinate_system_that_names_a_file_is_refused(tmp_path):
    path = written(tmp_path / "a.shp", lines())
    path.with_suffix(".prj").write_text(f"+proj=longlat +nadgrids={tmp_path}/grid")
    with pytest.raises(RowscoutError, match="other files"):
        read_farm(path)
    link = {"type": "link", "properties": {"href": str(path.with_suffix(".prj"))}}
    path = SMALL.write_rows(tmp_path / "rows.geojson")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"crs": link}))
    with pytest.raises(RowscoutError, match="does not say"):
        read_farm(path)
