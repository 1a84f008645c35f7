"""A teacher that is quick to make: a tiny random backbone in a folder, and a head that knows drawn photos."""

import hashlib
import tempfile
from functools import cache
from pathlib import Path

import pytest

from edge.bundles import Bundle, BundleManifest, TeacherRecipe, TrainingSource
from ground_station.labels import LabelledPhoto
from ground_station.training import save_bundle
from tests.vineyard import drawn_photo

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")
pytest.importorskip("huggingface_hub")

WIDTH = 64
_KEPT = tempfile.TemporaryDirectory()


def random_weights():
    """The names and shapes of a Dinov2Model."""
    generator = torch.Generator().manual_seed(0)

    def normal(*shape):
        return torch.randn(shape, generator=generator)

    weights = {
        "embeddings.cls_token": normal(1, 1, WIDTH),
        "embeddings.position_embeddings": normal(1, 1 + 37**2, WIDTH) / 100,
        "embeddings.patch_embeddings.projection.weight": normal(WIDTH, 3, 14, 14) / 25,
        "embeddings.patch_embeddings.projection.bias": normal(WIDTH),
    }
    attention = [f"attention.attention.{part}" for part in ("query", "key", "value")]
    for layer in (f"encoder.layer.{number}" for number in range(12)):
        for part in (*attention, "attention.output.dense", "mlp.fc1", "mlp.fc2"):
            weights |= {
                f"{layer}.{part}.weight": normal(WIDTH, WIDTH) / 8,
                f"{layer}.{part}.bias": normal(WIDTH) / 8,
            }
        for half in "12":
            weights[f"{layer}.norm{half}.weight"] = torch.ones(WIDTH)
            weights[f"{layer}.norm{half}.bias"] = torch.zeros(WIDTH)
            weights[f"{layer}.layer_scale{half}.lambda1"] = torch.full([WIDTH], 0.1)
    return weights


@cache
def tiny_teacher():
    """The options `teacher` and `backbone` that select it."""
    from ground_station.teacher import BUNCH_PX, HEAD_FILE, Backbone
    from ground_station.training.net.crops import Augmentation, CropSource
    from ground_station.training.net.teacher_head import encode_crops, fit_head

    folder, weights = Path(_KEPT.name), random_weights()
    content = safetensors.save(weights)
    (folder / "model.safetensors").write_bytes(content)
    source = CropSource([LabelledPhoto("", *drawn_photo(seed)) for seed in range(100, 106)], BUNCH_PX)
    plain = Augmentation(192, mosaic=0, paste=0, ripen=0, lamp=0, blur=0, noise=0, zoom_spread=0.3)
    head = fit_head([encode_crops(Backbone(weights), source, 150, plain)], [1], steps=200, rate=0.03)
    recipe = TeacherRecipe("tests/tiny", hashlib.sha256(content).hexdigest(), megabytes=1)
    sources = [TrainingSource("drawings", 6, commercial_use=False)]
    bundle = Bundle("", BundleManifest(recipe=recipe, threshold=0.3, sources=sources), {HEAD_FILE: head})
    save_bundle(bundle, folder / "teacher")
    return {"teacher": folder / "teacher", "backbone": folder}
