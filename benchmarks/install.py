"""Installs outside the checkout, runs what each install promises, and weighs it: python -m benchmarks.install

It installs the last commit, and needs a package index. --peer FOLDER is an environment that holds only
Ultralytics with CPU PyTorch.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.interfaces.inputs import frames
from testbed.jobs import MOUNT

CHECKOUT = Path(__file__).resolve().parents[1]
NOT_TOP_LEVEL = {"benchmarks", "models", "systemd", "testbed", "tests"}


def megabytes(environment):
    """Of its packages, with their byte code but without pip's own, by the size of the files."""
    (site,) = environment.glob("lib/*/site-packages")
    parts = (
        each for each in site.iterdir() if not each.name.startswith(("pip", "setuptools", "pkg_resources"))
    )
    sizes = {
        part.name: sum(file.stat().st_size for file in (part, *part.rglob("*")) if file.is_file()) / 1e6
        for part in parts
    }
    return dict(sorted(sizes.items(), key=lambda item: -item[1]))


def try_install(work, name, requirement):
    def call(program, *words):
        without_checkout = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        command = [work / name / "bin" / program, *words]
        subprocess.run(command, cwd=work, env=without_checkout, check=True, stdout=subprocess.DEVNULL)

    subprocess.run([sys.executable, "-m", "venv", work / name], check=True)
    call("pip", "install", "--quiet", requirement.format(""))
    call("rowscout", *f"run --camera row --gps row/drive.nmea --fps 10 --out {name}-surveys {MOUNT}".split())
    call("rowscout", "export", f"{name}-surveys", "-o", f"{name}.csv")
    sizes = megabytes(work / name)
    assert not NOT_TOP_LEVEL & sizes.keys()
    bunches = len((work / f"{name}.csv").read_text(encoding="utf-8").splitlines()) - 1
    print(f"{name}: the base install counted {bunches} bunches, and is {sum(sizes.values()):.0f} MB")
    print("  " + ", ".join(f"{part} {size:.0f}" for part, size in list(sizes.items())[:9]))
    call("pip", "install", "--quiet", requirement.format("[station]"))
    call("rowscout", "demo", "--out", f"{name}-demo")
    (report,) = (work / f"{name}-demo").glob("*.html")
    print(f"{name}: with station, the demo wrote {report.name}")
    return sum(sizes.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path)
    peer = parser.parse_args().peer
    with tempfile.TemporaryDirectory() as name:
        work, url = Path(name), f"git+file://localhost{CHECKOUT}"  # older pip wants a host
        (work / "row").mkdir()
        frames(40, work / "row")
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", work, url], check=True
        )
        (wheel,) = work.glob("*.whl")
        print(f"the wheel is {wheel.stat().st_size / 1e6:.1f} MB")
        base_mb = try_install(work, "wheel", f"{wheel}{{}}")
        try_install(work, "git", f"rowscout{{}} @ {url}")
    if peer:
        peer_mb = sum(megabytes(peer).values())
        print(f"the peer is {peer_mb:.0f} MB, and the base install {base_mb / peer_mb:.1%} of it")


if __name__ == "__main__":
    main()
