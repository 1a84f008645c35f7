"""Counting each bunch once, however many frames show it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import NamedTuple

from edge.cameras import Frame
from edge.motion import STEP_VIEWS, Motion
from edge.tracking.association import Box, BoxFilter, area, complete_boxes, dot, inside, match
from edge.tracking.memory import Passed, Trail
from edge.tracking.near_row import MIN_PARALLAX, NearRow
from edge.vision import BunchView, Detections

MIN_SEEN_SHARE = 0.34  # of its way across the frame
LONGEST_WAIT_NS = 30 * 10**9  # from a bunch's best view to its report
_STANDING_NS = 2 * 10**9  # then sure bunches are reported: the ignition is often the next thing to go off
_GLIMPSE_VIEWS = 0.4
_STANDING_VIEWS_PER_S = 0.0005  # a frame's weight without new ground; it decides only if nothing ever moves
_WORTH_COPYING = 1.12  # a view replaces the best one when it is this much better
_SIDE_QUALITY, _SIDE_STEP_VIEWS = 0.6, 0.1  # the least of a side view, and its least way from the best
_FULL_CREDIT_SCORE = 0.75
_FULL_CREDIT_BULK = 0.6


class Sighting(NamedTuple):
    """One box of one frame."""

    frame_index: int
    time_ns: int
    box: tuple[float, float, float, float]
    score: float


class CountedBunch(NamedTuple):
    id: int  # its track's
    best: Sighting
    view: BunchView  # the pixels of `best`
    sightings: int
    side_views: tuple[BunchView, ...] = ()  # from before and after `best`, which may see past a leaf


class Tracker:
    """Give it every frame in order. It reports each bunch once, as it leaves the view."""

    def __init__(self) -> None:
        self._ids = count(1)
        self._stretch: _LinkedFrames | None = None

    def update(
        self, frame: Frame, detections: Detections, motion: Motion
    ) -> tuple[list[int], list[CountedBunch]]:
        """Each detection's track, of which not all are counted; and the bunches finished at this frame."""
        counted = []
        if self._stretch is None or motion.shift is None:
            counted = self.close()
            self._stretch = _LinkedFrames(self._ids, complex(*detections.frame_size), frame.time_ns)
        track_ids = self._stretch.follow(frame, detections, motion)
        return track_ids, counted + self._stretch.finish(frame.time_ns, motion)

    def in_view(self) -> list[CountedBunch]:
        """The bunches that would count if the survey ended now."""
        return self._stretch.in_view() if self._stretch else []

    def close(self) -> list[CountedBunch]:
        counted, self._stretch = self.in_view(), None
        return counted


@dataclass(slots=True)
class _KeptView:
    sighting: Sighting
    quality: float
    off_centre: float
    _view: BunchView | Callable[[], BunchView]  # not cut out while the next may be better

    def view(self) -> BunchView:
        """Cuts it out, which lets go of its frame."""
        if callable(self._view):
            self._view = self._view()
        return self._view


@dataclass(slots=True)
class _BunchTrack:
    """What may be a bunch. `seen` and `chances` add up frames by the new ground that each covered, in px."""

    filter: BoxFilter
    chances: float
    seen: float = 0.0
    sightings: int = 0
    last_seen_ns: int = 0
    is_counted: bool = False
    kept: dict[int, _KeptView] = field(default_factory=dict)  # the best view in each third of the frame
    _best: _KeptView | None = None

    @property
    def best(self) -> Sighting | None:
        return self._best.sighting if self._best else None

    def sight(self, frame: Frame, detections: Detections, index: int, box: Box, off_centre: float) -> None:
        """`off_centre` is in views, along the direction of travel."""
        score, size = detections.scores.item(index), self.filter.size
        self.sightings += 1
        self.last_seen_ns = frame.time_ns
        # A box much smaller than the track's is partly hidden. A much larger one is no better.
        quality = (0.5 + score) * min(area(box.size), 1.3 * area(size)) ** 0.5
        quality *= (0.01 if box.cut else 1) / (1 + 6 * off_centre**2)
        third = round(3 * off_centre)
        is_best = self._best is None or quality > _WORTH_COPYING * self._best.quality
        if is_best or (not box.cut and (third not in self.kept or quality > 2 * self.kept[third].quality)):
            sighting = Sighting(frame.index, frame.time_ns, tuple(detections.boxes[index].tolist()), score)
            kept = _KeptView(sighting, quality, off_centre, partial(detections.view, frame.image, index))
            self.kept[third] = kept
            self._best = kept if is_best else self._best

    def let_go(self, frame_index: int) -> None:
        """Of all frames but this one."""
        for each in self.kept.values():
            if each.sighting.frame_index != frame_index:
                each.view()

    def forget_views(self) -> None:
        self._best, self.kept = None, {}

    def is_bunch(self, least_chances: float) -> bool:
        """`least_chances` keeps a glimpse at the frame's edge from passing as a full record.

        Twice as many are asked of a track seen once, since it may belong to the row behind.
        """
        chances = max(self.chances, least_chances * (1 if self.sightings > 1 else 2))
        return self.seen >= MIN_SEEN_SHARE * chances and self.filter.parallax >= MIN_PARALLAX

    def report(self) -> CountedBunch:
        best = self._best
        assert best is not None
        sides = tuple(
            each.view()
            for each in self.kept.values()
            if each.quality >= _SIDE_QUALITY * best.quality
            and abs(each.off_centre - best.off_centre) >= _SIDE_STEP_VIEWS
        )
        return CountedBunch(self.filter.id, best.sighting, best.view(), self.sightings, sides)


