"""Which live camera a name stands for."""

import re
from collections.abc import Callable
from pathlib import Path

from edge.cameras.live import Device
from edge.cameras.settings import CameraSettings

_NUMBERED = re.compile(r"(picamera2?|pi|usb|csi|jetson)(?::(\d{1,3}))?|(\d{1,3})", re.IGNORECASE)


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
        source = f"/dev/video{number}"
    if source.startswith("/dev/") or path.is_char_device():
        from edge.cameras.usb import UsbCamera

        return lambda: UsbCamera(source, settings, controls)
    return None


def is_live(source: str) -> bool:
    return find_device(source, CameraSettings(), None) is not None
