"""Segment Anything 2.1, prompted many times in small tiles. Only this file needs `transformers`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import Sam2Model

from edge.images import Image
from ground_station.teacher import has_bfloat16
from ground_station.teacher.backbone import RGB_MEAN, RGB_SPREAD

SAM = "facebook/sam2.1-hiera-tiny"
INPUT_PX, CELL_PX = 1024, 16
TILE_PX = INPUT_PX // 2
POINT_WINDOW_PX = 128  # the decoder sees only this much around a point, which is 70 times as fast
POINTS_A_BATCH = 32


class Segments(NamedTuple):
    """The three masks that one point gives, in a window of the tile."""

    corner: tuple[int, int]
    log_odds: np.ndarray  # at a quarter of the size
    scores: list[float]  # the IoU that the model expects of each


class Segmenter:
    def __init__(self) -> None:
        self._model = Sam2Model.from_pretrained(SAM).eval().requires_grad_(False)
        self._positions = self._model.get_image_wide_positional_embeddings()

    def encode(self, tiles: list[Image]) -> list[list[Tensor]]:
        """Each tile's features at three scales. Up to four tiles share one input."""
        mosaic = np.zeros((2, TILE_PX, 2, TILE_PX, 3), np.float32)
        places = [divmod(number, 2) for number in range(len(tiles))]
        for (row, column), tile in zip(places, tiles, strict=True):
            mosaic[row, :, column] = (tile[..., ::-1] - RGB_MEAN) / RGB_SPREAD
        pixels = torch.from_numpy(mosaic).view(1, INPUT_PX, INPUT_PX, 3).permute(0, 3, 1, 2)
        with torch.autocast("cpu", enabled=has_bfloat16()):
            levels = self._model.get_image_embeddings(pixels)
        return [[each[0].chunk(2, 1)[row].chunk(2, 2)[column] for each in levels] for row, column in places]

    def at_points(self, levels: list[Tensor], points: np.ndarray) -> Iterator[Segments]:
        side = POINT_WINDOW_PX // CELL_PX
        for first in range(0, len(points), POINTS_A_BATCH):
            batch = points[first : first + POINTS_A_BATCH]
            cells = np.rint(batch / CELL_PX - side / 2).astype(int).clip(0, TILE_PX // CELL_PX - side)
            windows = [
                torch.stack([level[:, y : y + step * side, x : x + step * side] for x, y in step * cells])
                for level, step in zip(levels, (4, 2, 1), strict=True)
            ]
            at = torch.tensor(batch - cells * CELL_PX + (INPUT_PX - POINT_WINDOW_PX) / 2).float()
            labels = torch.ones(len(at), 1, 1, dtype=torch.int)
            prompts, _ = self._model.prompt_encoder(at[:, None, None], labels, None, None)
            masks, scores = self._decode(windows, prompts)
            yield from map(Segments, (cells * CELL_PX).tolist(), masks[:, 0], scores[:, 0].tolist())

    def in_boxes(self, levels: list[Tensor], boxes: np.ndarray) -> np.ndarray:
        """The log odds of what any of the boxes holds, at a quarter of the tile's size."""
        corners = torch.tensor(boxes + (INPUT_PX - TILE_PX) / 2).float()
        prompts, _ = self._model.prompt_encoder(None, None, corners[None], None)
        (masks,), (scores,) = self._decode([level[None] for level in levels], prompts)
        return masks[np.arange(len(boxes)), scores.argmax(axis=1)].max(axis=0)

    def _decode(self, windows: list[Tensor], prompts: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Each window is taken to lie in the middle of the input."""
        *finer, coarse = windows
        margin = (INPUT_PX // CELL_PX - coarse.size(2)) // 2
        positions = self._positions[..., margin:-margin, margin:-margin].expand(len(coarse), -1, -1, -1)
        no_mask = self._model.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        with torch.autocast("cpu", enabled=has_bfloat16()):
            masks, scores, *_ = self._model.mask_decoder(coarse, positions, prompts, no_mask, True, finer)
        return masks.float().numpy(), scores.float().numpy()
