"""The installed service under a real systemd, through a hung camera and a hard power-off.

It boots a container with systemd-nspawn, which needs root. The container has no network but its own loopback,
and sees the host's /usr, this Python and this checkout, all read-only. Its camera is the mock USB one.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.survey import summarise
from ground_station.simulator import Scenario, Simulation
from testbed.cameras import MockUsbCamera
from testbed.receivers import wait_for

PATIENCE_S = 240
CONFIG = """camera = "/srv/camera/video0"
out = "/var/lib/rowscout/surveys"
[camera_settings]
width = 640
height = 360
rate_hz = 5
"""
MOCK = """[Service]
Environment=LD_PRELOAD=/srv/camera/v4l2.so MOCK_CAMERA=/srv/camera
ReadWritePaths=/srv/camera
"""
_ASK = """import sys, urllib.request
print(urllib.request.urlopen(sys.argv[1], sys.argv[2].encode() or None).read().decode())"""


class Board:
    def __init__(self, root: Path, init_pid: int) -> None:
        self.root, self.pid = root, init_pid

    def run(self, *words: str) -> str:
        command = ["nsenter", "--target", str(self.pid), "--all", *words]
        return subprocess.run(
            command, capture_output=True, text=True, env={"PATH": os.defpath}
        ).stdout.strip()

    def unit(self, name: str) -> str:
        return self.run("systemctl", "show", "rowscout", "--value", f"--property={name}")

    def page(self, path: str = "status", body: str = "") -> dict:
        token = (self.root / "var/lib/rowscout/surveys/.status-token").read_text().strip()
        address = f"http://127.0.0.1:8206/{path}?token={token}"
        return json.loads(self.run(sys.executable, "-c", _ASK, address, body) or "{}")

    def wait_for_bunches(self) -> dict:
        return wait_for(lambda: (status := self.page()).get("bunches") and status, pause, PATIENCE_S)


def pause() -> None:
    time.sleep(1)


def install(root: Path) -> None:
    for folder in ("usr", "srv", "etc/rowscout", "etc/systemd/system/rowscout.service.d"):
        (root / folder).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    shutil.copy("/etc/os-release", root / "etc")
    (root / "etc/machine-id").write_text(os.urandom(16).hex() + "\n")
    (root / "etc/rowscout/rowscout.toml").write_text(CONFIG)
    (root / "etc/systemd/system/rowscout.service.d/mock.conf").write_text(MOCK)
    command = [sys.executable, "-m", "rowscout", "service", "install", "--root", root, "--page"]
    subprocess.run(command, check=True, capture_output=True)
    images = [frame.image for frame in Simulation(Scenario(length_m=4)).frames()]
    MockUsbCamera(root / "srv/camera", images)
    (root / "srv/camera/log").chmod(0o666)


@contextmanager
def switched_on(root: Path) -> Iterator[Board]:
    """At the end, every process in it is killed at once."""
    libraries = (each for each in sys.path if each.endswith("site-packages"))
    shown = {
        "/usr",
        sysconfig.get_config_var("prefix"),
        sys.prefix,
        str(Path(__file__).parents[1]),
        *libraries,
    }
    for folder in shown:  # or a home folder would be made private, and the service's user could not pass
        (root / Path(folder).relative_to("/")).mkdir(parents=True, exist_ok=True)
    command = [
        "systemd-nspawn",
        "-q",
        "-D",
        root,
        "--register=no",
        "--keep-unit",
        "--private-network",
        "--boot",
    ]
    command += ["--link-journal=no", "--console=passive", *(f"--bind-ro={each}" for each in sorted(shown))]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as container:

        def init_pid() -> int | None:
            children = ["pgrep", "--parent", str(container.pid), "--exact", "systemd"]
            return int(subprocess.run(children, capture_output=True).stdout or 0)

        try:
            board = Board(root, wait_for(init_pid, pause, PATIENCE_S))
        except BaseException:
            container.kill()
            raise
        try:
            yield board
        except AssertionError:
            print(board.run("journalctl", "--unit=rowscout", "--lines=20"), file=sys.stderr)
            raise
        finally:
            os.kill(board.pid, signal.SIGKILL)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name, "board")
        install(root)
        first_frame, hidden = root / "srv/camera/0.jpg", root / "srv/camera/hidden"
        with switched_on(root) as board:
            board.wait_for_bunches()
            board.page("control", '{"block": "North"}')
            print(f"Booted: {board.unit('ActiveState')}, as the user {board.unit('User')}")
            board.page("setup", '{"side": "right"}')
            wait_for(lambda: board.page("setup").get("values", {}).get("side"), pause, PATIENCE_S)
            board.wait_for_bunches()
            first_frame.rename(hidden)  # once it has played to its end, the camera cannot be opened again
            began_s = time.monotonic()
            wait_for(lambda: board.unit("NRestarts") != "0", pause, PATIENCE_S)
            hidden.rename(first_frame)
            by_watchdog = "Watchdog timeout" in board.run("journalctl", "--unit=rowscout")
            print(f"Camera lost: restart after {time.monotonic() - began_s:.0f} s; watchdog: {by_watchdog}")
            print(f"The page offers the name {board.wait_for_bunches()['interrupted']}")
            board.page("control", '{"block": "South"}')
            pause()
            shown = board.page()["bunches"]
        print(f"Power off, with {shown} bunches on the page")
        with switched_on(root) as board:
            offered, side = board.wait_for_bunches()["interrupted"], board.page("setup")["values"]["side"]
            print(f"Power on: the page offers the name {offered}, and the side is still {side}")
            board.run("systemctl", "stop", "rowscout")
        for summary in map(summarise, sorted((root / "var/lib/rowscout/surveys").glob("[0-9]*.sqlite"))):
            print(f"  {summary.block or 'unnamed'}: {summary.bunches} bunches, ending {summary.ending}")


if __name__ == "__main__":
    main()
