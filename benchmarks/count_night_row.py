"""The count along a real row at night, against a model-labelled count of three stretches of it."""

import csv
from pathlib import Path

import click
import cv2
import numpy as np

from edge.cameras import Frame
from edge.images import list_photos, read_photo
from edge.tracking import Tracker
from edge.vision import load_detector

PHOTOS = Path("../shared/data/grapes/night-row")
LABELS = Path(__file__).parent / "labels" / "night_row.csv"
FRAME_NS = 10**8  # the photos carry no times
LABELLED_X = (180, 540)  # a stretch runs from the right one in its first frame to the left one in its last
FRUIT_ROWS = slice(240, 800)

Boxes = dict[int, list[float]]  # of one frame, by track id


def follow_row(model: str | None) -> tuple[dict[int, Boxes], dict[int, float], set[int]]:
    """By frame number, the boxes and how far the picture has moved; and the ids that were counted."""
    detector, tracker = load_detector(model), Tracker()
    boxes, travel_px, counted = {}, {}, []
    total_px = shift_px = 0.0
    for path in list_photos(PHOTOS):
        number, image = int(path.stem), read_photo(path)
        detections = detector.detect(image)
        step = tracker.update(Frame(image, number, number * FRAME_NS), detections)
        shift_px = step.shift_px[0] if step.shift_px else shift_px
        travel_px[number] = total_px = total_px + shift_px
        boxes[number] = dict(zip(step.track_ids, detections.boxes.tolist(), strict=True))
        counted += step.counted
    return boxes, travel_px, {bunch.id for bunch in counted + tracker.close()}


def compare(
    labels: list[tuple[int, int, int]],
    boxes: dict[int, Boxes],
    travel_px: dict[int, float],
    counted: set[int],
) -> tuple[int, int]:
    """The bunches counted in the labels' stretch, and how many of them lie on a label of their own."""
    first, last = labels[0][0], labels[-1][0]
    places: dict[int, list[float]] = {track: [] for track in counted}
    pairs = []
    for number, frame_boxes in boxes.items():
        for track in counted & frame_boxes.keys():
            x0, y0, x1, y1 = frame_boxes[track]
            places[track].append((x0 + x1) / 2 - travel_px[number])
            for label in (label for label in labels if abs(label[0] - number) <= 1):
                x = label[1] + travel_px[number] - travel_px[label[0]]
                off = max(abs(2 * x - x0 - x1) / (x1 - x0 + 30), abs(2 * label[2] - y0 - y1) / (y1 - y0 + 30))
                if off < 1:
                    pairs.append((abs(label[0] - number), off, track, label))
    low, high = LABELLED_X[0] - travel_px[last], LABELLED_X[1] - travel_px[first]
    within = {track for track, along in places.items() if low <= np.median(along) <= high}
    label_of: dict[int, tuple[int, int, int]] = {}
    for *_, track, label in sorted(pairs):
        if track in within and track not in label_of and label not in label_of.values():
            label_of[track] = label
    return len(within), len(label_of)


def draw_strips(folder: Path, boxes: dict[int, Boxes], counted: set[int]) -> None:
    """Six frames a picture. Counted tracks are yellow, and those turned down are red."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = list_photos(PHOTOS)
    for start in range(0, len(paths) - 5, 6):
        panels = []
        for path in paths[start : start + 6]:
            image = cv2.convertScaleAbs(read_photo(path), alpha=1.3)
            for track, box in boxes[int(path.stem)].items():
                x0, y0, x1, y1 = map(round, box)
                colour = (0, 255, 255) if track in counted else (60, 60, 255)
                cv2.rectangle(image, (x0, y0), (x1, y1), colour, 1)
                cv2.putText(image, str(track), (x0 + 2, y0 + 20), cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 2)
            panels.append(cv2.putText(image[FRUIT_ROWS], path.stem, (5, 25), 0, 0.8, (255, 255, 255), 2))
        sheet = np.vstack([np.hstack(panels[:3]), np.hstack(panels[3:])])
        cv2.imwrite(str(folder / f"{paths[start].stem}.jpg"), sheet)


@click.command(help=__doc__)
@click.option("--model", help="A bundle's name or path.")
@click.option("--split", "splits", multiple=True, default=["tune", "tune-fast", "test"], show_default=True)
@click.option("--strips", type=click.Path(path_type=Path), help="A folder for pictures with track ids.")
def main(model: str | None, splits: tuple[str, ...], strips: Path | None) -> None:
    boxes, travel_px, counted = follow_row(model)
    rows = list(csv.DictReader(LABELS.read_text().splitlines()))
    print("| Stretch | Frames | Labels | Counted | Error | Counted on a label |\n" + "|---" * 6 + "|")
    for split in splits:
        labels = [(int(row["frame"]), int(row["x"]), int(row["y"])) for row in rows if row["split"] == split]
        count, matched = compare(labels, boxes, travel_px, counted)
        frames = f"{labels[0][0]} to {labels[-1][0]}"
        print(
            f"| {split} | {frames} | {len(labels)} | {count} | {count / len(labels) - 1:+.1%} | {matched} |"
        )
    if strips:
        draw_strips(strips, boxes, counted)


if __name__ == "__main__":
    main()
