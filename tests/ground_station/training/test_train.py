import itertools
from pathlib import Path

import numpy as np
import pytest

import ground_station.training.export
from edge.bundles import load_bundle
from edge.vision import load_detector
from firmware_bridge.errors import RowscoutError
from ground_station.training import train
from tests.vineyard import drawn_photo, write_data


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("unseen") / "data", "masks", seeds=(7, 8))


@pytest.mark.parametrize("method", ["cascade", "texture"])
@pytest.mark.parametrize("labels", ["points", "masks", "boxes"])
def test_every_kind_of_label_teaches_a_box_filter_model(tmp_path, unseen, method, labels):
    report = train(write_data(tmp_path / "data", labels), tmp_path / "mine", method=method, check=unseen)
    assert report.kept_apart
    assert report.after.box_f1_iou50 > 0.85
    assert report.after.pixel_f1 > 0.8
    assert report.after.unfamiliar_photos == 0
    assert load_detector(tmp_path / "mine").detect(drawn_photo(9, leaf=(40, 80, 190))[0]).familiar is False


def test_clicks_choose_texture_which_finds_green_grapes_among_leaves(tmp_path):
    data = write_data(tmp_path / "data", "points", clicks=20, colour="green")
    report = train(data, tmp_path / "mine", check=write_data(tmp_path / "new", "masks", (7,), colour="green"))
    assert report.method == "texture"
    assert report.after.pixel_f1 > 0.8
    assert [source.name for source in load_bundle(tmp_path / "mine").manifest.sources] == ["data"]


@pytest.mark.parametrize(("colour", "grapes"), [("dark", "blue"), ("green", "yellow")])
def test_the_cascade_takes_its_features_from_the_fruit_and_is_repeatable(tmp_path, colour, grapes):
    data = write_data(tmp_path / "data", "points", colour=colour)
    for name in "ab":
        train(data, tmp_path / name, method="cascade", start_from="blue")
    assert load_bundle(tmp_path / "a").manifest.recipe.grapes == grapes
    assert load_bundle(tmp_path / "a").files == load_bundle(tmp_path / "b").files


def test_teaching_the_network_clears_the_mark_and_keeps_the_terms(tmp_path, unseen):
    pytest.importorskip("torch")
    report = train(
        write_data(tmp_path / "data", "boxes", range(4)), tmp_path / "mine", check=unseen, steps=40
    )
    assert report.method == "net"
    assert (report.before.unfamiliar_photos, report.after.unfamiliar_photos) == (2, 0)
    assert report.after.ap50 > 0.9
    assert load_bundle(tmp_path / "mine").manifest.terms == "not cleared for commercial use"


def test_a_network_from_nothing_learns_and_holds_only_its_owners_data(tmp_path, unseen):
    pytest.importorskip("torch")
    report = train(
        write_data(tmp_path / "data", "masks"), tmp_path / "mine", method="net", check=unseen, steps=90
    )
    assert report.after.ap50 > 0.5
    assert load_bundle(tmp_path / "mine").manifest.terms == "as for the photos it was taught on"


@pytest.mark.parametrize("method", ["cascade", "texture"])
@pytest.mark.parametrize(("kept", "missing"), [("grape", "anything but grapes"), ("other", "on grapes")])
def test_one_class_is_explained(tmp_path, method, kept, missing):
    data = write_data(tmp_path / "data", "points")
    (data / "points.csv").write_text(f"image,x,y,class\nvine0.png,5,5,{kept}\n")
    with pytest.raises(RowscoutError, match=f"one class only.*{missing}"):
        train(data, tmp_path / "mine", method=method)
    assert not (tmp_path / "mine").exists()


def test_a_folder_of_other_files_is_not_written_to(tmp_path):
    data = write_data(tmp_path / "data", "points")
    with pytest.raises(RowscoutError, match="not a bundle"):
        train(data, data)


def test_an_export_that_changes_the_model_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(
        ground_station.training.export, "onnx_margins", lambda graph: lambda rows: np.zeros(len(rows))
    )
    with pytest.raises(RowscoutError, match="differs from the trained one"):
        train(write_data(tmp_path / "data", "points"), tmp_path / "mine", method="cascade")


def test_an_interruption_at_any_write_leaves_a_whole_bundle(tmp_path, monkeypatch):
    first, second = (write_data(tmp_path / str(seed), "points", (seed,)) for seed in (0, 1))
    train(first, tmp_path / "mine", method="cascade")
    old, rename, outcomes = load_bundle(tmp_path / "mine").files, Path.replace, []
    for fatal in range(5):
        calls = itertools.count()

        def failing(self, target, calls=calls, fatal=fatal):
            if next(calls) == fatal:
                raise KeyboardInterrupt
            return rename(self, target)

        monkeypatch.setattr(Path, "replace", failing)
        with pytest.raises(KeyboardInterrupt):
            train(second, tmp_path / "mine", start_from=tmp_path / "mine")
        outcomes.append(load_bundle(tmp_path / "mine").files == old)
    assert outcomes == [True, True, True, True, False]


@pytest.mark.parametrize(
    "options", [{"method": "nett"}, {"method": "olives"}, {"start_from": "compactness"}], ids=str
)
def test_a_method_that_makes_no_detector_is_explained(tmp_path, options):
    with pytest.raises(RowscoutError, match="Use one of: cascade, texture, canopy, net"):
        train(write_data(tmp_path / "data", "points"), tmp_path / "mine", **options)


def test_training_that_does_not_help_leaves_the_mark(tmp_path, unseen):
    data = write_data(tmp_path / "data", "boxes")
    for path in (data / "labels").iterdir():
        path.write_text("0 0.5 0.95 0.1 0.1\n0 0.2 0.95 0.1 0.1\n")  # around leaves
    report = train(data, tmp_path / "mine", method="cascade", check=unseen)
    assert "match the labelled ones poorly" in report.advice
    assert load_detector(tmp_path / "mine").detect(drawn_photo(0)[0]).familiar is False


def test_a_method_with_parts_that_are_not_cleared_is_refused_for_commercial_use(tmp_path):
    with pytest.raises(RowscoutError, match="canopy is not cleared"):
        train(write_data(tmp_path / "data", "points"), tmp_path / "mine", method="canopy", commercial=True)
