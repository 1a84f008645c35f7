import base64
import hashlib
import html
import json
import re
import shutil
from dataclasses import replace

import pytest

from firmware_bridge.positions import Positions
from ground_station.maps import EXPLANATIONS, explained, make_maps
from ground_station.report import content_security_policy, season_html, write_report
from ground_station.simulator import Outing, block_of, both_sides, one_side, write_survey
from tests.commands import rowscout
from tests.edge.capture.rig import Row, query, steady, survey
from tests.edge.survey.test_reader import FORMAT_1
from tests.ground_station.surveys import BLOCK, olive_survey, season

QUICK = Outing(fps=2)
FLAGS = r" --[a-z]|rowscout [a-z]"


class Page:
    def __init__(self, surveys, folder, **options):
        write_report(surveys, folder / "report.html", **options)
        self.html = (folder / "report.html").read_text(encoding="utf-8")
        data = re.search(r'type="application/json">(.*?)</script>', self.html)
        self.map = data and json.loads(data[1])
        shown = re.sub(r"<(script|style).*?</\1>", "", self.html, flags=re.DOTALL)
        self.text = " ".join(html.unescape(re.sub("<[^>]*>", " ", shown)).split())
        self.figures = dict(re.findall(r"<dt>([^<]*)</dt><dd><b[^>]*>([^<]*)", self.html))
        assert not re.search(r"\b(nan|inf)\b|None [^w]", self.text)
        assert not re.search(FLAGS, self.text)

    def table(self, name):
        """Each column's cells, by its heading."""
        table = re.search(f'<table id="{name}".*?</table>', self.html, re.DOTALL)[0]
        lines = [re.findall("<t[dh][ >].*?</t[dh]>", line, re.DOTALL) for line in table.split("<tr>")[1:]]
        texts = [[re.sub("<[^>]*>", "", cell).strip() for cell in line] for line in lines]
        return {heading: cells for heading, *cells in zip(*texts, strict=True)}

    def figure(self, label):
        return float(self.figures[label].replace(",", "").rstrip("%"))


def test_the_headline_figures_are_the_blocks(tmp_path):
    path, options = season(tmp_path)
    page, fruit = Page(path, tmp_path, options=options), BLOCK.fruit
    assert page.figure("Bunches seen") == pytest.approx(len(fruit.row), rel=0.01)
    assert page.figure("Bunches per metre") == pytest.approx(len(fruit.row) / 500, abs=0.15)
    assert page.figure("Compactness") == pytest.approx(fruit.compactness.mean(), abs=0.1)
    assert page.figure("Tight bunches") == pytest.approx(100 * (fruit.compactness >= 7).mean(), abs=2)
    assert page.figure("Yield") == pytest.approx(fruit.weight_kg.sum(), rel=0.1)
    assert "Simulated: not a real crop" in page.text and "Since 22 Aug 2026" in page.text
    views = page.map["views"]
    assert views["earlier_bunches_per_m"]["scale"] == views["bunches_per_m"]["scale"]


def test_both_sides_of_a_row_show_each_bunch_once_and_give_no_tonnage_without_counts(tmp_path):
    path = write_survey(tmp_path, BLOCK, replace(QUICK, legs=both_sides(range(BLOCK.rows))))
    page = Page(path, tmp_path, max_per_m=25)
    assert page.figure("Bunches seen") == pytest.approx(len(BLOCK.fruit.row), rel=0.01)
    assert page.map["latest"]["bunches"]["x"]["length"] == pytest.approx(len(BLOCK.fruit.row), rel=0.02)
    assert (page.figures["Yield"], page.map["views"]["bunches_per_m"]["scale"]["high"]) == ("Unknown", 25)


def test_without_a_fix_there_are_counts_and_pictures_but_no_map(tmp_path):
    page = Page(survey(tmp_path, Row(steady()), Positions()).path, tmp_path)
    assert (page.map, page.figures) == (None, {"Bunches seen": "4"})
    assert "There is no map" in page.text and "no GPS fix" in page.text
    assert page.html.count('<img src="data:image/jpeg') == 4


