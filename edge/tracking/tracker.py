"""Counting each bunch once, however many frames show it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from edge.cameras import Frame
from edge.tracking.bunch import CountedBunch
from edge.tracking.candidate import Candidate, credit
from edge.tracking.geometry import Boxes, dot, inside
from edge.tracking.memory import Settled, Trail
from edge.tracking.near_row import NearRow, rescale_parallax
from edge.tracking.odometer import STEP_SHARE, Odometer
from edge.tracking.track import Track
from edge.tracking.vote import Reading
from edge.vision import Detections

_STANDING_NS = 2 * 10**9  # then sure bunches are reported: the ignition is often the next thing to go off
_LONGEST_WAIT_NS = 30 * 10**9
_GLIMPSE_VIEWS = 0.4
_FLICKER_NS = 10**9
_STANDING_VIEWS_PER_S = 0.0005  # a frame's weight without new ground; it decides only if nothing ever moves
_BLIND_VIEWS, _BLIND_S = 2.5, 3.0  # how far and how long the expected shift may stand in for a measured one


@dataclass(frozen=True, slots=True)
class Step:
    shift_px: tuple[float, float] | None  # of the near row since the last frame; None if it wasn't measured
    track_ids: list[int]  # one for each detection; not every track is counted
    counted: list[CountedBunch]  # finished at this frame


class Tracker:
    """Give it every frame's detections in order. It reports each bunch once, as it leaves the view."""

    def __init__(self) -> None:
        self._ids = count(1)
        self._stretch: _Stretch | None = None

    def update(self, frame: Frame, detections: Detections, speed_mps: float | None = None) -> Step:
        if self._stretch is not None and (step := self._stretch.follow(frame, detections, speed_mps)):
            return step
        counted = self.close()
        self._stretch = _Stretch(self._ids, detections.frame_size, frame.time_ns)
        return Step(None, self._stretch.begin(frame, detections), counted)

    def in_view(self) -> list[CountedBunch]:
        """The bunches that would count if the survey ended now."""
        return self._stretch.in_view() if self._stretch else []

    def close(self) -> list[CountedBunch]:
        counted, self._stretch = self.in_view(), None
        return counted


