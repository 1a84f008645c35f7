"""What is usual for the near row, as opposed to the row behind it."""

import math

from edge.motion import Motion
from edge.tracking.association import Box, area

MIN_PARALLAX = 0.72  # anything slower is more than 1.4 times as far away as the near row
_NEAR_BULK = 0.6  # the row behind has smaller boxes than this, on the whole
_MEMORY_VIEWS = 5.0
_LONGEST_GAP_VIEWS = 5.0  # after this, the camera has moved away from the row


class NearRow:
    """Its means are weighted by area, so that the many small boxes of the row behind have little say."""

    def __init__(self) -> None:
        self.typical_size = 0j
        self._size_sum = 0j
        self._area_sum = 0.0
        self._px_per_s = self._gap_views = 0.0

    def is_in_view(self, boxes: list[Box], motion: Motion, views: float) -> bool:
        """False at a missing vine, where the picture slows down and its fruit is small, both at once.

        Learns from the frame, which covered `views` of new ground.
        """
        px_per_s = abs(motion.shift or 0) / max(motion.elapsed_s, 1e-3)
        boxes = [box for box in boxes if not box.cut]
        if sum(box.bulk**2 for box in boxes) > _NEAR_BULK * sum(box.bulk for box in boxes):
            self._gap_views = 0.0
            self._px_per_s += min(views, 1.0) * (px_per_s - self._px_per_s)
        elif px_per_s < MIN_PARALLAX * self._px_per_s and self._gap_views < _LONGEST_GAP_VIEWS:
            self._gap_views += views
            return False
        if sizes := [box.size for box in boxes]:
            kept, weight = math.exp(-views / _MEMORY_VIEWS), max(views, 1e-3)
            self._size_sum = kept * self._size_sum + weight * sum(size * area(size) for size in sizes)
            self._area_sum = kept * self._area_sum + weight * sum(map(area, sizes))
            self.typical_size = 0.85 * self._size_sum / self._area_sum
        return True
