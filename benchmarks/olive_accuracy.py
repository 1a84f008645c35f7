"""Olive counts and shares on real plates, with bloom, under leaves and under other light.

python -m benchmarks.olive_accuracy [plates|bloom|folds|leaves|light]...
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.olive_charts import DATA
from edge.images import read_photo
from edge.olives import COUNTER_FILE, Grader, find_chart, load_grader
from models.rebuild.olives.build import with_colours
from models.rebuild.olives.plates import (
    exposure_move,
    plate_errors,
    read_bloom_plates,
    read_plates,
    summarise_errors,
)
from models.rebuild.olives.simulator import CRATES, Tray, draw_tray
from testbed.charts import CASTS, relit, with_chart

MIXES = {"unripe": (0.3, 0.3, 0.1, 0.15, 0.15), "ripe": (0.1, 0.1, 0.05, 0.15, 0.6)}
FOLDS = 5
LINE = "{}: count {:+.1f}%, black share {:+.1f} points, index {:+.2f}; a stop moves it {:.2f}"


def score_plates(trials):
    """Each trial is a grader and a plate."""
    errors, moves = [plate_errors(*each) for each in trials], [exposure_move(*each) for each in trials]
    for (_, plate), each, move in zip(trials, errors, moves, strict=True):
        print(LINE.format(plate.path.name, *each, move))
    print(
        summarise_errors(errors), f"a stop moves the index by {np.mean(moves):.2f}, at most {max(moves):.2f}"
    )


def folds(grader):
    """The training plates, each with colours fitted to other fruit. The counter has seen them all."""
    plates, trials = read_plates(DATA / "olives")[0], []
    fold_of = np.arange(len(plates)) // 2 % FOLDS  # each pair shows the same fruit
    for fold in range(FOLDS):
        others = [plates[each] for each in np.flatnonzero(fold_of != fold)]
        fitted = Grader(with_colours(DATA, others, grader.bundle.file(COUNTER_FILE)))
        trials += [(fitted, plates[each]) for each in np.flatnonzero(fold_of == fold)]
    score_plates(trials)


def leaves(grader):
    print("Black share in % with 0, 10, 20 and 30% of leaves, and its largest move")
    for seed, (crate, mix) in enumerate(product(CRATES, MIXES), 100):
        tray = Tray(size=(1600, 1200), mix=MIXES[mix], crate=CRATES[crate], seed=seed)
        rows = []
        for share in 0, 0.1, 0.2, 0.3:
            photo = draw_tray(replace(tray, leaves=share))
            found = grader.grade(photo.image)
            by_count = found.counts[4] / len(found.jaen), photo.counts[4] / photo.counts.sum()
            rows.append((*by_count, found.black_share, photo.black_share, found.black_share_by_colour))
        names = "by count", "  truth", "by pixels", "  truth", "by colour alone"
        print(f"{crate} crate, {mix}")
        for name, shares in zip(names, 100 * np.transpose(rows), strict=True):
            print(
                f"  {name:16}",
                *(f"{each:5.1f}" for each in shares),
                f"  {np.abs(shares - shares[0]).max():.2f}",
            )


def light(grader):
    photos = {"real chart": read_photo(min(DATA.glob("olives/with-chart/images/*")))}
    for plate in read_plates(DATA / "olives")[0][::8]:
        wider = np.pad(read_photo(plate.path), ((0, 0), (0, 200), (0, 0)), constant_values=170)
        photos[f"{plate.path.name}, drawn chart"] = with_chart(wider, (745, 320), 34, 90)
    for name, image in photos.items():
        indices, refused = [], 0
        for stops, gains in product((0, -1, 1), CASTS.values()):
            seen = relit(image, gains, stops)
            chart = find_chart(seen)
            refused += chart.calibration() is None
            indices.append(
                [grader.grade(seen, each, chart.outline).jaen.mean() for each in (chart.calibration(), None)]
            )
        moves = np.abs(np.subtract(indices, indices[0]))
        print(f"{name}: index {indices[0][0]:.2f} moves by at most {moves[:, 0].max():.3f},", end=" ")
        print(f"uncalibrated {moves[:, 1].max():.3f}; {refused} charts refused")


def main():
    grader = load_grader()
    parts = {
        "plates": lambda: score_plates([(grader, each) for each in read_plates(DATA / "olives")[1]]),
        "bloom": lambda: score_plates([(grader, each) for each in read_bloom_plates(DATA / "olives")]),
        "folds": lambda: folds(grader),
        "leaves": lambda: leaves(grader),
        "light": lambda: light(grader),
    }
    for name in sys.argv[1:] or ("plates", "bloom", "leaves", "light"):
        parts[name]()


if __name__ == "__main__":
    main()
