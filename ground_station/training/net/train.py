"""From labelled photos to the network's recipe and file."""

import torch

from edge.bundles import NetRecipe
from edge.vision import NET_FILE, USUAL_LONG_SIDE
from ground_station.labels import PhotoSet
from ground_station.training.net.crops import Vineyard
from ground_station.training.net.fit import Schedule, fit
from ground_station.training.net.model import BunchNet, from_onnx, to_onnx
from ground_station.training.progress import OnProgress

NEW_RATE, TEACHING_RATE = 0.03, 0.003


def train_net(
    sets: list[PhotoSet],
    shares: list[float],
    parent: bytes | None,
    steps: int | None,
    seed: int,
    progress: OnProgress | None = None,
) -> tuple[NetRecipe, dict[str, bytes]]:
    """`shares` weighs the sets; `parent` is the graph to go on from."""
    torch.manual_seed(seed)
    vineyards = [Vineyard(photos) for photos in sets]
    photos = sum(map(len, sets))
    if parent:
        net, schedule = (
            from_onnx(parent),
            Schedule(steps or min(max(800, 20 * photos), 4000), TEACHING_RATE, seed=seed),
        )
    else:
        steps = steps or min(max(1000, 40 * photos), 20_000)
        rate = NEW_RATE * min(1, 2000 / steps) ** 0.3  # a long run covers the distance in smaller steps
        net, schedule = BunchNet(), Schedule(steps, rate, seed=seed)
    # A bundle for one vineyard starts at that vineyard's scale, and so needs no second look.
    long_side = round(vineyards[0].long_side) if len(vineyards) == 1 else USUAL_LONG_SIDE
    return NetRecipe(long_side), {NET_FILE: to_onnx(fit(net, vineyards, shares, schedule, progress))}
