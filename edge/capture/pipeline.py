"""One survey's path from examined frames to its log: estimate motion, track, place, measure, log."""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from edge.capture.channel import Channel
from edge.capture.events import EventLog
from edge.capture.feed import Examined
from edge.capture.health import Room
from edge.capture.keeper import FrameKeeper, FrameSampler
from edge.capture.measuring import Found, LoggedFrame, Measurer, unfinished_row
from edge.capture.recovery import use_hindsight
from edge.capture.rig import Rig, camera_rows, survey_row
from edge.compactness import lens_advice
from edge.motion import Motion, Speed
from edge.placing import align_clock, place_along_row, row_ends
from edge.survey import Doubt, SurveyWriter, rows, updates
from edge.vision import TEACH_ADVICE, UNFAMILIAR_SHARE
from firmware_bridge.pose import Pose

log = logging.getLogger(__name__)

_LIVE_LOOK_AHEAD_NS = 300_000_000  # what waits for later frames is lost if the power goes
_MAX_UNSETTLED = 16  # one camera's recording may end long before the other's
_FRAMES_BEFORE_ADVICE = 50
_LATEST_BUNCHES = 30
_UNFINISHED_INTERVAL_S = 0.25


class Pipeline:
    """Each stage may hold frames back: for later frames, for their fixes, or for another core."""

    def __init__(self, rig: Rig, block: str | None, early_fixes: Sequence[Pose]) -> None:
        self.block = block and rows.storable(block)
        self.frames = self._frame_id = 0  # examined or not; and the last that is logged
        self._positions = rig.positions
        self._batch: list[rows.Row] = [*early_fixes]
        self.events = EventLog(rig.cameras, rig.positions)
        self._channels = [
            Channel(number, camera, config, rig.positions, self.events, self._batch)
            for number, (camera, config) in enumerate(zip(rig.cameras, rig.config.cameras, strict=True), 1)
        ]
        from_files = all(camera.total and not camera.paced for camera in rig.cameras)
        self._measurer = Measurer(rig.gauge, rig.pool, in_bursts=from_files and rig.pool is None)
        self._unsettled: deque[tuple[Channel, int]] = deque()  # frames' times, until their motion is known
        self._unplaced: deque[tuple[Channel, LoggedFrame]] = deque()
        self._placed_id = self._judged = self._unfamiliar = 0
        self._advised = False
        self._state: tuple[rows.Row, ...] = ()
        self._unfinished, self._unfinished_due_s = updates.Unfinished([]), 0.0
        self._writer = SurveyWriter(Path(rig.config.out), survey_row(rig, self.block), camera_rows(rig))
        self.path = self._writer.path
        self._keeper = FrameKeeper(self.path, rig.config.keep_every_m, rig.cameras[0].live)
        for channel in self._channels if rig.config.sample_frames and rig.cameras[0].live else ():
            channel.sampler = FrameSampler(len(rig.cameras))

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
            channel.estimate_motion(examined)
            self._unsettled.append((channel, examined.frame.time_ns))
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
            self.frames, self._frame_id = self.frames + 1 + examined.skipped, self._frame_id + 1
            channel = self._channels[examined.camera]
            logged = channel.log_frame(self._frame_id, examined, motion, self._keeper)
            self._unplaced.append((channel, logged))
            self._weigh_familiarity(logged)
            if not examined.blind:
                found += channel.track(examined, logged)
        for channel in self._channels if final else ():
            found += channel.close_tracks()
        return found

    def _place(self, final: bool) -> None:
        while self._unplaced:
            channel, frame = self._unplaced[0]
            fix_ns = frame.row.time_ns + channel.placer.lag_ns
            if final:
                self._positions.wait_until_settled(fix_ns)
            elif not self._positions.settled(fix_ns):
                return
            self._unplaced.popleft()
            channel.place(frame)
            self._placed_id = frame.row.id
        for channel in self._channels if final else ():
            channel.close_places(self._frame_id)

    def _log(self, bunches: Iterable[rows.Row]) -> None:
        """A batch reaches the disk whole or not at all, so fixes go in with the frames that they placed."""
        positions = self._positions
        batch = [*positions.take_new(), *self._batch, *self.events.take(), *bunches]
        self._batch.clear()
        state: tuple[rows.Row, ...] = (
            updates.SurveyState(
                positions.kind, positions.max_gap_s, self.unfamiliar, self.block, self._placed_id
            ),
            *(updates.CameraState(each.dropped, each.id) for each in self._channels),
        )
        batch += [row for row in state if row not in self._state]
        self._state = state
        if time.monotonic() >= self._unfinished_due_s:
            self._unfinished_due_s = time.monotonic() + _UNFINISHED_INTERVAL_S
            in_view = [found for each in self._channels for found in each.in_view()]
            unfinished = updates.Unfinished([*self._measurer.unfinished(), *map(unfinished_row, in_view)])
            if unfinished != self._unfinished:
                self._unfinished = unfinished
                batch.append(unfinished)
        if batch:
            self._writer.add(batch)

    def _weigh_familiarity(self, frame: LoggedFrame) -> None:
        if frame.row.unreliable is not None:
            weight = 1 if frame.motion.parked else 1 + (frame.row.skipped or 0)
            self._judged += weight
            self._unfamiliar += weight * frame.row.unreliable
        if self._judged >= _FRAMES_BEFORE_ADVICE:
            self._advise_teaching()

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
        for channel in self._channels if room != "plenty" else ():
            channel.sampler = None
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
        return sum(each.dropped for each in self._channels)

    @property
    def unfamiliar(self) -> bool | None:
        return self._unfamiliar >= UNFAMILIAR_SHARE * self._judged if self._judged else None

    @property
    def motions(self) -> list[Motion]:
        return [channel.estimator.motion for channel in self._channels]

    def speed(self, camera: int) -> Speed | None:
        return self._channels[camera].estimator.speed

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
