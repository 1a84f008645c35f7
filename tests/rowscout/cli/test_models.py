"""The commands that train, score and list bundles, as a user chains them."""

import json
import sys

import cv2
import pytest

from tests.commands import rowscout
from tests.vineyard import drawn_photo, write_data


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    result = rowscout("train", write_data(folder / "data", "points"), "--out", folder / "mine")
    assert result.exit_code == 0
    assert "flatter" in result.stdout
    return folder / "mine"


def test_evaluate_writes_the_scores_and_goes_on_past_a_bad_photo(bundle, tmp_path):
    data = write_data(tmp_path / "data", "masks", (5, 6, 7))
    (data / "images" / "vine6.png").write_bytes(b"")
    result = rowscout("evaluate", data, "--model", bundle, "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert result.exit_code == 1
    assert (scores["photos"], scores["skipped_photos"], scores["true_count"]) == (2, 1, 8)
    assert scores["count_error"] == scores["found_count"] / 8 - 1
    assert scores["pixel_f1"] > 0.8


def test_a_strange_vineyard_is_marked_in_every_output_of_detect(bundle, tmp_path):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in" / "home.png"), drawn_photo(5)[0])
    cv2.imwrite(str(tmp_path / "in" / "strange.png"), drawn_photo(5, leaf=(40, 80, 190))[0])
    outputs = ("--json", "-", "--masks", tmp_path / "masks", "--overlay", tmp_path / "overlays")
    result = rowscout("detect", tmp_path / "in", "--model", bundle, *outputs)
    assert [photo["unreliable"] for photo in json.loads(result.stdout)] == [False, True]
    assert "rowscout train FRAMES --out MINE, and then give --model MINE" in result.stderr
    for name, marked in (("home", False), ("strange", True)):
        assert (b"UNRELIABLE" in (tmp_path / "masks" / f"{name}.png").read_bytes()) == marked
        banner = cv2.imread(str(tmp_path / "overlays" / f"{name}.jpg"))[2, -2]
        assert (banner[1] < 20) == marked


def test_models_shows_accuracy_speed_and_terms():
    listings = {each["name"]: each for each in json.loads(rowscout("models", "--json", "-").stdout)}
    assert [name for name, each in listings.items() if each["default"]] == ["scout"]
    assert all(listings[name]["frame_ms"] > 0 and listings[name]["accuracy"] for name in ("blue", "scout"))
    assert "Terms: commercial use allowed" in rowscout("models", "scout-open").stdout


def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "ground_station.training.net.train", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    result = rowscout(
        "train", write_data(tmp_path / "data", "boxes"), "--method", "net", "--out", tmp_path / "b"
    )
    assert result.exit_code == 1
    assert 'pip install ".[net]"' in result.stderr
