"""The surveys behind an export or a report: one copy of each, less those that cannot be read."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from edge.files import Paths
from edge.survey import EARLY_ENDINGS, SurveySummary, copies_by_survey, read_summary, reading
from firmware_bridge.errors import RowscoutError
from ground_station.maps import MapOptions

if TYPE_CHECKING:
    from ground_station.maps import Maps

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Sources:
    summaries: tuple[SurveySummary, ...]
    faults: dict[Path, str]

    @property
    def paths(self) -> list[Path]:
        return [summary.path for summary in self.summaries]


class _Unreadable(RowscoutError):
    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(fault)
        self.path = path


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with reading(path) as database:
            yield database
    except RowscoutError as error:
        raise _Unreadable(path, str(error)) from error


def from_readable(surveys: Paths, write: Callable[[Sources], _Result]) -> _Result:
    """Damage can show half-way through. If `opened` meets some, `write` starts again without that survey."""
    copies, faults = copies_by_survey(surveys)
    summary_of = cache(_summary)
    while readable := [left for same in copies if (left := [path for path in same if path not in faults])]:
        try:
            sources = Sources(tuple(summary_of(same[0]) for same in readable), faults)
            result = write(sources)
        except _Unreadable as error:
            faults[error.path] = str(error)
        else:
            _warn_of(sources)
            return result
    raise RowscoutError("\n".join(faults.values()) or "No survey was given.")


def map_sources(sources: Sources, options: MapOptions) -> "Maps":
    from ground_station.maps import make_maps  # not in the base install

    maps = make_maps(sources.paths, options)
    for path, fault in zip(maps.skipped, maps.notes, strict=False):  # their notes come first
        if path in sources.paths:
            raise _Unreadable(path, fault)
        sources.faults[path] = fault  # of --compare-with
    for note in maps.notes[len(maps.skipped) :]:
        log.warning("%s", note)
    return maps


def _summary(path: Path) -> SurveySummary:
    with opened(path) as database:
        return read_summary(database, path)


def _warn_of(sources: Sources) -> None:
    for survey in sources.summaries:
        if survey.ending in EARLY_ENDINGS:
            log.warning("%s %s. What it holds is used.", survey.path, EARLY_ENDINGS[survey.ending])
        if survey.kind == "grapes" and survey.saw_nothing:
            log.warning("%s has no frame that shows anything, so its ground is not surveyed.", survey.path)
        if survey.unreliable:
            log.warning(
                "%s is UNRELIABLE: the model did not know the scene. Few bunches may not mean little fruit.",
                survey.path,
            )
    for fault in sources.faults.values():
        log.warning("Skipped: %s", fault)
