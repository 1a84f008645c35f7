"""Checks a track before it is trusted: drops wild fixes, and clears fields that its positions contradict.

Each fix joins the run of fixes that predicts it best, within a gate. A receiver that jumps starts a new run,
and the runs with the most fixes decide which of the others a vehicle could have driven.
"""

import cmath
import math
import statistics
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from firmware_bridge.pose import DEGREE_M, NO_TIME, Pose
from firmware_bridge.track import SLOW_LOGGER_MAX_GAP_S
from firmware_bridge.utc import SECOND_NS
from firmware_bridge.wording import counted

MAX_SPEED_MPS = 70.0
_ACCELERATION_MPS2 = 3.0  # from rest. The gate of a fast vehicle also grows with its speed
_SLACK_M = 1.5
_SCATTERS, _SCATTER_STEP, _MOST_SCATTER_M = 5.0, 1.15, 6.0
_GAP_NS = round(SLOW_LOGGER_MAX_GAP_S * SECOND_NS)  # no run predicts across a longer one
_OPEN_RUNS, _RECENT_FIXES = 8, 250
# A run that follows a jump is believed once it has lasted as long as the jump takes at this speed.
_PROBATION_MPS, _LEAST_PROBATION_S = 5.0, 3.0

_STRETCH_M, _STRETCH_NS = 4.0, 20 * SECOND_NS  # over which speed and course are compared with the positions
_DRIFT_M = 8.0  # of a parked receiver, whose speed is rightly nothing
_SPEED_FACTOR = 1.6  # knots for metres a second are 1.9
_COURSE_RAD = math.radians(30)


def step_m(start: Pose, end: Pose) -> complex:
    """North and east. It is within 1%, which is enough to judge by."""
    east_deg = (end.lon - start.lon + 180) % 360 - 180
    return complex(end.lat - start.lat, east_deg * math.cos(start.lat * (math.pi / 180))) * DEGREE_M


class _Run:
    """Fixes that follow from one another."""

    __slots__ = ("baseline_s", "count", "first", "last", "members", "recent", "travel_m", "velocity")

    def __init__(self, pose: Pose) -> None:
        self.first = self.last = pose
        self.count = 1
        self.members: list = []  # whatever its owner keeps of each fix
        self.travel_m = 0j
        self.recent = deque([(pose.time_ns, 0j)])  # times and travel, back to a second ago
        self.velocity: complex | None = None
        self.baseline_s = 0.0

    def miss_m(self, pose: Pose, moved_m: complex, slack_m: float) -> float:
        """How far the fix is from where this run expects it. Infinite if it is out of reach."""
        elapsed_s = abs(pose.time_ns - self.last.time_ns) / 1e9  # a live clock may be set back
        if self.velocity is None:
            miss_m, gate_m = abs(moved_m), MAX_SPEED_MPS * abs(pose.time_ns - self.first.time_ns) / 1e9
        else:
            miss_m = abs(moved_m - self.velocity * elapsed_s)
            # A second's travel at least: some devices repeat a position until their next fix.
            gate_m = abs(self.velocity) * (elapsed_s if elapsed_s > 1 else 1)
            gate_m += _ACCELERATION_MPS2 * elapsed_s * (elapsed_s + self.baseline_s) / 2
        return miss_m if miss_m <= gate_m + slack_m + 4 * (self.last.error_m or 0) else math.inf

    def add(self, pose: Pose, moved_m: complex) -> None:
        self.last = pose
        self.count += 1
        self.travel_m += moved_m
        recent, time_ns = self.recent, pose.time_ns
        recent.append((time_ns, self.travel_m))
        while recent[1][0] <= time_ns - SECOND_NS or len(recent) > _RECENT_FIXES:
            recent.popleft()
        then_ns, then_m = recent[0]
        if time_ns > then_ns and (self.travel_m or time_ns - self.first.time_ns > SECOND_NS):
            self.baseline_s = (time_ns - then_ns) / 1e9
            self.velocity = (self.travel_m - then_m) / self.baseline_s

    def outlasts(self, jump_m: float) -> bool:
        lasted_s = (self.last.time_ns - self.first.time_ns) / 1e9
        return lasted_s >= max(_LEAST_PROBATION_S, jump_m / _PROBATION_MPS)


