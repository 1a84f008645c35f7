"""Reads the track in a log, a survey, geotagged photos or videos."""

import logging
import mimetypes
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from edge.cameras.card import PREVIEW_SUFFIXES, VIDEO_SUFFIXES, card_photos, card_videos
from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings import RecordedTrack, read_recording

log = logging.getLogger(__name__)

_SURVEY_SUFFIX = ".sqlite"  # importing edge.survey's would add a tenth to the start of `rowscout track`


def read_track(path: Path, utc_offset_h: float | None = None) -> tuple[RecordedTrack, list[Path]]:
    """The track, not yet screened, and the photos that could not be read."""
    if path.is_dir() and (videos := card_videos(path)):
        from edge.cameras.chapters import time_videos
        from edge.cameras.clocks import Given
        from edge.cameras.video import probe_video

        track = time_videos(list(map(probe_video, videos)), Given(utc_offset_h=utc_offset_h))[1].track
        return track or _no_gps(path), []
    if path.is_dir() or (path.is_file() and (mimetypes.guess_type(path)[0] or "").startswith("image/")):
        return _photo_track(path, utc_offset_h)
    if path.suffix.lower() == _SURVEY_SUFFIX:
        return _survey_track(path), []
    if path.suffix.lower() in VIDEO_SUFFIXES | PREVIEW_SUFFIXES and path.exists():
        from firmware_bridge.recordings import read_container, read_telemetry

        track = read_telemetry(read_container(path)) or _no_gps(path)
    else:
        track = read_recording(path)
    clock = track.video_clock
    if clock and clock.start_ns is not None and not clock.is_utc and utc_offset_h is not None:
        track = track.in_utc(clock.start_ns - round(utc_offset_h * 3600e9))
    return track, []


def _no_gps(path: Path) -> NoReturn:
    raise RowscoutError(
        f"{path} holds no GPS, and has no {path.stem}.SRT beside it. Copy that from the drone's card, "
        "and keep video captions switched on in the DJI app."
    )


def _photo_track(path: Path, utc_offset_h: float | None) -> tuple[RecordedTrack, list[Path]]:
    # OpenCV and Pillow take longer to load than most logs take to decode.
    from edge.cameras.photo_clocks import photos_as_track
    from firmware_bridge.recordings import read_tags

    photos = card_photos(path) if path.is_dir() else [path]
    tags = [read_tags(photo) for photo in photos]
    if not any(tag.pose for tag in tags):
        log.warning("%s holds no position in EXIF.", path)
    unreadable = [photo for photo, tag in zip(photos, tags, strict=True) if not tag.readable]
    return photos_as_track(tags, utc_offset_h), unreadable


def _survey_track(path: Path) -> RecordedTrack:
    """A survey's fixes on UTC, to place frames that carry their own times."""
    from edge.survey import read_fixes, reading

    with reading(path) as database:
        poses = [replace(fix, time_ns=fix.utc_ns) for fix in read_fixes(database) if fix.utc_ns is not None]
        (kind,) = database.execute("SELECT position_source FROM survey").fetchone()
    if not poses:
        raise RowscoutError(f"{path} holds no fix with a time in UTC. To replay it, give it to --camera.")
    return RecordedTrack(kind, "utc", poses)
