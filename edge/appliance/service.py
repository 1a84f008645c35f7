"""Running under systemd: installing the user, config, udev rules and units, and feeding the watchdog."""

import math
import os
import re
import shutil
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from edge.appliance.access import TOKEN_FILE, make_token, read_token
from edge.capture import given_settings
from edge.files import replacing
from edge.vision import check_cores
from firmware_bridge.errors import RowscoutError

if TYPE_CHECKING:  # it loads OpenCV, which installing does not need
    from edge.capture import Progress

USER = "rowscout"
UNIT = "rowscout.service"
UNITS = Path("/etc/systemd/system")
CONFIG = Path("/etc/rowscout/rowscout.toml")
SYNC_SETTINGS = CONFIG.with_name("sync.env")

# The packaged units are written for these, which are replaced by the real ones.
USUAL_PYTHON, USUAL_OUT = "/opt/rowscout/bin/python", "/var/lib/rowscout/surveys"
TIMER = "rowscout-sync.timer"
_USERS = Path("/etc/sysusers.d/rowscout-users.conf")
_RULES = Path("/etc/udev/rules.d/70-rowscout.rules")
_WANTED_BY = {UNIT: "multi-user.target", TIMER: "timers.target"}
_PLAIN_PATH = re.compile(r"/[\w./+@ -]+")  # systemd expands %, $ and \


def account(root: Path) -> tuple[int, int] | None:
    """The user's and the group's numbers, in the system under `root`."""
    for line in (root / "etc/passwd").read_bytes().splitlines():
        if line.startswith(f"{USER}:".encode()):
            user, group = line.split(b":")[2:4]
            return int(user), int(group)
    return None


def service_is_running() -> bool:
    """Whether the service is active, or about to restart: then it will take the camera again."""
    if not shutil.which("systemctl"):
        return False
    answer = subprocess.run(["systemctl", "is-active", UNIT], capture_output=True, text=True, check=False)
    return answer.stdout.strip() in ("active", "activating")


def install(root: Path, page: bool = False) -> Iterator[str]:
    """Install under `root`, and yield a line for each step. systemd and udev are reloaded only for `/`.

    `page` turns the status page on and starts the service, so that a phone can do the rest.
    """
    root = root.resolve()
    live = root == Path("/")
    if live:
        _check_system()

    def under_root(path: Path) -> Path:
        return root / path.relative_to("/")

    config = _packaged(CONFIG)
    if under_root(Path("/etc/nv_tegra_release")).exists():
        config = config.replace('camera = "picamera"', 'camera = "csi"')
    for path, text, mode in ((CONFIG, config, 0o644), (SYNC_SETTINGS, _packaged(SYNC_SETTINGS), 0o600)):
        target = under_root(path)
        yield f"Kept {target}" if os.path.lexists(target) else _write(target, text, mode)

    out, python = _out_folder(under_root(CONFIG)), Path(sys.executable)
    if python.is_relative_to(root):
        python = Path("/", python.relative_to(root))
    real_paths = {USUAL_PYTHON: _quoted(python), USUAL_OUT: _quoted(out)}
    for path in (_USERS, _RULES, UNITS / UNIT, UNITS / "rowscout-sync.service", UNITS / TIMER):
        text = re.sub("|".join(real_paths), lambda usual: real_paths[usual[0]], _packaged(path))
        yield _write(under_root(path), text, 0o644)
    for unit, wanted_by in _WANTED_BY.items():
        link = under_root(UNITS / f"{wanted_by}.wants" / unit)
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(UNITS / unit)

    yield _add_user(root, under_root(out))
    if page:
        yield from _turn_page_on(under_root(CONFIG), under_root(out))
    if live:
        _run("udevadm", "control", "--reload")
        _run("udevadm", "trigger", *(f"--subsystem-match={each}" for each in ("tty", "gpio", "dma_heap")))
        _run("systemctl", "daemon-reload")
        _run("systemctl", "start", TIMER)
        _run("systemctl", "restart" if page else "try-restart", "--no-block", UNIT)
    check_cores()  # last, since the fix is a restart and needs no second install


