import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest

from firmware_bridge.errors import RowscoutError
from ground_station.maps import CountLine, CountRefused, MapOptions, check_count, make_maps
from ground_station.simulator import one_side
from testbed.map_truth import fill_in_sites
from tests.commands import rowscout
from tests.ground_station.maps.surveys import LARGE, SMALL, surveyed, told

BLOCK = replace(LARGE, rows=12)
TONNES = BLOCK.fruit.weight_kg.sum() / 1000
HEADER = "row,from_m,length_m,bunches,weight_kg\n"
THREE = "1,2,8,30,4.5\n2,14,8,40,6\n3,28,8,60,9\n"


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return surveyed(tmp_path_factory.mktemp("small"), replace(SMALL, name="=1+1"))


def harvest_of(survey, folder, text):
    (folder / "counts.csv").write_bytes(text.encode())
    return make_maps(survey, MapOptions(counts=folder / "counts.csv")).blocks[0].harvest


def test_hand_counts_make_up_for_hidden_bunches(tmp_path):
    survey = surveyed(tmp_path, BLOCK, visible=0.8)
    plain = make_maps(survey)
    assert plain.blocks[0].harvest is None and told(plain, "no tonnage")
    sites = plain.suggested_sites
    assert sorted(site.level for site in sites) == ["high"] * 4 + ["low"] * 4 + ["medium"] * 4
    assert np.mean([site.seen_bunches / 8 for site in sites]) == pytest.approx(
        plain.blocks[0].bunches_per_m, rel=0.04
    )
    counts = fill_in_sites(plain, BLOCK, tmp_path / "counts.csv")
    harvest = make_maps(survey, MapOptions(counts=counts)).blocks[0].harvest
    tonnes, low, high = harvest.tonnes
    assert tonnes == pytest.approx(TONNES, rel=0.05) and 0.85 * TONNES < low < TONNES < high < 1.15 * TONNES
    assert harvest.seen_share == pytest.approx(0.8, abs=0.04)
    assert harvest.tonnes_per_ha == pytest.approx(TONNES / (12 * 2.5 * 90 / 1e4), rel=0.05)


@pytest.mark.parametrize("known_by", ["file", "spacing", None])
def test_skipped_rows_are_in_the_yield_only_if_they_are_known(tmp_path, known_by):
    survey = surveyed(tmp_path, BLOCK, legs=one_side(range(0, 12, 2)))
    options = MapOptions(
        blocks=(BLOCK.write_rows(tmp_path / "rows.geojson"),) * (known_by == "file"),
        row_spacing_m=2.5 if known_by == "spacing" else None,
    )
    counts = fill_in_sites(make_maps(survey, options), BLOCK, tmp_path / "counts.csv")
    maps = make_maps(survey, replace(options, counts=counts))
    assert maps.blocks[0].harvest.tonnes[0] == pytest.approx(TONNES if known_by else TONNES / 2, rel=0.05)
    assert told(maps, "If you skipped rows") == (known_by is None)


def test_the_far_part_of_a_block_is_not_guessed(tmp_path):
    survey = surveyed(tmp_path, LARGE, legs=one_side(range(4)))
    options = MapOptions(blocks=(LARGE.write_rows(tmp_path / "rows.geojson"),))
    maps = make_maps(
        survey, replace(options, counts=fill_in_sites(make_maps(survey, options), LARGE, tmp_path / "c"))
    )
    assert maps.blocks[0].harvest.share_of_block == pytest.approx(0.32, abs=0.03) and told(maps, "leaves out")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffHand counts\r\n\r\n"
        + (HEADER + THREE).replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        "Block,Row,Vine,Vines,Clusters,Weight (kg)\n'=1+1,01,2,4,30,4.5\n=1+1,2.0,8,4,40,6\n,3,15,4,60,9\n",
        "row,from,to,count,bunch_g\n1,2,10,30,150\n2,14,22,40,150\n3,28,36,60,150\n4,0,8,,\n",
        "row,from_m,length_m,bunches,weight_kg,weighed\n1,2,8,30,1.5,10\n2,14,8,40,3,20\n3,28,8,60,9,\n",
    ],
)
def test_a_sheet_may_be_kept_in_several_ways(survey, tmp_path, text):
    clean = harvest_of(survey, tmp_path, HEADER + THREE)
    assert clean.bunch_g == pytest.approx(150)
    assert harvest_of(survey, tmp_path, text).tonnes == pytest.approx(clean.tonnes)


