"""One survey's path from examined frames to its log: estimate motion, track, place, measure, log."""

import json
import logging
import platform
import sqlite3
import time
from collections import OrderedDict, deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from edge.bundles import Bundle
from edge.cameras import Camera
from edge.capture.config import CameraConfig, RunConfig
from edge.capture.events import EventLog
from edge.capture.feed import Examined
from edge.capture.health import Room
from edge.capture.keeper import FrameKeeper, FrameSampler
from edge.capture.measuring import Found, LoggedFrame, Measurer, unfinished_row
from edge.capture.recovery import use_hindsight
from edge.compactness import Gauge, lens_advice
from edge.motion import CoverWatch, Glance, Motion, MotionEstimator
from edge.placing import Coverage, Locator, MissedGround, Placer, align_clock, place_along_row, row_ends
from edge.survey import Doubt, SurveyWriter, new_survey_id, rows, updates
from edge.tracking import LONGEST_WAIT_NS, CountedBunch, Tracker
from edge.vision import TEACH_ADVICE, UNFAMILIAR_SHARE
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions

log = logging.getLogger(__name__)

_LIVE_LOOK_AHEAD_NS = 300_000_000  # what waits for later frames is lost if the power goes
_MAX_UNSETTLED = 16  # one camera's recording may end long before the other's
_FRAMES_BEFORE_ADVICE = 50
_LATEST_BUNCHES = 30
_UNFINISHED_INTERVAL_S = 0.25


@dataclass(frozen=True)
class Rig:
    """What outlasts a survey."""

    config: RunConfig
    cameras: Sequence[Camera]
    positions: Positions
    bundle: Bundle
    gauge: Gauge
    pool: Executor | None
    simulated: bool


class _Channel:
    """What the stages remember of one camera."""

    def __init__(self, camera_id: int, camera: Camera, config: CameraConfig, positions: Positions) -> None:
        self.id, self.camera = camera_id, camera
        self.placer = Placer(config.mount, positions.kind)
        self.estimator = MotionEstimator[Examined](config.settings.speed_kmh / 3.6)
        self.moved: deque[tuple[Examined, Motion]] = deque()
        self.cover, self.tracker = CoverWatch(), Tracker()
        self.locator = Locator(camera_id, self.placer, positions.pose_at)
        self.coverage, self.missed = Coverage(), MissedGround()
        self.recent: OrderedDict[int, LoggedFrame] = OrderedDict()  # by index, while a track may name them
        self.is_covered = False
        self.doubt: Doubt | None = None  # of the newest frame that is placed
        self.dropped_before = camera.dropped

    def with_frames(self, bunches: list[CountedBunch]) -> list[Found]:
        return [Found(self.recent[each.best.frame_index], each, self.placer) for each in bunches]


