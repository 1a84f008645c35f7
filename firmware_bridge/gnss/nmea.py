"""Reads NMEA 0183 sentences into the epoch that they belong to."""

import math
from datetime import date, datetime, time
from functools import lru_cache
from typing import Any

from pynmeagps import NMEA_PAYLOADS_GET, NMEAMessage, calc_checksum, get_parts

from firmware_bridge.gnss.epochs import Epoch, Epochs
from firmware_bridge.pose import KNOT_MPS, Quality
from firmware_bridge.utc import DAY_NS, SECOND_NS, to_ns, undo_rollover

# Left out, as not measured: dead reckoning (6, E), typed in (7, M) and simulated (8, S).
_GGA_QUALITY: dict[int, Quality] = {1: "gps", 2: "dgps", 3: "gps", 4: "rtk_fixed", 5: "rtk_float", 9: "dgps"}
_MODE_QUALITY: dict[str, Quality] = {"R": "rtk_fixed", "F": "rtk_float", "D": "dgps", "P": "gps", "A": "gps"}
_LATITUDE_FIELD = {"GLL": 0, "RMC": 2, "GNS": 1, "GGA": 1}
_NORTH, _EAST = {"N": 1, "S": -1}, {"E": 1, "W": -1}
_UNIX_DAY = date(1970, 1, 1).toordinal()
# Receivers older than NMEA 2.3 did write these dates, and 1,024 weeks on (2019 to 2024) is no likelier.
_ARCHIVE_NS = range(to_ns(datetime(2000, 1, 1)), to_ns(datetime(2005, 5, 18)))

_POSITION = ("time", "lat", "NS", "lon", "EW")
_WANTED = {
    "GGA": (*_POSITION, "quality", "numSV", "HDOP", "alt"),
    "GNS": (*_POSITION, "posMode", "numSV", "HDOP", "alt"),
    "RMC": (*_POSITION, "status", "posMode", "spd", "cog", "date"),
    "GLL": (*_POSITION, "status", "posMode"),
    "GST": ("time", "stdLat", "stdLong"),
    "ZDA": ("time", "day", "month", "year"),
    "VTG": ("cogt", "sogn", "posMode"),
    "HDT": ("headingT",),
    "THS": ("headt", "mi"),
}
# pynmeagps's place and type for each of those fields. Making its whole message takes three times as long.
_LAYOUTS = {
    kind: [
        (place, *field) for place, field in enumerate(NMEA_PAYLOADS_GET[kind].items()) if field[0] in names
    ]
    for kind, names in _WANTED.items()
}


def read_sentence(sentence: bytes, epochs: Epochs, latest_ns: int) -> bool:
    """Add a sentence to its epoch. False if it is damaged."""
    content, talker, kind, texts, checksum = get_parts(sentence)
    if kind == "VTG" and epochs.current is not None and epochs.current.speed_mps is not None:
        return True  # it repeats RMC
    if checksum.upper() != calc_checksum(content):
        return False
    count = len(texts)
    try:  # an empty field is None, and one that an older receiver leaves off is absent
        fields = {name: _value(texts[place], form) for place, name, form in _LAYOUTS[kind] if place < count}
    except ValueError:
        return False
    if kind in ("VTG", "HDT", "THS"):
        if epochs.current is not None:
            _read_untimed(kind, fields, epochs.current)
        return True
    if (time_of_day_ns := fields.get("time")) is None:
        if kind in _LATITUDE_FIELD and not _is_fix(kind, fields):
            epochs.lose_fix()
        return True
    if (epoch := epochs.at(time_of_day_ns)) is None:
        return True
    if kind == "GST":
        if (north_m := fields.get("stdLat")) and (east_m := fields.get("stdLong")):
            epoch.error_m = math.hypot(north_m, east_m)
    elif kind == "ZDA":
        _read_zda(fields, epoch, latest_ns)
    elif _is_fix(kind, fields):
        _read_fix(talker, kind, fields, texts, epoch, latest_ns)
    elif talker in ("GP", "GN") or epoch.place is None:  # one constellation alone may have no fix
        epoch.refused = True
    return True


