"""The store's surveys, with all that the office entered, handed to the same mapping as the commands use."""

import math
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path

import msgspec

from edge.files import scratch_folder
from edge.placing import step_between
from firmware_bridge.utc import SECOND_NS, from_ns
from ground_station import maps as mapping
from ground_station.maps import CountLine, MapOptions, Maps, folded
from ground_station.receiver.store import farm
from ground_station.receiver.store.corrections import corrected_survey
from ground_station.receiver.store.database import Store
from ground_station.receiver.store.farm import HandCount
from ground_station.receiver.store.listing import SurveyEntry, list_surveys

MAX_SURVEYS = 200
_MAPS_KEPT, _SEASONS_KEPT = 6, 2
_WINTER_S = 150 * 86_400  # with no survey, between one season and the next
_SAME_ROW_M = 1.5
_REDRAWN = ": the rows were drawn again after this was counted. Check its row and vine, and save it again."


def day_of(entry: SurveyEntry) -> str:
    """In UTC, as in reports and exports, wherever the receiver runs."""
    return from_ns(entry.started_utc_s * SECOND_NS).date().isoformat()


def surveys_by_block(entries: list[SurveyEntry]) -> dict[str, list[SurveyEntry]]:
    """The grape surveys in use, by their block's folded name, in the order given."""
    grapes = [each for each in entries if each.sent.kind == "grapes" and each.removed_utc_s is None]
    grapes.sort(key=lambda each: folded(each.block))
    return {key: list(same) for key, same in groupby(grapes, lambda each: folded(each.block))}


def surveys_of(store: Store, block: str) -> list[SurveyEntry]:
    """Newest first."""
    return surveys_by_block(list_surveys(store)).get(folded(block), [])


def season_until(entries: list[SurveyEntry], day: str) -> list[SurveyEntry]:
    """Of a block's surveys, newest first, those from the season's start to this day."""
    season: list[SurveyEntry] = []
    for entry in (each for each in entries if day_of(each) <= day):
        if season and season[-1].started_utc_s - entry.started_utc_s > _WINTER_S:
            break
        season.append(entry)
    return season[:MAX_SURVEYS]


def counts_for(store: Store, entries: list[SurveyEntry]) -> dict[int, HandCount]:
    """Those of each block's latest day. The crop of an earlier one may have been thinned since."""
    blocks = surveys_by_block(entries).values()
    return farm.read_counts(
        store, [each.id for same in blocks for each in same if day_of(each) == day_of(same[0])]
    )


def options_for(store: Store, entries: list[SurveyEntry]) -> MapOptions:
    """Each block has its own vine spacing. The other settings apply when the surveys are of one block."""
    settings, blocks = farm.read_settings(store), list(surveys_by_block(entries))
    spacings_m = {
        block: each["vine_spacing_m"] for block, each in settings.items() if "vine_spacing_m" in each
    }
    own = settings.get(blocks[0], {}) if len(blocks) == 1 else {}
    own = {name: tuple(value) if isinstance(value, list) else value for name, value in own.items()}
    return MapOptions(vine_spacings_m=spacings_m, **own)


def row_start(maps: Maps, row: int) -> tuple[float, float] | None:
    line = maps.rows.line[row]
    return None if line is None else line.coords[0]


@dataclass(frozen=True)
class Mapped:
    maps: Maps
    options: MapOptions  # with the hand counts, unless one is refused
    refused: dict[int, str]  # why, by the hand count's number


@dataclass(frozen=True)
class Inputs:
    """All that maps depend on, and so the key by which they are kept."""

    entries: tuple[SurveyEntry, ...]
    farm: bytes  # GeoJSON, or empty
    options: MapOptions
    counts: tuple[tuple[int, HandCount], ...] = ()


class SurveyFiles:
    """Corrected surveys in a temporary folder, which goes when this object does."""

    def __init__(self, store: Store, entries: tuple[SurveyEntry, ...]) -> None:
        scratch = ExitStack()
        self.close = weakref.finalize(self, scratch.close)
        folder = scratch.enter_context(scratch_folder())
        self.paths = [corrected_survey(store, entry, folder) for entry in entries]


class Mapper:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.mapped = lru_cache(_MAPS_KEPT)(self._mapped)
        # A count or a rate leaves the rows as they are, and a spacing or an outline leaves the files.
        self._rows = lru_cache(_SEASONS_KEPT)(self._survey_rows)
        self._files = lru_cache(_SEASONS_KEPT)(partial(SurveyFiles, store))

    def inputs(self, entries: list[SurveyEntry]) -> Inputs:
        features = farm.farm_features(self.store)
        geojson = (
            msgspec.json.encode({"type": "FeatureCollection", "features": features}) if features else b""
        )
        counts = tuple(counts_for(self.store, entries).items())
        return Inputs(tuple(entries), geojson, options_for(self.store, entries), counts)

    def _mapped(self, inputs: Inputs) -> Mapped:
        rows = self._rows(
            Inputs(inputs.entries, inputs.farm, inputs.options.with_counts_and_zones(MapOptions()))
        )
        if not inputs.counts:
            return Mapped(rows.mapped(inputs.options), inputs.options, {})
        uncounted = self.mapped(replace(inputs, counts=()))
        lines = {number: _line(count, uncounted.maps) for number, count in inputs.counts}
        if refused := {
            number: count.place + _REDRAWN for number, count in inputs.counts if not lines[number]
        }:
            return replace(uncounted, refused=refused)
        options = replace(inputs.options, counts=tuple(filter(None, lines.values())))
        try:
            return Mapped(rows.mapped(options), options, {})
        except mapping.CountRefused as error:
            at_fault = (number for number, count in inputs.counts if count.place == error.where)
            return replace(uncounted, refused=dict.fromkeys(at_fault, str(error)))

    def _survey_rows(self, inputs: Inputs) -> "mapping.SurveyedRows":
        surveys = self._files(inputs.entries)
        with _farm_files(inputs) as blocks:
            return mapping.survey_rows(surveys.paths, replace(inputs.options, blocks=blocks))


@contextmanager
def files_of(store: Store, inputs: Inputs) -> Iterator[tuple[list[Path], tuple[Path, ...]]]:
    """The corrected surveys, and the farm's file if it has one."""
    with closing(SurveyFiles(store, inputs.entries)) as surveys, _farm_files(inputs) as blocks:
        yield surveys.paths, blocks


@contextmanager
def _farm_files(inputs: Inputs) -> Iterator[tuple[Path, ...]]:
    with scratch_folder() as folder:
        (file := folder / "farm.geojson").write_bytes(inputs.farm)
        yield (file,) if inputs.farm else ()


def count_line(count: HandCount, block: str) -> CountLine:
    names = ("row", "vine", "vines", "bunches", "weight_kg", "weighed")
    return CountLine(count.place, {"block": block} | {name: str(getattr(count, name)) for name in names})


def find_row(count: HandCount, maps: Maps) -> int | None:
    """The one row of its name that still starts where it did, whatever its block is called now."""
    rows = [row for row, name in enumerate(maps.rows.name) if name == count.row]
    if count.row_start:
        rows = [row for row in rows if _apart_m(count.row_start, row_start(maps, row)) <= _SAME_ROW_M]
    return rows[0] if len(rows) == 1 else None


def _line(count: HandCount, maps: Maps) -> CountLine | None:
    row = find_row(count, maps)
    return None if row is None else count_line(count, maps.blocks[maps.rows.block[row]].name)


def _apart_m(one: tuple[float, float], other: tuple[float, float] | None) -> float:
    return math.inf if other is None else math.hypot(*step_between(one[1], one[0], other[1], other[0]))
