"""One survey: from each frame's detections to rows in the log."""

import json
import logging
import platform
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import msgspec

from edge.bundles import Bundle
from edge.cameras import Camera
from edge.capture.channel import Channel, Shot
from edge.capture.config import RunConfig
from edge.capture.feed import Turn
from edge.capture.health import Room
from edge.capture.keeper import FrameKeeper
from edge.capture.pace import Pace
from edge.capture.progress import View
from edge.capture.recovery import use_hindsight
from edge.capture.tally import Tally, unfinished_row
from edge.compactness import Gauge, lens_advice
from edge.survey import SurveyWriter, new_survey_id, rows
from edge.vision import TEACH_ADVICE
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions

log = logging.getLogger(__name__)

_FRAMES_BEFORE_ADVICE = 50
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


class Recorder:
    """Rows gather in a batch, which `flush` hands to the log."""

    def __init__(self, rig: Rig, block: str | None, early_fixes: Sequence[Pose]) -> None:
        self.block, self.frames = block and rows.storable(block), 0
        self.pose: Pose | None = None  # of the newest frame that is placed
        self.channels = [
            Channel(number, camera, config, rig.positions)
            for number, (camera, config) in enumerate(zip(rig.cameras, rig.config.cameras, strict=True), 1)
        ]
        self._positions, self._keep_every_m = rig.positions, rig.config.keep_every_m
        from_files = all(camera.total and not camera.paced for camera in rig.cameras)
        self._tally = Tally(rig.gauge, rig.pool, in_bursts=from_files and rig.pool is None)
        self._unplaced: deque[tuple[Channel, Shot]] = deque()
        self._placed_id = self._judged = self._unfamiliar = 0
        self._placed_ns = -(2**63)
        self._gps_lost_ns: int | None = None
        self._advised = False
        self._paces: dict[int, Pace] = {}
        self._keep_at_m: dict[int, float] = {}
        self._batch: list[rows.Row] = [*early_fixes]
        self._state: tuple[rows.Row, ...] = ()
        self._unfinished, self._unfinished_due_s = rows.Unfinished([]), 0.0
        cameras = [
            rows.CameraRow(
                each.id, rows.storable(each.camera.description), msgspec.json.encode(each.mount).decode()
            )
            for each in self.channels
        ]
        self._writer = SurveyWriter(Path(rig.config.out), _survey_row(rig, self.block), cameras)
        self.path = self._writer.path
        self._keeper = FrameKeeper(self.path, rig.cameras[0].live)

    @property
    def bunches(self) -> int:
        return self._tally.count

    @property
    def dropped(self) -> int:
        return sum(channel.dropped for channel in self.channels)

    @property
    def unreliable(self) -> bool | None:
        return 2 * self._unfamiliar >= self._judged if self._judged else None

    @property
    def lacks_position(self) -> bool:
        return self.pose is None and self._placed_id > 0

    def notice(self, turn: Turn | None) -> None:
        """First in every turn of the loop. Raises once the disk has failed."""
        self._writer.check()
        for number, channel in enumerate(self.channels):
            frame = turn.frame if turn and turn.camera == number else None
            self._batch += channel.camera_events(frame, self.frames or None)

    def note_pace(self, channel: Channel, pace: Pace, time_ns: int) -> None:
        if pace != self._paces.get(channel.id, "full"):
            self._paces[channel.id] = pace
            self._batch.append(rows.EventRow(self.frames or None, "pace", pace, channel.id, time_ns))

    def fit_into(self, room: Room) -> None:
        """What is dropped stays dropped for the rest of this survey."""
        if self._keep_every_m and (room != "plenty" or self._keeper.fault):
            self._keep_every_m = None
            self._drop("frames", self._keeper.fault)
        if self._tally.keeps_thumbnails and room in ("no_thumbnails", "full"):
            self._tally.keeps_thumbnails = False
            self._drop("thumbnails", None)

    def add_frame(self, channel: Channel, view: View) -> None:
        self.frames += 1
        pose = self._positions.pose_at(view.frame.time_ns + channel.placer.lag_ns) or self._positions.latest()
        shot, detections, found = channel.track(self.frames, view, pose)
        self._unplaced.append((channel, shot))
        self._place_settled()
        self._batch += [shot.row._replace(kept=self._keep(channel, view)), *detections]
        self._tally.add(found, channel.placer)
        if shot.row.unreliable is not None:
            self._judged += 1
            self._unfamiliar += shot.row.unreliable
        if self._judged >= _FRAMES_BEFORE_ADVICE:
            self._advise()

    def flush(self) -> None:
        """Last in every turn. The fixes go in with the frames that they placed."""
        self._place_settled()
        batch, self._batch = [*self._positions.take_new(), *self._batch, *self._tally.finished()], []
        positions = self._positions
        state: tuple[rows.Row, ...] = (
            rows.SurveyState(
                positions.kind, positions.max_gap_s, self.unreliable, self.block, self._placed_id
            ),
            *(rows.CameraState(channel.dropped, channel.id) for channel in self.channels),
        )
        batch += [row for row in state if row not in self._state]
        self._state = state
        if time.monotonic() >= self._unfinished_due_s:
            self._unfinished_due_s = time.monotonic() + _UNFINISHED_INTERVAL_S
            in_view = [unfinished_row(*found) for channel in self.channels for found in channel.in_view()]
            if (unfinished := rows.Unfinished(self._tally.unfinished() + in_view)) != self._unfinished:
                self._unfinished = unfinished
                batch.append(unfinished)
        if batch:
            self._writer.add(batch)

    def close(self, ending: str, fault: str | None = None) -> None:
        try:
            for channel in self.channels:
                self._tally.add(channel.in_view(), channel.placer)
                self._batch += channel.camera_events(None, self.frames or None)
            while self._unplaced:
                channel, shot = self._unplaced[0]
                self._positions.wait_until_settled(shot.row.time_ns + channel.placer.lag_ns)
                self._place_next()
            self._batch += self._tally.finished(wait=True)
            for channel in self.channels:
                self._batch += channel.close(self.frames)
            if fault is not None:
                kind = "disk_full" if ending == "disk_full" else "failure"
                self._batch.append(rows.EventRow(self.frames or None, kind, rows.storable(fault)))
            self.flush()
        finally:
            self._keeper.close()
            self._writer.close(ending, use_hindsight)
        self._advise()
        mount = self.channels[0].mount
        if advice := lens_advice(self._tally.clarity, mount.distance_m, mount.hfov_deg):
            log.warning(advice)
        for warning in (warning for channel in self.channels for warning in channel.warnings()):
            log.warning(warning)

    def _place_settled(self) -> None:
        while self._unplaced:
            channel, shot = self._unplaced[0]
            if not self._positions.settled(shot.row.time_ns + channel.placer.lag_ns):
                return
            self._place_next()

    def _place_next(self) -> None:
        channel, shot = self._unplaced.popleft()
        self._batch += channel.place(shot)
        if shot.row.time_ns >= self._placed_ns:  # one camera's frames may come a little after the other's
            self._note_fix(shot.viewpoint.pose if shot.viewpoint else None, shot.row.time_ns)
        self._placed_id = shot.row.id

    def _note_fix(self, pose: Pose | None, time_ns: int) -> None:
        if pose is None and self.pose is not None:
            if self._positions.just_ended(time_ns):
                return
            self._gps_lost_ns, cause = time_ns, rows.storable(self._positions.problem or "no fix")
            self._batch.append(rows.EventRow(self._placed_id, "gps_lost", cause, None, time_ns))
        elif pose is not None and self._gps_lost_ns is not None:
            gap_s, self._gps_lost_ns = (time_ns - self._gps_lost_ns) / 1e9, None
            self._batch.append(rows.EventRow(self._placed_id, "gps_back", "", None, time_ns, gap_s))
        self.pose, self._placed_ns = pose, time_ns

    def _keep(self, channel: Channel, view: View) -> str | None:
        driven_m, due_m = channel.travel.driven_m, self._keep_at_m.get(channel.id, 0.0)
        if not self._keep_every_m or view.blind or driven_m < due_m:
            return None
        utc_ns = channel.locator.utc_ns(view.frame.time_ns, view.frame.utc_ns)
        if name := self._keeper.keep(view.frame.image, channel.id, self.frames, utc_ns):
            # Counted from when it was due, so that rounding up to whole frames does not stretch the spacing.
            self._keep_at_m[channel.id] = max(due_m, driven_m - self._keep_every_m / 2) + self._keep_every_m
        return name

    def _drop(self, pictures: str, fault: OSError | None) -> None:
        cause = f"They cannot be written ({fault.strerror})" if fault else "The disk is nearly full"
        log.warning(
            "No more %s are kept. %s. Sync or copy the surveys, and free some space.", pictures, cause
        )
        self._batch.append(rows.EventRow(self.frames or None, "pictures_dropped", pictures))

    def _advise(self) -> None:
        if self.unreliable and not self._advised:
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
        config=json.dumps(msgspec.to_builtins(rig.config)),
        model=rows.storable(rig.bundle.name),
        model_checksums=json.dumps(rig.gauge.bundle.checksums | rig.bundle.checksums),
        position_source=rig.positions.kind,
        max_gap_s=rig.positions.max_gap_s,
        compactness_calibrated=rig.gauge.calibrated,
        model_terms="\n".join(terms),
    )
