"""Ground whose count is in doubt is blank and marked, and moves no figure."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely
from pyproj import Transformer

from edge.survey import DOUBTS
from ground_station.exports import export_surveys
from ground_station.maps import MapOptions, Use, make_maps
from ground_station.simulator import ORDINARY, RTK, one_side
from tests.commands import rowscout
from tests.ground_station.maps.surveys import SMALL, doubted, surveyed, told
from tests.ground_station.maps.test_unknown import NO_FIX, in_a_zone
from tests.ground_station.report.test_report import Page

BLOCK = replace(SMALL, rows=7, bunches_per_m=(4.0, 4.0, 4.0))
FRAMES = 21, 41  # about 10 to 24 m along the first row
PER_M = len(BLOCK.fruit.row) / 280


def grades(page):
    return {
        topic: grade for grade, topic in re.findall(r'class="grade (\w+)".*?</span>(.*?)</dt>', page.html)
    }


def frames_of_row(survey, row):
    passes = make_maps(survey).passes
    return [int(frames[passes.row == row][0]) for frames in (passes.first_frame_id, passes.last_frame_id)]


@pytest.mark.parametrize("swath_m", [None, 2.0])
@pytest.mark.parametrize("doubt", [*DOUBTS, "of_a_later_release"])
def test_doubted_ground_is_blank_and_is_nothing_else(tmp_path, doubt, swath_m):
    survey = surveyed(tmp_path, BLOCK, *doubted(*FRAMES, doubt), swath_m=swath_m)
    maps = make_maps(survey, MapOptions(rates=(200, 300, 400), sites=30))
    stretches, (block,) = maps.stretches, maps.blocks
    blank = np.isnan(stretches.bunches_per_m)
    assert list(blank) == list(stretches.doubted_m > 0) and set(stretches.row[blank]) == {0}
    assert (block.doubt, block.doubted_m) == (doubt if doubt in DOUBTS else "other", pytest.approx(17, abs=3))
    assert block.bunches_per_m == pytest.approx(PER_M, rel=0.02)
    assert ([zone.label for zone in maps.zones], len(maps.gaps.row), maps.hot_spots) == (["uniform"], 0, ())
    ground = shapely.linestrings(stretches.ends[blank])
    assert shapely.length(shapely.intersection(ground, maps.zones[0].outline)).sum() < 1e-6  # 0.1 m
    assert in_a_zone(maps, BLOCK, 4, 0) and in_a_zone(maps, BLOCK, 17, 2.5)
    assert not [
        site for site in maps.suggested_sites if site.row == 0 and 10 - site.length_m < site.from_m < 24
    ]
    assert not maps.bunches.weight[maps.bunches.use == Use.DOUBTED].any()
    assert Use.OFF_ROW not in maps.bunches.use and told(
        maps, DOUBTS[doubt].fix if doubt in DOUBTS else "upgrade"
    )


def test_another_pass_that_saw_it_soundly_fills_it_alone(tmp_path):
    maps = make_maps([surveyed(tmp_path, BLOCK, *doubted(*FRAMES)), surveyed(tmp_path, BLOCK, seed=7)])
    assert (maps.blocks[0].doubt, maps.doubted_m) == (None, {})
    assert maps.blocks[0].bunches == pytest.approx(len(BLOCK.fruit.row), abs=2)


def test_doubted_rows_are_not_spanned_like_rows_that_are_skipped(tmp_path):
    sound = surveyed(tmp_path, BLOCK)
    changes = [
        change for row in (1, 3, 5) for change in doubted(*frames_of_row(sound, row), "partly_covered")
    ]
    maps = make_maps(surveyed(tmp_path, BLOCK, *changes))
    assert [in_a_zone(maps, BLOCK, 20, 2.5 * row) for row in range(7)] == [True, False] * 3 + [True]
    assert list(maps.rows.doubt) == [None, "partly_covered"] * 3 + [None] and not len(maps.gaps.row)


@pytest.mark.parametrize("receiver", [RTK, ORDINARY])
@pytest.mark.parametrize("last_frame", [300, 9999])
def test_rows_run_on_behind_a_covered_lens(tmp_path, receiver, last_frame):
    maps = make_maps(
        surveyed(tmp_path, BLOCK, *doubted(101, last_frame, "partly_covered"), receiver=receiver)
    )
    (block,) = maps.blocks
    assert (block.rows, block.seen_m + block.doubted_m) == (
        7,
        pytest.approx(280, rel=0.02 if receiver is RTK else 0.1),
    )
    assert block.doubted_m > 100 and not len(maps.gaps.row)


def test_a_pass_whose_track_disagrees_draws_no_row(tmp_path):
    beyond = surveyed(
        tmp_path, replace(BLOCK, rows=8), *doubted(1, 999, "track_disagrees"), legs=one_side([7])
    )
    maps = make_maps([surveyed(tmp_path, BLOCK), beyond])
    assert maps.blocks[0].rows == 7 and told(maps, "check --fps") and told(maps, "give --blocks")


@pytest.mark.parametrize("doubt", ["unlinked", "partly_covered"])
def test_the_yield_stays_and_its_interval_widens(tmp_path, doubt):
    block = replace(BLOCK, rows=16)
    sound = surveyed(tmp_path / "sound", block)
    half = surveyed(tmp_path, block, *doubted(frames_of_row(sound, 8)[0], 9999, doubt))
    sites = [(site.lon, site.lat, site.length_m) for site in make_maps(half).suggested_sites]
    options = ["--counts", block.write_counts(tmp_path / "counts.csv", sites), "--json", "-"]
    results = [rowscout("yield", survey, *options) for survey in (sound, half)]
    (whole,), (found,) = (json.loads(result.stdout) for result in results)
    assert (whole["unreliable"], found["unreliable"], found["doubt"]) == (False, True, doubt)
    value, low, high = found["harvest"]["tonnes"]
    assert value == pytest.approx(whole["harvest"]["tonnes"][0], rel=0.05) and high - low > 0.5 * value
    assert "in doubt to bear the block's mean" in results[1].stderr


def test_every_export_marks_it(tmp_path, caplog):
    survey = surveyed(tmp_path, BLOCK, *doubted(*FRAMES))
    for layer in ("bunches", "frames", "coverage", "stretches", "rows", "blocks"):
        export_surveys(survey, tmp_path / "out.csv", layer=layer)
        with (tmp_path / "out.csv").open() as file:
            marks = {(row["unreliable"], row["doubt"]) for row in csv.DictReader(file)}
        assert marks == {("true", "unlinked")} | (set() if layer == "blocks" else {("false", "")})
    caplog.clear()
    export_surveys(survey, tmp_path / "out.geojson")
    (listed,) = json.loads((tmp_path / "out.geojson").read_bytes())["surveys"]
    assert listed["doubt"] == "unlinked" and "slow down" in caplog.text
    export_surveys(survey, tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as file:
        places = BLOCK.lon_lat(BLOCK.plane_m(np.array([17, 17]), np.array([0, 5])))
        blank, seen = file.sample(Transformer.from_crs(4326, file.crs, always_xy=True).itransform(places))
        assert (blank == file.nodata).all() and (seen != file.nodata).all()


def test_the_report_gives_the_cause_the_share_and_the_fix(tmp_path):
    clock = "INSERT INTO events (kind, detail, duration_s) VALUES ('clock_offset', {})"
    page = Page(surveyed(tmp_path, BLOCK, clock.format("'found', -2.5")), tmp_path)
    assert (
        grades(page)["Clock"] == "good"
        and "2.5 s ahead" in page.text
        and "Count in doubt" not in grades(page)
    )
    page = Page(surveyed(tmp_path, BLOCK, *doubted(*FRAMES), clock.format("'unknown', NULL")), tmp_path)
    assert re.search(
        r"not be linked: 4% of the frames, .* [67]% of the row blank \(1\d m\). To fix it, slow", page.text
    )
    assert (grades(page)["Count in doubt"], grades(page)["Clock"]) == (
        "note",
        "note",
    )
    assert "<b>In doubt.</b>" in page.html
    for changes in ((), NO_FIX):
        page = Page(surveyed(tmp_path, BLOCK, *doubted(1, 9999, "track_disagrees"), *changes), tmp_path)
        assert (page.figures, grades(page)["Count in doubt"]) == ({"Bunches": "Unreliable"}, "poor")


def test_a_run_of_unfamiliar_frames_is_blank_but_stray_ones_count(tmp_path):
    def unfamiliar(frames):
        marked = f"UPDATE frames SET unreliable = 1 WHERE {frames}"
        return (
            marked,
            f"UPDATE bunches SET unreliable = 1 WHERE frame_id IN (SELECT id FROM frames WHERE {frames})",
        )

    stray = make_maps(surveyed(tmp_path, BLOCK, *unfamiliar("id % 5 = 0")))
    assert (stray.blocks[0].bunches, stray.doubted_m) == (len(BLOCK.fruit.row), {})
    missed = "DELETE FROM bunches WHERE frame_id BETWEEN 21 AND 41"
    survey = surveyed(tmp_path, BLOCK, *unfamiliar("id BETWEEN 21 AND 41"), missed)
    maps, trusted = make_maps(survey), make_maps(survey, MapOptions(trust_unfamiliar=True))
    assert (list(maps.doubted_m), len(maps.gaps.row)) == (["unfamiliar"], 0)
    assert (trusted.doubted_m, len(trusted.gaps.row)) == ({}, 1)