@lru_cache(maxsize=256)  # an epoch's sentences repeat one another, and the last epoch's
def _value(text: str, form: str) -> Any:
    """A field as pynmeagps reads it, but with a time or a date in nanoseconds, and None for no value."""
    value = NMEAMessage.str2val(text, form)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, time):
        return (value.hour * 3600 + value.minute * 60 + value.second) * SECOND_NS + value.microsecond * 1000
    if isinstance(value, date):
        return _midnight_ns(value)
    return None if value == "" else value


def _midnight_ns(day: date) -> int:
    return (day.toordinal() - _UNIX_DAY) * DAY_NS


def _is_fix(kind: str, fields: dict) -> bool:
    if kind == "GGA":
        return fields.get("quality") in _GGA_QUALITY
    mode = fields.get("posMode") or ""
    if kind == "GNS":
        return any(letter in _MODE_QUALITY for letter in mode)
    return fields.get("status") == "A" and (not mode or mode in _MODE_QUALITY)


def _read_fix(talker: str, kind: str, fields: dict, texts: list[str], epoch: Epoch, latest_ns: int) -> None:
    north, east = _NORTH.get(fields.get("NS", "")), _EAST.get(fields.get("EW", ""))
    if not (north and east):
        return
    if (name := talker + kind) in epoch.sentences:  # several fixes a second, stamped in whole seconds
        return
    epoch.sentences.add(name)
    # The most digits win. A plotter's sentences differ within a second, and its GLL is what gpsd reports.
    rank = 2 * len(texts[_LATITUDE_FIELD[kind]]) + (kind == "GLL")
    lat, lon = fields["lat"], fields["lon"]
    epoch.offer_place(lat and math.copysign(lat, north), lon and math.copysign(lon, east), rank)
    if kind == "GGA" and epoch.week_ms is None:
        epoch.quality = _GGA_QUALITY[fields["quality"]]
    elif epoch.quality is None:  # many receivers call an RTK fix differential everywhere but in GGA
        mode = fields.get("posMode") or "A"
        epoch.quality = next((quality for letter, quality in _MODE_QUALITY.items() if letter in mode), None)
    if kind in ("GGA", "GNS"):
        if epoch.altitude_m is None:
            epoch.altitude_m = fields.get("alt")
        epoch.satellites = max(epoch.satellites or 0, fields.get("numSV") or 0) or None
        epoch.hdop = epoch.hdop or fields.get("HDOP") or None
    elif kind == "RMC":
        _set_motion(epoch, fields.get("spd"), fields.get("cog"))
        if (midnight_ns := fields.get("date")) is not None:
            archived = "posMode" not in fields and midnight_ns in _ARCHIVE_NS
            epoch.midnight_ns = midnight_ns if archived else undo_rollover(midnight_ns, latest_ns)


def _read_zda(fields: dict, epoch: Epoch, latest_ns: int) -> None:
    try:
        day = date(fields["year"], fields["month"], fields["day"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return
    if epoch.midnight_ns is None and 1980 < day.year < 2100:
        epoch.midnight_ns = undo_rollover(_midnight_ns(day), latest_ns)


def _read_untimed(kind: str, fields: dict, epoch: Epoch) -> None:
    if kind == "VTG":
        if fields.get("posMode") != "N":
            _set_motion(epoch, fields.get("sogn"), fields.get("cogt"))
    elif epoch.heading_deg is None and fields.get("mi", "A") == "A":
        heading_deg = fields.get("headingT" if kind == "HDT" else "headt")
        epoch.heading_deg = None if heading_deg is None else heading_deg % 360


def _set_motion(epoch: Epoch, knots: float | None, course_deg: float | None) -> None:
    if knots is not None:
        epoch.speed_mps = knots * KNOT_MPS
    if course_deg is not None:
        epoch.course_deg = course_deg % 360
