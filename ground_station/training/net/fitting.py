"""Fitting the bunch network, from nothing or from another bundle's weights."""

import numpy as np
import torch
from torch import Tensor

from edge.bundles import Bundle, BundleManifest, NetRecipe
from edge.vision import NET_FILE, USUAL_LONG_SIDE, WORTHWHILE_ZOOM
from firmware_bridge.errors import RowscoutError
from ground_station.labels import typical_bunch_share
from ground_station.teacher import has_bfloat16
from ground_station.training.dataset import TrainingData
from ground_station.training.methods import TrainingOptions
from ground_station.training.net.crops import Augmentation, CropSource, random_batch
from ground_station.training.net.loss import bunch_loss
from ground_station.training.net.model import BunchNet, from_onnx, to_onnx
from ground_station.training.net.optimiser import optimise

BATCH = 16
# Each step's change to a layer, as a share of the size of its weights.
NEW_RATE, FINE_TUNING_RATE = 0.03, 0.003
# It counts new photos without bias. One fitted to the training photos, which score higher, counts too few.
USUAL_THRESHOLD = 0.26


def train_net(data: TrainingData, options: TrainingOptions) -> Bundle:
    """Fine-tune `options.start_from`, whose terms of use carry over, or else train a new network."""
    if typical_bunch_share(data) is None:
        raise RowscoutError(
            "The labels have one class only: there is no bunch. Draw a box around each bunch."
        )
    torch.manual_seed(options.seed)
    rng, parent = np.random.default_rng(options.seed), options.start_from
    net = from_onnx(BunchNet(), parent.file(NET_FILE)) if parent else BunchNet()
    sources = [CropSource(each.photos, each.bunch_px) for each in data.sets]
    shares = [each.share for each in data.sets]

    def next_loss() -> Tensor:
        batch = random_batch(sources, np.divide(shares, sum(shares)), BATCH, Augmentation(), rng)
        pixels, boxes, targets = map(torch.from_numpy, batch)
        with torch.autocast("cpu", enabled=has_bfloat16()):
            features = net.features(pixels)[0]
        return bunch_loss(net.head(features), boxes, targets)

    optimise(net, next_loss, *_schedule(len(data), options), options.progress, options.checkpoint)
    # A bundle for one vineyard starts at that vineyard's scale, and so needs no second look.
    sides = [each.long_side for each in sources]
    recipe = NetRecipe(round(sides[0]) if max(sides) < WORTHWHILE_ZOOM * min(sides) else USUAL_LONG_SIDE)
    inherited = parent.manifest.sources if parent else []
    manifest = BundleManifest(
        recipe=recipe,
        threshold=USUAL_THRESHOLD,
        sources=list(dict.fromkeys([*inherited, *data.sources])),
    )
    return Bundle(manifest.method, manifest, {NET_FILE: to_onnx(net)})


def _schedule(photos: int, options: TrainingOptions) -> tuple[int, float]:
    """The number of steps and the learning rate."""
    if options.start_from:
        return options.steps or min(max(800, 20 * photos), 4000), options.rate or FINE_TUNING_RATE
    steps = options.steps or min(max(1000, 40 * photos), 20_000)
    return steps, NEW_RATE * min(1, 2000 / steps) ** 0.3  # a long run covers the distance in smaller steps
