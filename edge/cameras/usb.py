"""A USB or other V4L2 camera, through OpenCV."""

import logging
import os
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edge.cameras.camera import Pixels
from edge.cameras.settings import CameraSettings, Controls
from edge.images import Image
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

VIDEO_NODES = Path("/sys/class/video4linux")
_MANUAL_EXPOSURE, _AUTO_EXPOSURE = 1, 3  # V4L2's menu
_MAX_BAD_RUN = 5
_MJPEG, _JPEG_START = cv2.VideoWriter.fourcc(*"MJPG"), b"\xff\xd8"


def _usb_cameras() -> dict[Path, str]:
    """Each camera's device, in the order of the sockets, without metadata nodes or the board's own."""
    return dict(
        sorted(
            ((node / "device").resolve(), f"/dev/{node.name}")
            for node in VIDEO_NODES.glob("video*")
            if (node / "device/driver").resolve().name == "uvcvideo"
            and int((node / "index").read_bytes()) == 0
        )
    )


class UsbSocket:
    """The socket of the nth USB camera. It is remembered, so that no other stands in for a lost camera."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._socket: Path | None = None

    def device(self) -> str:
        cameras = _usb_cameras()
        self._socket = self._socket or dict(enumerate(cameras)).get(self._number)
        if self._socket not in cameras:
            raise RowscoutError(
                f"There is no USB camera {self._number}. Plug it in. They are numbered from 0, "
                f"and these are here: {', '.join(cameras.values()) or 'none'}."
            )
        return cameras[self._socket]


class UsbCamera:
    def __init__(self, device: str, settings: CameraSettings, controls: Controls) -> None:
        self.description = f"camera {device}"
        self._latency_ns = round(settings.latency_ms * 1e6)
        if not Path(device).exists():
            cameras = ", ".join(sorted(map(str, Path("/dev").glob("video*")))) or "none"
            raise RowscoutError(f"There is no camera at {device}. Plug it in. Video devices here: {cameras}.")
        if not os.access(device, os.R_OK | os.W_OK):
            raise RowscoutError(
                f"No permission to open {device}. Run: sudo usermod -aG video $USER, and log in again."
            )
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise RowscoutError(
                f"{device} is busy or is not a camera. Stop any other program that is using it, "
                "or find the right device with: v4l2-ctl --list-devices"
            )
        self._configure(settings, controls)

    def _configure(self, settings: CameraSettings, controls: Controls) -> None:
        capture = self._capture
        # Uncompressed, USB 2 carries 720p at only 10 frames/s.
        capture.set(cv2.CAP_PROP_FOURCC, _MJPEG)
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
        capture.set(cv2.CAP_PROP_FPS, settings.rate_hz)
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 2)
        size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        self._shape, self._undecodable = (size[1], size[0], 3), 0
        self._gives_jpeg = capture.get(cv2.CAP_PROP_FOURCC) == _MJPEG
        capture.set(cv2.CAP_PROP_CONVERT_RGB, int(not self._gives_jpeg))  # most are never looked at
        if size != (settings.width, settings.height):
            log.warning(
                "The %s gives %d×%d, not %d×%d.", self.description, *size, settings.width, settings.height
            )
        kelvin = controls.white_balance_k
        # The driver remembers the last program's choices, so automatic has to be asked for too.
        capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL_EXPOSURE if controls.exposure_us else _AUTO_EXPOSURE)
        capture.set(cv2.CAP_PROP_AUTO_WB, int(kelvin is None))
        capture.set(cv2.CAP_PROP_AUTOFOCUS, int(controls.focus_m is None))
        exposure_steps = controls.exposure_us and max(1, controls.exposure_us // 100)
        for name, property_id, value in (
            ("exposure", cv2.CAP_PROP_EXPOSURE, exposure_steps),
            ("gain", cv2.CAP_PROP_GAIN, settings.gain),  # in the driver's own units, so not the preset's
            ("white balance", cv2.CAP_PROP_WB_TEMPERATURE, kelvin),
        ):
            if value is not None and not capture.set(property_id, value):
                log.warning("The %s does not let its %s be set.", self.description, name)

    def read(self) -> tuple[Pixels, int]:
        for _ in range(_MAX_BAD_RUN - self._undecodable):  # a knock on the cable can garble a frame
            came, content = self._capture.read()
            if came and (not self._gives_jpeg or content.ravel()[:2].tobytes() == _JPEG_START):
                now_ns = time.monotonic_ns()
                driver_ns = round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
                # Most drivers stamp on the monotonic clock, but not all.
                time_ns = driver_ns if 0 <= now_ns - driver_ns < 2e9 else now_ns
                image: Image = np.asarray(content)
                pixels = partial(self._decode, image) if self._gives_jpeg else image
                return pixels, time_ns - self._latency_ns
        raise RowscoutError(
            f"The {self.description} gives no frames. Check its cable, and that no other program is using it."
        )

    def _decode(self, jpeg: np.ndarray) -> Image:
        """Black if it is garbled, so that its ground does not count as seen."""
        image = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
        self._undecodable = self._undecodable + 1 if image is None else 0
        return np.zeros(self._shape, np.uint8) if image is None else np.asarray(image)

    def interrupt(self) -> None:
        pass

    def close(self) -> None:
        self._capture.release()
