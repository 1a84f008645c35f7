"""The board's temperature and the room left on its disk, and watching both during a survey."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge.capture.config import Limits, RunConfig
from edge.capture.keeper import kept_bytes_per_s
from edge.survey import DiskError

THERMAL = Path("/sys/class/thermal")
LOG_BYTES_PER_S = 32_000  # one camera at 30 frames/s and 5 km/h
_LARGEST_RESERVE = 0.02  # of a small disk
_THUMBNAIL_RESERVES, _FRAME_RESERVES = 2, 10
_INTERVAL_S, _INTERVAL_TURNS = 1.0, 20  # a recording fills the disk faster than the clock suggests
_COOLING_C = 5.0

Room = Literal["plenty", "no_frames", "no_thumbnails", "full"]


@dataclass(frozen=True, slots=True)
class Health:
    temperature_c: float | None
    free_bytes: int
    reserve_bytes: int
    hours_left: float

    @property
    def room(self) -> Room:
        if self.free_bytes <= self.reserve_bytes:
            return "full"
        if self.free_bytes <= _THUMBNAIL_RESERVES * self.reserve_bytes:
            return "no_thumbnails"
        return "no_frames" if self.free_bytes <= _FRAME_RESERVES * self.reserve_bytes else "plenty"


def read_health(
    folder: Path, limits: Limits, log_bytes_per_s: float = LOG_BYTES_PER_S, frame_bytes_per_s: float = 0
) -> Health:
    """`folder` must exist. Hours are counted to the clean stop or, with kept frames, until those stop."""
    total, _, free = shutil.disk_usage(folder)
    reserve = round(limits.reserve_mb * 1e6 if limits.reserve_mb else min(64e6, _LARGEST_RESERVE * total))
    floor = reserve * (_FRAME_RESERVES if frame_bytes_per_s else 1)
    hours = max(free - floor, 0) / (log_bytes_per_s + frame_bytes_per_s) / 3600
    return Health(temperature_c(), free, reserve, hours)


def temperature_c() -> float | None:
    """The hottest sensor's, or None on a machine that has none."""
    readings = []
    for zone in THERMAL.glob("thermal_zone*"):
        # On a Jetson, a zone that is powered down cannot be read, and the PMIC's always says 100.
        with suppress(OSError, ValueError, TypeError):
            if not (zone / "type").read_bytes().startswith(b"PMIC"):
                readings.append(int((zone / "temp").read_bytes()) / 1000)
    return max((each for each in readings if -50 < each < 200), default=None)


def bytes_per_s(config: RunConfig) -> tuple[float, float]:
    """Of the log, and of the kept frames, while driving."""
    settings, every_m = [each.settings for each in config.cameras], config.keep_every_m
    kept = (
        kept_bytes_per_s(each.width * each.height, every_m, each.speed_kmh) for each in settings if every_m
    )
    return LOG_BYTES_PER_S * len(settings), sum(kept)


class Monitor:
    def __init__(self, config: RunConfig) -> None:
        self.health: Health | None = None
        self.hot = False
        self.failed = False  # the folder is read-only, or was there and has gone
        self._folder, self._limits, self._rates = Path(config.out), config.limits, bytes_per_s(config)
        self._due_s, self._turns = 0.0, 0

    @property
    def room(self) -> Room:
        return self.health.room if self.health else "plenty"

    def check_room_to_start(self) -> None:
        folder = self._folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DiskError(
                f"The folder {folder} cannot be made: {error.strerror}. Choose another --out."
            ) from error
        if not os.access(folder, os.W_OK):
            raise DiskError(
                f"The folder {folder} is read-only. Check the card and its owner, or choose another --out."
            )
        self._read()
        if self.room in ("no_thumbnails", "full"):
            raise DiskError(self.full_message())

    def full_message(self) -> str:
        return (
            f"The disk of {self._folder} is full. Sync or copy the surveys and then delete them, "
            "or choose another --out."
        )

    def update(self) -> None:
        self._turns += 1
        if self._turns >= _INTERVAL_TURNS or time.monotonic() >= self._due_s:
            self._read()

    def _read(self) -> None:
        self._due_s, self._turns = time.monotonic() + _INTERVAL_S, 0
        try:
            self.health = read_health(self._folder, self._limits, *self._rates)
        except OSError:
            self.health, self.failed = None, self.failed or self.health is not None
        else:
            self.failed = not os.access(self._folder, os.W_OK)
        temperature_c = self.health.temperature_c if self.health else None
        self.hot = temperature_c is not None and temperature_c >= self._limits.hot_c - self.hot * _COOLING_C
