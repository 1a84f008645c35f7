"""The network and its training loop."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ground_station.teacher import has_bfloat16
from ground_station.training.net.model import ConvBlock
from ground_station.training.net.optimiser import export_graph, optimise
from models.rebuild.olives.samples import CROP_PX, OliveScene, random_crop

CROPS_PER_STEP = 10, 3, 3, 4  # of drawn, real, weathered real and empty scenes
RATE = 0.02


class CounterNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(ConvBlock(3, 16, stride=2), ConvBlock(16, 24, stride=2))
        self.coarse = nn.Sequential(
            ConvBlock(24, 32, stride=2), ConvBlock(32, 32), ConvBlock(32, 32), ConvBlock(32, 24, kernel=1)
        )
        self.merge = ConvBlock(24, 24)
        self.head = nn.Conv2d(24, 7, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        """From batch × rows × columns × BGR bytes. The root brings out the edges between black fruit."""
        fine = self.fine((pixels.permute(0, 3, 1, 2).float() + 4).sqrt())
        return self.head(self.merge(fine + functional.interpolate(self.coarse(fine), scale_factor=2.0)))


def fit_counter(scenes: Sequence[list[OliveScene]], steps: int, rng: np.random.Generator) -> bytes:
    """From the kinds of scene in `CROPS_PER_STEP` to an ONNX graph."""
    torch.manual_seed(0)
    net = CounterNet()

    def next_loss() -> Tensor:
        crops = [
            random_crop(kind[pick], rng)
            for kind, count in zip(scenes, CROPS_PER_STEP, strict=True)
            for pick in rng.integers(len(kind), size=count)
        ]
        pixels, targets = (torch.from_numpy(np.stack(each)) for each in zip(*crops, strict=True))
        with torch.autocast("cpu", enabled=has_bfloat16()):
            maps = net(pixels)
        return _loss(maps.float(), targets)

    optimise(net, next_loss, steps, RATE)
    return export_graph(net, torch.zeros(1, CROP_PX, CROP_PX, 3, dtype=torch.uint8), ["pixels", "maps"])


def _loss(maps: Tensor, targets: Tensor) -> Tensor:
    surprise = functional.binary_cross_entropy_with_logits(maps[:, :2], targets[:, :2], reduction="none")
    shape_error = (maps[:, 2:] - targets[:, 2:]).abs() * targets[:, :1]
    return 4 * surprise[:, 0].mean() + surprise[:, 1].mean() + 3 * shape_error.mean()
