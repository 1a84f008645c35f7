"""Placing checked on real photos: python -m benchmarks.plane_overlap ../shared/data/positions/mavlink/plane

The photos have no surveyed truth. But they overlap, so a spot seen in two of them must land in one place.
"""

import math
import sys
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from edge.cameras import open_sources
from edge.placing import Locator, Mount, Placer
from edge.placing.earth import step_between

# Not recorded with the flight: inferred from the photos, whose size is a quarter of a Pi Camera v2's.
MOUNT = {"pan_deg": 0.0, "tilt_deg": 90.0, "fruit_height_m": 0.0, "hfov_deg": 62.2}
CHANGES = [{}, {"gps_lag_s": -0.3}, {"stabilised": True}, {"pan_deg": 90.0}, {"pan_deg": 180.0}]


class Flight:
    def __init__(self, folder: Path) -> None:
        with open_sources(str(folder), str(folder / "flight.tlog")) as (camera, self._positions):
            self._frames = list(camera)
        sift = cv2.SIFT.create(600, contrastThreshold=0.01)
        features = [sift.detectAndCompute(frame.image, None) for frame in self._frames]
        self._spots = [_shared_spots(*pair) for pair in pairwise(features)]

    def disagreements_m(self, **changes: float) -> list[float]:
        """The median for each pair of neighbouring photos with enough spots in common."""
        placer = Placer(Mount(**MOUNT | changes), self._positions.kind)
        locator = Locator(self._positions.pose_at, placer.lag_ns)
        views = [locator.locate(f.index, f.time_ns, f.image.shape[1::-1], None) for f in self._frames]

        def apart_m(first, second, here, there) -> float:
            places = placer.place(first, (*here, *here)), placer.place(second, (*there, *there))
            return math.hypot(*step_between(*places[0][:2], *places[1][:2]))

        return [
            float(np.median([apart_m(*pair, *spot) for spot in spots]))
            for pair, spots in zip(pairwise(views), self._spots, strict=True)
            if len(spots) >= 12
        ]


def _shared_spots(first: tuple, second: tuple) -> list:
    nearest = cv2.BFMatcher().knnMatch(first[1], second[1], 2)
    matches = [best for best, other in nearest if best.distance < 0.7 * other.distance]
    return [(first[0][match.queryIdx].pt, second[0][match.trainIdx].pt) for match in matches]


if __name__ == "__main__":
    flight = Flight(Path(sys.argv[1]))
    for changes in CHANGES:
        found = flight.disagreements_m(**changes)
        print(f"{changes}: median {np.median(found):.1f} m, worst {max(found):.1f} m, {len(found)} pairs")
