"""What the overlay asks of a few-click model."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from edge.bundles import CanopyRecipe
from edge.images import Image
from ground_station.labels import Click

UNCLICKED_ROWS = 4000  # training draws more, and then fits to 2,000 of them
COLOUR_LONG_SIDE = CanopyRecipe([]).long_side

Painting = tuple[np.ndarray, list[str]]  # a map over the photo of places in a list of classes


@dataclass(frozen=True)
class Taught:
    """What every clicked photo has given."""

    rows: np.ndarray
    labels: list[str]
    unclicked: np.ndarray


class Learner(Protocol):
    def view(self, image: Image) -> Any:
        """All that can be worked out from a photo before any click."""

    def row(self, view: Any, click: Click) -> np.ndarray: ...

    def unclicked(self, view: Any) -> np.ndarray: ...

    def paint(self, view: Any, taught: Taught) -> Painting | None:
        """None until there are clicks enough."""


@dataclass(frozen=True)
class Grid:
    cells: np.ndarray  # rows × columns × features
    photo_size: tuple[int, int]

    def at(self, click: Click) -> np.ndarray:
        height, width = self.cells.shape[:2]
        row, column = int(click.y * height / self.photo_size[1]), int(click.x * width / self.photo_size[0])
        return self.cells[min(max(row, 0), height - 1), min(max(column, 0), width - 1)].copy()


@dataclass(frozen=True)
class Colours:
    """A photo has far fewer colours than pixels, and each is classed once."""

    features: np.ndarray
    places: np.ndarray  # of each pixel's colour in `features`
