"""Maps a device's own time to the clock of the computer that hears it."""

from firmware_bridge.utc import SECOND_NS

MAX_DRIFT = 200e-6  # between two cheap crystals
LATE_NS = SECOND_NS  # a delay this much above the smallest is a stall, or a clock that has jumped
STALL_NS = 3 * SECOND_NS  # late for this long: it was a jump


class SourceClock:
    """A minimum-delay filter. A message can come late but never early, so the least delay is the truest."""

    def __init__(self) -> None:
        self._offset_ns: int | None = None
        self._source_ns = 0
        self._arrived_ns = 0
        self._late_since_ns: int | None = None

    def observe(self, source_ns: int, arrived_ns: int) -> None:
        offset_ns = arrived_ns - source_ns
        if self._offset_ns is not None and source_ns > self._source_ns - LATE_NS:
            expected_ns = self._offset_ns + int(MAX_DRIFT * (arrived_ns - self._arrived_ns))
            if offset_ns - expected_ns < LATE_NS:
                self._late_since_ns = None
            elif self._late_since_ns is None:
                self._late_since_ns = arrived_ns
            if self._late_since_ns is None or arrived_ns - self._late_since_ns < STALL_NS:
                offset_ns = min(offset_ns, expected_ns)
        if offset_ns == arrived_ns - source_ns:
            self._late_since_ns = None
        self._offset_ns, self._source_ns, self._arrived_ns = offset_ns, source_ns, arrived_ns

    def local_ns(self, source_ns: int) -> int:
        return source_ns + (self._offset_ns or 0)