class Pipeline:
    """Each stage may hold frames back: for later frames, for their fixes, or for another core."""

    def __init__(self, rig: Rig, block: str | None, early_fixes: Sequence[Pose]) -> None:
        self.block, self.frames = block and rows.storable(block), 0
        self._rig, self._positions = rig, rig.positions
        self._channels = [
            _Channel(number, camera, config, rig.positions)
            for number, (camera, config) in enumerate(zip(rig.cameras, rig.config.cameras, strict=True), 1)
        ]
        self._batch: list[rows.Row] = [*early_fixes]
        self.events = EventLog(rig.cameras, rig.positions)
        from_files = all(camera.total and not camera.paced for camera in rig.cameras)
        self._measurer = Measurer(rig.gauge, rig.pool, in_bursts=from_files and rig.pool is None)
        self._unsettled: deque[tuple[_Channel, int]] = deque()  # frames' times, until their motion is known
        self._unplaced: deque[tuple[_Channel, LoggedFrame]] = deque()
        self._placed_id = self._judged = self._unfamiliar = 0
        self._advised = False
        self._state: tuple[rows.Row, ...] = ()
        self._unfinished, self._unfinished_due_s = updates.Unfinished([]), 0.0
        self._writer = SurveyWriter(Path(rig.config.out), _survey_row(rig, self.block), _camera_rows(rig))
        self.path = self._writer.path
        self._keeper = FrameKeeper(self.path, rig.config.keep_every_m, rig.cameras[0].live)
        samples = rig.config.sample_frames and rig.cameras[0].live
        self._samplers = {each.id: FrameSampler(len(rig.cameras)) for each in self._channels if samples}

    def advance(self, examined: Examined | None, final: bool = False) -> None:
        """Take a new frame, if there is one, as far as it can go. With `final`, nothing waits for more."""
        moved = self._estimate_motion(examined, final)
        found = self._track(moved, final)
        self._place(final)
        bunches = self._measurer.measure(found, final)
        self._log(bunches)

    def _estimate_motion(self, examined: Examined | None, final: bool) -> list[tuple[Examined, Motion]]:
        """Frames go on in the order in which they came, whichever camera's are settled first."""
        if examined is not None:
            channel = self._channels[examined.camera]
            time_ns, size = examined.frame.time_ns, examined.detections.frame_size
            pose = self._positions.pose_at(time_ns + channel.placer.lag_ns) or self._positions.latest()
            travel = (pose.speed_mps, channel.placer.px_per_m(pose, size)) if pose else ()
            channel.moved += channel.estimator.add(
                examined, Glance(time_ns, complex(*size), examined.features, *travel)
            )
            self._unsettled.append((channel, time_ns))
        moved = []
        while self._unsettled:
            channel, time_ns = self._unsettled[0]
            is_stale = channel.camera.live and self._unsettled[-1][1] - time_ns >= _LIVE_LOOK_AHEAD_NS
            if final or is_stale or channel.camera.fault or len(self._unsettled) > _MAX_UNSETTLED:
                channel.moved += channel.estimator.flush(time_ns)
            if not channel.moved:
                break
            self._unsettled.popleft()
            moved.append(channel.moved.popleft())
        return moved

    def _track(self, moved: list[tuple[Examined, Motion]], final: bool) -> list[Found]:
        found = []
        for examined, motion in moved:
            channel, frame, detections = self._channels[examined.camera], examined.frame, examined.detections
            logged = self._log_frame(channel, examined, motion)
            self._unplaced.append((channel, logged))
            if examined.blind:
                continue
            channel.recent[frame.index] = logged
            track_ids, counted = channel.tracker.update(frame, detections, motion)
            found += channel.with_frames(counted)
            while next(iter(channel.recent.values())).row.time_ns < frame.time_ns - LONGEST_WAIT_NS:
                channel.recent.popitem(last=False)
            boxes, scores = np.rint(detections.boxes).astype(int).tolist(), detections.scores.tolist()
            self._batch += [
                rows.DetectionRow(self.frames, track, x0, y0, x1, y1, score)
                for track, (x0, y0, x1, y1), score in zip(track_ids, boxes, scores, strict=True)
            ]
        for channel in self._channels if final else ():
            found += channel.with_frames(channel.tracker.close())
        return found

    def _place(self, final: bool) -> None:
        while self._unplaced:
            channel, frame = self._unplaced[0]
            row, fix_ns = frame.row, frame.row.time_ns + channel.placer.lag_ns
            if final:
                self._positions.wait_until_settled(fix_ns)
            elif not self._positions.settled(fix_ns):
                return
            self._unplaced.popleft()
            viewpoint, place = channel.locator.locate(row, frame.motion, frame.has_fruit, frame.after_loss)
            frame.viewpoint, frame.doubt, channel.doubt = viewpoint, place.doubt, place.doubt
            footprint = channel.placer.footprint(viewpoint)
            stretches = channel.coverage.add(row.id, None if row.blind else footprint, place.doubt)
            self._batch += [place, *(rows.CoverageRow(channel.id, *each) for each in stretches)]
            self._batch += channel.locator.take_hindsight()
            missed = channel.missed.add(footprint, row.blind, frame.after_loss)
            self.events.note_missed(row.id, channel.id, missed, channel.placer.lag_ns)
            self.events.note_fix(row.id, row.time_ns, viewpoint.pose)
            self._placed_id = row.id
        for channel in self._channels if final else ():
            self._batch += [rows.CoverageRow(channel.id, *each) for each in channel.coverage.close()]
            self._batch += channel.locator.take_hindsight(final=True)
            self._batch += channel.locator.warnings()
            self.events.note_missed(self.frames, channel.id, channel.missed.close(), channel.placer.lag_ns)

    def _log(self, bunches: Iterable[rows.Row]) -> None:
        """A batch reaches the disk whole or not at all, so fixes go in with the frames that they placed."""
        positions = self._positions
        batch, self._batch = [*positions.take_new(), *self._batch, *self.events.take(), *bunches], []
        state: tuple[rows.Row, ...] = (
            updates.SurveyState(
                positions.kind, positions.max_gap_s, self.unfamiliar, self.block, self._placed_id
            ),
            *(
                updates.CameraState(each.camera.dropped - each.dropped_before, each.id)
                for each in self._channels
            ),
        )
        batch += [row for row in state if row not in self._state]
        self._state = state
        if time.monotonic() >= self._unfinished_due_s:
            self._unfinished_due_s = time.monotonic() + _UNFINISHED_INTERVAL_S
            in_view = [found for each in self._channels for found in each.with_frames(each.tracker.in_view())]
            unfinished = updates.Unfinished([*self._measurer.unfinished(), *map(unfinished_row, in_view)])
            if unfinished != self._unfinished:
                self._unfinished = unfinished
                batch.append(unfinished)
        if batch:
            self._writer.add(batch)

    def _log_frame(self, channel: _Channel, examined: Examined, motion: Motion) -> LoggedFrame:
        self.frames += 1
        frame, detections, shift = examined.frame, examined.detections, motion.shift
        kept = None
        if examined.features is not None:
            since = channel.cover.covered_since(self.frames, examined.features, motion)
            if since is not None and not channel.is_covered:
                self._batch.append(
                    rows.HindsightRow(channel.id, since, self.frames, None, None, "partly_covered")
                )
            channel.is_covered = since is not None
        if self._keeper.every_m and not examined.blind:
            pose = self._positions.pose_at(frame.time_ns + channel.placer.lag_ns)
            utc_ns = channel.locator.utc_ns(frame.time_ns, pose, frame.utc_ns)
            kept = self._keeper.keep_if_due(frame.image, channel.id, self.frames, utc_ns, motion.driven_m)
        row = rows.FrameRow(
            id=self.frames,
            camera_id=channel.id,
            number=frame.index,
            photo=frame.name and rows.storable(frame.name),
            time_ns=frame.time_ns,
            utc_ns=frame.utc_ns,
            width_px=detections.frame_size[0],
            height_px=detections.frame_size[1],
            unreliable=None if detections.familiar is None or channel.is_covered else not detections.familiar,
            shift_x_px=None if shift is None else shift.real,
            shift_y_px=None if shift is None else shift.imag,
            blind=examined.blind,
            skipped=examined.skipped,
            kept=kept,
            doubt="partly_covered" if channel.is_covered and not examined.blind else None,
        )
        self._batch.append(row)
        sampler = None if examined.blind else self._samplers.get(channel.id)
        if sampler and (jpeg := sampler.jpeg_if_due(frame.image, motion.driven_m, len(detections) > 0)):
            self._batch.append(rows.SampleFrameRow(row.id, jpeg))
        self.events.note_frame(row)
        if row.unreliable is not None:
            self._judged += 1
            self._unfamiliar += row.unreliable
        if self._judged >= _FRAMES_BEFORE_ADVICE:
            self._advise_teaching()
        return LoggedFrame(row, motion, len(detections) > 0, examined.after_loss)

    def close(self, ending: str, fault: str | None = None) -> None:
        try:
            self.events.note_ending(ending, fault)
            self.advance(None, final=True)
        finally:
            self._keeper.close()
            self._writer.close(ending, partial(self._amend, ending))
        self._advise_teaching()
        mount = self._channels[0].placer.mount
        if advice := lens_advice(self._measurer.clarity, mount.distance_m, mount.hfov_deg):
            log.warning(advice)

    def fit_into(self, room: Room) -> None:
        """Raises once the disk has failed. Pictures that are dropped stay dropped for this survey."""
        self._writer.check()
        if room != "plenty":
            self._samplers.clear()
        if self._keeper.every_m and (room != "plenty" or self._keeper.fault):
            self._keeper.every_m = None
            self.events.note_dropped("frames", self._keeper.fault)
        if self._measurer.keeps_thumbnails and room in ("no_thumbnails", "full"):
            self._measurer.keeps_thumbnails = False
            self.events.note_dropped("thumbnails", None)

    @property
    def bunches(self) -> int:
        return self._measurer.count

    @property
    def clarity(self) -> tuple[tuple[str | None, float | None], ...]:
        return tuple(islice(reversed(self._measurer.clarity), _LATEST_BUNCHES))

    @property
    def dropped(self) -> int:
        return sum(each.camera.dropped - each.dropped_before for each in self._channels)

    @property
    def unfamiliar(self) -> bool | None:
        return self._unfamiliar >= UNFAMILIAR_SHARE * self._judged if self._judged else None

    @property
    def motions(self) -> list[Motion]:
        return [channel.estimator.motion for channel in self._channels]

    @property
    def doubt(self) -> Doubt | None:
        return next((channel.doubt for channel in self._channels if channel.doubt), None)

    def _amend(self, ending: str, database: sqlite3.Connection) -> None:
        use_hindsight(database)
        has_track = not self._positions.live and self._positions.kind != "none" and not row_ends(database)
        for channel in self._channels:
            if has_track and not (channel.camera.live or channel.placer.knows_lag):
                align_clock(database, channel.id, channel.placer.mount)
            is_whole = ending == "finished" or (ending == "stopped" and channel.camera.live)
            place_along_row(database, channel.id, channel.placer.mount, is_whole)

    def _advise_teaching(self) -> None:
        if self.unfamiliar and not self._advised:
            self._advised = True
            log.warning(TEACH_ADVICE)


