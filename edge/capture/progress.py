"""What passes between the loop and whoever attends it: its progress out, and their orders in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge.cameras import Frame
from edge.capture.feed import Examined
from edge.capture.health import Health
from edge.survey import Doubt, storable
from firmware_bridge.pose import Pose

MAX_BLOCK_CHARACTERS = 200
State = Literal["surveying", "parked", "stopped", "unarmed"]


@dataclass(frozen=True, slots=True)
class Progress:
    """Nothing in it changes afterwards, so any thread may keep it."""

    total_frames: int | None  # None from a live camera
    recording: bool = False  # a survey is open
    frames: int = 0
    bunches: int = 0
    dropped_frames: int = 0
    pose: Pose | None = None
    unreliable: bool = False
    state: State = "stopped"
    block: str | None = None
    path: Path | None = None  # of the open survey
    beats: int = 0  # frames that the cameras have given, examined or not
    newest: tuple[Frame | None, ...] = ()  # of each camera
    views: tuple[Examined | None, ...] = ()  # of each camera; two a second while parked or stopped
    health: Health | None = None
    problems: tuple[str, ...] = ()  # what is wrong now, in a few words each, the worst first
    doubt: Doubt | None = None  # about the ground now in view


class Control:
    """Starts, stops and names surveys from another thread, while the cameras stay up.

    The loop obeys at its next frame. No method blocks or takes a lock.
    """

    def __init__(self, surveying: bool = True, block: str | None = None) -> None:
        self.surveying = surveying
        self.block = block
        self.stops = 0  # so that a stop is not lost when a start follows within one frame

    def start(self) -> None:
        self.surveying = True

    def stop(self) -> None:
        self.surveying = False
        self.stops += 1

    def name_block(self, name: str | None) -> None:
        """An open survey without a name takes it. One with another name is closed, and a new one begins."""
        self.block = storable((name or "").strip()[:MAX_BLOCK_CHARACTERS]) or None
