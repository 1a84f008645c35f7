"""A detector on bunches from tiny to frame-filling, and on vines with no fruit.

python -m benchmarks.bunch_sizes [MODEL] [--split validation]
"""

import click
import cv2
import numpy as np

from edge.images import to_long_side
from edge.vision import box_iou, box_sizes, load_detector
from ground_station.evaluation import evaluate
from ground_station.labels import LabelledPhoto, thinned
from models.rebuild.grape_sets import grape_photos

FRAME_PX = 1920


def from_afar(photo, share):
    """The photo shrunk until its bunches are `share` of a frame, and repeated to fill that frame."""
    zoom = share * FRAME_PX / np.median(box_sizes(photo.boxes))
    small = to_long_side(photo.image, zoom * max(photo.image.shape))
    height, width = small.shape[:2]
    down, across = max(1, FRAME_PX * 9 // 16 // height), max(1, FRAME_PX // width)
    image = cv2.copyMakeBorder(
        np.tile(small, (down, across, 1)), 0, 0, 0, max(0, FRAME_PX - across * width), cv2.BORDER_CONSTANT
    )
    boxes = [
        photo.boxes * zoom + np.tile([x * width, y * height], 2) for x in range(across) for y in range(down)
    ]
    return LabelledPhoto(photo.name, image, np.vstack(boxes))


def from_near(photo, share):
    """A square cut around the bunch, whose longer side is `share` of it as far as the photo reaches."""
    (box,) = photo.boxes
    half = (box[2:] - box[:2]).max() / share / 2
    x0, y0, x1, y1 = np.maximum(np.tile((box[:2] + box[2:]) / 2, 2) + np.repeat([-half, half], 2), 0).astype(
        int
    )
    return LabelledPhoto(photo.name, photo.image[y0:y1, x0:x1], photo.boxes - np.array([x0, y0, x0, y0]))


@click.command()
@click.argument("model", required=False)
@click.option("--split", type=click.Choice(["validation", "test"]), default="test")
def main(model, split):
    detector = load_detector(model)
    vines = thinned(list(grape_photos("wgisd", split)), 12)
    for share in (0.02, 0.03, 0.05):
        scores = evaluate(detector, [from_afar(each, share) for each in vines])
        print(
            f"WGISD at {share:.0%} of a frame: F1 {scores.box_f1_iou50:.2f}, count {scores.count_error:+.0%}"
        )
    close_ups = list(grape_photos("close-ups", split))
    for title, photos in (
        ("as taken", close_ups),
        ("at 80% of the frame", [from_near(each, 0.8) for each in close_ups]),
    ):
        found = sum(
            box_iou(each.boxes, detector.detect(each.image).boxes).max(initial=0) >= 0.5 for each in photos
        )
        print(f"Close-ups {title}: {found} of {len(photos)} found")
    scores = evaluate(detector, grape_photos("no-fruit", split))
    print(f"No fruit: {scores.found_count} bunches in {scores.photos} photos")


if __name__ == "__main__":
    main()
