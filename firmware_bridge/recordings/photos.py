"""When and where photos were taken, from EXIF, DJI's XMP and their names."""

import math
import re
import struct
import warnings
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import PIL.Image
from PIL.ExifTags import GPS, IFD, Base

from firmware_bridge.errors import RowscoutError
from firmware_bridge.photo_header import open_header
from firmware_bridge.pose import KNOT_MPS, NO_TIME, Pose, finite, is_place
from firmware_bridge.utc import DAY_NS, latest_date_ns, parse_iso, time_in_name, to_ns, undo_rollover

_DJI_FIELD = re.compile(rb'drone-dji:(\w+)(?:="|>)([-+]?\d{1,9}(?:\.\d+)?)["<]')
_SPEED_UNIT_MPS = {"K": 1 / 3.6, "M": 0.44704, "N": KNOT_MPS}


@dataclass(frozen=True, slots=True)
class PhotoTags:
    pose: Pose | None = None  # with NO_TIME
    taken: datetime | None = None  # by the camera's clock, with a zone only if the photo states one
    gps_ns: int | None = None  # UTC of the camera's last fix, which may be older than the photo
    readable: bool = True


def read_tags(path: Path) -> PhotoTags:
    named = time_in_name(path.stem)
    try:
        with warnings.catch_warnings(), open_header(path) as image:
            warnings.simplefilter("ignore")  # Pillow warns of every odd tag
            # Asked for tags that are not in a PNG's header, Pillow decodes the whole picture.
            exif = image.getexif() if image.format != "PNG" or "exif" in image.info else PIL.Image.Exif()
            camera, gps, xmp = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo), image.info.get("xmp", b"")
    except (OSError, ValueError, SyntaxError, struct.error, RowscoutError, PIL.Image.DecompressionBombError):
        return PhotoTags(taken=named, readable=False)
    dji = {name.decode(): float(value) for name, value in _DJI_FIELD.findall(xmp)}
    taken = named if named and named.tzinfo else _camera_time(camera) or named
    pose = _pose(gps, dji)
    gps_ns = _gps_time_ns(gps) if pose else None
    if gps_ns and not (taken and abs(to_ns(taken) - gps_ns) < 365 * DAY_NS):  # unless the camera bears it out
        gps_ns = undo_rollover(gps_ns, latest_date_ns(path.stat().st_mtime_ns))
    return PhotoTags(pose, taken, gps_ns)


def _text(value: object) -> str:
    return value.strip("\0 ") if isinstance(value, str) else ""


def _sexagesimal(parts: object) -> float | None:
    """Degrees or hours, from their three parts."""
    if not isinstance(parts, tuple) or len(parts) != 3:
        return None
    whole, minutes, seconds = map(finite, parts)
    return None if whole is None or minutes is None else whole + minutes / 60 + (seconds or 0) / 3600


def _camera_time(camera: dict) -> datetime | None:
    moment = _text(camera.get(Base.DateTimeOriginal)).replace(":", "-", 2)
    if (fraction := _text(camera.get(Base.SubsecTimeOriginal))).isdigit():
        moment += f".{fraction}"
    return parse_iso(moment + _text(camera.get(Base.OffsetTimeOriginal))) or parse_iso(moment)


def _gps_time_ns(gps: dict) -> int | None:
    day = parse_iso(_text(gps.get(GPS.GPSDateStamp)).replace(":", "-") + "T00:00:00Z")
    hours = _sexagesimal(gps.get(GPS.GPSTimeStamp))
    if day is None or hours is None or not 0 <= hours <= 24 or not 1980 < day.year < 2100:
        return None
    return to_ns(day) + round(hours * 3_600_000) * 1_000_000


def _pose(gps: dict, dji: dict[str, float]) -> Pose | None:
    lat, lon = _sexagesimal(gps.get(GPS.GPSLatitude)), _sexagesimal(gps.get(GPS.GPSLongitude))
    north = {"N": 1, "S": -1}.get(_text(gps.get(GPS.GPSLatitudeRef)).upper())
    east = {"E": 1, "W": -1}.get(_text(gps.get(GPS.GPSLongitudeRef)).upper())
    if lat is None or lon is None or north is None or east is None:
        return None
    if not is_place(lat, lon) or _text(gps.get(GPS.GPSStatus)) == "V":
        return None
    altitude_m = finite(gps.get(GPS.GPSAltitude))
    if altitude_m is not None and gps.get(GPS.GPSAltitudeRef) in (1, b"\x01"):
        altitude_m = -altitude_m
    speed, unit_mps = finite(gps.get(GPS.GPSSpeed)), _SPEED_UNIT_MPS.get(_text(gps.get(GPS.GPSSpeedRef)))
    rtk_flag = dji.get("RtkFlag")
    rtk_error_m = math.hypot(dji.get("RtkStdLat", 0), dji.get("RtkStdLon", 0)) if rtk_flag else None
    return Pose(
        time_ns=NO_TIME,
        lat=north * lat,
        lon=east * lon,
        altitude_m=altitude_m,
        height_m=dji.get("RelativeAltitude"),
        speed_mps=None if speed is None or unit_mps is None else speed * unit_mps,
        course_deg=_true_bearing(gps, GPS.GPSTrack, GPS.GPSTrackRef),
        heading_deg=dji["FlightYawDegree"] % 360 if "FlightYawDegree" in dji else None,
        pitch_deg=dji.get("FlightPitchDegree"),
        roll_deg=dji.get("FlightRollDegree"),
        gimbal_yaw_deg=(
            dji["GimbalYawDegree"] % 360
            if "GimbalYawDegree" in dji
            else _true_bearing(gps, GPS.GPSImgDirection, GPS.GPSImgDirectionRef)
        ),
        gimbal_pitch_deg=dji.get("GimbalPitchDegree"),
        gimbal_roll_deg=dji.get("GimbalRollDegree"),
        quality="rtk_fixed" if rtk_flag == 50 else "rtk_float" if rtk_flag == 34 else None,
        error_m=rtk_error_m or finite(gps.get(GPS.GPSHPositioningError)) or None,
    )


def _true_bearing(gps: dict, tag: int, reference_tag: int) -> float | None:
    bearing_deg = finite(gps.get(tag))
    return bearing_deg % 360 if bearing_deg is not None and _text(gps.get(reference_tag)) == "T" else None
