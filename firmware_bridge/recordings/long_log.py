"""A receiver's log of many hours, indexed by a few probes and decoded only around the frames."""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

from firmware_bridge.errors import RowscoutError
from firmware_bridge.gnss import GnssDecoder
from firmware_bridge.pose import Pose
from firmware_bridge.recordings.reader import RecordedTrack, date_early_fixes
from firmware_bridge.utc import latest_date_ns

log = logging.getLogger(__name__)

LONG_BYTES = 1_000_000  # a shorter log is decoded in under a second
_PROBES, _PROBE_BYTES = 64, 2048
_CHUNK_BYTES = 32_768
_TLOG_SUFFIX = ".tlog"  # it can carry a receiver's raw messages


def sample_long_log(path: Path) -> RecordedTrack | None:
    """The first fixes and a few of the rest. None unless it is long, dated NMEA or UBX in time order."""
    if (
        not path.is_file()
        or path.suffix.lower() == _TLOG_SUFFIX
        or (size := path.stat().st_size) < LONG_BYTES
    ):
        return None
    last_offset = size - _PROBE_BYTES
    offsets = [last_offset * step // _PROBES for step in range(1, _PROBES + 1)]
    probes = [(offset, next(_decode(path, offset, _PROBE_BYTES, _PROBE_BYTES), [])) for offset in offsets]
    probes = [(offset, poses) for offset, poses in probes if poses]
    if len(probes) < _PROBES // 4 or any(a[1][0].time_ns > b[1][0].time_ns for a, b in pairwise(probes)):
        return None
    first = next(_decode(path, 0))
    if first[0].time_ns > probes[0][1][0].time_ns:
        return None
    marks = [(poses[0].time_ns, offset) for offset, poses in probes]
    sample = list(chain(first, *(poses for _, poses in probes)))
    return RecordedTrack(GnssDecoder.kind, "utc", sample, partial(_decode_from, path, marks))


def _decode_from(path: Path, marks: list[tuple[int, int]], time_ns: int) -> Iterator[list[Pose]]:
    return _decode(
        path, max((offset for mark_ns, offset in marks if mark_ns < time_ns), default=0), warn=True
    )


def _decode(
    path: Path,
    offset: int,
    chunk_bytes: int = _CHUNK_BYTES,
    most_bytes: int | None = None,
    warn: bool = False,
) -> Iterator[list[Pose]]:
    """Dated fixes, a chunk at a time."""
    try:
        status = path.stat()
        decoder, poses = GnssDecoder(latest_date_ns(status.st_mtime_ns)), []
        end = status.st_size if most_bytes is None else offset + most_bytes
        for start in range(offset, end, chunk_bytes):
            with path.open("rb") as file:
                file.seek(start)
                poses += decoder.feed(file.read(chunk_bytes))
            if start + chunk_bytes >= end:
                poses += decoder.flush()
            if warn and decoder.damaged:
                log.warning("%s holds damaged messages, which are left out.", path)
                warn = False
            if poses and poses[-1].utc_ns is not None:
                yield date_early_fixes(poses)
                poses = []
    except OSError as error:
        raise RowscoutError(f"The track {path} cannot be read: {error.strerror}.") from error
