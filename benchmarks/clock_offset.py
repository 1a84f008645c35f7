"""How closely a recording's clock offset is found on simulated blocks, each driven with one stop."""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import msgspec
import numpy as np

from edge.vision import load_detector
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from ground_station.demo import true_config
from ground_station.simulator import ORDINARY, RTK, Block, BlockSimulation
from testbed.counting import START_NS, survey


@click.command(help=__doc__)
@click.option("--blocks", default=3, show_default=True)
def main(blocks: int) -> None:
    detector = load_detector()
    print("| Block | Receiver | Offset, s | Found, s | Frames in doubt |\n" + "|---" * 5 + "|")
    for seed in range(2000, 2000 + blocks):
        rng, block = np.random.default_rng(seed), Block(seed=seed, rows=2, length_m=20)
        options = {"stops_s": [rng.uniform(11, 14)], "fps": 6.0}
        simulation = BlockSimulation(block, **options)
        pictures = [(frame.image, detector.detect(frame.image)) for frame in simulation.frames()]
        for name, receiver in (("RTK", RTK), ("1 Hz", ORDINARY)):
            # As in a recorded track, each fix carries the time at which it was true.
            fixes = BlockSimulation(block, receiver=receiver, **options).poses()
            moved_ns = START_NS - simulation.start_utc_ns
            track = Track(replace(fix, time_ns=fix.utc_ns + moved_ns) for fix in fixes)
            for offset_s in (-10, rng.uniform(-5, 5), 10):
                with tempfile.TemporaryDirectory() as folder:
                    mount = msgspec.structs.replace(
                        true_config(simulation, Path(folder)).mount, gps_lag_s=None
                    )
                    summary = survey(Path(folder), pictures, 6, Positions("gnss", track), mount, -offset_s)
                doubted = sum(summary.doubted_frames.values())
                print(
                    f"| {seed} | {name} | {offset_s:.2f} | {summary.clock_offsets_s[0]} | {doubted} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
