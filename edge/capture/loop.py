"""The capture loop: takes each frame as it comes, and opens and closes the surveys that frames go into."""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from edge.cameras import Camera, LiveCamera
from edge.capture.config import RunConfig
from edge.capture.feed import Arrival, Examined, RecordedFeed, live_feed
from edge.capture.health import Monitor
from edge.capture.pace import Pacer
from edge.capture.pipeline import Pipeline
from edge.capture.progress import Control, Progress, block_name
from edge.capture.recovery import recover_all
from edge.capture.reporter import Reporter
from edge.capture.rig import Rig
from edge.capture.stride import LAG_FRAMES, Stride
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

    def surveys(self) -> Iterator[SurveySummary]:
        """Each survey as it is closed: one, or one for each flight or each start by `control`."""
        if self.positions.live and abs(self.config.mount.gps_lag_s or 0) > MAX_LIVE_LAG_S:
            raise RowscoutError(
                f"gps_lag_s is in seconds, and at most {MAX_LIVE_LAG_S:g} for a live receiver."
            )
        cameras = self._cameras = [self.camera, self.second_camera] if self.second_camera else [self.camera]
        self._orders = self.control or Control(block=self.config.block)
        self._monitor = Monitor(self.config)
        lag_frames = 0 if self.camera.live else LAG_FRAMES
        self._strides = [
            Stride(lag_frames, self.config.keep_every_m, self.config.every_frame) for _ in cameras
        ]
        self._pacers = [Pacer(self.detector, stride, len(cameras)) for stride in self._strides]
        self._survey: Pipeline | None = None
        self._early_fixes: deque[Pose] = deque(maxlen=_FIXES_BEFORE_START)
        self._stops = 0
        self._disk_retry_s = 0.0
        bundle = self.detector.bundle
        gauge = Gauge(bundle)
        with self._threads() as pool:
            self._rig = Rig(self.config, cameras, self.positions, bundle, gauge, pool, self.simulated)
            self._reporter = Reporter(self._rig, self._monitor, self._orders)
            if live := [camera for camera in cameras if isinstance(camera, LiveCamera)]:
                yield from self._run(live_feed(live))
            else:
                yield from self._run(RecordedFeed(cameras, self._strides, self.detector, pool, self.cores))

    def _run(self, feed: Iterable[Arrival | None]) -> Iterator[SurveySummary]:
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
                self._reporter.report(self._survey, self._stops, self.watch)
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
        if not self._reporter.beats and not self.stop.is_set():
            raise RowscoutError(
                f"No frame could be read from {self.camera.description}, so there is no survey."
            )

    def _take(self, arrival: Arrival | None) -> Iterator[SurveySummary]:
        self._reporter.note_arrival(arrival)
        if not self._orders.surveying:  # nothing tries the disk again, so only the monitor can tell
            self._reporter.disk_fault = None
        self._monitor.update()
        yield from self._end_if_due()
        if self._survey is None and arrival is not None and self._should_start():
            self._start()
        if (survey := self._survey) is None:
            self._early_fixes += self.positions.take_new()
            examined = self._examine(arrival)
        else:
            survey.fit_into(self._monitor.room)
            survey.events.note_cameras(arrival)
            survey.advance(examined := self._examine(arrival))
        if examined is not None:
            self._reporter.note_examined(examined)
            speed = survey.speed(examined.camera) if survey else None
            self._strides[examined.camera].note(examined.frame.index, speed)

    def _examine(self, arrival: Arrival | None) -> Examined | None:
        if arrival is None or arrival.examined:
            return arrival and arrival.examined
        pacer = self._pacers[arrival.camera]
        if (survey := self._survey) is None:
            return pacer.examine_if_due(arrival, "parked")  # a few frames still, for whoever aims the camera
        pace = pacer.pace(survey.motions[arrival.camera].parked, self._monitor.hot)
        survey.events.note_pace(arrival, pace)
        return pacer.examine_if_due(arrival, pace)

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
        self._reporter.disk_fault = None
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
        problems = self._reporter.problems(survey)
        survey.close(ending, fault)
        if fault is None:
            self.positions.report(survey.bunches, next(iter(problems), None))
        return [summarise(survey.path)] if ending != "failed" else []

    def _outlast(self, error: DiskError) -> Iterator[SurveySummary]:
        if self._reporter.disk_fault is None:
            log.error("%s Rowscout keeps trying.", error)
        self._reporter.disk_fault = (
            "disk full" if self._monitor.room in ("no_thumbnails", "full") else "disk failed"
        )
        self._disk_retry_s = time.monotonic() + DISK_RETRY_S
        with suppress(DiskError):  # the next start recovers it
            yield from self._close("failed", str(error))

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor | None]:
        """The pool for work off the frames' path. Beside it, surveys that were cut short are recovered."""
        earlier = sorted(Path(self.config.out).glob(f"[0-9]*{SUFFIX}"))
        live, ended = self.camera.live, threading.Event()
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1, "blas"))  # idle ones spin, and triple the CPU time
            stack.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)  # so do OpenCV's, and frames already share out the cores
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
