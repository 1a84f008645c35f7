"""Closure against the truth, on clusters from the row simulator, which the berry network never saw."""

import click
import numpy as np

from edge.compactness import BOARD_NET_FILE, BoardFinder, Gauge
from edge.vision import load_detector
from ground_station.simulator import draw_cluster
from testbed.clusters import BACKGROUNDS, photograph

LOOSENESS = (0, 0.25, 0.5, 0.75, 1)


@click.command()
@click.option("--model")
@click.option("--seed", default=1000, help="Seeds below 1000 are for tuning.")
@click.option("--clusters", default=12, help="For each way and looseness.")
def main(model, seed, clusters):
    detector = load_detector(model)
    gauge = Gauge(detector.bundle)
    board = BoardFinder(gauge.bundle.file(BOARD_NET_FILE))
    print("mean error (worst) at a looseness of", *LOOSENESS)
    for way, finder in {"true outline": None, "detector": detector, "--single": board}.items():
        rng, cells, errors = np.random.default_rng(seed), [], []
        for looseness in LOOSENESS:
            errors.append([])
            for index in range(clusters):
                single = finder is board
                berry_px = rng.uniform(14, 36) if single else rng.uniform(10, 18)
                cluster = draw_cluster(rng, looseness, berry_px, "green" if index % 2 else "dark")
                background = "board" if single else list(BACKGROUNDS)[index % 3]
                image, found = photograph(rng, cluster, background, (480, 640) if single else (960, 544))
                found = finder.detect(image) if finder else found
                if len(found) and (traits := gauge.measure(found.view(image, 0), on_board=single).traits):
                    errors[-1].append(traits.closure - cluster.closure)
            cells.append(
                f"{np.mean(errors[-1]):+.3f} ({np.abs(errors[-1]).max():.3f})" if errors[-1] else "none"
            )
        sizes = np.abs(np.concatenate(errors))
        print(
            f"{way:13}",
            *cells,
            f"| {len(sizes)} of {clusters * len(LOOSENESS)} found, {sizes.mean():.3f} off, "
            f"{np.mean(sizes <= 0.05):.0%} within 0.05",
        )


if __name__ == "__main__":
    main()