class _Runs:
    """Sorts fixes, which come in time order, into runs."""

    def __init__(self, scatter_m: float = 0.5) -> None:
        self._open: list[_Run] = []
        self._scatter_m = scatter_m  # a running median of the misses: a noisy receiver gets a wider gate

    def add(self, pose: Pose) -> _Run:
        best, best_moved_m, least_m = None, 0j, math.inf
        slack_m = _SLACK_M + _SCATTERS * self._scatter_m
        for run in self._open:
            if abs(pose.time_ns - run.last.time_ns) > _GAP_NS:
                self._open = [each for each in self._open if each is not run]
                continue
            moved_m = step_m(run.last, pose)
            if (miss_m := run.miss_m(pose, moved_m, slack_m)) < least_m:
                best, best_moved_m, least_m = run, moved_m, miss_m
        if least_m > self._scatter_m and self._open:
            self._scatter_m = min(self._scatter_m * _SCATTER_STEP, _MOST_SCATTER_M)
        elif self._scatter_m > 0.01:
            self._scatter_m /= _SCATTER_STEP
        if best is not None:
            best.add(pose, best_moved_m)
            return best
        if len(self._open) == _OPEN_RUNS:
            self._open.remove(min(self._open, key=lambda run: run.count))
        self._open.append(_Run(pose))
        return self._open[-1]


def _is_just_a_gap(earlier: Pose, later: Pose) -> bool:
    elapsed_ns = abs(later.time_ns - earlier.time_ns)
    return elapsed_ns > _GAP_NS and abs(step_m(earlier, later)) <= MAX_SPEED_MPS * elapsed_ns / 1e9


class _FieldCheck:
    """Compares the stated speed and course with the positions. Two stretches in a row make a verdict."""

    def __init__(self) -> None:
        self.wrong: dict[str, int] = {}  # each field, with the time from which it has been contradicted
        self._suspect: dict[str, int] = {}
        self._agreed_ns = {"speed_mps": NO_TIME, "course_deg": NO_TIME}
        self._first: Pose | None = None

    def _begin(self, pose: Pose) -> None:
        self._first = self._last = pose
        self._path_m, self._stated_m, self._direction = 0.0, 0.0, 0j

    def add(self, pose: Pose) -> None:
        if self._first is None or pose.after_loss or abs(pose.time_ns - self._last.time_ns) > _GAP_NS:
            return self._begin(pose)
        elapsed_s = (pose.time_ns - self._last.time_ns) / 1e9
        if elapsed_s < 0.5:
            return None
        self._path_m += abs(step_m(self._last, pose))
        for end in (self._last, pose):
            self._stated_m += math.nan if end.speed_mps is None else end.speed_mps * elapsed_s / 2
            if end.course_deg is not None:
                self._direction += cmath.rect(
                    elapsed_s * (end.speed_mps or 0.1), math.radians(end.course_deg)
                )
        self._last = pose
        chord, slack_m = step_m(self._first, pose), 1 + 3 * (pose.error_m or 0)
        least_m = _DRIFT_M if self._stated_m < _STRETCH_M / 2 else _STRETCH_M
        has_moved = abs(chord) >= least_m + slack_m - 1
        if not has_moved and pose.time_ns - self._first.time_ns < _STRETCH_NS:
            return None
        too_fast = self._stated_m > _SPEED_FACTOR * self._path_m + slack_m
        if too_fast or (has_moved and not math.isnan(self._stated_m)):
            self._note("speed_mps", too_fast or _SPEED_FACTOR * self._stated_m < abs(chord) - slack_m)
        if has_moved and self._direction:
            self._note("course_deg", abs(cmath.phase(self._direction / chord)) > _COURSE_RAD)
        return self._begin(pose)

    def _note(self, field: str, contradicted: bool) -> None:
        if not contradicted:
            self._agreed_ns[field] = self._last.time_ns
            self._suspect.pop(field, None)
            self.wrong.pop(field, None)
        elif field in self._suspect:
            self.wrong[field] = self._suspect[field]
        else:
            self._suspect[field] = self._agreed_ns[field]

    def close(self) -> None:
        """On a short track, one stretch may be all that there is to go by."""
        self.wrong |= {field: NO_TIME for field, since_ns in self._suspect.items() if since_ns == NO_TIME}


