"""What an editor does on the page, and that nobody else can."""

import csv
import html
import io
import re
import shutil
import time
import zipfile
from dataclasses import replace

import pytest
import shapely

from edge.capture import place_survey
from ground_station.exports import export_surveys
from ground_station.maps import CountLine, MapOptions, make_maps
from ground_station.receiver import add_credential, revoke_credential
from ground_station.receiver.web import blocks, counts, gate, logins
from ground_station.receiver.web import surveys as survey_pages
from ground_station.simulator import Block, Outing, write_survey
from testbed import random_surveys as surveys
from testbed.browser import Visitor
from testbed.station import fetch, receiving, select, stored
from tests.edge.placing.test_along_row import by_length

NORTH = Block(name="North", rows=6, length_m=40.0, pattern="patches", gaps=(), tight_patches=())
ENTERED = ("credentials", "corrections", "renames", "block_settings", "farm_files", "hand_counts")


def surveyed(folder, name="North", day=0):
    return write_survey(folder, replace(NORTH, name=name), Outing(fps=2, day=day, visible=0.8, thumbnails=0))


def picked(row, vine, vines):
    """What someone finds on these vines, which are 2 m apart."""
    fruit = NORTH.fruit
    on = (fruit.row == row - 1) & (abs(fruit.along_m - 2 * (vine - 1 + vines / 2)) < vines)
    return {"bunches": str(on.sum()), "weight_kg": f"{fruit.weight_kg[on].sum():.2f}".replace(".", ",")}


def count_at(editor, number, **typed):
    site = {"row": f"North, row {number}", "vine": "3", "vines": "8", **picked(number, 3, 8)}
    return editor.submit("counts?name=North", **site | typed)


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def table(response):
    return list(csv.DictReader(io.StringIO(response.raise_for_status().content.decode("utf-8-sig"))))


def test_from_two_synced_surveys_to_tonnes_a_season_and_isoxml(receiver, browser, tmp_path):
    paths = [surveyed(tmp_path, "Nrth", -14), surveyed(tmp_path)]
    receiver.sync(tmp_path)
    rows = replace(NORTH, name="Nrth").write_rows(tmp_path / "rows.geojson")
    visitor = Visitor(browser, "phone")
    page = visitor.page

    def press(selector, **typed):
        for name, text in typed.items():
            page.fill(f"[name={name}]:visible", text)
        with page.expect_navigation():
            visitor.press(f"{selector}:visible")
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        assert not re.search("--[a-z]|synthetic-|`", page.inner_text("body"))

    page.goto(f"{receiver.url}/blocks")
    press("button", name="Ann", password=add_credential(receiver.store, "editor", "Ann"))
    page.set_input_files("[type=file]", rows)
    press(":text('Add this file')")
    press("#blocks :text('Nrth')")
    press(":text('Settings')")
    press(":text('Save the name')", new="North")
    press(":text('Hand counts')")
    press(":text('Show the sites')", vine_spacing_m="2")
    lines = []
    for place in page.locator("summary strong").all_inner_texts()[:-1:3]:
        row, first, last = map(int, re.findall(r"\d+", place))
        visitor.press(f"summary :text-is('{place}')")
        press("button:text-is('Save')", **(found := picked(row, first, last - first + 1)))
        lines.append(
            CountLine(place, found | {"row": str(row), "vine": str(first), "vines": str(last - first + 1)})
        )
    options = MapOptions(blocks=NORTH.write_rows(rows), counts=lines, rates=(0, 250.5, 400), rate_unit="L/ha")
    tonnes = make_maps(paths[1], options).blocks[0].harvest.tonnes[0]
    assert tonnes == pytest.approx(NORTH.fruit.weight_kg.sum() / 1000, rel=0.2)
    assert page.inner_text(".tonnes strong") == f"{1000 * tonnes:.0f} kg"

    press(".tabs :text('Season')")
    assert page.locator("#season svg.chart").count() >= 2 and page.locator("#season tbody tr").count() == 2
    press(":text('Rates')")
    page.select_option("[name=rate_unit]", "L/ha")
    press(":text('Save the rates')", rate1="0", rate2="250,5", rate3="400")
    assert page.locator(".rate").all_text_contents() == ["0 L/ha", "250.5 L/ha", "400 L/ha"]
    with page.expect_download() as waiting:
        visitor.press("a:text-is('ISOXML')")
    assert re.fullmatch(r"North \S+ to \S+ prescription.isoxml.zip", waiting.value.suggested_filename)
    export_surveys(paths[1], tmp_path / "own.isoxml.zip", options=options)
    with zipfile.ZipFile(waiting.value.path()) as got, zipfile.ZipFile(tmp_path / "own.isoxml.zip") as own:
        assert {name: got.read(name) for name in got.namelist()} == {
            name: own.read(name) for name in own.namelist()
        }
    page.context.close()


