"""Pictures to aim and focus a camera by: the view with its detections, and a close-up."""

import cv2

from edge.capture import Examined, judge
from edge.images import Image, to_long_side
from edge.vision import draw_overlay

CLOSE_UP_PX = 320  # `judge` takes this size as it is, so the score is of the camera's own pixels
DIM_LEVEL = 60
_LEAST_COARSE_SHARE = 0.4


def overlaid(view: Examined, long_side_px: int) -> Image:
    image, found = view.frame.image, view.detections
    small = to_long_side(image, min(long_side_px, max(image.shape)))
    return draw_overlay(small, found.at_size((small.shape[1], small.shape[0])), [""] * len(found))


def close_up(image: Image, across: float, down: float) -> Image:
    """The pixels around a point, which is given as shares of the width and the height."""
    top, left = (
        max(0, min(round(share * length) - CLOSE_UP_PX // 2, length - CLOSE_UP_PX))
        for share, length in zip((down, across), image.shape, strict=False)
    )
    return image[top : top + CLOSE_UP_PX, left : left + CLOSE_UP_PX]


def focus_score(image: Image) -> float | None:
    """A close-up's sharpness, or None where it would be the noise's, which is finer than any subject."""
    sight, green = judge(image), image[..., 1]
    coarse = cv2.resize(green, (20, 20), interpolation=cv2.INTER_AREA)  # noise averages out; leaves do not
    shows = sight.brightness >= DIM_LEVEL and coarse.std() > _LEAST_COARSE_SHARE * green.std()
    return sight.sharpness if shows and sight.blind != "burnt_out" else None
