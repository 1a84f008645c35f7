"""Syncing simulated surveys, beside a bare copy of their rows from one SQLite file to another.

python -m benchmarks.sync_rate [--bunches 100000 1000000] [--to sqlite postgres folder]

CPU time is the device's and the receiver's together, without PostgreSQL's own. Linux only.
"""

import argparse
import multiprocessing
import os
import re
import sqlite3
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from edge.survey import TABLES
from edge.sync import add_rows, open_draft, sync_surveys


def bare_copy(survey: Path, copy: Path) -> float:
    start = time.process_time()
    with closing(sqlite3.connect(survey)) as source, closing(open_draft(copy)) as target, target:
        for table in TABLES.values():
            add_rows(target, table, source.execute(f"SELECT * FROM {table.name}"))
    copy.unlink()
    return time.process_time() - start


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds so far, and peak megabytes."""
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return ticks / os.sysconf("SC_CLK_TCK"), int(peak_kb) / 1000


def device(survey: Path, to: str, token: str | None) -> tuple:
    wall, cpu = time.perf_counter(), time.process_time()
    (result,) = sync_surveys(survey, to, token=token)
    return result, time.perf_counter() - wall, time.process_time() - cpu, usage(os.getpid())[1]


def measure(survey: Path, kind: str, floor_s: float) -> float:
    from ground_station.receiver import add_credential, open_store
    from testbed import postgres
    from testbed.station import fetch, serve_command

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        to, token, server = str(scratch), None, None
        if kind != "folder":
            place = to
            if kind == "postgres":
                place = postgres.new_store(stack.enter_context(postgres.cluster(scratch, durable=True)))
            with open_store(place) as store:
                token = add_credential(store, "device", "atv")
            server, to = stack.enter_context(serve_command("--store", place))
            fetch("GET", to)
        before_s = usage(server.pid)[0] if server else 0
        pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        result, wall_s, device_s, device_mb = pool.submit(device, survey, to, token).result()
        after_s, receiver_mb = usage(server.pid) if server else (0, 0)
        again_s = pool.submit(device, survey, to, token).result()[1]
    cpu_s = device_s + after_s - before_s
    print(
        f"  {kind:9}{result.rows:,} rows in {result.sent_bytes / 1e6:,.0f} MB: "
        f"wall {wall_s:.1f} s = {result.rows / wall_s:,.0f} rows/s; "
        f"CPU {cpu_s:.1f} s (device {device_s:.1f}) = {result.rows / cpu_s:,.0f} rows/s, "
        f"{cpu_s / floor_s:.2f}× the bare copy; peak {device_mb:.0f} and {receiver_mb:.0f} MB; "
        f"unchanged again {again_s * 1000:.0f} ms",
        flush=True,
    )
    return cpu_s


def main() -> None:
    from ground_station.simulator import Outing, block_of, write_survey

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bunches", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--to", nargs="+", choices=["sqlite", "postgres", "folder"], default=["sqlite"])
    options = parser.parse_args()
    first: dict[str, float] = {}
    for bunches in options.bunches:
        with tempfile.TemporaryDirectory() as folder:
            outing = Outing(thumbnails=2 * bunches)  # one for every bunch
            survey = write_survey(Path(folder), block_of(bunches), outing)
            with closing(sqlite3.connect(survey)) as database, database:
                # The simulator repeats a few pictures. Real ones all differ, and hardly compress.
                database.execute("UPDATE thumbnails SET jpeg = randomblob(length(jpeg))")
            floor_s = bare_copy(survey, Path(folder, "copy"))
            print(f"{bunches:,} bunches, {survey.stat().st_size / 1e6:,.0f} MB: bare copy {floor_s:.1f} s")
            for kind in options.to:
                cpu_s = measure(survey, kind, floor_s)
                if first.setdefault(kind, cpu_s) != cpu_s:
                    print(f"  {'':9}{cpu_s / first[kind]:.1f}× the CPU time of the first size")


if __name__ == "__main__":
    main()
