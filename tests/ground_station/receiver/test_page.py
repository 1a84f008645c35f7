import csv
import io
import json
import re
import tempfile
import zipfile

import pytest

from ground_station.exports import export_surveys
from ground_station.receiver import add_credential
from ground_station.receiver.downloads import DOWNLOADS, ISOXML
from ground_station.receiver.web import surveys as listing
from ground_station.simulator import Outing, block_of, write_survey
from testbed import random_surveys as surveys
from testbed.receivers import wait_for
from testbed.station import receiving
from tests.ground_station.surveys import olive_survey

BLOCKS = ["<b>x</b>", "=1+1", "../a"]


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """A receiver, and each survey's file by its block's name."""
    folder, paths = tmp_path_factory.mktemp("farm"), {}
    with receiving(folder) as receiver:
        token = add_credential(receiver.store, "device", '"><i>quad</i>')
        for seed, block in enumerate(BLOCKS):
            paths[block] = write_survey(folder / "out", block_of(200), Outing(seed, thumbnails=3))
            with surveys.writing(paths[block]) as database:
                database.execute("UPDATE survey SET block = ?", (block,))
        receiver.sync(folder / "out", token=token)
        yield receiver, paths


def test_a_reader_finds_a_survey_and_opens_its_report_and_an_export(farm, visitor, monkeypatch):
    receiver, page = farm[0], visitor.page
    refused = []
    page.on("console", lambda said: "Content Security Policy" in said.text and refused.append(said.text))
    page.goto(receiver.url)
    page.fill("[name=name]", receiver.login[0])
    page.fill("[name=password]", receiver.login[1])
    visitor.press("button")
    page.wait_for_selector("#surveys")
    assert sorted(page.locator("#surveys strong").all_inner_texts()) == sorted(BLOCKS)
    assert page.locator("#devices strong").all_inner_texts() == ['"><i>quad</i>', "atv"]
    assert page.locator("b, i, script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

    monkeypatch.setattr(listing, "PAGE_SURVEYS", 1)
    page.reload()
    ticked = set()
    for number in (2, 3):  # one on each of two pages, and none on the third
        ticked.add(page.inner_text("#surveys strong"))
        page.check("#surveys input")
        visitor.press("text=Older")
        page.wait_for_url(f"**/*page={number}*")
    page.select_option("[name=format]", ".geojson")
    with page.expect_download() as waiting:
        visitor.press("#download")
    features = json.loads(waiting.value.path().read_bytes())["features"]
    assert re.fullmatch(r".+ and .+ 20\d\d-\d\d-\d\d.geojson", waiting.value.suggested_filename)
    assert {feature["properties"]["block"] for feature in features} == ticked

    page.fill("[name=block]", "<B>")
    visitor.press("#find")
    page.wait_for_url("**/?block=%3CB*")
    assert page.locator("#surveys strong").all_inner_texts() == ["<b>x</b>"]
    visitor.press("#surveys a")
    page.wait_for_url("**/report?*")
    page.wait_for_selector("canvas")
    assert "<b>x</b>" in page.inner_text("body") and page.evaluate("origin") == "null"
    visitor.press("text=All surveys")
    visitor.press("text=Log out")
    page.wait_for_url("**/login")
    page.goto(receiver.url)
    assert page.inner_text("h1") == "Log in" and refused == []
    assert [url for url in visitor.requests if not url.startswith((receiver.url, "data:"))] == []


@pytest.mark.parametrize("suffix", sorted(DOWNLOADS.keys() - {ISOXML}))
def test_every_format_that_is_offered_downloads_under_its_block_and_date(farm, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    receiver, paths = farm
    response = receiver.read("download", survey=paths["../a"].stem, format=suffix)
    assert response.status_code == 200 and len(response.content) > 300
    named = rf"attachment; filename\*=utf-8''a%2020\d\d-\d\d-\d\d{suffix}"
    assert re.fullmatch(named, response.headers["content-disposition"])
    wait_for(lambda: not list(tmp_path.iterdir()))


def test_downloads_equal_what_the_files_give(farm, tmp_path):
    receiver, paths = farm
    ids = [path.stem for path in paths.values()]
    export_surveys(list(paths.values()), tmp_path / "local.csv")
    table = receiver.read("download", survey=ids, format=".csv").content
    assert table == (tmp_path / "local.csv").read_bytes()
    assert "=1+1" not in {row["block"] for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig")))}
    zipfile.ZipFile(io.BytesIO(receiver.read("download", survey=ids, format=".sqlite").content)).extractall(
        tmp_path
    )
    assert all(surveys.contents(tmp_path / path.name) == surveys.contents(path) for path in paths.values())


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"format": ".csv"}, "Tick at least one"),
        ({"format": ".csv", "survey": "absent"}, "no survey absent"),
        ({"format": ".csv", "survey": "../<b>"}, "../&lt;b&gt;&#39; cannot be"),
        ({"format": "/../x", "survey": "absent"}, "must be one of"),
    ],
)
def test_a_bad_request_gets_a_page_that_says_why(farm, query, message):
    response = farm[0].read("download", **query)
    assert response.status_code == 400 and message in response.text


