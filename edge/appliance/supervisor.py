"""Runs the capture loop with what attends it: systemd's watchdog, the status page, the LED and the button."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edge.capture import Control, Progress, RunConfig, run_configured
from edge.survey import SurveySummary
from firmware_bridge.errors import RowscoutError
from firmware_bridge.waiting import wait_until

if TYPE_CHECKING:
    from edge.appliance.status import RigStatus

Watch = Callable[[Progress], object]

FAULT_SHOWN_S = 20.0
UPDATE_S = 0.2


class _UntilChanged(threading.Event):
    """Set as `stop` is, and also once the set-up has changed."""

    def __init__(self, stop: threading.Event, status: "RigStatus") -> None:
        super().__init__()
        self._stop, self._status = stop, status

    def is_set(self) -> bool:
        return self._stop.is_set() or self._status.config is not self._status.setup.config


@dataclass
class Supervisor:
    """Runs surveys, and passes the loop's progress to each watcher."""

    config: RunConfig
    stop: threading.Event
    watchers: list[Watch]
    control: Control | None = None
    status: "RigStatus | None" = None  # with a page or pins to show it

    def watch(self, progress: Progress) -> None:
        for watcher in self.watchers:
            watcher(progress)

    def surveys(self) -> Iterator[SurveySummary]:
        """Each survey as it is closed. A new set-up closes the open one, or drops it if it is empty."""
        if (status := self.status) is None:
            yield from run_configured(self.config, self.stop, self.watch, self.control)
            return
        from edge.appliance.history import discard_if_empty

        while True:
            status.reopen()
            until = _UntilChanged(self.stop, status)
            for summary in run_configured(status.config, until, self.watch, self.control):
                if until.is_set() and not self.stop.is_set() and discard_if_empty(summary, status.progress):
                    continue
                status.closed = summary
                yield summary
            if self.stop.is_set() or not until.is_set():
                return


@contextmanager
def supervising(config: RunConfig, stop: threading.Event, also: Watch | None = None) -> Iterator[Supervisor]:
    """A supervisor with the watchdog, page and pins that are configured. The others are not imported."""
    has_button = config.gpio and config.gpio.button is not None
    if not (config.autostart or config.status_page or has_button):
        raise RowscoutError(
            "With autostart = false nothing could start a survey. Add [status_page], or a button in [gpio]."
        )
    address = os.environ.get("NOTIFY_SOCKET")
    supervisor = Supervisor(config, stop, [also] if also else [])
    control = Control(config.autostart, config.block)
    with ExitStack() as stack:
        if address:
            from edge.appliance.service import Watchdog

            supervisor.control = control
            supervisor.watchers.insert(0, stack.enter_context(closing(Watchdog(address))).watch)
        if config.status_page is not None or config.gpio is not None:
            supervisor.control, supervisor.status = control, _show(stack, config, control)
            supervisor.watchers.insert(0, supervisor.status.watch)
        try:
            yield supervisor
        except RowscoutError as error:
            if status := supervisor.status:
                status.fault = str(error)
                # Nobody reads the journal in the field, so the reason stays up a while before the restart.
                wait_until(stop.is_set, FAULT_SHOWN_S if address else 0)
            raise


def _show(stack: ExitStack, config: RunConfig, control: Control) -> "RigStatus":
    """Start the lookout, the page and the pins, which run until `stack` closes."""
    from edge.appliance.setup import Setup
    from edge.appliance.status import RigStatus

    status, ended = RigStatus(Setup(config), control), threading.Event()

    def keep_updating() -> None:
        while not wait_until(ended.is_set, UPDATE_S):
            status.update()
        status.update()

    thread = threading.Thread(target=keep_updating, name="lookout", daemon=True)
    thread.start()
    stack.callback(thread.join)
    stack.callback(ended.set)
    if config.status_page is not None:
        from edge.appliance.page import serving

        stack.enter_context(serving(config.status_page, config.out, status))
    if config.gpio is not None:
        from edge.appliance.gpio import wired

        stack.enter_context(wired(config.gpio, status, control))
    return status
