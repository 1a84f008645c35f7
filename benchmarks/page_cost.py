"""What the status page costs the rig, in CPU time: its map over eight hours, and its share of each frame."""

import json
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from edge.appliance import history
from edge.appliance.setup import Setup
from edge.appliance.status import RigStatus
from edge.cameras import Frame
from edge.capture import Control, Progress, RunConfig
from edge.survey import SCHEMA, CameraRow, CoverageRow, EventRow, SurveyRow, rows, store

FPS = 30


def cpu_ms(work: Callable[[], object], times: int = 300) -> float:
    began_s = time.process_time()
    for _ in range(times):
        work()
    return 1000 * (time.process_time() - began_s) / times


def log_second(database: sqlite3.Connection, second: int) -> None:
    """The rows that the map reads, with a blind spell every minute."""
    ids, lon = range(second * FPS + 1, (second + 1) * FPS + 1), 7 + second * 1.7e-5
    line = json.dumps({"type": "LineString", "coordinates": [[lon, 44], [lon + 1.7e-5, 44]]})
    batch: list[rows.Row] = [
        rows.FrameRow(each, 1, each, None, each * 10**9 // FPS, None, 1280, 720, False, 0, 0, 44, lon)
        for each in ids
    ]
    batch.append(CoverageRow(1, ids[0], ids[-1], "bunch", line))
    if second % 60 == 59:
        batch.append(EventRow(ids[-1], "ground_missed", "dark", 1, (second - 2) * 10**9, 3, 4))
    store(database, batch)


def main() -> None:
    with tempfile.TemporaryDirectory() as out, closing(sqlite3.connect(Path(out, "1.sqlite"))) as database:
        database.executescript(SCHEMA + "PRAGMA journal_mode = WAL")
        survey = SurveyRow("1", "grapes", None, "", "", 0, True, "{}", "", "{}", "gnss", 2)
        store(database, [survey, CameraRow(1, "", "{}")])
        logged_s, first_ms = 0, None
        for seconds in (600, 3600, 8 * 3600):
            for second in range(logged_s, logged_s := seconds):
                log_second(database, second)
            database.commit()
            cursor = history.Cursor(coverage=seconds - 1, events=seconds // 60 - 1)
            spent_ms = cpu_ms(partial(history.ground, Path(out, "1.sqlite"), cursor))
            first_ms = first_ms or spent_ms
            print(f"Map update at {seconds / 3600:.1f} h: {spent_ms:.2f} ms, {spent_ms / first_ms:.2f} times")

        status = RigStatus(Setup(RunConfig(out=out)), Control())
        image = np.random.default_rng(0).integers(0, 255, (720, 1280, 3), np.uint8)
        frames = [
            Progress(None, beats=1, newest=(Frame(image, index, index),), views=(None,)) for index in range(6)
        ]
        print(
            f"On the frames' path: {1000 * cpu_ms(partial(status.watch, frames[0]), 10_000):.1f} µs a frame"
        )
        spent_ms = cpu_ms(lambda: ([status.watch(each) for each in frames], status.update()))
        print(f"The warnings' thread: {spent_ms / len(frames) * FPS / 1000:.2%} of a core at {FPS} frames/s")


if __name__ == "__main__":
    main()
