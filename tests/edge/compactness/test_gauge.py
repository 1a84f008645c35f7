import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from edge.compactness import Gauge, lens_advice
from edge.vision import BunchView, load_detector
from ground_station.simulator import draw_cluster, draw_leaf, tinted
from models.rebuild.compactness.composites import on_a_board
from models.rebuild.compactness.photo_sets import model_labels
from models.rebuild.compactness.scoring import measure_labels, rated_shares
from models.rebuild.sources import GRAPES
from rowscout.cli import main
from testbed.clusters import photograph


@pytest.fixture(scope="module")
def gauge():
    return Gauge()


def view_of(looseness=0.1, berry_px=14, colour="dark", background="soil"):
    rng = np.random.default_rng(1000)
    cluster = draw_cluster(rng, looseness, berry_px, colour)
    image, found = photograph(rng, cluster, background, (320, 400))
    return found.view(image, 0), cluster


def detect_single(folder, *options):
    result = CliRunner().invoke(main, ["detect", str(folder), "--single", "--json", "-", *options])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize("looseness", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("colour", "background"), [("dark", "night"), ("dark", "soil"), ("green", "foliage")]
)
def test_closure_and_berry_size_are_near_the_truth(gauge, looseness, colour, background):
    limit = 0.1 if looseness and background == "foliage" else 0.05  # as docs/accuracy.md states
    view, cluster = view_of(looseness, 14, colour, background)
    traits = gauge.measure(view).traits
    assert traits.closure == pytest.approx(cluster.closure, abs=limit)
    assert traits.berry_px == pytest.approx(14, rel=0.15)
    assert traits.green_share == pytest.approx(float(colour == "green"), abs=0.1)


def test_single_follows_known_packing_and_counts_the_berries(tmp_path):
    rng, packings, counts = np.random.default_rng(1002), np.linspace(1, 9, 9), []
    for at, packing in enumerate(packings):
        image, scene = on_a_board(rng, packing, 20)
        cv2.imwrite(str(tmp_path / f"{at}.png"), image)
        counts.append(scene.counted.sum())
    photos, messages = detect_single(tmp_path, "--overlay", str(tmp_path / "drawn"))
    bunches = [photo["bunches"][0] for photo in photos]
    rated = [
        (bunch, *truth)
        for bunch, *truth in zip(bunches, packings, counts, strict=True)
        if bunch["compactness"]
    ]
    assert len(rated) >= 8 and "not calibrated against a panel" in messages
    assert np.mean([abs(bunch["compactness"] - packing) for bunch, packing, _ in rated]) < 1
    assert np.mean([abs(bunch["berries"] / count - 1) for bunch, _, count in rated]) < 0.2
    assert all(0.4 < bunch["compactness_sd"] < 1.5 for bunch, _, _ in rated)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (300, 400)])
def test_single_finds_nothing_on_a_bare_board(tmp_path, size):
    cv2.imwrite(str(tmp_path / "bare.png"), np.full((*size, 3), 225, np.uint8))
    (photo,), messages = detect_single(tmp_path)
    assert photo["bunches"] == [] and "plain board" in messages


def test_a_whole_clear_bunch_is_rated_and_each_fault_is_named(gauge):
    view, _ = view_of()
    assert gauge.measure(view).not_rated is None
    columns = view.coarse_mask.shape[1]
    cut = BunchView(view.pixels[:, : columns // 2 * 8], view.coarse_mask[:, : columns // 2])
    merged = BunchView(view.pixels, view.coarse_mask, 1 - view.coarse_mask)
    faults = {
        "cut": cut,
        "merged": merged,
        "hidden": behind_a_leaf(view),
        "unclear": BunchView(view.pixels, 0 * view.coarse_mask),
    }
    assert {reason: gauge.measure(each).not_rated for reason, each in faults.items()} == {
        each: each for each in faults
    }


def behind_a_leaf(view):
    rows, columns = view.coarse_mask.shape
    leafy, leaf = view.pixels.copy(), draw_leaf(np.random.default_rng(3), 95)
    window = leafy[rows * 4 - 56 :, columns * 4 - 56 :][:113, :113]
    window[leaf.mask > 0] = tinted(leaf.shading, np.array([60, 140, 80]))[leaf.mask > 0]
    return BunchView(leafy, view.coarse_mask)


def test_a_hidden_view_gives_way_to_a_clear_one_and_a_clear_one_stays(gauge):
    clear, other = view_of()[0], view_of(0.5)[0]
    half = len(clear.coarse_mask) // 2
    hidden = BunchView(behind_a_leaf(clear).pixels, clear.coarse_mask.copy())
    hidden.pixels[: 8 * half], hidden.coarse_mask[:half] = (60, 140, 80), 0
    chosen, measured = gauge.measure_clearest(hidden, [hidden, clear])
    assert chosen is clear and measured == gauge.measure(clear)
    assert gauge.measure_clearest(other, [clear])[0] is other


@pytest.mark.skipif(not GRAPES.is_dir(), reason="needs the public photo sets")
def test_real_whole_bunches_are_rated_and_others_seldom(gauge):
    labels = [each for each in model_labels(GRAPES, "validation") if each.set in ("night", "negroamaro")]
    outcomes = list(measure_labels(labels, load_detector(), gauge))
    whole, unfit, _ = (rated / of for rated, of in rated_shares(outcomes).values())
    assert whole > 0.7 and unfit < 0.25
    dropped = [
        each.label.state for each in outcomes if each.measured and each.measured.not_rated == "no_bunch"
    ]
    assert set(dropped) <= {"no bunch"}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA),
        lambda image: cv2.GaussianBlur(image, (0, 0), 6),
    ],
)
def test_berries_that_do_not_show_get_no_rating_and_no_count(gauge, spoil):
    view, _ = view_of()
    measured = gauge.measure(BunchView(spoil(view.pixels), view.coarse_mask))
    assert measured.not_rated in ("small", "blurred")
    assert (gauge.rating(measured), measured.reported().berries) == ((None, None), None)


def test_threads_that_share_a_gauge_get_what_one_thread_gets(gauge):
    views = [view_of(looseness)[0] for looseness in (0, 0.3, 0.6)] * 8
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gauge.measure, views)) == [gauge.measure(view) for view in views]


def test_the_advice_names_a_distance_and_a_lens():
    advice = lens_advice([("small", 5.0)] * 3, distance_m=1.5, hfov_deg=90)
    assert "0.75 m" in advice and "2.0 times as long (53° across)" in advice
    assert lens_advice([("small", 5.0)] + [(None, 12.0)] * 9) is None and lens_advice([]) is None


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 9), st.integers(0, 99))
def test_any_view_gives_a_rating_in_range_or_a_reason(gauge, height, width, cell, seed):
    rng = np.random.default_rng(seed)
    mask = (rng.random((-(-height // cell), -(-width // cell))) < rng.random()).astype(np.uint8)
    measured = gauge.measure(BunchView(view_of()[0].pixels[50 : 50 + height, 40 : 40 + width], mask))
    assert measured.not_rated or 1 <= gauge.rating(measured)[0] <= 9
    assert measured.traits is None or np.isfinite(measured.traits.features).all()