def test_without_a_mount_bunches_are_on_the_track_and_in_no_row(tmp_path):
    page = Page(survey(tmp_path, side=None, distance_m=None).path, tmp_path)
    assert (list(page.map["views"]), page.map["marks"]["rows"]) == (["bunches"], [])
    assert "It needs the camera's side, distance and field of view" in page.text
    assert "4 not placed on a row" in page.text and "Bunches per metre" not in page.figures


def test_a_bare_row_has_no_fruit_but_a_blind_or_puzzled_camera_has_no_count(tmp_path):
    bare = survey(tmp_path, Row(steady(), bunches=0)).path
    assert Page(bare, tmp_path).figures["Bunches seen"] == "0"
    query(bare, "UPDATE frames SET blind = 'dark'")
    query(bare, "DELETE FROM coverage")
    page = Page(bare, tmp_path)
    assert page.figures == {"Bunches": "Not surveyed"} and "71 dark" in page.text
    page = Page(survey(tmp_path, Row(steady(), familiar=lambda index: False)).path, tmp_path)
    assert page.figures == {"Bunches": "Unreliable"} and "may not mean little fruit" in page.text


@pytest.mark.parametrize(("ending", "words"), [("NULL", "was cut short"), ("'cut'", "cut by a power loss")])
def test_a_survey_that_was_cut_says_so_with_its_other_faults(tmp_path, ending, words):
    path = shutil.copy(FORMAT_1, tmp_path)
    query(path, f"UPDATE survey SET ending = {ending}, model_terms = 'not cleared for commercial use'")
    query(path, "UPDATE cameras SET dropped_frames = 9")
    events = "('gps_lost', '', NULL, NULL), ('gps_back', '', 2.5, NULL), ('ground_missed', 'dark', NULL, 3)"
    query(path, f"INSERT INTO events (kind, detail, duration_s, distance_m) VALUES {events}")
    page = Page(path, tmp_path)
    expected = ("Ended early", words, "9 dropped", "fix was lost once, for 2.5 s", "3.0 m of driving")
    expected += ("100% RTK fixed", "not calibrated against a panel", "not cleared for commercial use")
    assert [each for each in expected if each not in page.text] == []
    assert page.figures["Bunches seen"] == "4"


@pytest.mark.parametrize("placed", [True, False])
def test_olive_lots_alone_make_a_report_of_their_ripening(tmp_path, placed):
    page = Page(olive_survey(tmp_path, placed=placed), tmp_path)
    assert page.figures == {"Olive lots": "6", "Latest skin index": "3.0"}
    assert "North 3 (Leccino): +1.00 a week" in page.text and "3 of 6 lots had no chart" in page.text
    assert page.html.count("<circle") == 6
    assert (page.map and len(page.map["marks"]["lots"])) == (6 if placed else None)


def test_pictures_are_bounded_and_a_bunch_costs_a_few_bytes(tmp_path):
    path = write_survey(tmp_path, block_of(10_000), QUICK)
    assert len(Page(path, tmp_path, pictures=50).map["latest"]["pictures"]) == 50
    page = Page(path, tmp_path, pictures=0)
    assert "data:image/jpeg;base64,/" not in page.html and len(page.map["packed"]) < 25 * 10_000


