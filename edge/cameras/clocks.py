"""Weighs all of a recording's clocks, to put its frames and its track on one. Nothing else decides a time.

Where they do not settle it, the error names the one option that does.
"""

from __future__ import annotations

import logging
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edge.cameras.card import gopro_chapter
from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import NO_TIME, Pose
from firmware_bridge.recordings import RecordedTrack
from firmware_bridge.track import SLOW_LOGGER_MAX_GAP_S
from firmware_bridge.utc import DAY_NS, SECOND_NS, format_iso, nearest_with_time_of_day, time_in_name, to_ns

if TYPE_CHECKING:
    from edge.cameras.video import Chapter
    from firmware_bridge.recordings import PhotoTags

log = logging.getLogger(__name__)

NOMINAL_FPS = 10.0  # only orders photos: used where no position depends on their times
SAME_NS = 2 * SECOND_NS  # clocks of whole seconds that agree
_NEAR_NS = 15 * SECOND_NS  # as far as the picture can correct a start afterwards
_HOUR_NS = 3600 * SECOND_NS
_ZONE_STEP_NS, _WIDEST_ZONE_NS = _HOUR_NS // 2, 14 * _HOUR_NS
_OLDEST_FIX_NS = 300 * SECOND_NS
_MOST_PHOTOS_A_SECOND = 30
_SERIES_PHOTOS = 4  # in time order by their names. Shuffled names give runs of two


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
                if zone_ns := _zone_ns(each.time_ns - start_ns, 2 * SAME_NS):
                    readings[place] = Reading(each.source, each.time_ns - zone_ns, True)
        readings.append(Reading(CREATED, created_ns, False))
    return readings


def _zone_ns(offset_ns: int, tolerance_ns: int) -> int | None:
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
            start_ns = best.time_ns - round(given.utc_offset_h * _HOUR_NS)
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
            if (zone_ns := _zone_ns(start_ns - first_ns, _NEAR_NS)) is not None:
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
        start_ns = span_ns[0] + (reading.time_ns - span_ns[0]) % _HOUR_NS
        if (
            start_ns <= span_ns[1] < start_ns + _HOUR_NS
            and abs(reading.time_ns - start_ns) <= _WIDEST_ZONE_NS
        ):
            example = f" If the camera's clock is right, that is --start {format_iso(start_ns)}"
    return f"{message}Give the first frame's UTC with --start.{example}"


def _warn_if_apart(frames_ns: tuple[int, int], track_ns: tuple[int, int]) -> None:
    if frames_ns[1] < track_ns[0] or frames_ns[0] > track_ns[1]:
        log.warning(
            "The frames (%s to %s) lie outside the track (%s to %s), so none has a position. "
            "Check the track, --start and the camera's clock.",
            *map(format_iso, (*frames_ns, *track_ns)),
        )


def time_photos(
    folder: Path, photos: Sequence[Path], tags: Sequence[PhotoTags], given: Given
) -> tuple[list[int | None], Timeline]:
    """Each photo's time on the timeline. Without a given track, the photos' own positions place them."""
    times_ns, is_utc = photo_times(tags, given.utc_offset_h)
    if _repeated_times(times_ns):
        times_ns = _end_to_end(times_ns, [gopro_chapter(photo) for photo in photos])
    known_ns = [time for time in times_ns if time is not None]
    fps, is_repeated = given.fps, _repeated_times(times_ns)
    all_timed = all(time is not None or not tag.readable for tag, time in zip(tags, times_ns, strict=True))
    if fps and is_utc and all_timed and not (is_repeated or given.paced or given.start_ns is not None):
        log.warning("The photos carry their own times, so --fps is ignored. Add --start to replace them.")
        fps = None
    if fps is None and is_repeated:
        raise RowscoutError(
            f"The photos in {folder} repeat their times. If they are one camera's and named in order, "
            "give their rate with --fps. Otherwise put each camera's in a folder of its own."
        )
    if fps is None and not known_ns and (given.track or given.paced) and len(photos) > 1:
        raise RowscoutError(
            f"The photos in {folder} carry no times. Give their rate with --fps, as in --fps 10."
        )
    first_ns, is_nominal = min(known_ns, default=0), fps is None and not known_ns
    # --fps discards the photos' times, but for the date of a survey without a track.
    says_start = known_ns and (fps is None or (given.track is None and not is_utc) or (is_utc and all_timed))
    readings = [Reading("EXIF", first_ns, is_utc)] if says_start else []
    if fps is None and known_ns:
        elapsed_ns = [None if time is None else time - first_ns for time in _spread(times_ns)]
    else:
        elapsed_ns = [round(index * 1e9 / (fps or NOMINAL_FPS)) for index in range(len(photos))]
    timeline = establish(folder, readings, max(time or 0 for time in elapsed_ns), given)
    times_ns = [None if time is None else time + timeline.origin_ns for time in elapsed_ns]
    timeline = timeline._replace(is_utc=timeline.is_utc and not is_nominal)
    if not (given.track or given.paced) and (track := _photo_track(tags, times_ns, timeline.is_utc)).poses:
        # Times that only give an order say nothing of what a vehicle could reach.
        timeline = timeline._replace(track=replace(track, dropped=0) if is_nominal else track)
    return times_ns, timeline


def photos_as_track(tags: Sequence[PhotoTags], utc_offset_h: float | None) -> RecordedTrack:
    times_ns, is_utc = photo_times(tags, utc_offset_h)
    return _photo_track(tags, _spread(times_ns), is_utc)