def test_too_few_counts_or_weights_give_no_tonnage(survey, tmp_path):
    assert harvest_of(survey, tmp_path, HEADER + THREE.replace("60,9", ",")) is None
    harvest = harvest_of(survey, tmp_path, HEADER + THREE.replace(",9", ","))
    assert harvest.tonnes is None and harvest.bunches[0] > 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + "1,2,8,30,4500", "line 2 makes a bunch weigh 150,000"),
        (HEADER + "1,2,8,-3,", "whole number"),
        (HEADER + "1,2,8,many,", "not a number"),
        (HEADER + "1,2,8,,4", "no bunches"),
        (HEADER + "9,2,8,30,4", "no rows named '9'"),
        (HEADER + "1,38,8,30,4", "runs off its row"),
        (HEADER + "1,2,,30,4", "needs the length"),
        (HEADER + ",2,8,30,4", "needs a place"),
        (HEADER + "1,2,8,30,4\n1,6,8,30,4", "the same vines"),
        (HEADER, "holds no counts"),
        (HEADER.replace("kg", "lb") + THREE, "in no unit"),
        ("lat,lon,length_m,bunches\n38.53,-121.79,8,30", "6 decimals"),
        ("row,lat,lon,length_m,bunches\n3,38.530169,-121.789922,8,30", "not where its row"),
        ("row,vine,vines,from_m,length_m,bunches\n1,6,4,2,8,30", "its vines are not where"),
        ("a,b\n1,2", "needs a header"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_cause(survey, tmp_path, text, words):
    with pytest.raises(RowscoutError, match=words):
        harvest_of(survey, tmp_path, text)


def test_each_command_gives_only_the_notes_that_concern_it(tmp_path, caplog):
    lost = "UPDATE bunches SET lat = NULL, lon = NULL WHERE id = 5"
    survey = surveyed(tmp_path, replace(SMALL, pattern="uniform"), lost)

    def notes(command, *words):
        caplog.clear()
        said = rowscout(command, survey, *words).stderr + caplog.text
        return [each in said for each in ("no GPS fix", "varies too little", "no tonnage")]

    assert notes("sites") == [True, False, False]
    assert notes("yield") == [True, False, True]
    assert notes("export", "-o", tmp_path / "rates.csv", "--rates", "1;2;3") == [True, True, False]


def test_a_decimal_comma_in_one_threshold_is_explained(survey, tmp_path):
    result = rowscout("export", survey, "-o", tmp_path / "a.gpkg", "--thresholds", "7,5")
    assert result.exit_code == 2 and "write 7.5" in result.stderr


def test_the_commands_go_from_sites_to_tonnes(survey, tmp_path):
    sheet = tmp_path / "sites.csv"
    assert rowscout("sites", survey, "-o", sheet, "--sites", 5, "--vine-spacing", 1.5).exit_code == 0
    lines = list(csv.DictReader(io.StringIO(sheet.read_text(encoding="utf-8-sig"))))
    assert [(line["block"], line["length_m"]) for line in lines] == [("'=1+1", "7.50")] * 5
    sites = make_maps(survey, MapOptions(sites=5, vine_spacing_m=1.5)).suggested_sites
    with sheet.open("w", newline="") as file:
        filled = csv.DictWriter(file, lines[0])
        filled.writeheader()
        for line, site in zip(lines, sites, strict=True):
            filled.writerow(
                line | {"bunches": 2 * int(site.seen_bunches), "weight_kg": site.seen_bunches / 5}
            )
    kept = sheet.read_bytes()
    assert rowscout("sites", survey, "-o", sheet).exit_code == 2 and sheet.read_bytes() == kept

    (entry,) = json.loads(rowscout("yield", survey, "--counts", sheet, "--json", "-").stdout)
    assert entry["harvest"]["tonnes"][0] == pytest.approx(2 * len(SMALL.fruit.row) * 100e-6, rel=0.01)
    assert f"{entry['harvest']['tonnes'][0]:.3f} (" in rowscout("yield", survey, "--counts", sheet).stdout
    uncalibrated = rowscout("yield", survey)
    assert uncalibrated.stdout.split()[-5:] == ["-"] * 5 and "no tonnage" in uncalibrated.stderr


@pytest.mark.parametrize(
    "wrong",
    [
        {"vine_spacing_m": float("nan")},
        {"vine_spacings_m": {"North": 0}},
        {"zones": 2, "rates": (1, 2, 3)},
        {"rates": (-1,)},
        {"thresholds": (7,), "rates": (0, 0, 400)},
        {"thresholds": (7, 5)},
        {"thresholds": (70,), "zone_by": "compactness"},
        {"thresholds": (1, 2, 3, 4, 5)},
    ],
)
def test_options_out_of_range_are_refused(wrong):
    with pytest.raises(RowscoutError):
        MapOptions(**wrong)


@pytest.fixture(scope="module")
def leafy(tmp_path_factory):
    """A survey, and an exact count at each of its sites."""
    folder = tmp_path_factory.mktemp("leafy")
    survey = surveyed(folder, BLOCK, visible=0.8)
    maps = make_maps(survey)
    with fill_in_sites(maps, BLOCK, folder / "counts.csv").open() as file:
        picked = list(csv.DictReader(file))
    return survey, [
        {"row": maps.rows.name[site.row], "vine": site.vine, "vines": site.vines}
        | {"bunches": int(line["bunches"]), "weight_kg": float(line["weight_kg"])}
        for site, line in zip(maps.suggested_sites, picked, strict=True)
    ]


def typed(sites, change=dict, only=None):
    return [
        CountLine(f"line {number}", {name: str(value) for name, value in (site | changes).items()})
        for number, site in enumerate(sites, 2)
        for changes in [change(site) if only in (None, number) else {}]
    ]


def share_counted(share):
    return lambda site: {"bunches": round(share * site["bunches"]), "weight_kg": share * site["weight_kg"]}


def ten_weighed(site):
    return {"weight_kg": 10 * site["weight_kg"] / site["bunches"]}


@pytest.mark.parametrize(
    ("slip", "only", "words"),
    [
        (share_counted(0.25), None, "but the camera saw"),
        (share_counted(0.48), None, "its block's sites have"),
        (share_counted(0.1), 5, "line 5 has"),
        (share_counted(10), 5, "line 5 has .* the other sites suggest"),
        (ten_weighed, None, "under weighed"),
        (ten_weighed, 5, "line 5 makes a bunch weigh"),
        (lambda site: {"weight_kg": site["weight_kg"] / 3, "weighed": 10}, None, "as if all were weighed"),
        (lambda site: {"weight_kg": 15, "weighed": 10}, None, "the size that the camera saw"),
        (lambda site: {"weight_kg": site["bunches"], "weighed": site["bunches"]}, 5, "line 5 .* other sites"),
        (lambda site: {"weight_kg": 0.15, "weighed": 10}, 5, "line 5 .* other sites"),
        (lambda site: {"weight_kg": "", "bunch_g": 1500}, None, "the size that the camera saw"),
    ],
)
def test_a_slip_is_refused_by_its_line(leafy, slip, only, words):
    with pytest.raises(CountRefused, match=words) as refusal:
        make_maps(leafy[0], MapOptions(counts=typed(leafy[1], slip, only)))
    assert str(refusal.value).startswith(refusal.value.where) and refusal.value.where.startswith("line ")


def test_ten_heavy_bunches_are_caught_with_no_sizes_by_their_even_weights(leafy, tmp_path):
    survey = surveyed(tmp_path, BLOCK, "UPDATE bunches SET width_cm = NULL", visible=0.8)
    with pytest.raises(CountRefused, match="has the most bunches"):
        make_maps(survey, MapOptions(counts=typed(leafy[1], lambda site: {"weight_kg": 4.5})))


@pytest.mark.parametrize(
    ("change", "share"),
    [
        (dict, 1),
        (lambda site: ten_weighed(site) | {"weighed": 10}, 1),
        (lambda site: {"weight_kg": site["weight_kg"] / 5, "weighed": site["bunches"]}, 0.2),
    ],
)
def test_sites_by_row_and_vine_give_tonnes_which_the_zones_share(leafy, change, share):
    maps = make_maps(leafy[0], MapOptions(counts=typed(leafy[1], change), thresholds=(3.6, 6)))
    tonnes = maps.blocks[0].harvest.tonnes[0]
    assert tonnes == pytest.approx(share * TONNES, rel=0.05)
    zones = BLOCK.zone(BLOCK.fruit.along_m, BLOCK.fruit.row * BLOCK.row_spacing_m)
    true_tonnes = share * np.bincount(zones, BLOCK.fruit.weight_kg) / 1000
    assert [zone.tonnes for zone in maps.zones] == pytest.approx(true_tonnes, rel=0.2)
    assert sum(zone.tonnes for zone in maps.zones) == pytest.approx(tonnes)


def test_one_count_is_checked_with_no_map():
    check_count(CountLine("here", {"bunches": "41", "weight_kg": "1,5", "weighed": "10"}), 36)
    for cells in ({"bunches": "9"}, {"bunches": "x"}, {"bunches": "41", "weight_kg": "6200"}):
        with pytest.raises(CountRefused, match=r"^here"):
            check_count(CountLine("here", cells), 36)


def test_each_block_has_its_own_vine_spacing(tmp_path):
    for name, lat in (("North", 38.54), ("South", 38.53)):
        surveyed(tmp_path, replace(SMALL, name=name, lat=lat))
    spacings = ("--vine-spacing", "north=1.6", "--vine-spacing", 2.5, "--sites", 3)
    sites = list(csv.DictReader(io.StringIO(rowscout("sites", tmp_path, *spacings).stdout)))
    spacings_m = {(site["block"], float(site["length_m"]) / int(site["vines"])) for site in sites}
    assert spacings_m == {("North", 1.6), ("South", 2.5)}
    maps = make_maps(tmp_path, MapOptions(vine_spacings_m={"South": 1.1, "Nroth": 3}))
    first_vines = maps.stretches.number == 1
    assert maps.stretches.to_m[first_vines] == pytest.approx([2] * 4 + [1.1] * 4) and told(maps, "Nroth")