def _survey_row(rig: Rig, block: str | None) -> rows.SurveyRow:
    terms = dict.fromkeys(each.manifest.terms for each in (rig.bundle, rig.gauge.bundle))
    return rows.SurveyRow(
        id=new_survey_id(),
        kind="grapes",
        block=block,
        device=rows.storable(rig.config.device or platform.node()),
        software=f"rowscout {version('rowscout')}",
        created_utc_ns=time.time_ns(),
        simulated=rig.simulated,
        config=json.dumps(rig.config.keys),
        model=rows.storable(rig.bundle.name),
        model_checksums=json.dumps(rig.gauge.bundle.checksums | rig.bundle.checksums),
        position_source=rig.positions.kind,
        max_gap_s=rig.positions.max_gap_s,
        compactness_calibrated=rig.gauge.calibrated,
        model_terms="\n".join(terms),
        row_name=rig.config.row and rows.storable(rig.config.row),
        row_length_m=rig.config.row_length_m,
        row_reversed=rig.config.row_reversed if rig.config.row else None,
    )


def _camera_rows(rig: Rig) -> list[rows.CameraRow]:
    return [
        rows.CameraRow(
            number,
            rows.storable(camera.description),
            msgspec.json.encode(config.mount).decode(),
            camera.footage,
        )
        for number, (camera, config) in enumerate(zip(rig.cameras, rig.config.cameras, strict=True), 1)
    ]
