"""Reads the track in a log, a survey, geotagged photos or a video's subtitles."""

import logging
import mimetypes
from dataclasses import replace
from pathlib import Path

from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings import RecordedTrack, read_recording, subtitles_beside

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".mkv", ".avi", ".m4v", ".lrf"})
_SURVEY_SUFFIX = ".sqlite"  # importing edge.survey's would add a tenth to the start of `rowscout track`


def read_track(path: Path, utc_offset_h: float | None = None) -> tuple[RecordedTrack, list[Path]]:
    """The track in a log, a survey or photos, or beside a video, and the photos that could not be read."""
    if path.is_dir() or (path.is_file() and (mimetypes.guess_type(path)[0] or "").startswith("image/")):
        # OpenCV and Pillow take longer to load than most logs take to decode.
        from edge.images import list_photos
        from firmware_bridge.recordings import photo_times, read_tags, timed_poses

        photos = list_photos(path) if path.is_dir() else [path]
        tags = [read_tags(photo) for photo in photos]
        times_ns, is_utc = photo_times(tags, utc_offset_h)
        poses = sorted(timed_poses(tags, times_ns, is_utc), key=lambda pose: pose.time_ns)
        if not poses:
            log.warning("%s holds no position in EXIF.", path)
        unreadable = [photo for photo, tag in zip(photos, tags, strict=True) if not tag.readable]
        return RecordedTrack("photos", "utc" if is_utc else "local", poses), unreadable
    if path.suffix.lower() == _SURVEY_SUFFIX:
        return _survey_track(path), []
    if path.suffix.lower() in VIDEO_SUFFIXES and path.exists():
        subtitles = subtitles_beside(path)
        if subtitles is None:
            raise RowscoutError(
                f"{path} has no {path.stem}.SRT beside it. Copy that from the drone's card, "
                "and keep video captions switched on in the DJI app."
            )
        path = subtitles
    return read_recording(path), []


def _survey_track(path: Path) -> RecordedTrack:
    """A survey's fixes on UTC, to place frames that carry their own times."""
    from edge.survey import read_fixes, reading

    with reading(path) as database:
        poses = [replace(fix, time_ns=fix.utc_ns) for fix in read_fixes(database) if fix.utc_ns is not None]
        (kind,) = database.execute("SELECT position_source FROM survey").fetchone()
    if not poses:
        raise RowscoutError(f"{path} holds no fix with a time in UTC. To replay it, give it to --camera.")
    return RecordedTrack(kind, "utc", poses)
