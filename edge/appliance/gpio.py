"""A status LED and a start button on a Raspberry Pi's header."""

import itertools
import logging
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from edge.appliance.status import RigStatus
from edge.capture import Control, GpioSettings

log = logging.getLogger(__name__)

HOLD_S = 0.7  # a twig or a jolt presses for less
TICK_S = 0.125
# Lit or dark, a tick each.
PATTERNS = {"good": "#", "waiting": "##..............", "warning": "######..", "trouble": "#."}


@contextmanager
def wired(settings: GpioSettings, status: RigStatus, control: Control) -> Iterator[None]:
    """Run the LED and the button. A pin that cannot be used gives a warning, and the survey goes on."""
    with ExitStack() as stack:
        try:
            _connect(stack, settings, status, control)
        except ImportError as error:  # gpiozero's BadPinFactory is one
            log.warning(
                "The LED and the button are off (%s). They need a Raspberry Pi, and the libraries that "
                "systemd/install.sh puts on it.",
                error,
            )
        yield


def _connect(stack: ExitStack, settings: GpioSettings, status: RigStatus, control: Control) -> None:
    import gpiozero

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gpiozero.PinFactoryFallback)
        gpiozero.Device.ensure_pin_factory()
    # lgpio raises its own error for a pin that the kernel or another program holds.
    faults = (gpiozero.GPIOZeroError, OSError, getattr(sys.modules.get("lgpio"), "error", OSError))
    try:
        if settings.button is not None:
            button = stack.enter_context(gpiozero.Button(settings.button, bounce_time=0.02, hold_time=HOLD_S))
            button.when_held = lambda: control.stop() if control.surveying else control.start()
        if settings.led is not None:
            led, ended = stack.enter_context(gpiozero.LED(settings.led)), threading.Event()
            blinker = threading.Thread(target=_blink, args=(led, status, ended), name="led", daemon=True)
            blinker.start()
            stack.callback(blinker.join)
            stack.callback(ended.set)
    except faults as error:
        log.warning("A pin in [gpio] cannot be used (%s). Choose a free one, by its GPIO number.", error)


def _blink(led: Any, status: RigStatus, ended: threading.Event) -> None:
    for tick in itertools.count():
        if ended.is_set():
            return
        pattern = PATTERNS[status.condition().level]
        led.value = pattern[tick % len(pattern)] == "#"
        time.sleep(TICK_S)
