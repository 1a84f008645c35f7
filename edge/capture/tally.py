"""Counted bunches on their way to the log: measured off the frames' path, and logged in the order counted."""

import json
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from typing import NamedTuple

from edge.capture.channel import Found, Shot, negated
from edge.compactness import Gauge, RatingCurve, Reported, pack_features
from edge.parallel import start
from edge.placing import Placer
from edge.survey import rows
from edge.tracking import CountedBunch, thumbnail_jpeg
from edge.vision import BunchView

MAX_UNMEASURED = 64  # past this the loop waits, which makes a live one skip frames
_BURST = 24  # bunches measured in a row find the models still in the processor's cache
_BUNCHES_FOR_ADVICE = 2000


class _Rated(NamedTuple):
    area_px: float
    features: bytes
    curve: RatingCurve


class _Measured(NamedTuple):
    reported: Reported
    rated: _Rated | None
    thumbnail: bytes


class _Waiting(NamedTuple):
    shot: Shot
    seen: rows.UnfinishedBunchRow
    familiar: bool | None
    placer: Placer
    measured: Future[_Measured]


def unfinished_row(shot: Shot, bunch: CountedBunch) -> rows.UnfinishedBunchRow:
    return rows.UnfinishedBunchRow(shot.row.id, bunch.id, *bunch.box, bunch.score, bunch.sightings)


class Tally:
    def __init__(self, gauge: Gauge, pool: Executor | None, in_bursts: bool) -> None:
        self.count = 0
        self.keeps_thumbnails = True
        self.clarity: deque[tuple[str | None, float | None]] = deque(maxlen=_BUNCHES_FOR_ADVICE)
        self._gauge, self._pool = gauge, pool
        self._burst = _BURST if in_bursts else 1
        self._gathered: list[tuple[Shot, CountedBunch, Placer]] = []
        self._waiting: deque[_Waiting] = deque()
        self._logged = self._rated = 0
        self._rated_area_px = 0.0

    def add(self, found: list[Found], placer: Placer) -> None:
        self._gathered += [(shot, bunch, placer) for shot, bunch in found]
        self.count += len(found)
        if len(self._gathered) >= self._burst:
            self._start_gathered()

    def unfinished(self) -> list[rows.UnfinishedBunchRow]:
        gathered = (unfinished_row(shot, bunch) for shot, bunch, _ in self._gathered)
        return [*(each.seen for each in self._waiting), *gathered]

    def _start_gathered(self) -> None:
        gathered, self._gathered = self._gathered, []
        for shot, bunch, placer in gathered:
            if len(self._waiting) >= MAX_UNMEASURED:
                self._waiting[-MAX_UNMEASURED].measured.result()
            seen, measured = unfinished_row(shot, bunch), start(self._pool, self._measure, bunch.view)
            self._waiting.append(_Waiting(shot, seen, bunch.familiar, placer, measured))

    def finished(self, wait: bool = False) -> Iterator[rows.Row]:
        if wait:
            self._start_gathered()
        while self._waiting:
            shot, seen, familiar, placer, future = self._waiting[0]
            if shot.viewpoint is None or not (wait or future.done()):
                return
            self._waiting.popleft()
            self._logged += 1
            reported, rated, thumbnail = future.result()
            self.clarity.append((reported.not_rated, reported.berry_px))
            place = placer.place(shot.viewpoint, (seen.x0, seen.y0, seen.x1, seen.y1))
            columns = reported._asdict() | place._asdict()
            yield rows.BunchRow(
                self._logged, *seen, *self._rating(rated), unreliable=negated(familiar), **columns
            )
            if rated is not None:
                yield rows.RatingInputsRow(
                    self._logged, rated.area_px, rated.features, json.dumps(rated.curve)
                )
            if self.keeps_thumbnails:
                yield rows.ThumbnailRow(self._logged, thumbnail)

    def _measure(self, view: BunchView) -> _Measured:
        measured = self._gauge.measure(view)
        rated = None
        if (traits := measured.rated) is not None:
            rated = _Rated(traits.area_px, pack_features(traits.features), self._gauge.curve(traits))
        return _Measured(measured.reported(), rated, thumbnail_jpeg(view))

    def _rating(self, rated: _Rated | None) -> tuple[float | None, float | None]:
        """By the mean area so far. Closing settles it."""
        if rated is None:
            return None, None
        self._rated += 1
        self._rated_area_px += rated.area_px
        return rated.curve.at(rated.area_px, self._rated_area_px / self._rated)
