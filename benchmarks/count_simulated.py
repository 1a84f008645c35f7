"""Count error on simulated rows, each driven with a stop and a reversal."""

import click
import numpy as np

from edge.capture.stride import LAG_FRAMES, Stride
from edge.tracking import CountedBunch
from edge.vision import Detector, box_iou, load_detector
from ground_station.simulator import CROWDED, ORDINARY, THINNED, Scenario, Simulation
from testbed.counting import Count

SPEEDS_KMH = (3, 5, 10)
RATES_FPS = (5, 10, 30)


def count_at_each_rate(sim: Simulation, detector: Detector | None) -> list[list[CountedBunch]]:
    """The slower cameras take every third and sixth frame of the fastest. Speed is from the last fix.

    The last count is of the fastest camera's frames as a survey chooses them.
    """
    chosen, stride = Count(), Stride(LAG_FRAMES)
    counts = {fps: Count() for fps in RATES_FPS}
    fixes = sim.poses()
    arrivals_ns = [fix.time_ns for fix in fixes]
    for frame in sim.frames():
        detections = detector.detect(frame.image) if detector else sim.truth(frame.index)
        speed_mps = fixes[np.searchsorted(arrivals_ns, frame.time_ns) - 1].speed_mps
        for fps, count in counts.items():
            if frame.index % (max(RATES_FPS) // fps) == 0:
                count.add(frame, detections, speed_mps)
        if stride.wants(frame):
            chosen.add(frame, detections, speed_mps)
            stride.note(frame.index, chosen.speed)
    return [count.close().bunches for count in (*counts.values(), chosen)]


def true_bunches_found(sim: Simulation, counted: list[CountedBunch]) -> int:
    found: set[int] = set()
    for bunch in counted:
        overlaps = box_iou(np.array([bunch.best.box]), sim.truth(bunch.best.frame_index).boxes)[0]
        shown = zip(overlaps, sim.visible_bunches(bunch.best.frame_index), strict=True)
        overlap, index = max((pair for pair in shown if pair[1] not in found), default=(0, -1))
        if overlap > 0.2:
            found.add(index)
    return len(found)


@click.command(help=__doc__)
@click.option("--model", help="A bundle's name or path, or 'truth' for a perfect detector.")
@click.option("--rig", "rigs", multiple=True, default=["atv"], show_default=True)
@click.option("--seed", default=2000, show_default=True, help="Of the first row; each speed has its own row.")
@click.option("--length", "length_m", default=30.0, show_default=True, help="Of each row, in metres.")
@click.option("--crowded", is_flag=True, help="Twice the fruit, overlapping, behind more leaves.")
def main(model: str | None, rigs: tuple[str, ...], seed: int, length_m: float, crowded: bool) -> None:
    detector = None if model == "truth" else load_detector(model)
    print(f"| Rig | km/h | Bunches | {' | '.join(f'{fps} frames/s' for fps in RATES_FPS)} | By ground |")
    print("|---" * (4 + len(RATES_FPS)) + "|")
    for rig in rigs:
        for row, speed_kmh in enumerate(SPEEDS_KMH):
            scenario = Scenario(
                seed=seed + row,
                rig=rig,
                length_m=length_m,
                speed_mps=speed_kmh / 3.6,
                fps=max(RATES_FPS),
                stop=True,
                reverse=True,
                receiver=ORDINARY,
                side="left" if row % 2 else "right",
                planting=CROWDED if crowded else THINNED,
            )
            sim = Simulation(scenario)
            true, cells = len(sim.bunches), []
            for counted in count_at_each_rate(sim, detector):
                found = true_bunches_found(sim, counted)
                cells.append(f"{len(counted) / true - 1:+.1%} ({true - found}, {len(counted) - found})")
            print(f"| {rig} | {speed_kmh} | {true} | {' | '.join(cells)} |", flush=True)
    print("In brackets: bunches missed, and records that are false or repeated.")


if __name__ == "__main__":
    main()
