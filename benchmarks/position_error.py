"""How far simulated bunches are placed from the truth: python -m benchmarks.position_error [--model NAME].

Without --model the detector is perfect, so the error is that of tracking and placing alone.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from ground_station.simulator import ORDINARY, Scenario, Simulation
from testbed.placing import measure, survey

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
