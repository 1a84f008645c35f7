"""One small U-shaped design serves both networks."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ground_station.training import Unit


class UNet(nn.Module):
    """From batch × rows × columns × log BGR to `outputs` channels at half the size."""

    any_size = True

    def __init__(self, widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(Unit(inputs, width, stride=2), Unit(width, width))
            for inputs, width in pairwise((3, *widths))
        )
        self.bottom = Unit(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(Unit(wider, width, kernel=1) for wider, width in pairwise(widths[::-1]))
        self.up = nn.ModuleList(Unit(width, width) for width in widths[-2::-1])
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
        self.down[0] = Unit(3, 16, stride=2)  # a second layer at this size would be a quarter of the cost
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
