"""The recipes for the shipped teachers' heads."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from edge.bundles import Bundle, BundleManifest, TeacherRecipe
from edge.files import replacing
from edge.images import list_photos, read_photo, resize_labels
from ground_station.labels import LabelledPhoto, PhotoSet
from ground_station.teacher import HEAD_FILE, Backbone, backbone_weights, load_teacher
from ground_station.training.net.crops import Augmentation, CropSource
from ground_station.training.net.teacher_head import CROP_PX, EncodedCrops, encode_crops, fit_head
from models.rebuild.grape_sets import UNLABELLED, grape_photos
from models.rebuild.sources import DINOV2_SOURCE, GRAPES, public_source

DINOV2 = TeacherRecipe(
    "facebook/dinov2-small", "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1", megabytes=88
)
AUGMENTATION = Augmentation(
    CROP_PX, mosaic=0.1, paste=0.2, ripen=0.35, lamp=0.2, blur=0.3, noise=0.25, zoom_spread=0.3
)
RATE = 0.03
SIMULATED_STILLS = 60
# Scores are lower in a vineyard that the head has not seen. This counts those left out in turn without bias.
THRESHOLD = 0.22


class Crops(NamedTuple):
    share: float
    count: int
    bunch_px: float


CROPS = {
    "wgisd": Crops(0.27, 700, 88),
    "table-grapes": Crops(0.13, 300, 96),
    "night": Crops(0.18, 450, 76),
    "ai4agriculture": Crops(0.18, 450, 70),
    "negroamaro": Crops(0.05, 150, 76),
    "timelapse": Crops(0.05, 130, 64),
    "no-fruit": Crops(0.04, 100, 76),
    "close-ups": Crops(0.03, 60, 190),
    "simulated": Crops(0.07, 260, 76),
}
SHARES = {name: each.share for name, each in CROPS.items()}
PLANS = {"teacher": (SHARES, 2000), "teacher-open": ({"ai4agriculture": 0.5, "simulated": 0.5}, 700)}


def build_teacher(shares: dict[str, float], steps: int, stages: Path, grapes: Path = GRAPES) -> Bundle:
    """`stages` keeps each set's encoded crops, which all heads share."""
    crops = [_encoded(name, stages, grapes) for name in shares]
    return teacher_bundle(fit_head(crops, list(shares.values()), steps, RATE), list(shares), grapes)


def teacher_bundle(head: bytes, sets: list[str], grapes: Path = GRAPES) -> Bundle:
    sources = [public_source(name, len(_photos(name, grapes))) for name in sets]
    manifest = BundleManifest(recipe=DINOV2, threshold=THRESHOLD, sources=[DINOV2_SOURCE, *sources])
    return Bundle(manifest.method, manifest, {HEAD_FILE: head})


def teacher_labelled(name: str, stages: Path, grapes: Path = GRAPES) -> list[LabelledPhoto]:
    """One of the unlabelled sets, with the shipped teacher's boxes and masks."""
    teacher, photos, side = cache(load_teacher), [], None
    paths = list_photos(grapes / UNLABELLED[name])
    for path in paths:
        image, kept = read_photo(path), stages / "labels" / name / f"{path.stem}.npz"
        if not kept.exists():
            side = side or teacher().working_size([read_photo(each) for each in paths[:: len(paths) // 3]])
            found = teacher().detect(image, long_side=side)
            with replacing(kept) as draft:
                np.savez_compressed(draft, boxes=found.boxes, mask=found.labels)
        with np.load(kept) as labels:
            mask = resize_labels(labels["mask"], (image.shape[1], image.shape[0]))
            photos.append(LabelledPhoto(path.name, image, labels["boxes"], mask))
    return photos


def _photos(name: str, grapes: Path) -> PhotoSet:
    photos = grape_photos(name, "train", grapes)
    return list(photos)[:SIMULATED_STILLS] if name == "simulated" else photos


def _encoded(name: str, stages: Path, grapes: Path) -> EncodedCrops:
    kept = stages / f"feat-{name}.pt"
    if not kept.exists():
        source = CropSource(_photos(name, grapes), CROPS[name].bunch_px)
        crops = encode_crops(Backbone(backbone_weights(DINOV2)), source, CROPS[name].count, AUGMENTATION)
        with replacing(kept) as draft, draft.open("wb") as file:
            torch.save(tuple(crops), file)
    return EncodedCrops(*torch.load(kept, mmap=True, weights_only=True))
