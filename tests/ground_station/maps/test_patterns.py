from dataclasses import replace

import numpy as np
import pyproj
import pytest
import shapely

from firmware_bridge.errors import RowscoutError
from ground_station.maps import MapOptions, Use, make_maps
from ground_station.simulator import one_side
from testbed.map_truth import hot_spot_overlap, zone_agreement
from tests.ground_station.maps.surveys import LARGE, SMALL, surveyed, told


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return surveyed(tmp_path_factory.mktemp("large"), LARGE)


@pytest.fixture(scope="module")
def maps(survey):
    return make_maps(survey, MapOptions(rates=(100, 200, 300)))


def test_zones_match_the_planted_pattern_and_take_the_growers_rates(maps):
    assert zone_agreement(maps, LARGE) >= 0.9
    assert [(zone.label, zone.rate) for zone in maps.zones] == [("low", 100), ("medium", 200), ("high", 300)]
    assert [zone.bunches_per_m for zone in maps.zones] == pytest.approx(LARGE.bunches_per_m, rel=0.06)
    for index, zone in enumerate(maps.zones):
        stretches = maps.stretches.bunches_per_m[maps.stretches.zone == index]
        assert stretches.mean() == pytest.approx(zone.bunches_per_m, rel=0.04)


def test_a_block_that_gets_nothing_is_named(survey, maps):
    untreated = make_maps(survey, MapOptions(thresholds=(30,), rates=(0, 400)))
    assert told(untreated, "rate is 0 all over") and not told(maps, "rate is 0")


@pytest.mark.parametrize("thresholds", [(7,), ()])
def test_a_small_tight_patch_is_never_merged_away(tmp_path, thresholds):
    patches = ((15.0, 15.0, 14.0), (70.0, 55.0, 5.0))
    block = replace(LARGE, pattern="uniform", tight_patches=patches)
    options = MapOptions(zone_by="compactness", thresholds=thresholds, rates=(0, 400))
    maps = make_maps(surveyed(tmp_path, block), options)
    heart = shapely.Point(block.lon_lat(block.plane_m(np.array(70.0), np.array(55.0))))
    assert [zone.rate for zone in maps.zones if zone.outline.contains(heart)] == [400]


def test_zones_tile_the_block(maps):
    outlines, (block,) = [zone.outline for zone in maps.zones], maps.blocks
    assert shapely.is_valid(outlines).all()
    assert shapely.union_all(outlines).area == pytest.approx(sum(shapely.area(outlines)), rel=1e-4)
    assert sum(zone.area_ha for zone in maps.zones) == pytest.approx(block.area_ha, rel=0.01)
    assert block.area_ha == pytest.approx(30 * 2.5 * 90 / 1e4, rel=0.01)


def test_the_tight_patch_and_the_gap_are_found(maps):
    assert len(maps.hot_spots) == 1 and hot_spot_overlap(maps, LARGE) > 0.7
    longest = np.argmax(maps.gaps.to_m - maps.gaps.from_m)
    assert maps.rows.name[maps.gaps.row[longest]] == "8"
    assert (maps.gaps.from_m[longest], maps.gaps.to_m[longest]) == pytest.approx((30, 38), abs=1)
    assert len(maps.gaps.row) <= 2


def test_a_surface_lies_where_its_grid_says(tmp_path):
    maps = make_maps(surveyed(tmp_path, replace(LARGE, pattern="uniform")))
    grid, surface = maps.blocks[0].grid, maps.blocks[0].surfaces["compactness"]
    down, across = np.nonzero(surface > 6.5)
    east_m = grid.west_m + (across.mean() + 0.5) * grid.cell_m
    north_m = grid.north_m - (down.mean() + 0.5) * grid.cell_m
    lon, lat = pyproj.Transformer.from_crs(grid.epsg, 4326, always_xy=True).transform(east_m, north_m)
    assert LARGE.along_across(np.array(lon), np.array(lat)) == pytest.approx((60, 40), abs=0.4)


def test_the_measures_are_the_plantings(maps):
    fruit, (block,) = LARGE.fruit, maps.blocks
    shown_cm2 = np.pi / 4 * (fruit.width_cm * fruit.length_cm).sum() * 0.925**2
    assert block.area_cm2_per_m == pytest.approx(shown_cm2 / (30 * 90), rel=0.01)
    assert block.compactness == pytest.approx(fruit.compactness.mean(), abs=0.02)
    assert np.nansum(maps.stretches.bunches) == maps.rows.bunches.sum() == len(fruit.row)
    assert np.median(maps.stretches.to_m - maps.stretches.from_m) == 2


