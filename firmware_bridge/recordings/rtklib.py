"""Reads RTKLIB's solutions: a .pos file, or Emlid's .LLH, which is the same without a header."""

import logging
import math
import re
from datetime import datetime
from pathlib import Path

from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import Pose, Quality, is_place
from firmware_bridge.utc import SECOND_NS, gps_to_utc_ns, to_ns, week_time_ns

log = logging.getLogger(__name__)

_QUALITY: dict[int, Quality] = {1: "rtk_fixed", 2: "rtk_float", 3: "dgps", 4: "dgps", 5: "gps", 6: "dgps"}
_ZONE_NS = {"UTC": 0, "JST": 9 * 3600 * SECOND_NS}
_COLUMNS = re.compile(r"^%\s*(GPST|UTC|JST)\b(.*)", re.MULTILINE)
_GAP = r"[\s,;]+"
_TIME = rf"(?:(\d{{4}})/(\d\d)/(\d\d) (\d\d):(\d\d):|(\d{{4}}){_GAP})(\d{{1,6}}(?:\.\d+)?)"
# Baselines in metres have four decimals, and must not pass for degrees.
_DEGREES, _SEXAGESIMAL = r"(-?\d{1,3}\.\d{6,})", rf"(-?\d{{1,3}}{_GAP}\d\d{_GAP}\d\d\.\d+)"
_REST = _GAP.join([r"(-?\d+\.\d+)", r"(\d)", r"(\d{1,3})", r"(\d+\.\d+)", r"(\d+\.\d+)", ""])


def read_solution(path: Path, text: str) -> list[Pose]:
    """Times are GPS time, unless the header names another."""
    lines = [line.strip() for line in text.splitlines()]
    header = "\n".join(line for line in lines if line.startswith("%"))
    columns = _COLUMNS.search(header)
    zone_ns = _ZONE_NS.get(columns[1]) if columns else None
    angle = _SEXAGESIMAL if columns and "latitude(d'" in columns[2] else _DEGREES
    solution = re.compile(_GAP.join([_TIME, angle, angle, _REST]))
    above_sea = "/geodetic" in header  # otherwise heights are above the ellipsoid
    poses, unread, lost = [], [], False
    for line in lines:
        if not line or line.startswith("%"):
            continue
        match = solution.match(line)
        time_ns = match and _time_ns(*match.groups()[:7])
        if not match or not time_ns:
            unread.append(line)
            continue
        lat, lon = _degrees(match[8]), _degrees(match[9])
        height, quality, satellites, north_m, east_m = map(float, match.groups()[9:])
        if quality not in _QUALITY or not is_place(lat, lon):
            lost = True
            continue
        utc_ns = gps_to_utc_ns(time_ns) if zone_ns is None else time_ns - zone_ns
        poses.append(
            Pose(
                time_ns=utc_ns,
                lat=lat,
                lon=lon,
                utc_ns=utc_ns,
                altitude_m=height if above_sea else None,
                quality=_QUALITY[int(quality)],
                satellites=int(satellites),
                error_m=math.hypot(north_m, east_m) or None,
                after_loss=lost,
            )
        )
        lost = False
    if "Tokyo/" in header or (unread and not poses):
        raise RowscoutError(
            f"{path} is not an RTKLIB solution in WGS 84 latitude and longitude. "
            "Export it again, with the format Lat/Lon/Height (LLH) in degrees."
        )
    if unread:
        log.warning("%s: damaged lines left out: %d, such as %r.", path, len(unread), unread[0][:60])
    return poses


def _time_ns(*parts: str) -> int | None:
    *date, week, seconds = parts
    if week:
        return week_time_ns(int(week), float(seconds))
    year, month, day, hour, minute = map(int, date)
    try:
        return to_ns(datetime(year, month, day, hour, minute)) + round(float(seconds) * 1e6) * 1000
    except ValueError:
        return None


def _degrees(text: str) -> float:
    size = sum(abs(float(part)) / 60**place for place, part in enumerate(re.split(_GAP, text)))
    return -size if text.startswith("-") else size
