"""Starts what runs beside the capture loop: systemd's watchdog, the status page, the LED and the button."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from edge.appliance.status import RigStatus, Watch
from edge.capture import Control, RunConfig
from firmware_bridge.errors import RowscoutError

FAULT_SHOWN_S = 20.0


@contextmanager
def supervising(config: RunConfig, stop: threading.Event, also: Watch | None = None) -> Iterator[RigStatus]:
    """Give the loop the result's `watch` and `control`. What is not configured is not loaded."""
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
        watchers = [also] if also else []
        if address:
            from edge.appliance.service import Watchdog

            watchers.insert(0, stack.enter_context(closing(Watchdog(address))).watch)
        status = RigStatus(control if shown or address else None, watchers)
        if config.status_page is not None:
            from edge.appliance.page import serving

            stack.enter_context(serving(config.status_page, config.out, status, control))
        if config.gpio is not None:
            from edge.appliance.gpio import wired

            stack.enter_context(wired(config.gpio, status, control))
        try:
            yield status
        except RowscoutError as error:
            status.fault = str(error)
            # Nobody reads the journal in the field, so the reason stays up for a while before the restart.
            end_s = time.monotonic() + FAULT_SHOWN_S
            while address and shown and time.monotonic() < end_s and not stop.is_set():
                time.sleep(0.1)
            raise
