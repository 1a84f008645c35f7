"""The video's picture: the count, and under it each camera's newest frame with its boxes and banners."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.images import Image, shrink
from edge.overlay.annotations import AnnotatedFrame, MarkedBox
from firmware_bridge.wording import counted

MAX_SIDES = (1080, 1920)  # short and long: what every phone decodes
MIN_WIDTH = 640  # for a banner's text

Colour = tuple[int, int, int]
WHITE, BLACK, DOUBT_COLOUR, BANNER_COLOUR = (255, 255, 255), (0, 0, 0), (70, 70, 255), (0, 0, 170)
BUNCH_COLOURS = [(0, 235, 255), (255, 255, 0), (255, 130, 255), (80, 255, 80), (255, 190, 110)]  # no red
_FAINT = 0.5
_FONT = cv2.FontFace("sans")


class Screen:
    """Of one size throughout. Two cameras stand side by side, or one above the other if that is squarer."""

    def __init__(self, sizes: dict[int, tuple[int, int]], banners: int) -> None:
        width, height = (max(sides) for sides in zip(*sizes.values(), strict=True))
        columns, rows = (len(sizes), 1) if height >= width else (1, len(sizes))
        line = min(max(width, height) / 30, width / 18)
        text_lines = 1 + 2 * banners
        whole = (columns * width, 2 * line + rows * (height + text_lines * line))
        room = (limit / side for limit, side in zip(MAX_SIDES, sorted(whole), strict=True))
        scale = min(max(1, MIN_WIDTH / width), *room)
        self._line = line = max(1, int(line * scale))
        width, height = (max(2, int(side * scale) // 2 * 2) for side in (width, height))
        tall = height + text_lines * line
        self.image: Image = np.zeros(((2 * line + rows * tall + 1) // 2 * 2, columns * width, 3), np.uint8)
        self._picture_height, self._panes = height, {}
        for place, camera_id in enumerate(sizes):
            top, left = 2 * line + place // columns * tall, place % columns * width
            self._panes[camera_id] = self.image[top : top + tall, left : left + width]

    def show(self, image: Image, frame: AnnotatedFrame, elapsed_s: float) -> None:
        line, pane = self._line, self._panes[frame.camera_id]
        pane[:] = self.image[: 2 * line] = 0
        total = counted(frame.bunches, "bunch", "bunches")
        if frame.doubted:
            total += f", {frame.doubted:,} of them in doubt"
        _write(self.image[: 2 * line], total, WHITE)
        _draw_frame(pane[: self._picture_height], image, frame.boxes, line)
        camera = f"Camera {frame.camera_id}, " if len(self._panes) > 1 else ""
        texts = [f"{camera}{frame.photo or f'frame {frame.number}'}, {elapsed_s:.1f} s"]
        texts += [text for banner in frame.banners for text in banner]
        for number, text in enumerate(texts):
            strip = pane[self._picture_height + number * line :][:line]
            if number:
                strip[:] = BANNER_COLOUR
            _write(strip, text, WHITE)


def _draw_frame(area: Image, image: Image, boxes: Sequence[MarkedBox], line: int) -> None:
    """As large as fits `area`, in its middle."""
    scale = min(area.shape[0] / image.shape[0], area.shape[1] / image.shape[1])
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    plain = shrink(image, (width, height))
    placed = [(box, [round(value * scale) for value in box.corners]) for box in boxes]
    picture, thickness = plain.copy(), max(2, line // 20)
    for box, (x0, y0, x1, y1) in placed:
        if box.bunch_id is None:
            cv2.rectangle(picture, (x0, y0), (x1, y1), WHITE, thickness)
    cv2.addWeighted(picture, _FAINT, plain, 1 - _FAINT, 0, picture)
    labels = []
    for box, (x0, y0, x1, y1) in placed:
        if box.bunch_id is not None:
            colour = DOUBT_COLOUR if box.doubted else BUNCH_COLOURS[box.bunch_id % len(BUNCH_COLOURS)]
            cv2.rectangle(picture, (x0, y0), (x1, y1), colour, thickness)
            labels.append((f"{box.bunch_id}{'?' * box.doubted}", x0, y0, colour))
    tall = max(1, line * 3 // 5)
    for text, x, y, colour in labels:  # last, so that no box crosses one
        wide = _text_width(text, tall * 0.8) + tall // 2
        label = picture[max(0, y - tall) :, max(0, min(x, width - wide)) :][:tall, :wide]
        label[:] = colour
        _write(label, text, BLACK, share=0.8)
    top, left = (area.shape[0] - height) // 2, (area.shape[1] - width) // 2
    area[top : top + height, left : left + width] = picture


def _write(strip: Image, text: str, colour: Colour, share: float = 0.65) -> None:
    """One line that takes `share` of the strip's height, or less if it would be too wide."""
    height, width = strip.shape[:2]
    size = share * height
    size = max(1, int(size * min(1, (width - height // 2) / _text_width(text, size))))
    cv2.putText(strip, text, (height // 4, round(height / 2 + 0.36 * size)), colour, _FONT, size, 500)


def _text_width(text: str, size: float) -> int:
    return max(1, cv2.getTextSize((0, 0), text, (0, 0), _FONT, max(1, int(size)), 500)[2])
