import csv
from dataclasses import replace

import numpy as np
import pytest

from ground_station.maps import MapOptions, make_maps
from ground_station.simulator import one_side
from tests.commands import rowscout
from tests.ground_station.maps.surveys import SMALL, surveyed

THINNED = replace(SMALL, bunches_per_m=(1.0, 2.0, 3.0))


@pytest.mark.parametrize("days", [1, 3])
def test_surveys_around_thinning_give_the_change_and_not_the_mean(tmp_path, days):
    maps = make_maps([surveyed(tmp_path, SMALL), surveyed(tmp_path, THINNED, day=days)])
    counts = [len(block.fruit.row) for block in (SMALL, THINNED)]
    assert maps.blocks[0].bunches == pytest.approx(counts[1], abs=2)
    assert [point.bunches for point in maps.season] == pytest.approx(counts, abs=2)
    assert maps.comparison.blocks[0].bunches_per_m == pytest.approx(np.divide(counts, 160), rel=0.03)


def test_a_season_has_every_date_with_its_own_figures(tmp_path):
    dates = {0: replace(SMALL, ripening=-2), 10: replace(SMALL, ripening=-1), 20: THINNED, 30: SMALL}
    for day, block in dates.items():
        surveyed(tmp_path, block, day=day, legs=one_side(range(1 if day == 30 else 4)))
    surveyed(tmp_path, replace(SMALL, name="Another", lat=38.54), day=5)
    assert rowscout("export", tmp_path, "-o", tmp_path / "season.csv", "--layer", "season").exit_code == 0
    other, *lines = csv.DictReader((tmp_path / "season.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (other["block"], other["time"][:10]) == ("Another", "2026-09-17")
    assert [line["time"][5:10] for line in lines] == ["09-12", "09-22", "10-02", "10-12"]
    assert [line["partial"] for line in lines] == ["false", "false", "false", "true"]
    for line, block in zip(lines[:3], dates.values(), strict=False):
        fruit = block.fruit
        area_cm2 = 0.925**2 * np.pi / 4 * fruit.width_cm @ fruit.length_cm  # leaves hide a little of each
        truth = (
            len(fruit.row),
            area_cm2 / 160,
            fruit.compactness.mean(),
            0.6 + 0.04 * fruit.compactness.mean(),
        )
        found = [float(line[name]) for name in ("bunches", "area_cm2_per_m", "compactness", "closure")]
        assert found == pytest.approx(truth, rel=0.04)


def test_a_block_that_takes_two_nights_is_one_date_of_the_season_and_each_row_keeps_its_own(tmp_path):
    maps = make_maps([surveyed(tmp_path, day=day, legs=one_side((2 * day, 2 * day + 1))) for day in (0, 1)])
    assert [point.bunches for point in maps.season] == pytest.approx([len(SMALL.fruit.row)])
    assert np.rint((maps.rows.utc_s - maps.rows.utc_s[0]) / 86_400).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("ripening", "zoning", "rates"),
    [
        (3.5, {"rates": (0, 0, 400)}, [400]),
        (3.5, {"rates": (0, 400), "thresholds": (7,)}, [400]),
        (-2, {"rates": (0, 400)}, [0]),
        (1, {"rates": (0, 200, 400)}, [200]),
        (1, {"rates": (0, 200, 400), "thresholds": (3, 4)}, [400]),
    ],
)
def test_a_uniform_block_gets_the_rate_that_its_compactness_calls_for(tmp_path, ripening, zoning, rates):
    survey = surveyed(tmp_path, replace(SMALL, ripening=ripening))
    assert [
        zone.rate for zone in make_maps(survey, MapOptions(zone_by="compactness", **zoning)).zones
    ] == rates
