"""A position source as the capture loop sees it, and its settings."""

import math
import statistics
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Annotated

import msgspec

from firmware_bridge.pose import Pose
from firmware_bridge.screening import screen
from firmware_bridge.track import Track

ReadFrom = Callable[[int], Iterator[list[Pose]]]  # batches of fixes, from some time before the given one
_MARGIN_NS = 30 * 10**9  # beyond the longest gap, on each side of the frames
_CONTEXT_FIXES = 600  # on each side of a fix of a long track, when it is screened
_BATCH_FIXES = 200


class LinkSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The config's [link] table."""

    baud: Annotated[int, msgspec.Meta(ge=300, le=4_000_000)] | None = None  # None finds it
    max_gap_s: Annotated[float, msgspec.Meta(gt=0, le=600)] | None = None  # None: see Track
    report_to_pilot: bool = True


class Positions:
    """A track that is known in full. `live.LivePositions` is one that grows."""

    live = False

    def __init__(self, kind: str = "none", track: Track | None = None, dropped: int = 0) -> None:
        self.kind = kind
        self.dropped = dropped  # wild fixes
        self._track = track or Track()
        self._untaken = self._track.poses.copy()
        self.max_gap_s = self._track.max_gap_s
        self.first_time_ns = self._untaken[0].time_ns if self._untaken else None
        self.armed: bool | None = None

    def pose_at(self, time_ns: int) -> Pose | None:
        return self._track.pose_at(time_ns)

    def just_ended(self, time_ns: int) -> bool:
        """A recorded track often stops a moment before its video does, which is no loss of the fix."""
        last = self._track.poses[-1:]
        return not self.live and any(0 < time_ns - pose.time_ns <= self.max_gap_s * 1e9 for pose in last)

    @property
    def problem(self) -> str | None:
        """What is wrong with a live link."""
        return None

    def latest(self) -> Pose | None:
        """A live source's newest fix, while it is fresh."""
        return None

    def settled(self, time_ns: int) -> bool:
        """Whether `pose_at(time_ns)` is final. A live fix comes after the frames that it places."""
        return True

    def wait_until_settled(self, time_ns: int) -> None:
        pass

    def take_new(self) -> list[Pose]:
        """The raw fixes that no earlier call has returned."""
        poses, self._untaken = self._untaken, []
        return poses

    def report(self, count: int, problem: str | None = None) -> None:
        """Tell the pilot, where there is one, the bunch count and what is wrong."""


class StreamedPositions(Positions):
    """A long track, of which only the stretch around the frames is read and held. Ask in time order."""

    def __init__(self, kind: str, max_gap_s: float, read_from: ReadFrom) -> None:
        super().__init__(kind, Track(max_gap_s=max_gap_s))
        self._read_from = read_from
        self._batches: Iterator[list[Pose]] | None = None
        self._read_to_ns = -math.inf
        self._margin_ns = _MARGIN_NS + round(max_gap_s * 1e9)

    def pose_at(self, time_ns: int) -> Pose | None:
        earliest_ns = time_ns - self._margin_ns
        self._batches = self._batches or self._screened(self._read_from(earliest_ns))
        while self._read_to_ns < time_ns + self._margin_ns:
            batch = next(self._batches, [])
            # The median, so that one fix with a wrong date does not pass for progress.
            self._read_to_ns = statistics.median_low(pose.time_ns for pose in batch) if batch else math.inf
            self._untaken += [pose for pose in batch if pose.time_ns >= earliest_ns]
            held = (pose for pose in self._track.poses + batch if pose.time_ns >= earliest_ns)
            self._track = Track(held, self.max_gap_s)
        return self._track.pose_at(time_ns)

    def _screened(self, batches: Iterator[list[Pose]]) -> Iterator[list[Pose]]:
        window: list[Pose] = []
        done = 0
        for batch in chain(batches, [None]):
            window += batch or []
            if batch is not None and len(window) < 4 * _CONTEXT_FIXES:
                continue
            screened = screen(window)[done : None if batch is None else -_CONTEXT_FIXES]
            window, done = window[-2 * _CONTEXT_FIXES :], _CONTEXT_FIXES
            for start in range(0, len(screened), _BATCH_FIXES):
                judged = screened[start : start + _BATCH_FIXES]
                kept = [pose for pose in judged if pose]
                self.dropped += len(judged) - len(kept)
                if kept:
                    yield kept
