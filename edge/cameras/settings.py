"""The camera's part of the configuration."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Pixels = Annotated[int, Meta(ge=16, le=16_384)]
Gain = Annotated[float, Meta(gt=0, le=32)]

NIGHT_GAIN = 4.0
NIGHT_WHITE_BALANCE_K = 5000  # neutral white LEDs


@dataclass(frozen=True)
class Controls:
    """What a live camera is set to. None leaves the choice to the camera."""

    exposure_us: int | None
    gain: float | None
    white_balance_k: int | None
    focus_m: float | None


class CameraSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width: Pixels = 1280
    height: Pixels = 720
    rate_hz: Annotated[float, Meta(ge=0.5, le=240)] = 30.0
    rotation_deg: Literal[0, 90, 180, 270] = 0  # clockwise turn that makes the picture upright
    preset: Literal["auto", "night"] = "auto"
    speed_kmh: Annotated[float, Meta(gt=0, le=200)] = 5.0
    max_blur_mm: Annotated[float, Meta(gt=0, le=100)] = 1.5  # a tenth of a berry
    exposure_us: Annotated[int, Meta(ge=1, le=2_000_000)] | None = None
    gain: Annotated[float, Meta(ge=1, le=1000)] | None = None
    colour_gains: tuple[Gain, Gain] | None = None  # red, blue. They replace white_balance_k
    white_balance_k: Annotated[int, Meta(ge=2000, le=10_000)] | None = None
    focus_m: Annotated[float, Meta(ge=0.02)] | None = None
    sensor_mode: tuple[Pixels, Pixels] | None = None  # Pi; None takes one with the widest view
    readout_ms: Annotated[float, Meta(ge=0, le=500)] = 0.0  # first row to last, on a rolling shutter
    latency_ms: Annotated[float, Meta(ge=0, le=5000)] = 0.0  # exposure to timestamp: USB and GStreamer
    timeout_s: Annotated[float, Meta(gt=0, le=600)] = 5.0
    utc_offset_h: Annotated[float, Meta(ge=-14, le=14)] | None = None  # of the clock in photos without a zone

    def controls(self, distance_m: float | None = None) -> Controls:
        """The preset's values, with any that are set by hand in their place."""
        if self.preset == "auto":
            return Controls(self.exposure_us, self.gain, self.white_balance_k, self.focus_m)
        # The fruit moves across the picture by speed × exposure, whatever the lens and the distance.
        sharp_us = min(self.max_blur_mm / 1000 / (self.speed_kmh / 3.6), 1 / self.rate_hz) * 1e6
        return Controls(
            self.exposure_us or max(1, int(sharp_us)),
            self.gain or NIGHT_GAIN,
            self.white_balance_k or NIGHT_WHITE_BALANCE_K,
            self.focus_m or distance_m,
        )
