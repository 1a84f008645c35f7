"""What a video's container holds beside its pictures: its clocks, its kind of colour, and GPS."""

import logging
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings.gpmf import Packet, read_gpmf
from firmware_bridge.recordings.reader import RecordedTrack, read_recording, video_track
from firmware_bridge.recordings.srt import read_cues
from firmware_bridge.utc import SECOND_NS, parse_iso, to_ns

log = logging.getLogger(__name__)

Need = Literal["HDR colour", "GPS", "its start or rate"]

HLG, PQ = 18, 16  # transfer functions, as ITU-T H.273 numbers them
_APPLE_START = "com.apple.quicktime.creationdate"
_HEAD_BYTES, _MAX_INDEX_BYTES = 65_536, 64_000_000
_SAMPLED_PACKETS = 30
_MP4_EPOCH_NS = to_ns(datetime(1904, 1, 1))
_UNSET_NS = to_ns(datetime(2005, 1, 1))
# In the headers of MP4 and Matroska.
_SIGNS: dict[Need, bytes] = {
    "HDR colour": rb"colrncl[xc]..\x00[\x10\x12]|\x55\xba\x81[\x10\x12]\x55",
    "GPS": rb"stsd.{12}(?:gpmd|tx3g)|S_TEXT/",
    "its start or rate": rb"stsd.{12}gpmd|com\.apple\.quicktime\.creationdate|com\.android\.capture\.fps",
}


@dataclass(frozen=True)
class Container:
    path: Path
    duration_ns: int | None = None  # of what an MP4 shows: a trimmed one holds more frames
    created_ns: int | None = None  # cameras differ in its zone, and in which end it marks
    started_utc_ns: int | None = None
    capture_fps: float | None = None
    transfer: int | None = None  # HLG or PQ
    has_b_frames: bool = False  # of an MP4. Many of those can be left undecoded
    unread: frozenset[Need] = frozenset()  # what it holds that only PyAV can read

    def require(self, need: Need) -> None:
        if need in self.unread:
            raise RowscoutError(
                f'{self.path} holds {need}. To read that, in the Rowscout folder run: pip install ".[video]"'
            )


def read_container(path: Path) -> Container:
    if find_spec("av") is None:
        return _read_without_pyav(path)
    with suppress(RowscoutError, IndexError), _opened(path) as container:
        tags, video = container.metadata, container.streams.video[0]
        created, started = (parse_iso(tags.get(key, "")) for key in ("creation_time", _APPLE_START))
        duration_s = (video.duration or 0) * video.time_base if "mp4" in container.format.name else 0
        transfer = video.codec_context and video.codec_context.color_trc
        capture_fps = re.fullmatch(r"\d{1,4}(\.\d+)?", tags.get("com.android.capture.fps", ""))
        return Container(
            path,
            round(duration_s * SECOND_NS) or None,
            to_ns(created) if created and to_ns(created) > _UNSET_NS else None,
            to_ns(started) if started and started.tzinfo else None,
            float(capture_fps[0]) if capture_fps else None,
            transfer if transfer in (HLG, PQ) else None,
            bool(duration_s) and _is_reordered(container.demux(video)),
        )
    return Container(path)  # the decoder says what is wrong with it


def _is_reordered(packets: Iterator[Any]) -> bool:
    """By the timestamps, not the codec: those of a bare stream that was put in an MP4 name other frames."""
    import av

    with suppress(av.FFmpegError):  # the header's facts still hold
        stamps = [packet.pts for packet in islice(packets, _SAMPLED_PACKETS) if packet.pts is not None]
        return stamps != sorted(stamps)
    return False


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import av

    try:
        with av.open(str(path.resolve()), metadata_errors="replace") as container:
            yield container
    except av.FFmpegError as error:
        raise not_a_video(path) from error


def not_a_video(path: Path) -> RowscoutError:
    return RowscoutError(
        f"{path} is not a video that Rowscout reads, or its recording was cut short. "
        "Copy it from the camera again, or convert it to MP4."
    )


def _read_without_pyav(path: Path) -> Container:
    """An MP4's length and date, and whether it holds anything that needs PyAV."""
    index, duration_ns, created_ns = b"", None, 0
    with suppress(OSError, struct.error, ZeroDivisionError), path.open("rb") as file:
        index, start = file.read(_HEAD_BYTES), 0
        while file.seek(start) == start:
            size, kind, long_size = struct.unpack(">I4sQ", file.read(16))
            if kind == b"moov":
                file.seek(start)
                index = file.read(min(size, _MAX_INDEX_BYTES))
                version = index.find(b"mvhd") + 4
                layout = ">4xQ8xIQ" if index[version] else ">4xI4xII"
                created_s, ticks_per_s, ticks = struct.unpack_from(layout, index, version)
                duration_ns, created_ns = (
                    ticks * SECOND_NS // ticks_per_s,
                    _MP4_EPOCH_NS + created_s * SECOND_NS,
                )
            if kind == b"moov" or not kind.isalnum() or (size := long_size if size == 1 else size) < 8:
                break
            start += min(size, 2**48)
    unread = frozenset(need for need, sign in _SIGNS.items() if re.search(sign, index, re.DOTALL))
    return Container(path, duration_ns or None, created_ns if created_ns > _UNSET_NS else None, unread=unread)


def _subtitles_beside(video: Path) -> Path | None:
    return next((path for suffix in (".SRT", ".srt") if (path := video.with_suffix(suffix)).is_file()), None)


def read_telemetry(container: Container) -> RecordedTrack | None:
    """A video's own track: the .SRT beside it, GoPro's GPS, or subtitles inside it."""
    beside = _subtitles_beside(container.path)
    track = read_recording(beside) if beside else None
    if track and track.poses:
        return track
    container.require("GPS")
    return (find_spec("av") and _embedded_track(container.path)) or track


def _embedded_track(path: Path) -> RecordedTrack | None:
    with _opened(path) as container:
        streams = container.streams
        gopro = [each for each in streams.data if "GoPro MET" in each.metadata.get("handler_name", "")]
        if gopro:
            track = video_track("gopro", *read_gpmf(path, _packets(container, gopro[0])), is_utc=True)
        elif streams.subtitles:
            cues = (
                (time_ns, content.decode(errors="replace"))
                for time_ns, _, content in _packets(container, streams.subtitles[0])
                if content.strip(b"\0")  # an empty one fills the time between two cues
            )
            track = video_track("srt", *read_cues(path, cues), is_utc=False)
        else:
            return None
    if not track.poses:
        log.warning(
            "%s holds no GPS fix. Switch the camera's GPS on, and wait for it before you record.", path
        )
    return track


def _packets(container: Any, wanted: Any) -> Iterator[Packet]:
    from av.stream import Discard

    for stream in container.streams:  # so that gigabytes of pictures are not read
        stream.discard = Discard.default if stream.index == wanted.index else Discard.all
    tick_ns = wanted.time_base * SECOND_NS
    for packet in container.demux(wanted):
        if packet.pts is not None:
            yield round(packet.pts * tick_ns), round((packet.duration or 0) * tick_ns), bytes(packet)
