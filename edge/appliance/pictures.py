"""Pictures to aim and focus a camera by: the view with its detections, and a close-up."""

from edge.capture import Examined
from edge.images import Image, to_long_side
from edge.vision import draw_overlay

CLOSE_UP_PX = 320  # `judge` takes this size as it is, so the score is of the camera's own pixels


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
