"""The least that a job can cost: FLOOR FOLDER. Each imports only what it needs, and uses one thread."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path


def python(folder):
    pass


def decode(folder):
    import cv2

    cv2.setNumThreads(1)
    for path in folder.rglob("*.jpg"):
        cv2.imread(str(path))


def parse(folder):
    from pynmeagps import NMEAReader

    with (folder / "drive.nmea").open("rb") as file:
        for line in file:
            NMEAReader.parse(line)


def dataflash(folder):
    from pymavlink.DFReader import DFReader_binary

    reader = DFReader_binary(str(folder / "flight.bin"))
    while reader.recv_match(type=["GPS", "ATT"], strict=True):
        pass


def ulog(folder):
    from pyulog import ULog

    ULog(str(folder / "flight.ulg"), ["vehicle_gps_position", "vehicle_attitude"])


def play(folder):
    import cv2

    for path in folder.rglob("*.MP4"):
        video = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        while video.read()[0]:
            pass


def insert(folder, only=None):
    """Every row of each survey, read into Python and inserted into a new file."""
    for path in folder.glob("*.sqlite"):
        _copy(path, only)


def _copy(path, only):
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(sqlite3.connect(path)) as source,
        closing(sqlite3.connect(Path(scratch, "copy"))) as copy,
        copy,
    ):
        for table, definition in source.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
            if only in (None, table):
                copy.execute(definition)
                rows = source.execute(f"SELECT * FROM {table}")
                copy.executemany(
                    f"INSERT INTO {table} VALUES ({','.join('?' * len(rows.description))})", rows
                )


def insert_bunches(folder):
    insert(folder, "bunches")


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
