"""Maps against a planted truth: python -m benchmarks.map_accuracy [zones yield passes drift rendered].

Each block's size, spacing, bearing, place, curve and pattern are drawn from its seed. Seeds below 1000 were
used in tuning. All but `rendered` write their surveys from the truth, with nothing drawn or detected.
"""

import argparse
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import map_truth
from ground_station.demo import survey_simulation
from ground_station.maps import MapOptions, make_maps
from ground_station.simulator import (
    ORDINARY,
    Block,
    BlockSimulation,
    Leg,
    Outing,
    both_sides,
    one_side,
    write_survey,
)

QUICK = Outing(fps=2, thumbnails=0)


def blocks(seeds: range, **fixed: object) -> Iterator[Block]:
    """Of 1 to 3 ha, with bunches scattered at random."""
    for seed in seeds:
        rng = np.random.default_rng([seed, 99])
        rows, length_m, spacing_m = int(rng.integers(40, 61)), rng.uniform(100, 160), rng.uniform(2.2, 3.0)
        block = Block(
            seed,
            rows=rows,
            length_m=length_m,
            row_spacing_m=spacing_m,
            pattern="patches",
            bunches_per_m=tuple(rng.uniform(4, 8) * np.array([0.5, 1, 1.5])),
            regularity=1,
            gaps=((int(rng.integers(rows)), 40.0, 48.0),),
            tight_patches=((rng.uniform(20, 80), rng.uniform(20, 60), rng.uniform(8, 15)),),
            radius_m=rng.choice([np.inf, np.inf, rng.uniform(150, 400)]),
            heading_deg=rng.uniform(0, 360),
            lat=rng.uniform(-45, 52),
            lon=rng.uniform(-180, 180),
        )
        yield replace(block, **fixed)


def spread(values: list[float]) -> str:
    return f"median {np.median(values):.1%}, worst {min(values):.1%}"


def zones(seeds: range, folder: Path) -> None:
    cases = {
        "bands": ({"pattern": "bands"}, QUICK),
        "patches of 60 m": ({}, QUICK),
        "patches of 60 m, 70% of bunches seen": ({}, replace(QUICK, visible=0.7)),
        "patches of 30 m": ({"patch_m": 30}, QUICK),
        "patches of 60 m, straight down": ({}, replace(QUICK, swath_m=8, speed_mps=4)),
        "patches of 60 m, 2.5 m of drift": ({}, replace(QUICK, receiver=ORDINARY)),
    }
    for name, (fixed, outing) in cases.items():
        agreement, overlap, spots = [], [], 0
        for block in blocks(seeds, **fixed):
            maps = make_maps(write_survey(folder, block, outing))
            agreement.append(map_truth.zone_agreement(maps, block))
            overlap.append(map_truth.hot_spot_overlap(maps, block))
            spots += len(maps.hot_spots)
        reached = sum(share >= 0.9 for share in agreement)
        print(f"{name}: zones {spread(agreement)}, {reached} of {len(seeds)} at 90%;", end=" ")
        print(f"{spots} hot spots, overlap {spread(overlap)}")
    plain = [
        make_maps(write_survey(folder, block, QUICK))
        for block in blocks(seeds, pattern="uniform", tight_patches=(), gaps=())
    ]
    found = np.sum([(len(each.zones), len(each.hot_spots), len(each.gaps.row)) for each in plain], axis=0)
    print("{} uniform blocks: {} zones, {} hot spots, {} gaps".format(len(seeds), *found))


def yields(seeds: range, folder: Path) -> None:
    for visible, legs, sites in (
        (0.9, one_side, 12),
        (0.7, one_side, 12),
        (0.7, both_sides, 12),
        (0.5, one_side, 12),
        (0.5, one_side, 30),
    ):
        errors, margins, covered = [], [], 0
        for block in blocks(seeds, rows=20):
            survey = write_survey(
                folder, block, replace(QUICK, visible=visible, legs=legs(range(block.rows)))
            )
            counts = map_truth.fill_in_sites(
                make_maps(survey, MapOptions(sites=sites)), block, folder / "counts.csv"
            )
            tonnes, low, high = make_maps(survey, MapOptions(counts=counts)).blocks[0].harvest.tonnes
            truth = block.fruit.weight_kg.sum() / 1000
            errors.append(tonnes / truth - 1)
            margins.append((high - low) / 2 / tonnes)
            covered += low <= truth <= high
        sizes = np.abs(errors)
        print(
            f"{visible:.0%} seen, {legs.__name__}, {sites} sites: median error {np.median(sizes):.1%}, "
            f"worst {sizes.max():.1%}, bias {np.mean(errors):+.1%}, "
            f"{(sizes <= 0.05).sum()} of {len(seeds)} within 5%; "
            f"interval ±{np.median(margins):.1%} holds {covered}"
        )


