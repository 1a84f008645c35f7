"""A picture of what was counted: a ring round each fruit, in the colour of its class."""

from pathlib import Path

import cv2
import numpy as np

from edge.images import Image, to_long_side, write_drawing
from edge.olives.results import SKIN_CLASS_NAMES, jaen_index
from edge.olives.series import GradedPhoto

LONG_SIDE, MIN_WIDTH = 1600, 900
CLASS_COLOURS = [(0, 220, 0), (255, 255, 255), (0, 150, 255), (255, 0, 255), (255, 255, 0)]
CHART_COLOUR, BAD_PATCH_COLOUR = (0, 255, 255), (0, 0, 255)
CAPTION_PX = 80
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_RING = 0.92 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def draw_overlay(graded: GradedPhoto) -> Image:
    canvas = to_long_side(graded.image, LONG_SIDE).copy()
    size = canvas.shape[1::-1]
    grading, chart = graded.grading, graded.chart
    rings = (grading.fruit.points(_RING) * size).round().astype(np.int32)
    for jaen, colour in enumerate(CLASS_COLOURS):
        cv2.polylines(canvas, list(rings[grading.jaen == jaen]), True, colour, 2, cv2.LINE_AA)
    if chart:
        cv2.polylines(canvas, [(chart.outline * size).astype(np.int32)], True, CHART_COLOUR, 2, cv2.LINE_AA)
        for centre in (chart.centres[~chart.good] * size).astype(int).tolist():
            cv2.drawMarker(canvas, centre, BAD_PATCH_COLOUR, cv2.MARKER_TILTED_CROSS, 16, 2)
    canvas = np.pad(canvas, ((0, CAPTION_PX), (0, max(0, MIN_WIDTH - size[0])), (0, 0)))

    def write(text: str, x: int, line: int, colour: tuple[int, int, int]) -> None:
        cv2.putText(
            canvas, text, (x, size[1] + 32 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.8, colour, 1, cv2.LINE_AA
        )

    index = jaen_index(grading.counts)
    verdict = "Not graded" if graded.fault else "Skin index {:.2f} ({:.2f} to {:.2f})".format(*index)
    write(f"{verdict}, {'calibrated' if graded.reading else 'UNCALIBRATED'}", 12, 1, (255, 255, 255))
    for jaen, (name, count) in enumerate(zip(SKIN_CLASS_NAMES, grading.counts, strict=True)):
        write(f"class {name}: {count}", 12 + 175 * jaen, 2, CLASS_COLOURS[jaen])
    return canvas


def write_overlay(path: Path, graded: GradedPhoto) -> None:
    write_drawing(path, draw_overlay(graded))