def test_corrections_lie_apart_outlast_a_sync_and_can_be_undone(receiver, tmp_path):
    first, test = surveyed(tmp_path / "out", "Nrth"), surveyed(tmp_path / "out", "Test", 1)
    receiver.sync(tmp_path / "out")
    with receiver.session() as editor:
        editor.submit("spacing?name=Nord", vine_spacing_m="3")  # of a name that is no longer in use
        editor.submit("spacing?name=Nrth", vine_spacing_m="1,5")
        editor.submit("rename-block?name=Nrth", new="Nord")
        editor.submit("rename-block?name=nord", new="North")
        editor.submit("correct-mount", survey=first.stem, side="left", distance="1,3")
        editor.submit("remove-survey", survey=test.stem)
        for path in (first, test):
            with surveys.writing(path) as database:
                database.execute("UPDATE survey SET revision = revision + 1")
        later = surveyed(tmp_path / "out", "NRTH", 9)
        assert [each.outcome for each in receiver.sync(tmp_path / "out")] == ["sent"] * 3
        assert stored(receiver.store, first.stem) == surveys.contents(first)
        assert re.search(r"Blocks 1 North 2 surveys.*Vines 1.5 m", text_of(editor.get("blocks")))
        assert "was removed" in receiver.read("report", survey=test.stem).text

        def places(rows):
            return [(row["lat"], row["lon"]) for row in rows]

        def own_places(path):
            export_surveys(path, tmp_path / "own.csv")
            return places(csv.DictReader(io.StringIO((tmp_path / "own.csv").read_text("utf-8-sig"))))

        placed = place_survey(shutil.copy(first, tmp_path), side="left", distance_m=1.3).path
        corrected = table(receiver.read("download", survey=first.stem, format=".csv"))
        assert (
            places(corrected) == own_places(placed) != own_places(first) and corrected[0]["block"] == "North"
        )

        editor.submit("correct-mount", survey=first.stem)
        editor.submit("remove-survey", survey=test.stem, restore="1")
        editor.submit("move-survey", survey=later.stem, block="West")
        editor.submit("undo-rename", sent="Nrth")
        assert re.search("Blocks 3 Nrth 1 .* Test 1 .* West 1", text_of(editor.get("blocks")))
        assert places(table(receiver.read("download", survey=first.stem, format=".csv"))) == own_places(first)


def test_a_count_is_checked_and_stays_with_its_date_and_its_row(station, tmp_path):
    station.sync(surveyed(tmp_path))
    with station.session() as editor:

        def shown(query=""):
            return text_of(editor.get(f"counts?name=North{query}"))

        editor.submit("spacing?name=North", vine_spacing_m="2")
        slip = count_at(editor, 1, weight_kg="7000")
        assert slip.status_code == 400 and 'value="7000"' in slip.text and "weight_kg in" not in slip.text
        for number in (1, 2, 3, 3):
            count_at(editor, number)
        count_at(editor, 4, bunches="10", weight_kg="1,5")
        assert re.search(r"needs correcting.*check this Row 4, vines 3 to 10", shown())
        count_at(editor, 4)
        assert "from 4 sites" in shown()

        station.sync(later := surveyed(tmp_path, day=20))
        assert "Not known yet" in shown() and "There are hand counts for" in shown()
        editor.submit("carry-counts?name=North")
        assert "from 4 sites" in shown()
        assert table(station.read("download", survey=later.stem, format=".csv", layer="blocks"))[0]["tonnes"]

        backwards = shapely.MultiLineString(shapely.reverse(make_maps(later).rows.line).tolist())
        editor.submit("add-farm-file", {"file": ("rows.json", shapely.to_geojson(backwards))})
        assert "Not known yet" in shown() and shown().count("rows were drawn again") == 4
        editor.submit("remove-farm-file", file="rows.json")
        assert "from 4 sites" in shown()

        station.sync(surveyed(tmp_path, day=365))
        assert "hand counts for" not in shown() and 'id="season"' not in editor.get("block?name=North").text


def test_a_row_with_no_gps_is_listed_by_name_and_gives_a_yield(station, tmp_path):
    mistyped = by_length(tmp_path, row_length_m=200.0)
    station.sync(mistyped.path)
    with station.session() as editor:
        assert "a bunch would be" in editor.get("block?name=A").text
        assert 'name="row_length"' in editor.get(f"survey?survey={mistyped.id}").text
        assert "cannot be 1" in editor.submit("correct-mount", survey=mistyped.id, row_length="1").text
        editor.submit("correct-mount", survey=mistyped.id, row_length="20")
        assert "18 bunches logged in row 12" in text_of(editor.get(""))
        editor.submit("spacing?name=A", vine_spacing_m="2,1")
        for vine in "247":
            editor.submit("counts?name=A", row="A, row 12", vine=vine, vines="2", bunches="8", weight_kg="2")
        assert all("from 3 sites" in editor.get(f"{page}?name=A").text for page in ("block", "counts"))
        assert "no GPS have no zones" in editor.get("rates?name=A").text


