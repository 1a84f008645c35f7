"""The progress bar of a recording, or the status line of a live camera."""

import logging
import sys
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from edge.capture.progress import Progress
from edge.survey import DOUBTS
from firmware_bridge.wording import counted

if TYPE_CHECKING:
    from tqdm import tqdm

log = logging.getLogger(__name__)

_TERMINAL_INTERVAL_S, _JOURNAL_INTERVAL_S = 0.2, 30.0
QUALITY_NAMES = {"gps": "GPS", "dgps": "DGPS", "rtk_float": "RTK float", "rtk_fixed": "RTK", None: "fix"}
_SAID_OTHERWISE = ("no position", "unfamiliar scene")


def status_text(progress: Progress) -> str:
    if not progress.recording:
        return ", ".join(
            ["waiting to be armed" if progress.state == "unarmed" else "stopped", *progress.problems]
        )
    pose = progress.pose
    parts = [counted(progress.bunches, "bunch", "bunches"), QUALITY_NAMES[pose.quality] if pose else "NO FIX"]
    if pose is not None and pose.speed_mps is not None:
        parts.append(f"{3.6 * pose.speed_mps:.1f} km/h")
    if progress.dropped_frames:
        parts.append(f"{progress.dropped_frames:,} dropped")
    if progress.state == "parked":
        parts.append("parked")
    if progress.unreliable:
        parts.append("UNRELIABLE")
    parts += [problem.upper() for problem in progress.problems if problem not in _SAID_OTHERWISE]
    if progress.doubt:
        parts.append(DOUBTS[progress.doubt].fix)
    return ", ".join(parts)


class StatusLine:
    """On a terminal one line is redrawn. Elsewhere, as in a service's journal, one is logged now and then."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._due_s = 0.0 if self._on_terminal else time.monotonic() + _JOURNAL_INTERVAL_S
        self._stack = ExitStack()
        self._bar: tqdm | None = None

    def show(self, progress: Progress) -> None:
        now_s = time.monotonic()
        if now_s < self._due_s:
            return
        self._due_s = now_s + (_TERMINAL_INTERVAL_S if self._on_terminal else _JOURNAL_INTERVAL_S)
        if not self._on_terminal:
            log.info("%s frames, %s", f"{progress.frames:,}", status_text(progress))
            return
        if self._bar is None:
            from tqdm.contrib.logging import tqdm_logging_redirect

            self._bar = self._stack.enter_context(
                tqdm_logging_redirect(
                    total=progress.total_frames, unit=" frames", leave=False, dynamic_ncols=True, miniters=0
                )
            )
        self._bar.set_postfix_str(status_text(progress), refresh=False)
        self._bar.update(progress.frames - self._bar.n)

    def close(self) -> None:
        """Clears the line. It comes back if more is shown."""
        self._stack.close()
        self._bar = None
