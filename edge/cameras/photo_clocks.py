"""Times a folder's photos by their tags or a given rate, and makes a track of their own positions."""

import logging
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path

from edge.cameras.card import gopro_chapter
from edge.cameras.clocks import HOUR_NS, SAME_NS, Given, Reading, Timeline, establish, nearest_zone_ns
from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import NO_TIME, Pose
from firmware_bridge.recordings import PhotoTags, RecordedTrack
from firmware_bridge.utc import SECOND_NS, to_ns

log = logging.getLogger(__name__)

NOMINAL_FPS = 10.0  # only orders photos: used where no position depends on their times
_OLDEST_FIX_NS = 300 * SECOND_NS
_MOST_PHOTOS_A_SECOND = 30
_SERIES_PHOTOS = 4  # in time order by their names. Shuffled names give runs of two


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
    timeline = timeline._replace(is_utc=timeline.is_utc and not is_nominal, is_nominal=is_nominal)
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
    offset_ns = _camera_clock_offset_ns(tags) if utc_offset_h is None else round(utc_offset_h * HOUR_NS)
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
        return nearest_zone_ns(offset_ns, _OLDEST_FIX_NS)
    zone_ns = nearest_zone_ns(offset_ns, SECOND_NS) if len(both) > 1 else None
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
