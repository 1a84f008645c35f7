"""Watches the surveys' disk and the board's heat for the loop."""

import os
import time
from pathlib import Path

from edge.capture.config import RunConfig
from edge.capture.health import LOG_BYTES_PER_S, Health, Room, read_health
from edge.capture.keeper import kept_bytes_per_s
from edge.survey import DiskError

_INTERVAL_S, _INTERVAL_TURNS = 1.0, 20  # a recording fills the disk faster than the clock suggests
_COOLING_C = 5.0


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
        except OSError:  # the log says so itself, if the disk has gone
            self.health = None
        temperature_c = self.health.temperature_c if self.health else None
        self.hot = temperature_c is not None and temperature_c >= self._limits.hot_c - self.hot * _COOLING_C
