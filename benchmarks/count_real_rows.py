"""Counts along real rows: against themselves at other rates and directions, and against model-labelled ones.

With Ultralytics installed (see peer_trackers.py), ByteTrack and BoT-SORT count the same boxes.
"""

import csv
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from benchmarks.peer_trackers import track_with_peers
from edge.images import list_photos
from testbed.counting import Count, Picture, count, piece_errors, places_px, survey
from testbed.rows import GRAPES, real_row

LABELS = Path(__file__).parent / "labels"
STEPS = {"night-row": (1, -1, 2), "day-row": (1, -1, 2, 4, 8, 12), "pergola-row": (1, 2, 3, 4)}
FPS = {"night-row": 10, "day-row": 15, "pergola-row": 10}


class Stretch(NamedTuple):
    """Its ends are upright lines, each given as a frame's number and an x in it."""

    row: str
    split: str
    ends: tuple[tuple[int, int], tuple[int, int]]


STRETCHES = (
    Stretch("night-row", "tune", ((304, 540), (346, 180))),
    Stretch("night-row", "tune-fast", ((500, 540), (530, 180))),
    Stretch("night-row", "test", ((426, 540), (488, 180))),
    Stretch("day-row", "tune", ((0, 700), (95, 880))),
    Stretch("day-row", "test", ((120, 700), (295, 815))),
)


def score(stretch: Stretch, pictures: list[Picture], whole: Count, track_ids: dict[str, list]) -> list[str]:
    """The labels, and for each tracker the bunches counted in the stretch and how many lie on a label."""
    first = int(list_photos(GRAPES / stretch.row)[0].stem) if stretch.row == "night-row" else 0
    rows = csv.DictReader((LABELS / f"{stretch.row.replace('-', '_')}.csv").read_text().splitlines())
    labels = [
        (int(r["frame"]) - first, int(r["x"]), int(r["y"])) for r in rows if r["split"] == stretch.split
    ]
    travel = [motion.place.real for motion in whole.motions]
    low, high = sorted(x - travel[frame - first] for frame, x in stretch.ends)
    cells = [str(len(labels))]
    for ids in track_ids.values():
        within = {track for track, x in places_px(whole, pictures, ids).items() if low <= x <= high}
        pairs = []
        for label in labels:
            for frame in range(max(label[0] - 1, 0), min(label[0] + 2, len(pictures))):
                x, y = label[1] + travel[frame] - travel[label[0]], label[2]
                for track, (x0, y0, x1, y1) in zip(
                    ids[frame], pictures[frame][1].boxes.tolist(), strict=True
                ):
                    off = max(abs(2 * x - x0 - x1) / (x1 - x0 + 30), abs(2 * y - y0 - y1) / (y1 - y0 + 30))
                    if track in within and off < 1:
                        pairs.append((abs(label[0] - frame), off, track, label))
        label_of: dict[int, tuple] = {}
        for *_, track, label in sorted(pairs):
            if track not in label_of and label not in label_of.values():
                label_of[track] = label
        cells.append(f"{len(within)} ({len(within) / len(labels) - 1:+.1%}), {len(label_of)} on a label")
    return cells


@click.command(help=__doc__)
@click.option("--model", help="A bundle's name or path.")
@click.option("--split", "splits", multiple=True, default=["tune", "tune-fast"], show_default=True)
def main(model: str | None, splits: tuple[str, ...]) -> None:
    for name, steps in STEPS.items():
        pictures = real_row(name, model)
        counts = {step: count(pictures[::step], FPS[name] / abs(step)) for step in steps}
        print(name, "by step:", ", ".join(f"{step}: {len(each)}" for step, each in counts.items()))
        with tempfile.TemporaryDirectory() as out:
            there, back = (survey(Path(out), pictures[::way], FPS[name]) for way in (1, -1))
        examined = there.frames - there.passed_frames
        print(
            f"  Surveyed, from {examined} of {there.frames} frames: {there.bunches}; reversed: {back.bunches}"
        )
        if name == "night-row":
            reverse, whole = np.abs(piece_errors(pictures, stride=1)).max(axis=1)
            print(
                f"  Every 25 frames, at worst: {reverse:.1%} from their reverse, {whole:.1%} from the whole"
            )
        track_ids = {"Rowscout": counts[1].counted_ids}
        if find_spec("ultralytics"):
            track_ids |= track_with_peers((image, found.boxes, found.scores) for image, found in pictures)
        for stretch in (each for each in STRETCHES if each.row == name and each.split in splits):
            cells = zip(("labels", *track_ids), score(stretch, pictures, counts[1], track_ids), strict=True)
            print(f"  {stretch.split}:", "; ".join(f"{who} {what}" for who, what in cells))


if __name__ == "__main__":
    main()
