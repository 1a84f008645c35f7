"""Slips of the hand, second pages and moved files, in Chromium. None may spoil a label."""

import cv2
import numpy as np
import pytest

from ground_station.labelling import LabellingSession
from ground_station.labelling.bunches import RateableBunch
from ground_station.labelling.guesses import Guesses
from ground_station.labels import read_folder
from testbed.labelling import Grower, serving
from tests.vineyard import SIZE

PHOTO = "vine0.png"


def guessing(photos, *boxes):
    session = LabellingSession(photos)
    session.guesses = lambda name: Guesses(list(boxes), None)
    return session


def saved(grower, session, kind="boxes", photo=PHOTO):
    grower.await_saved()
    return session.labels.read(kind, photo).marks


def about(*boxes):
    return pytest.approx(np.array(boxes), abs=3)


def test_a_drag_inside_the_last_box_or_at_its_corner_draws_another(grower, photos):
    boxes = [(100, 100, 300, 300), (200, 200, 380, 380), (382, 382, 500, 450)]
    with serving(session := guessing(photos)) as link:
        grower.open(link, "boxes", PHOTO)
        for box in boxes:
            grower.box(box, SIZE)
        assert saved(grower, session) == about(*boxes)


def test_a_guess_that_was_removed_or_enlarged_does_not_come_back(grower, photos):
    wrong, small, right = [20, 20, 120, 120], [200, 100, 280, 180], [500, 300, 600, 400]
    with serving(session := guessing(photos, wrong, small, right)) as link:
        grower.open(link, "boxes", PHOTO)
        grower.page.wait_for_selector("#keep-all:enabled")
        grower.tap([(550, 350)], SIZE)
        grower.press("#undo")  # which does bring it back
        grower.tap([(70, 70)], SIZE)
        grower.press("#remove")
        grower.tap([(240, 140)], SIZE)
        grower.box((280, 180, 400, 300), SIZE)  # by its corner
        grower.await_saved()
        grower.page.reload()
        grower.press("#keep-all:has-text('Keep 1 guess')")
        assert saved(grower, session) == about((200, 100, 400, 300), right)


def test_a_bunch_boxed_on_two_pages_gets_one_box_and_a_notice(grower, browser, photos):
    other = Grower(browser, "laptop")
    with serving(session := guessing(photos)) as link, other.page.context:
        for each in (grower, other):
            each.open(link, "boxes", PHOTO)
        other.box((100, 100, 300, 300), SIZE)
        other.await_saved()
        grower.box((110, 90, 320, 290), SIZE)
        grower.page.wait_for_selector("#message:has-text('another page')")
        assert saved(grower, session) == about((100, 100, 300, 300))
        assert grower.page.locator("#marks .box").count() == 1


def test_a_double_press_rates_one_bunch(grower, photos):
    session = LabellingSession(photos, model="blue")
    session.labels.bunches = lambda name: [
        RateableBunch(n, [100 * n, 50, 100 * n + 80, 150]) for n in (1, 2, 3)
    ]
    with serving(session) as link:
        grower.open(link, "compactness", PHOTO)
        grower.page.wait_for_selector("#rate-5:enabled")
        grower.double_press("#rate-5")
        grower.press("#rate-7")
        assert saved(grower, session, "compactness") == [(1, 5), (2, 7)]


def test_a_photo_finished_by_mistake_can_be_reopened(grower, photos):
    with serving(session := guessing(photos)) as link:
        grower.open(link, "boxes", PHOTO)
        grower.page.wait_for_selector("#done:enabled")
        grower.double_press("#done")
        grower.await_photo(other_than=PHOTO)
        assert session.labels.tally("boxes").labelled == [PHOTO]
        grower.open(link, "boxes", PHOTO)
        grower.press("#reopen")
        grower.await_saved()
        assert session.labels.tally("boxes").labelled == []


@pytest.mark.parametrize("grower", ["laptop"], indirect=True)
@pytest.mark.parametrize("mid_drag", [True, False])
def test_a_late_next_photo_does_not_take_away_one_that_is_being_corrected(grower, photos, mid_drag):
    page, held = grower.page, []
    with serving(session := guessing(photos)) as link:
        grower.open(link, "boxes", PHOTO)
        page.route("**/suggestions*", lambda route: held.append(route))
        grower.press("#done")
        while not held:
            page.wait_for_timeout(20)
        start, end = grower.places([(100, 100), (300, 300)], SIZE)
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end)
        if not mid_drag:
            page.mouse.up()
        with page.expect_request_finished(lambda request: "suggestions" in request.url):
            held[0].continue_()
        page.evaluate("fetch('api/folder').then(() => null)")  # the page has had its answer by then
        page.mouse.up()
        assert grower.await_photo() == PHOTO
        assert saved(grower, session) == about((100, 100, 300, 300))


def test_a_box_on_a_moved_photo_waits_under_an_error_until_it_is_saved(grower, photos):
    moved, name = photos.parent / "moved.png", "labels.jpg"
    cv2.imwrite(str(photos / name), cv2.imread(str(photos / PHOTO)))
    with serving(session := guessing(photos)) as link:
        grower.open(link, "boxes", name)
        (photos / name).rename(moved)
        grower.box((100, 100, 300, 300), SIZE)
        grower.page.wait_for_selector(f"#refused:has-text('{name}')")
        grower.page.reload()
        grower.page.wait_for_selector("#refused:has-text('1 change could not be saved')")
        assert grower.page.inner_text("#saved") == "Not saved"
        moved.rename(photos / name)
        grower.press("#retry")
        grower.press("#done:has-text('1 bunch')")
        grower.await_saved()
    assert read_folder(session.folder.root)[0].load().boxes == about((100, 100, 300, 300))


def test_a_tap_beside_a_dot_removes_it_only_in_its_own_class(grower, photos):
    with serving(session := LabellingSession(photos)) as link:
        session.overlay = lambda kind, name: None
        grower.open(link, "grapes", PHOTO)
        grower.tap([(100, 100)], SIZE)
        grower.page.wait_for_selector("#goal-text:has-text('1 click,')")
        grower.press("#class-2")
        grower.tap([(103, 100)], SIZE)
        assert [mark[2] for mark in saved(grower, session, "grapes")] == ["grape", "other"]
        grower.tap([(101, 100)], SIZE)
        assert [mark[2] for mark in saved(grower, session, "grapes")] == ["grape"]


def test_subfolders_and_an_old_link_are_explained_and_the_list_keeps_still(grower, photos):
    page, held = grower.page, []
    (photos / "row 2").mkdir()
    (photos / "vine3.png").rename(photos / "row 2" / "vine3.png")
    with serving(guessing(photos), token="new") as link:
        page.goto(link.replace("=new", "=old"))
        assert page.inner_text("p").startswith("This link is old")
        page.goto(link)
        page.wait_for_selector("#notices:has-text('subfolders are left out: row 2')")
        page.route("**/suggestions*", lambda route: held.append(route))
        grower.press("#task-boxes")
        grower.press("#choose")
        while not held:
            page.wait_for_timeout(20)
        before = page.locator("#listed").bounding_box()
        held[0].continue_()
        page.wait_for_selector("#suggested button:enabled")
        assert page.locator("#listed").bounding_box() == before
