"""How far simulated bunches are placed from the truth: python -m benchmarks.position_error [--model NAME].

Without --model the detector is perfect, so the error is that of tracking and placing alone.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np

from edge.cameras import Frame
from edge.capture import Capture
from edge.survey import SurveySummary, reading
from edge.vision import Detections, box_iou, load_detector
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from ground_station.demo import SimulatedCamera, nmea_positions, true_config
from ground_station.simulator import Scenario, Simulation
from ground_station.simulator.receiver import moved
from ground_station.simulator.scenario import ORDINARY

DRONE = {"speed_mps": 5.0, "fps": 30.0}
CASES = {
    "ATV, 5 km/h, RTK": Scenario(stop=True, reverse=True),
    "ATV, 3 km/h, RTK": Scenario(speed_mps=0.83, stop=True, reverse=True),
    "ATV, 10 km/h, RTK": Scenario(speed_mps=2.8, stop=True, reverse=True),
    "Drone, 5 m/s, side, RTK": Scenario(rig="drone-side", **DRONE),
    "Drone, 5 m/s, oblique, RTK": Scenario(rig="drone-oblique", **DRONE),
    "Drone, 5 m/s, down, RTK": Scenario(rig="drone-down", **DRONE),
    "ATV, 5 km/h, ordinary": Scenario(length_m=3, stop=True, reverse=True, receiver=ORDINARY),
    "Drone, 5 m/s, side, ordinary": Scenario(length_m=3, rig="drone-side", receiver=ORDINARY, **DRONE),
}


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
        config = msgspec.structs.replace(config, gps_lag_s=simulation.scenario.receiver.lag_s)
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
        overlaps = box_iou(np.array([box]), simulation.truth(number).boxes)[0]
        if overlaps.max(initial=0) < 0.3:
            continue
        truth = simulation.bunches[simulation.visible_bunches(number)[overlaps.argmax()]]
        degrees_per_m = np.subtract(moved(truth.lat, truth.lon, 1, 1), (truth.lat, truth.lon))
        true_m = np.hypot(*(np.subtract((lat, lon), (truth.lat, truth.lon)) / degrees_per_m))
        found.append((true_m, stated_m, abs((length_cm or 0) / truth.length_cm - 1)))
    return Errors(*np.array(found).T)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--only", default="", help="part of a case's name")
    arguments = parser.parse_args()
    print("| Case | Counted / true | Error, median | 95th percentile | Stated | Covered | Length error |")
    for name, scenario in CASES.items():
        if arguments.only not in name:
            continue
        runs, counted, true = [], 0, 0
        # Drift is nearly constant along a row, so a row is one sample of it: many short ones are needed.
        seeds = arguments.seeds * (10 if scenario.receiver == ORDINARY else 1)
        for seed in range(arguments.first_seed, arguments.first_seed + seeds):
            side = ("left", "right")[seed % 2]
            simulation = Simulation(replace(scenario, seed=seed, side=side, heading_deg=67.0 * seed % 360))
            with tempfile.TemporaryDirectory() as folder:
                summary = survey(simulation, Path(folder), arguments.model)
                runs.append(measure(simulation, summary.path))
            counted, true = counted + summary.bunches, true + len(simulation.bunches)
        true_m, stated_m, length = (
            np.concatenate(parts) for parts in zip(*(vars(r).values() for r in runs), strict=True)
        )
        print(
            f"| {name} | {counted} / {true} | {np.median(true_m):.3f} m | {np.percentile(true_m, 95):.3f} m "
            f"| {np.median(stated_m):.2f} m | {np.mean(true_m <= stated_m):.1%} | {np.median(length):.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
