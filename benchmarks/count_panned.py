"""How steady the count is when a window pans across real photos that are joined side by side."""

from pathlib import Path

import click
import cv2
import numpy as np

from edge.cameras import Frame
from edge.images import Image, list_photos, read_photo, shrink
from edge.vision import Detector, load_detector
from ground_station.simulator import Drive
from testbed.counting import Count

GRAPES = Path("../shared/data/grapes")
VIEWS_PER_S = 1.0  # an ATV at 5 km/h, 1.2 m from the row
FAST_FPS, SLOW_FPS = 30, 10
LONG_SIDE_PX = 1280
SHAKE_PX = 6


def join_photos(folder: Path, most: int) -> tuple[Image, int, int]:
    """The strip, the width of one photo in it, and the number of labelled bunches."""
    paths = list_photos(folder / "images")
    paths = paths[:: -(-len(paths) // most)]
    photos = [read_photo(path) for path in paths]
    height = round(photos[0].shape[0] * LONG_SIDE_PX / max(photos[0].shape))
    photos = [shrink(photo, (round(photo.shape[1] * height / photo.shape[0]), height)) for photo in photos]
    labels = sum(len((folder / "labels" / f"{path.stem}.txt").read_text().split()) // 5 for path in paths)
    strip = cv2.copyMakeBorder(np.hstack(photos), SHAKE_PX, SHAKE_PX, 0, 0, cv2.BORDER_REFLECT)
    return strip, photos[0].shape[1], labels


def pan(strip: Image, width: int, detector: Detector, interrupted: bool) -> dict[int, int]:
    """The count at each frame rate."""
    last_x = strip.shape[1] - width
    drive = Drive(0, last_x / width, VIEWS_PER_S, stop=interrupted, reverse_m=2.0 * interrupted)
    counts = {fps: Count() for fps in (SLOW_FPS, FAST_FPS)}
    rng = np.random.default_rng(0)
    for index in range(int(drive.duration_s * FAST_FPS) + FAST_FPS // SLOW_FPS + 1):
        x = int(np.clip(drive.place_m(index / FAST_FPS) * width + rng.integers(-2, 3), 0, last_x))
        y = rng.integers(2 * SHAKE_PX + 1)
        image = strip[y : y + strip.shape[0] - 2 * SHAKE_PX, x : x + width].copy()
        frame, detections = Frame(image, index, index * 10**9 // FAST_FPS), detector.detect(image)
        for fps, count in counts.items():
            if index % (FAST_FPS // fps) == 0:
                count.add(frame, detections)
    return {fps: len(count.close()) for fps, count in counts.items()}


@click.command(help=__doc__)
@click.option("--model", help="A bundle's name or path.")
@click.option("--set", "sets", multiple=True, default=["night", "wgisd", "ai4agriculture"], show_default=True)
@click.option("--split", default="test", show_default=True, help="Tune on 'train' only.")
@click.option("--photos", default=25, show_default=True, help="At most this many from each set.")
def main(model: str | None, sets: tuple[str, ...], split: str, photos: int) -> None:
    detector = load_detector(model)
    print("| Photos | Labels | 10 frames/s | 30 frames/s | 10, stop and reversal | 30, the same | Spread |")
    print("|---" * 7 + "|")
    for name in sets:
        strip, width, labels = join_photos(GRAPES / name / split, photos)
        counts = [
            n for interrupted in (False, True) for n in pan(strip, width, detector, interrupted).values()
        ]
        spread = max(counts) / max(min(counts), 1) - 1
        print(f"| {name} | {labels} | {' | '.join(map(str, counts))} | {spread:.1%} |", flush=True)


if __name__ == "__main__":
    main()
