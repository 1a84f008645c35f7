"""The state of the running rig, as the status page and the LED show it."""

import time
from collections.abc import Callable, Sequence
from typing import Literal

from edge.capture import QUALITY_NAMES, Control, Progress
from edge.survey import BLIND_ADVICE, DOUBTS

Level = Literal["good", "waiting", "trouble"]
Watch = Callable[[Progress], object]

_STALLED_S = 5.0
_STATE_NAMES = {"surveying": "Surveying", "parked": "Parked", "stopped": "Stopped", "unarmed": "Not armed"}


class RigStatus:
    """Holds the loop's newest `Progress`. Its readers work on their own threads, so the loop never waits."""

    def __init__(self, control: Control | None, watchers: Sequence[Watch] = ()) -> None:
        self.control = control
        self.progress = Progress(None)
        self.fault: str | None = None  # the error that ended the loop
        self._watchers = watchers
        self._told_s = time.monotonic()

    def watch(self, progress: Progress) -> None:
        self.progress, self._told_s = progress, time.monotonic()
        for watcher in self._watchers:
            watcher(progress)

    def condition(self) -> tuple[Level, str, tuple[str, ...]]:
        """The level, the state's name and the problems."""
        progress = self.progress
        if self.fault is not None:
            return "trouble", "Not running", (self.fault,)
        if not progress.beats and not progress.problems:
            return "waiting", "Starting", ()
        if time.monotonic() - self._told_s > _STALLED_S:
            return "trouble", "Stalled", ("no frames are being examined",)
        level: Level = "trouble" if progress.problems else "good" if progress.recording else "waiting"
        return level, _STATE_NAMES[progress.state], progress.problems

    def summary(self, control: Control) -> dict[str, object]:
        """The page's words and figures."""
        progress = self.progress
        level, state, problems = self.condition()
        pose, health = progress.pose, progress.health
        advice = sorted({BLIND_ADVICE[view.blind] for view in progress.views if view and view.blind})
        if progress.doubt:
            advice.append(f"The count here is in doubt: {DOUBTS[progress.doubt].fix}.")
        return {
            "level": level,
            "state": state,
            "problems": problems,
            "advice": advice,
            "started": control.surveying,
            "block": control.block,
            "bunches": progress.bunches if progress.recording else None,
            "dropped_frames": progress.dropped_frames,
            "cameras": len(progress.newest),
            "beats": progress.beats,
            "fix": pose and QUALITY_NAMES[pose.quality],
            "satellites": pose and pose.satellites,
            "speed_mps": pose and pose.speed_mps,
            "hours_left": health and health.hours_left,
            "free_bytes": health and health.free_bytes,
            "temperature_c": health and health.temperature_c,
        }
