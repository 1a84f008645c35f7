import base64
import csv
import io
import json
import tempfile
import zipfile

import pytest

from ground_station.exports import export_surveys
from ground_station.receiver import add_credential
from ground_station.receiver.store import listing
from ground_station.receiver.web.readers import DOWNLOADS
from ground_station.simulator import Outing, block_of, write_survey
from testbed import random_surveys as surveys
from testbed.receivers import wait_for
from testbed.station import receiving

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


def test_a_reader_finds_a_survey_and_opens_its_report_and_an_export(farm, visitor):
    (receiver, paths), page = farm, visitor.page
    login = base64.b64encode(":".join(receiver.login).encode()).decode()
    page.set_extra_http_headers({"Authorization": f"Basic {login}"})
    refused = []
    page.on("console", lambda said: "Content Security Policy" in said.text and refused.append(said.text))
    page.goto(receiver.url)
    assert sorted(page.locator("#surveys strong").all_inner_texts()) == sorted(BLOCKS)
    assert page.locator("#devices strong").all_inner_texts() == ['"><i>quad</i>', "atv"]
    assert page.locator("b, i, script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

    for block in BLOCKS[:2]:
        page.check(f"[value='{paths[block].stem}']")
    page.select_option("[name=format]", ".geojson")
    with page.expect_download() as waiting:
        visitor.press("#download")
    features = json.loads(waiting.value.path().read_bytes())["features"]
    assert waiting.value.suggested_filename == "2-surveys.geojson"
    assert {feature["properties"]["block"] for feature in features} == set(BLOCKS[:2])

    page.fill("[name=block]", "<B>")
    visitor.press("#find")
    page.wait_for_url("**/?block=*")
    assert page.locator("#surveys strong").all_inner_texts() == ["<b>x</b>"]
    visitor.press("#surveys a")
    page.wait_for_url("**/report?*")
    page.wait_for_selector("canvas")
    assert "<b>x</b>" in page.inner_text("body") and page.evaluate("origin") == "null"
    assert refused == []
    assert [url for url in visitor.requests if not url.startswith((receiver.url, "data:"))] == []


@pytest.mark.parametrize("suffix", DOWNLOADS)
def test_every_format_that_is_offered_downloads_under_the_surveys_id(farm, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    receiver, paths = farm
    response = receiver.read("download", survey=paths["../a"].stem, format=suffix)
    assert response.status_code == 200 and len(response.content) > 300
    assert response.headers["content-disposition"] == f'attachment; filename="{paths["../a"].stem}{suffix}"'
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
    for number, block in enumerate(["50% shade", "North", "north_2"]):
        path = surveys.make(tmp_path / "out", f"s{number}", 1, block=block, created_utc_ns=-number)
        with surveys.writing(path) as database:  # the first has no time but the board's own
            database.execute("UPDATE frames SET utc_ns = ?", (number * 10**18 or None,))
    receiver.sync(tmp_path / "out")

    def found(**query):
        text = receiver.read(**query).raise_for_status().text
        return [number for number in range(3) if f'value="s{number}"' in text]

    assert [found(), found(page=2), found(device="atv", page=2)] == [[1, 2], [0], [0]]
    assert [found(block=text) for text in ("NORTH", "%", "_", "' OR 1=1 --")] == [[1, 2], [0], [2], []]
    assert "2 bunches logged" in receiver.read().text and "3 surveys" in receiver.read().text
