"""The report in a real browser, with a mouse and with fingers."""

import base64
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.placing.earth import step_between
from ground_station.report import write_report
from ground_station.simulator import Outing, write_survey
from testbed.browser import PATIENCE_S
from tests.edge.capture.rig import query
from tests.ground_station.surveys import AWKWARD_NAMES, BLOCK, olive_survey, season

NAME = " ".join(AWKWARD_NAMES) + " </script><!--"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    survey, options = season(folder, replace(BLOCK, name=NAME))
    query(survey, f"UPDATE survey SET device = '{NAME}', model = '{NAME}'")
    surveys = [survey, olive_survey(folder, names=(NAME, "Terrace"))]
    write_report(surveys, folder / "report.html", options=replace(options, rate_unit=NAME), pictures=300)
    return folder / "report.html", survey


@pytest.fixture
def page(visitor, written):
    """Nothing is fetched but the file, and its policy blocks nothing that it does."""
    complaints = []
    visitor.page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    visitor.page.goto(written[0].as_uri())
    visitor.page.wait_for_selector("body.ready")
    yield visitor.page
    assert [url for url in visitor.requests if not url.startswith("data:")] == [written[0].as_uri()]
    assert complaints == []


def middle(page):
    page.locator("#map").evaluate("map => map.scrollIntoView({block: 'center'})")
    box = page.locator("#map").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def picture(page):
    url = page.evaluate(
        "new Promise(requestAnimationFrame).then(() => document.getElementById('map').toDataURL())"
    )
    return cv2.imdecode(np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8), cv2.IMREAD_COLOR)


