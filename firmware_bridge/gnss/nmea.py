"""Reads NMEA 0183 sentences into the epoch that they belong to."""

import math
from datetime import date, datetime, time

from pynmeagps import NMEAMessage, NMEAParseError, NMEAReader, NMEATypeError

from firmware_bridge.gnss.epochs import Epoch, Epochs
from firmware_bridge.pose import Quality
from firmware_bridge.utc import DAY_NS, SECOND_NS, to_ns, undo_rollover

KNOT_MPS = 1852 / 3600
# Left out, as not measured: dead reckoning (6, E), typed in (7, M) and simulated (8, S).
_GGA_QUALITY: dict[int, Quality] = {1: "gps", 2: "dgps", 3: "gps", 4: "rtk_fixed", 5: "rtk_float", 9: "dgps"}
_MODE_QUALITY: dict[str, Quality] = {"R": "rtk_fixed", "F": "rtk_float", "D": "dgps", "P": "gps", "A": "gps"}
_LATITUDE_FIELD = {"GLL": 0, "RMC": 2, "GNS": 1, "GGA": 1}
_UNIX_DAY = date(1970, 1, 1).toordinal()
# Receivers older than NMEA 2.3 did write these dates, and 1,024 weeks on (2019 to 2024) is no likelier.
_ARCHIVE_NS = range(to_ns(datetime(2000, 1, 1)), to_ns(datetime(2005, 5, 18)))


def read_sentence(sentence: bytes, epochs: Epochs, latest_ns: int) -> bool:
    """Add a sentence to its epoch. False if it is damaged."""
    if epochs.current is not None and _adds_nothing(sentence, epochs.current):
        return True
    try:
        message = NMEAReader.parse(sentence)
    except (NMEAParseError, NMEATypeError):
        return False
    if message is None:
        return False
    fields = vars(message)  # an empty field is "", and one that an older receiver leaves off is absent
    kind = message.msgID
    if kind in ("VTG", "HDT", "THS"):
        if epochs.current is not None:
            _read_untimed(kind, fields, epochs.current)
        return True
    moment = fields.get("time")
    if not isinstance(moment, time):
        if kind in _LATITUDE_FIELD and not _is_fix(kind, fields):
            epochs.lose_fix()
        return True
    seconds = moment.hour * 3600 + moment.minute * 60 + moment.second
    epoch = epochs.at(seconds * SECOND_NS + moment.microsecond * 1000)
    if epoch is None:
        return True
    if kind == "GST":
        north_m, east_m = _number(fields, "stdLat"), _number(fields, "stdLong")
        if north_m and east_m:
            epoch.error_m = math.hypot(north_m, east_m)
    elif kind == "ZDA":
        _read_zda(fields, epoch, latest_ns)
    elif _is_fix(kind, fields):
        _read_fix(message, epoch, latest_ns)
    elif message.talker in ("GP", "GN") or epoch.place is None:  # one constellation alone may have no fix
        epoch.refused = True
    return True


def _adds_nothing(sentence: bytes, epoch: Epoch) -> bool:
    """Parsing is most of the cost of a log, and VTG mostly repeats RMC."""
    return sentence[3:6] == b"VTG" and epoch.speed_mps is not None


def _number(fields: dict, name: str) -> float | None:
    value = fields.get(name)
    return value if isinstance(value, (int, float)) and math.isfinite(value) else None


def _is_fix(kind: str, fields: dict) -> bool:
    if kind == "GGA":
        return fields.get("quality") in _GGA_QUALITY
    mode = fields.get("posMode", "")
    if kind == "GNS":
        return any(letter in _MODE_QUALITY for letter in mode)
    return fields.get("status") == "A" and (not mode or mode in _MODE_QUALITY)


def _read_fix(message: NMEAMessage, epoch: Epoch, latest_ns: int) -> None:
    fields, kind = vars(message), message.msgID
    if fields.get("NS") not in ("N", "S") or fields.get("EW") not in ("E", "W"):
        return
    if message.talker + kind in epoch.sentences:  # several fixes a second, stamped in whole seconds
        return
    epoch.sentences.add(message.talker + kind)
    # The most digits win. A plotter's sentences differ within a second, and its GLL is what gpsd reports.
    rank = 2 * len(message.payload[_LATITUDE_FIELD[kind]]) + (kind == "GLL")
    epoch.offer_place(_number(fields, "lat"), _number(fields, "lon"), rank)
    if kind == "GGA" and epoch.week_ms is None:
        epoch.quality = _GGA_QUALITY[fields["quality"]]
    elif epoch.quality is None:  # many receivers call an RTK fix differential everywhere but in GGA
        mode = fields.get("posMode") or "A"
        epoch.quality = next((quality for letter, quality in _MODE_QUALITY.items() if letter in mode), None)
    if kind in ("GGA", "GNS"):
        if epoch.altitude_m is None:
            epoch.altitude_m = _number(fields, "alt")
        epoch.satellites = max(epoch.satellites or 0, fields.get("numSV") or 0) or None
        epoch.hdop = epoch.hdop or _number(fields, "HDOP") or None
    elif kind == "RMC":
        _set_motion(epoch, _number(fields, "spd"), _number(fields, "cog"))
        if isinstance(day := fields.get("date"), date):
            midnight_ns = (day.toordinal() - _UNIX_DAY) * DAY_NS
            archived = "posMode" not in fields and midnight_ns in _ARCHIVE_NS
            epoch.midnight_ns = midnight_ns if archived else undo_rollover(midnight_ns, latest_ns)


def _read_zda(fields: dict, epoch: Epoch, latest_ns: int) -> None:
    try:
        day = date(fields["year"], fields["month"], fields["day"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return
    if epoch.midnight_ns is None and 1980 < day.year < 2100:
        epoch.midnight_ns = undo_rollover((day.toordinal() - _UNIX_DAY) * DAY_NS, latest_ns)


def _read_untimed(kind: str, fields: dict, epoch: Epoch) -> None:
    if kind == "VTG":
        if fields.get("posMode") != "N":
            _set_motion(epoch, _number(fields, "sogn"), _number(fields, "cogt"))
    elif epoch.heading_deg is None and fields.get("mi", "A") == "A":
        heading_deg = _number(fields, "headingT" if kind == "HDT" else "headt")
        epoch.heading_deg = None if heading_deg is None else heading_deg % 360


def _set_motion(epoch: Epoch, knots: float | None, course_deg: float | None) -> None:
    if knots is not None:
        epoch.speed_mps = knots * KNOT_MPS
    if course_deg is not None:
        epoch.course_deg = course_deg % 360
