"""Checks of the computer itself."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from edge.appliance.doctor.finding import Finding, failed, not_checked, ok, warning
from edge.appliance.service import UNIT, UNITS, USER, account
from edge.capture import RunConfig, bytes_per_s, read_health, temperature_c

NIGHT_H = 10
_SPARE_C = 10  # a survey warms a board more than this check does
_UNDER_VOLTAGE_NOW, _UNDER_VOLTAGE_SINCE_BOOT = 1 << 0, 1 << 16


def check_board(config: RunConfig) -> list[Finding]:
    return [check_disk(config), check_temperature(config.limits.hot_c), check_power()]


def check_disk(config: RunConfig) -> Finding:
    out = Path(config.out).absolute()
    folder = next(each for each in (out, *out.parents) if os.path.exists(each))  # noqa: PTH110 - never raises
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        fix = "Set `out` to a folder on a writable disk. For the service's, run: sudo rowscout doctor"
        return failed("disk", f"{folder} cannot be written to.", fix)
    log_bytes_per_s, frame_bytes_per_s = bytes_per_s(config)
    health = read_health(folder, config.limits, log_bytes_per_s)
    found = f"{health.free_bytes / 1e9:,.1f} GB free for {out}: {health.hours_left:,.1f} hours of surveying"
    hours = health.hours_left
    if frame_bytes_per_s:
        hours = read_health(folder, config.limits, log_bytes_per_s, frame_bytes_per_s).hours_left
        found += f", or {hours:,.1f} while frames are kept"
    fix = "Sync the surveys with --delete, remove kept frames that you have copied, or fit a larger card."
    if health.hours_left < 1:
        return failed("disk", f"{found}.", fix)
    return warning("disk", f"{found}.", fix) if hours < NIGHT_H else ok("disk", f"{found}.")


def check_temperature(hot_c: float) -> Finding:
    if (now_c := temperature_c()) is None:
        return not_checked("temperature", "This machine has no sensor.")
    found = f"{now_c:.0f} °C. From {hot_c:g} °C, frames are skipped."
    fix = "Fit a fan or a heat sink, and keep the box out of the sun and away from the engine."
    if now_c >= hot_c:
        return failed("temperature", found, fix)
    return warning("temperature", found, fix) if now_c >= hot_c - _SPARE_C else ok("temperature", found)


def check_power() -> Finding:
    if not shutil.which("vcgencmd"):
        return not_checked("power", "Only a Raspberry Pi reports under-voltage, and vcgencmd is not here.")
    answer = ""
    with suppress(subprocess.TimeoutExpired):  # the phone's warnings wait for it
        command = ["vcgencmd", "get_throttled"]
        answer = subprocess.run(command, capture_output=True, text=True, check=False, timeout=2).stdout
    if not (match := re.fullmatch(r"throttled=(0x[0-9a-fA-F]+)", answer.strip())):
        return not_checked("power", "vcgencmd gave no answer. Run: sudo rowscout doctor")
    flags = int(match[1], 16)
    fix = (
        "Use a 5.1 V converter of 5 A (Pi 4: 3 A) with a short, thick lead, and wire the lamps apart from it."
    )
    if flags & _UNDER_VOLTAGE_NOW:
        return failed("power", "Under-voltage now.", fix)
    if flags & _UNDER_VOLTAGE_SINCE_BOOT:
        return warning("power", "There has been under-voltage since the board started.", fix)
    return ok("power", "No under-voltage since the board started.")


def check_service(config: RunConfig, root: Path = Path("/")) -> Finding:
    """That it starts at boot and may write to `out`, which the disk check cannot tell when root runs it."""
    units, fix = root / UNITS.relative_to("/"), "Run: sudo rowscout service install"
    if not (units / "multi-user.target.wants" / UNIT).is_symlink() or not (units / UNIT).is_file():
        return failed("service", "It does not start at boot.", fix)
    writable = re.findall(r'^ReadWritePaths="?(.*?)"?$', (units / UNIT).read_text(encoding="utf-8"), re.M)
    if os.path.normpath(config.out) not in writable:
        return failed("service", f"Its unit does not let it write to {config.out}.", fix)
    out = root / Path(config.out).relative_to("/")
    if not out.is_dir() or (out.stat().st_uid, out.stat().st_gid) != account(root):
        return warning("service", f"{USER} does not own {config.out}.", fix)
    return ok("service", "It starts at boot.")
