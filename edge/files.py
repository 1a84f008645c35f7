"""Safe writing: a file is replaced in one step, and never if it holds a user's own data."""

import errno
import mmap
import os
import re
import secrets
import shutil
import sqlite3
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from firmware_bridge.errors import RowscoutError

Paths = str | Path | Iterable[str | Path]

MARK = "Made by Rowscout"  # in the metadata of each picture and video that may be drawn again
_MARKS = (MARK.encode(), b'<Item name="simulated">')  # the second is a GeoTIFF's
_MARK_WITHIN = 16 << 20  # bytes of either end; a video's index comes before it
_FOOTAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".heic", ".heif", ".mp4")
_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_HANDIWORK = {  # known by how it begins. The labelling page and `train` may change these, but no export
    "may hold your ratings": rb'(?i)\A[^{<\0\n]*[,;\t]"?(rating|oiv)',
    "may hold your clicks": rb'(?i)\A\W*image"?[,;\t]"?x"?[,;\t]"?y\b',
    "may hold your labels": rb'"(annotations|categories|file_name|shapes|original_width)"\s*:',
    "is a model's manifest": rb'"checksums"\s*:',
}
_MAP = re.compile(rb'\A\0\0\x27\x0a|\APK\x03\x04|<Placemark\b|"type"\s*:\s*"(Feature|Polygon|MultiPolygon)')
# A field of every exported layer, or ISOXML's maker.
_EXPORTED = re.compile(rb'simulated["\0]|Manufacturer="Rowscout"')
_HEAD_BYTES = 1 << 20
_DRAFT, _LOCK = ".rowscout-draft-", ".lock"
_cleared: set[Path] = set()  # folders already cleared of abandoned drafts, so that a batch lists each once


class OverwriteError(RowscoutError):
    """An output names a file that must be kept."""


class WriteError(OSError, RowscoutError):
    """The disk is full, read-only or failing."""

    def __str__(self) -> str:
        full = self.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space, or write to another disk" if full else "Choose a place that you can write to"
        return f"{self.filename} cannot be written: {self.strerror}. {fix}."


def as_paths(given: Paths) -> list[Path]:
    return list(map(Path, [given] if isinstance(given, str | os.PathLike) else given))


