import json
import logging

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from edge.bundles import load_bundle
from edge.compactness import Gauge
from firmware_bridge.errors import RowscoutError
from ground_station.labels import read_ratings
from ground_station.labels.ratings import BunchName
from ground_station.training import calibrate, keeping_calibration
from ground_station.training.gaussian_process import fit_gaussian_process
from models.rebuild.compactness.composites import on_a_board
from rowscout.cli import main
from tests.vineyard import drawn_photo

PACKINGS = np.linspace(1.5, 8.5, 20)


def strict(packing):
    """A grower whose scale is narrower and lower than the shipped one."""
    return round(0.6 * packing + 0.5, 1)


def write_ratings(folder, text):
    (folder / "ratings.csv").write_text(text, encoding="utf-8")
    return folder / "ratings.csv"


def board_rows(count=20):
    return "image,bunch,rating\n" + "".join(f"{at}.png,,{strict(PACKINGS[at])}\n" for at in range(count))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    (folder / "images").mkdir()
    rng = np.random.default_rng(1000)
    for at, packing in enumerate(PACKINGS):
        cv2.imwrite(str(folder / "images" / f"{at}.png"), on_a_board(rng, packing, 14)[0])
    cv2.imwrite(str(folder / "images" / "vine.png"), drawn_photo(0)[0])
    return folder


@pytest.fixture(scope="module")
def calibrated(data, tmp_path_factory):
    write_ratings(data, board_rows())
    out = tmp_path_factory.mktemp("bundles") / "mine"
    return out, CliRunner().invoke(main, ["train", str(data), "--out", str(out), "--method", "compactness"])


def test_twenty_bunches_put_detect_on_the_growers_scale(calibrated, tmp_path):
    out, trained = calibrated
    assert trained.exit_code == 0 and "leave-one-out" in trained.stdout and "RMSE" in trained.stdout
    rng, packings = np.random.default_rng(1001), np.linspace(2, 8, 8)
    for at, packing in enumerate(packings):
        cv2.imwrite(str(tmp_path / f"{at}.png"), on_a_board(rng, packing, 14)[0])
    errors = {}
    for options in ([], ["--model", str(out)]):
        result = CliRunner().invoke(main, ["detect", str(tmp_path), "--single", "--json", "-", *options])
        photos = json.loads(result.stdout)
        assert {photo["compactness_calibrated"] for photo in photos} == {bool(options)}
        assert ("not calibrated against a panel" in result.stderr) != bool(options)
        pairs = zip((photo["bunches"][0]["compactness"] for photo in photos), packings, strict=True)
        errors[bool(options)] = np.mean(
            [abs(rating - strict(packing)) for rating, packing in pairs if rating]
        )
    assert errors[True] < 0.6 < errors[False]


def test_the_bundle_still_detects_and_its_scale_outlives_further_teaching(calibrated):
    mine, default = load_bundle(calibrated[0]), load_bundle()
    assert default.checksums.items() <= mine.checksums.items()
    taught = keeping_calibration(load_bundle("yellow"), mine)
    assert Gauge(taught).calibrated and "Leave-one-out" in taught.manifest.notes[-1]
    assert keeping_calibration(taught, mine).manifest == taught.manifest


@pytest.mark.parametrize(
    "text",
    [
        "image,bunch,rating\na.jpg,2,4.5\n",
        "\ufeffRatings, block 7\r\n\r\nPhoto;Bunch;Rating\r\na.jpg;2;4,5\r\n;;\r\n",
        "image,bunch,rater,rating\na.jpg,2.0,first,4.5\nb.jpg,1,first,\n",
        "image\tbunch\trater 1\tRater_2\trating 3\tnotes\na.jpg\t2\t4\t5\tNA\trot\n",
        "image,bunch,compactness\na.jpg,2,4.5\n",
        "image,bunch,compactness,compactness_sd,OIV 204\na.jpg,2,8,1,4.5\n",
    ],
)
def test_ratings_are_read_as_spreadsheets_save_them(tmp_path, text):
    (rated,) = read_ratings(write_ratings(tmp_path, text))
    assert (rated.name, rated.rating) == (BunchName(None, "a.jpg", 2), 4.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (board_rows(3) + "3.png,,10\n", "line 5: the rating 10 is outside 1 to 9"),
        (board_rows(3) + "3.png,,0\n", "line 5: the rating 0 is outside"),
        (board_rows(3) + "3.png,,tight\n", "line 5, column rating: 'tight' is not a number"),
        (board_rows(3) + "lost.png,,5\n", "line 5: there is no photo 'lost.png'"),
        (board_rows(3) + "vine.png,99,5\n", "line 5: there is no bunch 99 in vine.png"),
        (board_rows(3) + "vine.png,1.5,5\n", "line 5: there is no bunch 1.5"),
        (board_rows(3) + ",,5\n", "line 5 names no bunch"),
        (board_rows(4), "line 5: .* too few bunches"),
        (board_rows(0), "ratings.csv: .* too few bunches"),
        ("survey,bunch,rating\nlost,1,5\n", "line 2: the survey 'lost' is not in"),
        ("image,compactness,compactness_sd\n0.png,5,1\n", "line 2 has no rating column"),
        ("image,rating\n" + "".join(f"{at}.png,5\n" for at in range(14)), "Every bunch is rated 5"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_saved(data, tmp_path, text, message):
    write_ratings(data, text)
    with pytest.raises(RowscoutError, match=message):
        calibrate(data, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_raters_rows_make_one_bunch_and_an_unusable_row_is_named(data, tmp_path, caplog):
    cv2.imwrite(str(data / "images" / "bare.png"), np.full((90, 90, 3), 230, np.uint8))
    write_ratings(data, board_rows(4) + "0.PNG,1,3\nbare.png,,5\n")
    with caplog.at_level(logging.WARNING), pytest.raises(RowscoutError, match=": 4 can be used"):
        calibrate(data, tmp_path / "out")
    assert "line 7 is left out" in caplog.text


def test_leave_one_out_does_not_flatter_ratings_that_are_noise():
    rng = np.random.default_rng(0)
    rows, noise = rng.normal(size=(20, 30)), rng.normal(size=20)
    process = fit_gaussian_process(rows, noise, np.zeros(30), np.ones(30))
    assert np.mean((process.left_out_means - noise) ** 2) > 0.9 * noise.var()
