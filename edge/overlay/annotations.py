"""What a closed survey says about each of its frames, read one frame at a time."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from edge.survey import BLIND_ADVICE, DOUBTS, LATER_DOUBT, Doubt

Banner = tuple[str, str]  # a cause and its fix

_UNFAMILIAR = (
    "In doubt: the model does not know this scene",
    "Label about five frames, and run rowscout train",
)
_FAULTS = "blind, doubt, (SELECT unreliable FROM survey) OR unreliable"
# A bunch's best view stands in for its detections only where none comes as early, so every bunch is shown.
_FRAMES = f"""
WITH counted AS (
    SELECT b.id AS bunch, camera_id, track, frame_id, x0, y0, x1, y1,
        (SELECT unreliable FROM survey) OR b.unreliable OR b.doubt NOT NULL AS doubted
    FROM bunches b JOIN frames f ON f.id = frame_id
), views AS (
    SELECT d.frame_id, 0 AS best, d.x0, d.y0, d.x1, d.y1, d.track, bunch, doubted
    FROM detections d JOIN frames f ON f.id = d.frame_id
    LEFT JOIN counted c ON c.camera_id = f.camera_id AND c.track = d.track
    UNION ALL SELECT frame_id, 1, x0, y0, x1, y1, track, bunch, doubted FROM counted
), boxes AS (
    SELECT *, row_number() OVER (PARTITION BY bunch ORDER BY frame_id, best) = 1 AS is_first FROM views
)
SELECT id, camera_id, number, photo, time_ns, width_px, height_px, shift_x_px, shift_y_px, {_FAULTS},
    x0, y0, x1, y1, track, bunch, doubted, is_first
FROM frames LEFT JOIN boxes ON frame_id = id AND (is_first OR NOT best) ORDER BY id
"""


@dataclass(frozen=True, slots=True)
class MarkedBox:
    corners: tuple[float, float, float, float]
    track: int | None
    bunch_id: int | None  # None for a box that was not counted
    doubted: bool


@dataclass(frozen=True, slots=True)
class AnnotatedFrame:
    camera_id: int
    number: int
    photo: str | None
    time_ns: int
    size: tuple[int, int]
    shift: complex  # since the examined frame before
    banners: list[Banner]
    boxes: list[MarkedBox]
    bunches: int  # shown so far, by any camera
    doubted: int  # of those


def annotated_frames(database: sqlite3.Connection) -> Iterator[AnnotatedFrame]:
    """The examined ones."""
    bunches = doubted = 0
    for frame, rows in groupby(database.execute(_FRAMES), lambda row: row[:12]):
        _, camera_id, number, photo, time_ns, width, height, shift_x, shift_y, *faults = frame
        boxes = []
        for *_, x0, y0, x1, y1, track, bunch_id, is_doubted, is_first in rows:
            if x0 is not None:
                boxes.append(MarkedBox((x0, y0, x1, y1), track, bunch_id, bool(is_doubted)))
            if bunch_id is not None and is_first:
                bunches, doubted = bunches + 1, doubted + bool(is_doubted)
        shift, banners = complex(shift_x or 0, shift_y or 0), _banners(*faults)
        yield AnnotatedFrame(
            camera_id, number, photo, time_ns, (width, height), shift, banners, boxes, bunches, doubted
        )


def passed_over(
    earlier: AnnotatedFrame, later: AnnotatedFrame, number: int, photo: str | None
) -> AnnotatedFrame:
    """Between two examined frames, each box is on its way to its next sighting, or moves with the row."""
    share = (number - earlier.number) / (later.number - earlier.number)
    sighted = {box.track: box.corners for box in later.boxes}
    boxes = []
    for box in earlier.boxes:
        carried = np.add(box.corners, (later.shift.real, later.shift.imag) * 2)
        corners = (1 - share) * np.array(box.corners) + share * np.array(sighted.get(box.track, carried))
        if (corners[2:] > 0).all() and (corners[:2] < earlier.size).all():
            boxes.append(replace(box, corners=tuple(corners.clip(0, earlier.size * 2).tolist())))
    time_ns = earlier.time_ns + round(share * (later.time_ns - earlier.time_ns))
    return replace(earlier, number=number, photo=photo, time_ns=time_ns, boxes=boxes)


def most_banners(database: sqlite3.Connection) -> int:
    """On any one frame."""
    combinations = database.execute(f"SELECT DISTINCT {_FAULTS} FROM frames")
    return max((len(_banners(*faults)) for faults in combinations), default=0)


def usual_sizes(database: sqlite3.Connection) -> dict[int, tuple[int, int]]:
    """Each camera's most common frame size."""
    sizes = database.execute(
        "SELECT camera_id, width_px, height_px FROM frames GROUP BY 1, 2, 3 ORDER BY 1, count(*)"
    )
    return {camera_id: (width, height) for camera_id, width, height in sizes}


def _banners(blind: Any, doubt: Doubt | None, unfamiliar: int | None) -> list[Banner]:
    banners = []
    if blind:
        banners.append((f"Not surveyed: the picture is {blind.replace('_', ' ')}", BLIND_ADVICE[blind]))
    if doubt:
        cause, fix = DOUBTS.get(doubt, LATER_DOUBT)
        banners.append((f"In doubt: {cause}", fix[0].upper() + fix[1:]))
    if unfamiliar:
        banners.append(_UNFAMILIAR)
    return banners
