"""Reads the GPS in GoPro's metadata format, GPMF: GPS5 up to the HERO10, and GPS9 from the HERO11."""

import logging
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from firmware_bridge.pose import Pose, is_place
from firmware_bridge.recordings.video_clock import Stamp
from firmware_bridge.utc import DAY_NS, to_ns

log = logging.getLogger(__name__)

Packet = tuple[int, int, bytes]  # its time into the video, its duration, and its content

_HEADER = struct.Struct(">4scBH")  # key, type, the size of a sample, and how many follow
_SCALE_TYPES = {b"l": "i", b"L": "I", b"s": "h", b"S": "H", b"f": "f"}
_GPS9_EPOCH_NS = to_ns(datetime(2000, 1, 1))
_NO_FIX_DOP = 50  # some models go on claiming a fix, with a DOP of 99.99


def read_gpmf(path: Path, packets: Iterable[Packet]) -> tuple[list[Pose], list[Stamp]]:
    """Poses timed from the start of the video, and the UTC of each packet."""
    poses: list[Pose] = []
    stamps, lost, damaged = [], False, 0
    for start_ns, duration_ns, content in packets:
        try:
            samples = _samples(content)
        except (struct.error, KeyError, ValueError, ArithmeticError):
            damaged += 1
            continue
        for number, (lat, lon, altitude_m, speed_mps, utc_ns, dop, fix) in enumerate(samples):
            if fix < 2 or (dop or 0) > _NO_FIX_DOP or not is_place(lat, lon):
                lost = True
                continue
            within_ns = duration_ns * number // len(samples)
            if utc_ns is not None and utc_ns == samples[0][4]:  # GPS5 stamps only a packet's first sample
                if not number:
                    stamps.append((start_ns, utc_ns))
                utc_ns += within_ns
            poses.append(
                Pose(
                    time_ns=start_ns + within_ns,
                    lat=lat,
                    lon=lon,
                    utc_ns=utc_ns,
                    altitude_m=altitude_m if fix > 2 else None,
                    speed_mps=speed_mps,
                    quality="gps",
                    hdop=dop or None,
                    after_loss=lost,
                )
            )
            lost = False
    if damaged:
        log.warning("%s: damaged GPS packets left out: %d.", path, damaged)
    return poses, stamps


def _entries(content: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """The key, type and value of each entry on one level."""
    start = 0
    while start + _HEADER.size <= len(content):
        key, kind, size, count = _HEADER.unpack_from(content, start)
        start += _HEADER.size
        if start + size * count > len(content):
            raise ValueError("an entry is cut short")
        yield key, kind, content[start : start + size * count]
        start += -(-size * count // 4) * 4


def _samples(content: bytes) -> list[tuple]:
    """Latitude, longitude, height above the sea, speed, UTC, DOP and the fix's dimensions."""
    streams = [
        {key: (kind, value) for key, kind, value in _entries(stream)}
        for outer, _, device in _entries(content)
        if outer == b"DEVC"
        for inner, _, stream in _entries(device)
        if inner == b"STRM"
    ]
    for key, layout in ((b"GPS9", ">7i2H"), (b"GPS5", ">5i")):
        for stream in streams:
            if key in stream:
                kind, packed = stream[b"SCAL"]
                scales = [scale for (scale,) in struct.iter_unpack(">" + _SCALE_TYPES[kind], packed)]
                rows = [
                    [value / scale for value, scale in zip(row, scales, strict=True)]
                    for row in struct.iter_unpack(layout, stream[key][1])
                ]
                return list(_read_rows(rows, {name: value for name, (_, value) in stream.items()}))
    return []


def _read_rows(rows: list[list[float]], stream: dict[bytes, bytes]) -> Iterator[tuple]:
    above_sea = stream.get(b"GPSA") == b"MSLV"  # otherwise heights are above the ellipsoid
    utc_ns = None
    with suppress(ValueError):
        utc_ns = to_ns(datetime.strptime(stream.get(b"GPSU", b"").decode(), "%y%m%d%H%M%S.%f"))
    dop, fix = (int.from_bytes(stream.get(key, b""), "big") for key in (b"GPSP", b"GPSF"))
    for lat, lon, height_m, speed_mps, _, *own in rows:
        status: tuple = (utc_ns, dop / 100, fix)
        if own:
            days, seconds, *rest = own
            status = (_GPS9_EPOCH_NS + round(days) * DAY_NS + round(seconds * 1000) * 1_000_000, *rest)
        yield lat, lon, height_m if above_sea else None, speed_mps, *status
