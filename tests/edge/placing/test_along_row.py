"""A row with no GPS, from the footage to the map."""

import csv
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.capture import load_config, place_survey
from edge.placing import step_between, stepped
from edge.placing.travel import measure_travel
from edge.survey import describe
from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from ground_station.exports import export_surveys, read_bunches
from ground_station.maps import CountLine, MapOptions, make_maps
from ground_station.simulator import Outing, write_survey
from tests.commands import rowscout
from tests.edge.capture.rig import LAT, LON, Row, capture, fixes, places, query, survey
from tests.ground_station.report.test_report import Page
from tests.ground_station.surveys import BLOCK

NO_MOUNT = {"side": None, "distance_m": None, "hfov_deg": None}
SHARES = np.linspace(0, 1, 91)
DRIVE_M = (20 * SHARES + 2 * np.sin(2 * np.pi * SHARES)).tolist()  # a steady speed would be 2 m out
TRUE_M = list(range(2, 20))


def by_length(folder, row=None, **settings):
    settings = NO_MOUNT | {"block": "A", "row_name": "12", "row_length_m": 20.0} | settings
    return survey(folder, row or Row(DRIVE_M, bunches=18), Positions(), **settings)


def along_m(path):
    return [each for (each,) in query(path, "SELECT along_m FROM bunches ORDER BY frame_id")]


def farm_rows(folder, length_m=20.5):
    """Row 12 runs east."""
    line = [stepped(LAT, LON, 0, east_m)[::-1] for east_m in (0, length_m)]
    shape = {"type": "LineString", "coordinates": line}
    feature = {"type": "Feature", "properties": {"block": "a", "row": "012"}, "geometry": shape}
    (folder / "rows.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    return MapOptions(blocks=folder / "rows.geojson")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    return by_length(tmp_path_factory.mktemp("row"))


def test_each_bunch_gets_its_metre_its_vine_and_its_size_but_no_place(measured, tmp_path):
    assert "18 along the row" in describe(measured)
    assert rowscout("export", measured.path, "-o", tmp_path / "a.csv", "--vine-spacing", 2.45).exit_code == 0
    lines = list(csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [float(line["along_m"]) for line in lines] == pytest.approx(TRUE_M, abs=0.1)
    assert [int(line["vine"]) for line in lines] == [each // 2.45 + 1 for each in TRUE_M]
    assert {(line["row"], line["lat"], round(float(line["width_cm"]))) for line in lines} == {("12", "", 10)}


def test_a_row_that_lies_nowhere_has_vines_sites_and_a_yield(measured, tmp_path):
    cells = {"row": "12", "vines": "2", "bunches": "8", "weight_kg": "2"}
    options = MapOptions(
        counts=[CountLine("here", cells | {"vine": vine}) for vine in "247"], vine_spacing_m=2.1
    )
    maps = make_maps(measured.path, options)
    (block,) = maps.blocks
    assert (block.name, block.outline, block.bunches, maps.zones) == ("A", None, 18, ())
    assert block.harvest.tonnes[0] == pytest.approx(18 * 2 * 0.25e-3, rel=0.15)
    assert {site.lat for site in maps.suggested_sites} == {None} and np.isnan(maps.bunches.lat).all()
    for layer in ("blocks", "rows", "stretches", "sites", "season"):
        export_surveys(measured.path, tmp_path / "a.geojson", layer=layer)
        features = json.loads((tmp_path / "a.geojson").read_bytes())["features"]
        assert {feature["geometry"] for feature in features} == {None}
    assert export_surveys(measured.path, tmp_path / "a.gpkg").counts["stretches"] == 10
    with pytest.raises(RowscoutError, match=r"^There are no zones to give rates to, as rows with no GPS"):
        export_surveys(measured.path, tmp_path / "a.zip", options=MapOptions(rates=(1, 2)))
    page = Page(measured.path, tmp_path, options=options)
    assert page.map is None and "A, row 12 Vine 1" in page.text and page.figures["Bunches per metre"] == "0.9"
    beside = Page([measured.path, write_survey(tmp_path, BLOCK, Outing(fps=2))], tmp_path)
    assert beside.table("blocks")["Block"] == ["A", "North slope"] and "A, row 12 Vine 1" in beside.text


def test_the_farms_row_of_that_name_and_length_gives_the_place(measured, tmp_path):
    table = read_bunches(measured.path, farm_rows(tmp_path))
    found = [step_between(LAT, LON, *place) for place in zip(table["lat"], table["lon"], strict=True)]
    assert np.array(found) == pytest.approx(np.outer(TRUE_M, (0, 1.025)), abs=0.1)
    other = make_maps(measured.path, farm_rows(tmp_path, 40))
    assert other.blocks[0].outline is None and any("no one row of that name" in note for note in other.notes)


def test_the_other_side_driven_back_is_the_same_row(measured, tmp_path):
    back = by_length(tmp_path, Row(DRIVE_M[::-1], bunches=18), row_reversed=True)
    assert along_m(back.path) == pytest.approx(TRUE_M[::-1], abs=0.1)
    maps = make_maps([measured.path, back.path])
    assert (maps.rows.bunches.tolist(), maps.rows.passes.tolist()) == ([18], [2])


@pytest.mark.parametrize("row", [None, "12"])
def test_a_track_of_a_start_and_an_end_serves_too(tmp_path, row):
    ends = [replace(fix, speed_mps=None, course_deg=None) for fix in fixes(DRIVE_M)[::90]]
    summary = survey(tmp_path, Row(DRIVE_M, bunches=18), Positions("gpx", Track(ends)), row_name=row)
    assert np.array(places(summary.path)) == pytest.approx(np.array([(each, 1) for each in TRUE_M]), abs=0.1)
    assert summary.gps_outages.count == 0
    maps = make_maps(summary.path)
    assert (maps.rows.name.tolist(), maps.rows.bunches.tolist()) == ([row or "1"], [18])
    assert maps.blocks[0].outline is not None
    place_survey(summary.path, distance_m=1.1)
    assert [east_m for _, east_m in places(summary.path)] == pytest.approx([1.1] * 18, abs=0.02)


def test_a_start_and_an_end_need_no_name_or_mount_while_the_row_is_alone(measured, tmp_path):
    ends = [replace(fix, speed_mps=None, course_deg=None) for fix in fixes(DRIVE_M)[::90]]
    path = survey(
        tmp_path, Row(DRIVE_M, bunches=18), Positions("gpx", Track(ends)), block="A", **NO_MOUNT
    ).path
    maps = make_maps(path)
    assert (maps.rows.name.tolist(), maps.rows.bunches.tolist()) == (["unnamed"], [18])
    assert maps.blocks[0].outline is not None and maps.suggested_sites
    both = make_maps([path, measured.path])
    assert both.rows.name.tolist() == ["12"] and "Its row has no name" in both.notes[0]


def test_a_row_that_is_not_mapped_is_named(measured, tmp_path):
    page = Page([measured.path, by_length(tmp_path, row_name="13", row_length_m=200.0).path], tmp_path)
    assert "Not mapped to rows: A, row 13 of" in page.text
    assert sorted(page.table("surveys")["Block"]) == ["A, row 12", "A, row 13"]
    assert any(label.startswith("A, row 13, ") for label in page.figures)


class Dazzled(Row):
    """Some frames are noise."""

    def __init__(self, lost):
        super().__init__(DRIVE_M, bunches=18)
        self._lost = lost

    def _frames(self):
        for frame in super()._frames():
            if frame.index in self._lost:
                noise = np.random.default_rng(frame.index).integers(0, 90, (20, 40, 3), np.uint8)
                frame.image[:] = cv2.resize(noise, (320, 160), interpolation=cv2.INTER_NEAREST)
                self._found = replace(
                    self._found,
                    boxes=self._found.boxes[:0],
                    scores=self._found.scores[:0],
                    labels=0 * self._found.labels,
                )
            yield frame


def test_lost_travel_gives_no_place_unless_the_mount_bears_it_out(tmp_path):
    lost = by_length(tmp_path, Dazzled(range(40, 52)))
    assert set(along_m(lost.path)) == {None} and "travel was lost" in describe(lost)
    assert "travel was lost" in make_maps(lost.path).notes[0]
    place_survey(lost.path, side="right", distance_m=1.0, hfov_deg=90.0)
    doubts = query(lost.path, "SELECT doubt NOT NULL, along_m IS NULL FROM bunches")
    assert set(doubts) == {(0, 0), (1, 1)}
    assert all(abs(each - round(each)) < 0.2 for each in along_m(lost.path) if each)
    maps = make_maps(lost.path)
    assert maps.rows.doubt[0] == "unlinked" and np.isnan(maps.stretches.bunches[4:6]).all()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"row_length_m": 200.0}, "a bunch would be"),
        ({"row_length_m": 10.0, "side": "right", "distance_m": 1.0, "hfov_deg": 90.0}, "travelled 20 m"),
    ],
)
def test_a_length_that_does_not_fit_gives_no_place(tmp_path, settings, words):
    summary = by_length(tmp_path, **settings)
    assert summary.bunches_along_row == 0 and words in summary.row_warnings[0]
    assert rowscout("place", summary.path, "--row-length", 20).exit_code == 0
    assert along_m(summary.path) == pytest.approx(TRUE_M, abs=0.1)