def _credit(score: float, box: Box) -> float:
    """What a sighting is worth, up to 1. Small boxes are often scraps, or the row behind paired by chance."""
    return min(1 + score - _FULL_CREDIT_SCORE, 1.0) * min(max(box.bulk / _FULL_CREDIT_BULK, 0.5), 1.0)


class _LinkedFrames:
    """The tracks of a run of frames whose shifts are known."""

    def __init__(self, ids: Iterator[int], frame: complex, time_ns: int) -> None:
        self._ids, self._frame = ids, frame
        self._trail, self._near_row = Trail(), NearRow()
        self._open: dict[int, _BunchTrack] = {}
        self._passed = Passed[_BunchTrack](frame)
        self._new_ground_ns = time_ns
        self._least_chances = 0.0

    def follow(self, frame: Frame, detections: Detections, motion: Motion) -> list[int]:
        place, weight = motion.place, self._weigh(frame.time_ns, motion)
        boxes = complete_boxes(detections.boxes, self._frame, self._near_row.typical_size)
        tracks = self._associate(boxes, motion, weight)
        is_near = self._near_row.is_in_view(boxes, motion, weight / motion.view_px)
        for index, (track, box) in enumerate(zip(tracks, boxes, strict=True)):
            if not track.is_counted:
                off_centre = dot(box.centre - self._frame / 2, motion.direction) / motion.view_px
                track.sight(frame, detections, index, box, off_centre)
                track.seen += is_near * weight * _credit(detections.scores.item(index), box)
                self._open[track.filter.id] = track
        for track in self._open.values():
            if track.last_seen_ns == frame.time_ns or inside(track.filter.centre_at(place), self._frame):
                track.chances += weight
            track.let_go(frame.index)
        return [track.filter.id for track in tracks]

    def finish(self, now_ns: int, motion: Motion) -> list[CountedBunch]:
        """Close the tracks that are due. One that is turned down opens again if it shows again."""
        standing = now_ns - self._new_ground_ns > _STANDING_NS
        counted = []
        for track in list(self._open.values()):
            box = track.filter
            may_show = track.last_seen_ns == now_ns or inside(
                box.centre_at(motion.place), self._frame, box.size / 4
            )
            is_overdue = track.best is not None and now_ns - track.best.time_ns > LONGEST_WAIT_NS
            if not may_show or is_overdue or (standing and track.is_bunch(motion.view_px)):
                if track.is_bunch(self._least_chances):
                    track.is_counted = True
                    counted.append(track.report())
                track.forget_views()
                self._passed.add(track, box.place + self._frame / 2 - box.centre)
                del self._open[box.id]
        return counted

    def in_view(self) -> list[CountedBunch]:
        return [track.report() for track in self._open.values() if track.is_bunch(self._least_chances)]

    def _associate(self, boxes: list[Box], motion: Motion, weight: float) -> list[_BunchTrack]:
        """Each box's track, which may be a new one."""
        place, margin = motion.place, self._frame / 8
        known = {track.filter.id: track for track in self._passed.near(place)} | self._open
        shown = [
            each.filter
            for each in known.values()
            if inside(each.filter.centre_at(place), self._frame, margin)
        ]
        tracks = {}
        for index, box_filter in match(shown, boxes, place, motion.direction).items():
            box_filter.observe(place, boxes[index])
            tracks[index] = known[box_filter.id]
        if new := [index for index in range(len(boxes)) if index not in tracks]:
            chances = self._trail.chances([boxes[index].centre for index in new], place, self._frame)
            for index, so_far in zip(new, chances, strict=True):
                box_filter = BoxFilter.start(next(self._ids), boxes[index], place)
                tracks[index] = _BunchTrack(box_filter, max(so_far - weight, 0.0))
        return [tracks[index] for index in range(len(boxes))]

    def _weigh(self, time_ns: int, motion: Motion) -> float:
        least = _STANDING_VIEWS_PER_S * motion.view_px * min(max(motion.elapsed_s, 0.03), 1.0)
        weight = self._trail.visit(motion.place, STEP_VIEWS * motion.view_px, least)
        if weight > least:
            self._new_ground_ns = time_ns
            self._least_chances = min(self._least_chances + weight, _GLIMPSE_VIEWS * motion.view_px)
        return weight
