"""The recorded track that a path stands for, including those that cameras write."""

import logging
import mimetypes
from pathlib import Path

from edge.survey import SUFFIX
from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings import Recording, read_recording, subtitles_beside

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".mkv", ".avi", ".m4v", ".lrf"})


def read_track(path: Path, utc_offset_h: float | None = None) -> tuple[Recording, list[Path]]:
    """The track in a log, a survey or photos, or beside a video, and the photos that could not be read."""
    if path.is_dir() or (path.is_file() and (mimetypes.guess_type(path)[0] or "").startswith("image/")):
        # OpenCV and Pillow take longer to load than most logs take to decode.
        from edge.images import list_photos
        from firmware_bridge.recordings.photos import photo_times, read_tags, timed_poses

        photos = list_photos(path) if path.is_dir() else [path]
        tags = [read_tags(photo) for photo in photos]
        times_ns, is_utc = photo_times(tags, utc_offset_h)
        poses = sorted(timed_poses(tags, times_ns, is_utc), key=lambda pose: pose.time_ns)
        if not poses:
            log.warning("%s holds no position in EXIF.", path)
        unreadable = [photo for photo, tag in zip(photos, tags, strict=True) if not tag.readable]
        return Recording("photos", "utc" if is_utc else "local", poses), unreadable
    if path.suffix.lower() == SUFFIX:
        from edge.cameras.replay import survey_track
        from edge.survey import reading

        with reading(path) as database:
            return survey_track(database, path), []
    if path.suffix.lower() in VIDEO_SUFFIXES and path.exists():
        subtitles = subtitles_beside(path)
        if subtitles is None:
            raise RowscoutError(
                f"{path} has no {path.stem}.SRT beside it. Copy that from the drone's card, "
                "and keep video captions switched on in the DJI app."
            )
        path = subtitles
    return read_recording(path), []
