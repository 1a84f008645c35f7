"""Reads the telemetry that DJI drones write as subtitles. Its clock has no zone."""

import math
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from firmware_bridge.errors import RowscoutError
from firmware_bridge.pose import DEGREE_M, Pose, is_place
from firmware_bridge.recordings.video_clock import Stamp
from firmware_bridge.utc import SECOND_NS, to_ns

_NUMBER = r"([-+]?\d{1,6}(?:\.\d{1,15})?)"
_CUE_NUMBER = re.compile(r"^[ \t]*\d+[ \t]*$", re.MULTILINE)
_CUE_TIME = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{3}) *-->")
_LOCAL_TIME = re.compile(r"(\d{4})[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[,.](\d{3}))?")
_NAMED = re.compile(
    r"\b(latitude|longt?itude|altitude|abs_alt|rel_alt|gb_yaw|gb_pitch|gb_roll|barometer|hb|h\.s|h)"
    rf"(?: *: *| ){_NUMBER}"
)
_PAIR = re.compile(rf"\b(?:gps|rtk) ?\( *{_NUMBER}([ew]?), *{_NUMBER}([ns]?)(?:, *{_NUMBER}(m?))? *\)")
_ANGLES = re.compile(rf"\b([fg])\.pry *\( *{_NUMBER}\W?, *{_NUMBER}\W?, *{_NUMBER}")
_MOST_SATELLITES = 60


def read_srt(path: Path, text: str) -> tuple[list[Pose], list[Stamp]]:
    return read_cues(path, _cues(text))


def _cues(text: str) -> Iterator[tuple[int, str]]:
    first_local_ns = None
    for cue in _CUE_NUMBER.split("\n".join(text.replace("\xa0", " ").splitlines())):
        if match := _CUE_TIME.search(cue):
            hours, minutes, seconds, milliseconds = map(int, match.groups())
            yield (hours * 3600 + minutes * 60 + seconds) * SECOND_NS + milliseconds * 1_000_000, cue
        elif (local_ns := _local_time_ns(cue)) is not None:
            first_local_ns = first_local_ns or local_ns
            yield local_ns - first_local_ns, cue


def read_cues(path: Path, cues: Iterable[tuple[int, str]]) -> tuple[list[Pose], list[Stamp]]:
    """Poses timed from the start of the video, and the drone's clock at each cue that gives it."""
    poses, stamps, lost = [], [], False
    for time_ns, cue in cues:
        if (local_ns := _local_time_ns(cue)) is not None:
            stamps.append((time_ns, local_ns))
        pose = _read_cue(path, cue.lower(), time_ns, lost)
        if pose is not None:
            poses.append(pose)
        lost = pose is None
    return poses, stamps


def _local_time_ns(cue: str) -> int | None:
    match = _LOCAL_TIME.search(cue)
    if match is None:
        return None
    year, month, day, hour, minute, second, millisecond = map(int, match.groups("0"))
    try:
        return to_ns(datetime(year, month, day, hour, minute, second, millisecond * 1000))
    except ValueError:
        return None


def _read_cue(path: Path, cue: str, time_ns: int, after_loss: bool) -> Pose | None:
    named = dict(_NAMED.findall(cue))

    def value(*names: str) -> float | None:
        return next((float(named[name]) for name in names if name in named), None)

    satellites = None
    lat, lon = named.get("latitude"), named.get("longitude") or named.get("longtitude")
    if lat is not None and lon is not None:
        if cue.count("[") != cue.count("]"):  # cut short, perhaps within a number
            return None
    elif pair := _PAIR.search(cue):
        lat, lon = _lat_and_lon(path, cue, pair)
        satellites = _satellites(cue, pair)
    else:
        return None
    if not is_place(float(lat), float(lon)):
        return None
    angles = {name: tuple(map(float, rest)) for name, *rest in _ANGLES.findall(cue)} if ".pry" in cue else {}
    pitch, roll, yaw = angles.get("f", (None, None, None))
    gimbal_pitch, gimbal_roll, gimbal_yaw = angles.get("g") or (
        value("gb_pitch"),
        value("gb_roll"),
        value("gb_yaw"),
    )
    decimals = max(len(lat.partition(".")[2]), len(lon.partition(".")[2]))
    return Pose(
        time_ns=time_ns,
        lat=float(lat),
        lon=float(lon),
        altitude_m=value("abs_alt"),  # a plain "altitude" is above the sea on some models, take-off on others
        height_m=value("rel_alt", "h", "hb", "barometer"),
        speed_mps=value("h.s") if "m/s" in cue else None,
        heading_deg=None if yaw is None else yaw % 360,
        pitch_deg=pitch,
        roll_deg=roll,
        gimbal_yaw_deg=None if gimbal_yaw is None else gimbal_yaw % 360,
        gimbal_pitch_deg=gimbal_pitch,
        gimbal_roll_deg=gimbal_roll,
        satellites=satellites,
        # Rounding on two axes. With five decimals or more, the receiver's unstated error is the larger.
        error_m=DEGREE_M * 10.0**-decimals / math.sqrt(6) if decimals <= 4 else None,
        after_loss=after_loss,
    )


def _satellites(cue: str, pair: re.Match[str]) -> int | None:
    """The third number counts satellites on some models, and is an altitude on the others."""
    is_count = pair[5] and pair[5].isdigit() and not pair[6] and "barometer(" not in cue
    return int(pair[5]) if is_count and int(pair[5]) <= _MOST_SATELLITES else None


def _lat_and_lon(path: Path, cue: str, pair: re.Match[str]) -> tuple[str, str]:
    """Models differ in the order of GPS(a, b, c), and each has its own way of writing the rest."""
    first, east_west, second, north_south, third, metres = pair.groups()
    has_altitude = third is not None and _satellites(cue, pair) is None
    if east_west and north_south:
        return "-" * (north_south == "s") + second.lstrip("+-"), "-" * (east_west == "w") + first.lstrip("+-")
    if max(abs(float(first)), abs(float(second))) > 90:
        lon_first = abs(float(first)) > 90
    elif not has_altitude and ("home" in cue or "f/" in cue):  # Mavic Pro, Mini, Phantom
        lon_first = True
    elif "barometer(" in cue or (metres and "home" not in cue) or float(first) == float(second):  # Matrice
        lon_first = False
    else:
        raise RowscoutError(
            f"{path} has {pair[0].upper()} in a layout that does not say which is the latitude. "
            "Export the flight as GPX, and give that with --gps."
        )
    return (second, first) if lon_first else (first, second)
