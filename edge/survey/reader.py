"""Finding and opening surveys: closed, cut by a power loss, or still being written."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from edge.compactness import show_settled
from edge.files import Paths, as_paths
from edge.survey.rows import FixRow
from edge.survey.schema import APPLICATION_ID, FORMAT_VERSION, SUFFIX, format_of, migrate, show_migrated
from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import Pose
from firmware_bridge.waiting import wait_until

if TYPE_CHECKING:
    from edge.images import Image

# In SQL, of a stretch of coverage `c`.
MOSTLY_UNFAMILIAR = (
    "(SELECT avg(unreliable) > 0.5 FROM frames"
    " WHERE id BETWEEN c.first_frame_id AND c.last_frame_id AND camera_id = c.camera_id)"
)
_READER_PATIENCE_S = 1.0  # a sync has a survey open for moments at a time
_PAGE_FIXES = 500


def find_surveys(surveys: Paths) -> list[Path]:
    """Each path is a survey, or a folder that holds some at any depth."""
    found = []
    for path in as_paths(surveys):
        if not path.is_dir():
            found.append(path)
            continue
        inside = sorted(file for file in path.rglob("*" + SUFFIX) if not file.name.startswith("."))
        if not inside:
            raise RowscoutError(f"{path} holds no surveys. Give the --out folder of `rowscout run`.")
        found += inside
    return found


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of the survey in the current format. The file is not changed."""
    with _explained(path), ExitStack() as stack:
        database = stack.enter_context(closing(_connect(path, "ro")))
        try:
            _begin(database, path)
        except sqlite3.OperationalError as error:
            if _is_busy(error):
                raise RowscoutError(f"{path} is being changed by another program. Try again.") from error
            # SQLite must write beside a survey that was cut short to open it, which a locked card forbids.
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
            for part in ("", "-wal", "-journal"):
                if Path(f"{path}{part}").is_file():
                    shutil.copyfile(f"{path}{part}", f"{copy}{part}")
            database = stack.enter_context(closing(_connect(copy, "rw")))
            _begin(database, path)
        if _never_closed(database):
            show_settled(database)
        show_migrated(database)
        yield database


@contextmanager
def changing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on a grape survey that nothing else has open.

    It ends as one self-contained file, in the current format.
    """
    with _explained(path), closing(_connect(path, "rw")) as database:
        _check_format(database, path)
        if database.execute("SELECT kind FROM survey").fetchone() == ("olives",):
            raise RowscoutError(f"{path} holds olive lots, which stay where their photos were taken.")
        try:
            if not leave_wal_mode(database):
                raise sqlite3.OperationalError("it is in use")
            database.execute("PRAGMA temp_store = MEMORY")
            database.execute("BEGIN IMMEDIATE")
            database.execute("UPDATE survey SET id = id")
        except sqlite3.OperationalError as error:
            raise RowscoutError(
                f"{path} cannot be changed ({error}). Let the survey end, close programs that have it open, "
                "or copy it to a folder that you can write to."
            ) from error
        with database:
            migrate(database)
            yield database


def leave_wal_mode(database: sqlite3.Connection) -> bool:
    """False while another connection stays open. SQLite's own busy timeout does not cover this."""

    def attempt() -> bool:
        try:
            database.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            if not _is_busy(error):
                raise
            return False
        return True

    return wait_until(attempt, _READER_PATIENCE_S)


def sample_frame_ids(database: sqlite3.Connection) -> list[int]:
    """The frames that a live survey stored to learn from."""
    return [number for (number,) in database.execute("SELECT frame_id FROM sample_frames ORDER BY frame_id")]


def read_sample_frame(path: Path, frame_id: int) -> "Image":
    from edge.images import open_photo  # most readers of surveys need no OpenCV

    with reading(path) as database:
        (jpeg,) = database.execute(
            "SELECT jpeg FROM sample_frames WHERE frame_id = ?", (frame_id,)
        ).fetchone()
    return open_photo(Path(f"{path}, frame {frame_id}"), jpeg).decode()


def read_fixes(
    database: sqlite3.Connection, first_ns: int = -(2**63), last_ns: int = 2**63 - 1
) -> list[Pose]:
    return [fix for page in fix_pages(database, first_ns, last_ns) for fix in page]


def fix_pages(database: sqlite3.Connection, first_ns: int, last_ns: int = 2**63 - 1) -> Iterator[list[Pose]]:
    rows = database.execute(
        f"SELECT {', '.join(FixRow._fields)} FROM fixes WHERE time_ns BETWEEN ? AND ? ORDER BY id",
        (first_ns, last_ns),
    )
    while page := rows.fetchmany(_PAGE_FIXES):
        yield [Pose(**dict(zip(FixRow._fields, row, strict=True))) for row in page]


def _is_busy(error: sqlite3.OperationalError) -> bool:
    return "locked" in str(error)  # Python 3.10 gives no error code


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    if not path.is_file():
        raise RowscoutError(
            f"There is no survey at {path}. Give a {SUFFIX} file, or a folder that holds some."
        )
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True)


def _begin(database: sqlite3.Connection, path: Path) -> None:
    database.execute("BEGIN")
    _check_format(database, path)


def _never_closed(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT ending FROM survey").fetchone()[0] is None


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise RowscoutError(f"{path} is not a Rowscout survey. Give a file that `rowscout run` wrote.")
    if not 1 <= (version := format_of(database)) <= FORMAT_VERSION:
        raise RowscoutError(
            f"{path} has survey format {version}, and this Rowscout reads formats 1 to {FORMAT_VERSION}. "
            "Upgrade Rowscout."
        )
    if database.execute("SELECT count(*) FROM survey").fetchone()[0] != 1:
        raise sqlite3.DatabaseError("its survey table must have one row")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise RowscoutError(
            f"{path} cannot be used as a survey: {error}. If it is damaged, copy it from the vehicle again, "
            "with its -wal file if it has one."
        ) from error
