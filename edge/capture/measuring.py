"""Counted bunches on their way to the log: measured off the frames' path, and logged in the order counted."""

import json
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

from edge.compactness import Gauge, RatingCurve, Reported, pack_features
from edge.images import to_jpeg, to_long_side
from edge.motion import Motion
from edge.parallel import start
from edge.placing import Placer, Viewpoint
from edge.survey import Doubt, rows
from edge.tracking import CountedBunch
from edge.vision import BunchView

THUMBNAIL_PX, LARGE_PX = 96, 256
LARGE_EVERY = 8  # bunches; such a one has the larger picture if it is rated
MAX_LARGE_BYTES = 20_000  # the most that a report takes
SURE_SCORE = 0.65  # of the detector, which may know the vineyard better: such a bunch is always counted
MAX_UNMEASURED = 64  # past this the loop waits, which makes a live one skip frames
_BURST = 24  # bunches measured in a row find the models still in the processor's cache
_BUNCHES_FOR_ADVICE = 2000


@dataclass(slots=True)
class LoggedFrame:
    """A frame without its pixels."""

    row: rows.FrameRow
    motion: Motion
    has_fruit: bool
    after_loss: bool
    viewpoint: Viewpoint | None = None  # once its fix has come
    doubt: Doubt | None = None


class Found(NamedTuple):
    frame: LoggedFrame  # of the bunch's best view
    bunch: CountedBunch
    placer: Placer


class _Rated(NamedTuple):
    area_px: float
    features: bytes
    curve: RatingCurve


class _Measured(NamedTuple):
    reported: Reported
    rated: _Rated | None
    thumbnail: bytes


class _Waiting(NamedTuple):
    frame: LoggedFrame
    seen: rows.UnfinishedBunchRow
    placer: Placer
    measured: Future[_Measured]


def unfinished_row(found: Found) -> rows.UnfinishedBunchRow:
    bunch = found.bunch
    return rows.UnfinishedBunchRow(
        found.frame.row.id, bunch.id, *bunch.best.box, bunch.best.score, bunch.sightings
    )


def thumbnail_jpeg(view: BunchView, long_side: int = THUMBNAIL_PX) -> bytes:
    jpeg = to_jpeg(to_long_side(view.pixels, min(long_side, max(view.pixels.shape[:2]))), 80)
    return jpeg if len(jpeg) <= MAX_LARGE_BYTES else thumbnail_jpeg(view, long_side * 3 // 4)


class Measurer:
    def __init__(self, gauge: Gauge, pool: Executor | None, in_bursts: bool) -> None:
        self.count = 0
        self.keeps_thumbnails = True
        self.clarity: deque[tuple[str | None, float | None]] = deque(maxlen=_BUNCHES_FOR_ADVICE)
        self._gauge, self._pool = gauge, pool
        self._burst = _BURST if in_bursts else 1
        self._gathered: list[Found] = []
        self._waiting: deque[_Waiting] = deque()
        self._is_large = cycle(turn == 0 for turn in range(LARGE_EVERY))
        self._logged = self._rated = 0
        self._rated_area_px = 0.0

    def measure(self, found: list[Found], final: bool) -> list[rows.Row]:
        """Start on these bunches. Gives the rows of any that are now both measured and placed."""
        self._gathered += found
        self.count += len(found)
        if final or len(self._gathered) >= self._burst:
            gathered, self._gathered = self._gathered, []
            for each in gathered:
                if len(self._waiting) >= MAX_UNMEASURED:
                    self._waiting[-MAX_UNMEASURED].measured.result()
                measured = start(
                    self._pool, partial(self._measure, is_large=next(self._is_large)), each.bunch
                )
                self._waiting.append(_Waiting(each.frame, unfinished_row(each), each.placer, measured))
        return list(self._finished(final))

    def unfinished(self) -> list[rows.UnfinishedBunchRow]:
        return [*(each.seen for each in self._waiting), *map(unfinished_row, self._gathered)]

    def _finished(self, wait: bool) -> Iterator[rows.Row]:
        while self._waiting:
            frame, seen, placer, future = self._waiting[0]
            if frame.viewpoint is None or not (wait or future.done()):
                return
            self._waiting.popleft()
            reported, rated, thumbnail = future.result()
            if reported.not_rated == "no_bunch" and seen.score < SURE_SCORE:
                self.count -= 1
                continue
            self._logged += 1
            self.clarity.append((reported.not_rated, reported.berry_px))
            place = placer.place(frame.viewpoint, (seen.x0, seen.y0, seen.x1, seen.y1))
            columns: dict[str, Any] = reported._asdict() | place._asdict()
            columns |= {"doubt": frame.doubt, "unreliable": True if frame.doubt else frame.row.unreliable}
            yield rows.BunchRow(self._logged, *seen, *self._rating(rated), **columns)
            if rated is not None:
                yield rows.RatingInputsRow(
                    self._logged, rated.area_px, rated.features, json.dumps(rated.curve)
                )
            if self.keeps_thumbnails:
                yield rows.ThumbnailRow(self._logged, thumbnail)

    def _measure(self, bunch: CountedBunch, is_large: bool) -> _Measured:
        view, measured = self._gauge.measure_clearest(bunch.view, bunch.side_views)
        rated = None
        if (traits := measured.rated) is not None:
            rated = _Rated(traits.area_px, pack_features(traits.features), self._gauge.curve(traits))
        return _Measured(
            measured.reported(), rated, thumbnail_jpeg(view, LARGE_PX if rated and is_large else THUMBNAIL_PX)
        )

    def _rating(self, rated: _Rated | None) -> tuple[float | None, float | None]:
        """By the mean area so far. Closing settles it."""
        if rated is None:
            return None, None
        self._rated += 1
        self._rated_area_px += rated.area_px
        return rated.curve.at(rated.area_px, self._rated_area_px / self._rated)
