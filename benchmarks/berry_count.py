"""Visible berries against the berry points of WGISD's masked test photos."""

import click
import numpy as np

from benchmarks.photo_sets import GRAPES
from edge.compactness import Gauge
from edge.images import resize_labels
from edge.vision import Detections, box_iou, label_boxes, load_detector
from ground_station.labels import read_folder

TEST = GRAPES / "wgisd" / "test"


@click.command()
@click.option("--model")
def main(model):
    detector = load_detector(model)
    gauge = Gauge(detector.bundle)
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


if __name__ == "__main__":
    main()
