"""What was not seen stays blank, and the notes say why."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from firmware_bridge.errors import RowscoutError
from ground_station.maps import MapOptions, Use, make_maps
from ground_station.simulator import one_side
from tests.ground_station.maps.surveys import SMALL, surveyed, told

NO_FIX = (
    "UPDATE frames SET lat = NULL, lon = NULL",
    "UPDATE bunches SET lat = NULL, lon = NULL, placement = NULL",
    "DELETE FROM coverage",
    "DELETE FROM fixes",
)
NO_MOUNT = ("UPDATE bunches SET placement = 'vehicle'", "UPDATE coverage SET placement = 'vehicle'")
NO_LENS = (
    "UPDATE bunches SET placement = 'view', width_cm = NULL, length_cm = NULL",
    "UPDATE coverage SET placement = 'view'",
)
UNFAMILIAR = "UPDATE survey SET unreliable = 1"


def in_a_zone(maps, block, along_m, across_m):
    place = block.lon_lat(block.plane_m(np.array(along_m), np.array(across_m)))
    return any(shapely.contains_xy(zone.outline, *place) for zone in maps.zones)


@pytest.mark.parametrize("rows_given", [False, True])
@pytest.mark.parametrize(
    ("changes", "use", "words"),
    [
        (NO_FIX, Use.NO_FIX, "no GPS fix"),
        (NO_MOUNT, Use.NO_MOUNT, "rowscout place"),
        (
            (*NO_LENS, """UPDATE cameras SET mount = '{"tilt_deg": 90, "distance": 3}'"""),
            Use.NO_MOUNT,
            "place",
        ),
        ((UNFAMILIAR,), Use.UNFAMILIAR, "unfamiliar"),
        ((UNFAMILIAR,), Use.UNFAMILIAR, "`rowscout train` and survey again"),
    ],
)
def test_a_survey_that_cannot_be_mapped_gives_no_figures(tmp_path, changes, use, words, rows_given):
    files = (SMALL.write_rows(tmp_path / "rows.geojson"),) * rows_given
    maps = make_maps(surveyed(tmp_path, SMALL, *changes), MapOptions(blocks=files))
    assert (maps.blocks, maps.zones, len(maps.stretches.row), len(maps.gaps.row)) == ((), (), 0, 0)
    assert list(maps.bunches.use) == [use] * len(SMALL.fruit.row)
    assert told(maps, words)


def test_an_unfamiliar_survey_does_not_thin_a_good_one(tmp_path):
    surveys = [surveyed(tmp_path), surveyed(tmp_path, SMALL, UNFAMILIAR, visible=0.0)]
    assert make_maps(surveys).blocks[0].bunches == len(SMALL.fruit.row)
    trusted = make_maps(surveys, MapOptions(trust_unfamiliar=True))
    assert trusted.blocks[0].bunches == len(SMALL.fruit.row) / 2
    assert told(trusted, "as you asked")


def test_without_a_lens_there_are_counts_but_no_areas(tmp_path):
    maps = make_maps(surveyed(tmp_path, SMALL, *NO_LENS), MapOptions(zone_by="area_cm2_per_m"))
    assert (maps.blocks[0].bunches, maps.blocks[0].area_cm2_per_m) == (len(SMALL.fruit.row), None)
    assert np.isnan(maps.stretches.area_cm2_per_m).all()
    assert maps.zones == () and told(maps, "has no zones")


def test_no_fruit_is_zero_on_given_rows_and_no_row_without_them(tmp_path):
    survey = surveyed(tmp_path, visible=0.0)
    assert make_maps(survey).blocks == () and told(make_maps(survey), "no row that bears fruit")
    maps = make_maps(survey, MapOptions(blocks=(SMALL.write_rows(tmp_path / "rows.geojson"),)))
    assert list(maps.rows.bunches) == [0, 0, 0, 0]
    assert maps.blocks[0].gap_m == pytest.approx(160, abs=0.5)


def test_blind_ground_is_blank_and_is_no_gap(tmp_path):
    blind = (
        "DELETE FROM coverage WHERE last_frame_id BETWEEN 21 AND 41",
        "DELETE FROM bunches WHERE frame_id BETWEEN 19 AND 41",
    )
    maps = make_maps(surveyed(tmp_path, SMALL, *blind))
    first = maps.stretches.row == 0
    assert np.isnan(maps.stretches.bunches_per_m[first]).sum() in (6, 7)
    assert (len(maps.rows.name), len(maps.gaps.row), maps.rows.passes[0]) == (4, 0, 1)
    assert in_a_zone(maps, SMALL, 4, 0) and not in_a_zone(maps, SMALL, 17, 0)


@pytest.mark.parametrize(("rows", "bridged"), [([0, 1, 2, 4, 5, 6], False), ([0, 2, 4, 6], True)])
def test_a_missed_row_is_blank_but_surfaces_span_every_second_row(tmp_path, rows, bridged):
    block = replace(SMALL, rows=7)
    options = MapOptions(blocks=(block.write_rows(tmp_path / "rows.geojson"),))
    maps = make_maps(surveyed(tmp_path, block, legs=one_side(rows)), options)
    assert list(np.flatnonzero(np.isfinite(maps.rows.bunches_per_m))) == rows
    assert in_a_zone(maps, block, 20, 7.5) == bridged


def test_a_wild_fix_spoils_nothing_else(tmp_path):
    wild = (
        """UPDATE coverage SET geometry = '{"type":"LineString","coordinates":[[0,0],[0,0.00001]]}'"""
        " WHERE id = 9",
        "UPDATE bunches SET lon = 0, lat = 0 WHERE id = 30",
    )
    (block,) = make_maps(surveyed(tmp_path, SMALL, *wild)).blocks
    assert (block.rows, block.bunches) == (4, pytest.approx(len(SMALL.fruit.row), rel=0.01))


@pytest.mark.parametrize("damage", ["UPDATE coverage SET geometry = '{'", "UPDATE bunches SET lat = 'x'"])
def test_a_damaged_survey_is_named_and_skipped(tmp_path, damage):
    bad = surveyed(tmp_path, SMALL, damage, seed=1)
    with pytest.raises(RowscoutError, match="cannot be used as a survey"):
        make_maps(bad)
    maps = make_maps([bad, surveyed(tmp_path)])
    assert maps.skipped == (bad,) and told(maps, bad.name)
    assert maps.blocks[0].bunches == len(SMALL.fruit.row)