def readable(name: str) -> str:
    """A file's name as text. Bytes that are not UTF-8 are spelt out, so that two names stay two."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def real_path(path: str | Path) -> Path:
    """The path with links and `..` resolved. Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def check_outputs(outputs: Paths, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before any work, to replace one of `inputs` or a file that `replacing` would refuse."""
    _cleared.clear()
    existing = {key: path for path in as_paths(outputs) if (key := _identity(path))}
    for source in map(Path, filter(None, inputs if existing else ())):
        parts = map(source.with_suffix, _SHAPEFILE_PARTS) if source.suffix in _SHAPEFILE_PARTS else ()
        for key in map(_identity, (source, *parts)):
            if key and key in existing:
                raise refusal(
                    existing[key], "is an input" if existing[key] == source else f"is the input {source}"
                )
    for path in as_paths(outputs):
        _check_replaceable(path)
    for path in existing.values():
        with explained(path):
            _check_not_handiwork(path)


def _check_not_handiwork(path: Path) -> None:
    real = real_path(path)
    head = _head(real)
    if _is_footage(real, head) or head.startswith(b"SQLite format 3") or real.suffix.lower() == ".html":
        return  # these embed any text; the first two have marks of their own
    for reason, sign in _HANDIWORK.items():
        if re.search(sign, head):
            raise refusal(path, reason)
    if _MAP.search(head) and not _is_exported(real, head):
        raise refusal(path, "is a map or an archive that Rowscout did not export")


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_exported(path: Path, head: bytes) -> bool:
    if head.startswith(b"PK"):
        import zipfile

        with (
            suppress(zipfile.BadZipFile, RuntimeError, EOFError, zlib.error),
            zipfile.ZipFile(path) as archive,
        ):
            tables = [name for name in archive.namelist() if name.endswith((".dbf", "TASKDATA.XML"))]
            return len(tables) == 1 and bool(_EXPORTED.search(archive.open(tables[0]).read(_HEAD_BYTES)))
        return False
    if path.suffix.lower() == ".shp":
        table = path.with_suffix(".DBF" if path.suffix.isupper() else ".dbf")
        head = _head(table) if table.is_file() else b""
    return bool(_EXPORTED.search(head))


def _identity(path: Path) -> tuple[int, int] | None:
    """A file's device and inode, which its links and other spellings share. None if it is no file."""
    with suppress(OSError, ValueError):
        if (real := real_path(path)).is_file():
            return (status := real.stat()).st_dev, status.st_ino
    return None


def refusal(path: Path, reason: str) -> OverwriteError:
    return OverwriteError(f"This would overwrite {path}, which {reason}. Give the output another name.")


def _check_replaceable(path: Path) -> None:
    real = real_path(path)
    if real.suffix.lower().startswith(".sqlite") and real.with_suffix(".sqlite").exists():  # its -wal too
        raise refusal(path, "belongs to a survey")
    with explained(path):
        if not real.is_file() or not real.stat().st_size:
            return
        if not real.stat().st_mode & 0o222:
            raise refusal(path, "is read-only")
        with real.open("rb") as file:
            head = file.read(256)
        if head.startswith(b"SQLite format 3"):
            if head[68:70] != b"GP":
                raise refusal(path, "is a survey or another database")
            if layers := _foreign_layers(real):
                raise refusal(path, f"holds layers that Rowscout did not write ({', '.join(layers)})")
        elif _is_footage(real, head) and not is_marked(real):
            raise refusal(path, "is a picture or a video that Rowscout did not draw, or drew in 0.1.0")
        elif head.removeprefix(b"\xef\xbb\xbf").startswith(b"site") and b"weight_kg" in head.split(b"\n")[0]:
            raise refusal(path, "may hold your hand counts")


def _is_footage(path: Path, head: bytes) -> bool:
    return (
        path.suffix.lower() in _FOOTAGE_SUFFIXES
        or head.startswith((b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"RIFF"))
        or head[4:8] == b"ftyp"
    )


def is_marked(path: Path) -> bool:
    """Whether a picture or a video carries Rowscout's mark near either end."""
    if not path.stat().st_size:  # as a camera leaves a video when its battery dies
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        starts = {0, max(0, len(content) - _MARK_WITHIN)}
        return any(content.find(mark, at, at + _MARK_WITHIN) >= 0 for at in starts for mark in _MARKS)


def _foreign_layers(geopackage: Path) -> list[str]:
    """The user's layers: those added or edited after the table of surveys, which an export writes last."""
    try:
        with closing(sqlite3.connect(f"{geopackage.as_uri()}?mode=ro", uri=True)) as database:
            rows = database.execute(
                "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
                " AND name NOT GLOB 'gpkg_*' AND name NOT GLOB 'rtree_*' AND name NOT GLOB 'sqlite_*'"
                " EXCEPT SELECT a.table_name FROM gpkg_contents a, gpkg_contents b"
                " WHERE b.table_name = 'surveys' AND a.rowid <= b.rowid AND a.last_change <= b.last_change"
                " AND 'simulated' IN (SELECT name FROM pragma_table_info('surveys'))"
            )
            return [name for (name,) in rows]
    except sqlite3.Error as error:
        raise refusal(geopackage, f"is a GeoPackage that cannot be read ({error})") from error


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Name `path` and the fix in an error from writing it."""
    try:
        yield
    except (BrokenPipeError, RowscoutError):
        raise
    except OSError as error:
        raise WriteError(error.errno, error.strerror or str(error), str(path)) from error


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write to, which takes the place of `path` when the block ends without an error.

    It never replaces a survey, hand counts, others' layers of a GeoPackage, or footage without MARK.
    """
    with explained(path):
        if path.exists() and not path.is_file():  # /dev/stdout, a pipe
            yield path
            return
        _check_replaceable(path)
        real = real_path(path)
        real.parent.mkdir(parents=True, exist_ok=True)
        with _drafting(real.parent, real.suffix[:16]) as draft:
            yield draft
            flush_to_disk(draft)
            draft.replace(real)


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder, which the next run clears if this one is killed."""
    parent = Path(tempfile.gettempdir())
    with _drafting(parent, "") as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _drafting(folder: Path, suffix: str) -> Iterator[Path]:
    """A hidden path for a draft. A locked file beside it tells other runs that it is not abandoned."""
    if folder not in _cleared:
        _cleared.add(folder)
        _clear_drafts(folder)
    while True:
        name = _DRAFT + secrets.token_hex(6)
        lock, draft = folder / (name + _LOCK), folder / f"{name}-{suffix}"
        with ExitStack() as stack:
            stack.callback(_remove, lock)
            held = stack.enter_context(lock.open("xb"))
            with suppress(OSError):  # where locks do not work, no draft is ever taken for abandoned
                _lock(held.fileno(), wait=True)
            if lock.exists():  # or another run cleared it in the moment before it was locked
                stack.callback(_remove, draft)
                yield draft
                return


def _clear_drafts(folder: Path) -> None:
    """Remove the drafts whose lock no process holds, as a killed run leaves them."""
    drafts = list(folder.glob(_DRAFT + "*"))
    for lock in drafts:
        with suppress(OSError), ExitStack() as stack:
            if lock.suffix != _LOCK or not lock.is_file():
                continue
            if sys.platform == "win32":
                lock.unlink()  # which fails while it is open
            else:
                _lock(stack.enter_context(lock.open("r+b")).fileno(), wait=False)
            for draft in drafts:
                if draft.name.startswith(lock.stem + "-"):
                    _remove(draft)
            _remove(lock)


def _lock(descriptor: int, *, wait: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