class _Stretch:
    """Frames that are linked by known shifts."""

    def __init__(self, ids: Iterator[int], frame_size: tuple[int, int], time_ns: int) -> None:
        self._ids = ids
        self._frame = complex(*frame_size)
        self._odometer = Odometer(frame_size)
        self._trail = Trail()
        self._settled = Settled(self._frame)
        self._candidates: dict[int, Candidate] = {}
        self._near_row = NearRow()
        self._time_ns = self._new_ground_ns = time_ns
        self._blind_px = self._blind_s = self._least_chances = 0.0

    def begin(self, frame: Frame, detections: Detections) -> list[int]:
        boxes = Boxes.from_corners(detections.boxes, self._frame, self._near_row.typical_size)
        reading = self._odometer.advance(frame, boxes, [], 0.0, None)
        return self._record(frame, detections, boxes, reading, self._weigh(0.0), None)

    def follow(self, frame: Frame, detections: Detections, speed_mps: float | None) -> Step | None:
        """None if the frame can't be linked to the ones before."""
        if complex(*detections.frame_size) != self._frame:
            return None
        odometer = self._odometer
        elapsed_s = max(frame.time_ns - self._time_ns, 0) / 1e9
        self._time_ns = frame.time_ns
        boxes = Boxes.from_corners(detections.boxes, self._frame, self._near_row.typical_size)
        tracks = [candidate.track for candidate in self._candidates.values()]
        tracks += self._settled.near(odometer.place)
        reading = odometer.advance(frame, boxes, tracks, elapsed_s, speed_mps)
        if self._is_lost(reading, elapsed_s, len(detections)):
            return None
        weight = self._weigh(elapsed_s)
        track_ids = self._record(frame, detections, boxes, reading, weight, speed_mps)
        rescale_parallax([track for track, _ in reading.pairs], abs(reading.shift) / odometer.view_px)
        shift_px = (reading.shift.real, reading.shift.imag) if reading.measured else None
        return Step(shift_px, track_ids, self._settle_due())

    def in_view(self) -> list[CountedBunch]:
        return [each.counted() for each in self._candidates.values() if each.is_bunch(self._least_chances)]

    def _is_lost(self, reading: Reading, elapsed_s: float, detections: int) -> bool:
        if self._odometer.is_misled:
            return True
        if reading.measured:
            self._blind_px = self._blind_s = 0.0
            return False
        self._blind_px += abs(reading.shift)
        self._blind_s += elapsed_s if detections else 0.0  # standing in the dark loses nothing
        too_far = self._blind_px > _BLIND_VIEWS * self._odometer.view_px or self._blind_s > _BLIND_S
        return too_far or (self._odometer.motion.velocity is None and not reading.pairs)

    def _weigh(self, elapsed_s: float) -> float:
        view_px = self._odometer.view_px
        least = _STANDING_VIEWS_PER_S * view_px * min(max(elapsed_s, 0.03), 1.0)
        weight = self._trail.visit(self._odometer.place, STEP_SHARE * view_px, least)
        if weight > least:
            self._new_ground_ns = self._time_ns
            self._least_chances = min(self._least_chances + weight, _GLIMPSE_VIEWS * view_px)
        return weight

    def _record(
        self,
        frame: Frame,
        detections: Detections,
        boxes: Boxes,
        reading: Reading,
        weight: float,
        speed_mps: float | None,
    ) -> list[int]:
        place, heading, view_px = self._odometer.place, self._odometer.heading, self._odometer.view_px
        centres, sizes, cut = boxes.centres.tolist(), boxes.sizes.tolist(), boxes.cut.tolist()
        track_of = {index: track for track, index in reading.pairs}
        for index, track in track_of.items():
            track.observe(place, centres[index], sizes[index], cut[index])
        if new := [index for index in range(len(centres)) if index not in track_of]:
            chances = self._trail.chances(boxes.centres[new], place, self._frame).tolist()
            for index, so_far in zip(new, chances, strict=True):
                track = track_of[index] = Track.from_box(next(self._ids), boxes, index, place)
                self._candidates[track.id] = Candidate(track, max(so_far - weight, 0.0))

        px_per_s = abs(self._odometer.motion.velocity or 0)
        is_near = self._near_row.is_in_view(boxes, px_per_s, speed_mps, weight / view_px)
        index_of = {track.id: index for index, track in track_of.items()}
        for track_id, candidate in self._candidates.items():
            if (seen := index_of.get(track_id)) is not None:
                off_centre = dot(centres[seen] - self._frame / 2, heading) / view_px
                candidate.sight(frame, detections, seen, cut[seen], off_centre)
                candidate.seen += (
                    is_near * weight * credit(detections.scores.item(seen), boxes.votes.item(seen))
                )
                candidate.chances += weight
            elif reading.measured and inside(candidate.track.centre_at(place), self._frame):
                candidate.chances += weight
            if candidate.best is not None and candidate.best.frame_index != frame.index:
                candidate.view()
        return [track_of[index].id for index in range(len(centres))]

    def _settle_due(self) -> list[CountedBunch]:
        now_ns, place, view_px = self._time_ns, self._odometer.place, self._odometer.view_px
        standing = now_ns - self._new_ground_ns > _STANDING_NS
        counted = []
        for candidate in list(self._candidates.values()):
            track = candidate.track
            unseen_ns = now_ns - candidate.last_seen_ns
            gone = unseen_ns > 0 and not track.may_show(place, self._frame, track.size / 4)
            waited_ns = now_ns - candidate.best.time_ns if candidate.best else 0
            # One that left the way it came, or waits at a stop, has not had all its chances yet.
            sure = (gone or standing) and candidate.is_bunch(view_px)
            passed = gone and (candidate.chances > 0.7 * view_px or self._odometer.is_at_new_landmark)
            if sure or passed or waited_ns > _LONGEST_WAIT_NS:
                if candidate.is_bunch(self._least_chances):
                    counted.append(candidate.counted())
                self._settled.add(track)
                del self._candidates[track.id]
            elif unseen_ns > _FLICKER_NS and candidate.seen < 0.01 * candidate.chances:
                del self._candidates[track.id]
            elif waited_ns > _LONGEST_WAIT_NS - _STANDING_NS and not candidate.is_bunch(self._least_chances):
                candidate.best_quality = 0.0  # take a fresh view, and wait on for the vehicle to move
        return counted
