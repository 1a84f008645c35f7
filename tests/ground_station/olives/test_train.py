import io

import numpy as np
import pytest
from click.testing import CliRunner

from edge.olives import SKIN_FILE, TABLE_FILE, classify, colour_features, load_grader
from edge.vision import OnnxModel
from firmware_bridge.errors import RowscoutError
from ground_station.olives import train_olives
from ground_station.olives.plates import LABELS, read_plates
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
        train_olives([tmp_path], tmp_path / "mine")
    assert not (tmp_path / "mine").exists()


def test_the_shipped_table_answers_as_its_graph_does():
    bundle, colours = load_grader().bundle, tray().image[tray().owners > 0][::25]
    by_table = classify(np.load(io.BytesIO(bundle.file(TABLE_FILE))), colours)[1]
    assert np.mean(by_table == OnnxModel(bundle.file(SKIN_FILE))(colour_features(colours))[0]) > 0.97


def test_no_patch_is_from_a_plate_that_is_kept_apart(tmp_path):
    training, kept_apart = read_plates(tmp_path)
    points = (LABELS / "points.csv").read_text()
    assert (len(training), len(kept_apart)) == (38, 20)
    assert not any(plate.path.name in points for plate in kept_apart)


def test_the_counter_can_be_trained_and_run():
    pytest.importorskip("torch")
    from ground_station.olives.counter.fit import fit_counter
    from ground_station.olives.counter.scenes import drawn_scene, empty_scene

    rng, photos = np.random.default_rng(0), [np.full((640, 640, 3), 120, np.uint8)]
    scenes = [drawn_scene(photos, rng)], [drawn_scene(photos, rng)], [empty_scene(photos, rng)]
    (maps,) = OnnxModel(fit_counter(scenes, 2, rng))(tray().image[None, :160])
    assert maps.shape == (1, 7, 40, 80)
    assert np.isfinite(maps).all()
