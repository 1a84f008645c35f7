"""Our cascade against paper 1 done literally: scikit-learn on every pixel, at full size.

python -m benchmarks.literal_cascade
"""

import time

import click
import cv2
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.few_clicks import draw_points, paper_cascade, score
from benchmarks.photo_sets import masked_photos
from benchmarks.timing import side_by_side
from edge.bundles import TrainingSource
from edge.vision import Detector
from edge.vision.cascade import COLOUR_KERNEL, CONTRAST_KERNEL, OPENING_RADIUS, scaled
from ground_station.labels import Click, LabelledPhoto
from ground_station.training import TrainingOptions, TrainingSet, build_bundle

POINTS = 100


def literal_features(image):
    first, second = ((scaled(px, max(image.shape)),) * 2 for px in (CONTRAST_KERNEL, COLOUR_KERNEL))
    _, magenta, cyan = cv2.split(cv2.blur(255 - image.astype(np.float32), first))
    hsv = cv2.blur(cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_BGR2HSV), second)
    return np.dstack([cyan, (magenta - cyan) / np.maximum(cyan, 1)]), hsv


def literal_fit(photo, *points):
    return [
        make_pipeline(StandardScaler(), SVC(C=10, gamma=0.5)).fit(features[each], photo.mask[each] > 0)
        for features, each in zip(literal_features(photo.image), points, strict=True)
    ]


def literal_map(stages, image):
    contrast, hsv = literal_features(image)
    fruit = stages[0].predict(contrast.reshape(-1, 2)).reshape(image.shape[:2])
    fruit[fruit.copy()] = stages[1].predict(hsv[fruit])
    disc = cv2.getStructuringElement(
        cv2.MORPH_ELLIPSE, (2 * scaled(OPENING_RADIUS, max(image.shape)) + 1,) * 2
    )
    return cv2.morphologyEx(fruit.view(np.uint8), cv2.MORPH_OPEN, disc) > 0


def compare_speed(photos, rng):
    photo = photos[0]
    points = draw_points(photo.mask > 0, True, POINTS, rng)
    clicks = [Click(x, y, "grape" if photo.mask[y, x] else "other") for y, x in zip(*points, strict=True)]
    clicked = TrainingSet(
        [LabelledPhoto(photo.name, photo.image, clicks=clicks)], TrainingSource(photo.name, 1)
    )
    detector = Detector(build_bundle([clicked], TrainingOptions("cascade")))
    tiles = [each.image[:816, :1088] for each in photos[:9]]
    frame = np.vstack([np.hstack(tiles[row : row + 3]) for row in (0, 3, 6)])
    stages = literal_fit(photo, *paper_cascade(photo, POINTS, rng)[1][:2])
    start = time.process_time()
    literal_map(stages, frame)
    literal_s = time.process_time() - start
    first_s, usual_s = (side_by_side({"": lambda: detector.detect(frame)}, rounds)[""] for rounds in (1, 20))
    print(f"8 MP: literal {literal_s:.1f} s; ours {usual_s * 1e3:.1f} ms, {literal_s / usual_s:.0f}× faster")
    print(f"  the first frame, which fills the tables: {first_s * 1e3:.0f} ms")


def compare_accuracy(photos, rng):
    f1 = []
    for photo in photos:
        _, (*points, ours) = paper_cascade(photo, POINTS, rng)
        literal = literal_map(literal_fit(photo, *points), photo.image)
        f1.append([score(found, photo.mask > 0, *points).f1 for found in (literal, ours)])
    print(
        "Pixel F1 after the opening, from the same points: literal {:.3f}, ours {:.3f}".format(
            *np.mean(f1, 0)
        )
    )


@click.command()
@click.option("--split", default="test")
def main(split):
    cv2.setNumThreads(1)
    photos, rng = list(masked_photos(split)), np.random.default_rng(0)
    compare_speed(photos, rng)
    compare_accuracy(photos, rng)


if __name__ == "__main__":
    main()