def test_the_list_is_paged_and_searched_as_plain_text(receiver, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SURVEYS", 2)
    for number, block in enumerate(["50% shade", "Viña North", "north_2"]):
        path = surveys.make(tmp_path / "out", f"s{number}", 1, block=block, created_utc_ns=-number)
        with surveys.writing(path) as database:  # the first has no time but the board's own
            database.execute("UPDATE frames SET blind = NULL, utc_ns = ?", (number * 10**18 or None,))
    receiver.sync(tmp_path / "out")

    def found(**query):
        text = receiver.read(**query).raise_for_status().text
        return [number for number in range(3) if f'value="s{number}"' in text]

    assert [found(), found(page=2), found(device="atv", page=2)] == [[1, 2], [0], [0]]
    assert [found(block=text) for text in ("NORTH", "%", "_", "' OR 1=1 --")] == [[1, 2], [0], [2], []]
    assert [found(block=text) for text in ("vina", "VIÑA", "vin\u0303a")] == [[1]] * 3
    assert "2 bunches logged" in receiver.read().text and "3 surveys" in receiver.read().text


def test_an_olive_lot_is_one_lot_and_black_frames_are_not_surveyed(receiver, tmp_path):
    with surveys.writing(olive_survey(tmp_path, ["North 3"], weeks=41)) as database:
        database.execute("UPDATE olive_lots SET lot_number = 1")  # a row for each photo
    with surveys.writing(surveys.make(tmp_path, bunches=1, block="South")) as database:
        database.executescript("DELETE FROM bunches; UPDATE frames SET blind = 'dark'")
    receiver.sync(tmp_path)
    olives, dark = (receiver.read(block=words).text for words in ("north 3", "south"))
    assert "<strong>North 3</strong>" in olives and "1 lot of olives" in olives
    assert "Not surveyed" in dark and "0 bunches" not in dark and "North 3" not in dark


def test_a_download_says_what_it_would_leave_out(station, tmp_path):
    grapes, olives = write_survey(tmp_path, block_of(200), Outing(thumbnails=0)), olive_survey(tmp_path)
    with surveys.writing(grapes) as database:
        database.execute("UPDATE bunches SET lat = NULL, lon = NULL")
    station.sync(tmp_path)
    for ids, suffix, words in (
        ([grapes.stem, olives.stem], ".csv", "is of olives"),
        ([grapes.stem], ".kml", "have no place"),
    ):
        notice = station.read("download", survey=ids, format=suffix)
        assert notice.status_code == 409 and words in notice.text
        assert station.read("download", survey=ids, format=suffix, anyway=1).status_code == 200
