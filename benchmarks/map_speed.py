"""The cost of mapping against that of reading the bunches: python -m benchmarks.map_speed [FOLDER].

The surveys are kept in FOLDER, if one is given, and used again.
"""

import resource
import sqlite3
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

from benchmarks.timing import side_by_side
from ground_station.maps import make_maps
from ground_station.simulator import block_of, write_survey

SIZES = (10_000, 100_000, 1_000_000)


def survey_of(bunches: int, folder: Path) -> Path:
    folder = folder / str(bunches)
    return next(folder.glob("*.sqlite"), None) or write_survey(folder, block_of(bunches, seed=2000))


def read_bunches(survey: Path) -> None:
    with closing(sqlite3.connect(survey)) as database:
        for _ in database.execute("SELECT * FROM bunches"):
            pass


def measure(survey: Path) -> tuple[dict[str, float], float]:
    seconds = side_by_side({"read": lambda: read_bunches(survey), "map": lambda: make_maps(survey)}, 3)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        # A fresh process for each step, so that the peak of memory is that step's own.
        for bunches in SIZES:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                survey = pool.submit(survey_of, bunches, folder).result()
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, peak_mb = pool.submit(measure, survey).result()
            print(
                f"{bunches:>9,} bunches: {seconds['map']:.2f} s of CPU, "
                f"{seconds['map'] / seconds['read']:.1f} times reading them, {peak_mb:.0f} MB"
            )


if __name__ == "__main__":
    main()
