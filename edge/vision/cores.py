"""Whether onnxruntime can be loaded on this board. Where it cannot, it aborts the process without a word."""

import platform
import re
from pathlib import Path

from firmware_bridge.errors import RowscoutError

CPUS = Path("/sys/devices/system/cpu")
_FIRST_ABORTING, _LAST_ABORTING = (1, 20, 1), (1, 23, 2)  # the latter is the newest for Python 3.10


def check_cores() -> None:
    """Several power modes of a Jetson Orin switch cores off."""
    if platform.machine() != "aarch64" or not (CPUS / "online").exists():
        return
    online, present = ((CPUS / name).read_text(encoding="ascii").strip() for name in ("online", "present"))
    if online == present:
        return
    from importlib.metadata import packages_distributions, version

    for wheel in packages_distributions().get("onnxruntime", []):  # the GPU's has another name
        if _FIRST_ABORTING <= tuple(map(int, re.findall(r"\d+", version(wheel))[:3])) <= _LAST_ABORTING:
            raise RowscoutError(
                f"onnxruntime {version(wheel)} crashes while CPU cores are off, and only {online} of "
                f"{present} are on. Choose a power mode with every core, and restart. On a Jetson, run: "
                "sudo nvpmodel -m 0"
            )
