"""Writing a survey from a thread of its own, so that a slow card never holds up the loop."""

import logging
import secrets
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from edge.files import replacing
from edge.survey.reader import leave_wal_mode
from edge.survey.rows import CameraRow, Row, SurveyRow
from edge.survey.schema import SCHEMA, SUFFIX, store
from firmware_bridge.errors import RowscoutError
from firmware_bridge.waiting import wait_until

log = logging.getLogger(__name__)

COMMIT_INTERVAL_S = 0.2
MAX_BACKLOG = 20_000  # calls of `add` that the disk has yet to take: some five minutes at 30 frames/s
_COMMITS_PER_CHECKPOINT = 10  # so that the main file, copied alone after a power cut, lacks two seconds


class DiskError(RowscoutError):
    """The disk is full, read-only or failing."""


def new_survey_id() -> str:
    """The time only makes names sort: a clock with no battery repeats itself."""
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(6)}"


class SurveyWriter:
    def __init__(self, folder: Path, survey: SurveyRow, cameras: Sequence[CameraRow]) -> None:
        self.path = folder / (survey.id + SUFFIX)
        self._backlog: deque[Sequence[Row]] = deque()
        self._closing = threading.Event()
        self._fault: sqlite3.Error | None = None
        try:
            with replacing(self.path) as draft, closing(sqlite3.connect(draft)) as database:
                database.executescript("PRAGMA synchronous = OFF;" + SCHEMA)
                with database:
                    store(database, [survey, *cameras])
                database.execute("PRAGMA journal_mode = WAL")
            # The only connection that writes or checkpoints: two can corrupt a WAL in SQLite before 3.51.3.
            self._database = sqlite3.connect(self.path, check_same_thread=False)
            self._database.execute("PRAGMA synchronous = FULL")
            self._database.execute("PRAGMA temp_store = MEMORY")  # or closing would write outside `folder`
        except (sqlite3.Error, OSError) as error:
            raise DiskError(
                f"No survey can be written in {folder} ({error}). Free some space, or choose another --out."
            ) from error
        self._thread = threading.Thread(target=self._write_until_closed, name="survey log", daemon=True)
        self._thread.start()

    def add(self, rows: Sequence[Row]) -> None:
        """The rows of one call reach the disk together or not at all."""
        self._backlog.append(rows)

    def check(self) -> None:
        """Raises once the disk has failed or stalled."""
        if not self._thread.is_alive():
            raise self._failure(self._fault or "its writer has stopped")
        if len(self._backlog) > MAX_BACKLOG:
            raise self._failure("the disk is not keeping up")

    def close(self, ending: str, amend: Callable[[sqlite3.Connection], None] | None = None) -> None:
        """Writes what is left, lets `amend` have the last word, and leaves one self-contained file."""
        self._closing.set()
        self._thread.join()
        with closing(self._database) as database:
            if self._fault is not None:
                raise self._failure(self._fault) from self._fault
            try:
                self._commit()
                with database:
                    if amend is not None:
                        amend(database)
                    database.execute("UPDATE survey SET ending = ?, revision = revision + 1", (ending,))
                self._fold_log_in()
            except sqlite3.Error as error:
                raise self._failure(error) from error

    def _write_until_closed(self) -> None:
        commits = 0
        try:
            while not wait_until(self._closing.is_set, COMMIT_INTERVAL_S):
                self._commit()
                commits += 1
                if commits % _COMMITS_PER_CHECKPOINT == 0:
                    self._database.execute("PRAGMA wal_checkpoint(PASSIVE)")
        except sqlite3.Error as error:
            self._fault = error

    def _commit(self) -> None:
        with self._database:
            store(self._database, (row for _ in range(len(self._backlog)) for row in self._backlog.popleft()))

    def _fold_log_in(self) -> None:
        reader_in_the_way = self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if not leave_wal_mode(self._database) and reader_in_the_way:
            log.warning("%s is being read by another program. Keep its -wal file with it.", self.path)

    def _failure(self, cause: object) -> DiskError:
        return DiskError(
            f"The survey {self.path} cannot be written any further: {cause}. What was logged before is kept. "
            "Free some space on the disk, or replace it."
        )