def entered(store):
    return [select(store, f"SELECT * FROM {name}") for name in ENTERED]


def test_dates_are_the_reports_wherever_the_receiver_runs(station, tmp_path, monkeypatch, request):
    request.addfinalizer(time.tzset)
    station.sync(surveyed(tmp_path))  # at 08:00 UTC, which is the day before in Hawaii
    with monkeypatch.context() as patched, station.session() as editor:
        patched.setenv("TZ", "HST10")
        time.tzset()
        assert "12 Sep 2026, 08:00 UTC" in text_of(editor.get(""))
        assert "Surveyed on 12 Sep 2026" in text_of(editor.get("block?name=North"))


def test_bad_entries_say_why_and_change_nothing(station, tmp_path):
    station.sync(path := surveyed(tmp_path))
    rows = NORTH.write_rows(tmp_path / "rows.json")
    vrt = f"<OGRVRTDataSource><OGRVRTLayer name='rows'><SrcDataSource>{rows}"
    vrt += "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    with station.session() as editor:
        before = entered(station.store)
        for address, fields, words in [
            ("rename-block?name=North", {"new": " "}, "a name of 1 to"),
            ("rename-block?name=North", {"new": "a\0"}, "cannot be stored"),
            ("spacing?name=North", {"vine_spacing_m": "180"}, "from 0.5 to 20"),
            ("correct-mount", {"survey": path.stem, "hfov": "700"}, "in degrees cannot be 700"),
            ("correct-mount", {"survey": path.stem, "row_length": "85"}, "length in metres cannot be"),
            ("remove-survey", {"survey": "absent"}, "no survey absent"),
            ("rates?name=North", {"rate1": "1", "rate3": "3"}, "Zone 2 has no rate"),
            ("rates?name=North", {"rate1": "1"}, "Choose the unit"),
            ("rates?name=North", {"zone_by": "compactness", "from2": "70"}, "below 9"),
            ("add-farm-file", {"files": {"file": ("../rows.geojson", vrt)}}, "rows.geojson cannot be read"),
            ("revoke", {"role": "editor", "name": "Ann"}, "lock yourself out"),
        ]:
            refusal = editor.submit(address, **fields)
            assert refusal.status_code == 400 and words in text_of(refusal) and "/tmp" not in refusal.text
        assert entered(station.store) == before


def test_a_reader_a_device_and_another_sites_page_change_nothing(station, browser, tmp_path):
    station.sync(path := surveyed(tmp_path))
    routers = (blocks.router, counts.router, logins.router, survey_pages.router)
    edits = {route.path for router in routers for route in router.routes if "POST" in route.methods}
    edits -= {"/login", "/logout"}
    assert len(edits) == 13
    fields = {"survey": path.stem, "new": "x", "name": "x", "role": "editor", "vine_spacing_m": "1"}
    login = "Eve", add_credential(station.store, "editor", "Eve")
    with station.session(station.login) as reader, station.session(login) as editor:
        before = entered(station.store)
        for address in (f"{station.url}{each}?name=North" for each in edits):
            own = fields | {"token": editor.token}
            for status, answer in [
                (403, reader.submit(address, **fields)),
                (401, fetch("POST", address, data=own, headers={"Authorization": f"Bearer {station.token}"})),
                (403, fetch("POST", address, data=own, auth=login)),
                (403, editor.post(address, data=fields | {"token": reader.token})),
                (403, editor.post(address, data=own, headers={"Sec-Fetch-Site": "same-site"})),
            ]:
                assert answer.status_code == status, address
        assert (
            station.ask("POST", "../login", data={"name": "atv", "password": station.token}).status_code
            == 403
        )
        assert reader.get("access").status_code == 403
        for page in ("", "blocks", "counts?name=North", "rates?name=North", f"survey?survey={path.stem}"):
            assert reader.get(f"/{page}").text.count('method="post"') <= 2  # log-out, and one with no button

        page = Visitor(browser, "laptop").page
        cookie = {"name": gate.COOKIE, "value": editor.cookies[gate.COOKIE], "url": station.url}
        page.context.add_cookies([cookie | {"sameSite": "Lax"}])
        with receiving(tmp_path / "other.db") as other:  # another port is another origin, but gets the cookie
            form = f"<form method=post action='{station.url}/remove-survey'>"
            form += f"<button name=survey value={path.stem}>"
            page.route("**/lure", lambda route: route.fulfill(body=form, content_type="text/html"))
            page.goto(f"{other.url}/lure")
            page.click("button")
            assert "another site" in page.inner_text("[role=alert]")
        page.context.close()
        assert entered(station.store) == before

        cookies = dict(reader.cookies)
        reader.submit("logout")
        revoke_credential(station.store, "editor", "Eve")
        assert fetch("GET", station.url, cookies=cookies).status_code == editor.get("").status_code == 401
