"""Listens to a live source in the background: recognises it, finds its baud rate, and reconnects."""

from __future__ import annotations

import logging
import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from firmware_bridge.clock import SourceClock
from firmware_bridge.errors import RowscoutError
from firmware_bridge.gnss import GPSD_WATCH, GnssDecoder, GpsdDecoder
from firmware_bridge.live.transports import POLL_S, SerialPort, Transport
from firmware_bridge.pose import Pose
from firmware_bridge.positions import LinkSettings, Positions
from firmware_bridge.screening import LiveScreen
from firmware_bridge.track import Track
from firmware_bridge.utc import SECOND_NS, latest_date_ns
from firmware_bridge.waiting import wait_until

if TYPE_CHECKING:
    from firmware_bridge.mavlink import Companion

log = logging.getLogger(__name__)

HISTORY_FIXES = 12_000
RETRY_S = 0.25
REOPEN_SILENT_NS = 15 * SECOND_NS
LOOP_STALL_NS = 5 * SECOND_NS
MAX_AGE_NS = 600 * SECOND_NS
MAX_DELAY_NS = 1_500_000_000
# The header of a HEARTBEAT, GPS_RAW_INT or GLOBAL_POSITION_INT, in MAVLink 1 or 2.
_MAVLINK = re.compile(
    rb"\xfe(?:\x09...\x00|\x1e...\x18|\x1c...\x21)|\xfd.[\x00\x01]\x00...[\x00\x18\x21]\x00\x00", re.DOTALL
)

QUIET_NS = 400_000_000  # after this silence a receiver has said all that it will of one instant
BAUD_DWELL_NS = 1_300_000_000  # long enough to hear a device that speaks once a second
SILENT_NS = 5 * SECOND_NS
GARBLED_NS = 15 * SECOND_NS  # every baud rate has had its turn


