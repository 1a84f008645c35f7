"""Checks of the position source, and of the clock against it."""

import statistics
import time
from dataclasses import dataclass

from edge.appliance.doctor.finding import Finding, failed, not_checked, ok, warning
from edge.capture import QUALITY_NAMES
from firmware_bridge.pose import Pose

MIN_SATELLITES = 6
MAX_HDOP = 5.0
MIN_AUTOPILOT_HZ = 8
MAX_CLOCK_ERROR_S = 60
_KEPT_SATELLITES = 0.7
_STALE_NS = 3 * 10**9
_UNJAM = "Move the antenna 30 cm or more from the camera, its cable and USB 3 ports, and shield the ribbon."


@dataclass(frozen=True)
class Heard:
    """What a live position source sent during the preflight."""

    kind: str
    armed: bool | None
    alone: list[Pose]  # before the cameras started
    with_cameras: list[Pose]
    cameras_ran: bool
    ended_ns: int

    @property
    def fix(self) -> Pose | None:
        """The newest fix, if it was still fresh at the end of the check."""
        poses = self.alone + self.with_cameras
        return poses[-1] if poses and self.ended_ns - poses[-1].time_ns < _STALE_NS else None

    @property
    def rate_hz(self) -> float | None:
        poses = self.with_cameras
        return (len(poses) - 1) * 1e9 / (poses[-1].time_ns - poses[0].time_ns) if len(poses) > 1 else None


def check_gps(heard: Heard, source: str) -> Finding:
    if heard.kind == "unknown":
        return failed(
            "gps",
            f"{source} sent nothing that Rowscout reads.",
            "Check its power, and that TX goes to RX. Set baud in [link], or give --seconds 20 to find it.",
        )
    if (fix := heard.fix) is None:
        if heard.alone and heard.cameras_ran:
            return failed("gps", "The fix was lost when the camera started.", _UNJAM)
        return failed("gps", f"{source} is heard, but has no fix.", "Give it open sky and a few minutes.")
    before, after = _satellites(heard.alone), _satellites(heard.with_cameras[len(heard.with_cameras) // 2 :])
    found = QUALITY_NAMES[fix.quality]
    found += f", {after:.0f} satellites" if after is not None else ""
    found += f", {heard.rate_hz:.0f} fixes/s" if heard.rate_hz else ""
    found += (
        ", with the camera running." if heard.cameras_ran else ". No camera ran, so jamming is not checked."
    )
    if heard.cameras_ran and before and after is not None and after < _KEPT_SATELLITES * before:
        return failed("gps", f"{found} Without it there were {before:.0f}.", _UNJAM)
    if fix.hdop is not None and fix.hdop > MAX_HDOP:
        return warning(
            "gps", f"{found} HDOP is {fix.hdop:g}, so places may be rows out.", "Give it open sky."
        )
    if after is not None and after < MIN_SATELLITES:
        return warning("gps", found, f"Give it open sky. {_UNJAM}")
    return ok("gps", found)


def _satellites(poses: list[Pose]) -> float | None:
    counts = [pose.satellites for pose in poses if pose.satellites is not None]
    return statistics.median(counts) if counts else None


def check_autopilot(heard: Heard | None, follow_arming: bool) -> Finding:
    if heard is None or heard.kind != "mavlink":
        if follow_arming:
            return failed(
                "autopilot",
                "follow_arming is set, but no MAVLink is heard.",
                "Set gps to the autopilot's port, or remove follow_arming.",
            )
        return not_checked("autopilot", "No MAVLink is heard on the position source.")
    if heard.armed is None:
        return failed("autopilot", "It sends no heartbeat.", "Set up its port as docs/rig.md says.")
    found = "Armed." if heard.armed else "Disarmed."
    if heard.fix is None or heard.rate_hz is None:
        fix = "Wait for its GPS fix. If it has one, check the wire from this board's TX to its RX."
        return warning("autopilot", f"{found} It sends no position.", fix)
    attitude = any(pose.pitch_deg is not None for pose in heard.with_cameras)
    found += f" {heard.rate_hz:.0f} positions/s, {'with' if attitude else 'without'} attitude."
    if heard.rate_hz < MIN_AUTOPILOT_HZ or not attitude:
        fix = "It ignores requests for more. Check the wire to its RX, and use 115200 baud or more."
        return warning("autopilot", found, fix)
    return ok("autopilot", found)


def check_clock(heard: Heard | None) -> Finding:
    fix = heard.fix if heard else None
    if fix is None or fix.utc_ns is None:
        return not_checked("clock", "There is no GPS time to compare it with.")
    ahead_s = ((time.time_ns() - fix.utc_ns) - (time.monotonic_ns() - fix.time_ns)) / 1e9
    found = f"{abs(ahead_s):,.1f} s {'ahead of' if ahead_s > 0 else 'behind'} GPS time."
    if abs(ahead_s) > MAX_CLOCK_ERROR_S:
        return warning(
            "clock",
            f"{found} Frames take GPS time, but file names and HTTPS use this clock.",
            "Put the board online once, or fit its clock battery.",
        )
    return ok("clock", found)
