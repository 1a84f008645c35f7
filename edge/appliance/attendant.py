"""Stands between the loop and those who watch it: systemd, a phone and an LED."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Literal

from edge.appliance.service.watchdog import Watchdog
from edge.capture import Control, Progress, RunConfig
from firmware_bridge.errors import RowscoutError

Mood = Literal["good", "waiting", "trouble"]
Watch = Callable[[Progress], object]

FAULT_SHOWN_S = 20.0
_STALLED_S = 5.0
_STATE_NAMES = {"surveying": "Surveying", "parked": "Parked", "stopped": "Stopped", "unarmed": "Not armed"}


class Attendant:
    """The loop only hands over a reference. Whoever wants more does the work on a thread of its own."""

    def __init__(
        self, control: Control | None, watchdog: Watchdog | None = None, also: Watch | None = None
    ) -> None:
        self.control = control
        self.progress = Progress(None)
        self.fault: str | None = None
        self._watchdog, self._also = watchdog, also
        self._told_s = time.monotonic()

    def watch(self, progress: Progress) -> None:
        if self._watchdog is not None and progress.beats != self.progress.beats:
            self._watchdog.feed()
        self.progress, self._told_s = progress, time.monotonic()
        if self._also is not None:
            self._also(progress)

    def condition(self) -> tuple[Mood, str, tuple[str, ...]]:
        """With the state's name, and what is wrong."""
        progress = self.progress
        if self.fault is not None:
            return "trouble", "Not running", (self.fault,)
        if not progress.beats and not progress.problems:
            return "waiting", "Starting", ()
        if time.monotonic() - self._told_s > _STALLED_S:
            return "trouble", "Stalled", ("no frames are being examined",)
        mood: Mood = "trouble" if progress.problems else "good" if progress.recording else "waiting"
        return mood, _STATE_NAMES[progress.state], progress.problems


@contextmanager
def attending(config: RunConfig, stop: threading.Event, also: Watch | None = None) -> Iterator[Attendant]:
    """Give the loop the attendant's `watch` and `control`. What is not configured is not loaded."""
    if (
        not config.autostart
        and not config.status_page
        and not (config.gpio and config.gpio.button is not None)
    ):
        raise RowscoutError(
            "With autostart = false nothing could start a survey. Add [status_page], or a button in [gpio]."
        )
    address = os.environ.get("NOTIFY_SOCKET")
    shown = config.status_page is not None or config.gpio is not None
    control = Control(config.autostart, config.block)
    with ExitStack() as stack:
        watchdog = stack.enter_context(closing(Watchdog(address))) if address else None
        attendant = Attendant(control if shown or address else None, watchdog, also)
        if config.status_page is not None:
            from edge.appliance.page.server import serving

            stack.enter_context(serving(config.status_page, config.out, attendant, control))
        if config.gpio is not None:
            from edge.appliance.gpio import wired

            stack.enter_context(wired(config.gpio, attendant, control))
        try:
            yield attendant
        except RowscoutError as error:
            attendant.fault = str(error)
            # Nobody reads the journal in the field, so the reason stays up for a while before the restart.
            end_s = time.monotonic() + FAULT_SHOWN_S
            while address and shown and time.monotonic() < end_s and not stop.is_set():
                time.sleep(0.1)
            raise
