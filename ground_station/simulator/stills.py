"""Labelled pictures for training a detector."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.images import Image
from ground_station.simulator.foliage import choose_palette
from ground_station.simulator.renderer import CameraPose, Renderer
from ground_station.simulator.vineyard import Optics, Planting, RowScene

STILLS_PER_VINEYARD = 3


@dataclass(frozen=True)
class Still:
    image: Image
    boxes: NDArray[np.float32]  # n × (x0, y0, x1, y1) of the near row's visible bunches
    labels: NDArray[np.uint16]  # the size of the image: 0, or the bunch's index + 1


def labelled_stills(seed: int) -> Iterator[Still]:
    """Endless pictures, 720×1280 by night and 1280×720 by day, with bunches 40 to 110 px in size."""
    rng = np.random.default_rng(seed)
    while True:
        night = rng.random() < 0.5
        green = rng.random() < (0.15 if night else 0.4)
        palette = choose_palette(rng, night, "green" if green else "dark", variety=2.0)
        px_per_m = 350 + 600 * rng.random() ** 2
        range_m = rng.uniform(1.0, 1.5) if night else rng.uniform(1.3, 3.0)
        optics = Optics((720, 1280) if night else (1280, 720), px_per_m * range_m, range_m)
        planting = Planting(rng.uniform(4, 11), rng.uniform(0.55, 1.15), rng.uniform(3, 14))
        length_m = (STILLS_PER_VINEYARD - 0.5) * optics.view_width_m
        renderer = Renderer(rng, RowScene(rng, optics, palette, planting, length_m), optics, palette)
        for step in range(STILLS_PER_VINEYARD):
            pose = CameraPose(
                along_m=(step + 0.25) * optics.view_width_m,
                shake_px=(0.0, rng.uniform(-12, 12)),
                roll_deg=rng.uniform(-1, 1),
                blur_px=rng.uniform(0, 5),
            )
            labels, boxes, _ = renderer.labels(pose)
            yield Still(renderer.picture(pose, step), boxes, labels)
