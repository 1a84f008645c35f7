"""The labelling page in headless Chromium: from a click to its overlay, and opening 5,000 photos.

A grower feels the clock's time. On a busy machine that is mostly queueing, so beside it stands the processor
time of the server and the browser together, which is about the wait on one idle core. Linux only.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.timing import side_by_side
from edge.images import read_photo
from testbed.browser import chromium
from testbed.labelling import Grower, as_the_page, command

SIZE = (3264, 2448)
PHOTOS, CLICKED_PHOTOS, EARLIER_CLICKS = 5000, 5, 20
SOURCES = {
    "grapes": "grapes/wgisd/test/images",
    "canopy": "grapes/wgisd/test/images",
    "olives": "olives/mixed/images",
}
NEXT_OVERLAY = """() => { window.shown = new Promise((resolve) => addEventListener("pointerup", (click) => {
  const overlay = document.getElementById("overlay");
  overlay.onload = () => overlay.decode().then(() =>
    requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - click.timeStamp) / 1000))));
}, { once: true, capture: true })); }"""


def processor_s(pids: list[int]) -> float:
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def make_folder(source: Path, folder: Path) -> None:
    """A few real photos enlarged to 8 MP, with a sensor's noise, and links to them."""
    folder.mkdir()
    noise = np.random.default_rng(0).integers(0, 6, (*SIZE[::-1], 3), np.uint8)
    for number, path in enumerate(sorted(source.iterdir())[:CLICKED_PHOTOS]):
        cv2.imwrite(str(folder / f"{number}.jpg"), cv2.add(cv2.resize(read_photo(path), SIZE), noise))
    for number in range(CLICKED_PHOTOS, PHOTOS):
        os.link(folder / f"{number % CLICKED_PHOTOS}.jpg", folder / f"{number}.jpg")


def measure(
    kind: str,
    folder: Path,
    grower: Grower,
    browser_pids: Callable[[], list[int]],
    rounds: int,
    teaching: bool,
) -> None:
    rng, page = np.random.default_rng(0), grower.page
    pids = browser_pids()
    began, spent = time.perf_counter(), processor_s(pids)
    with command(folder, "--port", 0, "--data", folder.with_name(f"{kind}-labels")) as (server, link):
        pids.append(server.pid)
        page.goto(link)
        page.wait_for_selector("#task-boxes")
        opened = time.perf_counter() - began, processor_s(pids) - spent
        grower.press(f"#task-{kind}")
        page.wait_for_selector("#stage:not(.loading) #photo[src]")
        first = time.perf_counter() - began, processor_s(pids) - spent
        print(
            f"{kind}: from the command to the page {opened[0]:.2f} s (processor {opened[1]:.2f} s), ", end=""
        )
        print(f"to the first photo {first[0]:.2f} s (processor {first[1]:.2f} s)")

        with as_the_page(link) as client:
            classes = [each["name"] for each in client.get("/api/folder").json()["classes"][kind]]
            for number in range(CLICKED_PHOTOS):
                add = [
                    [*rng.integers(SIZE).tolist(), classes[n % len(classes)]] for n in range(EARLIER_CLICKS)
                ]
                client.post("/api/labels", json={"kind": kind, "photo": f"{number}.jpg", "add": add})
            if teaching:
                status = client.post("/api/teaching", json={"kind": "boxes"}).json()
                while status["state"] == "running" and "labelling" not in status["stage"]:
                    time.sleep(0.5)
                    status = client.get("/api/teaching").json()
                print(f"{kind}: {status['error'] or status['stage']}")
        page.goto(f"{link}#kind={kind}&photo=0.jpg")
        page.wait_for_selector("#overlay:not([hidden])")
        waits, spent, by_server = [], processor_s(pids), processor_s([server.pid])
        for _ in range(rounds):
            page.evaluate(NEXT_OVERLAY)
            grower.tap([rng.integers(SIZE)], SIZE)
            waits.append(page.evaluate("window.shown"))
        each_s, server_s = (
            (processor_s(pids) - spent) / rounds,
            (processor_s([server.pid]) - by_server) / rounds,
        )
    decode_s = side_by_side({"decode": lambda: read_photo(folder / "0.jpg")}, 3)["decode"]
    print(
        f"{kind}: from a click to the overlay, median {1000 * statistics.median(waits):.0f} ms, "
        f"longest {1000 * max(waits):.0f} ms (processor {1000 * each_s:.0f} ms, of which the server "
        f"{1000 * server_s:.0f} ms, or {server_s / decode_s:.1f} decodes of the photo)"
    )


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--rounds", default=12)
@click.option("--teaching", is_flag=True, help="Click on grapes while the teacher labels the photos.")
def main(data: Path, rounds: int, teaching: bool) -> None:
    print(f"Load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        session, grower = browser.new_browser_cdp_session(), Grower(browser, "laptop")

        def browser_pids() -> list[int]:
            return [each["id"] for each in session.send("SystemInfo.getProcessInfo")["processInfo"]]

        # pip compiles what it installs, but other installers leave that to the first start.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{scratch}/compiled")
        subprocess.run([sys.executable, "-c", "import ground_station.labelling.server"], check=True)
        for kind, source in list(SOURCES.items())[: 1 if teaching else None]:
            folder = Path(scratch, source.replace("/", "-"))
            if not folder.exists():
                make_folder(data / source, folder)
            measure(kind, folder, grower, browser_pids, rounds, teaching)


if __name__ == "__main__":
    main()
