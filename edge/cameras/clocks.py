"""Weighs all of a recording's clocks, to put its frames and its track on one.

Where they do not settle it, the error names the one option that does.
"""

from __future__ import annotations

import logging
import statistics
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import NO_TIME
from firmware_bridge.recordings import RecordedTrack
from firmware_bridge.track import SLOW_LOGGER_MAX_GAP_S
from firmware_bridge.utc import DAY_NS, SECOND_NS, format_iso, nearest_with_time_of_day, time_in_name, to_ns

if TYPE_CHECKING:
    from edge.cameras.video import Chapter

log = logging.getLogger(__name__)

SAME_NS = 2 * SECOND_NS  # clocks of whole seconds that agree
_NEAR_NS = 15 * SECOND_NS  # as far as the picture can correct a start afterwards
HOUR_NS = 3600 * SECOND_NS
_ZONE_STEP_NS, _WIDEST_ZONE_NS = HOUR_NS // 2, 14 * HOUR_NS


class Given(NamedTuple):
    """What the user gave to time a recording by."""

    track: RecordedTrack | None = None
    fps: float | None = None
    start_ns: int | None = None
    utc_offset_h: float | None = None
    paced: bool = False  # by a live receiver


class Reading(NamedTuple):
    """What one clock says of the first frame."""

    source: str
    time_ns: int
    is_utc: bool


GPS, SUBTITLES, CREATED = "GPS", "subtitles", "creation time"
TRUST = (GPS, "name", "metadata", SUBTITLES, "EXIF", CREATED)


class Timeline(NamedTuple):
    origin_ns: int  # the first frame's time
    is_utc: bool
    track: RecordedTrack | None  # on the same clock
    local_start_ns: int | None = None  # by the camera's clock, where UTC is unknown
    is_nominal: bool = False  # no rate is known, so the times give only an order


def video_readings(chapter: Chapter) -> list[Reading]:
    container, clock, readings = chapter.video.container, chapter.clock, []
    if clock.start_ns is not None:
        readings.append(Reading(GPS if clock.is_utc else SUBTITLES, clock.start_ns, clock.is_utc))
    if named := time_in_name(container.path.stem):
        readings.append(Reading("name", to_ns(named), named.tzinfo is not None))
    if container.started_utc_ns:
        readings.append(Reading("metadata", container.started_utc_ns, True))
    if created_ns := container.created_ns:
        # One that is a whole zone from the camera's clock is in UTC, at one end of the video or the other.
        for place, each in enumerate(readings):
            for start_ns in () if each.is_utc else (created_ns, created_ns - chapter.duration_ns):
                if zone_ns := nearest_zone_ns(each.time_ns - start_ns, 2 * SAME_NS):
                    readings[place] = Reading(each.source, each.time_ns - zone_ns, True)
        readings.append(Reading(CREATED, created_ns, False))
    return readings


def nearest_zone_ns(offset_ns: int, tolerance_ns: int) -> int | None:
    """The time zone that an offset between two clocks amounts to, if any."""
    zone_ns = round(offset_ns / _ZONE_STEP_NS) * _ZONE_STEP_NS
    return zone_ns if abs(zone_ns) <= _WIDEST_ZONE_NS and abs(offset_ns - zone_ns) <= tolerance_ns else None


def establish(name: Path, readings: Sequence[Reading], duration_ns: int, given: Given) -> Timeline:
    """The start is --start, or the most trusted clock in UTC, or else the first fix if no clock objects."""
    readings = sorted(readings, key=lambda each: (not each.is_utc, TRUST.index(each.source)))
    best, start_ns, track = next(iter(readings), None), given.start_ns, given.track
    if start_ns is None and best is not None:
        if best.is_utc:
            start_ns = best.time_ns
        elif given.utc_offset_h is not None and best.source != CREATED:
            start_ns = best.time_ns - round(given.utc_offset_h * HOUR_NS)
    span_ns = _span_ns(track) if track else None
    if track is None or span_ns is None or (start_ns is None and track.clock == "video"):
        if start_ns is None:
            return Timeline(0, False, track, best.time_ns if best else None)
        return Timeline(start_ns, True, track)
    if start_ns is None:
        is_utc = track.clock == "utc"
        origin_ns = _start_by_track(name, readings, duration_ns, span_ns, is_utc)
        return Timeline(origin_ns, is_utc, track, best.time_ns if best and not is_utc else None)
    if track.clock == "local":
        raise RowscoutError("The track's times are not UTC, so they cannot be matched to the frames' times.")
    if track.clock == "utc":
        _warn_if_apart((start_ns, start_ns + duration_ns), span_ns)
        return Timeline(start_ns, True, track)
    shift_ns = start_ns
    if track.clock == "undated":
        shift_ns = nearest_with_time_of_day(span_ns[0] % DAY_NS, start_ns) - span_ns[0]
    return Timeline(start_ns, True, track.in_utc(shift_ns))


