"""Times every command and the Python API, start-up included, beside its floor, and then the office's pages.

The ratios are of CPU time, which other load changes little. "× floor" compares whole processes. "Each more"
compares what the added input costs, so start-up drops out. "Growth" is in time and in memory since the last
size, for each tenfold: over 10 is faster than the input.
"""

import argparse
import math
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from benchmarks.interfaces.processes import ROWSCOUT, await_page, cost_of, free_port, receiver
from testbed.jobs import JOBS

HEADINGS = (
    "Job",
    "Input",
    "s",
    "CPU s",
    "MB",
    "Floor, CPU s",
    "× floor",
    "Each more",
    "Growth",
    "API, CPU s",
    "MB",
)
METRES_PER_FRAME = 0.14
OFFICE_SIZES = ((200, 500), (2000, 5000))  # surveys in the store, and bunches in the block that is mapped


def prepared(work, kind, count):
    folder = work / f"{kind}-{count}"
    if kind and not folder.is_dir():
        draft = tempfile.mkdtemp(dir=work)
        subprocess.run(
            [sys.executable, "-m", "benchmarks.interfaces.inputs", kind, str(count), draft], check=True
        )
        Path(draft).rename(folder)
    return folder


def time_job(job, count, given, cores, api=False):
    with ExitStack() as stack:
        scratch, port = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=given.parent))), free_port()
        (scratch / "out").mkdir()
        if job.changes_input:
            given = shutil.copytree(given, scratch / "in")
        names, environment = {"IN": str(given), "OUT": str(scratch / "out"), "PORT": str(port)}, {}
        names["METRES"] = f"{count * METRES_PER_FRAME:.0f}"
        if job.needs_receiver:
            names["URL"], environment["ROWSCOUT_TOKEN"] = stack.enter_context(receiver(scratch / "store.db"))
        if api:
            program = f"import pathlib, rowscout; IN, OUT = {names['IN'], names['OUT']}; rowscout.{job.api}"
            return cost_of([sys.executable, "-c", program], cores)
        words = [re.sub("|".join(names), lambda name: names[name[0]], word) for word in job.command.split()]
        until = job.ready_at and partial(await_page, port, job.ready_at)
        return cost_of([*ROWSCOUT, *words], cores, until, environment)


def best(timing):
    """A short job is run three times, since one stall would swamp it."""
    first = timing()
    again = (timing() for _ in range(2 * (first.cpu_seconds < 0.5)))
    return min([first, *again], key=lambda cost: cost.cpu_seconds)


@cache
def floor_of(name, given):
    return best(partial(cost_of, [sys.executable, "-m", "benchmarks.interfaces.floors", name, str(given)]))


def rows(job, work, options):
    last = None
    for count in (*job.sizes, *([job.largest] if options.largest and job.largest else [])):
        given = prepared(work, job.kind, count)
        floor = floor_of(job.floor, given)
        cost = best(partial(time_job, job, count, given, options.cores))
        with_api = job.api and count != job.largest and not options.no_api
        api = best(partial(time_job, job, count, given, options.cores, api=True)) if with_api else None
        marginal = growth = ""
        if last:
            last_count, last_cost, last_floor = last
            if job.floor != "python":
                added_s, least_s = (
                    new.cpu_seconds - old.cpu_seconds for new, old in ((cost, last_cost), (floor, last_floor))
                )
                marginal = f"{added_s / least_s:.1f}"
            tenfolds = math.log10(count / last_count)
            _, time_by, memory_by = (
                (new / old) ** (1 / tenfolds) for new, old in zip(cost, last_cost, strict=True)
            )
            growth = f"{time_by:.1f}, {memory_by:.1f}"
        yield (
            job.name,
            f"{count:,} {job.kind}" if job.kind else "",
            f"{cost.seconds:.2f}",
            f"{cost.cpu_seconds:.2f}",
            f"{cost.megabytes:.0f}",
            f"{floor.cpu_seconds:.2f}",
            f"{cost.cpu_seconds / floor.cpu_seconds:.1f}",
            marginal,
            growth,
            *((f"{api.cpu_seconds:.2f}", f"{api.megabytes:.0f}") if api else ("", "")),
        )
        last = count, cost, floor


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", help="the beginnings of their names; default: all")
    parser.add_argument("--largest", action="store_true", help="also 100,000 frames and a million bunches")
    parser.add_argument("--cores", type=int, help="default: all")
    parser.add_argument("--no-api", action="store_true", help="commands only")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs for the next run")
    options = parser.parse_args()
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.keep or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for job in JOBS:
            if job.name.startswith(tuple(options.jobs) or ""):
                for row in rows(job, work, options):
                    print(f"| {' | '.join(row)} |", flush=True)
    if "office".startswith(tuple(options.jobs) or ""):
        for surveys, bunches in OFFICE_SIZES:
            words = f"-m benchmarks.office --stores sqlite --surveys {surveys} --bunches {bunches}".split()
            subprocess.run([sys.executable, *words], check=True)


if __name__ == "__main__":
    main()