class LivePositions(Positions):
    """A receiver or an autopilot, as a context manager. Fixes are timed on the monotonic clock.

    A fix that cannot be timed in order is left out, unless `every_fix` asks `take_new` to list it anyway.
    """

    live = True

    def __init__(
        self, name: str, transport: Transport, settings: LinkSettings, every_fix: bool = False
    ) -> None:
        super().__init__("unknown", Track(max_gap_s=settings.max_gap_s))
        self._transport, self._settings, self._every_fix = transport, settings, every_fix
        self._lock = threading.Lock()
        self._new: deque[Pose] = deque(maxlen=HISTORY_FIXES)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="positions", daemon=True)
        self._status: tuple[int, str | None, int] | None = None  # count, problem, when it was given
        self._clock = SourceClock()
        self._screen = LiveScreen()
        self._companion: Companion | None = None
        self._health = _LinkHealth(name, transport, time.monotonic_ns())
        self._unknown = b""
        self._lost = False

    def __enter__(self) -> LivePositions:
        try:
            self._transport.open()
        except OSError as error:
            self._transport.close()
            raise RowscoutError(self._transport.explain(error)) from error
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(timeout=2)

    def pose_at(self, time_ns: int) -> Pose | None:
        with self._lock:
            return self._track.pose_at(time_ns)

    @property
    def problem(self) -> str | None:
        return self._health.problem

    def latest(self) -> Pose | None:
        with self._lock:
            pose = self._track.poses[-1] if self._track.poses else None
        is_fresh = pose and time.monotonic_ns() - pose.time_ns < self.max_gap_s * 1e9
        return pose if is_fresh else None

    def settled(self, time_ns: int) -> bool:
        with self._lock:
            last_ns = self._track.poses[-1].time_ns if self._track.poses else None
        if last_ns is not None and last_ns >= time_ns:
            return True
        # Only a fix from before `time_ns`, or within the longest gap of the last one, can still place it.
        useful_until_ns = time_ns if last_ns is None else max(time_ns, last_ns + int(self.max_gap_s * 1e9))
        return time.monotonic_ns() > useful_until_ns + MAX_DELAY_NS

    def wait_until_settled(self, time_ns: int) -> None:
        while not self.settled(time_ns) and self._thread.is_alive():
            time.sleep(POLL_S / 5)

    def take_new(self) -> list[Pose]:
        with self._lock:
            poses = list(self._new)
            self._new.clear()
        return poses

    def follow(self, seconds: float | None, stopped: Callable[[], bool]) -> Iterator[Pose]:
        """Each fix as it comes, until the time is up or `stopped` says so. Then the link is closed."""
        end_s = time.monotonic() + (seconds or math.inf)
        while not stopped() and time.monotonic() < end_s:
            yield from self.take_new()
            time.sleep(POLL_S)
        self.__exit__()
        yield from self.take_new()

    def report(self, count: int, problem: str | None = None) -> None:
        self._status = (count, problem, time.monotonic_ns())

    def _run(self) -> None:
        while True:
            try:
                self._listen()
                self._tell_pilot(final=True)
            except OSError as error:
                self._lost = True
                self._health.lose(error)
            finally:
                self._transport.close()
            if not self._reopen():
                return

    def _reopen(self) -> bool:
        while not wait_until(self._closing.is_set, RETRY_S):
            try:
                self._transport.open()
            except OSError:
                self._transport.close()
            else:
                return True
        return False

    def _listen(self) -> None:
        """Decode until closing time. Raises OSError when the link is lost."""
        receiver: GnssDecoder | GpsdDecoder = GnssDecoder(latest_date_ns(), self._clock)
        if self._transport.scheme == "gpsd":
            receiver = GpsdDecoder(latest_date_ns(), self._clock)
            self._transport.write(GPSD_WATCH)
        elif self._transport.scheme == "udpout":  # an autopilot that listens is silent until it hears us
            self._start_mavlink()
            self.kind = "mavlink"
        speak_ns, heard_ns = 0, time.monotonic_ns()
        try:
            while not self._closing.is_set():
                data = self._transport.read()
                now_ns = time.monotonic_ns()
                if data:
                    heard_ns = now_ns
                    self._health.hear(now_ns, self._decode(receiver, self._sniff(data), now_ns))
                elif self._health.is_quiet(now_ns):
                    self._flush(receiver)
                    # A hung USB adapter or a dead TCP peer gives no error, and only opening it again helps.
                    if now_ns - heard_ns > REOPEN_SILENT_NS:
                        raise TimeoutError("it is silent")
                if self._companion and self.kind == "mavlink" and now_ns >= speak_ns:
                    speak_ns = now_ns + SECOND_NS
                    self._companion.speak(time.monotonic_ns())
                    self._tell_pilot()
        finally:
            self._flush(receiver)

    def _flush(self, receiver: GnssDecoder | GpsdDecoder) -> None:
        self._add(receiver.flush() + (self._companion.flush() if self._companion else []))

    def _sniff(self, data: bytes) -> bytes:
        """Load the MAVLink decoder when bytes look like its packets, and return the bytes to decode."""
        if self.kind == "unknown" and self._companion is None:
            self._unknown = self._unknown[-16:] + data
            if match := _MAVLINK.search(self._unknown):
                self._start_mavlink()
                return self._unknown[match.start() :]
        return data

    def _start_mavlink(self) -> None:
        from firmware_bridge.mavlink import Companion

        self._companion = self._companion or Companion(latest_date_ns(), self._transport.write)

    def _decode(self, receiver: GnssDecoder | GpsdDecoder, data: bytes, arrived_ns: int) -> bool:
        """Whether the bytes completed a message. The first good checksum settles the kind of source."""
        for decoder in (self._companion, receiver):
            if decoder is None or self.kind not in ("unknown", decoder.kind):
                continue
            before = decoder.messages
            self._add(decoder.feed(data, arrived_ns))
            if decoder.messages > before:
                self.kind = decoder.kind
                if self._companion is not None:
                    self.armed = self._companion.telemetry.armed
                return True
        return False

    def _add(self, poses: list[Pose]) -> None:
        with self._lock:
            for pose in poses:
                self._lost |= pose.after_loss
                pose = replace(pose, after_loss=True) if self._lost else pose
                # A fix from just before a jump of the device's clock is timed far from now.
                age_ns = time.monotonic_ns() - pose.time_ns
                is_timely = -SECOND_NS // 10 < age_ns < MAX_AGE_NS
                if not (is_timely or self._every_fix):
                    continue
                for passed in self._screen.add(pose):
                    if (is_timely and self._track.append(passed)) or self._every_fix:
                        self._lost = False
                        self._new.append(passed)
                        self.first_time_ns = self.first_time_ns or passed.time_ns
            self.dropped = self._screen.dropped
            if len(self._track.poses) > HISTORY_FIXES * 1.1:
                self._track.keep_last(HISTORY_FIXES)

    def _tell_pilot(self, final: bool = False) -> None:
        if not (
            self._companion and self.kind == "mavlink" and self._status and self._settings.report_to_pilot
        ):
            return
        count, problem, reported_ns = self._status
        now_ns = time.monotonic_ns()
        if now_ns - reported_ns > LOOP_STALL_NS and not final:
            problem = "no frames from the camera"
        self._companion.tell_pilot(now_ns, count, problem, final)


class _LinkHealth:
    """Tries baud rates until the link is readable, and logs once when it fails or recovers."""

    def __init__(self, name: str, transport: Transport, now_ns: int) -> None:
        self._name, self._transport = name, transport
        self._data_ns = self._readable_ns = now_ns
        self._next_baud_ns = now_ns + BAUD_DWELL_NS
        self.problem: str | None = None

    def hear(self, now_ns: int, readable: bool) -> None:
        if now_ns - self._data_ns > 2 * BAUD_DWELL_NS:  # silence says nothing of the baud rate
            self._readable_ns, self._next_baud_ns = now_ns, now_ns + BAUD_DWELL_NS
        self._data_ns = now_ns
        if readable:
            self._readable_ns, self._next_baud_ns = now_ns, now_ns + SILENT_NS
            if self.problem:
                log.info("%s is heard again.", self._name)
                self.problem = None
            return
        if now_ns > self._next_baud_ns and isinstance(self._transport, SerialPort):
            self._transport.try_next_baud()
            self._next_baud_ns = now_ns + BAUD_DWELL_NS
        if now_ns - self._readable_ns > GARBLED_NS:
            self._warn(
                "sends nothing that Rowscout reads. Check its baud rate; it must send NMEA, UBX or MAVLink."
            )

    def is_quiet(self, now_ns: int) -> bool:
        if now_ns - self._data_ns > SILENT_NS:
            self._warn("is silent. Check its power and wiring.")
        return now_ns - self._data_ns > QUIET_NS

    def lose(self, error: OSError) -> None:
        self._warn(f"was lost ({error}). Frames have no position until it is back.")

    def _warn(self, problem: str) -> None:
        if not self.problem:
            self.problem = f"{self._name} {problem}"
            log.warning("%s", self.problem)
