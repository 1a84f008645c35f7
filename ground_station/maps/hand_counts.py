"""The sheet of hand counts: written blank, and read when it has been filled in."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TextIO

import numpy as np

from edge.numerals import parse_number
from firmware_bridge.errors import RowscoutError
from ground_station.labels import as_text, read_rows
from ground_station.maps.options import CountLine, MapOptions, name_key
from ground_station.maps.plane import Plane, pairs
from ground_station.maps.results import Maps
from ground_station.maps.rows.blocks import Plot
from ground_station.maps.rows.lines import LinePoints

MAX_SITES = 10_000
_BUNCHES = ("count", "clusters", "bunch count", "bunch_count", "cluster count", "cluster_count")
_HEADINGS = {
    "bunches": ("bunches", *(heading.replace(" ", "_") for heading in _BUNCHES)),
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
_SHEET = (
    *("site", "block", "row", "vine", "vines", "from_m", "length_m", "lat", "lon", "crop"),
    *("bunches", "weight_kg", "weighed"),
)
_BUNCH_G = (10, 3000)
_BESIDE_ROW_M = 1.25
_ELSEWHERE_M = 15.0
_SAME_PLACE_M = 3.0


class CountRefused(RowscoutError):
    """Its message starts with `where`, which names the line."""

    def __init__(self, where: str, fault: str) -> None:
        super().__init__(where + fault)
        self.where = where


@dataclass(frozen=True)
class HandCount:
    where: str  # in the file
    name: str
    bunches: float
    bunch_g: float | None
    # How many were weighed. "unsaid" is taken as all, and "mean" has only `bunch_g`.
    weighing: Literal["all", "some", "unsaid", "mean"]
    row: int | None = None  # None if it is in no block that was surveyed
    from_m: float = 0.0
    length_m: float = 0.0
    seen_bunches: float = 0.0


def write_sheet(maps: Maps, file: TextIO) -> None:
    sheet = csv.writer(file)
    sheet.writerow(_SHEET)
    for site in maps.suggested_sites:
        names = (maps.blocks[maps.rows.block[site.row]].name, maps.rows.name[site.row])
        span = (site.vine, site.vines, f"{site.from_m:.2f}", f"{site.length_m:.2f}")
        place = ("" if degrees is None else f"{degrees:.7f}" for degrees in (site.lat, site.lon))
        sheet.writerow([site.name, *map(as_text, names), *span, *place, site.level, "", "", ""])


def read_counts(options: MapOptions, plots: Sequence[Plot], plane: Plane) -> list[HandCount]:
    """Lines with no count are left out."""
    if not options.counts:
        return []
    locator = _SiteLocator(plots, plane, options)
    counts: list[HandCount] = []
    for line in _lines(Path(options.counts)) if isinstance(options.counts, str | Path) else options.counts:
        if count := parse_count(line):
            if len(counts) == MAX_SITES:
                raise CountRefused(line.where, f" is past the limit of {MAX_SITES:,} sites. Split the sheet.")
            row, from_m, length_m = locator.find(_Cells(line))
            name = count.name or str(len(counts) + 1)
            counts.append(replace(count, name=name, row=row, from_m=from_m, length_m=length_m))
    if not counts and isinstance(options.counts, str | Path):
        raise RowscoutError(f"{options.counts} holds no counts. Fill in its bunches column.")
    return counts


def _lines(path: Path) -> Iterator[CountLine]:
    for line in read_rows(path, {"bunches": _BUNCHES}):
        yield CountLine(line.where, dict(line.headed), line.marks)


def parse_count(line: CountLine) -> HandCount | None:
    """What was counted and weighed, with no place yet. None if nothing was."""
    cells = _Cells(line)
    bunches, weight_kg, weighed, bunch_g = map(cells.number, ("bunches", "weight_kg", "weighed", "bunch_g"))
    if bunches is None:
        if weight_kg is not None:
            raise CountRefused(line.where, " has a weight but no bunches. Give the number of bunches.")
        return None
    if bunches < 0 or not bunches.is_integer():
        raise CountRefused(line.where, f": bunches must be a whole number, not {cells.text('bunches')!r}.")
    on_scale = bunches if weighed is None else weighed
    if weight_kg is not None and (on_scale or weight_kg):
        bunch_g = 1000 * weight_kg / on_scale if on_scale else np.inf
    if bunch_g is not None and not _BUNCH_G[0] <= bunch_g <= _BUNCH_G[1]:
        raise CountRefused(
            line.where,
            f" makes a bunch weigh {bunch_g:,.1f} g. Give weight_kg in kilograms, "
            "and if you weighed only some of the bunches, their number under weighed.",
        )
    if weight_kg is None:
        return HandCount(line.where, cells.text("site"), bunches, bunch_g, "mean")
    if weighed is None:
        return HandCount(line.where, cells.text("site"), bunches, bunch_g, "unsaid")
    return HandCount(line.where, cells.text("site"), bunches, bunch_g, "some" if weighed < bunches else "all")


class _Cells:
    def __init__(self, line: CountLine) -> None:
        self.where, self._marks = line.where, line.marks
        self._cells = {
            re.sub(r"\W+", "_", heading).strip("_"): cell.strip() for heading, cell in line.cells.items()
        }
        known = {heading for headings in _HEADINGS.values() for heading in headings}
        for heading, cell in self._cells.items():
            if cell and heading not in known and "weight" in heading:
                raise CountRefused(
                    self.where,
                    f": the column {heading[:40]!r} is in no unit that Rowscout knows. "
                    "Head it weight_kg for the site's fruit in kilograms, or bunch_g for one bunch in grams.",
                )

    def text(self, column: str) -> str:
        return next((self._cells[heading] for heading in _HEADINGS[column] if self._cells.get(heading)), "")

    def number(self, column: str) -> float | None:
        try:
            return (
                parse_number(text, f", column {column}", self._marks) if (text := self.text(column)) else None
            )
        except RowscoutError as error:
            raise CountRefused(self.where, str(error)) from error


def _span_m(cells: _Cells, vine_spacing_m: float) -> tuple[float | None, float]:
    from_m, to_m, length_m, vine, vines = map(cells.number, ("from_m", "to_m", "length_m", "vine", "vines"))
    if length_m is None and from_m is not None and to_m is not None:
        length_m = to_m - from_m
    if length_m and vines:  # the sheet may have been made with another spacing
        vine_spacing_m = length_m / vines
    if vine is not None:
        if from_m is None:
            from_m = (vine - 1) * vine_spacing_m
        elif abs(from_m - (vine - 1) * vine_spacing_m) > 0.75 * vine_spacing_m:
            raise CountRefused(
                cells.where, ": its vines are not where from_m and length_m are. Empty one pair of them."
            )
    if length_m is None and vines is not None:
        length_m = vines * vine_spacing_m
    if length_m is None or length_m < 0.5:
        raise CountRefused(cells.where, " needs the length that was counted, from 0.5 m: length_m, or vines.")
    return from_m, length_m


class _SiteLocator:
    """A site's row and start, from its names, its coordinates or both."""

    def __init__(self, plots: Sequence[Plot], plane: Plane, options: MapOptions) -> None:
        self._plane, self._options = plane, options
        self._rows = [(plot, row) for plot in plots for row in plot.rows]
        self._blocks = {name_key(plot.name) for plot in plots}
        self._named: dict[tuple[str, str], list[int]] = {}
        for index, (plot, row) in enumerate(self._rows):
            self._named.setdefault((name_key(plot.name), name_key(row.name)), []).append(index)
        self._samples = LinePoints([row.line for _, row in self._rows], 1.0)

    def find(self, cells: _Cells) -> tuple[int | None, float, float]:
        """Its row, its start and its length."""
        lon, lat = cells.number("lon"), cells.number("lat")
        block = name_key(cells.text("block")) or (next(iter(self._blocks)) if len(self._blocks) == 1 else "")
        named = self._named.get((block, name_key(cells.text("row"))), [])
        if lon is not None and lat is not None:
            row, middle_m = self._by_place(cells, lon, lat)
            from_m, length_m = _span_m(cells, self._vine_spacing_m(row))
            start_m = middle_m - length_m / 2
            if named and (row not in named or (from_m is not None and abs(from_m - start_m) > _SAME_PLACE_M)):
                raise CountRefused(
                    cells.where,
                    ": lat and lon are not where its row and from_m are. "
                    "If you moved the site, empty lat and lon. "
                    "If rows have been added since the sheet was made, empty row.",
                )
        else:
            row = named[0] if named else None
            from_m, length_m = _span_m(cells, self._vine_spacing_m(row))
            if from_m is None or not cells.text("row") or (not block and self._blocks):
                raise CountRefused(
                    cells.where, " needs a place: block, row and from_m or vine, or lat and lon."
                )
            if block in self._blocks and len(named) != 1:
                raise CountRefused(
                    cells.where,
                    f": its block has {len(named) or 'no'} rows named {cells.text('row')[:40]!r}. "
                    "Correct the row, or give lat and lon.",
                )
            start_m = from_m
        if (
            row is not None
            and not -1 <= start_m <= (row_m := self._rows[row][1].line.length_m) - length_m + 1
        ):
            raise CountRefused(
                cells.where, f" runs off its row, which is {row_m:.1f} m long. Correct its place."
            )
        return row, start_m, length_m

    def _vine_spacing_m(self, row: int | None) -> float:
        return self._options.vine_spacing_of(None if row is None else self._rows[row][0].name)

    def _by_place(self, cells: _Cells, lon: float, lat: float) -> tuple[int | None, float]:
        """Its row, and how far along that its middle is."""
        if abs(lat) > 90 or abs(lon) > 180 or (round(lon, 4), round(lat, 4)) == (lon, lat):
            raise CountRefused(
                cells.where, ": give lat and lon in degrees with 6 decimals or more, or empty them."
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
            raise CountRefused(
                cells.where,
                f" is {abs(left_m[0]):.1f} m from the nearest row. Empty lat and lon, and give its row.",
            )
        return row, float(along_m[0])
