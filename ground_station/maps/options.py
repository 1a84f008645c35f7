"""What the grower can tell the maps."""

import math
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from firmware_bridge.errors import RowscoutError

Measure = Literal["bunches_per_m", "area_cm2_per_m", "compactness"]
MEASURES: tuple[Measure, ...] = ("bunches_per_m", "area_cm2_per_m", "compactness")
MAX_ZONES = 5
_RANGES = {
    "vine_spacing_m": (0.5, 20),
    "row_spacing_m": (0.8, 20),
    "zones": (1, MAX_ZONES),
    "tight": (1, 9),
    "sites": (3, 200),
}


@dataclass(frozen=True)
class MapOptions:
    blocks: tuple[str | Path, ...] = ()  # files of block outlines, rows, or both
    counts: str | Path | None = None  # CSV of hand counts and weights
    compare_with: tuple[str | Path, ...] = ()  # earlier surveys
    vine_spacing_m: float = 2.0  # the length of a stretch
    row_spacing_m: float | None = None
    zones: int | None = None  # by default, one for each rate, or 3
    zone_by: Measure = "bunches_per_m"
    rates: tuple[float, ...] = ()  # from the lowest zone to the highest
    rate_unit: str | None = None
    tight: float = 7.0  # the least OIV 204 rating of a tight bunch
    sites: int = 12  # to suggest in each block
    trust_unfamiliar: bool = False

    def __post_init__(self) -> None:
        for name in ("blocks", "compare_with"):
            if isinstance(paths := getattr(self, name), str | Path):
                object.__setattr__(self, name, (paths,))
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                words = name.removesuffix("_m").replace("_", "-")
                raise RowscoutError(f"--{words} is {value:g}. Give a value from {least} to {most}.")
        if self.zone_by not in MEASURES:
            raise RowscoutError(f"Zones are drawn by one of {', '.join(MEASURES)}, not by {self.zone_by!r}.")
        if not all(0 <= rate < math.inf for rate in self.rates):
            raise RowscoutError("Every rate must be a number of 0 or more.")
        if self.rates and (len(self.rates) != self.zone_count or self.zone_count > MAX_ZONES):
            raise RowscoutError(
                f"There are {len(self.rates)} rates for {min(self.zone_count, MAX_ZONES)} zones. "
                "Give one rate for each zone, from the lowest zone to the highest."
            )

    @property
    def files(self) -> tuple[str | Path | None, ...]:
        """Those that are read, and so must not be written."""
        return (*self.blocks, self.counts, *self.compare_with)

    @property
    def zone_count(self) -> int:
        return self.zones or len(self.rates) or 3


def folded(name: str | None) -> str:
    """The same for names that differ only in case, spacing or the form of their letters."""
    return " ".join(unicodedata.normalize("NFKC", name or "").casefold().split())
