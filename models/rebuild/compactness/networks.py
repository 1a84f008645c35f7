"""The berry and board networks, both small U-Nets; the state network; and their training."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.compactness.state import GLANCE_SIZE, STATES
from ground_station.teacher import has_bfloat16
from ground_station.training.net.model import ConvBlock
from ground_station.training.net.optimiser import export_graph, optimise
from models.rebuild.compactness.lessons import TEACHER_COMPONENTS, Lesson, state_sample
from models.rebuild.compactness.samples import Backdrop, CloseUp, berry_sample, board_sample, make_sprites

RATE = 0.02
STATE_BATCH = 48


class UNet(nn.Module):
    """From batch × rows × columns × log BGR to `outputs` channels at half the size."""

    any_size = True

    def __init__(self, widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(ConvBlock(inputs, width, stride=2), ConvBlock(width, width))
            for inputs, width in pairwise((3, *widths))
        )
        self.bottom = ConvBlock(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(
            ConvBlock(wider, width, kernel=1) for wider, width in pairwise(widths[::-1])
        )
        self.up = nn.ModuleList(ConvBlock(width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def raw(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and the features at a quarter of the size from which they follow."""
        levels = [pixels.permute(0, 3, 1, 2)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        rising = [self.bottom(levels.pop())]
        for narrow, up in zip(self.narrow, self.up, strict=True):
            level = levels.pop()
            enlarged = functional.interpolate(narrow(rising[-1]), scale_factor=2.0)
            if self.any_size:
                enlarged = enlarged[:, :, : level.size(2), : level.size(3)]
            rising.append(up(level + enlarged))
        return self.head(rising[-1]), rising[-2]


class BerryNet(UNet):
    any_size = False  # sides are multiples of BERRY_NET_STRIDE: cropping inside would add a fifth to its time

    def __init__(self) -> None:
        super().__init__((16, 24, 40), 16)
        self.down[0] = ConvBlock(
            3, 16, stride=2
        )  # a second layer at this size would be a quarter of the cost
        self.measures = nn.Conv2d(24, 3, 1)

    def logits(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Berry, rachis and cover against background, and berry centres, at full size.

        Then, at a quarter: log berry size, packing and log number, all near zero; and the inner features.
        """
        outputs, inner = self.raw(pixels)
        return functional.pixel_shuffle(outputs, 2), self.measures(inner), inner

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return self.logits(pixels)


class BoardNet(UNet):
    def __init__(self) -> None:
        super().__init__((8, 16, 24, 32), 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (torch.sigmoid(self.raw(pixels)[0])[0, 0],)


class StateNet(nn.Module):
    """From a glance at a view to its state and its rating."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(ConvBlock(4, 16, stride=2), ConvBlock(16, 32, stride=2))
        self.middle = nn.Sequential(ConvBlock(32, 32, stride=2), ConvBlock(32, 32))
        self.coarse = nn.Sequential(ConvBlock(32, 64, stride=2), ConvBlock(64, 64))
        self.head = nn.Linear(32 + 32 + 64, len(STATES) + 1 + TEACHER_COMPONENTS)

    def logits(self, glances: Tensor) -> tuple[Tensor, ...]:
        """The states' log odds, the rating less 5, and the teacher's features, which only training needs."""
        glances = glances.permute(0, 3, 1, 2)
        fine = self.fine(glances)
        middle = self.middle(fine)
        on_bunch = glances[:, 3:, ::4, ::4].relu()
        textures = (
            (level * weights).mean((2, 3)) / (weights.mean((2, 3)) + 0.02)
            for level, weights in ((fine, on_bunch), (middle, on_bunch[:, :, ::2, ::2]))
        )
        outputs = self.head(torch.cat([*textures, self.coarse(middle).mean((2, 3))], 1)).float()
        return outputs[:, : len(STATES)], outputs[:, len(STATES)], outputs[:, len(STATES) + 1 :]

    def forward(self, glances: Tensor) -> tuple[Tensor, Tensor]:
        states, rating, _ = self.logits(glances)
        return states.softmax(1), 5 + rating


def train_state_net(lessons: list[Lesson], steps: int) -> bytes:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    net, weights = StateNet(), np.array([each.weight for each in lessons])
    order = iter(rng.choice(len(lessons), steps * STATE_BATCH, p=weights / weights.sum()))

    def next_loss() -> Tensor:
        glances, *targets = _batch(lambda: state_sample(rng, lessons[next(order)]), STATE_BATCH)
        true_states, true_rating, true_features = targets
        with torch.autocast("cpu", enabled=has_bfloat16()):
            states, rating, features = net.logits(glances)
        logs = states.log_softmax(1)
        # A simulated row tells only that it is a bunch of some kind.
        state_loss = torch.where(
            true_states[:, 0].isnan(), -logs[:, :-1].logsumexp(1), -(true_states.nan_to_num() * logs).sum(1)
        )
        rating_errors = (5 + rating - true_rating.nan_to_num()) * ~true_rating.isnan()
        feature_errors = (features - true_features.nan_to_num()) * ~true_features.isnan()
        rating_loss = functional.huber_loss(rating_errors, torch.zeros_like(rating_errors))
        return state_loss.mean() + 1.5 * rating_loss + 2 * feature_errors.square().mean()

    optimise(net, next_loss, steps, RATE)
    return export_graph(net, torch.zeros(1, *GLANCE_SIZE[::-1], 4), ["glance", "states", "rating"])


def train_berry_net(backdrops: list[Backdrop], close_ups: list[CloseUp], steps: int) -> bytes:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    net, sample = BerryNet(), partial(berry_sample, rng, backdrops, close_ups, make_sprites(rng))

    def next_loss() -> Tensor:
        pixels, allowed, true_centres, true_measures, true_number = _batch(sample, 16)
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
    net, sample = BoardNet(), partial(board_sample, rng, backdrops, make_sprites(rng, 100))

    def next_loss() -> Tensor:
        pixels, outlines = _batch(sample, 8)
        return functional.binary_cross_entropy_with_logits(net.raw(pixels)[0][:, 0], outlines)

    optimise(net, next_loss, steps, RATE)
    return export_graph(net, torch.zeros(1, 48, 48, 3), ["pixels", "cluster"])


def _batch(sample: Callable[[], tuple[np.ndarray, ...]], size: int) -> list[Tensor]:
    return [torch.from_numpy(np.stack(each)) for each in zip(*(sample() for _ in range(size)), strict=True)]
