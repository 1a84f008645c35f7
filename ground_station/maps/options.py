"""What the grower can tell the maps."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted

Measure = Literal["bunches_per_m", "area_cm2_per_m", "compactness"]
MEASURES: tuple[Measure, ...] = ("bunches_per_m", "area_cm2_per_m", "compactness")
MAX_ZONES = 5
_RANGES = {
    "vine_spacing_m": ("The vine spacing", 0.5, 20),
    "row_spacing_m": ("The row spacing", 0.8, 20),
    "zones": ("The number of zones", 1, MAX_ZONES),
    "tight": ("The rating of a tight bunch", 1, 9),
    "sites": ("The number of sites", 3, 200),
}


class CountLine(NamedTuple):
    """A line of the sheet of hand counts, as it was typed."""

    where: str  # how a message names it
    cells: Mapping[str, str]  # by heading
    marks: str = "."  # the decimal mark, by which to read a number such as 1,250


@dataclass(frozen=True)
class MapOptions:
    blocks: tuple[str | Path, ...] = ()  # files of block outlines, rows, or both
    counts: str | Path | Sequence[CountLine] | None = None  # hand counts and weights: a CSV, or its lines
    compare_with: tuple[str | Path, ...] = ()  # earlier surveys
    vine_spacing_m: float = 2.0  # the length of a stretch
    row_spacing_m: float | None = None
    zones: int | None = None  # by default, as many as the thresholds or the rates need, or 3
    zone_by: Measure = "bunches_per_m"
    rates: tuple[float, ...] = ()  # from the lowest zone to the highest
    rate_unit: str | None = None
    tight: float = 7.0  # the least OIV 204 rating of a tight bunch
    sites: int = 12  # to suggest in each block
    trust_unfamiliar: bool = False
    thresholds: tuple[float, ...] = ()  # of `zone_by`: each is where the next zone starts
    vine_spacings_m: Mapping[str, float] = field(default_factory=dict, hash=False)  # of some blocks, by name

    def __post_init__(self) -> None:
        for name in ("blocks", "compare_with"):
            if isinstance(paths := getattr(self, name), str | Path):
                object.__setattr__(self, name, (paths,))
        if self.rate_unit:  # it may have been typed in another encoding
            object.__setattr__(self, "rate_unit", self.rate_unit.encode(errors="replace").decode())
        ranged = [(name, getattr(self, name)) for name in _RANGES]
        for name, value in ranged + [("vine_spacing_m", each) for each in self.vine_spacings_m.values()]:
            words, least, most = _RANGES[name]
            if value is not None and not least <= value <= most:
                raise RowscoutError(f"{words} is {value:g}. Give a value from {least} to {most}.")
        if self.zone_by not in MEASURES:
            raise RowscoutError(f"Zones are drawn by one of {', '.join(MEASURES)}, not by {self.zone_by!r}.")
        self._check_thresholds()
        if not all(0 <= rate < math.inf for rate in self.rates):
            raise RowscoutError("Every rate must be a number of 0 or more.")
        if self.rates and (len(self.rates) != self.zone_count or self.zone_count > MAX_ZONES):
            zones = counted(min(self.zone_count, MAX_ZONES), "zone")
            raise RowscoutError(
                f"You gave {counted(len(self.rates), 'rate')} for {zones}. "
                "Give one rate for each zone, from the lowest zone to the highest."
            )

    def _check_thresholds(self) -> None:
        if not self.thresholds:
            return
        low, high = (1, 9) if self.zone_by == "compactness" else (0, math.inf)
        if not all(lower < upper for lower, upper in pairwise((low, *self.thresholds, high))):
            limits = f"above {low}" + (f" and below {high}" if high < math.inf else "")
            listed = ", then ".join(f"{each:g}" for each in self.thresholds)
            raise RowscoutError(
                f"Zones cannot be cut at {listed}. Give the thresholds in rising order, each {limits}."
            )
        if len(self.thresholds) != min(self.zone_count, MAX_ZONES) - 1:
            raise RowscoutError(
                f"Give one threshold fewer than there are zones, and at most {MAX_ZONES - 1}."
            )

    @property
    def files(self) -> tuple[str | Path | None, ...]:
        """Those that are read, and so must not be written."""
        sheet = self.counts if isinstance(self.counts, str | Path) else None
        return (*self.blocks, sheet, *self.compare_with)

    @property
    def zone_count(self) -> int:
        return self.zones or (len(self.thresholds) + 1 if self.thresholds else len(self.rates) or 3)

    def with_counts_and_zones(self, other: "MapOptions") -> "MapOptions":
        """These options, with the other's for all that leaves the rows as they are."""
        names = ("counts", "sites", "zones", "zone_by", "thresholds", "rates", "rate_unit")
        return replace(self, **{name: getattr(other, name) for name in names})

    def vine_spacing_of(self, block: str | None) -> float:
        spacings_m = {folded(name): spacing_m for name, spacing_m in self.vine_spacings_m.items()}
        return spacings_m.get(folded(block), self.vine_spacing_m)


def folded(name: str | None) -> str:
    """The same for names that differ only in case, spacing or the form of their letters."""
    return " ".join(unicodedata.normalize("NFKC", name or "").casefold().split())


def name_key(name: str | None) -> str:
    """Also the same after a spreadsheet has dropped a name's leading zeros or its apostrophe."""
    return re.sub(r"^0+(?=\d)|(?<=\d)[.,]0+$", "", folded(name).replace("'", ""))
