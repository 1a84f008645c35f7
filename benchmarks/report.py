"""The report and the exports of a simulated farm, at a tenth of the size and at full size.

python -m benchmarks.report [--bunches 1000000] [--folder DIR] [report] [map] [exports]
"""

import argparse
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.timing import side_by_side
from testbed.browser import SCREENS, Visitor, chromium

EXPORTS = ("a.csv", "a.geojson", "a.gpkg --layer bunches", "a.shp", "a.gpkg", "a.tif", "a.zip --rates 1,2,3")
WRITE_SURVEY = """
import sys; from pathlib import Path
from ground_station.simulator import block_of, write_survey
write_survey(Path(sys.argv[1]), block_of(int(sys.argv[2])))
"""
# Reading a pixel makes the browser finish drawing.
TIME_FRAME = """async (key) => {
  const map = document.getElementById("map"), start = performance.now();
  map.dispatchEvent(new KeyboardEvent("keydown", { key }));
  await new Promise(requestAnimationFrame);
  await createImageBitmap(map, 0, 0, 1, 1).then((bitmap) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(bitmap, 0, 0);
    pen.getImageData(0, 0, 1, 1);
  });
  return performance.now() - start;
}"""


def survey_of(bunches: int, folder: Path) -> Path:
    """Written by another process, because a child starts with its parent's peak memory."""
    folder = folder / str(bunches)
    if not folder.exists():
        subprocess.run([sys.executable, "-c", WRITE_SURVEY, folder, str(bunches)], check=True)
    return next(folder.glob("*.sqlite"))


def cost(*words: object) -> tuple[float, float, float]:
    """Of a command: seconds to its exit, seconds of CPU, and peak megabytes."""
    start_s = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, "-m", "rowscout", *map(str, words)], stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.monotonic() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def time_command(surveys: list[Path], command: str, name: str, *options: str) -> None:
    (_, small_s, _), (wall_s, cpu_s, peak_mb) = (
        cost(command, survey, "-o", survey.with_name(name), *options) for survey in surveys
    )
    size_mb = surveys[1].with_name(name.replace(".shp", ".dbf")).stat().st_size / 1e6
    print(
        f"{command} {name} {' '.join(options)}: {wall_s:.1f} s to its exit, {cpu_s:.1f} s of CPU "
        f"({cpu_s / small_s:.1f} times a tenth's), {peak_mb:.0f} MB of memory, {size_mb:.1f} MB written"
    )


def time_reading(survey: Path) -> None:
    def read() -> None:
        with closing(sqlite3.connect(survey)) as database:
            for _ in database.execute("SELECT * FROM bunches"):
                pass

    print(f"A bare SELECT of the bunches: {side_by_side({'read': read}, 1)['read']:.1f} s of CPU")


def time_map(report: Path) -> None:
    """Wall-clock time, drawn without a GPU."""
    with chromium() as browser:
        for screen in SCREENS:
            page = Visitor(browser, screen).page
            start_s = time.monotonic()
            page.goto(report.resolve().as_uri())
            page.wait_for_selector("body.ready")
            print(f"{screen}: opens in {time.monotonic() - start_s:.1f} s")
            for view, smooth in (("bunches_per_m", True), ("bunches_per_m", False), ("bunches", False)):
                page.select_option("#view", view)
                page.set_checked("[value=smooth]", smooth)
                page.click("#home")
                by_zoom = []
                for _ in range(10):
                    keys = ("ArrowLeft", "ArrowRight", "ArrowLeft", "ArrowRight", "+")
                    by_zoom.append(statistics.median([page.evaluate(TIME_FRAME, key) for key in keys]))
                print(
                    f"  {view}{', smoothed' * smooth}: {statistics.median(by_zoom):.0f} ms a frame, "
                    f"{max(by_zoom):.0f} ms at the slowest zoom; "
                    f"a tap takes {page.evaluate(TIME_FRAME, 'Enter'):.0f} ms"
                )
            page.context.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["report", "map"])
    parser.add_argument("--bunches", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="keeps the surveys for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = arguments.bunches // 10, arguments.bunches
        surveys = [survey_of(size, arguments.folder or Path(scratch)) for size in sizes]
        time_reading(surveys[1])
        if "report" in arguments.parts:
            time_command(surveys, "report", "report.html")
        if "exports" in arguments.parts:
            for words in EXPORTS:
                time_command(surveys, "export", *words.split())
        if "map" in arguments.parts:
            time_map(surveys[1].with_name("report.html"))


if __name__ == "__main__":
    main()