def test_zones_can_follow_compactness(survey):
    zones = make_maps(survey, MapOptions(zone_by="compactness", zones=2)).zones
    assert [zone.compactness for zone in zones] == pytest.approx([4.6, 7.4], abs=0.3)


def test_a_uniform_block_is_one_zone_at_the_middle_rate(tmp_path):
    block = replace(LARGE, pattern="uniform", tight_patches=(), rows=16)
    maps = make_maps(surveyed(tmp_path, block), MapOptions(rates=(1, 2, 3)))
    assert [(zone.label, zone.rate) for zone in maps.zones] == [("uniform", 2)]
    assert maps.hot_spots == () and told(maps, "varies too little")


@pytest.mark.parametrize("named", [False, True])
def test_two_dates_are_compared_and_never_averaged(tmp_path, named):
    earlier = surveyed(tmp_path, replace(SMALL, ripening=-1), day=-20, visible=0.5, legs=one_side([0, 1]))
    later = surveyed(tmp_path)
    maps = make_maps(tmp_path, MapOptions(compare_with=(earlier,) * named))
    assert maps.blocks[0].bunches == len(SMALL.fruit.row)
    assert [survey.path for survey in maps.surveys] == ([later] if named else [earlier, later])
    assert (Use.SET_ASIDE in maps.bunches.use) != named
    (change,) = maps.comparison.blocks
    assert change.compared_m == pytest.approx(80, abs=3)
    assert change.bunches_per_m[0] / change.bunches_per_m[1] == pytest.approx(0.5, abs=0.07)
    assert change.compactness[1] - change.compactness[0] == pytest.approx(1, abs=0.2)
    assert (change.utc_ns[1] - change.utc_ns[0]) / 86_400e9 == pytest.approx(20, abs=0.01)
    assert list(np.isnan(maps.comparison.row_change["compactness"])) == [False, False, True, True]
    assert np.nanmean(maps.comparison.surface_change[0]["compactness"]) == pytest.approx(1, abs=0.25)


def test_a_block_shows_each_parts_latest_date_and_says_so(tmp_path):
    maps = make_maps([surveyed(tmp_path, day=-20), surveyed(tmp_path, legs=one_side([0, 1]))])
    assert maps.blocks[0].bunches == len(SMALL.fruit.row) and told(maps, "several dates")


def test_dates_in_the_wrong_order_are_refused(tmp_path):
    with pytest.raises(RowscoutError, match="Swap"):
        make_maps(surveyed(tmp_path, day=-20), MapOptions(compare_with=(surveyed(tmp_path),)))


def test_olive_lots_are_placed_and_followed_over_time(tmp_path):
    def lot(number, name, time, index):
        return (
            "INSERT INTO olive_lots (lot_number, lot, camera_time, lat, lon, photos, calibrated, class_0,"
            " class_1, class_2, class_3, class_4, maturity_index)"
            f" VALUES ({number}, '{name}', '{time}', 37.8, -3.8, 1, 1, 5, 4, 3, 2, 1, {index})"
        )

    olives = ("UPDATE survey SET kind = 'olives'", "DELETE FROM bunches", "DELETE FROM coverage")
    first = (lot(1, "East", "2026-10-01T09:00:00", 0.2), lot(1, "East", "2026-10-01T09:00:00", 1.0))
    second = (lot(1, "east ", "2026-10-15T11:00:00+02:00", 2.0), lot(2, "West", "2026-10-15T09:00:00", 3.0))
    maps = make_maps(
        [surveyed(tmp_path, SMALL, *olives, *lots, day=day) for day, lots in enumerate([first, second])]
    )
    assert [(each.survey, each.maturity_index, each.lat) for each in maps.olive_lots] == [
        (0, 1, 37.8),
        (1, 2, 37.8),
        (1, 3, 37.8),
    ]
    assert [(each.name, each.index_per_week) for each in maps.olive_histories] == [
        ("East", pytest.approx(0.5)),
        ("West", None),
    ]
    assert (maps.blocks, maps.notes) == ((), ())
