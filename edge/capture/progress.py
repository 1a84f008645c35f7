"""What passes between the loop and whoever attends it: its progress out, and their orders in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge.cameras import Frame
from edge.capture.feed import Examined
from edge.capture.health import Health
from edge.motion import Motion
from edge.survey import Doubt, storable
from firmware_bridge.pose import Pose

MAX_BLOCK_CHARACTERS = 200
State = Literal["surveying", "parked", "stopped", "unarmed"]


@dataclass(frozen=True, slots=True)
class Progress:
    """Nothing in it changes afterwards, so any thread may keep it."""

    total_frames: int | None  # None from a live camera
    recording: bool = False  # a survey is open
    frames: int = 0  # of the open survey, examined or passed over
    bunches: int = 0
    dropped_frames: int = 0
    pose: Pose | None = None
    unreliable: bool = False
    state: State = "stopped"
    block: str | None = None
    path: Path | None = None  # of the open survey
    beats: int = 0  # frames that the cameras have given, examined or not
    newest: tuple[Frame | None, ...] = ()  # of each camera; None while it is lost
    arrived_s: tuple[float, ...] = ()  # when each came, on the monotonic clock
    views: tuple[Examined | None, ...] = ()  # of each camera; two a second while parked or stopped
    health: Health | None = None
    problems: tuple[str, ...] = ()  # what is wrong now, in a few words each, the worst first
    doubt: Doubt | None = None  # about the ground now in view
    motions: tuple[Motion, ...] = ()  # of each camera, while a survey is open
    clarity: tuple[
        tuple[str | None, float | None], ...
    ] = ()  # the latest bunches' `not_rated` and `berry_px`
    examining_s: float = 0.0  # how long the latest examined frame took
    stops: int = 0  # those of `Control.stops` that have been obeyed


class Control:
    """Starts, stops and names surveys from another thread, while the cameras stay up.

    The loop obeys at its next frame. No method blocks or takes a lock.
    """

    def __init__(self, surveying: bool = True, block: str | None = None) -> None:
        self.surveying = surveying
        # One for each stretch between stops, so that orders which come at once are not mixed up.
        self.names = [block]

    @property
    def block(self) -> str | None:
        return self.names[-1]

    @property
    def stops(self) -> int:
        return len(self.names) - 1

    def start(self) -> None:
        self.surveying = True

    def stop(self) -> None:
        if self.surveying:
            self.surveying = False
            self.names.append(self.block)

    def name_block(self, name: str | None) -> None:
        """Names or renames the open survey, and those that follow. A stopped one keeps its name."""
        self.names[-1] = block_name(name)


def block_name(typed: str | None) -> str | None:
    return storable((typed or "").strip()[:MAX_BLOCK_CHARACTERS]) or None
