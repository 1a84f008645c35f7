"""A few seconds of one camera's frames, put through the loop's own steps and timed."""

import statistics
import time
from dataclasses import dataclass, field

from edge.cameras import Frame
from edge.capture import Examined, Sight, judge
from edge.compactness import Gauge, Measurement
from edge.motion import Glance, MotionEstimator, feature_map
from edge.tracking import Tracker
from edge.vision import Detector

_MEASURED_A_FRAME = 2


@dataclass
class CameraSample:
    detector: Detector | None
    gauge: Gauge | None
    first: Frame | None = None
    last: Frame | None = None
    view: Examined | None = None
    sights: list[Sight] = field(default_factory=list)
    # These are of the frames that show something.
    familiar: list[bool] = field(default_factory=list)
    bunches: list[int] = field(default_factory=list)
    frame_s: list[float] = field(default_factory=list)
    measured: list[Measurement] = field(default_factory=list)
    rating_s: list[float] = field(default_factory=list)
    forward: complex | None = None  # as in `Motion`
    _estimator: MotionEstimator[Examined] = field(default_factory=MotionEstimator)
    _tracker: Tracker = field(default_factory=Tracker)

    def add(self, frame: Frame) -> None:
        self.first, self.last = self.first or frame, frame
        began_s = time.perf_counter()
        self.sights.append(sight := judge(frame.image))
        if self.detector is None or self.gauge is None:
            return
        found = self.detector.detect(frame.image)
        self.view = Examined(frame, found, sight.blind)
        features = None if sight.blind else feature_map(frame.image, found)
        glance = Glance(frame.time_ns, complex(*found.frame_size), features)
        for each, motion in self._estimator.add(self.view, glance):
            self._tracker.update(each.frame, each.detections, motion)
            self.forward = motion.forward
        self.frame_s.append(time.perf_counter() - began_s)
        if sight.blind:
            return
        self.familiar.append(found.familiar is not False)
        self.bunches.append(len(found))
        for index in range(min(len(found), _MEASURED_A_FRAME)):
            began_s = time.perf_counter()
            self.measured.append(measured := self.gauge.measure(found.view(frame.image, index)))
            self.gauge.rating(measured)
            self.rating_s.append(time.perf_counter() - began_s)

    @property
    def size(self) -> tuple[int, int] | None:
        return None if self.last is None else (self.last.image.shape[1], self.last.image.shape[0])

    @property
    def rate_hz(self) -> float | None:
        """The camera's frame rate. It goes by frame numbers, so frames that were passed over count."""
        if self.first is None or self.last is None or self.last.time_ns <= self.first.time_ns:
            return None
        return 1e9 * (self.last.index - self.first.index) / (self.last.time_ns - self.first.time_ns)

    @property
    def sight(self) -> Sight:
        """A typical frame's exposure and sharpness, from after they have settled."""
        settled = self.sights[len(self.sights) // 2 :]
        verdict = statistics.mode(each.blind for each in settled)
        alike = sorted((each for each in settled if each.blind == verdict), key=lambda each: each.sharpness)
        return alike[len(alike) // 2]
