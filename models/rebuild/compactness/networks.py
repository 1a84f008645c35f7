"""The berry and board networks, both small U-Nets; the state network; and their training."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.compactness.berries import MEASURES_STRIDE
from edge.compactness.state import GLANCE_SIZE, STATES
from ground_station.teacher import has_bfloat16
from ground_station.training.net.model import ConvBlock, fold_norms, from_onnx
from ground_station.training.net.optimiser import export_graph, optimise
from models.rebuild.compactness.close_ups import CloseUp
from models.rebuild.compactness.lessons import TEACHER_COMPONENTS, Lesson, state_sample
from models.rebuild.compactness.samples import (
    MOSTLY_DRAWN,
    MOSTLY_REAL,
    Backdrop,
    RatedBunch,
    berry_sample,
    board_sample,
    make_sprites,
    rating_sample,
)

RATE, TUNING_RATE = 0.02, 0.008
STATE_BATCH, TUNING_BERRIES, TUNING_BUNCHES = 48, 8, 14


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

    def raw(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The outputs, and the features from which they follow, coarsest first."""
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
        return self.head(rising[-1]), rising


class BerryNet(UNet):
    any_size = False  # sides are multiples of BERRY_NET_STRIDE: cropping inside would add a fifth to its time

    def __init__(self) -> None:
        super().__init__((16, 24, 40), 16)
        self.down[0] = ConvBlock(
            3, 16, stride=2
        )  # a second layer at this size would be a quarter of the cost
        self.measures = nn.Conv2d(24, 3, 1)
        self.packing: nn.Module | None = None

    def add_packing_branch(self) -> None:
        """Real bunches' ratings need a layer of their own, with a wider view. It starts by adding nothing."""
        last = nn.Conv2d(24, 1, 1)
        nn.init.zeros_(last.weight)
        self.packing = nn.Sequential(ConvBlock(40, 24), last, nn.Upsample(scale_factor=2.0))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Berry, rachis and cover against background, and berry centres, at full size.

        Then, at a quarter: log berry size, packing and log number, all near zero; and the inner features.
        """
        outputs, (coarse, inner, _) = self.raw(pixels)
        measures = self.measures(inner)
        if self.packing:
            measures = measures + self.packing(coarse) * torch.tensor([0.0, 1, 0]).view(3, 1, 1)
        return functional.pixel_shuffle(outputs, 2), measures, inner


class BoardNet(UNet):
    def __init__(self) -> None:
        super().__init__((8, 16, 24, 32), 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (torch.sigmoid(self.raw(pixels)[0])[0, 0],)


class StateNet(nn.Module):
    """From a glance at a view to its state."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(ConvBlock(4, 16, stride=2), ConvBlock(16, 32, stride=2))
        self.middle = nn.Sequential(ConvBlock(32, 32, stride=2), ConvBlock(32, 32))
        self.coarse = nn.Sequential(ConvBlock(32, 64, stride=2), ConvBlock(64, 64))
        self.head = nn.Linear(32 + 32 + 64, len(STATES) + TEACHER_COMPONENTS)

    def logits(self, glances: Tensor) -> tuple[Tensor, ...]:
        """The states' log odds, and the teacher's features, which only training needs."""
        glances = glances.permute(0, 3, 1, 2)
        fine = self.fine(glances)
        middle = self.middle(fine)
        on_bunch = glances[:, 3:, ::4, ::4].relu()
        textures = (
            (level * weights).mean((2, 3)) / (weights.mean((2, 3)) + 0.02)
            for level, weights in ((fine, on_bunch), (middle, on_bunch[:, :, ::2, ::2]))
        )
        outputs = self.head(torch.cat([*textures, self.coarse(middle).mean((2, 3))], 1)).float()
        return outputs[:, : len(STATES)], outputs[:, len(STATES) :]

    def forward(self, glances: Tensor) -> tuple[Tensor]:
        return (self.logits(glances)[0].softmax(1),)


