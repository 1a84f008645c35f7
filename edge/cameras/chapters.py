"""Joins the videos of one drive: end to end where they are chapters, and by their clocks where not."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from edge.cameras.card import gopro_chapter
from edge.cameras.clocks import (
    CREATED,
    GPS,
    SAME_NS,
    SUBTITLES,
    TRUST,
    Given,
    Reading,
    Timeline,
    establish,
    video_readings,
)
from edge.cameras.video import Chapter, Video
from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings import RecordedTrack, VideoClock, read_telemetry
from firmware_bridge.screening import step_m
from firmware_bridge.utc import DAY_NS, format_iso

log = logging.getLogger(__name__)

_LONGEST_BREAK_NS = DAY_NS // 2
_JOINT_M = 30.0  # from one chapter's last fix to the next one's first
_DROPPING_RATES = (0.3, 1.9)  # of playing to capture rate: phones that film in real time state one too


@dataclass
class _Recording:
    """Chapters that are known to follow one another, timed from its start."""

    chapters: list[Chapter]
    readings: dict[str, Reading]

    @property
    def path(self) -> Path:
        return self.chapters[0].video.path

    @property
    def duration_ns(self) -> int:
        return self.chapters[-1].start_ns + self.chapters[-1].duration_ns

    def extend(self, other: "_Recording", gap_ns: int = 0) -> None:
        shift_ns = self.duration_ns + gap_ns
        self.chapters += [
            each._replace(start_ns=each.start_ns + shift_ns, after_break=gap_ns > 0 and not each.start_ns)
            for each in other.chapters
        ]
        for source, each in other.readings.items():
            self.readings.setdefault(source, each._replace(time_ns=each.time_ns - shift_ns))


def time_videos(videos: Sequence[Video], given: Given) -> tuple[list[Chapter], Timeline]:
    """The chapters in order, on the timeline. Without a given track, the videos' own tracks place them."""
    tracks = {video.path: _own_track(video, given, len(videos)) for video in videos}
    if given.track and given.track.clock == "video" and len(videos) == 1:
        given = given._replace(track=None)
    recordings = _recordings([_chapter(video, tracks[video.path], given) for video in videos])
    gaps_ns = [_gap_ns(earlier, later, given) for earlier, later in pairwise(recordings)]
    drive = recordings[0]
    for later, gap_ns in zip(recordings[1:], gaps_ns, strict=True):
        drive.extend(later, gap_ns)
    if given.track is None and not given.paced:
        given = given._replace(track=_joined_track(drive.chapters, tracks))
    elif given.track and given.start_ns is None and GPS not in drive.readings:
        drive.chapters[0].video.container.require("its start or rate")
        if (number := (gopro_chapter(drive.path) or (0, 1))[1]) > 1 and given.track.clock != "video":
            raise RowscoutError(
                f"{drive.path} is chapter {number} of a recording, and does not say when it began. "
                "Give all the chapters to --camera, or this one's UTC with --start."
            )
    timeline = establish(drive.path, list(drive.readings.values()), drive.duration_ns, given)
    if any(each.video.is_bare and not each.fps for each in drive.chapters):
        timeline = timeline._replace(is_utc=False, is_nominal=True)
    return [each._replace(start_ns=each.start_ns + timeline.origin_ns) for each in drive.chapters], timeline


def _own_track(video: Video, given: Given, videos: int) -> RecordedTrack | None:
    if given.track and given.track.clock == "video" and videos == 1:
        return given.track
    try:
        return read_telemetry(video.container)
    except RowscoutError:
        if given.track or given.paced:  # only its clock was of use
            return None
        raise


def _chapter(video: Video, track: RecordedTrack | None, given: Given) -> Chapter:
    """Its rate is its own telemetry's, or --fps, or the stated capture rate, or that of its timestamps."""
    clock, fps = (track and track.video_clock) or VideoClock(), given.fps
    if track and track.poses and given.track is None:
        return Chapter(video, clock)  # its fixes follow its own timestamps
    if fps is not None:
        return Chapter(video, replace(clock, rate=1.0, pauses=()), fps)
    if video.is_bare and given.track:
        raise RowscoutError(
            f"{video.path} is a bare stream without times. Give its rate with --fps, as in --fps 30."
        )
    rate = video.fps / (video.container.capture_fps or video.fps)
    if not _DROPPING_RATES[0] < rate < _DROPPING_RATES[1]:
        clock = replace(clock, rate=rate)
    return Chapter(video, clock)


