"""The network: plain 3×3 convolutions, which every processor runs near its peak, and one head."""

from typing import TypeVar

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from edge.vision import BOX_STRIDE, COARSEST_STRIDE
from ground_station.training.net.optimiser import export_graph

FINE, MIDDLE, COARSE = 32, 48, 80  # channels at strides 8, 16 and 32
PATCH = 64  # channels of the teacher's head at a patch's stride
TYPICAL_REACH_PX = 2 * BOX_STRIDE


class ConvBlock(nn.Module):
    """Convolution, batch norm and ReLU; with a shortcut where the shape allows one."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.has_shortcut = inputs == outputs and stride == 1

    def forward(self, features: Tensor) -> Tensor:
        result = self.norm(self.conv(features))
        return functional.relu_(result + features if self.has_shortcut else result)


class BunchHead(nn.Conv2d):
    """Score logits, each cell's distances to the four edges of its bunch, and fruit logits."""

    def __init__(self) -> None:
        super().__init__(FINE, 9, 1)
        with torch.no_grad():
            self.weight *= 0.1
            assert self.bias is not None
            self.bias.copy_(torch.tensor([-4.0, 0, 0, 0, 0, -2, -2, -2, -2]))  # most cells are empty

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:  # type: ignore[override]
        score, reaches, fruit = super().forward(features.float()).split([1, 4, 4], dim=1)
        return score, reaches.clamp(max=4).exp() * TYPICAL_REACH_PX, functional.pixel_shuffle(fruit, 2)


class BunchNet(nn.Module):
    """An anchor-free detector with a top-down feature pyramid, and one head for scores, boxes and masks."""

    def __init__(self) -> None:
        super().__init__()
        self.to_fine = nn.Sequential(
            ConvBlock(3, 8, stride=2),
            ConvBlock(8, 16, stride=2),
            ConvBlock(16, FINE, stride=2),
            ConvBlock(FINE, FINE),
        )
        self.to_middle = nn.Sequential(
            ConvBlock(FINE, MIDDLE, stride=2), ConvBlock(MIDDLE, MIDDLE), ConvBlock(MIDDLE, MIDDLE)
        )
        self.to_coarse = nn.Sequential(ConvBlock(MIDDLE, COARSE, stride=2), ConvBlock(COARSE, COARSE))
        self.from_coarse = ConvBlock(COARSE, MIDDLE, kernel=1)
        self.from_middle = nn.Sequential(ConvBlock(MIDDLE, MIDDLE), ConvBlock(MIDDLE, FINE, kernel=1))
        self.merge = ConvBlock(FINE, FINE)
        self.head = BunchHead()

    def features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """What the head reads, and a description of the scene, from batch × rows × columns × BGR bytes."""
        fine = self.to_fine(pixels.permute(0, 3, 1, 2).float())
        middle = self.to_middle(fine)
        scene = torch.cat([functional.adaptive_avg_pool2d(each, 1) for each in (fine, middle)], dim=1)
        middle = middle + functional.interpolate(self.from_coarse(self.to_coarse(middle)), scale_factor=2.0)
        return self.merge(fine + functional.interpolate(self.from_middle(middle), scale_factor=2.0)), scene

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        features, scene = self.features(pixels)
        score, reaches, fruit = self.head(features)
        return score.sigmoid(), reaches, fruit, (scene.flatten() + 0.02).log()


class TeacherHead(nn.Module):
    """From a backbone's patch features to the same three maps as `BunchNet` gives."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.to_patches = nn.Sequential(
            ConvBlock(channels, PATCH, kernel=1),
            nn.Dropout2d(0.1),
            *(ConvBlock(PATCH, PATCH) for _ in range(3)),
            ConvBlock(PATCH, 4 * FINE, kernel=1),
        )
        self.merge = nn.Sequential(ConvBlock(FINE, FINE), ConvBlock(FINE, FINE))
        self.head = BunchHead()

    def features(self, patches: Tensor) -> Tensor:
        """What the head reads, from batch × rows × columns × channels."""
        return self.merge(functional.pixel_shuffle(self.to_patches(patches.permute(0, 3, 1, 2)), 2))

    def forward(self, patches: Tensor) -> tuple[Tensor, ...]:
        score, reaches, fruit = self.head(self.features(patches))
        return score.sigmoid(), reaches, fruit


Net = TypeVar("Net", bound=nn.Module)


def fold_norms(net: Net) -> Net:
    for block in net.eval().modules():
        if isinstance(block, ConvBlock) and isinstance(block.norm, nn.BatchNorm2d):
            block.conv, block.norm = nn.utils.fuse_conv_bn_eval(block.conv, block.norm), nn.Identity()
    return net


def to_onnx(net: BunchNet) -> bytes:
    example = torch.zeros(1, COARSEST_STRIDE, COARSEST_STRIDE, 3, dtype=torch.uint8)
    return export_graph(fold_norms(net), example, ["pixels", "scores", "reaches", "fruit", "scene"])


def from_onnx(net: Net, graph: bytes) -> Net:
    """The network with an exported graph's weights, so that a bundle needs no second copy to fine-tune."""
    weights = onnx.load_from_string(graph).graph.initializer
    fold_norms(net).load_state_dict(
        {each.name: torch.tensor(numpy_helper.to_array(each)) for each in weights}
    )
    return net