def test_the_policy_allows_the_pages_own_script_only(tmp_path):
    page = Page(FORMAT_1, tmp_path)
    (script,) = re.findall("<script>(.*?)</script>", page.html, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert f"default-src 'none'; script-src 'sha256-{digest}';" in content_security_policy()
    assert content_security_policy() in html.unescape(page.html)


def test_the_command_names_a_bad_survey_and_reports_the_rest(tmp_path, caplog):
    query(write_survey(tmp_path, BLOCK, QUICK).rename(tmp_path / "half.sqlite"), "DROP TABLE thumbnails")
    (tmp_path / "no.sqlite").write_text("no")
    survey(tmp_path, Row(steady(), bunches=2))
    result = rowscout("report", tmp_path, "-o", tmp_path / "a.html")
    assert (result.exit_code, "half.sqlite" in caplog.text, "no.sqlite" in caplog.text) == (1, True, True)
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "2 files could not be read" in page and "<b>2</b>" in page and str(tmp_path) not in page


def test_a_bad_file_among_the_earlier_surveys_is_skipped_too(tmp_path):
    path, options = season(tmp_path)
    (bad := tmp_path / "no.sqlite").write_text("no")
    report = write_report(
        path, tmp_path / "a.html", options=replace(options, compare_with=(*options.compare_with, bad))
    )
    assert report.skipped == (bad,) and report.maps.comparison is not None


@pytest.mark.parametrize("words", ["-o a.pdf", "-o a.html --pictures -1", "-o a.html --max-per-m nan"])
def test_wrong_usage(words):
    assert rowscout("report", FORMAT_1, *words.split()).exit_code == 2


def test_no_advice_for_a_client_holds_a_flag():
    assert not [name for name in EXPLANATIONS if re.search(FLAGS, explained(name).plain)]


def test_three_dates_around_thinning_give_the_change_and_a_chart(tmp_path):
    blocks = {-20: BLOCK, 0: BLOCK, 3: replace(BLOCK, bunches_per_m=(1.0, 2.0, 3.0))}
    paths = [write_survey(tmp_path, block, replace(QUICK, day=day)) for day, block in blocks.items()]
    page, counts = Page(paths, tmp_path), [len(block.fruit.row) for block in blocks.values()]
    assert page.figure("Bunches seen") == pytest.approx(counts[-1], rel=0.01)
    assert re.fullmatch(r"−2\.0 \(−[45]\d%\)", page.table("changes")["Change"][0])
    assert all(cell.startswith("−") for cell in page.table("rows")["Change, bunches per metre"])
    dates = page.table("dates")
    assert dates["Date"] == ["23 Aug 2026", "12 Sep 2026", "15 Sep 2026"]
    assert [int(cell.replace(",", "")) for cell in dates["Bunches seen"]] == pytest.approx(counts, rel=0.01)
    assert page.html.count("<circle") == season_html(make_maps(paths)).count("<circle") == 4 * 3
    assert re.fullmatch(r"[34] to [89]", *page.table("hot-spots")["Rows"])


def test_each_row_has_its_own_date(tmp_path):
    paths = [
        write_survey(tmp_path, BLOCK, replace(QUICK, day=day, legs=one_side(range(rows))))
        for day, rows in ((0, 10), (10, 2))
    ]
    page = Page(paths, tmp_path)
    assert page.table("rows")["Date"] == 2 * ["22 Sep 2026"] + 8 * ["12 Sep 2026"]
    assert "12 Sep 2026 to 22 Sep 2026 ·" in page.text and 'data-view="later_bunches_per_m"' in page.html


def test_an_unmapped_survey_stands_by_name_beside_a_mapped_one(tmp_path):
    unmapped = survey(tmp_path, Row(steady()), Positions(), block="Terrace")
    page = Page([write_survey(tmp_path, BLOCK, QUICK), unmapped.path], tmp_path)
    assert "<h1>North slope, Terrace</h1>" in page.html and "Not mapped to rows: Terrace of" in page.text
    assert [count for name, count in page.figures.items() if name.startswith("Terrace, ")] == ["4"]
    assert page.figure("Bunches seen") == pytest.approx(len(BLOCK.fruit.row), rel=0.01)


def test_a_report_with_no_gps_or_on_olives_has_a_date(tmp_path):
    path = survey(tmp_path, Row(steady()), Positions()).path
    query(path, "UPDATE survey SET created_utc_ns = 1789507800e9")
    assert "Counted on 15 Sep 2026 ·" in Page(path, tmp_path).text
    page = Page(olive_survey(tmp_path), tmp_path)
    assert "4 Oct 2026 to 18 Oct 2026 ·" in page.text and "0 deep green 1 yellow-green" in page.text


def test_blurred_bunches_are_told_with_the_frames(tmp_path):
    query(
        path := write_survey(tmp_path, BLOCK, QUICK),
        "UPDATE bunches SET not_rated = 'blurred' WHERE id <= 300",
    )
    page = Page(path, tmp_path, back=("/?q=a&b", "All surveys"))
    assert "i Frames" in page.text and "300 bunches were too blurred to rate" in page.text
    assert 'href="/?q=a&amp;b">← All surveys' in page.html
