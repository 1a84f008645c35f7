"""The base install on emulated aarch64, against this machine: python -m benchmarks.aarch64 [PHOTOS]

Needs Debian 12 with qemu-user-static, and no root. The last commit is what is installed.
All 240 frames take some ten minutes of CPU for each model.
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.drive import fix
from edge.images import list_photos
from ground_station.simulator import nmea_text

CHECKOUT = Path(__file__).parents[1]
PI_4_CORE = {
    "BogoMIPS": "108.00",
    "Features": "fp asimd evtstrm crc32 cpuid",
    "CPU implementer": "0x41",
    "CPU architecture": "8",
    "CPU variant": "0x0",
    "CPU part": "0xd08",
    "CPU revision": "3",
}


def run(*words: object, **options: object) -> str:
    return subprocess.run(
        list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def unpack_debian(root: Path) -> None:
    """Python for arm64, through a private apt state that leaves this machine's packages alone."""
    apt = root.with_name("apt")
    for folder in ("lists/partial", "cache/archives/partial"):
        (apt / folder).mkdir(parents=True, exist_ok=True)
    (apt / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State::lists": apt / "lists",
        "Dir::State::status": apt / "status",
        "Dir::Cache": apt / "cache",
        "Debug::NoLocking": "true",
    }
    apt_get = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    run(*apt_get, "update")
    run(*apt_get, "install", "-d", "-y", "--no-install-recommends", "python3.11", "libstdc++6")
    for package in (apt / "cache/archives").glob("*.deb"):
        run("dpkg", "-x", package, root)
    # onnxruntime crashes on the host's description of its cores.
    core = "".join(f"{key}\t: {value}\n" for key, value in PI_4_CORE.items())
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(f"processor\t: {n}\n{core}\n" for n in range(os.cpu_count())))


def install(wheel: Path, site: Path, machine: str) -> None:
    shutil.rmtree(site, ignore_errors=True)
    platforms = [f"--platform={tag}_{machine}" for tag in ("manylinux_2_28", "manylinux2014")]
    options = ["--target", site, "--only-binary=:all:", "--python-version=3.11", "--no-compile", *platforms]
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", *options, wheel)


def build_wheel(scratch: Path) -> Path:
    run("git", "archive", "--output", scratch / "source.tar.gz", "--prefix=source/", "HEAD", cwd=CHECKOUT)
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", scratch, scratch / "source.tar.gz")
    return next(scratch.glob("*.whl"))


def survey(python: list[object], site: Path, model: str, scratch: Path) -> tuple[int, int, int, float]:
    """Bunches, those with a place, those with a rating, and their mean rating."""
    out = scratch / f"{site.name}-{model}"
    options = ["--camera", "photos", "--gps", "row.nmea", "--fps", 10, "--model", model, "--out", out]
    options += ["--side", "right", "--distance", 1.2, "--hfov", 60]
    # -S leaves out this machine's packages, so anything that the base install lacks is an error.
    run(
        *python,
        "-S",
        "-m",
        "rowscout",
        "run",
        *options,
        cwd=scratch,
        env=os.environ | {"PYTHONPATH": str(site)},
    )
    with closing(sqlite3.connect(next(out.glob("*.sqlite")))) as database:
        sql = "SELECT count(*), count(lat), count(compactness), ifnull(avg(compactness), 0) FROM bunches"
        return database.execute(sql).fetchone()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="?", default=Path("../shared/data/grapes/night-row"))
    parser.add_argument("--frames", type=int, default=240)
    parser.add_argument("--models", nargs="+", default=["scout", "blue"])
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "rowscout-aarch64"))
    arguments = parser.parse_args()
    cache = arguments.cache.resolve()
    if not (cache / "root/proc/cpuinfo").exists():
        unpack_debian(cache / "root")
    emulator = ["qemu-aarch64-static", "-cpu", "cortex-a72", "-L", cache / "root"]
    pythons = {"x86_64": [sys.executable], "aarch64": [*emulator, cache / "root/usr/bin/python3.11"]}
    with tempfile.TemporaryDirectory() as name:
        scratch, photos = Path(name), list_photos(arguments.photos)[: arguments.frames]
        (scratch / "photos").mkdir()
        for photo in photos:
            shutil.copy(photo, scratch / "photos")
        (scratch / "row.nmea").write_text(nmea_text(map(fix, range(len(photos)))))
        wheel = build_wheel(scratch)
        for machine, python in pythons.items():
            install(wheel, cache / machine, machine)
            assert run(*python, "-c", "import platform; print(platform.machine())").strip() == machine
        for model in arguments.models:
            counts = []
            for machine, python in pythons.items():
                bunches, placed, rated, rating = survey(python, cache / machine, model, scratch)
                print(f"{model}, {machine}: {bunches} bunches, {placed} placed, {rated} rated {rating:.2f}")
                counts.append(bunches)
            print(
                f"{model}: aarch64 counts {counts[1] / counts[0] - 1:+.1%} on {len(photos)} frames",
                flush=True,
            )


if __name__ == "__main__":
    main()