def _turn_page_on(config: Path, out: Path) -> Iterator[str]:
    if "status_page" not in given_settings(config, {}):
        config = config.resolve()
        text = config.read_bytes().decode().replace("#[status_page]\n", "")
        yield _write(config, f"{text.rstrip()}\n\n[status_page]\n", stat.S_IMODE(config.stat().st_mode))
    if read_token(str(out)) is None:
        make_token(str(out))
        with suppress(PermissionError):  # a disk without owners
            os.chown(out / TOKEN_FILE, out.stat().st_uid, out.stat().st_gid)


def _check_system() -> None:
    if os.geteuid() != 0:
        raise RowscoutError("Installing the service needs root. Run: sudo rowscout service install")
    if not Path("/run/systemd/system").is_dir():
        raise RowscoutError("systemd is not running here. To write the files into a folder, give --root.")
    for path in (Path(sys.executable), Path(sys.executable).resolve(), Path(__file__)):
        if closed := [folder for folder in path.parents if not folder.stat().st_mode & stat.S_IXOTH]:
            raise RowscoutError(
                f"The service's user could not run {path}, because {closed[-1]} is private. "
                "In the Rowscout folder, run: sudo systemd/install.sh"
            )


def _packaged(path: Path) -> str:
    return (resources.files("rowscout_systemd") / path.name).read_text(encoding="utf-8")


def _out_folder(config: Path) -> Path:
    out = Path(given_settings(config, {}).get("out", ""))
    if not out.is_absolute() or out.is_relative_to(config.parent):
        raise RowscoutError(f'In {config}, set `out` to a whole path, as in: out = "{USUAL_OUT}"')
    return Path(os.path.normpath(out))


def _quoted(path: Path) -> str:
    if not _PLAIN_PATH.fullmatch(str(path)):
        raise RowscoutError(f"A unit cannot name {path}. Use a path of letters, digits, spaces and . _ + @ -")
    return f'"{path}"' if " " in str(path) else str(path)


def _write(path: Path, text: str, mode: int) -> str:
    if path.is_symlink():  # `systemctl mask` points a unit at /dev/null
        return f"Kept the link {path}"
    if path.exists() and path.read_bytes() == text.encode():
        return f"Unchanged {path}"
    with replacing(path) as draft:
        draft.write_bytes(text.encode())
        draft.chmod(mode)
    return f"Wrote {path}"


def _add_user(root: Path, out: Path) -> str:
    """Add the user, and give it the surveys' folder, unless someone else already keeps files there."""
    out.mkdir(parents=True, exist_ok=True)
    if os.geteuid() != 0 or not shutil.which("systemd-sysusers"):
        return f"The user {USER} was not added, which takes root and systemd-sysusers."
    _run("systemd-sysusers", f"--root={root}", _USERS.name)
    if (numbers := account(root)) is None:
        return f"The user {USER} is not in {root / 'etc/passwd'}. Let it write to {out}."
    user, group = numbers
    if out.stat().st_uid != user:
        if any(entry.name != "lost+found" for entry in out.iterdir()):
            return f"{out} is not empty. If the service may have it, run: sudo chown -R {USER}: {out}"
        try:
            os.chown(out, user, group)
        except PermissionError:
            return f"{out} is on a disk without owners. Mount it with uid={user}, or format it as ext4."
    return f"The user {USER} owns {out}"


def _run(*words: str) -> None:
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RowscoutError(f"`{' '.join(words)}` failed: {result.stderr.strip()}")


class Watchdog:
    """systemd's sd_notify protocol. Only a new frame counts as a sign of life."""

    def __init__(self, address: str) -> None:
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._interval_s = min(1.0, int(os.environ.get("WATCHDOG_USEC", 4e6)) / 4e6)
        self._due_s = -math.inf
        self._beats, self._message = 0, b"READY=1\nWATCHDOG=1"

    def watch(self, progress: "Progress") -> None:
        now_s = time.monotonic()
        if progress.beats != self._beats and now_s >= self._due_s:
            with suppress(OSError):  # systemd is busy or restarting: the next frame tries again
                self._socket.sendto(self._message, self._address)
                self._due_s, self._message = now_s + self._interval_s, b"WATCHDOG=1"
        self._beats = progress.beats

    def close(self) -> None:
        self._socket.close()
