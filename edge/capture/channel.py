"""One camera's share of a survey: its frames' motion, tracks, places and rows."""

from collections import OrderedDict, deque

import numpy as np

from edge.cameras import Camera
from edge.capture.config import CameraConfig
from edge.capture.events import EventLog
from edge.capture.feed import Examined
from edge.capture.keeper import FrameKeeper, FrameSampler
from edge.capture.measuring import Found, LoggedFrame
from edge.motion import CoverWatch, Glance, Motion, MotionEstimator
from edge.placing import Coverage, Locator, MissedGround, Placer
from edge.survey import Doubt, rows
from edge.tracking import LONGEST_WAIT_NS, CountedBunch, Tracker
from firmware_bridge.positions import Positions


class Channel:
    """Each stage takes the camera's frames in order, and adds its rows to `batch`, which cameras share."""

    def __init__(
        self,
        camera_id: int,
        camera: Camera,
        config: CameraConfig,
        positions: Positions,
        events: EventLog,
        batch: list[rows.Row],
    ) -> None:
        self.id, self.camera = camera_id, camera
        self.placer = Placer(config.mount, positions.kind)
        self.estimator = MotionEstimator[Examined](config.settings.speed_kmh / 3.6)
        self.moved: deque[tuple[Examined, Motion]] = deque()  # frames whose motion is settled
        self.sampler: FrameSampler | None = None
        self.doubt: Doubt | None = None  # of the newest frame that is placed
        self._positions, self._events, self._batch = positions, events, batch
        self._cover, self._tracker = CoverWatch(), Tracker()
        self._locator = Locator(camera_id, self.placer, positions.pose_at)
        self._coverage, self._missed = Coverage(), MissedGround()
        self._recent: OrderedDict[int, LoggedFrame] = OrderedDict()  # by index, while a track may name them
        self._is_covered = False
        self._dropped_before = camera.dropped

    @property
    def dropped(self) -> int:
        return self.camera.dropped - self._dropped_before

    def estimate_motion(self, examined: Examined) -> None:
        time_ns, size = examined.frame.time_ns, examined.detections.frame_size
        pose = self._positions.pose_at(time_ns + self.placer.lag_ns) or self._positions.latest()
        travel = (pose.speed_mps, self.placer.px_per_m(pose, size)) if pose else ()
        self.moved += self.estimator.add(
            examined, Glance(time_ns, complex(*size), examined.features, *travel)
        )

    def log_frame(
        self, frame_id: int, examined: Examined, motion: Motion, keeper: FrameKeeper
    ) -> LoggedFrame:
        frame, detections, shift = examined.frame, examined.detections, motion.shift
        kept = None
        if examined.features is not None:
            since = self._cover.covered_since(frame_id, examined.features, motion)
            if since is not None and not self._is_covered:
                self._batch.append(rows.HindsightRow(self.id, since, frame_id, None, None, "partly_covered"))
            self._is_covered = since is not None
        if keeper.every_m and not examined.blind:
            pose = self._positions.pose_at(frame.time_ns + self.placer.lag_ns)
            utc_ns = self._locator.utc_ns(frame.time_ns, pose, frame.utc_ns)
            kept = keeper.keep_if_due(frame.image, self.id, frame_id, utc_ns, motion.driven_m)
        row = rows.FrameRow(
            id=frame_id,
            camera_id=self.id,
            number=frame.index,
            photo=frame.name and rows.storable(frame.name),
            time_ns=frame.time_ns,
            utc_ns=frame.utc_ns,
            width_px=detections.frame_size[0],
            height_px=detections.frame_size[1],
            unreliable=None if detections.familiar is None or self._is_covered else not detections.familiar,
            shift_x_px=None if shift is None else shift.real,
            shift_y_px=None if shift is None else shift.imag,
            blind=examined.blind,
            skipped=examined.skipped,
            kept=kept,
            doubt="partly_covered" if self._is_covered and not examined.blind else None,
        )
        self._batch.append(row)
        sampler = None if examined.blind else self.sampler
        if sampler and (jpeg := sampler.jpeg_if_due(frame.image, motion.driven_m, len(detections) > 0)):
            self._batch.append(rows.SampleFrameRow(row.id, jpeg))
        self._events.note_frame(row)
        return LoggedFrame(row, motion, len(detections) > 0, examined.after_loss)

    def track(self, examined: Examined, logged: LoggedFrame) -> list[Found]:
        """The bunches that this frame finishes."""
        frame, detections = examined.frame, examined.detections
        self._recent[frame.index] = logged
        track_ids, counted = self._tracker.update(frame, detections, logged.motion)
        found = self._with_frames(counted)
        while next(iter(self._recent.values())).row.time_ns < frame.time_ns - LONGEST_WAIT_NS:
            self._recent.popitem(last=False)
        boxes, scores = np.rint(detections.boxes).astype(int).tolist(), detections.scores.tolist()
        self._batch += [
            rows.DetectionRow(logged.row.id, track, x0, y0, x1, y1, score)
            for track, (x0, y0, x1, y1), score in zip(track_ids, boxes, scores, strict=True)
        ]
        return found

    def in_view(self) -> list[Found]:
        return self._with_frames(self._tracker.in_view())

    def close_tracks(self) -> list[Found]:
        return self._with_frames(self._tracker.close())

    def place(self, frame: LoggedFrame) -> None:
        row = frame.row
        viewpoint, place = self._locator.locate(row, frame.motion, frame.has_fruit, frame.after_loss)
        frame.viewpoint, frame.doubt, self.doubt = viewpoint, place.doubt, place.doubt
        footprint = self.placer.footprint(viewpoint)
        stretches = self._coverage.add(row.id, None if row.blind else footprint, place.doubt)
        self._batch += [place, *(rows.CoverageRow(self.id, *each) for each in stretches)]
        self._batch += self._locator.take_hindsight()
        missed = self._missed.add(footprint, row.blind, frame.after_loss)
        self._events.note_missed(row.id, self.id, missed, self.placer.lag_ns)
        self._events.note_fix(row.id, row.time_ns, viewpoint.pose)

    def close_places(self, last_frame_id: int) -> None:
        self._batch += [rows.CoverageRow(self.id, *each) for each in self._coverage.close()]
        self._batch += self._locator.take_hindsight(final=True)
        self._batch += self._locator.warnings()
        self._events.note_missed(last_frame_id, self.id, self._missed.close(), self.placer.lag_ns)

    def _with_frames(self, bunches: list[CountedBunch]) -> list[Found]:
        return [Found(self._recent[each.best.frame_index], each, self.placer) for each in bunches]
