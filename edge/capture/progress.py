"""What the loop tells whoever watches it. Nothing in it changes afterwards, so any thread may keep it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge.cameras import Frame
from edge.capture.health import Health
from edge.capture.sight import Blindness
from edge.vision import Detections
from firmware_bridge.pose import Pose

State = Literal["surveying", "parked", "stopped", "unarmed"]


@dataclass(frozen=True, slots=True)
class View:
    """A frame that was examined. Its pixels are shared with the loop: copy them before drawing."""

    frame: Frame
    detections: Detections  # none in a blind frame
    blind: Blindness | None


@dataclass(frozen=True, slots=True)
class Progress:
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
    views: tuple[View | None, ...] = ()  # of each camera; two a second while parked or stopped
    health: Health | None = None
    problems: tuple[str, ...] = ()  # what is wrong now, in a few words each, the worst first
