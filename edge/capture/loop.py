"""The one way through: frame and time, detections, tracks, measured and placed bunches, log."""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from threadpoolctl import threadpool_limits

from edge.cameras import Camera, Frame
from edge.capture.config import RunConfig
from edge.capture.control import Control
from edge.capture.feed import Turn, examine, turns
from edge.capture.monitor import Monitor
from edge.capture.pace import Pacer
from edge.capture.progress import Progress, State, View
from edge.capture.recorder import Recorder, Rig
from edge.capture.recovery import recover_all
from edge.compactness import Gauge
from edge.survey import SUFFIX, DiskError, SurveySummary, summarise
from edge.vision import Detector
from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions
from firmware_bridge.waiting import wait_until

log = logging.getLogger(__name__)

MAX_LIVE_LAG_S = 2.0
DISK_RETRY_S = 10.0
_FIXES_BEFORE_START = 200  # the first frames lie between these and later ones
_LIVE_SWITCH_S = 0.0005  # the loop asks for the interpreter dozens of times a frame, and usually waits 5 ms


@dataclass
class Capture:
    """With a `control`, a live rig outlasts a full or failed disk. Without one, that is an error."""

    config: RunConfig
    camera: Camera
    positions: Positions
    detector: Detector
    stop: threading.Event = field(default_factory=threading.Event)
    watch: Callable[[Progress], object] | None = None
    simulated: bool = False
    control: Control | None = None
    second_camera: Camera | None = None
    cores: int = 1

    @property
    def cameras(self) -> list[Camera]:
        return [self.camera, self.second_camera] if self.second_camera else [self.camera]

    def surveys(self) -> Iterator[SurveySummary]:
        """Each survey as it is closed: one, or one for each flight or each start by `control`."""
        if self.positions.live and abs(self.config.gps_lag_s or 0) > MAX_LIVE_LAG_S:
            raise RowscoutError(
                f"gps_lag_s is in seconds, and at most {MAX_LIVE_LAG_S:g} for a live receiver."
            )
        earlier = sorted(Path(self.config.out).glob(f"[0-9]*{SUFFIX}"))
        gauge, live = Gauge(self.detector.bundle), self.camera.live
        with ExitStack() as stack:
            stack.enter_context(
                threadpool_limits(1, "blas")
            )  # idle BLAS threads spin, and triple the CPU time
            ended = threading.Event()
            chores = stack.enter_context(ThreadPoolExecutor(2, "chores"))
            stack.callback(ended.set)
            chores.submit(self._pass_stop_on, ended)
            recovery = chores.submit(recover_all, earlier)
            pool = None
            if live or self.cores > 1:
                pool = stack.enter_context(ThreadPoolExecutor(1 if live else self.cores, "work"))
            if live:
                stack.callback(sys.setswitchinterval, sys.getswitchinterval())
                sys.setswitchinterval(_LIVE_SWITCH_S)
            rig = Rig(
                self.config, self.cameras, self.positions, self.detector.bundle, gauge, pool, self.simulated
            )
            yield from _Loop(self, rig).run(turns(self.cameras, self.detector, pool, self.cores))
            recovery.result()

    def _pass_stop_on(self, ended: threading.Event) -> None:
        """The loop looks at `stop` between frames, which is no use while a recording gives none."""
        while not wait_until(lambda: ended.is_set() or self.stop.is_set(), 60):
            pass
        if self.stop.is_set():
            for camera in self.cameras:
                camera.stop()


