"""Reads u-blox UBX messages into the epoch that they belong to."""

from datetime import datetime

from pyubx2 import UBXMessage, UBXMessageError, UBXParseError, UBXReader, UBXTypeError

from firmware_bridge.gnss.epochs import Epoch, Epochs
from firmware_bridge.pose import Quality
from firmware_bridge.utc import DAY_NS, SECOND_NS, to_ns, undo_rollover

_PVT_RANK, _HIGH_PRECISION_RANK = 1000, 1001  # above every NMEA sentence
_SATELLITE_FIXES = (2, 3, 4)  # 2D, 3D, 3D with dead reckoning
_CARRIER_QUALITY: dict[int, Quality] = {1: "rtk_float", 2: "rtk_fixed"}


def read_frame(frame: bytes, epochs: Epochs, latest_ns: int) -> bool:
    """Add a message to its epoch. False if it is damaged."""
    try:
        message = UBXReader.parse(frame)
    except (UBXParseError, UBXMessageError, UBXTypeError):
        return False
    if message.identity in ("NAV-PVT", "HNR-PVT"):
        _read_solution(message, epochs, latest_ns)
    elif epochs.current is not None and epochs.current.week_ms == message.iTOW:
        _read_detail(message, epochs.current)
    return True


def _read_solution(message: UBXMessage, epochs: Epochs, latest_ns: int) -> None:
    if message.identity == "NAV-PVT":
        fix_ok, fix_type, differential = message.gnssFixOk, message.fixType, message.diffSoln
    else:  # the high-rate solution of receivers with inertial sensors
        fix_ok, fix_type, differential = message.GPSfixOK, message.gpsFix, message.DiffSoln
    if not (message.validTime and fix_ok and fix_type in _SATELLITE_FIXES):
        epochs.lose_fix()
        return
    seconds = message.hour * 3600 + message.min * 60 + message.second
    days, time_of_day_ns = divmod(seconds * SECOND_NS + round(message.nano, -6), DAY_NS)
    epoch = epochs.at(time_of_day_ns)
    if epoch is None or not epoch.offer_place(message.lat, message.lon, _PVT_RANK):
        return
    if message.validDate and 1980 < message.year < 2100 and 1 <= message.month <= 12:
        month_ns = to_ns(datetime(message.year, message.month, 1))
        epoch.midnight_ns = undo_rollover(month_ns + (message.day - 1 + days) * DAY_NS, latest_ns)
    epoch.week_ms = message.iTOW
    epoch.altitude_m = None if fix_type == 2 else message.hMSL / 1000
    epoch.speed_mps = message.gSpeed / 1000
    epoch.course_deg = message.headMot % 360
    epoch.quality = _CARRIER_QUALITY.get(getattr(message, "carrSoln", 0), "dgps" if differential else "gps")
    epoch.satellites = getattr(message, "numSV", None)
    epoch.error_m = message.hAcc / 1000 or None
    if message.headVehValid and hasattr(message, "headVeh"):
        epoch.heading_deg = message.headVeh % 360


def _read_detail(message: UBXMessage, epoch: Epoch) -> None:
    if message.identity == "NAV-DOP":
        epoch.hdop = message.hDOP
    elif message.identity == "NAV-HPPOSLLH":
        if not message.invalidLlh:
            epoch.offer_place(message.lat, message.lon, _HIGH_PRECISION_RANK)
    # To a fixed base, RELPOSNED's heading is the bearing from the base and says nothing of the vehicle.
    elif message.isMoving and message.relPosHeadingValid:
        epoch.heading_deg = message.relPosHeading % 360
