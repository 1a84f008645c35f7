"""What the tracker reports about a bunch that it has counted."""

from dataclasses import dataclass

from edge.images import shrink, to_jpeg
from edge.vision import BunchView

THUMBNAIL_PX = 96


@dataclass(frozen=True, slots=True)
class Sighting:
    """The centre of a bunch's box in one frame."""

    time_ns: int
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class CountedBunch:
    """The fields from `view` to `familiar` describe the frame that showed the bunch best."""

    id: int
    view: BunchView
    frame_index: int
    frame_name: str | None
    time_ns: int
    box: tuple[float, float, float, float]
    score: float
    frame_size: tuple[int, int]
    familiar: bool | None
    sightings: int
    first: Sighting  # the first and last with a whole box, if it ever had one
    last: Sighting


def thumbnail_jpeg(view: BunchView) -> bytes:
    height, width = view.pixels.shape[:2]
    scale = min(1.0, THUMBNAIL_PX / max(height, width))
    small = shrink(view.pixels, (max(1, round(width * scale)), max(1, round(height * scale))))
    return to_jpeg(small, 80)
