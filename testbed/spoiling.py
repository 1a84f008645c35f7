"""What a failed lamp, a covered lens and heavy blur make of a good frame, and the verdicts that fit each."""

import cv2
import numpy as np


def noisy(image, levels):
    noise = np.random.default_rng(0).standard_normal((*image.shape[:2], 1), np.float32)
    return np.clip(image + levels * noise, 0, 255).astype(np.uint8)


def glow(image):
    """Light through cloth or mud."""
    return cv2.resize(cv2.resize(image, (3, 4), interpolation=cv2.INTER_AREA), image.shape[1::-1])


def smeared(image, kernel):
    return noisy(cv2.filter2D(image, -1, kernel / kernel.sum()), 3)


FAULTS = {
    "failed lamp": (lambda image: noisy(image * 0.04, 3), {"dark"}),
    "failed lamp, gain raised": (lambda image: noisy(image * 0.01 + 40, 15), {"covered"}),
    "lens cap": (lambda image: noisy(image * 0.0 + 4, 2), {"dark"}),
    "cloth on the lens": (lambda image: noisy(glow(image) + 30.0, 4), {"covered", "blurred"}),
    "out of focus": (lambda image: noisy(cv2.GaussianBlur(image, (0, 0), 8), 3), {"blurred"}),
    "motion blur": (lambda image: smeared(image, np.ones((1, 41))), {"blurred"}),
    "slanting motion blur": (lambda image: smeared(image, np.eye(31)), {"blurred"}),
    "burnt out": (lambda image: noisy(image * 40.0, 3), {"burnt_out"}),
}
