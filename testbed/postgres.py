"""A real PostgreSQL with PostGIS, on a socket in a private folder."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

_WITH_POSTGIS = [
    programs
    for programs in sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if Path(f"/usr/share/postgresql/{programs.parent.name}/extension/postgis.control").exists()
]
PROGRAMS = _WITH_POSTGIS[-1] if _WITH_POSTGIS and find_spec("psycopg") else None
ABSENT = "needs the postgres extra, and Debian's postgresql with its postgis package"
_OWNER = "nobody" if PROGRAMS and os.geteuid() == 0 else None  # it refuses to run as root


@contextmanager
def cluster(meeting_place, durable=False):
    """Its folder. Processes that meet in the same place share one, and the last to leave stops it."""
    lock, note = FileLock(meeting_place / "postgres.lock"), meeting_place / "postgres.txt"
    mine = meeting_place / f"postgres-user-{secrets.token_hex(8)}"
    with lock:
        if not note.exists():
            note.write_text(str(_start(durable)))
        folder = Path(note.read_text())
        mine.touch()
    try:
        yield folder
    finally:
        with lock:
            mine.unlink()
            if not list(meeting_place.glob("postgres-user-*")):
                note.unlink()
                _run(folder, "pg_ctl", "stop", "-D", "data", "-m", "immediate")
                shutil.rmtree(folder)


def new_store(folder):
    """The address of an empty schema, which is much quicker to make than a database."""
    schema = f"store_{secrets.token_hex(4)}"
    execute(folder, f"CREATE SCHEMA {schema}")
    return f"postgresql://rowscout@/postgres?host={folder}&options=-csearch_path%3D{schema},public"


def execute(folder, statement):
    import psycopg

    with psycopg.connect(host=str(folder), user="rowscout", dbname="postgres", autocommit=True) as connection:
        connection.execute(statement)


def _start(durable):
    folder = Path(tempfile.mkdtemp(prefix="rowscout-pg-"))
    if _OWNER:
        shutil.chown(folder, _OWNER)
    _run(folder, "initdb", "-D", "data", "-U", "rowscout", "-A", "trust", "-E", "UTF8", "--locale=C", "-N")
    settings = f"-k {folder} -c listen_addresses= -c fsync={'on' if durable else 'off'}"
    _run(folder, "pg_ctl", "start", "-D", "data", "-l", "log", "-t", "180", "-o", settings)
    execute(folder, "CREATE EXTENSION postgis")
    return folder


def _run(folder, program, *words):
    subprocess.run([PROGRAMS / program, *words], cwd=folder, user=_OWNER, check=True, capture_output=True)
