"""The row's shift in each frame: the Viterbi path through the correlation peaks of several frames.

Scores are logarithms of likelihood ratios, against frames that have nothing in common.
"""

import math
from dataclasses import dataclass

from edge.motion.correlation import (
    CHANCE_HEIGHT,
    GRID_CELLS,
    LONGEST_SHIFT,
    FeatureMap,
    Peak,
    find_peaks,
    views,
)

MAX_LOOK_AHEAD = 8  # frames
_HEIGHT_GAIN = 7.0
_STEADY_GAIN = 1.7  # for a shift just like the ones before
_PREDICTED_GAIN = 1.5  # for one as long as the receiver and the mount predict; small, since they may be wrong
_START_COST = 4.0
_BRIDGE_COST = 2.5  # of a frame that should overlap wholly, and shows no peak where it should
_BEHIND_COST = 2.5
_BEAM = 7.0
_MAX_PATHS = 5
_MAX_BRIDGED = 3
# How a shift differs from the one before: as shares of it, along and across; and by shaking, in cells.
_ALONG, _ACROSS, _SHAKE_CELLS = 0.15, 0.02, 1.5
_KEY_VIEWS = 0.1  # shorter shifts blend the near row's peak with the background's
_BEHIND = 0.72  # a peak at less than this share of another's shift is the background's


@dataclass(slots=True)
class _Node:
    """One frame on one path."""

    score: float
    before: "_Node | None"
    shift: complex | None = None  # None where the path starts
    velocity: complex | None = None  # px/s
    from_key: complex | None = None  # the shift since the key frame, if the path links the two
    bridged: int = 0  # frames in a row whose shift was only expected


class ShiftPath:
    """Takes frames in order, and gives their shifts in order, each as soon as later frames settle it.

    A shift is None for a frame that cannot be linked to the one before. Frames are compared with a key frame,
    which outlasts a leaf at the lens and keeps small errors from adding up.
    """

    def __init__(self) -> None:
        self._paths: list[_Node] = []  # their ends, the likeliest first
        self._undecided = 0
        self._last: FeatureMap | None = None
        self._key: FeatureMap | None = None
        self._time_ns = 0

    def add(self, features: FeatureMap, time_ns: int, predicted_px: float | None) -> list[complex | None]:
        last, self._last = self._last, features
        elapsed_s, self._time_ns = max(time_ns - self._time_ns, 1) / 1e9, time_ns
        if last is None or self._key is None or self._is_left_behind(last, features, elapsed_s, predicted_px):
            decided = [*self.flush(), None]
            self._paths = [_Node(0.0, None)]
            self._set_key(features)
            return decided
        leader = self._paths[0]
        step = _Transition(features.frame, elapsed_s, predicted_px, leader)
        peaks = _scored(find_peaks(self._key, features))
        for path in self._paths:
            step.bridge(path)
            for from_key, score in peaks if path.from_key is not None else ():
                step.measure(path, from_key - (path.from_key or 0), score, from_key)
        if self._key is not last and step.likeliest()[0].score < leader.score + 1:
            for shift, score in _scored(find_peaks(last, features)):
                for path in self._paths:
                    if not path.bridged:  # a bridge must be borne out by the key, or it may span a cut
                        step.measure(path, shift, score, None)
        self._paths = step.likeliest()
        self._undecided += 1
        if self._is_key_spent(features.frame):
            self._set_key(features)
        return self._decide(self._undecided - MAX_LOOK_AHEAD)

    @property
    def velocity(self) -> complex | None:
        """In px/s, as the newest frame's likeliest peak gives it. None if it shows none."""
        best = self._paths[0] if self._paths else None
        return None if best is None or best.bridged else best.velocity

    def flush(self, keep: int = 0) -> list[complex | None]:
        """Decide all but the newest `keep` frames by what is known now."""
        return self._decide(self._undecided - keep)

    def _is_left_behind(
        self, last: FeatureMap, new: FeatureMap, elapsed_s: float, predicted_px: float | None
    ) -> bool:
        """After a gap that the picture's speed and the receiver both put past the view, a match is chance."""
        if last.frame != new.frame:
            return True
        if not (velocity := self._paths[0].velocity) or predicted_px is None:
            return False
        return min(abs(velocity) * elapsed_s, predicted_px) * views(velocity / abs(velocity), new.frame) > 1

    def _is_key_spent(self, frame: complex) -> bool:
        best = self._paths[0]
        if best.shift is None or best.bridged:
            linked = [path.from_key for path in self._paths if path.from_key is not None]
            return not linked or views(linked[0], frame) > LONGEST_SHIFT / 2
        return best.from_key is None or views(best.from_key, frame) > _KEY_VIEWS

    def _set_key(self, features: FeatureMap) -> None:
        self._key = features
        for path in self._paths:
            path.from_key = 0j

    def _decide(self, at_least: int) -> list[complex | None]:
        """The oldest frames on which all paths agree. Paths that differ within `at_least` are dropped."""
        if not self._undecided:
            return []
        histories = [_history(path, self._undecided) for path in self._paths]
        best, count = histories[0], max(at_least, 0)
        if count:
            histories = [each for each in histories if each[count - 1] is best[count - 1]]
            self._paths = [each[-1] for each in histories]
        while count < self._undecided and all(each[count] is best[count] for each in histories):
            count += 1
        self._undecided -= count
        if count:
            best[count - 1].before = None  # or the chain would grow for ever
        return [node.shift for node in best[:count]]


