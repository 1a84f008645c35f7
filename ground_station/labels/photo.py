"""A photo with whatever labels it has."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from edge.images import Image
from edge.vision import box_sizes


@dataclass(frozen=True)
class Click:
    x: float
    y: float
    label: str
    where: str = ""  # the file and line, for messages

    @property
    def on_fruit(self) -> bool:
        return self.label == "grape"


@dataclass(frozen=True)
class LabelledPhoto:
    """Every coordinate is in pixels of `image`. None means not labelled, which differs from no fruit."""

    name: str
    image: Image
    boxes: np.ndarray | None = None
    mask: np.ndarray | None = None  # zero on background; each bunch may have its own value
    clicks: list[Click] = field(default_factory=list)


class PhotoSet(Protocol):
    """Photos in a list, or read from disk as they are needed."""

    def __iter__(self) -> Iterator[LabelledPhoto]: ...

    def __len__(self) -> int: ...


def spread(photos: PhotoSet, most: int) -> Iterator[LabelledPhoto]:
    """At most `most` photos, evenly through the set."""
    return itertools.islice(photos, 0, None, -(-len(photos) // most))


def typical_bunch_share(photos: PhotoSet) -> float | None:
    """The median bunch's size as a share of its photo's long side."""
    shares = [box_sizes(photo.boxes) / max(photo.image.shape) for photo in photos if photo.boxes is not None]
    return float(np.median(np.concatenate(shares))) if sum(map(len, shares)) else None
