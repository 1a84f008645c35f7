"""The evidence that a track is a bunch of the near row, and its best view so far."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from edge.cameras import Frame
from edge.tracking.bunch import CountedBunch, Sighting
from edge.tracking.geometry import area
from edge.tracking.near_row import MIN_PARALLAX
from edge.tracking.track import Track
from edge.vision import BunchView, Detections

MIN_SEEN_SHARE = 0.35  # of its way across the frame
_WORTH_COPYING = 1.12  # a view replaces the best one when it is this much better


class _Shown(NamedTuple):
    """`CountedBunch`'s fields on one frame, less the view. A tuple, because several are made a frame."""

    frame_index: int
    frame_name: str | None
    time_ns: int
    box: tuple[float, float, float, float]
    score: float
    frame_size: tuple[int, int]
    familiar: bool | None


def credit(score: float, votes: float) -> float:
    """What a sighting is worth, up to 1. Small boxes are often scraps, or the row behind paired by chance."""
    return min(0.35 + score, 1.0) * min(max(votes / 0.6, 0.5), 1.0)


@dataclass(slots=True)
class Candidate:
    """`seen` and `chances` add up frames by the new ground that each covered, in pixels."""

    track: Track
    chances: float
    seen: float = 0.0
    sightings: int = 0
    first: tuple[int, float, float] | None = None  # the fields of a Sighting
    last: tuple[int, float, float] | None = None
    last_seen_ns: int = 0
    best: _Shown | None = None
    best_quality: float = 0.0
    _view: BunchView | Callable[[], BunchView] | None = None  # not cut out while the next may be better

    def sight(self, frame: Frame, detections: Detections, index: int, cut: bool, off_centre: float) -> None:
        """`off_centre` is in views, along the direction of travel."""
        x0, y0, x1, y1 = detections.boxes[index].tolist()
        score = detections.scores.item(index)
        self.sightings += 1
        self.last_seen_ns = frame.time_ns
        if not cut:
            self.last = frame.time_ns, (x0 + x1) / 2, (y0 + y1) / 2
            self.first = self.first or self.last
        # A box much smaller than the track's is partly hidden, and a much larger one holds a neighbour too.
        fill = (x1 - x0) * (y1 - y0) / area(self.track.size)
        quality = (0.5 + score) * abs(self.track.size) * min(fill, 1.3 / max(fill, 1.3)) ** 0.5
        quality *= (0.01 if cut else 1) / (1 + 6 * off_centre**2)
        if self.best is None or quality > _WORTH_COPYING * self.best_quality:
            self.best_quality = quality
            self._view = partial(detections.view, frame.image, index)
            self.best = _Shown(
                frame.index,
                frame.name,
                frame.time_ns,
                (x0, y0, x1, y1),
                score,
                detections.frame_size,
                detections.familiar,
            )

    def view(self) -> BunchView:
        """Cuts it out, which lets go of its frame."""
        if callable(self._view):
            self._view = self._view()
        assert self._view is not None
        return self._view

    def is_bunch(self, least_chances: float) -> bool:
        """`least_chances` keeps a glimpse at the frame's edge from passing as a full record.

        Twice as many are asked of a track seen once, since it may belong to the row behind.
        """
        track = self.track
        chances = max(self.chances, least_chances * (1 if self.sightings > 1 else 2))
        has_moved = chances > abs(track.size) / 2  # else parallax has nothing to say
        is_behind = has_moved and track.parallax - 0.7 * track.parallax_variance**0.5 < MIN_PARALLAX
        return self.seen >= MIN_SEEN_SHARE * chances and not is_behind

    def counted(self) -> CountedBunch:
        assert self.best is not None
        x0, y0, x1, y1 = self.best.box
        only = self.best.time_ns, (x0 + x1) / 2, (y0 + y1) / 2
        first, last = Sighting(*self.first or only), Sighting(*self.last or only)
        return CountedBunch(self.track.id, self.view(), *self.best, self.sightings, first, last)
