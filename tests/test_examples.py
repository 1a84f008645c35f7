"""Every Python example in the manual, run on a small farm's files."""

import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pyogrio.raw
import pytest

import rowscout
from ground_station.simulator import Block, Outing, Scenario, Simulation, write_survey
from models.rebuild.compactness.composites import on_a_board
from tests.edge.olives.trays import saved, tray
from tests.vineyard import write_data

EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    )
}


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    farm = tmp_path_factory.mktemp("farm")
    for name in ("row-12", "trays", "rated/images"):
        (farm / name).mkdir(parents=True)
    row = Simulation(Scenario(length_m=1))
    for frame in row.frames():
        saved(farm / "row-12" / f"{frame.index}.jpg", frame.image)
    (farm / "drive.nmea").write_text(row.nmea())
    saved(farm / "trays" / "a.jpg", tray().image)

    shutil.copytree(write_data(farm / "DATA", "boxes") / "images", farm / "photos")
    saved(farm / "a.jpg", cv2.imread(str(farm / "photos" / "vine0.png")))
    rng, ratings = np.random.default_rng(1000), ["image,rating"]
    for number, packing in enumerate(np.linspace(2, 8, 13)):
        saved(farm / "rated" / "images" / f"{number}.png", on_a_board(rng, packing, 14)[0])
        ratings.append(f"{number}.png,{packing:.0f}")
    (farm / "rated" / "ratings.csv").write_text("\n".join(ratings))

    block = Block()
    write_survey(farm / "surveys", block, Outing(fps=2, thumbnails=5))
    layout, _, lines, fields = pyogrio.raw.read(block.write_rows(farm / "rows.geojson"))
    pyogrio.raw.write(
        farm / "rows.shp", lines, fields, layout["fields"], geometry_type="LineString", crs="EPSG:4326"
    )
    sites = rowscout.make_maps(farm / "surveys").suggested_sites
    block.write_counts(farm / "sites.csv", [(each.lon, each.lat, each.length_m) for each in sites])
    return farm


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs_and_prints_a_result(name, farm, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(farm, tmp_path / "farm"))
    exec(EXAMPLES[name], {})
    assert re.search(r"\d", capsys.readouterr().out)


def test_every_public_function_has_an_example():
    functions = [name for name in rowscout.__all__ if name.islower()]
    assert [name for name in functions if f"{name}(" not in "".join(EXAMPLES.values())] == []


def test_dir_shows_the_public_names():
    assert {"Detections", "RowscoutError", "run_survey", "train"} <= set(dir(rowscout))
