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


def _sexagesimal(degrees):
    return int(abs(degrees)), 0, round(abs(degrees) % 1 * 3600, 4)


def write_photo(path, level=100, taken=None, zone=None, place=None, gps_time=None):
    exif = PIL.Image.Exif()
    camera, gps = {}, {}
    if taken:
        camera[Base.DateTimeOriginal] = f"2026:09:15 {taken}"
    if zone:
        camera[Base.OffsetTimeOriginal] = zone
    if place:
        gps |= {GPS.GPSLatitudeRef: "NS"[place[0] < 0], GPS.GPSLatitude: _sexagesimal(place[0])}
        gps |= {GPS.GPSLongitudeRef: "EW"[place[1] < 0], GPS.GPSLongitude: _sexagesimal(place[1])}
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


def _mode(size, bit_depth, fps, crop_limits):
    return {"size": size, "bit_depth": bit_depth, "fps": fps, "crop_limits": crop_limits}


SENSOR_MODES = {
    "imx708": [
        _mode((1536, 864), 10, 120.13, (768, 432, 3072, 1728)),
        _mode((2304, 1296), 10, 56.03, (0, 0, 4608, 2592)),
        _mode((4608, 2592), 10, 14.35, (0, 0, 4608, 2592)),
    ],
    "imx477": [
        _mode((1332, 990), 10, 120.05, (696, 528, 2664, 1980)),
        _mode((2028, 1080), 12, 50.03, (0, 440, 4056, 2160)),
        _mode((2028, 1520), 12, 40.01, (0, 0, 4056, 3040)),
        _mode((4056, 3040), 12, 10.0, (0, 0, 4056, 3040)),
    ],
    "imx296": [_mode((1456, 1088), 10, 60.38, (0, 0, 1456, 1088))],
}
GAINS_AT_5000_K = {"imx708": (2.02, 1.77), "imx477": (3.38, 1.49), "imx296": (3.13, 1.81)}
_CONTROL_TYPES = {
    "FrameDurationLimits": (int, int),
    "ExposureTime": int,
    "AnalogueGain": float,
    "AwbEnable": bool,
    "ColourGains": (float, float),
    "ColourTemperature": int,
    "AfMode": int,
    "LensPosition": float,
}


def _check_type(value, kind):
    """As libcamera's bindings cast: an int passes for a float, and nothing else for anything."""
    if isinstance(kind, tuple):
        for part, part_kind in zip(value, kind, strict=True):
            _check_type(part, part_kind)
    elif type(value) is not kind and (type(value), kind) != (int, float):
        raise TypeError(f"{value!r} is no {kind.__name__}")


class CompletedRequest:
    def __init__(self, camera):
        self._camera, self._released = camera, False

    def make_array(self, name):
        if self._released:
            raise RuntimeError("the request was released")
        return self._camera.picture(self._camera.configuration[name])

    def get_metadata(self):
        stamp = {"SensorTimestamp": self._camera.timestamps[-1]}
        return stamp if self._camera.is_webcam else stamp | {"ExposureTime": self._camera.exposure_us}

    def release(self):
        if self._released:
            raise RuntimeError("the request was released twice")
        self._released = True
        self._camera.held -= 1


class Picamera2:
    """Behaves as picamera2 0.3.36 does, including the ways in which it fails.

    A subclass changes the scene with `picture` and the timing with `expose`, which are the fake's own.
    """

    cameras, webcams, model = 1, 0, "imx708"
    frames = 10**9  # after which the cable is loose
    lacks = ()  # controls
    exposure_us = 2000
    last = None

    @classmethod
    def global_camera_info(cls):
        ids = [f"/base/axi/i2c@{80 + number}000/{cls.model}@1a" for number in range(cls.cameras)]
        ids += ["/base/axi/usb@200000-1:1.0-046d:0825"] * cls.webcams
        return [{"Id": each, "Num": number} for number, each in enumerate(ids)]

    def __init__(self, camera_num=0):
        self.is_webcam = "/usb" in self.global_camera_info()[camera_num]["Id"]
        Picamera2.last, self.number = self, camera_num
        self.camera_controls = {name: (0, 0, 0) for name in _CONTROL_TYPES if name not in self.lacks}
        self.camera_properties = {"Model": self.model}
        self.sensor_modes = [{"format": "MJPEG"}] if self.is_webcam else SENSOR_MODES[self.model]
        self.timestamps, self.held = [], 0
        self.started = self.closed = self.flushed = False

    @staticmethod
    def load_tuning_file(tuning_file):
        if (gains := GAINS_AT_5000_K.get(tuning_file.removesuffix(".json"))) is None:
            raise RuntimeError("there is no such tuning file")
        red, blue = (1 / gain for gain in gains)
        curve = [4000, red + 0.1, blue - 0.1, 6000, red - 0.1, blue + 0.1]
        return {"version": 2.0, "algorithms": [{"rpi.agc": {}}, {"rpi.awb": {"ct_curve": curve}}]}

    @staticmethod
    def find_tuning_algo(tuning, name):
        return next(each for each in tuning["algorithms"] if name in each)[name]

    def create_video_configuration(self, main, *, controls, queue=True, sensor=None):
        if unknown := main.keys() - {"format", "size", "stride", "preserve_ar"}:
            raise ValueError(f"a stream has no key {unknown}")
        _check_type(main["size"], (int, int))
        main = {"format": "XBGR8888"} | main | {"size": tuple(side - side % 2 for side in main["size"])}
        return {"main": main, "controls": controls, "queue": queue, "sensor": sensor or {}}

    def configure(self, camera_config):
        if self.started:
            raise RuntimeError("it is running")
        if camera_config["main"]["format"] not in _RED:
            raise RuntimeError("there is no such format")
        if unknown := camera_config["sensor"].keys() - {"output_size", "bit_depth"}:
            raise RuntimeError(f"a sensor has no key {unknown}")
        if unknown := camera_config["controls"].keys() - self.camera_controls.keys():
            raise RuntimeError(f"there is no control {unknown}")
        for name, value in camera_config["controls"].items():
            _check_type(value, _CONTROL_TYPES[name])
        # The nearest mode is taken without a word, and one that is too small counts as far off.
        width, height = camera_config["sensor"].get("output_size", camera_config["main"]["size"])
        self.mode = min(
            self.sensor_modes,
            key=lambda mode: sum(
                max(has - wanted, 8 * (wanted - has))
                for has, wanted in zip(mode["size"], (width, height), strict=True)
            ),
        )
        self.configuration = camera_config

    def start(self):
        self.started = True

    def capture_request(self, wait=None):
        assert self.started
        assert wait is not None, "this would block for ever on a loose cable"
        if self.held >= 6 or len(self.timestamps) >= self.frames:
            time.sleep(wait)
            raise concurrent.futures.TimeoutError
        self.timestamps.append(self.expose())
        self.held += 1
        return CompletedRequest(self)

    def cancel_all_and_flush(self):
        self.flushed = True

    def stop(self):
        self.started = False

    def close(self):
        self.closed = True

    def expose(self):
        """Waits for the next frame, and gives its timestamp."""
        time.sleep(0.005)
        return time.monotonic_ns()

    def picture(self, stream):
        """A pure red scene."""
        red = _RED[stream["format"]]
        return np.full((*stream["size"][::-1], len(red)), red, np.uint8)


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
