"""The sheet of hand counts: written blank, and read when it has been filled in."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from firmware_bridge.errors import RowscoutError
from ground_station.labels import Row, read_rows
from ground_station.maps.options import folded
from ground_station.maps.plane import Plane, pairs
from ground_station.maps.results import Maps
from ground_station.maps.rows.blocks import Plot
from ground_station.maps.rows.lines import LinePoints

MAX_SITES = 10_000
_BUNCHES = ("count", "clusters", "bunch count", "bunch_count", "cluster count", "cluster_count")
_HEADINGS = {
    "site": ("site", "name"),
    "block": ("block",),
    "row": ("row",),
    "from_m": ("from_m", "from", "start_m"),
    "to_m": ("to_m", "to", "end_m"),
    "length_m": ("length_m", "length"),
    "vine": ("vine", "first_vine"),
    "vines": ("vines",),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "long", "lng"),
    "weight_kg": ("weight_kg", "kg"),
    "weighed": ("weighed", "bunches_weighed"),
    "bunch_g": ("bunch_g", "bunch_weight_g"),
}
_BUNCH_G = (10, 3000)
_BESIDE_ROW_M = 1.25
_ELSEWHERE_M = 15.0
_SAME_PLACE_M = 3.0
_FORMULA = re.compile(r"\s*[-=+@]")


@dataclass(frozen=True)
class HandCount:
    where: str  # in the file
    name: str
    row: int | None  # None if it is in no block that was surveyed
    from_m: float
    length_m: float
    bunches: float
    bunch_g: float | None


def write_sheet(maps: Maps, file: TextIO) -> None:
    sheet = csv.writer(file)
    sheet.writerow(
        [
            "site",
            "block",
            "row",
            "from_m",
            "length_m",
            "lat",
            "lon",
            "crop",
            "bunches",
            "weight_kg",
            "weighed",
        ]
    )
    for site in maps.suggested_sites:
        names = (maps.blocks[maps.rows.block[site.row]].name, maps.rows.name[site.row])
        texts = (
            "'" + name if _FORMULA.match(name) else name for name in names
        )  # or a spreadsheet would run it
        place = (f"{site.from_m:.2f}", f"{site.length_m:.2f}", f"{site.lat:.7f}", f"{site.lon:.7f}")
        sheet.writerow([site.name, *texts, *place, site.level, "", "", ""])


def read_sheet(path: Path, plots: Sequence[Plot], plane: Plane, vine_spacing_m: float) -> list[HandCount]:
    """Lines with no count are left out."""
    finder = _SiteLocator(plots, plane)
    counts: list[HandCount] = []
    for line in read_rows(path, {"bunches": _BUNCHES}):
        cells = _Cells(line)
        if not line.cells["bunches"]:
            if cells.text("weight_kg"):
                raise RowscoutError(f"{line.where} has a weight but no bunches. Give the number of bunches.")
            continue
        if len(counts) == MAX_SITES:
            raise RowscoutError(f"{path} has more than the limit of {MAX_SITES:,} sites. Split it by block.")
        bunches = line.number("bunches")
        if bunches < 0 or not bunches.is_integer():
            raise RowscoutError(
                f"{line.where}: bunches must be a whole number, not {line.cells['bunches']!r}."
            )
        from_m, length_m = _span_m(cells, vine_spacing_m)
        row, from_m = finder.find(cells, from_m, length_m)
        name = cells.text("site") or str(len(counts) + 1)
        counts.append(HandCount(line.where, name, row, from_m, length_m, bunches, _bunch_g(cells, bunches)))
    if not counts:
        raise RowscoutError(f"{path} holds no counts. Fill in its bunches column.")
    return counts


class _Cells:
    def __init__(self, line: Row) -> None:
        self.where, self._line = line.where, line
        self._cells = {re.sub(r"\W+", "_", heading).strip("_"): cell for heading, cell in line.headed}
        known = {heading for headings in _HEADINGS.values() for heading in headings}
        for heading, cell in self._cells.items():
            if cell and heading not in known and "weight" in heading:
                raise RowscoutError(
                    f"{self.where}: the column {heading[:40]!r} is in no unit that Rowscout knows. "
                    "Head it weight_kg for the site's fruit in kilograms, or bunch_g for one bunch in grams."
                )

    def text(self, column: str) -> str:
        return next((self._cells[heading] for heading in _HEADINGS[column] if self._cells.get(heading)), "")

    def number(self, column: str) -> float | None:
        return self._line.number(column, text) if (text := self.text(column)) else None


def _span_m(cells: _Cells, vine_spacing_m: float) -> tuple[float | None, float]:
    from_m, to_m, length_m, vine, vines = map(cells.number, ("from_m", "to_m", "length_m", "vine", "vines"))
    if from_m is None and vine is not None:
        from_m = (vine - 1) * vine_spacing_m
    if length_m is None and from_m is not None and to_m is not None:
        length_m = to_m - from_m
    if length_m is None and vines is not None:
        length_m = vines * vine_spacing_m
    if length_m is None or length_m < 0.5:
        raise RowscoutError(
            f"{cells.where} needs the length that was counted, from 0.5 m: length_m, or vines."
        )
    return from_m, length_m


def _bunch_g(cells: _Cells, bunches: float) -> float | None:
    weight_kg, weighed, bunch_g = map(cells.number, ("weight_kg", "weighed", "bunch_g"))
    weighed = bunches if weighed is None else weighed
    if weight_kg is not None and (weighed or weight_kg):
        bunch_g = 1000 * weight_kg / weighed if weighed else np.inf
    if bunch_g is not None and not _BUNCH_G[0] <= bunch_g <= _BUNCH_G[1]:
        raise RowscoutError(
            f"{cells.where} makes a bunch weigh {bunch_g:,.1f} g. Give weight_kg in kilograms, "
            "and if you weighed only some of the bunches, their number under weighed."
        )
    return bunch_g


def _key(name: str | None) -> str:
    """A name for matching after a spreadsheet has dropped its leading zeros or its apostrophe."""
    return re.sub(r"^0+(?=\d)|(?<=\d)[.,]0+$", "", folded(name).removeprefix("'"))


class _SiteLocator:
    """A site's row and start, from its names, its coordinates or both."""

    def __init__(self, plots: Sequence[Plot], plane: Plane) -> None:
        self._plane = plane
        self._rows = [(plot, row) for plot in plots for row in plot.rows]
        self._blocks = {_key(plot.name) for plot in plots}
        self._named: dict[tuple[str, str], list[int]] = {}
        for index, (plot, row) in enumerate(self._rows):
            self._named.setdefault((_key(plot.name), _key(row.name)), []).append(index)
        self._samples = LinePoints([row.line for _, row in self._rows], 1.0)

    def find(self, cells: _Cells, from_m: float | None, length_m: float) -> tuple[int | None, float]:
        lon, lat = cells.number("lon"), cells.number("lat")
        block = _key(cells.text("block")) or (next(iter(self._blocks)) if len(self._blocks) == 1 else "")
        named = self._named.get((block, _key(cells.text("row"))), [])
        if lon is not None and lat is not None:
            row, start_m = self._by_place(cells, lon, lat, length_m)
            if named and (row not in named or (from_m is not None and abs(from_m - start_m) > _SAME_PLACE_M)):
                raise RowscoutError(
                    f"{cells.where}: lat and lon are not where its row and from_m are. "
                    "If you moved the site, empty lat and lon. "
                    "If rows have been added since the sheet was made, empty row."
                )
        elif from_m is None or not cells.text("row") or (not block and self._blocks):
            raise RowscoutError(
                f"{cells.where} needs a place: block, row and from_m or vine, or lat and lon."
            )
        elif block not in self._blocks:
            return None, 0.0
        elif len(named) != 1:
            raise RowscoutError(
                f"{cells.where}: its block has {len(named) or 'no'} rows named {cells.text('row')[:40]!r}. "
                "Correct the row, or give lat and lon."
            )
        else:
            row, start_m = named[0], from_m
        if (
            row is not None
            and not -1 <= start_m <= (row_m := self._rows[row][1].line.length_m) - length_m + 1
        ):
            raise RowscoutError(
                f"{cells.where} runs off its row, which is {row_m:.1f} m long. Correct its place."
            )
        return row, start_m

    def _by_place(self, cells: _Cells, lon: float, lat: float, length_m: float) -> tuple[int | None, float]:
        if abs(lat) > 90 or abs(lon) > 180 or (round(lon, 4), round(lat, 4)) == (lon, lat):
            raise RowscoutError(
                f"{cells.where}: give lat and lon in degrees with 6 decimals or more, or empty them."
            )
        region = self._plane.region(lon, lat)
        if region is None or not self._rows:
            return None, 0.0
        place = self._plane.project(np.array([lon]), np.array([lat]), region)
        distance_m, nearest = self._samples.tree.query(pairs(place[0]))
        if distance_m > _ELSEWHERE_M:
            return None, 0.0
        row = int(self._samples.line[nearest])
        along_m, left_m = self._rows[row][1].line.locate(place)
        if abs(left_m[0]) > _BESIDE_ROW_M:
            raise RowscoutError(
                f"{cells.where} is {abs(left_m[0]):.1f} m from the nearest row. "
                "Empty lat and lon, and give its row."
            )
        return row, float(along_m[0]) - length_m / 2
