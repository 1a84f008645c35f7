"""How near their true places bunches lie on simulated rows with no GPS, at a changing speed."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from ground_station.simulator import CROWDED, Planting, Scenario, Simulation
from testbed.placing import along_errors_m, survey_by_length

CASES = {
    "Night, 85 m, a gap of 8 m": {"length_m": 85, "speed_mps": 2.0, "planting": Planting(gap_m=8)},
    "Night, 40 m, a stop and reversing, a gap of 5 m": {
        "length_m": 40,
        "speed_mps": 2.0,
        "stop": True,
        "reverse": True,
        "planting": Planting(gap_m=5),
    },
    "Night, 40 m, crowded, 5 frames/s": {"length_m": 40, "fps": 5, "planting": CROWDED},
    "Day, 40 m, from a drone, a gap of 10 m": {
        "length_m": 40,
        "speed_mps": 2.5,
        "rig": "drone-side",
        "side": "left",
        "planting": Planting(gap_m=10),
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=4000)
    parser.add_argument("--model", default="scout")
    args = parser.parse_args()
    for seed, (name, case) in enumerate(CASES.items(), args.seed):
        simulation = Simulation(Scenario(seed, swing=0.5, **case))
        with tempfile.TemporaryDirectory() as folder:
            summary = survey_by_length(simulation, Path(folder), args.model)
            shares = np.nan_to_num(along_errors_m(simulation, summary.path), nan=np.inf) / case["length_m"]
        print(
            f"{name}: {len(shares)} bunches, {(shares <= 0.02).mean():.1%} within 2% of the row;",
            f"median {np.median(shares):.2%}, worst {shares.max():.2%}",
            *summary.row_warnings,
            flush=True,
        )


if __name__ == "__main__":
    main()
