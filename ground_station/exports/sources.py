"""The surveys behind an export or a report, and what the user must be told of them."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from edge.files import Paths
from edge.survey import EARLY_ENDINGS, Selection, SurveySummary, read_summary, with_selection
from firmware_bridge.wording import some_are
from ground_station.maps import TOPICS, MapOptions, Topic, explained

if TYPE_CHECKING:
    from ground_station.maps import Maps

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Sources:
    selection: Selection
    summaries: tuple[SurveySummary, ...]

    def mapped(self, options: MapOptions, topics: Iterable[Topic] = TOPICS) -> "Maps":
        from ground_station.maps import SurveyedRows  # not in the base install

        maps = SurveyedRows(self.selection, options).mapped(options)
        for note in maps.notes_on(*topics):
            if note not in self.selection.notes:
                log.warning("%s", note)
        return maps


def with_sources(surveys: Paths, write: Callable[[Sources], _Result]) -> _Result:
    def use(selection: Selection) -> _Result:
        summaries = []
        for path in selection.paths:
            with selection.reading(path) as database:
                summaries.append(read_summary(database, path))
        result = write(sources := Sources(selection, tuple(summaries)))
        _warn_of(sources)
        return result

    return with_selection(surveys, use)


def _warn_of(sources: Sources) -> None:
    for survey in sources.summaries:
        if survey.ending in EARLY_ENDINGS:
            log.warning("%s %s. What it holds is used.", survey.path, EARLY_ENDINGS[survey.ending])
        if survey.kind == "grapes" and survey.saw_nothing:
            log.warning("%s has no frame that shows anything, so its ground is not surveyed.", survey.path)
        if survey.unfamiliar:
            log.warning(
                "%s is UNRELIABLE: the model did not know the scene. Few bunches may not mean little fruit.",
                survey.path,
            )
        for doubt, count in survey.doubted_frames.items():
            log.warning(
                "%s: %s",
                survey.path,
                explained(doubt, f"{some_are(count, survey.frames, 'frame')} unreliable"),
            )
    for note in sources.selection.notes:
        log.warning("%s", note)
    for fault in sources.selection.faults.values():
        log.warning("Skipped: %s", fault)
