"""A night's survey at full speed: python -m benchmarks.long_survey [--hours H] [--fps N] [--width PX]

A simulated row's JPEG frames go round and round through `run_survey`, with a 10 Hz NMEA log of a drive up
and down 200 m rows. Frame time is given against a fixed job, so that other load on the machine cancels.
"""

import argparse
import math
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2

from benchmarks.drive import MOUNT, SPEED_MPS, fix, simulated_frames
from edge.capture import place_survey, run_survey
from edge.vision import load_detector
from ground_station.simulator import moved, nmea_text

ROW_M, ROW_SPACING_M = 200.0, 2.5
PARTS = 10
REFERENCE_EVERY = 100  # frames


def fix_in_block(index):
    radius_m = ROW_SPACING_M / 2
    row, along_m = divmod(SPEED_MPS * index / 10, ROW_M + math.pi * radius_m)
    turn, sign = max(along_m - ROW_M, 0) / radius_m, 1 - 2 * (row % 2)
    north_m = ROW_M / 2 + sign * (min(along_m, ROW_M) - ROW_M / 2 + radius_m * math.sin(turn))
    lat, lon = moved(38.5, -121.8, north_m, row * ROW_SPACING_M + radius_m * (1 - math.cos(turn)))
    return replace(fix(index), lat=lat, lon=lon, course_deg=90 - sign * (90 - math.degrees(turn)))


def write_inputs(folder, seconds, fps, size):
    frames = simulated_frames(size, fps, length_m=20)
    (photos := folder / "photos").mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index}.jpg"), frame)
    for index in range(round(seconds * fps)):
        (photos / f"{index}.jpg").symlink_to(folder / f"{index % len(frames)}.jpg")
    with (folder / "drive.nmea").open("w") as log:
        for second in range(round(seconds) + 1):
            log.write(nmea_text(map(fix_in_block, range(10 * second, 10 * second + 10))))
    return frames[0]


def resident_mb():
    """Without the pages of libraries, which the kernel drops as it likes."""
    _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE") / 1e6


class Meter:
    def __init__(self, image, bunch_px):
        self._image, self._detector = image, load_detector(None, bunch_px=bunch_px)
        self._start_s, self._reference_s, self._references = time.process_time(), 0.0, 0
        self.first_frame_s = self.last_frame_s = self.warm_mb = self.peak_mb = 0.0

    def watch(self, progress):
        self.first_frame_s = self.first_frame_s or time.process_time() - self._start_s
        if progress.frames % REFERENCE_EVERY == 0:
            start_s = time.thread_time()
            self._detector.detect(self._image)
            self._reference_s += time.thread_time() - start_s
            self._references += 1
            self.peak_mb = max(self.peak_mb, resident_mb())
        if progress.frames == 1000:
            self.warm_mb = resident_mb()
        if progress.frames % (part := progress.total_frames // PARTS) == 0:
            frame_s = (time.process_time() - self._start_s - self._reference_s) / part
            print(
                f"{progress.frames:>9,} frames: {1e3 * frame_s:.2f} ms each, "
                f"{frame_s / self._reference_s * self._references:.2f} times a detection, "
                f"{resident_mb():.1f} MB",
                flush=True,
            )
            self._start_s, self._reference_s, self._references = time.process_time(), 0.0, 0
        self.last_frame_s = time.process_time()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=8)
    parser.add_argument("--fps", type=float, default=30)
    parser.add_argument("--width", type=int, default=720, help="of a 9:16 frame")
    parser.add_argument("--bunch-px", type=float, help="a large one makes the detector work at a small size")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, size = Path(name), (arguments.width, arguments.width * 16 // 9)
        with ProcessPoolExecutor(1) as apart:  # memory that it freed here would hide growth
            image = apart.submit(write_inputs, folder, 3600 * arguments.hours, arguments.fps, size).result()
        config = folder / "scout.toml"
        config.write_text("cores = 1\n" + (f"bunch_px = {arguments.bunch_px}" if arguments.bunch_px else ""))
        meter = Meter(image, arguments.bunch_px)
        sources = {"gps": folder / "drive.nmea", "fps": arguments.fps, "config": config, "out": folder}
        (summary,) = run_survey(folder / "photos", **sources, **MOUNT, every_frame=True, watch=meter.watch)
        closed_s, size_mb = time.process_time(), summary.path.stat().st_size / 1e6
        km = SPEED_MPS * summary.duration_s / 1000
        print(
            f"CPU: {meter.first_frame_s:.1f} s to the first frame, "
            f"{closed_s - meter.last_frame_s:.1f} s to close\n"
            f"memory: {meter.warm_mb:.1f} MB at frame 1,000, {meter.peak_mb:.1f} at most, "
            f"{resident_mb():.1f} after closing\n"
            f"log: {size_mb:.1f} MB, {size_mb / km:.1f} MB a km, "
            f"{size_mb / km * 10 / ROW_SPACING_M:.0f} MB a hectare, "
            f"{summary.bunches / km / 1000:.1f} bunches a metre"
        )
        place_survey(summary.path)
        print(f"place: {1e6 * (time.process_time() - closed_s) / summary.frames:.0f} µs a frame")


if __name__ == "__main__":
    main()