def _span_ns(track: RecordedTrack) -> tuple[int, int] | None:
    """The times of the first fix and the last. One on its own is a logger's memory of an earlier day."""
    times_ns = sorted({pose.time_ns for pose in track.poses} - {NO_TIME})
    if track.poses and not times_ns:
        raise RowscoutError(
            "The track's points carry no times, so they place no frame. Export it with times."
        )
    if len(times_ns) < 2:
        return (times_ns[0], times_ns[0]) if times_ns else None
    usual_ns = statistics.median_low(later - earlier for earlier, later in pairwise(times_ns))
    most_ns = max(SLOW_LOGGER_MAX_GAP_S * SECOND_NS, 3 * usual_ns)
    close = [(earlier, later) for earlier, later in pairwise(times_ns) if later - earlier <= most_ns]
    return close[0][0], close[-1][1]


def _start_by_track(
    name: Path, readings: Sequence[Reading], duration_ns: int, span_ns: tuple[int, int], is_utc: bool
) -> int:
    """For a recording whose clocks state no zone."""
    first_ns, last_ns = span_ns
    for each in readings if is_utc else ():
        for start_ns in (each.time_ns, each.time_ns - duration_ns)[: 1 + (each.source == CREATED)]:
            if (zone_ns := nearest_zone_ns(start_ns - first_ns, _NEAR_NS)) is not None:
                start_ns -= zone_ns
                if first_ns + SAME_NS <= start_ns <= last_ns - duration_ns + SAME_NS:
                    log.info("The first frame is at %s, by its %s.", format_iso(start_ns), each.source)
                    return start_ns
                return first_ns
    same_length = abs(last_ns - first_ns - duration_ns) <= _NEAR_NS
    for each in readings:
        # A creation time is often that of an export, on another day.
        is_near = first_ns - _WIDEST_ZONE_NS <= each.time_ns <= last_ns + _WIDEST_ZONE_NS
        if each.source != CREATED or (is_near and not same_length):
            raise RowscoutError(_ask_for_start(name, each, span_ns if is_utc else None))
    log.info("The first frame is taken to be at the track's first fix. If it was not, give --start.")
    return first_ns


def _ask_for_start(name: Path, reading: Reading, span_ns: tuple[int, int] | None) -> str:
    message = (
        f"{name} begins at {format_iso(reading.time_ns)[:19]} by its {reading.source}, with no time zone. "
    )
    example = ""
    if span_ns:
        message += f"The track runs from {format_iso(span_ns[0])} to {format_iso(span_ns[1])}. "
        start_ns = span_ns[0] + (reading.time_ns - span_ns[0]) % HOUR_NS
        if start_ns <= span_ns[1] < start_ns + HOUR_NS and abs(reading.time_ns - start_ns) <= _WIDEST_ZONE_NS:
            example = f" If the camera's clock is right, that is --start {format_iso(start_ns)}"
    return f"{message}Give the first frame's UTC with --start.{example}"


def _warn_if_apart(frames_ns: tuple[int, int], track_ns: tuple[int, int]) -> None:
    if frames_ns[1] < track_ns[0] or frames_ns[0] > track_ns[1]:
        log.warning(
            "The frames (%s to %s) lie outside the track (%s to %s), so none has a position. "
            "Check the track, --start and the camera's clock.",
            *map(format_iso, (*frames_ns, *track_ns)),
        )
