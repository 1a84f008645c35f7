"""A Jetson CSI camera or any GStreamer source. OpenCV's wheels lack GStreamer, so it runs as a child."""

import fcntl
import logging
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress

import cv2
import numpy as np

from edge.cameras.camera import Pixels
from edge.cameras.settings import CameraSettings, Controls
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

_DAYLIGHT_WHITE_BALANCE = 5
_FIXES = {
    "No cameras available": "Switch off and check its ribbon cable. Then choose its sensor, once, with: "
    "sudo /opt/nvidia/jetson-io/jetson-io.py",
    'no element "nv': "On a Jetson, run: sudo apt install nvidia-l4t-gstreamer",
    "Failed to create CaptureSession": "Stop any other program that is using it, or run: "
    "sudo systemctl restart nvargus-daemon",
}
_USUAL_FIX = "Check the camera's cable, and that its GStreamer plug-ins are installed."


def jetson_pipeline(sensor: int, settings: CameraSettings, controls: Controls) -> str:
    if settings.sensor_mode:
        raise RowscoutError(
            "A Jetson takes no sensor_mode: Argus picks the mode by the size of the frames. Remove it, and "
            "set width = {} and height = {}.".format(*settings.sensor_mode)
        )
    source = f"nvarguscamerasrc sensor-id={sensor}"
    if controls.exposure_us:
        source += f' exposuretimerange="{controls.exposure_us * 1000} {controls.exposure_us * 1000}"'
    if controls.gain:
        source += f' gainrange="{controls.gain:g} {controls.gain:g}" ispdigitalgainrange="1 1"'
    if controls.white_balance_k or settings.colour_gains:  # Argus takes neither, but a fixed mode is steady
        source += f" wbmode={_DAYLIGHT_WHITE_BALANCE}"
    if settings.focus_m or settings.colour_gains:
        log.warning("A Jetson CSI camera takes neither focus_m nor colour_gains. Its white balance is fixed.")
    return (
        f"{source} ! video/x-raw(memory:NVMM),format=NV12,width={settings.width},height={settings.height},"
        f"framerate={max(1, round(settings.rate_hz))}/1 ! nvvidconv ! video/x-raw,format=BGRx"
    )


class GstreamerCamera:
    """`pipeline` is the part up to raw video. With `endless`, its end is a failure."""

    def __init__(
        self, description: str, pipeline: str, settings: CameraSettings, endless: bool = False
    ) -> None:
        self.description, self._endless = description, endless
        self._latency_ns = round(settings.latency_ms * 1e6)
        # BGRx, because GStreamer pads the rows of three-byte formats.
        self._shape = settings.height, settings.width, 4
        try:
            words = shlex.split(pipeline)
        except ValueError as error:
            raise RowscoutError(f"The GStreamer pipeline cannot be read: {error}.") from error
        reading, writing = os.pipe()  # Argus prints to standard output
        with suppress(OSError, AttributeError):  # a larger pipe means fewer wake-ups, where it is allowed
            fcntl.fcntl(reading, fcntl.F_SETPIPE_SZ, 1 << 20)
        caps = (
            f"video/x-raw,format=BGRx,width={settings.width},height={settings.height},pixel-aspect-ratio=1/1"
        )
        # A sensor sets its own pace, but a file or a test pattern would rush through without `sync`.
        sink = f"! videoconvert ! videoscale ! {caps} ! fdsink fd={writing} sync={not endless}".split()
        try:
            self._process = subprocess.Popen(
                ["gst-launch-1.0", *words, *sink],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[writing],
                start_new_session=True,  # Ctrl-C is for Rowscout, which then stops the child
            )
        except FileNotFoundError as error:
            os.close(reading)
            raise RowscoutError(
                "GStreamer is missing. Run: sudo apt install gstreamer1.0-tools gstreamer1.0-plugins-base"
            ) from error
        finally:
            os.close(writing)
        self._pipe = os.fdopen(reading, "rb")
        self._complaints: deque[bytes] = deque(maxlen=100)
        self._listener = threading.Thread(
            target=self._complaints.extend, args=[self._process.stdout], daemon=True
        )
        self._listener.start()
        self._started = False

    def read(self) -> tuple[Pixels, int] | None:
        self._pipe.peek(1)  # the pipe carries no timestamps, and the first byte is the nearest thing to one
        time_ns = time.monotonic_ns() - self._latency_ns
        raw = np.empty(self._shape, np.uint8)
        if self._pipe.readinto(raw.data) == raw.nbytes:
            self._started = True
            return lambda: np.asarray(cv2.cvtColor(raw, cv2.COLOR_BGRA2BGR)), time_ns
        if self._process.wait() == 0 and self._started and not self._endless:
            return None
        self._listener.join(timeout=1)
        lines = [line.decode(errors="replace").strip() for line in self._complaints]
        errors = (line for line in lines if re.search("ERROR|Error generated|erroneous", line))
        reason = next(errors, "it gave no reason")
        fix = next((fix for words, fix in _FIXES.items() if words in reason), _USUAL_FIX)
        reason = re.sub(r"^Error generated\. \S+, \w+:\d+ ", "", reason)  # a place in Argus's source
        raise RowscoutError(
            f"The {self.description} {'stopped' if self._started else 'did not start'} ({reason}). {fix}"
        )

    def interrupt(self) -> None:
        self._process.send_signal(signal.SIGINT)  # killed outright, Argus leaves the camera locked
        try:
            self._process.wait(timeout=1.5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def close(self) -> None:
        self._pipe.close()
        self.interrupt()
        self._listener.join(timeout=1)
        if self._process.stdout is not None:
            self._process.stdout.close()
