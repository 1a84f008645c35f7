"""DINOv2, the frozen vision transformer whose patch features the teacher reads."""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge.images import Image

# The picture is resampled so that a patch spans 16 of its pixels, which gives the small network's grids.
PATCH_PX = 16
TAPPED_LAYERS = (4, 8, 11)  # texture, parts and objects
HEAD_WIDTH = 64
TILE_PATCHES, OVERLAP_PATCHES = 28, 4
RGB_MEAN, RGB_SPREAD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
NORM_EPSILON = 1e-6


def has_bfloat16() -> bool:
    """Where the processor has this type it is several times faster, and elsewhere far slower."""
    return bool(torch.cpu._is_avx512_bf16_supported())


class Backbone:
    """`weights` are named as in Hugging Face's Dinov2Model. Only inference is needed, and so written."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._dtype = torch.bfloat16 if has_bfloat16() else torch.float32
        self._weights = {name: each.to(self._dtype) for name, each in weights.items()}
        self._positions = weights["embeddings.position_embeddings"][0].float()
        self._width = self._positions.shape[1]
        self.channels = self._width * len(TAPPED_LAYERS)

    @torch.no_grad()
    def __call__(self, image: Image) -> Tensor:
        """Each patch's features, as rows × columns × channels. Each tapped layer's are normalised."""
        rows, columns = (side // PATCH_PX for side in image.shape[:2])
        tokens, taps = self._embed(image, rows, columns), []
        for layer in range(TAPPED_LAYERS[-1] + 1):
            name = f"encoder.layer.{layer}"
            attended = self._attend(self._norm(tokens, f"{name}.norm1"), f"{name}.attention")
            tokens.addcmul_(attended, self._weights[f"{name}.layer_scale1.lambda1"])
            hidden = functional.gelu(self._linear(self._norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"))
            tokens.addcmul_(
                self._linear(hidden, f"{name}.mlp.fc2"), self._weights[f"{name}.layer_scale2.lambda1"]
            )
            if layer in TAPPED_LAYERS:
                taps.append(functional.layer_norm(tokens[1:], [self._width]))
        return torch.cat(taps, dim=1).view(rows, columns, -1)

    def in_tiles(self, image: Image) -> Tensor:
        """The same for a picture of any size. Attention over all of it would take quadratic time."""
        rows, columns = (side // PATCH_PX for side in image.shape[:2])
        features = torch.empty(rows, columns, self.channels)
        for down, across in itertools.product(_tiles(rows), _tiles(columns)):
            features[down.kept, across.kept] = self(image[down.pixels, across.pixels])[
                down.inner, across.inner
            ]
        return features

    def _embed(self, image: Image, rows: int, columns: int) -> Tensor:
        kernel = self._weights["embeddings.patch_embeddings.projection.weight"]
        patch = kernel.shape[-1]
        rgb = cv2.resize(image, (columns * patch, rows * patch))[..., ::-1]
        pixels = torch.from_numpy((rgb - RGB_MEAN) / RGB_SPREAD).to(self._dtype)
        patches = (
            pixels.view(rows, patch, columns, patch, 3).permute(0, 2, 4, 1, 3).reshape(rows * columns, -1)
        )
        tokens = functional.linear(
            patches, kernel.flatten(1), self._weights["embeddings.patch_embeddings.projection.bias"]
        )
        side = round((len(self._positions) - 1) ** 0.5)
        grid = self._positions[1:].view(1, side, side, -1).permute(0, 3, 1, 2)
        grid = functional.interpolate(grid, (rows, columns), mode="bicubic")
        positions = torch.cat([self._positions[:1], grid[0].flatten(1).T])
        return torch.cat([self._weights["embeddings.cls_token"][0], tokens]) + positions

    def _attend(self, tokens: Tensor, name: str) -> Tensor:
        query, key, value = (
            self._linear(tokens, f"{name}.attention.{part}").view(len(tokens), -1, HEAD_WIDTH).transpose(0, 1)
            for part in ("query", "key", "value")
        )
        mixed = (query * HEAD_WIDTH**-0.5 @ key.mT).softmax(dim=-1) @ value
        return self._linear(mixed.transpose(0, 1).flatten(1), f"{name}.output.dense")

    def _linear(self, values: Tensor, name: str) -> Tensor:
        return functional.linear(values, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])

    def _norm(self, tokens: Tensor, name: str) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(tokens.to(self._dtype), [self._width], weight, bias, NORM_EPSILON)


class _Span(NamedTuple):
    """A tile along one axis."""

    pixels: slice
    kept: slice  # the patches that it supplies, in the whole picture
    inner: slice  # the same patches, in the tile


def _tiles(patches: int) -> list[_Span]:
    """Equal tiles that overlap, and hand over in the middle of each overlap."""
    count = max(1, math.ceil((patches - OVERLAP_PATCHES) / (TILE_PATCHES - OVERLAP_PATCHES)))
    size = math.ceil((patches + (count - 1) * OVERLAP_PATCHES) / count)
    starts = np.linspace(0, patches - size, count).round().astype(int).tolist()
    cuts = [0, *((one + size + other) // 2 for one, other in itertools.pairwise(starts)), patches]
    return [
        _Span(
            slice(start * PATCH_PX, (start + size) * PATCH_PX),
            slice(low, high),
            slice(low - start, high - start),
        )
        for start, (low, high) in zip(starts, itertools.pairwise(cuts), strict=True)
    ]
