"""Reads the logs on an autopilot's own card: ArduPilot's DataFlash and PX4's ULog."""

import io
import math
import statistics
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import FIX_TYPES, Pose, finite, is_place, yaw_pitch_roll_deg
from firmware_bridge.track import signed_deg
from firmware_bridge.utc import SECOND_NS, gps_to_utc_ns, latest_date_ns, undo_rollover, week_time_ns

Row = dict[str, Any]
Series = dict[int, dict[str, float]]  # some of a pose's fields, by the time since boot

_FRESH_NS = SECOND_NS // 4  # attitude and height are logged ten times a second or more
_EARLIEST_NS = week_time_ns(1024, 0)
_PX4_GPS = ("vehicle_gps_position", "sensor_gps")


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    """Both libraries print what they skip, and meet damage with whichever error it happens to cause."""
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    except OSError:
        raise
    except Exception as error:
        raise RowscoutError(
            f"{path} is damaged, or from firmware older than Rowscout reads ({error!r:.80}). "
            "Copy it from the autopilot again, or give the flight's .tlog."
        ) from error


def read_dataflash(path: Path) -> list[Pose]:
    """The fixes of the receiver that the autopilot used most."""
    from pymavlink.DFReader import DFReader_binary

    rows: dict[str, list[Row]] = defaultdict(list)
    with _parsing(path), closing(DFReader_binary(str(path))) as reader:
        while message := reader.recv_match(type=["GPS", "GPA", "ATT", "POS"], strict=True):
            rows[message.get_type()].append(message.to_dict())
        used = Counter(row.get("I", 0) for row in rows["GPS"] if row.get("U", 1) and row["Status"] > 1)
        receiver = max(used, key=used.__getitem__, default=0)
        errors_m = {row["TimeUS"]: row.get("HAcc") for row in rows["GPA"] if row.get("I", 0) == receiver}
        fixes = [
            _dataflash_fix(row, errors_m.get(row["TimeUS"]))
            for row in rows["GPS"]
            if row.get("I", 0) == receiver
        ]
        attitudes = {
            row["TimeUS"] * 1000: _attitude(row["Yaw"], row["Pitch"], row["Roll"]) for row in rows["ATT"]
        }
        heights = {
            row["TimeUS"] * 1000: {"height_m": row["RelHomeAlt"]}
            for row in rows["POS"]
            if "RelHomeAlt" in row
        }
        return _joined(path, fixes, attitudes, heights)


def _dataflash_fix(row: Row, error_m: float | None) -> Pose | None:
    if row["Status"] not in FIX_TYPES:
        return None
    return Pose(
        time_ns=row["TimeUS"] * 1000,
        lat=row["Lat"],
        lon=row["Lng"],
        utc_ns=gps_to_utc_ns(week_time_ns(row["GWk"], row["GMS"] / 1000)),
        altitude_m=finite(row.get("Alt")),
        speed_mps=finite(row.get("Spd")),
        course_deg=finite(row.get("GCrs")),
        quality=FIX_TYPES[row["Status"]],
        satellites=row.get("NSats"),
        hdop=finite(row.get("HDop")) or None,
        error_m=finite(error_m) or None,
    )


def read_ulog(path: Path) -> list[Pose]:
    try:
        from pyulog import ULog
    except ModuleNotFoundError as error:
        raise RowscoutError(
            f'{path} is a PX4 log. To read it, in the Rowscout folder run: pip install ".[px4]"'
        ) from error
    with _parsing(path):
        log = ULog(str(path), [*_PX4_GPS, "vehicle_attitude", "vehicle_global_position", "home_position"])
        topics = {each.name: each.data for each in sorted(log.data_list, key=lambda each: -each.multi_id)}

        def rows(topic: str) -> list[Row]:
            columns = {name: values.tolist() for name, values in topics.get(topic, {}).items()}
            return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

        fixes = [_ulog_fix(row) for row in rows(_PX4_GPS[0]) or rows(_PX4_GPS[1])]
        attitudes = {
            row["timestamp"] * 1000: _attitude(*yaw_pitch_roll_deg(*(row[f"q[{part}]"] for part in range(4))))
            for row in rows("vehicle_attitude")
        }
        heights = {
            row["timestamp"] * 1000: {"height_m": row["alt"] - home["alt"]}
            for home in rows("home_position")[:1]
            for row in rows("vehicle_global_position")
        }
        return _joined(path, fixes, attitudes, heights)


def _ulog_fix(row: Row) -> Pose | None:
    if row["fix_type"] not in FIX_TYPES or row["fix_type"] > 6:  # PX4's 8 is extrapolated
        return None
    if "lat" in row:  # before PX4 1.15
        lat, lon, altitude_m = row["lat"] / 1e7, row["lon"] / 1e7, row.get("alt", math.nan) / 1000
    else:
        lat, lon, altitude_m = row["latitude_deg"], row["longitude_deg"], row.get("altitude_msl_m")
    return Pose(
        time_ns=row["timestamp"] * 1000,
        lat=lat,
        lon=lon,
        utc_ns=row["time_utc_usec"] * 1000,
        altitude_m=finite(altitude_m),
        speed_mps=finite(row.get("vel_m_s")),
        course_deg=finite(math.degrees(row.get("cog_rad", math.nan)) % 360),
        quality=FIX_TYPES[row["fix_type"]],
        satellites=row.get("satellites_used"),
        hdop=finite(row.get("hdop")) or None,
        error_m=finite(row.get("eph")) or None,
    )


def _attitude(yaw_deg: float, pitch_deg: float, roll_deg: float) -> dict[str, float]:
    return {"heading_deg": yaw_deg % 360, "pitch_deg": pitch_deg, "roll_deg": signed_deg(roll_deg)}


def _joined(path: Path, fixes: list[Pose | None], *others: Series) -> list[Pose]:
    """Fixes with the nearest attitude and height, timed in UTC if the receiver ever gave it."""
    latest_ns, boot_times_ns = latest_date_ns(path.stat().st_mtime_ns), [sorted(each) for each in others]
    dates_ns = {
        fix.time_ns: undo_rollover(fix.utc_ns, latest_ns)
        for fix in fixes
        if fix and fix.utc_ns and _EARLIEST_NS < fix.utc_ns < latest_ns
    }
    boot_utc_ns = statistics.median_low([utc - boot for boot, utc in dates_ns.items()]) if dates_ns else None
    poses, lost = [], False
    for fix in fixes:
        if fix is None or not is_place(fix.lat, fix.lon):
            lost = True
            continue
        fields: Row = {}
        for series, times_ns in zip(others, boot_times_ns, strict=True):
            after = bisect_left(times_ns, fix.time_ns)
            near = [(abs(time - fix.time_ns), time) for time in times_ns[max(after - 1, 0) : after + 1]]
            if near and min(near)[0] <= _FRESH_NS:
                fields |= {name: finite(value) for name, value in series[min(near)[1]].items()}
        utc_ns = None if boot_utc_ns is None else dates_ns.get(fix.time_ns, fix.time_ns + boot_utc_ns)
        poses.append(replace(fix, time_ns=utc_ns or fix.time_ns, utc_ns=utc_ns, after_loss=lost, **fields))
        lost = False
    return poses
