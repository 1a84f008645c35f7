"""A Raspberry Pi camera, through picamera2."""

import concurrent.futures
import logging
import os
from typing import Any

import numpy as np

from edge.cameras.settings import CameraSettings, Controls
from edge.images import Image
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

_AF_MANUAL, _AF_CONTINUOUS = 0, 2
_SAME_VIEW = 0.98  # binning can lose a few columns


class PiCamera:
    def __init__(self, number: int, settings: CameraSettings, controls: Controls) -> None:
        self.description = f"Pi camera {number}"
        self._settings = settings
        self._camera = _open(number)
        try:
            mode = self._choose_mode()
            configuration = self._camera.create_video_configuration(
                # libcamera names formats by word order: this one is blue, green, red in memory.
                main={"size": (settings.width, settings.height), "format": "RGB888"},
                controls=self._supported(controls),
                queue=False,
                sensor={"output_size": mode["size"], "bit_depth": mode["bit_depth"]},
            )
            self._camera.configure(configuration)
            self._camera.start()
        except RowscoutError:
            self._camera.close()
            raise
        except (RuntimeError, OSError) as error:
            self._camera.close()
            raise RowscoutError(
                f"{self.description} refused {settings.width}×{settings.height} "
                f"at {settings.rate_hz:g} frames/s ({error}). List its modes: rpicam-hello --list-cameras"
            ) from error

    def _choose_mode(self) -> dict[str, Any]:
        """Left to itself, libcamera takes the mode nearest in size, which may be a crop of the sensor."""
        settings, modes = self._settings, self._camera.sensor_modes

        def view(mode: dict[str, Any]) -> float:
            return min(mode["crop_limits"][2] / settings.width, mode["crop_limits"][3] / settings.height)

        if settings.sensor_mode is None:
            fitting = [mode for mode in modes if view(mode) >= _SAME_VIEW * max(map(view, modes))]
        elif not (fitting := [mode for mode in modes if mode["size"] == settings.sensor_mode]):
            sizes = ", ".join(dict.fromkeys(str(list(mode["size"])) for mode in modes))
            raise RowscoutError(
                f"{self.description} has no sensor_mode {list(settings.sensor_mode)}. "
                f"Remove the key, or use one of: {sizes}"
            )
        return max(
            fitting,
            key=lambda mode: (
                min(mode["fps"], settings.rate_hz),
                min(mode["size"][0], settings.width),
                -mode["size"][0] * mode["size"][1],
                mode["bit_depth"],
            ),
        )

    def _white_balance(self, kelvin: int | None) -> dict[str, Any]:
        """The gains for one light differ from sensor to sensor, so they come from its own tuning."""
        camera = self._camera
        if gains := self._settings.colour_gains:
            return {"AwbEnable": False, "ColourGains": gains}
        if kelvin is None:
            return {}
        if "ColourTemperature" in camera.camera_controls:
            return {"AwbEnable": False, "ColourTemperature": kelvin}
        try:  # an older libcamera
            tuning = camera.load_tuning_file(f"{camera.camera_properties['Model']}.json")
            kelvins, *ratios = np.reshape(camera.find_tuning_algo(tuning, "rpi.awb")["ct_curve"], (-1, 3)).T
        except (RuntimeError, KeyError, StopIteration):
            log.warning("%s has no colour calibration, so its white balance is automatic.", self.description)
            return {}
        red, blue = (1 / float(np.interp(kelvin, kelvins, ratio)) for ratio in ratios)
        return {"AwbEnable": False, "ColourGains": (red, blue)}

    def _supported(self, controls: Controls) -> dict[str, Any]:
        frame_us = round(1e6 / self._settings.rate_hz)
        wanted: dict[str, Any] = {"FrameDurationLimits": (frame_us, max(frame_us, controls.exposure_us or 0))}
        if controls.exposure_us:
            wanted["ExposureTime"] = controls.exposure_us
        if controls.gain:
            wanted["AnalogueGain"] = controls.gain
        wanted |= self._white_balance(controls.white_balance_k)
        if controls.focus_m:
            wanted |= {"AfMode": _AF_MANUAL, "LensPosition": 1 / controls.focus_m}
        elif "AfMode" in self._camera.camera_controls:
            wanted["AfMode"] = _AF_CONTINUOUS
        if missing := [name for name in wanted if name not in self._camera.camera_controls]:
            log.warning("%s cannot set %s.", self.description, ", ".join(missing))
        return {name: value for name, value in wanted.items() if name not in missing}

    def read(self) -> tuple[Image, int]:
        try:
            request = self._camera.capture_request(wait=self._settings.timeout_s)
        except concurrent.futures.TimeoutError as error:
            self._camera.cancel_all_and_flush()
            raise RowscoutError(
                f"No frame from {self.description} for {self._settings.timeout_s:g} s. "
                "If this goes on, switch off and reseat its ribbon cable at both ends."
            ) from error
        try:
            image, metadata = request.make_array("main"), request.get_metadata()
        finally:
            request.release()
        # The sensor stamps the end of the first row's exposure.
        middle_ns = metadata["SensorTimestamp"] - metadata["ExposureTime"] * 500
        return image, middle_ns + round(self._settings.readout_ms * 500_000)

    def interrupt(self) -> None:
        pass

    def close(self) -> None:
        self._camera.stop()
        self._camera.close()


def _open(number: int) -> Any:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:WARN")
    try:
        from picamera2 import Picamera2
    except ImportError as error:
        raise RowscoutError(
            f"picamera2 cannot be loaded ({error}). On a Raspberry Pi, run: "
            "sudo apt install python3-picamera2, and make the venv with --system-site-packages."
        ) from error
    except ValueError as error:
        raise RowscoutError(
            f"picamera2 cannot be loaded, because its simplejpeg was built for numpy 1 ({error}). "
            'The camera is not at fault. Run: pip install --ignore-installed --no-deps "simplejpeg>=1.9"'
        ) from error
    try:
        if "/usb" in Picamera2.global_camera_info()[number]["Id"]:  # libcamera lists webcams too, last
            raise RowscoutError(
                f'There is no Pi camera {number}, only a USB camera. To use that, set camera = "usb". '
                "Otherwise switch off, and check the ribbon cable at both ends."
            )
        return Picamera2(number)
    except IndexError as error:
        raise RowscoutError(
            f"There is no Pi camera {number}. Switch off, check its ribbon cable at both ends, "
            "and list the cameras with: rpicam-hello --list-cameras"
        ) from error
    except RuntimeError as error:
        raise RowscoutError(
            f"Pi camera {number} cannot be opened ({error}). Stop any other program that is using it."
        ) from error