class _Loop:
    def __init__(self, capture: Capture, rig: Rig) -> None:
        self._capture, self._rig, self._positions = capture, rig, rig.positions
        self._control = capture.control or Control(block=rig.config.block)
        self._outlasts_disk = capture.control is not None and capture.camera.live
        self._monitor = Monitor(rig.config)
        self._pacers = [Pacer(len(rig.cameras)) for _ in rig.cameras]
        self._recorder: Recorder | None = None
        self._early_fixes: deque[Pose] = deque(maxlen=_FIXES_BEFORE_START)
        self._newest: list[Frame | None] = [None] * len(rig.cameras)
        self._views: list[View | None] = [None] * len(rig.cameras)
        self._beats = self._stops = 0
        self._disk_fault: str | None = None
        self._disk_retry_s = 0.0

    def run(self, feed: Iterator[Turn | None]) -> Iterator[SurveySummary]:
        stop = self._capture.stop
        if not self._outlasts_disk:
            self._monitor.check_room_to_start()  # before the drive, not after it
        try:
            for turn in feed:
                if stop.is_set():
                    break
                try:
                    yield from self._turn(turn)
                except DiskError as error:
                    if not self._outlasts_disk:
                        raise
                    yield from self._outlast(error)
                self._tell()
                if stop.is_set():
                    break
        except KeyboardInterrupt:
            self._close("stopped")
            raise
        except RowscoutError as error:
            if (recorder := self._recorder) is None:
                raise
            self._positions.report(recorder.bunches, "survey failed")
            self._close("failed", str(error))
            raise RowscoutError(f"{error}\nThe survey up to here is in {recorder.path}.") from error
        else:
            yield from self._close("stopped" if stop.is_set() else "finished")
        finally:
            self._close("failed")
        if not self._beats and not stop.is_set():
            description = self._capture.camera.description
            raise RowscoutError(f"No frame could be read from {description}, so there is no survey.")

    def _turn(self, turn: Turn | None) -> Iterator[SurveySummary]:
        if turn is not None:
            self._beats += 1
            self._newest[turn.camera] = turn.frame
        self._monitor.update()
        yield from self._end_if_due()
        if self._recorder is None and turn is not None and self._should_start():
            self._start()
        if (recorder := self._recorder) is None:
            self._early_fixes += self._positions.take_new()
            if turn is not None:
                self._idle(turn)
            return
        recorder.notice(turn)
        recorder.fit_into(self._monitor.room)
        if turn is not None:
            self._survey(recorder, turn)
        recorder.flush()

    def _survey(self, recorder: Recorder, turn: Turn) -> None:
        number, frame, view = turn
        channel, pacer, start_s = recorder.channels[number], self._pacers[number], time.monotonic()
        if channel.camera.live:
            pace = pacer.pace(channel.travel.parked, self._monitor.hot)
            recorder.note_pace(channel, pace, frame.time_ns)
            if not pacer.wants(frame, pace, channel.travel.views_per_s):
                channel.skip()
                return
        self._views[number] = view = view or examine(self._capture.detector, frame)
        recorder.add_frame(channel, view)
        if channel.camera.live:
            pacer.examined(frame, time.monotonic() - start_s)

    def _idle(self, turn: Turn) -> None:
        """A few frames are still examined, for whoever is aiming the camera."""
        number, frame, view = turn
        if self._pacers[number].wants(frame, "parked", None):
            start_s = time.monotonic()
            self._views[number] = view or examine(self._capture.detector, frame)
            self._pacers[number].examined(frame, time.monotonic() - start_s)

    def _should_start(self) -> bool:
        return self._control.surveying and self._is_armed() and time.monotonic() >= self._disk_retry_s

    def _start(self) -> None:
        self._stops = self._control.stops
        self._monitor.check_room_to_start()
        self._recorder = Recorder(self._rig, self._control.block, self._early_fixes)
        self._early_fixes.clear()
        self._disk_fault = None
        log.info("Logging to %s", self._recorder.path)

    def _end_if_due(self) -> Iterator[SurveySummary]:
        if (recorder := self._recorder) is None:
            return
        block = self._control.block
        recorder.block = recorder.block or block
        if self._monitor.room == "full":
            yield from self._close("disk_full", self._monitor.full_message())
            raise DiskError(f"{self._monitor.full_message()} The survey up to here is in {recorder.path}.")
        if self._control.stops != self._stops or (block or None) != (recorder.block or None):
            yield from self._close("stopped")
        elif self._rig.config.follow_arming and self._positions.armed is False:
            yield from self._close("disarmed")

    def _close(self, ending: str, fault: str | None = None) -> list[SurveySummary]:
        recorder, self._recorder = self._recorder, None
        if recorder is None:
            return []
        problems = self._problems(recorder)
        recorder.close(ending, fault)
        if fault is None:
            self._positions.report(recorder.bunches, next(iter(problems), None))
        return [summarise(recorder.path)] if ending != "failed" else []

    def _outlast(self, error: DiskError) -> Iterator[SurveySummary]:
        if self._disk_fault is None:
            log.error("%s Rowscout keeps trying.", error)
        self._disk_fault = "disk full" if self._monitor.room in ("no_thumbnails", "full") else "disk failed"
        self._disk_retry_s = time.monotonic() + DISK_RETRY_S
        with suppress(DiskError):  # the next start recovers it
            yield from self._close("failed", str(error))

    def _is_armed(self) -> bool:
        if not self._rig.config.follow_arming:
            return True
        if not self._positions.live or self._positions.kind not in ("unknown", "mavlink"):
            raise RowscoutError(
                "follow_arming needs a live MAVLink link as --gps, or no survey would ever start. "
                "Give the autopilot's port, or remove follow_arming."
            )
        return bool(self._positions.armed)

    def _problems(self, recorder: Recorder | None) -> list[str]:
        cameras = self._rig.cameras
        names = ["camera"] if len(cameras) == 1 else ["camera 1", "camera 2"]
        problems = [self._disk_fault] if self._disk_fault else []
        problems += [
            f"no frames from {name}" for name, each in zip(names, cameras, strict=True) if each.fault
        ]
        if recorder is not None:
            blinds = zip(names, (channel.blind for channel in recorder.channels), strict=True)
            problems += [f"{name} {blind.replace('_', ' ')}" for name, blind in blinds if blind]
        holds = {
            "no position": recorder and recorder.lacks_position and not self._positions.latest(),
            "unfamiliar scene": recorder and recorder.unreliable,
            "disk nearly full": not self._disk_fault and self._monitor.room == "no_thumbnails",
            "hot": self._monitor.hot,
        }
        return problems + [problem for problem, so in holds.items() if so]

    def _state(self) -> State:
        if self._recorder is not None:
            return "parked" if all(each.travel.parked for each in self._recorder.channels) else "surveying"
        unarmed = self._control.surveying and self._rig.config.follow_arming and not self._positions.armed
        return "unarmed" if unarmed else "stopped"

    def _tell(self) -> None:
        recorder, state = self._recorder, self._state()
        problems = self._problems(recorder)
        waiting = {"unarmed": "waiting to be armed", "stopped": "stopped"}.get(state)
        self._positions.report(recorder.bunches if recorder else 0, problems[0] if problems else waiting)
        if self._capture.watch is None:
            return
        totals = [camera.total for camera in self._rig.cameras]
        self._capture.watch(
            Progress(
                total_frames=None if None in totals else sum(filter(None, totals)),
                recording=recorder is not None,
                frames=recorder.frames if recorder else 0,
                bunches=recorder.bunches if recorder else 0,
                dropped_frames=recorder.dropped if recorder else 0,
                pose=recorder.pose if recorder and not self._positions.live else self._positions.latest(),
                unreliable=bool(recorder and recorder.unreliable),
                state=state,
                block=self._control.block,
                path=recorder.path if recorder else None,
                beats=self._beats,
                newest=tuple(self._newest),
                views=tuple(self._views),
                health=self._monitor.health,
                problems=tuple(problems),
            )
        )
