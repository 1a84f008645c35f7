"""How a video's own time relates to the clock in its telemetry: its start, its rate and its pauses."""

import statistics
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from firmware_bridge.utc import SECOND_NS

Stamp = tuple[int, int]  # the time into the video, and the clock's reading then

_REAL_TIME = 0.1  # a rate this near to 1 is 1
_JUMP_NS = 2 * SECOND_NS  # a GoPro's first stamp can be 1.5 s stale
_LEAST_STAMPS = 3


@dataclass(frozen=True)
class VideoClock:
    start_ns: int | None = None  # of the first frame
    is_utc: bool = False
    rate: float = 1.0  # real seconds to a second of video: 30 in a time-lapse, 0.25 in slow motion
    pauses: tuple[tuple[int, int], ...] = ()  # from each time into the video, how much has been left out

    def elapsed_ns(self, video_ns: int) -> int:
        """The real time since the first frame."""
        passed = bisect_right(self.pauses, video_ns, key=lambda pause: pause[0])
        return round(video_ns * self.rate) + (self.pauses[passed - 1][1] if passed else 0)


def fit_clock(stamps: Sequence[Stamp], is_utc: bool) -> VideoClock:
    # A clock of whole seconds is truest when it has just ticked.
    ticks = [next(same) for _, same in groupby(stamps, key=lambda stamp: stamp[1])]
    if not ticks:
        return VideoClock()
    rate = _rate(ticks)
    stretches: list[list[Stamp]] = []
    for video_ns, clock_ns in ticks:
        offset_ns = clock_ns - round(video_ns * rate)
        if not stretches or abs(offset_ns - stretches[-1][-1][1]) > _JUMP_NS:
            stretches.append([])
        stretches[-1].append((video_ns, offset_ns))
    (_, start_ns), *later = (
        (stretch[0][0], statistics.median_low(offset_ns for _, offset_ns in stretch))
        for stretch in [each for each in stretches if len(each) >= _LEAST_STAMPS] or stretches
    )
    pauses = [(0, 0)]
    for video_ns, offset_ns in later:
        if video_ns > pauses[-1][0] and offset_ns - start_ns > pauses[-1][1] + _JUMP_NS:
            pauses.append((video_ns, offset_ns - start_ns))
    return VideoClock(start_ns, is_utc, rate, tuple(pauses[1:]))


def _rate(ticks: list[Stamp]) -> float:
    """The median over each second of video, which pauses and stale stamps do not move."""
    rates, (first_video_ns, first_clock_ns) = [], ticks[0]
    for video_ns, clock_ns in ticks:
        if video_ns - first_video_ns >= SECOND_NS:
            if clock_ns > first_clock_ns:
                rates.append((clock_ns - first_clock_ns) / (video_ns - first_video_ns))
            first_video_ns, first_clock_ns = video_ns, clock_ns
    rate = statistics.median_low(rates) if len(rates) >= _LEAST_STAMPS else 1.0
    return 1.0 if abs(rate - 1) < _REAL_TIME else rate
