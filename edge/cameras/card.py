"""Finds the videos on a memory card, and tells chapters by their names."""

import logging
import re
from pathlib import Path

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".mkv", ".avi", ".m4v", ".mts", ".h264", ".h265", ".hevc"})
PREVIEW_SUFFIXES = frozenset({".lrf", ".lrv"})  # small copies that DJI and GoPro keep beside each video
_CARD_FOLDERS = ("*", "DCIM/*/*", "[1-9][0-9][0-9]?????/*", "DJI_[0-9][0-9][0-9]*/*")
_GOPRO = re.compile(r"(?:G[HXLP](\d\d)|GOPR)(\d{4})(?!\d)", re.IGNORECASE)
_OFF_A_CAMERA = re.compile(rf"{_GOPRO.pattern}|DJI_\d", re.IGNORECASE)
_STRAY_PHOTOS = 20  # fewer than these beside a camera's videos are snapshots, and no survey


def gopro_chapter(path: Path) -> tuple[int, int] | None:
    """The recording's number and the chapter's, from 1. GX020106 follows GX010106, and GP010106 GOPR0106."""
    match = _GOPRO.match(path.name)
    return match and (int(match[2]), int(match[1] or 1) + match[0].upper().startswith("GP"))


def card_videos(folder: Path) -> list[Path]:
    """A card's videos or a folder's, in the order of their names. A folder of photos has none."""
    from edge.files import is_marked
    from edge.images import PHOTO_SUFFIXES, natural_key

    found = [path for pattern in _CARD_FOLDERS for path in folder.glob(pattern) if path.name[0] != "."]
    videos = [path for path in found if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]
    photos = sum(path.suffix.lower() in PHOTO_SUFFIXES and path.parent == folder for path in found)
    off_a_camera = any(_OFF_A_CAMERA.match(path.name) for path in videos)
    if photos and off_a_camera:
        used = "videos" if photos < _STRAY_PHOTOS else "photos"
        log.warning("%s holds photos and videos. Only the %s are used.", folder, used)
    if photos >= (_STRAY_PHOTOS if off_a_camera else 1):
        return []
    return sorted(
        (path for path in videos if not is_marked(path)), key=lambda path: natural_key(path.as_posix())
    )
