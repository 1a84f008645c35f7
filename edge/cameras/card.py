"""Finds the videos or photos on a memory card, and tells chapters by their names."""

import logging
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".mkv", ".avi", ".m4v", ".mts", ".h264", ".h265", ".hevc"})
PREVIEW_SUFFIXES = frozenset({".lrf", ".lrv"})  # small copies that DJI and GoPro keep beside each video
_DCIM_FOLDERS = ("DCIM/[!.]*/*", "[1-9][0-9][0-9]?????/*", "DJI_[0-9][0-9][0-9]*/*")
_CAMCORDER_FOLDERS = ("PRIVATE/M4ROOT/CLIP/*", "PRIVATE/AVCHD/BDMV/STREAM/*")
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
    from edge.images import PHOTO_SUFFIXES

    videos = _files(folder, ("*", *_DCIM_FOLDERS, *_CAMCORDER_FOLDERS), VIDEO_SUFFIXES)
    videos = [path for path in videos if not is_marked(path)]
    photos = sum(1 for _ in _named(folder, ("*",), PHOTO_SUFFIXES))
    off_a_camera = any(_OFF_A_CAMERA.match(path.name) for path in videos)
    if photos and off_a_camera:
        used = "videos" if photos < _STRAY_PHOTOS else "photos"
        log.warning("%s holds photos and videos. Only the %s are used.", folder, used)
    if photos >= (_STRAY_PHOTOS if off_a_camera else 1):
        return []
    if videos and len(deeper := _files(folder, _DCIM_FOLDERS, PHOTO_SUFFIXES)) >= _STRAY_PHOTOS:
        log.warning("Only the videos on %s are used. For its photos, give %s.", folder, deeper[0].parent)
    return videos


def card_photos(folder: Path) -> list[Path]:
    """A folder's photos, or else a card's: a camera starts a new folder after every 999 or so."""
    from edge.images import PHOTO_SUFFIXES, list_photos

    has_own = any(_named(folder, ("*",), PHOTO_SUFFIXES))
    return ([] if has_own else _files(folder, _DCIM_FOLDERS, PHOTO_SUFFIXES)) or list_photos(folder)


def _files(folder: Path, patterns: Iterable[str], suffixes: Container[str]) -> list[Path]:
    from edge.images import natural_key

    files = filter(Path.is_file, _named(folder, patterns, suffixes))
    return sorted(files, key=lambda path: natural_key(path.as_posix()))


def _named(folder: Path, patterns: Iterable[str], suffixes: Container[str]) -> Iterator[Path]:
    found = (path for pattern in patterns for path in folder.glob(pattern))
    return (path for path in found if path.suffix.lower() in suffixes and path.name[0] != ".")
