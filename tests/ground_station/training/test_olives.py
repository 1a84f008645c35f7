import io
import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from edge.olives import (
    CLASSES,
    SKIN_FILE,
    SKIN_OF_JAEN,
    TABLE_FILE,
    Grader,
    classify,
    colour_features,
    load_grader,
)
from edge.vision import OnnxModel
from firmware_bridge.errors import RowscoutError
from ground_station.training import TrainingOptions, train_and_save, train_olives
from models.rebuild.olives.plates import plate_errors, read_plates
from rowscout.cli import main
from tests.edge.olives.trays import saved, tray


def clicked(folder, names, tint=(25, 0, 14)):
    """A cultivar that is violet when ripe."""
    photo = tray(mix=(0.4, 0, 0, 0.3, 0.3))
    image = photo.image.copy()
    image[(photo.jaen[photo.owners - 1] == 4) & (photo.owners > 0)] += np.uint8(tint)
    (folder / "images").mkdir()
    saved(folder / "images" / "a.png", image)
    lines = ["image;x;y;class"]
    for number in np.flatnonzero(photo.visible_px > 0.9 * photo.whole_px):
        y, x = np.argwhere(photo.owners == number + 1).mean(axis=0)
        lines.append(f"a.png;{x:.0f};{y:.0f};{names[photo.jaen[number]]}")
    (folder / "points.csv").write_text("\n".join(lines))
    return image, photo.counts


def test_clicks_teach_a_new_cultivar(tmp_path):
    image, counts = clicked(tmp_path, {0: "Green", 3: "purple", 4: "black olive"})
    result = CliRunner().invoke(
        main, ["train", str(tmp_path), "--method", "olives", "--out", str(tmp_path / "mine")]
    )
    before, after = map(int, re.findall(r"(\d+) of \d+ before, and (\d+) now", result.stdout)[0])
    assert after > before + 10
    assert load_grader().grade(image).counts[4] < counts[4] / 2
    taught = load_grader(tmp_path / "mine").grade(image)
    assert taught.counts[4] == pytest.approx(counts[4], rel=0.1)
    assert taught.black_share == pytest.approx(counts[4] / counts.sum(), abs=0.08)


def test_a_few_right_clicks_and_a_slip_do_not_make_real_plates_worse(tmp_path, shared_data):
    taught_on, *others = read_plates(shared_data / "olives")[0][4::4]
    (tmp_path / "images").mkdir()
    shutil.copy(taught_on.path, tmp_path / "images" / "a.jpg")
    names = [CLASSES[each] for each in SKIN_OF_JAEN[taught_on.jaen]]
    names[names.index("purple")] = "black"
    lines = [f"a.jpg,{x},{y},{name}" for (x, y), name in zip(taught_on.centres, names, strict=True)]
    (tmp_path / "points.csv").write_text("\n".join(["image,x,y,class", *lines]))
    bundle, _ = train_olives([tmp_path], TrainingOptions())
    before, after = (
        np.abs([plate_errors(grader, plate) for plate in others]).sum(axis=0)
        for grader in (load_grader(), Grader(bundle))
    )
    assert (after <= before).all()


def test_clicks_that_were_right_already_change_nothing(tmp_path):
    clicked(tmp_path, {0: "green", 3: "purple", 4: "black"}, tint=(0, 0, 0))
    (bundle, report), shipped = train_olives([tmp_path], TrainingOptions()), load_grader().bundle
    assert (bundle.files, bundle.manifest.recipe) == (shipped.files, shipped.manifest.recipe)
    assert "just as the earlier bundle" in str(report)


def test_an_unknown_class_is_named_and_nothing_is_saved(tmp_path):
    clicked(tmp_path, {0: "green", 3: "purple", 4: "blakc"})
    with pytest.raises(RowscoutError, match="blakc"):
        train_and_save(train_olives, tmp_path, tmp_path / "mine", TrainingOptions())
    assert not (tmp_path / "mine").exists()


def test_the_shipped_table_answers_as_its_graph_does():
    bundle, colours = load_grader().bundle, tray().image[tray().owners > 0][::25]
    by_table = classify(np.load(io.BytesIO(bundle.file(TABLE_FILE))), colours)[1]
    assert np.mean(by_table == OnnxModel(bundle.file(SKIN_FILE))(colour_features(colours))[0]) > 0.97
