"""The network: plain 3×3 convolutions, which every processor runs near its peak, and one head."""

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from edge.vision import BOX_STRIDE, COARSEST_STRIDE
from ground_station.training.net.optimiser import export_graph

FINE, MIDDLE, COARSE = 32, 48, 80  # channels at strides 8, 16 and 32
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
        self.head = nn.Conv2d(FINE, 9, 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            assert self.head.bias is not None
            self.head.bias.copy_(torch.tensor([-4.0, 0, 0, 0, 0, -2, -2, -2, -2]))  # most cells are empty

    def features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """What the head reads, and a description of the scene, from batch × rows × columns × BGR bytes."""
        fine = self.to_fine(pixels.permute(0, 3, 1, 2).float())
        middle = self.to_middle(fine)
        scene = torch.cat([functional.adaptive_avg_pool2d(each, 1) for each in (fine, middle)], dim=1)
        middle = middle + functional.interpolate(self.from_coarse(self.to_coarse(middle)), scale_factor=2.0)
        return self.merge(fine + functional.interpolate(self.from_middle(middle), scale_factor=2.0)), scene

    def read_out(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Score logits, each cell's distances to the four edges of its bunch, and fruit logits."""
        score, reaches, fruit = self.head(features).split([1, 4, 4], dim=1)
        return score, reaches.clamp(max=4).exp() * TYPICAL_REACH_PX, functional.pixel_shuffle(fruit, 2)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        features, scene = self.features(pixels)
        score, reaches, fruit = self.read_out(features)
        return score.sigmoid(), reaches, fruit, (scene.flatten() + 0.02).log()

    def fold_norms(self) -> "BunchNet":
        for unit in self.eval().modules():
            if isinstance(unit, ConvBlock) and isinstance(unit.norm, nn.BatchNorm2d):
                unit.conv, unit.norm = nn.utils.fuse_conv_bn_eval(unit.conv, unit.norm), nn.Identity()
        return self


def to_onnx(net: BunchNet) -> bytes:
    example = torch.zeros(1, COARSEST_STRIDE, COARSEST_STRIDE, 3, dtype=torch.uint8)
    return export_graph(net.fold_norms(), example, ["pixels", "scores", "reaches", "fruit", "scene"])


def from_onnx(graph: bytes) -> BunchNet:
    """The network with an exported graph's weights, so that a bundle needs no second copy to fine-tune."""
    weights = onnx.load_from_string(graph).graph.initializer
    net = BunchNet().fold_norms()
    net.load_state_dict({each.name: torch.tensor(numpy_helper.to_array(each)) for each in weights})
    return net
