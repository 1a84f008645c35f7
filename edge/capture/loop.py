"""The capture loop: takes each frame as it comes, and opens and closes the surveys that frames go into."""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from threadpoolctl import threadpool_limits

from edge.cameras import Camera, Frame
from edge.capture.config import RunConfig
from edge.capture.feed import Arrival, Examined, arrivals
from edge.capture.health import Monitor
from edge.capture.pace import Pacer
from edge.capture.pipeline import Pipeline, Rig
from edge.capture.progress import Control, Progress, State, block_name
from edge.capture.recovery import recover_all
from edge.compactness import Gauge
from edge.survey import DOUBTS, SUFFIX, DiskError, SurveySummary, summarise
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

    def surveys(self) -> Iterator[SurveySummary]:
        """Each survey as it is closed: one, or one for each flight or each start by `control`."""
        if self.positions.live and abs(self.config.mount.gps_lag_s or 0) > MAX_LIVE_LAG_S:
            raise RowscoutError(
                f"gps_lag_s is in seconds, and at most {MAX_LIVE_LAG_S:g} for a live receiver."
            )
        cameras = self._cameras = [self.camera, self.second_camera] if self.second_camera else [self.camera]
        self._orders = self.control or Control(block=self.config.block)
        self._monitor = Monitor(self.config)
        self._pacers = [Pacer(self.detector, len(cameras)) for _ in cameras]
        self._survey: Pipeline | None = None
        self._early_fixes: deque[Pose] = deque(maxlen=_FIXES_BEFORE_START)
        self._newest: list[Frame | None] = [None] * len(cameras)
        self._examined: list[Examined | None] = [None] * len(cameras)
        self._arrived_s = [time.monotonic()] * len(cameras)
        self._beats = self._stops = 0
        self._disk_fault: str | None = None
        self._disk_retry_s = 0.0
        bundle = self.detector.bundle
        gauge = Gauge(bundle)
        with self._threads() as pool:
            self._rig = Rig(self.config, cameras, self.positions, bundle, gauge, pool, self.simulated)
            yield from self._run(arrivals(cameras, self.detector, pool, self.cores))

    def _run(self, feed: Iterator[Arrival | None]) -> Iterator[SurveySummary]:
        outlasts_disk = self.control is not None and self.camera.live
        if not outlasts_disk:
            self._monitor.check_room_to_start()  # before the drive, not after it
        try:
            for arrival in feed:
                if self.stop.is_set():
                    break
                try:
                    yield from self._take(arrival)
                except DiskError as error:
                    if not outlasts_disk:
                        raise
                    yield from self._outlast(error)
                self._report()
                if self.stop.is_set():
                    break
        except KeyboardInterrupt:
            self._close("stopped")
            raise
        except RowscoutError as error:
            if (survey := self._survey) is None:
                raise
            self.positions.report(survey.bunches, "survey failed")
            self._close("failed", str(error))
            raise RowscoutError(f"{error}\nThe survey up to here is in {survey.path}.") from error
        else:
            yield from self._close("stopped" if self.stop.is_set() else "finished")
        finally:
            self._close("failed")
        if not self._beats and not self.stop.is_set():
            raise RowscoutError(
                f"No frame could be read from {self.camera.description}, so there is no survey."
            )

    def _take(self, arrival: Arrival | None) -> Iterator[SurveySummary]:
        if arrival is not None:
            self._beats += 1
            self._newest[arrival.camera], self._arrived_s[arrival.camera] = arrival.frame, time.monotonic()
        for number, camera in enumerate(self._cameras):
            if camera.fault:
                self._newest[number] = self._examined[number] = None
        if not self._orders.surveying:  # nothing tries the disk again, so only the monitor can tell
            self._disk_fault = None
        self._monitor.update()
        yield from self._end_if_due()
        if self._survey is None and arrival is not None and self._should_start():
            self._start()
        if (survey := self._survey) is None:
            self._early_fixes += self.positions.take_new()
            self._examine(arrival)  # a few frames still, for whoever is aiming the camera
        else:
            survey.fit_into(self._monitor.room)
            survey.events.note_cameras(arrival)
            survey.advance(self._examine(arrival))

    def _examine(self, arrival: Arrival | None) -> Examined | None:
        if arrival is None:
            return None
        number, survey = arrival.camera, self._survey
        pacer = self._pacers[number]
        if survey is None:
            examined = pacer.examine_if_due(arrival, "parked", None)
        elif self._cameras[number].live:
            motion = survey.motions[number]
            pace = pacer.pace(motion.parked, self._monitor.hot)
            survey.events.note_pace(arrival, pace)
            examined = pacer.examine_if_due(arrival, pace, motion.views_per_s)
        else:
            examined = pacer.examine_if_due(arrival, "full", None)
        self._examined[number] = examined or self._examined[number]
        return examined

    def _should_start(self) -> bool:
        return self._orders.surveying and self._is_armed() and time.monotonic() >= self._disk_retry_s

    def _is_armed(self) -> bool:
        if not self.config.follow_arming:
            return True
        if not self.positions.live or self.positions.kind not in ("unknown", "mavlink"):
            raise RowscoutError(
                "follow_arming needs a live MAVLink link as --gps, or no survey would ever start. "
                "Give the autopilot's port, or remove follow_arming."
            )
        return bool(self.positions.armed)

    def _start(self) -> None:
        self._stops = self._orders.stops
        self._monitor.check_room_to_start()
        self._survey = Pipeline(self._rig, self._orders.names[self._stops], self._early_fixes)
        self._early_fixes.clear()
        self._disk_fault = None
        for pacer in self._pacers:
            pacer.begin_survey()
        log.info("Logging to %s", self._survey.path)

    def _end_if_due(self) -> Iterator[SurveySummary]:
        if (survey := self._survey) is None:
            return
        is_stopped = self._orders.stops != self._stops or not self._orders.surveying
        survey.block = block_name(self._orders.names[self._stops])
        if self._monitor.room == "full":
            yield from self._close("disk_full", self._monitor.full_message())
            raise DiskError(f"{self._monitor.full_message()} The survey up to here is in {survey.path}.")
        if is_stopped:
            yield from self._close("stopped")
        elif self.config.follow_arming and self.positions.armed is False:
            yield from self._close("disarmed")

    def _close(self, ending: str, fault: str | None = None) -> list[SurveySummary]:
        survey, self._survey = self._survey, None
        if survey is None:
            return []
        problems = self._problems(survey)
        survey.close(ending, fault)
        if fault is None:
            self.positions.report(survey.bunches, next(iter(problems), None))
        return [summarise(survey.path)] if ending != "failed" else []

    def _outlast(self, error: DiskError) -> Iterator[SurveySummary]:
        if self._disk_fault is None:
            log.error("%s Rowscout keeps trying.", error)
        self._disk_fault = "disk full" if self._monitor.room in ("no_thumbnails", "full") else "disk failed"
        self._disk_retry_s = time.monotonic() + DISK_RETRY_S
        with suppress(DiskError):  # the next start recovers it
            yield from self._close("failed", str(error))

    def _problems(self, survey: Pipeline | None) -> list[str]:
        """Between surveys too, so that a fault shows before the drive."""
        names = ["camera"] if len(self._cameras) == 1 else ["camera 1", "camera 2"]
        monitor, positions, cramped = self._monitor, self.positions, self._monitor.room == "no_thumbnails"
        disk = self._disk_fault
        if survey is None and disk is None:
            disk = (
                "disk full"
                if cramped or monitor.room == "full"
                else "disk failed"
                if monitor.failed
                else None
            )
        problems = [disk] if disk else []
        blinds = survey.events.blinds if survey else [view and view.blind for view in self._examined]
        cameras = list(zip(names, self._cameras, blinds, strict=True))
        problems += [f"no frames from {name}" for name, camera, _ in cameras if camera.fault]
        problems += [
            f"{name} {blind.replace('_', ' ')}"
            for name, camera, blind in cameras
            if blind and not camera.fault
        ]
        if survey and survey.doubt and not all(camera.fault for camera in self._cameras):
            problems.append(DOUBTS[survey.doubt].cause)
        unplaced = not positions.latest() if positions.live else survey and survey.events.lacks_position
        holds = {
            "receiver lost": positions.problem,
            "no position": unplaced and not positions.problem,
            "unfamiliar scene": survey and survey.unfamiliar,
            "disk nearly full": not disk and cramped,
            "hot": monitor.hot,
        }
        return problems + [problem for problem, so in holds.items() if so]

    def _state(self) -> State:
        if self._survey is not None:
            return "parked" if all(motion.parked for motion in self._survey.motions) else "surveying"
        unarmed = self._orders.surveying and self.config.follow_arming and not self.positions.armed
        return "unarmed" if unarmed else "stopped"

    def _report(self) -> None:
        survey, state = self._survey, self._state()
        problems = self._problems(survey)
        waiting = {"unarmed": "waiting to be armed", "stopped": "stopped"}.get(state)
        self.positions.report(survey.bunches if survey else 0, problems[0] if problems else waiting)
        if self.watch is None:
            return
        totals = [camera.total for camera in self._cameras]
        self.watch(
            Progress(
                total_frames=None if None in totals else sum(filter(None, totals)),
                recording=survey is not None,
                frames=survey.frames if survey else 0,
                bunches=survey.bunches if survey else 0,
                dropped_frames=survey.dropped if survey else 0,
                pose=survey.events.pose if survey and not self.positions.live else self.positions.latest(),
                unreliable=bool(survey and survey.unfamiliar),
                state=state,
                block=self._orders.block,
                path=survey.path if survey else None,
                beats=self._beats,
                newest=tuple(self._newest),
                arrived_s=tuple(self._arrived_s),
                views=tuple(self._examined),
                health=self._monitor.health,
                problems=tuple(problems),
                doubt=survey.doubt if survey else None,
                motions=tuple(survey.motions) if survey else (),
                clarity=survey.clarity if survey else (),
                examining_s=max(pacer.spent_s for pacer in self._pacers),
                stops=self._stops,
            )
        )

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor | None]:
        """The pool for work off the frames' path. Beside it, surveys that were cut short are recovered."""
        earlier = sorted(Path(self.config.out).glob(f"[0-9]*{SUFFIX}"))
        live, ended = self.camera.live, threading.Event()
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1, "blas"))  # idle ones spin, and triple the CPU time
            chores = stack.enter_context(ThreadPoolExecutor(2, "chores"))
            stack.callback(ended.set)
            chores.submit(self._pass_stop_on, ended)
            recovery = chores.submit(recover_all, earlier)
            if live:
                stack.callback(sys.setswitchinterval, sys.getswitchinterval())
                sys.setswitchinterval(_LIVE_SWITCH_S)
            workers = 1 if live else self.cores
            yield stack.enter_context(ThreadPoolExecutor(workers, "work")) if live or workers > 1 else None
            recovery.result()

    def _pass_stop_on(self, ended: threading.Event) -> None:
        """The loop looks at `stop` between frames, which is no use while a recording gives none."""
        while not wait_until(lambda: ended.is_set() or self.stop.is_set(), 60):
            pass
        if self.stop.is_set():
            for camera in self._cameras:
                camera.stop()
