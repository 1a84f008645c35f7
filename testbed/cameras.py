"""Small photos and videos, a fake picamera2 and a mock USB camera."""

import concurrent.futures
import os
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import GPS, IFD, Base

_RED = {"RGB888": (0, 0, 255), "BGR888": (255, 0, 0), "XBGR8888": (255, 0, 0, 255)}


def write_photo(path, level=100, taken=None, zone=None, place=None, gps_time=None):
    exif = PIL.Image.Exif()
    camera, gps = {}, {}
    if taken:
        camera[Base.DateTimeOriginal] = f"2026:09:15 {taken}"
    if zone:
        camera[Base.OffsetTimeOriginal] = zone
    if place:
        gps |= {GPS.GPSLatitudeRef: "NS"[place[0] < 0], GPS.GPSLatitude: (abs(place[0]), 0, 0)}
        gps |= {GPS.GPSLongitudeRef: "EW"[place[1] < 0], GPS.GPSLongitude: (abs(place[1]), 0, 0)}
    if gps_time:
        gps |= {GPS.GPSDateStamp: "2026:09:15", GPS.GPSTimeStamp: gps_time}
    exif.update({tag: values for tag, values in ((IFD.Exif, camera), (IFD.GPSInfo, gps)) if values})
    PIL.Image.new("RGB", (64, 48), (level,) * 3).save(path, exif=exif)
    return path


def write_video(path, count=20, fps=10, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), fps, (64, 48))
    noise = np.random.default_rng(0)
    for _ in range(count):
        writer.write(noise.integers(0, 255, (48, 64, 3), np.uint8))
    writer.release()
    return path


class Picamera2:
    """Behaves as picamera2 0.3.36 does, including the ways in which it fails."""

    cameras = 1
    frames = 10**9  # after which the cable is loose
    extra_controls = ("AfMode", "LensPosition")
    last = None

    def __init__(self, number=0):
        if number >= self.cameras:
            raise IndexError("list index out of range")
        Picamera2.last = self
        names = ("FrameDurationLimits", "ExposureTime", "AnalogueGain", "AwbEnable", "ColourGains")
        self.camera_controls = dict.fromkeys((*names, *self.extra_controls))
        self.timestamps, self.held = [], 0
        self.started = self.closed = self.flushed = False

    def create_video_configuration(self, main, controls, queue=True, sensor=None):
        if unknown := main.keys() - {"format", "size", "stride", "preserve_ar"}:
            raise ValueError(f"a stream has no key {unknown}")
        main = {"format": "XBGR8888"} | main | {"size": tuple(side - side % 2 for side in main["size"])}
        return {"main": main, "controls": controls, "queue": queue, "sensor": sensor}

    def configure(self, configuration):
        if self.started:
            raise RuntimeError("it is running")
        if configuration["main"]["format"] not in _RED:
            raise RuntimeError("there is no such format")
        if unknown := (configuration["sensor"] or {}).keys() - {"output_size", "bit_depth"}:
            raise RuntimeError(f"a sensor has no key {unknown}")
        if unknown := configuration["controls"].keys() - self.camera_controls.keys():
            raise RuntimeError(f"there is no control {unknown}")
        self.configuration = configuration

    def start(self):
        self.started = True

    def capture_request(self, wait=None):
        assert self.started
        assert wait is not None, "this would block for ever on a loose cable"
        if self.held >= 6 or len(self.timestamps) >= self.frames:
            time.sleep(wait)
            raise concurrent.futures.TimeoutError
        time.sleep(0.005)
        self.held += 1
        self.timestamps.append(time.monotonic_ns())
        return self

    def make_array(self, name):
        """A pure red scene."""
        stream = self.configuration[name]
        red = _RED[stream["format"]]
        return np.full((*stream["size"][::-1], len(red)), red, np.uint8)

    def get_metadata(self):
        return {"SensorTimestamp": self.timestamps[-1], "ExposureTime": 2000}

    def release(self):
        if not self.held:
            raise RuntimeError("the request was released twice")
        self.held -= 1

    def cancel_all_and_flush(self):
        self.flushed = True

    def stop(self):
        self.started = False

    def close(self):
        self.closed = True


class MockUsbCamera:
    """Plays `images` to a process that runs in `environment` and opens `path`. It needs a C compiler."""

    SIZE = (640, 360)

    def __init__(self, folder, images):
        folder.mkdir()
        self._log, self.path = folder / "log", folder / "video0"
        self._log.touch()
        self.path.symlink_to("/dev/zero")  # a character device that is always ready to read
        for number, image in enumerate(images):
            cv2.imwrite(str(folder / f"{number}.jpg"), cv2.resize(image, self.SIZE))
        source = Path(__file__).with_name("v4l2.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "v4l2.so", source, "-ldl"], check=True)
        self.environment = os.environ | {"LD_PRELOAD": str(folder / "v4l2.so"), "MOCK_CAMERA": str(folder)}

    def logged(self, name):
        """Each value that a control was set to, or with `frame_us`, each frame's timestamp."""
        lines = map(str.split, self._log.read_text().splitlines())
        return [int(value) for key, value in lines if key == name]