def test_a_recording_that_is_stopped_is_not_stretched_to_the_row(tmp_path):
    row = Row(DRIVE_M, bunches=18, before_frame=lambda index: index == 60 and run.stop.set())
    run = capture(tmp_path, row, Positions(), row_name="12", row_length_m=20.0, **NO_MOUNT)
    (summary,) = run.surveys()
    assert summary.bunches_along_row == 0 and "stopped before" in summary.row_warnings[0]
    assert place_survey(summary.path, row_length_m=20).bunches_along_row == 0


@pytest.mark.parametrize("seed", range(8))
def test_a_gap_is_told_from_braking(seed):
    rng, times_s = np.random.default_rng(seed), np.arange(600) / 10
    speeds = 700 * (1 + 0.4 * np.sin(times_s / 4 + seed)) * np.clip(np.abs(times_s - 45) / 0.7 - 2, 0, 1)
    true_px, depths = speeds / 10, np.ones(600)
    depths[100:180], depths[250:270] = rng.uniform(1.7, 4, 2)
    shaken = np.diff(rng.normal(0, 1.5, 601))
    fruit_px = np.where((depths > 1) | (np.abs(times_s - 45) < 6), np.nan, true_px + shaken)
    travel = measure_travel(np.full(600, 0.1), true_px / depths + shaken, fruit_px)
    places, truth = (np.cumsum(each) / each.sum() for each in (travel.steps_px, true_px))
    assert np.abs(places - truth).max() < 0.015 and travel.unsure_px < 0.03 * true_px.sum()


def test_the_rows_keys_go_together(tmp_path):
    (config := tmp_path / "a.toml").write_text("row = 12\nrow_reversed = true\n")
    settings = load_config(config, row_length=85)
    assert (settings.row, settings.row_length_m, settings.row_reversed) == ("12", 85, True)
    for wrong in ({"row": "1"}, {"row_length": 85}, {"row": "1", "row_length": 85, "second_camera": "usb"}):
        with pytest.raises(RowscoutError, match="row"):
            load_config(**wrong)
