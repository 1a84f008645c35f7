"""Reads a recorded track in any format, which is recognised by its content."""

import logging
import mmap
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from firmware_bridge.errors import RowscoutError
from firmware_bridge.gnss import GnssDecoder
from firmware_bridge.pose import NO_TIME, Pose
from firmware_bridge.positions import Positions, ReadFrom, StreamedPositions
from firmware_bridge.recordings.video_clock import Stamp, VideoClock, fit_clock
from firmware_bridge.screening import screen
from firmware_bridge.track import Track
from firmware_bridge.utc import latest_date_ns, nearest_with_time_of_day

log = logging.getLogger(__name__)

MAX_MEGABYTES = 500
MAX_FLIGHT_LOG_MEGABYTES = 4000  # they are mostly other messages
_CHUNK_BYTES = 1 << 20
_DATAFLASH, _ULOG = b"\xa3\x95\x80", b"ULog\x01\x12\x35"
_RTKLIB = re.compile(
    r"^%.*(?:latitude\(|-ecef\(|-baseline\(|: RTK)|^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d+\s+-?\d", re.MULTILINE
)
_TLOG = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe]", re.DOTALL)
_SRT = re.compile(r"^\s*\d+\s*\n\s*(\d+:\d\d:\d\d[,.]\d+ *-->|\d{4}[-.]\d+[-.]\d+ \d+:)", re.MULTILINE)

# "video" is the real time since a video's first frame; "undated" is the time of day in UTC;
# "local" is a clock with an unknown offset.
Clock = Literal["utc", "video", "undated", "local"]


@dataclass(frozen=True)
class RecordedTrack:
    """The fixes in a file, and the clock that their times are on."""

    kind: str
    clock: Clock
    poses: list[Pose]  # in the file's order
    read_from: ReadFrom | None = None  # for a long log, of which `poses` is only a sample
    video_clock: VideoClock | None = None  # of the video that the track belongs to
    dropped: int | None = None  # wild fixes; None until it is screened

    def screened(self) -> "RecordedTrack":
        if self.dropped is not None:
            return self
        poses = [pose for pose in screen(self.poses) if pose]
        return replace(self, poses=poses, dropped=len(self.poses) - len(poses))

    def in_utc(self, shift_ns: int) -> "RecordedTrack":
        poses = [
            replace(pose, time_ns=pose.time_ns + shift_ns, utc_ns=pose.time_ns + shift_ns)
            for pose in self.poses
        ]
        return replace(self, clock="utc", poses=poses)

    def track(self, max_gap_s: float | None = None) -> Track:
        return Track((pose for pose in self.poses if pose.time_ns != NO_TIME), max_gap_s)

    def positions(self, max_gap_s: float | None = None) -> Positions:
        if self.read_from is not None:
            return StreamedPositions(self.kind, self.track(max_gap_s).max_gap_s, self.read_from)
        screened = self.screened()
        return Positions(self.kind, screened.track(max_gap_s), screened.dropped or 0)


def read_recording(path: Path) -> RecordedTrack:
    """Decode a receiver's or an autopilot's log, GPX or DJI subtitles, whatever the file is called."""
    try:
        with path.open("rb") as file:
            status = path.stat()
            if path.is_file() and file.peek().startswith((_DATAFLASH, _ULOG)):
                return _warned(path, _decode_flight_log(path, file.peek(), status.st_size))
            if status.st_size > MAX_MEGABYTES * 1e6:
                raise RowscoutError(
                    f"{path} is larger than the limit of {MAX_MEGABYTES} MB for a track. Split it."
                )
            latest_ns = latest_date_ns(status.st_mtime_ns)
            if status.st_size == 0:  # empty, or a pipe
                recording = _decode(path, file.read(MAX_MEGABYTES * 1_000_000), latest_ns)
            else:
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                    recording = _decode(path, data, latest_ns)
    except OSError as error:
        raise RowscoutError(f"The track {path} cannot be read: {error.strerror}.") from error
    return _warned(path, recording)


def _warned(path: Path, recording: RecordedTrack) -> RecordedTrack:
    if not recording.poses:
        log.warning("%s holds no valid fix.", path)
    return recording


