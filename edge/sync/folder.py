"""A folder, such as a USB stick, as the target. It gets ordinary survey files.

Chunks go into a hidden draft, which a later sync continues. The draft takes the survey's name once it has
been read back from the disk and found equal.
"""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from edge.files import flush_to_disk
from edge.survey import SUFFIX, TABLES, format_of, migrate, reading
from edge.sync.assembly import add_rows, drop_rows, keep_only, open_draft, side_files
from edge.sync.snapshot import mounts_of, read_chunks, snapshot_of
from edge.sync.target import TargetFault, Unreachable
from edge.sync.wire import Chunk, Holding, Inventory, SendAgain, SyncManifest, read_rows
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)


@contextmanager
def open_folder(folder: Path, create: bool) -> Iterator["FolderTarget"]:
    if not folder.exists() and re.match(r"[^/\\]{2,}:", str(folder)):
        raise TargetFault(
            f"{folder} is no folder. For a receiver, give --to an address that starts https://."
        )
    if not (needed := folder.parent if create else folder).is_dir():
        raise Unreachable(f"There is no folder {needed}. Plug the drive in, or make the folder.")
    if folder.is_file():
        raise TargetFault(f"{folder} is a file. Give --to a folder, or a receiver's address.")
    lock = FileLock(folder / ".rowscout-sync.lock", timeout=0)
    try:
        folder.mkdir(exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise TargetFault(f"Another sync is writing to {folder}. Let it finish.") from error
    except OSError as error:
        raise _unwritable(folder, error) from error
    try:
        yield FolderTarget(folder.resolve())
    finally:
        lock.release()


class FolderTarget:
    def __init__(self, folder: Path) -> None:
        self.name, self.folder = str(folder), folder
        self._found: list[str] = []  # by the last inventory

    def holding(self, survey_id: str) -> Holding | None:
        return self._holding(survey_id) if self._copy(survey_id).exists() else None

    def inventory(self, survey_id: str) -> Inventory:
        self._found = []
        if self._draft(survey_id).exists():
            try:
                with closing(open_draft(self._draft(survey_id))) as database:
                    if not format_of(database):
                        raise sqlite3.DatabaseError("it is empty")
                    self._found = _checksums(database)
            except sqlite3.DatabaseError:  # the drive was pulled out
                self._discard_draft(survey_id)
        if not self._draft(survey_id).exists() and self._copy(survey_id).exists():
            _forget_cached(self._copy(survey_id))
            with reading(self._copy(survey_id)) as database:
                self._found = _sound_checksums(database)
            if not self._found:
                log.warning("%s is damaged, so it is written again.", self._copy(survey_id))
                with self._drafting(survey_id, afresh=True):
                    pass
        return Inventory([], self._found)

    def mounts(self, survey_id: str) -> list[list[dict]]:
        """The copy's, as `mounts_of` gives them; none if it is too damaged to tell."""
        try:
            return mounts_of(self._copy(survey_id))
        except RowscoutError as error:
            if type(error.__cause__) is not sqlite3.DatabaseError:  # it is only in use
                raise
            return []

    def put(self, survey_id: str, chunk: Chunk) -> int:
        info, rows = read_rows(chunk.content)
        with self._drafting(survey_id) as database, database:
            drop_rows(database, TABLES[info.table], info.first_key, info.last_key)
            add_rows(database, TABLES[info.table], rows)
        return len(chunk.content)

    def commit(self, survey_id: str, manifest: SyncManifest) -> Holding:
        draft, copy = self._draft(survey_id), self._copy(survey_id)
        wanted = sorted(chunk.checksum for chunk in manifest.chunks)
        if draft.exists() or self._found != wanted:
            with self._drafting(survey_id) as database, database:
                keep_only(database, manifest.chunks)
            flush_to_disk(draft)
            _forget_cached(draft)
            with self._drafting(survey_id) as database:
                if _checksums(database) != wanted:
                    raise sqlite3.DatabaseError("it reads back differently")
            for file in side_files(copy):
                file.unlink(missing_ok=True)
            draft.replace(copy)
        else:
            flush_to_disk(copy)
        _flush_names(self.folder)
        return self._holding(survey_id)

    def _holding(self, survey_id: str) -> Holding:
        copy = self._copy(survey_id)
        if copy.is_symlink():  # perhaps to the very survey, which --delete would then lose
            raise RowscoutError(f"{copy} is in the way, and is only a link. Remove it.")
        try:
            with snapshot_of(copy) as snapshot:
                if snapshot.survey_id == survey_id:
                    return Holding(snapshot.version, snapshot.fingerprint)
        except RowscoutError as error:
            raise RowscoutError(f"{copy} is in the way, and cannot be read. Move it away.") from error
        raise RowscoutError(f"{copy} is in the way, and holds another survey. Rename it.")

    @contextmanager
    def _drafting(self, survey_id: str, afresh: bool = False) -> Iterator[sqlite3.Connection]:
        draft, copy = self._draft(survey_id), self._copy(survey_id)
        from_copy = copy.exists() and not (afresh or draft.exists())
        try:
            with closing(open_draft(draft)) as database:
                if from_copy:
                    with closing(sqlite3.connect(f"{copy.as_uri()}?mode=ro", uri=True)) as earlier:
                        earlier.backup(database)
                    database.execute("PRAGMA journal_mode = DELETE")
                with database:  # an earlier release may have begun it
                    database.execute("BEGIN")
                    migrate(database)
                yield database
        except sqlite3.OperationalError as error:
            raise _unwritable(self.folder, error) from error
        except sqlite3.DatabaseError as error:
            self._discard_draft(survey_id)
            raise SendAgain(f"Its copy in {self.folder} is damaged: {error}. Try another drive.") from error

    def _discard_draft(self, survey_id: str) -> None:
        for file in (*side_files(self._draft(survey_id)), self._draft(survey_id)):
            file.unlink(missing_ok=True)

    def _copy(self, survey_id: str) -> Path:
        return self.folder / (survey_id + SUFFIX)

    def _draft(self, survey_id: str) -> Path:
        return self.folder / f".{survey_id}.partial"


def _checksums(database: sqlite3.Connection) -> list[str]:
    return sorted(chunk.info.checksum for chunk in read_chunks(database))


def _sound_checksums(database: sqlite3.Connection) -> list[str]:
    """Empty if the file is damaged, so that no draft is begun from it."""
    try:
        return (
            _checksums(database)
            if database.execute("PRAGMA main.quick_check(1)").fetchone() == ("ok",)
            else []
        )
    except sqlite3.DatabaseError:
        return []


def _unwritable(folder: Path, error: Exception) -> TargetFault:
    return TargetFault(f"{folder} cannot be written to ({error}). Free some space, or use another drive.")


def _forget_cached(path: Path) -> None:
    """So that the next read comes from the drive itself."""
    if hasattr(os, "posix_fadvise"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _flush_names(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
