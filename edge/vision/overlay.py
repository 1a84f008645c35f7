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
    boxes = found.boxes.astype(int).tolist()
    colours = [PALETTE[(index + 1) % 256, 0].tolist() for index in range(len(boxes))]
    for (x0, y0, x1, y1), colour in zip(boxes, colours, strict=True):
        cv2.rectangle(canvas, (x0, y0), (x1, y1), colour, line)
    top = 0
    if found.familiar is False:
        top = round(48 * scale)
        canvas[:top] = (0, 0, 190)
        corner = round(12 * scale), round(34 * scale)
        cv2.putText(canvas, UNRELIABLE, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), line)
    size = max(0.4, 0.5 * scale)
    # Captions go last and below the banner: a grower's ratings name bunches by these numbers.
    for (x0, y0, _, _), colour, caption in zip(boxes, colours, captions, strict=True):
        (width, height), _ = cv2.getTextSize(caption, cv2.FONT_HERSHEY_SIMPLEX, size, line)
        x, y = min(x0, image.shape[1] - width), max(y0 - 2 * line, top + height)
        cv2.rectangle(canvas, (x, y - height), (x + width, y + line), (0, 0, 0), cv2.FILLED)
        cv2.putText(canvas, caption, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, line)
    return canvas


def write_overlay(path: Path, image: Image, found: Detections, captions: Sequence[str]) -> None:
    write_drawing(path, draw_overlay(image, found, captions))


def write_mask(path: Path, found: Detections) -> None:
    """Write a PNG of instance labels: 0 for background, else the bunch's place in the list, from 1."""
    labels = found.full_labels().astype(np.uint8 if len(found) < 256 else np.uint16)
    write_drawing(path, labels, **({"Warning": UNRELIABLE} if found.familiar is False else {}))
