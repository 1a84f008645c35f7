import io

import numpy as np
import pytest
from click.testing import CliRunner

from edge.olives import SKIN_FILE, TABLE_FILE, classify, colour_features, load_grader
from edge.vision import OnnxModel
from firmware_bridge.errors import RowscoutError
from ground_station.training import TrainingOptions, train_and_save, train_olives
from rowscout.cli import main
from tests.edge.olives.trays import saved, tray


def clicked(folder, names):
    """A cultivar that is violet when ripe."""
    photo = tray(mix=(0.4, 0, 0, 0.3, 0.3))
    image = photo.image.copy()
    image[(photo.jaen[photo.owners - 1] == 4) & (photo.owners > 0)] += np.uint8((25, 0, 14))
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
    assert "leaf, yellow tray, red tray, background" in result.stdout
    assert load_grader().grade(image).counts[4] < counts[4] / 2
    assert load_grader(tmp_path / "mine").grade(image).counts[4] == pytest.approx(counts[4], rel=0.1)


def test_an_unknown_class_is_named_and_nothing_is_saved(tmp_path):
    clicked(tmp_path, {0: "green", 3: "purple", 4: "blakc"})
    with pytest.raises(RowscoutError, match="blakc"):
        train_and_save(train_olives, tmp_path, tmp_path / "mine", TrainingOptions())
    assert not (tmp_path / "mine").exists()


def test_the_shipped_table_answers_as_its_graph_does():
    bundle, colours = load_grader().bundle, tray().image[tray().owners > 0][::25]
    by_table = classify(np.load(io.BytesIO(bundle.file(TABLE_FILE))), colours)[1]
    assert np.mean(by_table == OnnxModel(bundle.file(SKIN_FILE))(colour_features(colours))[0]) > 0.97
