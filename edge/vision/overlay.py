"""Pictures of what a detector found."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from edge.images import Image, write_drawing
from edge.vision.detections import Detections

UNRELIABLE = "UNRELIABLE: unfamiliar scene"
COLOURS = np.array([(0, 215, 255), (255, 255, 0), (255, 0, 255), (0, 128, 255), (0, 255, 128)], np.uint8)
PALETTE = np.resize(np.roll(COLOURS, 1, axis=0), (256, 1, 3))  # by the low byte of a bunch's number


def draw_overlay(image: Image, found: Detections, captions: Sequence[str]) -> Image:
    """A copy of the image with each bunch's mask, box and caption, and a banner if it is unreliable."""
    labels = found.full_labels()
    tints = cv2.applyColorMap(labels.astype(np.uint8), PALETTE)
    canvas = image.copy()
    cv2.copyTo(cv2.addWeighted(image, 0.7, tints, 0.3, 0), (labels > 0).view(np.uint8), canvas)
    scale = max(image.shape) / 1280
    line = max(1, round(1.5 * scale))
    for index, ((x0, y0, x1, y1), caption) in enumerate(
        zip(found.boxes.astype(int).tolist(), captions, strict=True)
    ):
        colour = PALETTE[(index + 1) % 256, 0].tolist()
        cv2.rectangle(canvas, (x0, y0), (x1, y1), colour, line)
        size = max(0.4, 0.5 * scale)
        (width, height), _ = cv2.getTextSize(caption, cv2.FONT_HERSHEY_SIMPLEX, size, line)
        x, y = min(x0, image.shape[1] - width), max(y0 - 2 * line, height)
        cv2.rectangle(canvas, (x, y - height), (x + width, y + line), (0, 0, 0), cv2.FILLED)
        cv2.putText(canvas, caption, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, line)
    if found.familiar is False:
        canvas[: round(48 * scale)] = (0, 0, 190)
        corner = round(12 * scale), round(34 * scale)
        cv2.putText(canvas, UNRELIABLE, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), line)
    return canvas


def write_overlay(path: Path, image: Image, found: Detections, captions: Sequence[str]) -> None:
    write_drawing(path, draw_overlay(image, found, captions))


def write_mask(path: Path, found: Detections) -> None:
    """Write a PNG of instance labels: 0 for background, else the bunch's place in the list, from 1."""
    labels = found.full_labels().astype(np.uint8 if len(found) < 256 else np.uint16)
    write_drawing(path, labels, **({"Warning": UNRELIABLE} if found.familiar is False else {}))
