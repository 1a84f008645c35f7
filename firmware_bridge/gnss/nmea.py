"""Reads NMEA 0183 sentences into the epoch that they belong to.

Fields are taken by their place, which is several times as fast as a library that converts them all.
"""

import math
import re
from datetime import datetime
from functools import lru_cache

from firmware_bridge.gnss.epochs import Epoch, Epochs
from firmware_bridge.pose import Quality
from firmware_bridge.utc import SECOND_NS, to_ns, undo_rollover

KNOT_MPS = 1852 / 3600
# Left out, as not measured: dead reckoning (6, E), typed in (7, M) and simulated (8, S).
_GGA_QUALITY: dict[float | None, Quality] = {
    1: "gps",
    2: "dgps",
    3: "gps",
    4: "rtk_fixed",
    5: "rtk_float",
    9: "dgps",
}
_MODE_QUALITY: dict[str, Quality] = {"R": "rtk_fixed", "F": "rtk_float", "D": "dgps", "P": "gps", "A": "gps"}
_LATITUDE_FIELD = {"GLL": 1, "RMC": 3, "GNS": 2, "GGA": 2}
_LEFT_OFF = [""] * 12  # older receivers end their sentences sooner
_TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d)([0-5]\d(?:\.\d*)?)")
# Receivers older than NMEA 2.3 did write these dates, and 1,024 weeks on (2019 to 2024) is no likelier.
_ARCHIVE_NS = range(to_ns(datetime(2000, 1, 1)), to_ns(datetime(2005, 5, 18)))


def read_sentence(sentence: bytes, epochs: Epochs, latest_ns: int) -> bool:
    """Add a sentence to its epoch. False if it is damaged."""
    body, checksum = sentence[1:-3], int(sentence[-2:], 16)
    for byte in body:
        checksum ^= byte
    if checksum:
        return False
    fields = body.decode().split(",") + _LEFT_OFF
    try:
        _read_fields(fields[0][2:], fields, epochs, latest_ns)
    except ValueError:
        return False
    return True


def _read_fields(kind: str, fields: list[str], epochs: Epochs, latest_ns: int) -> None:
    if kind in ("VTG", "HDT", "THS"):
        if epochs.current is not None:
            _read_untimed(kind, fields, epochs.current)
        return
    time_of_day_ns = _time_of_day_ns(fields[5 if kind == "GLL" else 1])
    quality = _quality(kind, fields)
    if time_of_day_ns is None:
        if kind in _LATITUDE_FIELD and quality is None:
            epochs.lose_fix()
    elif (epoch := epochs.at(time_of_day_ns)) is None:
        pass
    elif quality is not None:
        _read_fix(kind, fields, quality, epoch, latest_ns)
    elif kind == "GST":
        north_m, east_m = _number(fields[6]), _number(fields[7])
        if north_m and east_m:
            epoch.error_m = math.hypot(north_m, east_m)
    elif kind == "ZDA":
        if epoch.midnight_ns is None and (midnight_ns := _midnight_ns(fields[2], fields[3], fields[4])):
            epoch.midnight_ns = undo_rollover(midnight_ns, latest_ns)
    elif fields[0][:2] in ("GP", "GN") or epoch.place is None:  # one constellation alone may have no fix
        epoch.refused = True


def _number(text: str) -> float | None:
    return value if text and math.isfinite(value := float(text)) else None


@lru_cache(maxsize=1)  # an instant's sentences come together
def _time_of_day_ns(text: str) -> int | None:
    match = _TIME.fullmatch(text)
    return (
        match and (int(match[1]) * 60 + int(match[2])) * 60 * SECOND_NS + round(float(match[3]) * 1e6) * 1000
    )


@lru_cache(maxsize=1)
def _midnight_ns(day: str, month: str, year: str) -> int | None:
    try:
        number = int(year) + (0 if len(year) > 2 else 1900 if int(year) >= 80 else 2000)
        return to_ns(datetime(number, int(month), int(day))) if 1980 <= number < 2100 else None
    except (ValueError, OverflowError):
        return None


def _quality(kind: str, fields: list[str]) -> Quality | None:
    """None if the sentence holds no fix."""
    if kind == "GGA":
        return _GGA_QUALITY.get(_number(fields[6]))
    if kind == "GNS":
        return next((quality for letter, quality in _MODE_QUALITY.items() if letter in fields[6]), None)
    status, mode = (fields[2], fields[12]) if kind == "RMC" else (fields[6], fields[7])
    return _MODE_QUALITY.get(mode or "A") if status == "A" and kind in _LATITUDE_FIELD else None


def _degrees(text: str) -> float | None:
    """From ddmm.mmmm."""
    degrees, minutes = divmod(float(text or "nan"), 100)
    return round(degrees + minutes / 60, 10) if degrees >= 0 and minutes <= 60 else None


def _read_fix(kind: str, fields: list[str], quality: Quality, epoch: Epoch, latest_ns: int) -> None:
    at = _LATITUDE_FIELD[kind]
    latitude, north, longitude, east = fields[at : at + 4]
    if north not in ("N", "S") or east not in ("E", "W"):
        return
    if fields[0] in epoch.sentences:  # several fixes a second, stamped in whole seconds
        return
    epoch.sentences.add(fields[0])
    # The most digits win. A plotter's sentences differ within a second, and its GLL is what gpsd reports.
    rank = 2 * len(latitude) + (kind == "GLL")
    lat, lon = _degrees(latitude), _degrees(longitude)
    epoch.offer_place(lat and (lat if north == "N" else -lat), lon and (lon if east == "E" else -lon), rank)
    # Many receivers call an RTK fix differential everywhere but in GGA.
    if epoch.quality is None or (kind == "GGA" and epoch.week_ms is None):
        epoch.quality = quality
    if kind == "RMC":
        _set_motion(epoch, fields[7], fields[8])
        date = fields[9]
        if len(date) == 6 and (midnight_ns := _midnight_ns(date[:2], date[2:4], date[4:])):
            archived = len(fields) - len(_LEFT_OFF) <= 12 and midnight_ns in _ARCHIVE_NS
            epoch.midnight_ns = midnight_ns if archived else undo_rollover(midnight_ns, latest_ns)
    elif kind != "GLL":
        if epoch.altitude_m is None:
            epoch.altitude_m = _number(fields[9])
        epoch.satellites = max(epoch.satellites or 0, int(fields[7] or 0)) or None
        epoch.hdop = epoch.hdop or _number(fields[8]) or None


def _read_untimed(kind: str, fields: list[str], epoch: Epoch) -> None:
    if kind == "VTG":
        if epoch.speed_mps is None and fields[9] != "N":
            _set_motion(epoch, fields[5], fields[1])
    elif epoch.heading_deg is None and (kind == "HDT" or fields[2] == "A"):
        heading_deg = _number(fields[1])
        epoch.heading_deg = None if heading_deg is None else heading_deg % 360


def _set_motion(epoch: Epoch, speed: str, course: str) -> None:
    if (knots := _number(speed)) is not None:
        epoch.speed_mps = knots * KNOT_MPS
    if (course_deg := _number(course)) is not None:
        epoch.course_deg = course_deg % 360
