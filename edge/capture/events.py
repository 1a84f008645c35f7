"""What befalls a survey on its way: lost cameras and fixes, blind spells, missed ground, changes of pace."""

import logging
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from edge.cameras import Camera
from edge.capture.feed import Arrival
from edge.capture.pace import Pace
from edge.placing import Missed
from edge.survey import BLIND_ADVICE, rows
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions

log = logging.getLogger(__name__)

_BLIND_RUN = 5  # fewer frames than this are a leaf or a jolt, and worth no warning


@dataclass
class _CameraHistory:
    camera: Camera
    time_ns: int | None = None  # of the newest frame, examined or not
    is_lost: bool = False
    skipped_files: int = 0
    pace: Pace = "full"
    blind_run: deque[str] = field(default_factory=lambda: deque(maxlen=_BLIND_RUN))
    warned_of: set[str] = field(default_factory=set)

    @property
    def blind(self) -> str | None:
        return Counter(self.blind_run).most_common(1)[0][0] if len(self.blind_run) == _BLIND_RUN else None


class EventLog:
    """Turns each change into a row of the `events` table."""

    def __init__(self, cameras: Sequence[Camera], positions: Positions) -> None:
        self.pose: Pose | None = None  # of the newest frame that is placed
        self._cameras, self._positions = [_CameraHistory(camera) for camera in cameras], positions
        self._rows: list[rows.EventRow] = []
        self._frame_id: int | None = None
        self._placed_ns: int | None = None
        self._fix_lost_ns: int | None = None
        self._wild_fixes = positions.dropped if positions.live else 0  # a live link outlasts its surveys
        for camera_id, camera in enumerate(cameras, 1):
            if camera.local_start_ns is not None:
                self._add(None, "local_start", "", camera_id, camera.local_start_ns)

    @property
    def blinds(self) -> list[str | None]:
        """Why each camera has seen nothing for some frames."""
        return [each.blind for each in self._cameras]

    @property
    def lacks_position(self) -> bool:
        return self.pose is None and self._placed_ns is not None

    def take(self) -> list[rows.EventRow]:
        taken, self._rows = self._rows, []
        return taken

    def note_cameras(self, arrival: Arrival | None) -> None:
        """Call it with every frame, examined or not, and with None in between."""
        for camera_id, history in enumerate(self._cameras, 1):
            camera = history.camera
            frame = arrival.frame if arrival and arrival.camera + 1 == camera_id else None
            is_back = frame is not None and frame.after_loss
            if (camera.fault or is_back) and not history.is_lost:
                self._add(self._frame_id, "camera_lost", camera.fault or "", camera_id, history.time_ns)
                history.is_lost = True
            if frame is not None:
                if is_back:
                    gap_s = None if history.time_ns is None else (frame.time_ns - history.time_ns) / 1e9
                    self._add(self._frame_id, "camera_back", "", camera_id, frame.time_ns, gap_s)
                    history.is_lost = False
                history.time_ns = frame.time_ns
            for name in camera.skipped[history.skipped_files :]:
                self._add(None, "skipped_file", name, camera_id)
                history.skipped_files += 1

    def note_pace(self, arrival: Arrival, pace: Pace) -> None:
        history = self._cameras[arrival.camera]
        if pace != history.pace:
            history.pace = pace
            self._add(self._frame_id, "pace", pace, arrival.camera + 1, arrival.frame.time_ns)

    def note_frame(self, frame: rows.FrameRow) -> None:
        self._frame_id, history = frame.id, self._cameras[frame.camera_id - 1]
        if frame.blind is None:
            history.blind_run.clear()
            return
        history.blind_run.append(frame.blind)
        if (lasting := history.blind) and lasting not in history.warned_of:
            history.warned_of.add(lasting)
            log.warning(
                "Frames from %s are %s, and do not count as surveyed. %s%s",
                history.camera.description,
                lasting.replace("_", " "),
                BLIND_ADVICE[lasting],
                " Ignore this if it was on a headland at night." if lasting == "dark" else "",
            )

    def note_fix(self, frame_id: int, time_ns: int, pose: Pose | None) -> None:
        if self._placed_ns is not None and time_ns < self._placed_ns:
            return  # one camera's frames may come a little after the other's
        if pose is None and self.pose is not None:
            if self._positions.just_ended(time_ns):
                return
            self._fix_lost_ns = time_ns
            self._add(frame_id, "gps_lost", self._positions.problem or "no fix", None, time_ns)
        elif pose is not None and self._fix_lost_ns is not None:
            gap_s, self._fix_lost_ns = (time_ns - self._fix_lost_ns) / 1e9, None
            self._add(frame_id, "gps_back", "", None, time_ns, gap_s)
        self.pose, self._placed_ns = pose, time_ns

    def note_missed(self, frame_id: int, camera_id: int, missed: Missed | None, lag_ns: int) -> None:
        if missed is not None:
            cause, start_ns, duration_s, distance_m = missed
            self._add(frame_id, "ground_missed", cause, camera_id, start_ns - lag_ns, duration_s, distance_m)

    def note_dropped(self, pictures: str, fault: OSError | None) -> None:
        cause = f"They cannot be written ({fault.strerror})" if fault else "The disk is nearly full"
        log.warning(
            "No more %s are kept. %s. Sync or copy the surveys, and free some space.", pictures, cause
        )
        self._add(self._frame_id, "pictures_dropped", pictures)

    def note_ending(self, ending: str, fault: str | None) -> None:
        self.note_cameras(None)
        if (wild := self._positions.dropped - self._wild_fixes) > 0:
            self._add(None, "wild_fixes", str(wild))
        if fault is not None:
            self._add(self._frame_id, "disk_full" if ending == "disk_full" else "failure", fault)

    def _add(self, frame_id: int | None, kind: str, detail: str, *columns: Any) -> None:
        self._rows.append(rows.EventRow(frame_id, kind, rows.storable(detail), *columns))