def passes(seeds: range, folder: Path) -> None:
    worst: dict[str, list[float]] = {}
    for block in blocks(seeds, rows=10):
        rows = range(block.rows)
        cases = {
            "both sides": [replace(QUICK, legs=both_sides(rows))],
            "twice, in two surveys": [QUICK, replace(QUICK, seed=1001, day=1)],
            "two cameras": [replace(QUICK, two_cameras=True)],
            "straight down, three rows wide": [replace(QUICK, swath_m=8, speed_mps=4)],
        }
        for name, outings in cases.items():
            maps = make_maps([write_survey(folder, block, outing) for outing in outings])
            assert len(maps.rows.name) == block.rows
            worst.setdefault(name, []).append(np.abs(map_truth.row_count_errors(maps, block)).max())
    for name, errors in worst.items():
        print(f"{name}: worst row of {10 * len(seeds)} is {max(errors):.2%} off")


def drift(seeds: range, folder: Path) -> None:
    slow, fast = (replace(ORDINARY, drift_periods_s=periods_s) for periods_s in ((900, 20_000), (60, 400)))
    cases = {
        "one side": (one_side, 1, ORDINARY),
        "both sides": (both_sides, 1, ORDINARY),
        "every second row": (one_side, 2, ORDINARY),
        "both sides, slow drift": (both_sides, 1, slow),
        "both sides, fast drift": (both_sides, 1, fast),
        "one side, rough drift": (one_side, 1, replace(ORDINARY, drift_memory_s=300)),
        "one side, very rough drift": (one_side, 1, replace(ORDINARY, drift_memory_s=30)),
    }
    for name, (legs, step, receiver) in cases.items():
        outcomes: dict[str, Counter[str]] = {"given": Counter(), "found": Counter()}
        for block in blocks(seeds, rows=16):
            outing = replace(QUICK, legs=legs(range(0, block.rows, step)), receiver=receiver)
            survey = write_survey(folder, block, outing)
            for kind, files in (("given", (block.write_rows(folder / "rows.geojson"),)), ("found", ())):
                maps = make_maps(survey, MapOptions(blocks=files))
                outcomes[kind] += map_truth.pass_outcomes(maps, block, outing, step)
        for kind, counts in outcomes.items():
            print(
                f"{name}, rows {kind}:",
                ", ".join(f"{counts[key]} {key}" for key in ("right", "uncertain", "wrong", "lost")),
            )


def rendered(seeds: range, folder: Path) -> None:
    """Through the capture loop and the default model: every row, then two other sides and one repeat."""
    block = Block(
        seeds[0], rows=10, length_m=48, gaps=((7, 3.0, 9.0),), heading_deg=125, lat=-34.5, lon=138.9
    )
    legs = (*one_side(range(block.rows)), Leg(9, True), Leg(8, False), Leg(6, True))
    (summary,) = survey_simulation(BlockSimulation(block, legs), folder, None, threading.Event(), None)
    counts = map_truth.fill_in_sites(make_maps(summary.path), block, folder / "counts.csv")
    maps = make_maps(summary.path, MapOptions(counts=counts))
    errors, again = map_truth.row_count_errors(maps, block), maps.rows.passes > 1
    tonnes, low, high = maps.blocks[0].harvest.tonnes
    print(f"{len(block.fruit.row)} planted, {summary.bunches} logged, {maps.blocks[0].bunches:.0f} mapped")
    print(
        f"{len(errors)} rows, worst {np.abs(errors).max():.1%} off; "
        f"{again.sum()} passed twice, worst {np.abs(errors[again]).max():.1%}"
    )
    print(
        f"zones {map_truth.zone_agreement(maps, block):.1%}; "
        f"hot spot overlap {map_truth.hot_spot_overlap(maps, block):.1%}"
    )
    print(f"gaps of {(maps.gaps.to_m - maps.gaps.from_m).round(1)} m")
    print(f"{tonnes:.4f} t ({low:.4f} to {high:.4f}), truth {block.fruit.weight_kg.sum() / 1000:.4f} t")


def main() -> None:
    parts = {
        "zones": (zones, 10),
        "yield": (yields, 50),
        "passes": (passes, 10),
        "drift": (drift, 25),
        "rendered": (rendered, 1),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=3000, help="The first")
    parser.add_argument("--blocks", type=int, help="In each case")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        measure, count = parts[name]
        with tempfile.TemporaryDirectory() as folder:
            measure(range(arguments.seed, arguments.seed + (arguments.blocks or count)), Path(folder))


if __name__ == "__main__":
    main()
