"""Visible berries against the points of WGISD's masked test photos, and the counts of `close-ups`."""

import csv

import click
import numpy as np

from benchmarks.photo_sets import GRAPES
from edge.compactness import Gauge
from edge.images import resize_labels
from edge.vision import Detections, box_iou, label_boxes, load_detector
from ground_station.labels import read_folder
from models.rebuild.grape_sets import grape_photos

TEST = GRAPES / "wgisd" / "test"


def show_close_ups(split, detector, gauge):
    """The berry network learnt from neither half. A bunch with no count is 100% out."""
    table = csv.DictReader((GRAPES / "close-ups" / "bunches.csv").read_text().splitlines())
    truths = {row["image"]: int(row["visible_berries"]) for row in table}
    errors = {"labelled boxes": [], "detector's masks": []}
    for photo in grape_photos("close-ups", split, GRAPES):
        finds = (
            Detections.from_boxes(photo.boxes, [1], photo.image.shape[1::-1]),
            detector.detect(photo.image),
        )
        for rows, found in zip(errors.values(), finds, strict=True):
            if (overlaps := box_iou(photo.boxes, found.boxes)).max(initial=0) >= 0.5:
                berries = gauge.measure(found.view(photo.image, overlaps.argmax())).reported().berries
                rows.append((berries or 0) / truths[photo.name] - 1)
    for name, rows in errors.items():
        if rows:
            median, mean = np.median(np.abs(rows)), np.mean(rows)
            print(f"Close-ups, {name}, {len(rows)}: median error {median:.1%}, mean {mean:+.1%}")


def show_wgisd(detector, gauge):
    counts = {"labelled masks": [], "detector's masks": []}
    for entry in (each for each in read_folder(TEST) if each.mask_path):
        photo = entry.load()
        size = photo.image.shape[1::-1]
        xs, ys = np.minimum(
            np.loadtxt(TEST / "berries" / f"{entry.path.stem}.txt", ndmin=2), np.subtract(size, 1)
        ).T
        values, boxes = label_boxes(photo.mask)
        numbers = np.searchsorted(np.append(0, values), photo.mask).astype(np.uint16)
        truths = np.bincount(numbers[ys.astype(int), xs.astype(int)], minlength=len(values) + 1)[1:]
        coarse = resize_labels(numbers, (size[0] // 4, size[1] // 4))
        finds = Detections(boxes, np.ones(len(boxes), np.float32), coarse, size), detector.detect(photo.image)
        for rows, found in zip(counts.values(), finds, strict=True):
            for truth, overlaps in zip(truths, box_iou(boxes, found.boxes), strict=True):
                if truth and len(found) and overlaps.max() >= 0.5:
                    reported = gauge.measure(found.view(photo.image, overlaps.argmax())).reported()
                    rows.append(
                        (
                            truth,
                            np.nan if reported.berries is None else reported.berries,
                            not reported.not_rated,
                        )
                    )
    for name, rows in counts.items():
        truth, counted, rated = np.array(rows).T
        groups = {"counted": ~np.isnan(counted), "rated": rated > 0}
        # Some bunches have a point on only a berry or two, where any count is hundreds of percent off.
        groups["counted with under 10 points"] = groups["counted"] & (truth < 10)
        groups["counted with 10 points or more"] = groups["counted"] & (truth >= 10)
        groups["rated with 15 points or more"] = (rated > 0) & (truth >= 15)
        for which, chosen in groups.items():
            errors = (counted - truth)[chosen]
            median = np.median(np.abs(errors) / truth[chosen])
            print(
                f"{name}, {chosen.sum()} {which} of {len(rows)}: mean error "
                f"{np.mean(np.abs(errors) / truth[chosen]):.1%}, "
                f"median {median:.1%}, "
                f"{np.abs(errors).mean():.1f} of {truth[chosen].mean():.1f} berries, total "
                f"{errors.sum() / truth[chosen].sum():+.1%}"
            )


@click.command()
@click.option("--model")
@click.option(
    "--split", type=click.Choice(["test", "train"]), default="test", help="WGISD has points only in test."
)
def main(model, split):
    detector = load_detector(model)
    gauge = Gauge(detector.bundle)
    show_close_ups(split, detector, gauge)
    if split == "test":
        show_wgisd(detector, gauge)


if __name__ == "__main__":
    main()
