"""The tables that mapping gives, each with one array for a column.

Unknown is NaN, or −1 for an index. Lines are shapely's, in WGS 84 longitude and latitude, or None for a row
that has no place on the map.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np


class Use(IntEnum):
    """What became of a logged bunch."""

    COUNTED = 0  # these alone show each stretch once
    SEEN_AGAIN = 1  # on a further pass of its stretch, which is averaged in
    SET_ASIDE = 2  # its stretch has a later date's pass, or one whose row is more certain
    OFF_ROW = 3  # seen in a turn, or away from every row
    NO_MOUNT = 4  # its place is the vehicle's, or the ground in view is unknown
    NO_FIX = 5
    UNFAMILIAR = 6  # its survey is marked unreliable
    DOUBTED = 7  # its pass has a doubt about its stretch


@dataclass(frozen=True)
class Bunches:
    """Every logged bunch, by survey and then by id."""

    survey: np.ndarray  # index in Maps.surveys
    id: np.ndarray  # in its survey
    lon: np.ndarray  # as logged, or on its row if that was surveyed by name and length
    lat: np.ndarray
    compactness: np.ndarray
    compactness_sd: np.ndarray
    area_cm2: np.ndarray
    use: np.ndarray  # Use
    stretch: np.ndarray  # index in Maps.stretches
    along_m: np.ndarray  # from the start of its row
    weight: np.ndarray  # its part in the counts: 1 if its stretch was passed once, ½ if twice, 0 if unused


@dataclass(frozen=True)
class Stretches:
    """Every row, cut into vine lengths, in order. The measures are NaN where it was not surveyed."""

    row: np.ndarray  # index in Maps.rows
    number: np.ndarray  # from 1 in each row
    from_m: np.ndarray
    to_m: np.ndarray
    ends: np.ndarray  # (stretch, start or end, longitude or latitude), as `shapely.linestrings` takes it
    seen_m: np.ndarray
    passes: np.ndarray
    sides: np.ndarray  # 0, 1 or 2. A view from above is one side
    uncertain: np.ndarray  # what was seen may belong to a neighbouring row
    bunches: np.ndarray
    bunches_per_m: np.ndarray
    area_cm2_per_m: np.ndarray
    compactness: np.ndarray
    tight_share: np.ndarray
    zone: np.ndarray  # index in Maps.zones
    doubted_m: np.ndarray  # in view, but blank because no pass saw it soundly
    doubt: np.ndarray  # str or None: the cause of most of that
    utc_s: np.ndarray  # of its latest pass


@dataclass(frozen=True)
class Rows:
    """By block, and across each block. The measures are NaN for a row that was not surveyed."""

    block: np.ndarray  # index in Maps.blocks
    name: np.ndarray  # str: the grower's, or a number from 1
    line: np.ndarray  # LineString
    length_m: np.ndarray
    seen_m: np.ndarray
    passes: np.ndarray
    sides: np.ndarray
    uncertain: np.ndarray
    bunches: np.ndarray
    bunches_per_m: np.ndarray
    area_cm2_per_m: np.ndarray
    compactness: np.ndarray
    tight_share: np.ndarray
    gap_m: np.ndarray
    doubted_m: np.ndarray
    doubt: np.ndarray
    utc_s: np.ndarray


@dataclass(frozen=True)
class Passes:
    """One for each time that a camera went along a row."""

    survey: np.ndarray
    camera_id: np.ndarray
    first_frame_id: np.ndarray
    last_frame_id: np.ndarray
    row: np.ndarray
    side: np.ndarray  # where the camera was, facing along the row: −1 left, 1 right, 0 above
    uncertain: np.ndarray
    seen_m: np.ndarray
    bunches: np.ndarray


@dataclass(frozen=True)
class Gaps:
    """Surveyed row with no fruit."""

    row: np.ndarray
    from_m: np.ndarray
    to_m: np.ndarray
    line: np.ndarray  # LineString
