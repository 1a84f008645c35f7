"""Writes a track as CSV, one row a fix."""

import csv
from collections.abc import Iterable
from operator import attrgetter
from typing import TextIO

from firmware_bridge.pose import NO_TIME, Pose
from firmware_bridge.utc import format_iso

_MEASURES = (
    "altitude_m",
    "height_m",
    "speed_mps",
    "course_deg",
    "heading_deg",
    "pitch_deg",
    "roll_deg",
    "gimbal_yaw_deg",
    "gimbal_pitch_deg",
    "gimbal_roll_deg",
    "error_m",
    "hdop",
)


def write_csv(poses: Iterable[Pose], file: TextIO, flush: bool = False) -> int:
    """Write a header and a row for each pose, and return the number of poses."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(("time", "lat", "lon", "elapsed_s", *_MEASURES, "satellites", "quality", "after_loss"))
    measures = attrgetter(*_MEASURES)
    count, first_ns = 0, None
    for pose in poses:
        if first_ns is None and pose.time_ns != NO_TIME:
            first_ns = pose.time_ns
        writer.writerow(
            (
                "" if pose.utc_ns is None else format_iso(pose.utc_ns),
                f"{pose.lat:.9f}",
                f"{pose.lon:.9f}",
                ""
                if first_ns is None or pose.time_ns == NO_TIME
                else f"{(pose.time_ns - first_ns) / 1e9:.3f}",
                *["" if value is None else f"{value:.3f}" for value in measures(pose)],
                pose.satellites,
                pose.quality,
                int(pose.after_loss),
            )
        )
        count += 1
        if flush:
            file.flush()
    return count
