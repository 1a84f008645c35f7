"""Counting given pictures and boxes: by the tracker alone, or by the whole loop."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from edge.cameras import Camera, Frame
from edge.capture import Capture, RunConfig
from edge.images import Image
from edge.motion import Glance, Motion, MotionEstimator, Speed, feature_map
from edge.placing import Mount, stepped
from edge.survey import SurveySummary
from edge.tracking import CountedBunch, Tracker
from edge.vision import Detections
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track

LAT, LON, START_NS = 44.0, 7.0, 1_789_507_800 * 10**9
Picture = tuple[Image, Detections]


@dataclass
class Count:
    """Motion and tracking, as the loop joins them. The lists have an entry for each frame."""

    bunches: list[CountedBunch] = field(default_factory=list)
    motions: list[Motion] = field(default_factory=list)
    track_ids: list[list[int]] = field(default_factory=list)
    finished: list[list[CountedBunch]] = field(default_factory=list)
    _estimator: MotionEstimator = field(default_factory=MotionEstimator)
    _tracker: Tracker = field(default_factory=Tracker)

    def __len__(self) -> int:
        return len(self.bunches)

    @property
    def counted_ids(self) -> list[list[int | None]]:
        """`track_ids`, with None for a track that was not counted."""
        counted = {bunch.id for bunch in self.bunches}
        return [[track if track in counted else None for track in ids] for ids in self.track_ids]

    @property
    def speed(self) -> Speed | None:
        return self._estimator.speed

    def add(
        self, frame: Frame, found: Detections, speed_mps: float | None = None, px_per_m: float | None = None
    ) -> None:
        glance = Glance(
            frame.time_ns, complex(*found.frame_size), feature_map(frame.image, found), speed_mps, px_per_m
        )
        self._track(self._estimator.add((frame, found), glance))

    def close(self) -> "Count":
        self._track(self._estimator.flush())
        self.bunches += self._tracker.close()
        return self

    def _track(self, moved: list) -> None:
        for (frame, found), motion in moved:
            track_ids, finished = self._tracker.update(frame, found, motion)
            self.motions.append(motion)
            self.track_ids.append(track_ids)
            self.finished.append(finished)
            self.bunches += finished


def count(pictures: Iterable[Picture], fps: float = 10, **travel: float) -> Count:
    result = Count()
    for index, (image, found) in enumerate(pictures):
        result.add(Frame(image, index, round(index * 1e9 / fps)), found, **travel)
    return result.close()


def places_px(whole: Count, pictures: Sequence[Picture], track_ids: list[list]) -> dict[int, float]:
    """Where each track hangs along a level row: its x in the picture, less the picture's travel."""
    seen: dict[int, list[float]] = {}
    for motion, ids, (_, found) in zip(whole.motions, track_ids, pictures, strict=True):
        for track, x in zip(ids, found.boxes[:, ::2].mean(axis=1).tolist(), strict=True):
            seen.setdefault(track, []).append(x - motion.place.real)
    return {track: float(np.median(xs)) for track, xs in seen.items() if track is not None}


def piece_errors(
    pictures: Sequence[Picture], frames: int = 25, stride: int = 25
) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's count against its reverse's, and against the whole run's bunches on the same ground.

    A piece's ground ends a seventh of a view inside its first and last frames, as its count does.
    """
    whole, width = count(pictures), pictures[0][1].frame_size[0]
    places = np.array(list(places_px(whole, pictures, whole.counted_ids).values()))
    errors = []
    for first in range(0, len(pictures) - frames + 1, stride):
        piece = pictures[first : first + frames]
        travel = [-whole.motions[index].place.real for index in (first, first + frames - 1)]
        inside = ((places > min(travel) + width / 7) & (places < max(travel) + width * 6 / 7)).sum()
        forwards = len(count(piece))
        errors.append((forwards / len(count(piece[::-1])) - 1, forwards / inside - 1))
    return tuple(np.array(errors).T)


class Recording(Camera):
    """Both the camera and the detector."""

    bundle = SimpleNamespace(name="given", checksums={}, files={}, manifest=SimpleNamespace(terms="free"))

    def __init__(self, pictures: Sequence[Picture], fps: float, start_ns: int) -> None:
        super().__init__("given pictures", len(pictures))
        self._pictures, self._fps, self._start_ns = pictures, fps, start_ns

    def _frames(self) -> Iterable[Frame]:
        for index, (image, found) in enumerate(self._pictures):
            self._found = found
            yield Frame(image, index, self._start_ns + round(index * 1e9 / self._fps))

    def detect(self, image: Image) -> Detections:
        return self._found


def northwards(norths_m: Sequence[float], rate_hz: float = 10) -> Positions:
    """An RTK track through these places, from START_NS."""
    poses = []
    for index, (north_m, speed) in enumerate(zip(norths_m, np.gradient(norths_m) * rate_hz, strict=True)):
        time_ns, place = START_NS + round(index * 1e9 / rate_hz), stepped(LAT, LON, float(north_m), 0)
        motion = {"speed_mps": abs(float(speed)), "course_deg": 180.0 * float(speed < 0)}
        poses.append(Pose(time_ns, *place, utc_ns=time_ns, quality="rtk_fixed", **motion))
    return Positions("gnss", Track(poses))


def survey(
    out: Path,
    pictures: Sequence[Picture],
    fps: float = 10,
    positions: Positions | None = None,
    mount: Mount | None = None,
    late_s: float = 0,
    watch: object = None,
    **settings: object,
) -> SurveySummary:
    """`late_s` is added to the frames' times."""
    recording = Recording(pictures, fps, START_NS + round(late_s * 1e9))
    config = RunConfig(out=str(out), mount=mount or Mount(), **settings)
    (summary,) = Capture(config, recording, positions or Positions(), recording, watch=watch).surveys()
    return summary
