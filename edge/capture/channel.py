"""One camera's part of a survey: tracking its frames at once, and placing them when their fixes come."""

import logging
from collections import Counter, OrderedDict
from dataclasses import dataclass

import numpy as np

from edge.cameras import Camera, Frame
from edge.capture.config import CameraConfig
from edge.capture.progress import View
from edge.capture.sight import BLIND_ADVICE, Blindness
from edge.capture.travel import Travel
from edge.placing import (
    Coverage,
    Locator,
    Missed,
    MissedGround,
    Placer,
    Viewpoint,
    hindsight_rows,
    mount_warnings,
    reach_m,
)
from edge.survey import rows
from edge.tracking import CountedBunch, Step, Tracker
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions

log = logging.getLogger(__name__)

_SHOT_LIFE_NS = 60 * 10**9  # the tracker gives up a bunch within 30 s of its best view
_BLIND_RUN = 5  # fewer frames than this are a leaf or a jolt, and worth no warning


@dataclass(slots=True)
class Shot:
    """A frame without its pixels."""

    row: rows.FrameRow
    after_loss: bool
    viewpoint: Viewpoint | None = None  # once its fix has come


Found = tuple[Shot, CountedBunch]  # with the shot of its best view


class Channel:
    def __init__(self, camera_id: int, camera: Camera, config: CameraConfig, positions: Positions) -> None:
        self.id, self.camera, self.mount = camera_id, camera, config.mount
        self.placer = Placer(self.mount, positions.kind)
        self.locator = Locator(positions.pose_at, self.placer.lag_ns)
        self.travel = Travel(config.settings.speed_kmh / 3.6)
        self._tracker, self._coverage, self._missed = Tracker(), Coverage(), MissedGround()
        self._shots: OrderedDict[int, Shot] = OrderedDict()  # by the frame's index
        self._skipped = self._skipped_files = 0
        self._tracked_at_m = 0.0
        self._dropped_before = camera.dropped
        self._time_ns: int | None = None  # of the newest frame, examined or not
        self._is_lost = self._was_lost = False
        self._blind_run: list[Blindness] = []
        self._warned_of: set[Blindness] = set()

    @property
    def dropped(self) -> int:
        return self.camera.dropped - self._dropped_before

    @property
    def blind(self) -> Blindness | None:
        return Counter(self._blind_run).most_common(1)[0][0] if len(self._blind_run) >= _BLIND_RUN else None

    def camera_events(self, frame: Frame | None, last_frame_id: int | None) -> list[rows.Row]:
        """Call it with each of this camera's frames, and with None in between."""
        events: list[rows.Row] = []
        is_back = frame is not None and frame.after_loss
        if (self.camera.fault or is_back) and not self._is_lost:
            cause = rows.storable(self.camera.fault or "")
            events.append(rows.EventRow(last_frame_id, "camera_lost", cause, self.id, self._time_ns))
            self._is_lost = True
        if frame is not None:
            if is_back:
                gap_s = None if self._time_ns is None else (frame.time_ns - self._time_ns) / 1e9
                events.append(rows.EventRow(last_frame_id, "camera_back", "", self.id, frame.time_ns, gap_s))
                self._is_lost, self._was_lost = False, True
            self._time_ns = frame.time_ns
        for name in self.camera.skipped[self._skipped_files :]:
            events.append(rows.EventRow(None, "skipped_file", rows.storable(name), self.id))
            self._skipped_files += 1
        return events

    def skip(self) -> None:
        self._skipped += 1

    def track(self, frame_id: int, view: View, pose: Pose | None) -> tuple[Shot, list[rows.Row], list[Found]]:
        """`pose` is the newest that is known."""
        frame, detections = view.frame, view.detections
        step = self._follow(view, pose)
        self._note_sight(view.blind)
        row = rows.FrameRow(
            id=frame_id,
            camera_id=self.id,
            number=frame.index,
            photo=frame.name and rows.storable(frame.name),
            time_ns=frame.time_ns,
            utc_ns=frame.utc_ns,
            width_px=detections.frame_size[0],
            height_px=detections.frame_size[1],
            unreliable=negated(detections.familiar),
            shift_x_px=step.shift_px[0] if step.shift_px else None,
            shift_y_px=step.shift_px[1] if step.shift_px else None,
            blind=view.blind,
            skipped=self._skipped,
        )
        shot = Shot(row, self._was_lost)
        self._skipped, self._was_lost = 0, False
        found = self._remember(shot, step.counted)
        boxes, scores = np.rint(detections.boxes).astype(int).tolist(), detections.scores.tolist()
        seen: list[rows.Row] = [
            rows.DetectionRow(frame_id, track, x0, y0, x1, y1, score)
            for track, (x0, y0, x1, y1), score in zip(step.track_ids, boxes, scores, strict=True)
        ]
        return shot, seen, found

    def in_view(self) -> list[Found]:
        return self._with_shots(self._tracker.in_view())

    def place(self, shot: Shot) -> list[rows.Row]:
        row = shot.row
        shift_px = None if row.shift_x_px is None else (row.shift_x_px, row.shift_y_px or 0.0)
        viewpoint = self.locator.locate(row.id, row.time_ns, (row.width_px, row.height_px), shift_px)
        shot.viewpoint, footprint = viewpoint, self.placer.footprint(viewpoint)
        if footprint is not None and len(footprint.points_m) > 1:
            self.travel.view_m = reach_m(footprint)
        stretches = self._coverage.add(row.id, None if row.blind else footprint)
        return [
            self.locator.row(row.id, viewpoint, row.time_ns, row.utc_ns),
            *(rows.CoverageRow(self.id, *stretch) for stretch in stretches),
            *hindsight_rows(self.id, self.locator.follower.take_revisions()),
            *self._missed_rows(self._missed.add(footprint, row.blind, shot.after_loss), row.id),
        ]

    def close(self, last_frame_id: int) -> list[rows.Row]:
        stretches = [rows.CoverageRow(self.id, *stretch) for stretch in self._coverage.close()]
        return [*stretches, *self._missed_rows(self._missed.close(), last_frame_id)]

    def warnings(self) -> list[str]:
        if not self._shots:
            return []
        row = next(reversed(self._shots.values())).row
        forward = self.locator.follower.sliding.forward
        return mount_warnings(self.mount, (row.width_px, row.height_px), forward, self.id)

    def _follow(self, view: View, pose: Pose | None) -> Step:
        """The tracker bridges blind frames and outages, until the vehicle has left their view behind."""
        frame, size, left_behind = view.frame, view.detections.frame_size, []
        if view.blind or self._was_lost:
            self.travel.update(frame.time_ns, None, size, pose)
            if self.travel.driven_m - self._tracked_at_m > self.travel.view_m:
                left_behind = self._tracker.close()
        if view.blind:
            return Step(None, [], left_behind)
        step = self._tracker.update(frame, view.detections, pose.speed_mps if pose else None)
        if not self._was_lost:
            self.travel.update(frame.time_ns, step.shift_px, size, pose)
        self._tracked_at_m = self.travel.driven_m
        return Step(step.shift_px, step.track_ids, left_behind + step.counted)

    def _remember(self, shot: Shot, counted: list[CountedBunch]) -> list[Found]:
        if shot.row.blind:
            return self._with_shots(counted)
        self._shots[shot.row.number] = shot
        found = self._with_shots(counted)
        while next(iter(self._shots.values())).row.time_ns < shot.row.time_ns - _SHOT_LIFE_NS:
            self._shots.popitem(last=False)
        return found

    def _with_shots(self, counted: list[CountedBunch]) -> list[Found]:
        return [(self._shots[bunch.frame_index], bunch) for bunch in counted]

    def _missed_rows(self, missed: Missed | None, frame_id: int) -> list[rows.Row]:
        if missed is None:
            return []
        start_ns = missed.start_ns - self.placer.lag_ns
        gap = (missed.duration_s, missed.distance_m)
        return [rows.EventRow(frame_id, "ground_missed", missed.cause, self.id, start_ns, *gap)]

    def _note_sight(self, blind: Blindness | None) -> None:
        self._blind_run = [*self._blind_run[1 - _BLIND_RUN :], blind] if blind else []
        if (lasting := self.blind) and lasting not in self._warned_of:
            self._warned_of.add(lasting)
            log.warning(
                "Frames from %s are %s, and do not count as surveyed. %s%s",
                self.camera.description,
                lasting.replace("_", " "),
                BLIND_ADVICE[lasting],
                " Ignore this if it was on a headland at night." if lasting == "dark" else "",
            )


def negated(familiar: bool | None) -> bool | None:
    return None if familiar is None else not familiar