def card(page, title):
    page.wait_for_selector(f"#card h3:has-text('{title}')")
    return dict(zip(*(page.locator(f"#card {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))


def test_names_stay_text_rows_sort_and_all_fits_the_screen_and_the_paper(page, visitor):
    assert page.inner_text("h1") == NAME
    assert page.locator("b", has_text="x").filter(has_not_text=" ").count() == 0
    assert page.locator("#lots td").first.inner_text() == NAME
    for order in (False, True):
        visitor.press("#rows th:has-text('Bunches seen') button")
        counts = [int(text) for text in page.locator("#rows td:nth-child(4)").all_inner_texts()]
        assert (len(counts), counts) == (BLOCK.rows, sorted(counts, reverse=order))
    page.locator("#rows").evaluate("table => table.parentElement.scrollTo(9999, 0)")
    assert page.locator("#rows td.key").first.bounding_box()["x"] >= 0
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    assert page.is_hidden("#map-controls") and page.is_visible("#legend")
    edges = page.locator("main *").evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
    assert max(edges) <= 689


@pytest.mark.parametrize("visitor", ["laptop"], indirect=True)
def test_each_view_draws_its_own_map_and_legend(page):
    names = page.locator("#view option").evaluate_all("all => all.map(option => option.value)")
    assert {"bunches_per_m", "compactness", "zones", "bunches", "change_compactness", "lots"} <= set(names)
    drawn = set()
    for name in names:
        page.select_option("#view", name)
        page.wait_for_selector(f"#legend [data-key={name}]")
        drawn.add(picture(page).tobytes())
    page.select_option("#view", "zones")
    page.uncheck("[value=gaps]")
    page.wait_for_selector("#legend [data-key=gaps]", state="hidden")
    assert len(drawn | {picture(page).tobytes()}) == len(names) + 1


def test_a_tap_finds_the_vine_and_then_a_bunch_with_its_own_picture(page, visitor, written):
    visitor.press("#gaps a")
    visitor.tap_screen(*middle(page))
    assert card(page, "Row 2, vine")["Bunches seen"] == "0"
    box = page.locator("#card").bounding_box()
    assert 0 <= box["y"] <= box["y"] + box["height"] <= page.viewport_size["height"] + 1
    visitor.press("#nearest-picture")
    page.wait_for_selector("#card img")
    visitor.press("#close-card")
    visitor.tap_screen(*middle(page))
    lines = card(page, ", at ")
    bunch = int(page.inner_text("#card small").split()[1])
    ((lat, lon, compactness, jpeg),) = query(
        written[1],
        f"SELECT lat, lon, compactness, jpeg FROM bunches, thumbnails WHERE bunch_id = id AND id = {bunch}",
    )
    assert np.hypot(*step_between(lat, lon, *map(float, lines["Place"].split(",")))) < 0.1
    assert lines["Compactness"] == (f"{compactness:.1f} of 9" if compactness else "not rated")
    assert (
        page.get_attribute("#card img", "src") == "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
    )
    page.wait_for_function("document.querySelector('#card img').naturalWidth > 0")


def test_dragging_and_zooming_move_the_ground_with_the_hand(page, visitor):
    def hot_spot():
        """The middle and the width of its red outline, in CSS pixels."""
        image = picture(page)
        ys, xs = np.nonzero((image == (0x3C, 0x10, 0xD3)).all(axis=2))
        box = page.locator("#map").bounding_box()
        left, top, right, bottom = (
            np.array([xs.min(), ys.min(), xs.max(), ys.max()]) * box["width"] / image.shape[1]
        )
        return box["x"] + (left + right) / 2, box["y"] + (top + bottom) / 2, right - left

    def comes_to(*place):
        deadline = time.monotonic() + PATIENCE_S
        while (found := hot_spot()) != pytest.approx(place, abs=6) and time.monotonic() < deadline:
            page.wait_for_timeout(50)
        assert found == pytest.approx(place, abs=6)

    middle_x, middle_y = middle(page)
    x, y, width = hot_spot()
    visitor.drag((x, y), (middle_x, middle_y))
    comes_to(middle_x, middle_y, width)
    assert page.is_hidden("#card")
    bar = page.get_attribute("#map", "data-scale-bar")
    visitor.zoom(middle_x, middle_y)
    comes_to(middle_x, middle_y, 2 * width)
    visitor.press("#zoom-in")
    page.wait_for_selector(f"#map:not([data-scale-bar='{bar}'])")
    visitor.press("#home")
    middle(page)
    comes_to(x, y, width)


@pytest.mark.parametrize("visitor", ["laptop"], indirect=True)
def test_the_earlier_map_has_that_dates_marks_and_cards(visitor, tmp_path):
    healthy = replace(BLOCK, gaps=(), tight_patches=())
    earlier = write_survey(tmp_path, healthy, Outing(fps=2, day=-10))
    write_report([earlier, write_survey(tmp_path, BLOCK, Outing(fps=2))], tmp_path / "a.html", pictures=40)
    page = visitor.page
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_selector("body.ready")

    def marks():
        return [
            (picture(page) == colour).all(axis=2).any() for colour in ((0x3C, 0x10, 0xD3), (0x0C, 0x59, 0xE8))
        ]

    assert marks() == [True, True]
    page.select_option("#view", "earlier_bunches_per_m")
    assert marks() == [False, False]
    visitor.press("#gaps a")
    page.uncheck("input[value=bunches]")
    for view, date, has_fruit in (("change", "12 Sep 2026", False), ("earlier", "2 Sep 2026", True)):
        page.select_option("#view", f"{view}_bunches_per_m")
        visitor.tap_screen(*middle(page))
        lines = card(page, "Row 2, vine")
        assert (lines["Date"], lines["Bunches seen"] != "0") == (date, has_fruit)
        assert has_fruit or lines["Bunches per metre: change"].startswith("−")
    visitor.press("#nearest-picture")
    assert page.inner_text("#card small").endswith(earlier.stem)


@pytest.mark.parametrize("visitor", ["laptop"], indirect=True)
def test_a_long_table_has_its_headings_on_each_printed_page(page):
    page.locator("#rows tbody").evaluate(
        "body => body.innerHTML = body.innerHTML.repeat(12).replaceAll('</a>', 'row!</a>')"
    )
    printed = pytest.importorskip("pypdfium2").PdfDocument(page.pdf(format="A4"))
    texts = ("".join(sheet.get_textpage().get_text_bounded().split()) for sheet in printed)
    sheets = [text for text in texts if "row!" in text]
    assert len(sheets) > 2 and all("Passes" in sheet for sheet in sheets)
