"""The state of the running rig, as the status page and the LED show it."""

import secrets
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from edge.appliance import history
from edge.appliance.lookout import UNFAMILIAR_ADVICE, Lookout
from edge.appliance.setup import Setup
from edge.capture import QUALITY_NAMES, Control, Progress, block_name
from edge.files import write_file
from edge.survey import BLIND_ADVICE, DOUBTS, SurveySummary

Level = Literal["good", "waiting", "warning", "trouble"]

BLOCK_FILE = ".open-block"
RECEIVER_ADVICE = "Check the GPS receiver's plug, power and wiring."
_STALLED_S, _QUIET_S = 5.0, 1.5
_STATE_NAMES = {"surveying": "Surveying", "parked": "Parked", "stopped": "Stopped", "unarmed": "Not armed"}
_FREE_SPACE = "Sync the surveys and delete them, or fit another card."
# By words in the loop's problems. The first that fits is taken.
_ADVICE = {
    "disk full": f"Nothing is being logged. {_FREE_SPACE}",
    "disk failed": "Nothing is being logged. Switch off, and reseat or replace the card.",
    "disk nearly full": _FREE_SPACE,
    "no frames from": "Stop driving, and check the camera's cable. A ribbon needs the power off.",
    DOUBTS["track_disagrees"].cause: "Check the distance and the lens in Set-up.",
    DOUBTS["unlinked"].cause: "Slow down, and check the focus and the lamp.",
    DOUBTS["too_far_apart"].cause: "Slow down.",
    DOUBTS["partly_covered"].cause: "Clear the lens, and drive that ground again.",
    **{blind.replace("_", " "): fix for blind, fix in BLIND_ADVICE.items()},
    "receiver lost": RECEIVER_ADVICE,
    "no position": "The receiver has no fix. Wait under open sky.",
    "unfamiliar scene": UNFAMILIAR_ADVICE,
    "hot": "Frames are skipped. Shade the box, and check its fan.",
}


class Condition(NamedTuple):
    level: Level
    state: str
    problems: dict[str, str]  # with the advice for each, the worst first


class Interruption:
    """Keeps the open survey's name on the disk, so that it can be offered after a restart."""

    def __init__(self, out: str) -> None:
        self._path = Path(out, BLOCK_FILE)
        self.block: str | None = None  # until the driver has answered
        with suppress(OSError, ValueError):
            self.block = block_name(self._path.read_text(encoding="utf-8"))
        self._noted = self.block

    def note(self, open_block: str | None) -> None:
        if (block := open_block or self.block) == self._noted:
            return
        self._noted = block
        with suppress(OSError):  # the loop names a failed disk
            write_file(self._path, (block or "").encode())


class RigStatus:
    """Holds the loop's newest `Progress`. Its readers work on their own threads, so the loop never waits."""

    def __init__(self, setup: Setup, control: Control) -> None:
        self.setup, self.control = setup, control
        self.boot = secrets.token_hex(4)
        self.fault: str | None = None  # the error that ended the loop
        self.closed: SurveySummary | None = None
        self.interruption = Interruption(setup.config.out)
        self.reopen()

    def reopen(self) -> None:
        """Adopt the newest set-up, and forget what the cameras showed under the last."""
        self.lookout = Lookout(len(self.setup.config.cameras))
        self.config, self.progress, self._told_s = self.setup.config, Progress(None), time.monotonic()

    def watch(self, progress: Progress) -> None:
        self.progress, self._told_s = progress, time.monotonic()
        self.lookout.unread.append(progress)
        if progress.recording:
            self.closed = None

    def update(self) -> None:
        """The work that `watch` leaves for another thread."""
        self.lookout.update(self.config)
        if not self.control.surveying or self.progress.state == "unarmed":
            self.interruption.note(None)
        elif self.progress.recording:
            self.interruption.note(self.control.block)

    def rename(self, path: Path, name: str) -> None:
        """Rename a closed survey. If the next would inherit its name, that is corrected too."""
        history.rename(path, name)
        if (closed := self.closed) and closed.path == path:
            self.closed = replace(closed, block=block_name(name))
            if not self.control.surveying and self.control.block == closed.block:
                self.control.name_block(name)

    def has_picture(self, progress: Progress, camera: int) -> bool:
        """Whether the camera's newest frame is fresh enough to pass for live."""
        if self.fault is not None or camera >= len(progress.newest) or progress.newest[camera] is None:
            return False
        return time.monotonic() - progress.arrived_s[camera] < self._patience_s(camera)

    def _patience_s(self, camera: int) -> float:
        return _QUIET_S + 1 / self.config.cameras[camera].settings.rate_hz

    def condition(self) -> Condition:
        progress, control, now_s = self.progress, self.control, time.monotonic()
        if self.fault is not None:
            cause, _, fix = self.fault.partition(". ")
            return Condition("trouble", "Not running", {cause: fix})
        if progress.recording and (progress.stops != control.stops or self.config is not self.setup.config):
            return Condition("waiting", "Saving", {})
        if not progress.beats and not progress.problems:
            return Condition("waiting", "Starting", {})
        if now_s - self._told_s > _STALLED_S:
            advice = "Stop driving. If it lasts over a minute, switch off and on."
            return Condition("trouble", "Stalled", {"no frames are being examined": advice})
        quiet = [  # sooner than the loop, which waits for `timeout_s`
            "no frames from camera" + (f" {number + 1}" if len(progress.arrived_s) > 1 else "")
            for number, arrived_s in enumerate(progress.arrived_s)
            if now_s - arrived_s > self._patience_s(number)
        ]
        problems = {problem: self._advice(problem) for problem in (*progress.problems, *quiet)}
        warnings = self.lookout.warnings
        level: Level = "trouble" if problems else "warning" if warnings else "good"
        if level == "good" and not progress.recording:
            level = "waiting"
        return Condition(level, _STATE_NAMES[progress.state], problems | warnings)

    def _advice(self, problem: str) -> str:
        if problem == "no position" and not self.config.gps:
            return "No receiver is named. Set `gps` in the config."
        return next((advice for words, advice in _ADVICE.items() if words in problem), "")

    def summary(self) -> dict[str, object]:
        """The page's words and figures."""
        closed, progress, control = self.closed, self.progress, self.control
        level, state, problems = self.condition()
        if state in ("Not running", "Stalled"):
            progress = Progress(None, newest=progress.newest)
        pose, health = None if "receiver lost" in progress.problems else progress.pose, progress.health
        result = history.result_of(closed) if closed else None
        return {
            "boot": self.boot,
            "level": level,
            "state": state,
            "problems": list(problems.items()),
            "started": control.surveying,
            "stops": control.stops,
            "block": control.block,
            "interrupted": self.interruption.block,
            "bunches": result["bunches"] if result else progress.bunches if progress.recording else None,
            "result": result,
            "dropped_frames": progress.dropped_frames,
            "cameras": len(self.config.cameras),
            "fix": pose and QUALITY_NAMES[pose.quality],
            "place": pose and (pose.lon, pose.lat),
            "satellites": pose and pose.satellites,
            "speed_mps": pose and pose.speed_mps,
            "hours_left": health and health.hours_left,
            "temperature_c": health and health.temperature_c,
        }
