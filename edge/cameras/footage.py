"""Fingerprints of recordings, by which footage that is surveyed twice counts once."""

import hashlib
import re
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edge.survey import SUFFIX, reading
from firmware_bridge.errors import RowscoutError

_BLOCK_BYTES = 4096
_VIDEO_BLOCKS, _PHOTO_BLOCKS = 256, 4
_SAMPLED_PHOTOS = 128
_KEPT_FOLDER = re.compile(r".*/(\d{8}-\d{6}-[0-9a-f]{12})-frames/camera-(\d{1,9})", re.DOTALL)


def video_footage(path: Path) -> str:
    return _sampled_digest(path, _VIDEO_BLOCKS).hex()


def photo_footage(photos: Sequence[Path]) -> str:
    """A hash of every photo's size and of a sample's content. Names, dates and order play no part."""
    sizes = sorted(((photo.stat().st_size, photo) for photo in photos), key=lambda entry: entry[0])
    digests = []
    for _, photo in sizes[:: -(-len(sizes) // _SAMPLED_PHOTOS)]:
        with suppress(OSError):  # it is named and skipped when its turn comes
            digests.append(_sampled_digest(photo, _PHOTO_BLOCKS))
    return hashlib.blake2b(
        repr(([size for size, _ in sizes], sorted(digests))).encode(), digest_size=16
    ).hexdigest()


def logged_footage(database: sqlite3.Connection, camera_id: int) -> str:
    """What a survey's camera saw. A live camera's footage goes by the survey's id."""
    return database.execute(
        "SELECT coalesce((SELECT footage FROM cameras WHERE id = :n), id || '/' || :n) FROM survey",
        {"n": camera_id},
    ).fetchone()[0]


def kept_footage(folder: Path) -> str | None:
    """The footage that a survey's kept frames came from, or None for any other folder."""
    folder = folder.resolve()
    match = _KEPT_FOLDER.fullmatch(folder.as_posix())
    if match is None:
        return None
    survey_id, camera_id = match[1], int(match[2])
    try:
        with reading(folder.parents[1] / (survey_id + SUFFIX)) as database:
            return logged_footage(database, camera_id)
    except RowscoutError:  # the frames were copied without their survey
        return f"{survey_id}/{camera_id}"


def _sampled_digest(path: Path, blocks: int) -> bytes:
    """A hash of the file's size and of evenly spaced blocks, from its first byte to its last."""
    size = path.stat().st_size
    digest = hashlib.blake2b(str(size).encode(), digest_size=16)
    with path.open("rb", buffering=0) as file:
        for block in range(blocks):
            file.seek(max(0, size - _BLOCK_BYTES) * block // (blocks - 1))
            digest.update(file.read(_BLOCK_BYTES))
    return digest.digest()
