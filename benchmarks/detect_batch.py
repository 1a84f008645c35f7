"""`detect` over 8 MP JPEGs, on one core and two, beside decoding them alone. Wall time, so run it idle."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import cv2
from threadpoolctl import threadpool_limits

from benchmarks.interfaces.inputs import SIZES, vines
from benchmarks.timing import side_by_side
from edge.batch import detect_photos
from edge.images import list_photos

PHOTOS, ROUNDS = 30, 7


def decode(paths, threads):
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda path: cv2.imread(str(path)).shape, paths))


def detect(paths, cores):
    with patch("edge.parallel.worker_count", return_value=cores):
        detect_photos(paths)


def main():
    assert len(os.sched_getaffinity(0)) >= 2
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        vines(SIZES["8MP"], PHOTOS, Path(folder))
        paths = list_photos(Path(folder))
        jobs = {
            f"{job.__name__}, {cores}": lambda job=job, cores=cores: job(paths, cores)
            for job in (decode, detect)
            for cores in (1, 2)
        }
        seconds = side_by_side(jobs, ROUNDS, time.perf_counter)
    for name, spent in seconds.items():
        print(f"{name}: {1e3 * spent / PHOTOS:.1f} ms a photo, {spent / seconds['decode, 1']:.2f}×")
    for job in ("decode", "detect"):
        print(f"{job}: two cores are {seconds[f'{job}, 1'] / seconds[f'{job}, 2']:.2f} times as fast as one")


if __name__ == "__main__":
    main()
