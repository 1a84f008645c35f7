import csv
import json
import re

import pyogrio
import pytest
import shapely

from ground_station.exports import export_surveys
from ground_station.maps import MapOptions
from ground_station.simulator import Block, Outing, write_survey


@pytest.mark.parametrize("name", ["Viña", "x;=1+1", 'x;"@a', "x\t-1", "x\n =1", "North"])
def test_a_name_stays_text_however_a_spreadsheet_splits_the_line(tmp_path, name):
    survey = write_survey(tmp_path, Block(name=name, rows=1, length_m=4.0), Outing(fps=2))
    export_surveys(survey, path := tmp_path / "a.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf") != name.isascii()
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert {row["block"].replace("'", "") for row in csv.DictReader(file)} == {name}
    assert not re.search(r'[;\t\n][ "]*[-=+@]', path.read_text("utf-8-sig"))


def test_shapes_across_180_degrees_are_cut_there_and_keep_their_size(tmp_path):
    def shapes(lon, layer):
        path = tmp_path / f"{lon}-{layer}.geojson"
        export_surveys(surveys[lon], path, layer=layer, options=MapOptions(rates=(1, 2)))
        return [
            shapely.geometry.shape(each["geometry"]) for each in json.loads(path.read_bytes())["features"]
        ]

    surveys = {
        lon: write_survey(tmp_path / str(lon), Block(rows=4, length_m=30.0, lat=-17, lon=lon), Outing(fps=2))
        for lon in (179.99995, 179.9)
    }
    for layer, size in (("blocks", shapely.area), ("prescription", shapely.area), ("rows", shapely.length)):
        across, beside = (shapes(lon, layer) for lon in surveys)
        assert shapely.is_valid(across).all() and shapely.total_bounds(across)[::2].tolist() == [-180, 180]
        assert size(across).sum() == pytest.approx(size(beside).sum(), rel=0.02)
    export_surveys(surveys[179.99995], tmp_path / "all.gpkg")
    assert pyogrio.read_info(tmp_path / "all.gpkg", "rows")["geometry_type"] == "MultiLineString"