class _Transition:
    """The ways in which the paths can go on to a new frame, with the best way to each outcome."""

    def __init__(self, frame: complex, elapsed_s: float, predicted_px: float | None, leader: _Node) -> None:
        self._frame, self._elapsed_s, self._predicted_px = frame, elapsed_s, predicted_px
        self._shake_px = _SHAKE_CELLS * max(frame.real, frame.imag) / GRID_CELLS
        self._nodes: dict[object, _Node] = {"restart": _Node(leader.score, leader)}

    def measure(self, path: _Node, shift: complex, score: float, from_key: complex | None) -> None:
        velocity = shift / self._elapsed_s
        if path.velocity is None:
            score -= _START_COST
        else:
            score += self._steadiness(shift, path.velocity * self._elapsed_s)
            if score < -_BRIDGE_COST / 2:  # a faint peak is no evidence of a jolt
                return
            velocity += 0.4 * (path.velocity - velocity)
        if self._predicted_px is not None:
            miss = (abs(shift) - self._predicted_px) / (_ALONG * self._predicted_px + self._shake_px)
            score += _PREDICTED_GAIN * math.exp(-(miss**2) / 2)
        outcome = shift if from_key is None else from_key
        if outcome not in self._nodes or path.score + score > self._nodes[outcome].score:
            self._nodes[outcome] = _Node(path.score + score, path, shift, velocity, from_key)

    def bridge(self, path: _Node) -> None:
        """Go on at the same speed. The less the frames overlap, the less a missing peak speaks against it."""
        if path.velocity is None or path.bridged >= _MAX_BRIDGED:
            return
        shift = path.velocity * self._elapsed_s
        if (overlap := 1 - views(shift, self._frame) / LONGEST_SHIFT) > 0:
            from_key = None if path.from_key is None else path.from_key + shift
            score = path.score - _BRIDGE_COST * max(overlap, 0.2)
            self._nodes[id(path), "bridge"] = _Node(
                score, path, shift, path.velocity, from_key, path.bridged + 1
            )

    def likeliest(self) -> list[_Node]:
        nodes = sorted(self._nodes.values(), key=lambda node: -node.score)[:_MAX_PATHS]
        return [node for node in nodes if node.score > nodes[0].score - _BEAM]

    def _steadiness(self, shift: complex, expected: complex) -> float:
        """By a Student's t, whose heavy tail allows for a jolt."""
        length = max(abs(expected), abs(shift))
        miss = (shift - expected) * (abs(expected) / expected if expected else 1)
        along = miss.real / (_ALONG * length + self._shake_px)
        across = miss.imag / (_ACROSS * length + self._shake_px)
        return _STEADY_GAIN - 1.5 * math.log1p((along**2 + across**2) / 2)


def _scored(peaks: list[Peak]) -> list[tuple[complex, float]]:
    """The row behind, or dirt on the lens, makes a slower peak that may be the sharper. It gives way to the
    near row's, unless a third peak shows that both belong to a pattern that repeats."""
    scores = {shift: _HEIGHT_GAIN * math.log(max(height, 1) / CHANCE_HEIGHT) for shift, height in peaks}
    for near, near_height in peaks:
        if not near or near_height < 1.3 * CHANCE_HEIGHT:
            continue
        for far, far_height in peaks:
            ratio = far / near
            if -0.05 < ratio.real < _BEHIND and abs(ratio.imag) < 0.1 and near_height > 0.6 * far_height:
                periods = near - far, (near - far) / 2  # the peaks that are kept reach two periods away
                repeats = any(abs(far - other - by) < 0.1 * abs(by) for other in scores for by in periods)
                scores[far] = scores[far] if repeats else min(scores[far], scores[near] - _BEHIND_COST)
    return list(scores.items())


def _history(node: _Node, frames: int) -> list[_Node]:
    nodes = [node]
    while len(nodes) < frames and nodes[-1].before is not None:
        nodes.append(nodes[-1].before)
    return nodes[::-1]