def _decode_flight_log(path: Path, head: bytes, size: int) -> RecordedTrack:
    from firmware_bridge.recordings.flight_logs import read_dataflash, read_ulog

    if size > MAX_FLIGHT_LOG_MEGABYTES * 1e6:
        raise RowscoutError(
            f"{path} is larger than the limit of {MAX_FLIGHT_LOG_MEGABYTES:,} MB. Give the flight's .tlog."
        )
    kind, poses = ("px4", read_ulog(path)) if head.startswith(_ULOG) else ("ardupilot", read_dataflash(path))
    return RecordedTrack(kind, _clock_of(poses, "local"), poses)


def video_track(kind: str, poses: list[Pose], stamps: list[Stamp], is_utc: bool) -> RecordedTrack:
    """From poses that are timed as the video plays."""
    clock = fit_clock(stamps, is_utc)
    if clock.rate != 1 or clock.pauses:
        poses = [replace(pose, time_ns=clock.elapsed_ns(pose.time_ns)) for pose in poses]
    return RecordedTrack(kind, "video", poses, video_clock=clock)


def _decode(path: Path, data: bytes | mmap.mmap, latest_ns: int) -> RecordedTrack:
    head = data[:4096]
    if not head:
        raise RowscoutError(f"{path} is empty. Copy the track from the device again.")
    encoding = "utf-16" if head[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = head.decode(encoding, "replace")
    if re.search(r"<(\w+:)?gpx\b", text):
        from firmware_bridge.recordings.gpx import read_gpx

        return RecordedTrack("gpx", "utc", read_gpx(path, data[:], latest_ns))
    if _SRT.search(text.replace("\r", "\n")):
        from firmware_bridge.recordings.srt import read_srt

        return video_track("srt", *read_srt(path, data[:].decode(encoding, "replace")), is_utc=False)
    if _RTKLIB.search(text.replace("\r", "\n")):
        from firmware_bridge.recordings.rtklib import read_solution

        return RecordedTrack("rtklib", "utc", read_solution(path, data[:].decode(encoding, "replace")))
    if _TLOG.match(head) or path.suffix.lower() == ".tlog":
        from firmware_bridge.mavlink import read_tlog

        poses = read_tlog(data, latest_ns)
        if poses or _TLOG.match(head):
            return RecordedTrack("mavlink", _clock_of(poses, "local"), poses)
    if encoding == "utf-16":  # what PowerShell makes of a receiver's output
        data = data[:].decode(encoding, "replace").encode()
    return _decode_stream(path, data, latest_ns, is_gpsd='{"class":' in text)


def _decode_stream(path: Path, data: bytes | mmap.mmap, latest_ns: int, is_gpsd: bool) -> RecordedTrack:
    from firmware_bridge.gnss import GpsdDecoder

    gnss = GnssDecoder(latest_ns)
    decoders: list[GnssDecoder | GpsdDecoder] = [gnss, GpsdDecoder(latest_ns)] if is_gpsd else [gnss]
    for decoder in decoders:
        poses = []
        for start in range(0, len(data), _CHUNK_BYTES):
            poses += decoder.feed(data[start : start + _CHUNK_BYTES])
        poses += decoder.flush()
        if decoder.messages:
            if gnss.damaged:
                log.warning("%s: damaged messages left out: %d.", path, gnss.damaged)
            return RecordedTrack(decoder.kind, _clock_of(poses, "undated"), date_early_fixes(poses))
    raise RowscoutError(
        f"{path} is not a track that Rowscout reads. Give NMEA with checksums, UBX with NAV-PVT, "
        "a .tlog, an ArduPilot .bin, a PX4 .ulg, an RTKLIB .pos or .LLH, GPX, a DJI .SRT, a GoPro video, "
        "or a folder of geotagged photos."
    )


def _clock_of(poses: list[Pose], without_utc: Clock) -> Clock:
    return without_utc if poses and poses[-1].utc_ns is None else "utc"


def date_early_fixes(poses: list[Pose]) -> list[Pose]:
    """GGA has no date, so the fixes before the first RMC take theirs from it."""
    first_dated = next((index for index, pose in enumerate(poses) if pose.utc_ns is not None), 0)
    for index in reversed(range(first_dated)):
        utc_ns = nearest_with_time_of_day(poses[index].time_ns, poses[index + 1].time_ns)
        poses[index] = replace(poses[index], time_ns=utc_ns, utc_ns=utc_ns)
    return poses