def photo_times(
    tags: Sequence[PhotoTags], utc_offset_h: float | None = None
) -> tuple[list[int | None], bool]:
    """Each photo's time, and whether the times are UTC. Otherwise only their differences mean something."""
    if not any(tag.taken for tag in tags):
        return [tag.gps_ns for tag in tags], any(tag.gps_ns for tag in tags)
    offset_ns = _camera_clock_offset_ns(tags) if utc_offset_h is None else round(utc_offset_h * _HOUR_NS)
    times_ns = [
        None if tag.taken is None else to_ns(tag.taken) - (0 if tag.taken.tzinfo else offset_ns or 0)
        for tag in tags
    ]
    if offset_ns is not None or not any(tag.taken and tag.taken.tzinfo for tag in tags):
        return times_ns, offset_ns is not None
    # Beside photos that state their zone, one that does not has no usable time.
    return [
        time if tag.taken and tag.taken.tzinfo else None for tag, time in zip(tags, times_ns, strict=True)
    ], True


def _camera_clock_offset_ns(tags: Sequence[PhotoTags]) -> int | None:
    """A photo's GPS time is that of the last fix, so the freshest tell the offset best."""
    both = [
        (to_ns(tag.taken), tag.gps_ns) for tag in tags if tag.taken and not tag.taken.tzinfo and tag.gps_ns
    ]
    if not both:
        return None
    offset_ns = sorted(taken_ns - gps_ns for taken_ns, gps_ns in both)[len(both) // 10]
    if _is_frozen(tags):
        return _zone_ns(offset_ns, _OLDEST_FIX_NS)
    zone_ns = _zone_ns(offset_ns, SECOND_NS) if len(both) > 1 else None
    return offset_ns if zone_ns is None else zone_ns


def _is_frozen(tags: Sequence[PhotoTags]) -> bool:
    """Whether photos of different moments all carry one fix, which may then be of any age."""
    taken_ns = [to_ns(tag.taken) for tag in tags if tag.taken and tag.gps_ns]
    is_one_fix = len({tag.gps_ns for tag in tags if tag.gps_ns}) == 1
    return is_one_fix and max(taken_ns, default=0) - min(taken_ns, default=0) > SAME_NS


def _repeated_times(times_ns: Sequence[int | None]) -> bool:
    """Whether photos, in the order of their names, share one time or run through the same times twice."""
    known_ns = [time for time in times_ns if time is not None]
    most = max(Counter(known_ns).values(), default=0)
    if most > _MOST_PHOTOS_A_SECOND or most == len(known_ns) > 2 * _SERIES_PHOTOS:
        return True
    starts = [0, *(place for place in range(1, len(known_ns)) if known_ns[place] < known_ns[place - 1])]
    if len(starts) * _SERIES_PHOTOS > len(known_ns):
        return False
    series = sorted((known_ns[start:end] for start, end in pairwise([*starts, len(known_ns)])), key=len)
    return any(
        2 * (min(one[-1], other[-1]) - max(one[0], other[0])) > one[-1] - one[0] > 0
        for one, other in combinations(series[-20:], 2)
        if len(one) >= _SERIES_PHOTOS
    )


def _end_to_end(
    times_ns: Sequence[int | None], chapters: Sequence[tuple[int, int] | None]
) -> list[int | None]:
    """For frames that were taken out of a GoPro's chapters, each timed from the recording's start."""
    known_ns = [time for time in times_ns if time is not None]
    step_ns = statistics.median_low(later - earlier for earlier, later in pairwise(known_ns))
    joined_ns: list[int | None] = []
    shift_ns = 0
    last: tuple[int, tuple[int, int] | None] | None = None
    for time_ns, chapter in zip(times_ns, chapters, strict=True):
        if time_ns is not None:
            follows = last and last[1] and chapter == (last[1][0], last[1][1] + 1)
            if last and follows and time_ns + shift_ns <= last[0]:
                shift_ns = last[0] + step_ns - time_ns
            time_ns += shift_ns
            last = time_ns, chapter
        joined_ns.append(time_ns)
    return joined_ns


def _spread(times_ns: Sequence[int | None]) -> list[int | None]:
    """Photos that carry the same whole second are spaced evenly through it, in the order of their names."""
    counts = Counter(times_ns)
    distinct_ns = sorted(time for time in counts if time is not None)
    next_ns = dict(pairwise(distinct_ns))
    seen: dict[int, int] = defaultdict(int)
    spread_ns: list[int | None] = []
    for time_ns in times_ns:
        if time_ns is None:
            spread_ns.append(None)
            continue
        room_ns = min(SECOND_NS, next_ns.get(time_ns, time_ns + SECOND_NS) - time_ns)
        spread_ns.append(time_ns + room_ns * seen[time_ns] // counts[time_ns])
        seen[time_ns] += 1
    return spread_ns


def _photo_track(tags: Sequence[PhotoTags], times_ns: Sequence[int | None], is_utc: bool) -> RecordedTrack:
    """The photos' own poses. A photo without one, or with a stale one, is not placed by it."""
    poses: list[Pose] = []
    if _is_frozen(tags):
        log.warning("The photos all carry one old fix, which places none of them. Give a track with --gps.")
        tags = times_ns = ()
    lost, first_seen_ns = False, dict[tuple, int]()
    for tag, time_ns in sorted(zip(tags, times_ns, strict=True), key=lambda each: each[1] or 0):
        if (pose := tag.pose) is not None:
            time_ns = NO_TIME if time_ns is None else time_ns
            seen_ns = first_seen_ns.setdefault((tag.gps_ns, pose.lat, pose.lon), time_ns)
            if not tag.gps_ns or time_ns - seen_ns <= SECOND_NS:
                utc_ns = time_ns if is_utc and time_ns != NO_TIME else None
                poses.append(replace(pose, time_ns=time_ns, utc_ns=utc_ns, after_loss=lost))
        lost = pose is None
    return RecordedTrack("photos", "utc" if is_utc else "local", poses)
