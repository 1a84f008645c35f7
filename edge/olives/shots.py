"""Pictures of trays with their time and place, from files or from a live camera."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge.cameras import Camera
from edge.images import Image, halved, open_photo
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions
from firmware_bridge.recordings.photos import photo_times, read_tags
from firmware_bridge.utc import SECOND_NS, to_ns

log = logging.getLogger(__name__)

USUAL_LONG_SIDE = 1000  # an olive in a crate that fills the picture is then some 25 pixels wide
SETTLING_S = 2  # for a live camera's exposure and white balance


@dataclass(frozen=True)
class Shot:
    name: str
    size: tuple[int, int]  # of the original, as it is stored
    read: Callable[[int], Image]  # upright, with at least this long side if the original has it
    time_ns: int | None = None  # on whatever clock the shots share
    utc_ns: int | None = None
    camera_time: str | None = None  # by the camera's own clock, whose zone may be unknown
    pose: Pose | None = None


def photo_shot(name: str, path: Path) -> Shot:
    photo, tag = open_photo(path), read_tags(path)
    (time_ns,), is_utc = photo_times([tag])  # one at a time: a lot's photos may be from several cameras
    return Shot(
        name,
        photo.stored_size,
        photo.decode,
        to_ns(tag.taken) if tag.taken else time_ns,
        time_ns if is_utc else None,
        tag.taken.isoformat(timespec="seconds") if tag.taken else None,
        tag.pose,
    )


def camera_shots(
    camera: Camera, positions: Positions, every_s: float | None, stop: threading.Event
) -> Iterator[Shot]:
    """One picture, or one every `every_s` until `stop` is set."""
    due_ns = None
    started = time.strftime("%Y%m%d-%H%M%S")  # so that a later run overwrites no overlay
    for frame in camera:
        if stop.is_set():
            return
        if due_ns is None:
            due_ns = frame.time_ns + (SETTLING_S * SECOND_NS if camera.live else 0)
        if frame.time_ns < due_ns:
            continue
        positions.wait_until_settled(frame.time_ns)
        positions.take_new()  # or they would pile up
        pose = positions.pose_at(frame.time_ns)
        name = frame.name or f"{started}-{frame.index:06d}"
        if pose is None and positions.kind != "none":
            log.warning("%s has no position: the receiver had no fix.", name)
        yield Shot(
            name,
            (frame.image.shape[1], frame.image.shape[0]),
            partial(halved, frame.image),
            frame.time_ns,
            frame.utc_ns or (pose.utc_ns if pose else None),
            pose=pose,
        )
        if every_s is None:
            return
        due_ns = frame.time_ns + round(every_s * SECOND_NS)
