"""Live cameras: found by name, read in the background, and opened again after a hang or a lost cable."""

import logging
import re
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from edge.cameras.camera import POLL_S, Camera, Frame, Pixels, upright_later
from edge.cameras.settings import CameraSettings
from firmware_bridge.errors import RowscoutError
from firmware_bridge.waiting import wait_until

log = logging.getLogger(__name__)

REOPEN_S = 1.0
_QUEUE_S = 0.2  # rides out a hiccup of the loop. Older frames are dropped
_START_UP_FACTOR = 3  # a camera's first frame takes longer than the rest
_CLOSING_S = 2.0  # with a loose cable, stopping can hang in the kernel

_NUMBERED = re.compile(r"(picamera2?|pi|usb|csi|jetson)(?::(\d{1,3}))?|(\d{1,3})", re.IGNORECASE)


class Device(Protocol):
    """One opening of a Pi, USB or GStreamer camera."""

    description: str

    def read(self) -> tuple[Pixels, int] | None:
        """The next picture and its monotonic time, or None at the end. Raises RowscoutError on failure."""

    def interrupt(self) -> None:
        """Called from another thread, to make a blocked `read` return if that can be done."""

    def close(self) -> None: ...


class LiveCamera(Camera):
    """A queue of fresh frames. Iterating raises at the first fault, whereas `take` carries on."""

    live = True

    def __init__(self, open_device: Callable[[], Device], settings: CameraSettings) -> None:
        self._open_device, self._settings = open_device, settings
        self._device = open_device()
        super().__init__(self._device.description)
        self.ended = False
        # Rung for each frame. An event would not do: before Python 3.11 its timeout follows the wall clock.
        self.bell, self._bell_push = socket.socketpair()
        self._bell_push.setblocking(False)
        self._queue: deque[tuple[Frame, int]] = deque(maxlen=max(1, round(_QUEUE_S * settings.rate_hz)))
        self._captured = self._last_ns = self._losses = 0
        self._deadline_s = 0.0
        self._taken: tuple[int, int] | None = None  # the last frame's index, and the losses before it
        self._thread = threading.Thread(target=self._keep_open, name="camera", daemon=True)
        self._thread.start()

    def take(self) -> Frame | None:
        """The oldest frame that is waiting and still fresh."""
        if not self._queue:
            return None
        frame, losses = self._queue.popleft()
        while self._queue and self._last_ns - frame.time_ns > _QUEUE_S * 1e9:  # slower than `rate_hz` says
            frame, losses = self._queue.popleft()
        index_before, losses_before = self._taken or (frame.index - 1, 0)  # earlier frames are no loss
        self.dropped += frame.index - index_before - 1
        self._taken = frame.index, losses
        return frame if losses == losses_before else replace(frame, after_loss=True)

    def close(self) -> None:
        self.stop()
        self._thread.join(timeout=2 * _CLOSING_S)
        self.bell.close()
        self._bell_push.close()

    def _frames(self) -> Iterator[Frame]:
        while not self._stopped:
            ended, fault = self.ended, self.fault
            if frame := self.take():
                yield frame
            elif fault is not None:
                raise RowscoutError(fault)
            elif ended:
                return
            else:
                wait_for_frame([self])

    def _keep_open(self) -> None:
        while self._use_device() and self._reopen():
            pass
        self.ended = True

    def _use_device(self) -> bool:
        """Until it fails, which gives True, or ends."""
        device, outcome = self._device, list[str | None]()
        self._deadline_s = time.monotonic() + self._settings.timeout_s * _START_UP_FACTOR
        reader = threading.Thread(target=self._read, args=(device, outcome), name="frames", daemon=True)
        reader.start()
        while not (self._stopped or outcome) and reader.is_alive() and time.monotonic() < self._deadline_s:
            time.sleep(POLL_S)
        outcome.append(f"No frame from {self.description}. Check its cable and power.")
        failed = outcome[0] is not None and not self._stopped
        if failed:
            if self.fault is None and self._captured:
                log.warning("%s Rowscout keeps trying to open it.", outcome[0])
            self._losses += 1
            self.fault = outcome[0]
        device.interrupt()
        wait_until(lambda: not reader.is_alive(), _CLOSING_S)
        return failed

    def _read(self, device: Device, outcome: list[str | None]) -> None:
        """Whichever thread first adds to `outcome` ends this device's turn: with a fault, or with None."""
        try:
            while (captured := device.read()) and not outcome and not self._stopped:
                self._deadline_s = time.monotonic() + self._settings.timeout_s
                self._last_ns = max(captured[1], self._last_ns + 1)
                if self.fault is not None:
                    log.info("%s gives frames again.", self.description)
                    self.fault = None
                pixels = upright_later(captured[0], self._settings.rotation_deg)
                self._queue.append((Frame(pixels, self._captured, self._last_ns), self._losses))
                self._captured += 1
                with suppress(OSError):  # nobody is listening
                    self._bell_push.send(b"!")
            outcome.append(None)
        except RowscoutError as error:
            outcome.append(str(error))
        finally:
            device.close()

    def _reopen(self) -> bool:
        while not wait_until(lambda: self._stopped, REOPEN_S):
            try:
                self._device = self._open_device()
            except (RowscoutError, OSError, RuntimeError) as error:
                log.debug("%s is not back yet: %s", self.description, error)
            else:
                return True
        return False


def wait_for_frame(cameras: Sequence[LiveCamera]) -> bool:
    """False if none has come within a moment."""
    rung, _, _ = select.select([camera.bell for camera in cameras], [], [], POLL_S)
    for bell in rung:
        bell.recv(4096)
    return bool(rung)


def find_device(
    source: str, settings: CameraSettings, distance_m: float | None
) -> Callable[[], Device] | None:
    """A function that opens the camera, or None if `source` names a file or a folder."""
    controls = settings.controls(distance_m)
    if source.startswith("gst:"):
        from edge.cameras.gstreamer import GstreamerCamera

        return lambda: GstreamerCamera("GStreamer camera", source[4:], settings)
    path = Path(source)
    if path.is_dir() or path.is_file():
        return None
    if match := _NUMBERED.fullmatch(source):
        kind, number = (match[1] or "usb").lower(), int(match[2] or match[3] or 0)
        if kind.startswith("pi"):
            from edge.cameras.picamera import PiCamera

            return lambda: PiCamera(number, settings, controls)
        if kind != "usb":
            from edge.cameras.gstreamer import GstreamerCamera, jetson_pipeline

            pipeline = jetson_pipeline(number, settings, controls)
            return lambda: GstreamerCamera(f"Jetson CSI camera {number}", pipeline, settings, endless=True)
        from edge.cameras.usb import UsbCamera, UsbSocket

        usb_socket = UsbSocket(number)
        return lambda: UsbCamera(usb_socket.device(), settings, controls)
    if source.startswith("/dev/") or path.is_char_device():
        from edge.cameras.usb import UsbCamera

        return lambda: UsbCamera(source, settings, controls)
    return None


def is_live(source: str) -> bool:
    return find_device(source, CameraSettings(), None) is not None
