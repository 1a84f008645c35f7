"""When and where photos were taken, from EXIF, DJI's XMP and their names."""

import math
import re
import statistics
import struct
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import PIL.Image
from PIL.ExifTags import GPS, IFD, Base

from firmware_bridge.errors import RowscoutError
from firmware_bridge.photo_header import open_header
from firmware_bridge.pose import NO_TIME, Pose, is_place
from firmware_bridge.utc import SECOND_NS, parse_iso, time_in_name, to_ns

_DJI_FIELD = re.compile(rb'drone-dji:(\w+)(?:="|>)([-+]?\d{1,9}(?:\.\d+)?)["<]')
_SPEED_UNIT_MPS = {"K": 1 / 3.6, "M": 0.44704, "N": 1852 / 3600}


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
    return PhotoTags(pose, taken, _gps_time_ns(gps) if pose else None)


def photo_times(
    tags: Sequence[PhotoTags], utc_offset_h: float | None = None
) -> tuple[list[int | None], bool]:
    """Each photo's time, and whether the times are UTC. Otherwise only their differences mean something."""
    if not any(tag.taken for tag in tags):
        return _spread([tag.gps_ns for tag in tags]), any(tag.gps_ns for tag in tags)
    offset_ns = _camera_clock_offset_ns(tags) if utc_offset_h is None else round(utc_offset_h * 3600e9)
    times_ns = [
        None if tag.taken is None else to_ns(tag.taken) - (0 if tag.taken.tzinfo else offset_ns or 0)
        for tag in tags
    ]
    if offset_ns is not None or not any(tag.taken and tag.taken.tzinfo for tag in tags):
        return _spread(times_ns), offset_ns is not None
    # Beside photos that state their zone, one that does not has no usable time.
    zoned_ns = [
        time if tag.taken and tag.taken.tzinfo else None for tag, time in zip(tags, times_ns, strict=True)
    ]
    return _spread(zoned_ns), True


def _camera_clock_offset_ns(tags: Sequence[PhotoTags]) -> int | None:
    offsets_ns = [
        to_ns(tag.taken) - tag.gps_ns for tag in tags if tag.taken and not tag.taken.tzinfo and tag.gps_ns
    ]
    return statistics.median_low(offsets_ns) if offsets_ns else None


def _spread(times_ns: list[int | None]) -> list[int | None]:
    """Photos that carry the same whole second are spaced evenly through it, in the order of their names."""
    counts = Counter(times_ns)
    distinct_ns = sorted(time for time in counts if time is not None)
    next_ns = dict(pairwise(distinct_ns))
    seen: dict[int, int] = defaultdict(int)
    spread_ns: list[int | None] = []
    for time_ns in times_ns:
        if time_ns is None:
            spread_ns.append(None)
            continue
        room_ns = min(SECOND_NS, next_ns.get(time_ns, time_ns + SECOND_NS) - time_ns)
        spread_ns.append(time_ns + room_ns * seen[time_ns] // counts[time_ns])
        seen[time_ns] += 1
    return spread_ns


def timed_poses(tags: Sequence[PhotoTags], times_ns: Sequence[int | None], is_utc: bool) -> list[Pose]:
    """The photos' own poses. A photo without one is not placed between its neighbours."""
    poses, lost = [], False
    for tag, time_ns in zip(tags, times_ns, strict=True):
        if tag.pose is not None:
            utc_ns = time_ns if is_utc else None
            time_ns = NO_TIME if time_ns is None else time_ns
            poses.append(replace(tag.pose, time_ns=time_ns, utc_ns=utc_ns, after_loss=lost))
        lost = tag.pose is None
    return poses


def _text(value: object) -> str:
    return value.strip("\0 ") if isinstance(value, str) else ""


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return number if math.isfinite(number) else None


def _sexagesimal(parts: object) -> float | None:
    """Degrees or hours, from their three parts."""
    if not isinstance(parts, tuple) or len(parts) != 3:
        return None
    whole, minutes, seconds = map(_number, parts)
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
    altitude_m = _number(gps.get(GPS.GPSAltitude))
    if altitude_m is not None and gps.get(GPS.GPSAltitudeRef) in (1, b"\x01"):
        altitude_m = -altitude_m
    speed, unit_mps = _number(gps.get(GPS.GPSSpeed)), _SPEED_UNIT_MPS.get(_text(gps.get(GPS.GPSSpeedRef)))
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
        error_m=rtk_error_m or _number(gps.get(GPS.GPSHPositioningError)) or None,
    )


def _true_bearing(gps: dict, tag: int, reference_tag: int) -> float | None:
    bearing_deg = _number(gps.get(tag))
    return bearing_deg % 360 if bearing_deg is not None and _text(gps.get(reference_tag)) == "T" else None