def train_state_net(lessons: list[Lesson], steps: int) -> bytes:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    net, weights = StateNet(), np.array([each.weight for each in lessons])
    order = iter(rng.choice(len(lessons), steps * STATE_BATCH, p=weights / weights.sum()))

    def next_loss() -> Tensor:
        glances, true_states, true_features = _batch(
            lambda: state_sample(rng, lessons[next(order)]), STATE_BATCH
        )
        with torch.autocast("cpu", enabled=has_bfloat16()):
            states, features = net.logits(glances)
        logs = states.log_softmax(1)
        # A simulated row tells only that it is a bunch of some kind.
        state_loss = torch.where(
            true_states[:, 0].isnan(), -logs[:, :-1].logsumexp(1), -(true_states.nan_to_num() * logs).sum(1)
        )
        feature_errors = (features - true_features.nan_to_num()) * ~true_features.isnan()
        return state_loss.mean() + 2 * feature_errors.square().mean()

    optimise(net, next_loss, steps, RATE)
    return export_graph(net, torch.zeros(1, *GLANCE_SIZE[::-1], 4), ["glance", "states"])


def train_berry_net(backdrops: list[Backdrop], close_ups: list[CloseUp], steps: int) -> bytes:
    """From nothing, mostly on drawn berries."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    net = BerryNet()
    sample = partial(berry_sample, rng, MOSTLY_DRAWN, backdrops, close_ups, make_sprites(rng))
    optimise(net, lambda: _berry_loss(net, _batch(sample, 16), 1), steps, RATE)
    return _berry_graph(net)


def tune_berry_net(
    graph: bytes, backdrops: list[Backdrop], close_ups: list[CloseUp], rated: list[RatedBunch], steps: int
) -> bytes:
    """On real berries too, and with a packing that follows real bunches' ratings."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    net = from_onnx(BerryNet(), graph)
    net.add_packing_branch()
    sample = partial(berry_sample, rng, MOSTLY_REAL, backdrops, close_ups, make_sprites(rng))

    def next_loss() -> Tensor:
        ratings = _batch(lambda: rating_sample(rng, rated[rng.integers(len(rated))]), TUNING_BUNCHES)
        return _berry_loss(net, _batch(sample, TUNING_BERRIES), 0.4) + 10 * _rating_loss(net, *ratings)

    optimise(net, next_loss, steps, TUNING_RATE)
    return _berry_graph(net)


def _berry_outputs(net: BerryNet, pixels: Tensor) -> tuple[Tensor, Tensor]:
    with torch.autocast("cpu", enabled=has_bfloat16()):
        fine, measures, _ = net(pixels)
    return fine.float(), measures.float()


def _berry_loss(net: BerryNet, batch: list[Tensor], packing_weight: float) -> Tensor:
    pixels, allowed, true_centres, true_measures, true_number = batch
    fine, measures = _berry_outputs(net, pixels)
    permitted = allowed[:, None] >> torch.arange(4, dtype=torch.uint8)[:, None, None] & 1
    odds = fine[:, :3].clamp(-15, 15).exp()
    class_loss = ((1 + odds.sum(1)) / (permitted[:, 0] + (odds * permitted[:, 1:]).sum(1))).log().mean()
    centre_loss = functional.binary_cross_entropy_with_logits(
        fine[:, 3], true_centres.nan_to_num(), (~true_centres.isnan()).float()
    )
    errors = (measures[:, :2].permute(0, 2, 3, 1) - true_measures.nan_to_num()) * ~true_measures.isnan()
    measures_loss = (errors.square() * torch.tensor([1, packing_weight])).mean()
    # Poisson's loss, so that the map's sum is the expected number.
    number_loss = (measures[:, 2].exp() - true_number.nan_to_num() * measures[:, 2]) * ~true_number.isnan()
    return class_loss + 5 * centre_loss + 8 * measures_loss + 3 * number_loss.mean()


def _rating_loss(net: BerryNet, pixels: Tensor, masks: Tensor, true_packing: Tensor) -> Tensor:
    """Mostly of the mean over the berries, which is what the gauge reads."""
    fine, measures = _berry_outputs(net, pixels)
    weights = masks * fine[:, 0, ::MEASURES_STRIDE, ::MEASURES_STRIDE].detach().sigmoid()
    weights = weights / (weights.sum((1, 2), keepdim=True) + 1)
    errors = measures[:, 1] - true_packing
    return ((weights * errors).sum((1, 2)).square() + 0.15 * (weights * errors.square()).sum((1, 2))).mean()


def _berry_graph(net: BerryNet) -> bytes:
    return export_graph(fold_norms(net), torch.zeros(1, 40, 40, 3), ["pixels", "fine", "measures", "inner"])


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
