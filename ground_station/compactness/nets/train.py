"""Training the berry network and the board network."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ground_station.compactness.nets.close_ups import CloseUp
from ground_station.compactness.nets.lessons import Backdrop, berry_lesson, board_lesson, make_sprites
from ground_station.compactness.nets.model import BerryNet, BoardNet
from ground_station.training import export_graph, optimise

RATE = 0.02


def train_berry_net(backdrops: list[Backdrop], close_ups: list[CloseUp], steps: int) -> bytes:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    net, lesson = BerryNet(), partial(berry_lesson, rng, backdrops, close_ups, make_sprites(rng))

    def next_loss() -> Tensor:
        pixels, allowed, true_centres, true_measures, true_number = _batch(lesson, 16)
        fine, measures, _ = net.logits(pixels)
        permitted = allowed[:, None] >> torch.arange(4, dtype=torch.uint8)[:, None, None] & 1
        odds = fine[:, :3].clamp(-15, 15).exp()
        class_loss = ((1 + odds.sum(1)) / (permitted[:, 0] + (odds * permitted[:, 1:]).sum(1))).log().mean()
        centre_loss = functional.binary_cross_entropy_with_logits(
            fine[:, 3], true_centres.nan_to_num(), (~true_centres.isnan()).float()
        )
        errors = (measures[:, :2].permute(0, 2, 3, 1) - true_measures.nan_to_num()) * ~true_measures.isnan()
        # Poisson's loss, so that the map's sum is the expected number.
        number_loss = (
            measures[:, 2].exp() - true_number.nan_to_num() * measures[:, 2]
        ) * ~true_number.isnan()
        return class_loss + 5 * centre_loss + 8 * errors.square().mean() + 3 * number_loss.mean()

    optimise(net, next_loss, steps, RATE)
    return export_graph(net, torch.zeros(1, 40, 40, 3), ["pixels", "fine", "measures", "inner"])


def train_board_net(backdrops: list[Backdrop], steps: int) -> bytes:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    net, lesson = BoardNet(), partial(board_lesson, rng, backdrops, make_sprites(rng, 100))

    def next_loss() -> Tensor:
        pixels, outlines = _batch(lesson, 8)
        return functional.binary_cross_entropy_with_logits(net.raw(pixels)[0][:, 0], outlines)

    optimise(net, next_loss, steps, RATE)
    return export_graph(net, torch.zeros(1, 48, 48, 3), ["pixels", "cluster"])


def _batch(lesson: Callable[[], tuple[np.ndarray, ...]], size: int) -> list[Tensor]:
    return [torch.from_numpy(np.stack(each)) for each in zip(*(lesson() for _ in range(size)), strict=True)]