def screen(poses: Sequence[Pose]) -> list[Pose | None]:
    """A recorded track in its own order, with None for each wild fix. Points without times are not judged."""
    order = sorted((pose.time_ns, index) for index, pose in enumerate(poses) if pose.time_ns != NO_TIME)
    sorter, run_of = _Runs(_scatter_m([poses[index] for _, index in order[:30]])), {}
    for _, index in order:
        run_of[index] = sorter.add(poses[index])
    believed = _believed(list(dict.fromkeys(run_of.values())))
    screened: list[Pose | None] = list(poses)
    kept, last_run, lost = [], None, False
    for index, run in run_of.items():
        pose = poses[index]
        lost |= pose.after_loss
        if run not in believed:
            screened[index] = None
            continue
        if last_run and run is not last_run and not _is_just_a_gap(last_run.last, pose):
            lost = True  # nothing is interpolated across a jump
        if lost and not pose.after_loss:
            screened[index] = replace(pose, after_loss=True)
        kept.append(index)
        last_run, lost = run, False
    for place, field in _contradicted([poses[index] for index in kept]):
        if pose_there := screened[kept[place]]:
            screened[kept[place]] = _without(pose_there, field)
    return screened


def describe_wild_fixes(count: int) -> str:
    return f"{counted(count, 'fix', 'fixes')} dropped, which no vehicle could have reached"


def _scatter_m(poses: list[Pose]) -> float:
    steps_m = [step_m(earlier, later) for earlier, later in pairwise(poses)]
    changes_m = [abs(later - earlier) for earlier, later in pairwise(steps_m)]
    return min(max(statistics.median_low(changes_m or [0]), 0.1), _MOST_SCATTER_M)


def _believed(runs: list[_Run]) -> set[_Run]:
    """Largest first, each run that fits between those believed before it."""
    if len(runs) < 2:
        return set(runs)
    middle = Pose(
        0, *(statistics.median_low(getattr(run.first, axis) for run in runs) for axis in ("lat", "lon"))
    )
    believed: list[_Run] = []  # in time order
    for run in sorted(runs, key=lambda run: (-run.count, abs(step_m(middle, run.first)))):
        place = bisect_left(believed, run.first.time_ns, key=lambda other: other.first.time_ns)
        joints = [(other.last, run.first) for other in believed[max(place - 1, 0) : place]]
        joints += [(run.last, other.first) for other in believed[place : place + 1]]
        if all(
            earlier.time_ns < later.time_ns
            and (_is_just_a_gap(earlier, later) or run.outlasts(abs(step_m(earlier, later))))
            for earlier, later in joints
        ):
            believed.insert(place, run)
    return set(believed)


def _contradicted(poses: list[Pose]) -> Iterator[tuple[int, str]]:
    """The index and the field of each value that the positions contradict, back to where they last agreed."""
    check, done = _FieldCheck(), {"speed_mps": 0, "course_deg": 0}
    for place, pose in enumerate(poses):
        check.add(pose)
        if place == len(poses) - 1 and pose.time_ns - poses[0].time_ns < _STRETCH_NS:
            check.close()
        for field, since_ns in check.wrong.items():
            yield from (
                (each, field) for each in range(done[field], place + 1) if poses[each].time_ns > since_ns
            )
            done[field] = place + 1


def _without(pose: Pose, field: str) -> Pose:
    return replace(pose, speed_mps=None) if field == "speed_mps" else replace(pose, course_deg=None)


def _on_its_own_clock(pose: Pose) -> Pose:
    """Timed by the receiver, since its time on the computer's clock jumps when the link's delay does."""
    return pose if pose.utc_ns is None else replace(pose, time_ns=pose.utc_ns)


class LiveScreen:
    """The same check without hindsight. The first fix is believed, and those after a jump are held back."""

    def __init__(self) -> None:
        self.dropped = 0  # with those that are still held back
        self._runs, self._fields = _Runs(), _FieldCheck()
        self._believed: _Run | None = None
        self._lost = False

    def add(self, pose: Pose) -> list[Pose]:
        """The fixes that can now be trusted."""
        self._lost |= pose.after_loss
        judged = _on_its_own_clock(pose)
        run, believed = self._runs.add(judged), self._believed
        passed = [pose]
        if believed is not None and run is not believed and not _is_just_a_gap(believed.last, run.first):
            # Only a run of its own, with no believed fix in between, takes over.
            if run.first.time_ns < believed.last.time_ns:
                run.first, run.count, run.members = judged, 1, []
            run.members.append(pose)
            if run.count <= believed.count and not run.outlasts(abs(step_m(believed.last, run.first))):
                self.dropped += 1
                return []
            passed, run.members, self._lost = run.members, [], True
            self.dropped -= len(passed) - 1
        if self._lost:
            passed[0] = replace(passed[0], after_loss=True)
        self._believed, self._lost = run, False
        for place, each in enumerate(passed):
            self._fields.add(_on_its_own_clock(each))
            for field in self._fields.wrong:
                passed[place] = _without(passed[place], field)
        return passed
