"""The network's loss: cross-entropy on task-aligned scores and on masks, and generalised IoU on boxes."""

import torch
from torch import Tensor
from torch.nn import functional

from edge.vision import BOX_STRIDE
from ground_station.training.samples import FRUIT, UNKNOWN

CELLS_PER_BUNCH = 8
BOX_WEIGHT = 2.5
MASK_WEIGHT = 4.0


def bunch_loss(outputs: tuple[Tensor, Tensor, Tensor], boxes: Tensor, targets: Tensor) -> Tensor:
    """`boxes` is batch × bunches × 4, padded with zeros; `targets` is as `pixel_targets` gives it."""
    logits, reaches, fruit = outputs
    rows, columns = torch.meshgrid(*(torch.arange(n) for n in logits.shape[2:]), indexing="ij")
    centres = (torch.stack([columns, rows], dim=-1).reshape(-1, 2) + 0.5) * BOX_STRIDE
    logits, reaches = logits.flatten(1), reaches.flatten(2).transpose(1, 2)
    proposals = torch.cat([centres - reaches[..., :2], centres + reaches[..., 2:]], dim=-1)

    photo, cell, wanted_boxes, quality = _assign(logits.detach(), proposals.detach(), centres, boxes)
    wanted_scores = torch.zeros_like(logits).index_put_((photo, cell), quality)
    total = quality.sum().clamp(min=len(boxes))
    score_loss = functional.binary_cross_entropy_with_logits(logits, wanted_scores, reduction="sum") / total
    box_loss = ((1 - _overlap(proposals[photo, cell], wanted_boxes)[1]) * quality).sum() / total
    mask_loss = functional.binary_cross_entropy_with_logits(
        fruit[:, 0], (targets == FRUIT).float(), weight=(targets != UNKNOWN).float()
    )
    return score_loss + BOX_WEIGHT * box_loss + MASK_WEIGHT * mask_loss


def _assign(logits: Tensor, proposals: Tensor, centres: Tensor, boxes: Tensor) -> tuple[Tensor, ...]:
    """Task-aligned assignment: a bunch's positives are the cells inside it that score and outline it best."""
    photo, slot = torch.nonzero(boxes[..., 2] > boxes[..., 0], as_tuple=True)
    bunches = boxes[photo, slot]
    middle, half = (bunches[:, :2] + bunches[:, 2:]) / 2, (bunches[:, 2:] - bunches[:, :2]) / 2
    inside = ((centres - middle[:, None]).abs() <= half.clamp(min=BOX_STRIDE / 2)[:, None]).all(dim=-1)
    bunch, cell = torch.nonzero(inside, as_tuple=True)
    iou = _overlap(proposals[photo[bunch], cell], bunches[bunch])[0].clamp(min=1e-3)
    fitness = logits[photo[bunch], cell].sigmoid().sqrt() * iou**4

    table = torch.zeros(inside.shape).index_put_((bunch, cell), fitness)
    chosen = fitness >= table.topk(CELLS_PER_BUNCH, dim=1).values[bunch, -1]
    place = photo[bunch] * len(centres) + cell
    chosen &= iou >= _group_max(iou * chosen, place, logits.numel())  # a cell serves one bunch only
    bunch, cell, iou, fitness = bunch[chosen], cell[chosen], iou[chosen], fitness[chosen]
    quality = fitness / _group_max(fitness, bunch, len(bunches)) * _group_max(iou, bunch, len(bunches))
    return photo[bunch], cell, bunches[bunch], quality


def _group_max(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return torch.zeros(groups).scatter_reduce_(0, group, values, "amax")[group]


def _overlap(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU, row by row."""
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    shared = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(dim=1)
    union = sum((each[:, 2:] - each[:, :2]).prod(dim=1) for each in (first, second)) - shared
    hull = (high[:, 2:] - low[:, :2]).prod(dim=1)
    return shared / union, shared / union - (hull - union) / hull
