"""How well bunches are placed: against the simulator's truth, and between real photos."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import cv2
import msgspec
import numpy as np

from edge.cameras import Frame, open_sources
from edge.capture import Capture, RunConfig
from edge.placing import Heading, Mount, Placer, Viewpoint, step_between
from edge.survey import SurveySummary, reading
from edge.vision import Detections, box_iou, load_detector
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from ground_station.demo import SimulatedCamera, nmea_positions, true_config
from ground_station.simulator import Simulation, moved

# Not recorded with the flight: inferred from the photos, whose size is a quarter of a Pi Camera v2's.
MOUNT = {"pan_deg": 0.0, "tilt_deg": 90.0, "fruit_height_m": 0.0, "hfov_deg": 62.2}


class Flight:
    """Real photos with no surveyed truth. They overlap, so a spot seen in two must land in one place."""

    def __init__(self, folder: Path) -> None:
        with open_sources(str(folder), str(folder / "flight.tlog")) as (camera, self._positions):
            self._frames = list(camera)
        sift = cv2.SIFT.create(600, contrastThreshold=0.01)
        features = [sift.detectAndCompute(frame.image, None) for frame in self._frames]
        self._spots = [_shared_spots(*pair) for pair in pairwise(features)]

    def disagreements_m(self, **changes: float) -> list[float]:
        """The median for each pair of neighbouring photos with enough spots in common."""
        placer = Placer(Mount(**MOUNT | changes), self._positions.kind)
        poses = [self._positions.pose_at(frame.time_ns + placer.lag_ns) for frame in self._frames]
        size = self._frames[0].image.shape[1::-1]
        views = [Viewpoint(pose, Heading(pose.heading_deg, 0), size) for pose in poses]

        def apart_m(first, second, here, there) -> float:
            places = placer.place(first, (*here, *here)), placer.place(second, (*there, *there))
            return math.hypot(*step_between(*places[0][:2], *places[1][:2]))

        return [
            float(np.median([apart_m(*pair, *spot) for spot in spots]))
            for pair, spots in zip(pairwise(views), self._spots, strict=True)
            if len(spots) >= 12
        ]


def _shared_spots(first: tuple, second: tuple) -> list:
    nearest = cv2.BFMatcher().knnMatch(first[1], second[1], 2)
    matches = [best for best, other in nearest if best.distance < 0.7 * other.distance]
    return [(first[0][match.queryIdx].pt, second[0][match.trainIdx].pt) for match in matches]


class PerfectRig(SimulatedCamera):
    """A camera, and a detector that knows what the camera's last frame shows."""

    bundle = SimpleNamespace(name="truth", checksums={}, files={}, manifest=SimpleNamespace(terms=""))

    def _frames(self) -> Iterator[Frame]:
        for frame in super()._frames():
            self._index = frame.index
            yield frame

    def detect(self, image: np.ndarray) -> Detections:
        return self._simulation.truth(self._index)


@dataclass(frozen=True)
class Errors:
    """One value for each counted bunch whose best view shows a true one."""

    true_m: np.ndarray
    stated_m: np.ndarray
    length_share: np.ndarray


def survey(simulation: Simulation, out: Path, model: str | None = None, nmea: bool = False) -> SurveySummary:
    """Fixes are timed by their arrival, as from a live receiver, unless they are read as NMEA text."""
    config, rig = true_config(simulation, out), PerfectRig(simulation)
    if nmea:
        positions = nmea_positions(simulation)
    else:
        positions = Positions("gnss", Track(simulation.poses()))
        mount = msgspec.structs.replace(config.mount, gps_lag_s=simulation.scenario.receiver.lag_s)
        config = msgspec.structs.replace(config, mount=mount)
    detector = rig if model is None else load_detector(model)
    (summary,) = Capture(config, rig, positions, detector, simulated=True).surveys()
    return summary


def measure(simulation: Simulation, path: Path) -> Errors:
    """A bunch is matched in the picture, not on the ground, where the nearest one would flatter the error."""
    with reading(path) as database:
        rows = database.execute(
            "SELECT number, x0, y0, x1, y1, b.lat, b.lon, position_error_m, length_cm"
            " FROM bunches b JOIN frames f ON f.id = frame_id"
        ).fetchall()
    found = []
    for number, *box, lat, lon, stated_m, length_cm in rows:
        if (index := _true_bunch(simulation, number, box)) is None:
            continue
        truth = simulation.bunches[index]
        degrees_per_m = np.subtract(moved(truth.lat, truth.lon, 1, 1), (truth.lat, truth.lon))
        true_m = np.hypot(*(np.subtract((lat, lon), (truth.lat, truth.lon)) / degrees_per_m))
        found.append((true_m, stated_m, abs((length_cm or 0) / truth.length_cm - 1)))
    return Errors(*np.array(found).T)


def _true_bunch(simulation: Simulation, frame: int, box: list[float]) -> int | None:
    overlaps = box_iou(np.array([box]), simulation.truth(frame).boxes)[0]
    return simulation.visible_bunches(frame)[overlaps.argmax()] if overlaps.max(initial=0) >= 0.3 else None


def survey_by_length(simulation: Simulation, out: Path, model: str | None = None) -> SurveySummary:
    """With no GPS and no mount. The row is as long as the drive."""
    length_m = simulation.camera_along_m(len(simulation) - 1) - simulation.camera_along_m(0)
    config, rig = RunConfig(out=str(out), row="1", row_length_m=length_m), PerfectRig(simulation)
    detector = rig if model is None else load_detector(model)
    (summary,) = Capture(config, rig, Positions(), detector, simulated=True).surveys()
    return summary


def along_errors_m(simulation: Simulation, path: Path) -> np.ndarray:
    """For each counted bunch whose best view shows a true one. NaN if it has no place."""
    with reading(path) as database:
        rows = database.execute(
            "SELECT number, x0, y0, x1, y1, along_m FROM bunches JOIN frames f ON f.id = frame_id"
        ).fetchall()
    pairs = [
        (along_m, simulation.along_m(index) - simulation.camera_along_m(0))
        for number, *box, along_m in rows
        if (index := _true_bunch(simulation, number, box)) is not None
    ]
    return np.abs(np.subtract(*np.array(pairs, float).T))
