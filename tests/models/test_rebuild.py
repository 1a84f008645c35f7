import numpy as np
import pytest

from edge.bundles import load_bundle, shipped_bundles
from edge.vision import OnnxModel
from models.rebuild.__main__ import main
from models.rebuild.olives.plates import LABELS, read_bloom_plates, read_plates
from tests.edge.olives.trays import tray


def test_no_patch_is_from_a_plate_that_is_kept_apart(tmp_path):
    training, kept_apart = read_plates(tmp_path)
    points = (LABELS / "points.csv").read_text()
    assert (len(training), len(kept_apart)) == (38, 20)
    unseen = {plate.path.name for plate in kept_apart + read_bloom_plates(tmp_path)}
    assert len(unseen - {plate.path.name for plate in training}) == 22
    assert not any(name in points for name in unseen)


def test_the_counter_can_be_trained_and_run():
    pytest.importorskip("torch")
    from models.rebuild.olives.network import fit_counter
    from models.rebuild.olives.samples import drawn_scene, empty_scene, weathered_scene

    rng, photos = np.random.default_rng(0), [np.full((640, 640, 3), 120, np.uint8)]
    drawn = drawn_scene(photos, rng)
    scenes = [drawn], [drawn], [weathered_scene(drawn, rng)], [empty_scene(photos, rng)]
    (maps,) = OnnxModel(fit_counter(scenes, 2, rng))(tray().image[None, :160])
    assert maps.shape == (1, 7, 40, 80)
    assert np.isfinite(maps).all()


@pytest.mark.parametrize("name", shipped_bundles())
def test_each_shipped_bundle_names_a_command_that_rebuilds_it(name):
    command = f"python -m models.rebuild {name}"
    assert load_bundle(name).manifest.rebuild == command
    assert f"`{command}`" in (shipped_bundles()[name] / "card.md").read_text(encoding="utf-8")
    assert main.make_context("rebuild", [name]).params["name"] == name
