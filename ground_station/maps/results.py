"""What mapping gives: `Maps`, and the records in it. Its tables are in tables.py.

Geometries are shapely's, in WGS 84 longitude and latitude. Unknown is None, or NaN in an array. A row that
was surveyed with no GPS has no shapes, unless the grower's file places it.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ground_station.maps.note import Note, Topic
from ground_station.maps.tables import Bunches, Gaps, Passes, Rows, Stretches

if TYPE_CHECKING:
    from shapely import Geometry  # not in the base install


@dataclass(frozen=True)
class Survey:
    path: Path
    id: str
    kind: str
    block: str | None
    utc_ns: int  # of its first frame; by the computer's clock if that has no time
    unreliable: bool
    compactness_calibrated: bool
    timed: bool = True  # False if `utc_ns` is the computer's
    row: str | None = None  # if it is of one named row

    @property
    def title(self) -> str:
        """Its block and its row, as far as they were named."""
        return ", ".join(filter(None, (self.block, self.row and f"row {self.row}")))


@dataclass(frozen=True)
class UtmGrid:
    """Square cells in a UTM zone, north up. Arrays on it are (row from the north, column from the west)."""

    epsg: int
    west_m: float
    north_m: float
    cell_m: float
    shape: tuple[int, int]


@dataclass(frozen=True)
class Harvest:
    """Each estimate is (value, low, high), with a 95% interval."""

    sites: int
    row_m: float  # that the estimates stand for: what was surveyed or doubted, and unseen row close to it
    share_of_block: float | None  # of the block's row length. None if the grower's file does not give that
    seen_share: float  # of the hand-counted bunches, how many the camera counted
    bunches: tuple[float, float, float]
    bunch_g: float | None  # these are None without enough weighed sites
    tonnes: tuple[float, float, float] | None
    tonnes_per_ha: float | None
    tonnes_by: str | None  # the measure that fitted the weights best


@dataclass(frozen=True)
class MappedBlock:
    name: str  # no two are alike
    outline: Geometry | None  # Polygon or MultiPolygon
    rows_given: bool  # by the grower's file, and not found from the track
    area_ha: float | None  # None for a single row of unknown spacing
    row_spacing_m: float | None
    vine_spacing_m: float
    rows: int
    row_m: float
    seen_m: float
    doubted_m: float
    doubt: str | None
    bunches: float | None  # these are None if nothing was surveyed
    bunches_per_m: float | None
    area_cm2_per_m: float | None
    compactness: float | None
    tight_share: float | None
    rated: float  # the bunches that the two rest on
    gap_m: float | None
    grid: UtmGrid | None
    surfaces: dict[str, np.ndarray]  # float32, by a measure's name. A measure that is unknown is left out
    harvest: Harvest | None  # None without hand counts


@dataclass(frozen=True)
class Zone:
    block: int
    level: int  # from 1, the lowest, to MapOptions.zone_count
    label: str  # such as "low", or "7 or more"
    outline: Geometry
    area_ha: float
    bunches_per_m: float | None
    area_cm2_per_m: float | None
    compactness: float | None
    rate: float | None
    tonnes: float | None = None  # its part of the block's


@dataclass(frozen=True)
class HotSpot:
    block: int
    outline: Geometry
    area_m2: float
    tight_bunches: float
    tight_share: float
    compactness: float
    rows: tuple[int, ...]  # that it lies on, in order: indices in Maps.rows
    from_m: float  # along those
    to_m: float


@dataclass(frozen=True)
class Site:
    """A length of row to count by hand, or one that has been."""

    name: str
    row: int
    from_m: float
    length_m: float
    vine: int  # the first, counted from 1
    vines: int
    lon: float | None  # of its middle
    lat: float | None
    level: str  # "low", "medium" or "high" within its block, by the camera; "" once counted
    seen_bunches: float
    hand_bunches: float | None = None
    bunch_g: float | None = None


@dataclass(frozen=True)
class SeasonPoint:
    """A block on one date, over the row that was seen then."""

    block: int
    utc_ns: int  # of the date's first pass
    seen_m: float
    partial: bool  # much less row than on the block's fullest date, so its figures may not compare
    bunches: float
    bunches_per_m: float | None
    area_cm2_per_m: float | None
    closure: float | None
    compactness: float | None
    tight_share: float | None


@dataclass(frozen=True)
class EarlierDate:
    """What the same rows showed on the date that they are compared with."""

    surveys: tuple[Survey, ...]  # those that its `bunches.survey` counts through
    bunches: Bunches  # only those that are in its counts
    stretches: Stretches
    gaps: Gaps
    hot_spots: tuple[HotSpot, ...]


@dataclass(frozen=True)
class BlockChange:
    """Over the row that was seen on both dates. Each pair is (earlier, later)."""

    block: int
    compared_m: float
    utc_ns: tuple[int, int]
    bunches_per_m: tuple[float, float]
    area_cm2_per_m: tuple[float, float] | None
    compactness: tuple[float, float] | None


@dataclass(frozen=True)
class Comparison:
    """Changes are later less earlier, by a measure's name, and NaN unless both dates saw the place."""

    earlier_surveys: tuple[Survey, ...]
    blocks: tuple[BlockChange, ...]
    earlier: dict[str, np.ndarray]  # for each of Maps.stretches
    stretch_change: dict[str, np.ndarray]
    row_change: dict[str, np.ndarray]
    surface_change: dict[int, dict[str, np.ndarray]]  # by block, on its grid
    earlier_date: EarlierDate


@dataclass(frozen=True)
class OliveLot:
    survey: int  # −1 for a lot of --compare-with, which only a history holds
    number: int
    name: str | None
    cultivar: str | None
    time: str | None  # ISO 8601: UTC if known, or else by the camera's clock
    lon: float | None
    lat: float | None
    calibrated: bool
    classes: tuple[int, ...]  # fruit of Jaén classes 0, 1, 2, 3 and "4+"
    maturity_index: float | None
    index_low: float | None
    index_high: float | None
    full_index: float | None


@dataclass(frozen=True)
class OliveHistory:
    """The graded lots of one name and cultivar, in order of time."""

    name: str
    cultivar: str | None
    lots: tuple[OliveLot, ...]
    index_per_week: float | None  # None unless they span a day or more


@dataclass(frozen=True)
class Maps:
    surveys: tuple[Survey, ...]
    skipped: tuple[Path, ...]  # files that could not be read. Each has a note
    blocks: tuple[MappedBlock, ...]
    rows: Rows
    stretches: Stretches
    passes: Passes
    bunches: Bunches
    gaps: Gaps
    zones: tuple[Zone, ...]
    hot_spots: tuple[HotSpot, ...]
    suggested_sites: tuple[Site, ...]
    counted_sites: tuple[Site, ...]
    comparison: Comparison | None
    season: tuple[SeasonPoint, ...]  # by block, and then by date
    olive_lots: tuple[OliveLot, ...]
    olive_histories: tuple[OliveHistory, ...]
    doubted_m: dict[str, float]  # the row that is blank for each doubt
    notes: tuple[Note, ...]  # what could not be mapped, why, and what to do

    def notes_on(self, *topics: Topic) -> list[Note]:
        """Those that concern a result which rests on the rows and on these."""
        return [note for note in self.notes if note.topic in ("rows", *topics)]

    def place_of(self, site: Site) -> str:
        return site_place(self.rows.name[site.row], site.vine, site.vines)


def site_place(row: str, vine: int, vines: int) -> str:
    return f"Row {row}, " + (f"vines {vine} to {vine + vines - 1}" if vines > 1 else f"vine {vine}")
