"""Fitting the teacher's head. The backbone is frozen, so each crop goes through it only once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ground_station.labels import PhotoSet
from ground_station.teacher import BUNCH_PX, HEAD_FILE, PATCH_PX, Backbone, Teacher, has_bfloat16
from ground_station.training.net.crops import Augmentation, CropSource, random_batch
from ground_station.training.net.loss import bunch_loss
from ground_station.training.net.model import TeacherHead, fold_norms, from_onnx
from ground_station.training.net.optimiser import export_graph, optimise

CROP_PX = 24 * PATCH_PX
BATCH = 12
CHANNEL_DROPOUT = 0.25
LEVELS_PER_UNIT = 16  # features have unit variance, so bytes hold them well enough
TUNING = Augmentation(CROP_PX, ripen=0, lamp=0, blur=0, noise=0)
TUNING_CROPS_A_PHOTO, MAX_TUNING_CROPS = 20, 60
TUNING_STEPS, TUNING_RATE = 100, 0.005  # for longer, it learns the photos by heart
TUNED_THRESHOLD = 0.42  # it scores higher in a vineyard that it has studied


class EncodedCrops(NamedTuple):
    """Crops as the backbone sees them, with their labels as `random_batch` gives them."""

    patches: Tensor
    boxes: Tensor
    targets: Tensor


def encode_crops(
    backbone: Backbone, source: CropSource, count: int, augmentation: Augmentation, seed: int = 0
) -> EncodedCrops:
    images, boxes, targets = random_batch(
        [source], np.ones(1), count, augmentation, np.random.default_rng(seed)
    )
    patches = [
        (backbone(each) * LEVELS_PER_UNIT).round().clamp(-127, 127).to(torch.int8)
        for each in tqdm(images, desc="Studying", unit="crop", disable=None, leave=False)
    ]
    return EncodedCrops(torch.stack(patches), torch.from_numpy(boxes), torch.from_numpy(targets))


def fit_head(
    sets: Sequence[EncodedCrops],
    shares: Sequence[float],
    steps: int,
    rate: float,
    start_from: bytes | None = None,
    seed: int = 0,
) -> bytes:
    """The head's graph."""
    torch.manual_seed(seed)
    rng, channels = np.random.default_rng(seed), sets[0].patches.shape[-1]
    net = from_onnx(TeacherHead(channels), start_from) if start_from else TeacherHead(channels)

    def next_loss() -> Tensor:
        drawn = (sets[each] for each in rng.choice(len(sets), BATCH, p=np.divide(shares, sum(shares))))
        crops = [(each, int(rng.integers(len(each.patches)))) for each in drawn]
        dtype = torch.bfloat16 if has_bfloat16() else torch.float32
        gains = (
            (torch.rand(BATCH, 1, 1, channels) > CHANNEL_DROPOUT) / (1 - CHANNEL_DROPOUT) / LEVELS_PER_UNIT
        )
        patches = torch.stack([each.patches[index] for each, index in crops]).to(dtype).mul_(gains.to(dtype))
        boxes = nn.utils.rnn.pad_sequence([each.boxes[index] for each, index in crops], batch_first=True)
        with torch.autocast("cpu", enabled=has_bfloat16()):
            features = net.features(patches)
        return bunch_loss(
            net.head(features), boxes, torch.stack([each.targets[index] for each, index in crops])
        )

    optimise(net, next_loss, steps, rate)
    return export_graph(
        fold_norms(net), torch.zeros(1, 2, 2, channels), ["patches", "scores", "reaches", "fruit"]
    )


def study(backbone: Backbone, photos: PhotoSet, seed: int = 0) -> EncodedCrops:
    """Crops of a few labelled photos, for `tuned`."""
    count = min(TUNING_CROPS_A_PHOTO * len(photos), MAX_TUNING_CROPS)
    return encode_crops(backbone, CropSource(photos, BUNCH_PX), count, TUNING, seed)


def tuned(teacher: Teacher, studied: Sequence[EncodedCrops], seed: int = 0) -> Teacher:
    """The teacher after it has learnt from those crops: their fruit, and how their boxes are drawn."""
    if not studied:
        return teacher
    shares = [len(each.patches) for each in studied]
    head = fit_head(studied, shares, TUNING_STEPS, TUNING_RATE, teacher.bundle.file(HEAD_FILE), seed)
    bundle = teacher.bundle.with_manifest(threshold=TUNED_THRESHOLD)
    return Teacher(replace(bundle, files={HEAD_FILE: head}), teacher.backbone)
