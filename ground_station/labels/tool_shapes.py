"""The geometry that the readers of labelling tools' JSON and XML share."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from firmware_bridge.errors import RowscoutError
from ground_station.labels.outlines import Outlines

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])

ListedPhotos = Iterator[tuple[str, Outlines | None]]  # each photo's name, with None if nobody labelled it


def empty_outlines(source: str, width: Any, height: Any) -> Outlines:
    """For shapes in pixels of a photo of this size. Some files give no size."""
    size = round(float(width or 0)), round(float(height or 0))
    return Outlines(source, drawn_on=size if min(size) > 0 else None, in_px=True)


def turned_points(points: np.ndarray, degrees: Any, about: Sequence[float] | np.ndarray) -> np.ndarray:
    """The points rotated clockwise, as the picture is seen."""
    cos, sin = (each(math.radians(float(degrees or 0))) for each in (math.cos, math.sin))
    return (points - about) @ np.array([[cos, sin], [-sin, cos]]) + about if degrees else points


def box_corners(left: float, top: float, right: float, bottom: float, degrees: Any = 0) -> np.ndarray:
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)
    return turned_points(corners, degrees, corners.mean(axis=0))


def unread_shape(source: str, shape: str) -> RowscoutError:
    return RowscoutError(
        f"{source} has a shape of the kind {shape[:40]!r}, which Rowscout does not read. "
        "Export the bunches alone, as boxes or polygons."
    )


def add_grouped(outlines: Outlines, shapes: list[tuple[str, Any, np.ndarray, bool]]) -> None:
    """Add shapes, each a class, group id, points and whether it is a polygon. A group is one bunch."""
    groups = defaultdict(list)
    for number, (kind, group, points, outlined) in enumerate(shapes):
        groups[kind, outlined, number if group is None or not outlined else str(group)].append(points)
    for (kind, outlined, _), pieces in groups.items():
        outlines.add(kind, pieces, outlined=outlined)