def _recordings(chapters: list[Chapter]) -> list[_Recording]:
    """In the order of a clock that they all have, or of GoPro's numbers, or else as they were given."""
    if all(gopro_chapter(each.video.path) for each in chapters):
        chapters = sorted(chapters, key=lambda each: gopro_chapter(each.video.path) or ())
    recordings: list[_Recording] = []
    last = None
    for chapter in chapters:
        numbers = gopro_chapter(chapter.video.path)
        readings = {each.source: each for each in video_readings(chapter)}
        if numbers and numbers[1] > 1:  # it repeats the first chapter's
            readings.pop(CREATED, None)
        if numbers and last == (numbers[0], numbers[1] - 1):
            recordings[-1].extend(_Recording([chapter], readings))
        else:
            recordings.append(_Recording([chapter], readings))
        last = numbers
    if (source := _shared_clock(recordings)) not in (None, CREATED):
        recordings.sort(key=lambda each: each.readings[source or ""].time_ns)
    return recordings


def _shared_clock(recordings: Sequence[_Recording]) -> str | None:
    for source in (GPS, SUBTITLES, *TRUST):  # those that tick through each chapter first
        readings = [each.readings.get(source) for each in recordings]
        if all(readings) and len({each.is_utc for each in readings if each}) == 1:
            return source
    return None


def _gap_ns(earlier: _Recording, later: _Recording, given: Given) -> int:
    """For how long the camera was off between them."""
    source, pair = _shared_clock([earlier, later]), f"{earlier.path} and {later.path.name}"
    is_gopro = gopro_chapter(earlier.path) and gopro_chapter(later.path)
    apart_ns = later.readings[source].time_ns - earlier.readings[source].time_ns if source else 0
    gap_ns = apart_ns - earlier.duration_ns
    if source == CREATED and not is_gopro:  # which may mark either end, or an export
        if gap_ns < 0 or abs(apart_ns - later.duration_ns) <= SAME_NS:
            gap_ns = apart_ns = 0
        elif gap_ns > SAME_NS and given.track:
            raise _not_joined(f"Nothing says exactly how long passed between {pair}")
    if not apart_ns and source not in (GPS, SUBTITLES):  # no clock, or one that each chapter repeats
        if is_gopro:
            raise _not_joined(
                f"Nothing says how long passed between {pair}, as they are not successive chapters"
            )
        log.info("%s is taken to follow %s without a break.", later.path.name, earlier.path.name)
        return 0
    if gap_ns < -SAME_NS:
        raise _not_joined(f"{pair} were filmed at the same time")
    if gap_ns > _LONGEST_BREAK_NS:
        days = " and ".join(format_iso(each.readings[source or ""].time_ns)[:10] for each in (earlier, later))
        raise RowscoutError(
            f"{pair} are of {days}. Give the videos of one day to --camera, for each in turn."
        )
    return gap_ns if gap_ns > SAME_NS else 0


def _not_joined(cause: str) -> RowscoutError:
    return RowscoutError(f"{cause}. Give each to --camera in a run of its own.")


def _joined_track(chapters: list[Chapter], tracks: dict[Path, RecordedTrack | None]) -> RecordedTrack | None:
    joined = None
    for chapter in chapters:
        if track := tracks[chapter.video.path]:
            track = track.screened()
            poses = [
                replace(pose, time_ns=pose.time_ns + chapter.start_ns, utc_ns=None) for pose in track.poses
            ]
            if joined and joined.poses and poses and abs(step_m(joined.poses[-1], poses[0])) > _JOINT_M:
                poses[0] = replace(poses[0], after_loss=True)
            joined = joined or RecordedTrack(track.kind, "video", [], dropped=0)
            joined = replace(
                joined, poses=joined.poses + poses, dropped=(joined.dropped or 0) + (track.dropped or 0)
            )
    return joined
