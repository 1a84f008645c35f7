"""Placing checked on real photos: python -m benchmarks.plane_overlap ../shared/data/positions/mavlink/plane

The photos have no surveyed truth. But they overlap, so a spot seen in two of them must land in one place.
"""

import sys
from pathlib import Path

import numpy as np

from testbed.placing import Flight

CHANGES = [{}, {"gps_lag_s": -0.3}, {"stabilised": True}, {"pan_deg": 90.0}, {"pan_deg": 180.0}]

if __name__ == "__main__":
    flight = Flight(Path(sys.argv[1]))
    for changes in CHANGES:
        found = flight.disagreements_m(**changes)
        print(f"{changes}: median {np.median(found):.1f} m, worst {max(found):.1f} m, {len(found)} pairs")
