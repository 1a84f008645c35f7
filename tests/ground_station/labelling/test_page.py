"""The page in Chromium, with a mouse at a laptop's size and with fingers at a phone's."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import cv2
import numpy as np
import PIL.Image
import pytest
from click.testing import CliRunner

from edge.bundles import load_bundle
from edge.images import read_photo
from ground_station.labelling import LabellingSession
from ground_station.labelling.guesses import Guesses
from ground_station.labelling.history import Comparison, TaughtModel
from ground_station.labels import read_folder, read_points, read_ratings
from ground_station.simulator import draw_cluster
from models.rebuild.olives.simulator import Tray, draw_tray
from rowscout.cli import main
from testbed.labelling import command, serving
from testbed.receivers import wait_for
from tests.vineyard import SIZE, yolo_text

# Awaits nothing: a newer overlay may replace this one at any await.
OVERLAY_PIXELS = """(shares) => {
  const overlay = document.getElementById("overlay");
  if (!overlay.complete || !overlay.naturalWidth) return null;
  const canvas = new OffscreenCanvas(400, 400).getContext("2d");
  canvas.drawImage(overlay, 0, 0, 400, 400);
  return shares.map(([x, y]) => [...canvas.getImageData(400 * x, 400 * y, 1, 1).data]);
}"""
CHOSEN_IS_LARGE = "() => document.querySelector('#marks .chosen')?.getBoundingClientRect().height > 220"
PINK, BLUE = [255, 47, 208, 255], [67, 99, 255, 255]


def apart(mask, count, gap_px=22):
    """Pixels well inside the mask, too far from each other for one tap to take for two."""
    depth, pixels = (
        cv2.distanceTransform(np.pad(mask.astype(np.uint8), 1), cv2.DIST_L2, 3)[1:-1, 1:-1].copy(),
        [],
    )
    for _ in range(count):
        _, deepest, _, pixel = cv2.minMaxLoc(depth)
        pixels.append(pixel)
        cv2.circle(depth, pixel, max(gap_px, int(deepest)), 0, -1)
    return pixels


def await_colours(grower, pixels, size, wanted):
    grower.await_saved()
    grower.page.wait_for_selector("#overlay:not([hidden])")
    shares = np.divide(pixels, size).tolist()
    wait_for(lambda: (seen := grower.page.evaluate(OVERLAY_PIXELS, shares)) and wanted(seen))


def run_bundle(session, kind, photo, verb="detect", *options):
    output = session.folder.root.parent / "result.json"
    words = [verb, photo, "--model", session.models.out / f"my-{kind}", "--json", output, *options]
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return json.loads(output.read_text())[0]


@pytest.mark.parametrize(
    ("grower", "kind", "leaf_button"),
    [("laptop", "grapes", "#class-2"), ("phone", "canopy", "#class-5")],  # seven classes crowd a phone most
    indirect=["grower"],
)
def test_clicks_give_an_overlay_and_a_bundle(grower, photos, vines, kind, leaf_button):
    session, name = LabellingSession(photos), None
    with serving(session) as link:
        grower.begin(link, kind)
        for _ in range(2):
            name = grower.await_photo(other_than=name)
            grapes, leaves = apart(vines[name][2] > 0, 6), apart(vines[name][2] == 0, 6)
            for button, pixels in (("#class-1", grapes[:5]), (leaf_button, leaves[:5])):
                grower.press(button)
                grower.tap(pixels, SIZE)
            await_colours(grower, [grapes[5], leaves[5]], SIZE, lambda seen: seen[0] == PINK != seen[1])
            grower.press("#next")
        unseen = grower.await_photo(other_than=name)
        assert "Bunches counted in 4 photos" in grower.teach()
    assert [len(entry.clicks) for entry in read_folder(session.folder.root)] == [10, 10]
    assert 3 <= len(run_bundle(session, kind, photos / unseen)["bunches"]) <= 6


def test_olive_clicks_give_an_overlay_and_a_bundle(grower, tmp_path):
    tray = draw_tray(Tray(SIZE, fruit_px=40, mix=(0.5, 0, 0, 0, 0.5), layers=1))
    cv2.imwrite(str(tmp_path / "tray.png"), tray.image)
    green, black = (
        apart(np.isin(tray.owners, 1 + np.flatnonzero(tray.jaen == each)), 6, 40) for each in (0, 4)
    )
    session = LabellingSession(tmp_path / "tray.png")
    with serving(session) as link:
        grower.begin(link, "olives")
        for button, pixels in (("#class-1", green[:5]), ("#class-3", black[:5])):
            grower.press(button)
            grower.tap(pixels, SIZE)
        await_colours(grower, [black[5], green[5]], SIZE, lambda seen: seen[0] == BLUE != seen[1])
        assert "Black olives in 1 photo" in grower.teach()
    assert run_bundle(session, "olives", tmp_path / "tray.png", "olives")["green"] == pytest.approx(
        tray.counts[0], rel=0.3
    )


def test_boxes_are_labels_only_once_kept_and_finished(grower, photos, vines, tmp_path):
    data = tmp_path / "data"
    (data / "labels").mkdir(parents=True)
    photos = photos.rename(data / "images")
    for name in ("vine0", "vine1", "vine2"):
        (data / "labels" / f"{name}.txt").write_text(yolo_text(vines[f"{name}.png"][1]))
    cv2.imwrite(str(photos / "vine4.png"), np.full((*SIZE[::-1], 3), (50, 130, 70), np.uint8))
    session, truth = LabellingSession(data, steps=3), vines["vine3.png"][1]
    guesses = [truth[0].astype(int).tolist(), [5, 430, 60, 475]]  # one right, one wrong
    session.guesses = lambda name: Guesses(guesses, None)
    with serving(session) as link:
        grower.page.goto(f"{link}#kind=boxes&photo=vine3.png")
        grower.page.wait_for_selector("#marks .guess")
        grower.tap([truth[0].reshape(2, 2).mean(axis=0)], SIZE)
        for box in (truth[1], truth[2], truth[3] + [0, 0, 30, 30]):
            grower.box(box, SIZE)
        grower.tap([truth[3].reshape(2, 2).mean(axis=0)], SIZE)
        grower.drag(*grower.places([truth[3, 2:] + 29.5, truth[3, 2:] - 0.5], SIZE))  # a corner
        grower.await_saved()
        assert len(read_folder(data)) == 3

        grower.press("#done")
        grower.press("#leftover [value=drop]")
        assert grower.await_photo(other_than="vine3") == "vine4.png"
        grower.press("#done:has-text('no bunches')")
        grower.press("#leftover [value=drop]")
        grower.page.wait_for_selector("#hint:has-text('Finished')")
        report = grower.teach()
    *_, drawn, empty = (entry.load().boxes for entry in read_folder(data))
    assert drawn == pytest.approx(truth, abs=3)
    assert len(empty) == 0
    assert "In 1 photo kept apart, where you boxed 4" in report
    adapts = load_bundle().manifest.method == "net" and find_spec("torch")
    assert load_bundle(session.models.out / "my-boxes").manifest.method == ("net" if adapts else "texture")
    assert run_bundle(session, "boxes", photos / "vine2.png")["bunches"]


def test_ratings_after_boxes_give_one_bundle_with_both(grower, tmp_path):
    (tmp_path / "boards").mkdir()
    ratings = {}
    for index, looseness in enumerate(np.linspace(0, 0.8, 10)):
        cluster = draw_cluster(np.random.default_rng(index), looseness, 18)
        board = np.where(cluster.berry_mask[..., None], cluster.pixels, 225).astype(np.uint8)
        cv2.imwrite(
            str(tmp_path / "boards" / f"b{index}.png"),
            np.pad(board, [(70, 70), (70, 70), (0, 0)], constant_values=225),
        )
        ratings[f"b{index}.png"] = 9 - index * 2 // 3
    session, name = LabellingSession(tmp_path / "boards"), None
    session.models.add(load_bundle("blue"), TaughtModel(["boxes"], Comparison("better", ""), unreliable=True))
    with serving(session) as link:
        grower.begin(link, "compactness")
        for count in range(len(ratings)):
            name = grower.await_photo(other_than=name)
            grower.page.wait_for_function(CHOSEN_IS_LARGE)
            if count == 4:
                assert "Rate 6 more bunches" in grower.teach()
                grower.press("#close-teaching")
            grower.press(f"#rate-{ratings[name]}")
        report = grower.teach()
        assert "your 10 ratings" in report
        assert "still marked unreliable" in report and "is ready" not in report
        grower.press("#close-teaching")
        grower.press("#back")
        best = grower.page.inner_text("article.best")
    both = session.models.out / "my-compactness"
    assert "Count bunches + Rate compactness" in best
    assert "marked unreliable" in best
    assert f"rowscout detect {tmp_path / 'boards'} --single --model {both}" in best
    assert load_bundle("blue").files.items() < load_bundle(both).files.items()
    assert {
        each.name.photo: each.rating for each in read_ratings(session.folder.root / "ratings.csv")
    } == ratings
    (bunch,) = run_bundle(session, "compactness", tmp_path / "boards" / "b0.png", "detect", "--single")[
        "bunches"
    ]
    assert bunch["compactness"] == pytest.approx(9, abs=1.5)


@pytest.mark.parametrize("orientation", [5, 6])
def test_a_tap_on_a_zoomed_and_turned_photo_lands_on_the_pixel_that_is_seen(grower, tmp_path, orientation):
    stored, exif = np.zeros((300, 500, 3), np.uint8), PIL.Image.Exif()
    stored[110, 170], exif[0x0112] = 255, orientation
    PIL.Image.fromarray(stored).save(tmp_path / "turned.jpg", exif=exif, quality=98)
    upright = read_photo(tmp_path / "turned.jpg")
    bright = cv2.minMaxLoc(upright[..., 1])[3]
    session = LabellingSession(tmp_path / "turned.jpg")
    with serving(session) as link:
        grower.begin(link, "grapes")
        for _ in range(4):
            grower.zoom(*grower.places([bright], upright.shape[1::-1])[0])
        grower.drag((150, 200), (180, 240))
        stage = grower.page.locator("#stage").bounding_box()
        screen = cv2.imdecode(
            np.frombuffer(grower.page.screenshot(scale="css"), np.uint8), cv2.IMREAD_GRAYSCALE
        )
        top = int(stage["y"]) + 40  # below the caption, and left of the zoom buttons
        rows, columns = np.nonzero(
            screen[top : int(stage["y"] + stage["height"]), : int(stage["width"]) - 60] > 128
        )
        assert len(rows) > 50
        grower.tap_screen(columns.mean(), top + rows.mean())
        grower.await_saved()
    (click,) = read_points(session.folder.root / "points.csv")["turned.jpg"]
    assert (click.x, click.y) == bright


@pytest.mark.parametrize("grower", ["phone"], indirect=True)
def test_no_label_is_lost_to_a_reload_or_a_killed_server(grower, photos):
    page, points = grower.page, photos.parent / "photos-labels" / "points.csv"
    with command(photos, "--port", 0) as (_, link):
        grower.begin(link, "grapes")
        grower.tap([(100, 100), (200, 100)], SIZE)
        page.reload()
        grower.await_photo()
        assert page.locator("#marks .dot").count() == 2
    assert len(*read_points(points).values()) == 2

    grower.tap([(300, 100), (400, 100)], SIZE)
    grower.press("#undo")
    page.wait_for_selector("#saved.bad")
    address = page.url
    page.goto("about:blank")
    with serving(LabellingSession(photos), port=int(link.strip("/").rsplit(":")[-1])):
        page.goto(address)
        grower.await_photo()
        assert page.locator("#marks .dot").count() == 3
    assert [click.x for click in next(iter(read_points(points).values()))] == pytest.approx(
        [100, 200, 300], abs=3
    )


@pytest.mark.parametrize("grower", ["laptop"], indirect=True)
def test_keys_undo_and_names_that_look_like_markup(grower, photos):
    page, odd = grower.page, "=<img src=x> & é#1.png"
    (photos / "vine2.png").rename(photos / odd)
    session = LabellingSession(photos)
    with serving(session) as link:
        grower.begin(link, "canopy")
        page.keyboard.press("p")
        page.click("#listed button >> nth=0")
        assert grower.await_photo(other_than="vine") == odd
        page.keyboard.press("3")
        grower.tap([(100, 100), (200, 200), (100, 100)], SIZE)  # the third removes the first
        page.keyboard.press(".")
        grower.await_photo(other_than=odd)
        for keys, dots in (("Control+z", 2), ("Control+z", 1), ("Control+Shift+z", 2)):
            page.keyboard.press(keys)
            assert grower.await_photo(other_than="vine") == odd
            assert page.locator("#marks .dot").count() == dots
        grower.await_saved()
    (entry,) = read_folder(session.folder.root)
    assert (entry.path.name, [click.label for click in entry.clicks]) == (odd, ["trunk"] * 2)
    assert "\n=" not in (session.folder.root / "points.csv").read_text()


@pytest.mark.parametrize("grower", ["laptop"], indirect=True)
def test_another_site_in_the_same_browser_changes_and_sees_nothing(grower, photos):
    session = LabellingSession(photos)
    with serving(session) as link, serving_site(photos) as other:
        grower.page.goto(other)
        outcomes = grower.page.evaluate(
            """async ([link, id]) => {
              const body = JSON.stringify({ kind: "grapes", photo: "vine0.png", add: [[5, 5, "grape"]] });
              const headers = { "Content-Type": "application/json", "X-Rowscout": id };
              const picture = Object.assign(new Image(), { src: link + "api/picture?photo=vine0.png" });
              const post = (mode) => fetch(link + "api/labels", { method: "POST", mode, headers, body });
              const tries = [post("cors"), post("no-cors")];
              return (await Promise.allSettled([...tries, picture.decode()])).map(({ status }) => status);
            }""",
            [link, session.folder.id],
        )
    assert outcomes == ["rejected"] * 3
    assert list(session.folder.root.iterdir()) == []


@contextmanager
def serving_site(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}/"
        finally:
            site.shutdown()
