"""The top of the page: its title, its warnings and its main figures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.survey import EARLY_ENDINGS, SurveySummary
from firmware_bridge.utc import from_ns
from firmware_bridge.wording import counted, day, some_of
from ground_station.maps import MapOptions, Maps, Use
from ground_station.report.bunches import Ratings
from ground_station.report.wording import (
    day_of,
    lot_day,
    lot_name,
    lot_time,
    metres,
    number,
    percent,
    weights,
)

_WORTH_A_WARNING = 0.05  # as a share of the row, or of the bunches
_MOST_UNMAPPED_FIGURES = 6


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    note: str
    unit: str = ""


def title(maps: Maps, surveys: Sequence[SurveySummary]) -> str:
    unmapped = [maps.surveys[index].block for index in _unmapped_surveys(maps)]
    names = [block.name for block in maps.blocks] + list(filter(None, unmapped))
    olives = all(survey.kind == "olives" for survey in surveys)
    return some_of(names) or ("Olive lots" if olives else "Vineyard survey")


def dates(maps: Maps) -> str:
    """Of all that the figures rest on. What has no time of its own is dated by when it was counted."""
    seen_s = maps.stretches.utc_s[np.isfinite(maps.stretches.utc_s)]
    times = [from_ns(int(1e9 * each)) for each in (seen_s.min(), seen_s.max())] if len(seen_s) else []
    times += [from_ns(maps.surveys[index].utc_ns) for index in _unmapped_surveys(maps)]
    times += [lot_time(lot) or from_ns(maps.surveys[lot.survey].utc_ns) for lot in maps.olive_lots]
    times = times or [from_ns(survey.utc_ns) for survey in maps.surveys]
    days = " to ".join(dict.fromkeys(map(day, (min(times), max(times)))))
    timed = any(survey.timed for survey in maps.surveys) or any(lot.time for lot in maps.olive_lots)
    return days if timed else f"Counted on {days}"


def _unmapped_surveys(maps: Maps) -> list[int]:
    mapped = set(maps.passes.survey.tolist())
    return [
        index for index, survey in enumerate(maps.surveys) if survey.kind == "grapes" and index not in mapped
    ]


def warnings(maps: Maps, surveys: Sequence[SurveySummary], skipped: int) -> list[tuple[str, str]]:
    """What a reader must know before any figure: a heading, and a sentence."""

    def which(count: int) -> str:
        return "This survey" if len(surveys) == 1 else f"{count:,} of the {len(surveys):,} surveys"

    found = []
    if unreliable := sum(bool(survey.unfamiliar) for survey in surveys):
        text = "showed a scene that the model does not know. Few bunches there may not mean little fruit."
        found.append(("Unreliable", f"{which(unreliable)} {text}"))
    doubted_m, seen_m = sum(maps.doubted_m.values()), sum(block.seen_m for block in maps.blocks)
    doubted = (maps.bunches.use == Use.DOUBTED).sum()
    if doubted_m > _WORTH_A_WARNING * seen_m or doubted > _WORTH_A_WARNING * len(maps.bunches.use):
        ground = f", and {percent(doubted_m / (doubted_m + seen_m))} of the row is blank" if doubted_m else ""
        text = f"The figures leave out {counted(doubted, 'logged bunch', 'logged bunches')}{ground}."
        found.append(("In doubt", f"{text} “Survey quality” gives the cause and the fix."))
    if blind := sum(survey.kind == "grapes" and survey.saw_nothing for survey in surveys):
        found.append(
            (
                "Not surveyed",
                f"{which(blind)} had no frame that showed anything. Check the lamp and the lens.",
            )
        )
    if cut := sum(survey.ending in EARLY_ENDINGS for survey in surveys):
        found.append(
            ("Ended early", f"{which(cut)} did not end in the usual way. All that was logged is shown.")
        )
    if skipped:
        found.append(
            (
                "Incomplete",
                f"{counted(skipped, 'file')} could not be read, and nothing here comes from there.",
            )
        )
    return found


def figures(
    maps: Maps, surveys: Sequence[SurveySummary], ratings: Ratings | None, options: MapOptions
) -> list[KeyFigure]:
    found = []
    if grapes := [survey for survey in surveys if survey.kind == "grapes"]:
        mapped = any(block.bunches is not None for block in maps.blocks)
        found += (_mapped(maps) if mapped else []) + _unmapped_figures(maps, grapes, mapped)
    if ratings:
        scale = "your scale" if all(survey.compactness_calibrated for survey in grapes) else "uncalibrated"
        found.append(KeyFigure("Compactness", number(ratings.mean, 1), f"OIV 204, {scale}", "of 9"))
        found.append(
            KeyFigure(
                "Tight bunches",
                percent(ratings.tight_share),
                f"{options.tight:g} or more, of {number(ratings.rated)} rated",
            )
        )
    return found + _olives(maps)


def _mapped(maps: Maps) -> list[KeyFigure]:
    blocks = [block for block in maps.blocks if block.bunches is not None]
    bunches, seen_m = sum(block.bunches or 0 for block in blocks), sum(block.seen_m for block in blocks)
    gap_m = sum(block.gap_m or 0 for block in blocks)
    doubted = f", and not in the {metres(sum(maps.doubted_m.values()))} in doubt" if maps.doubted_m else ""
    return [
        KeyFigure("Bunches seen", number(bunches), f"in {metres(seen_m)} of row{doubted}"),
        KeyFigure("Bunches per metre", number(bunches / seen_m if seen_m else None, 1), "seen by the camera"),
        _yield(maps),
        KeyFigure(
            "Row with no fruit",
            percent(gap_m / seen_m if seen_m else None),
            f"{metres(gap_m)} in {counted(len(maps.gaps.row), 'gap')}" if gap_m else "no gap was found",
        ),
    ]


def _yield(maps: Maps) -> KeyFigure:
    weighed = [block.harvest.tonnes for block in maps.blocks if block.harvest and block.harvest.tonnes]
    if not weighed:
        needs = "bunch weights" if any(block.harvest for block in maps.blocks) else "hand counts"
        return KeyFigure("Yield", "Unknown", f"needs {needs}")
    unit, value, low, high = weights([sum(each) for each in zip(*weighed, strict=True)])
    part = f", {len(weighed)} of {len(maps.blocks)} blocks" if len(weighed) < len(maps.blocks) else ""
    return KeyFigure("Yield", value, f"likely {low} to {high} {unit}{part}", unit)


def _unmapped_figures(maps: Maps, surveys: Sequence[SurveySummary], beside_mapped: bool) -> list[KeyFigure]:
    """One for each block and day, since a sum over two dates is true on neither."""
    grapes = [index for index, survey in enumerate(maps.surveys) if survey.kind == "grapes"]
    groups: dict[str, list[int]] = defaultdict(list)
    for index in _unmapped_surveys(maps) if beside_mapped else grapes:
        survey = maps.surveys[index]
        groups[f"{survey.title or 'No block'}, {day_of(survey.utc_ns)}"].append(index)
    if len(groups) > _MOST_UNMAPPED_FIGURES:
        count = sum(map(len, groups.values()))
        return [
            KeyFigure("Not mapped to rows", number(count), "“Survey quality” lists each count", "surveys")
        ]
    found, by_id = [], {survey.id: survey for survey in surveys}
    for name, indices in groups.items():
        use = maps.bunches.use[np.isin(maps.bunches.survey, indices)]
        own = [by_id[maps.surveys[index].id] for index in indices]
        figure = _unmapped(use, own, bool(maps.doubted_m) and not beside_mapped)
        if beside_mapped or len(groups) > 1:
            figure = replace(figure, label=name, unit="bunches" if figure.label == "Bunches seen" else "")
        found.append(figure)
    return found


def _unmapped(use: np.ndarray, surveys: Sequence[SurveySummary], row_in_doubt: bool) -> KeyFigure:
    if all(survey.saw_nothing for survey in surveys):
        return KeyFigure("Bunches", "Not surveyed", "no frame showed anything")
    doubted = int((use == Use.DOUBTED).sum())
    trusted = int((use != Use.UNFAMILIAR).sum()) - doubted
    if doubted > trusted or row_in_doubt:
        return KeyFigure("Bunches", "Unreliable", f"{doubted:,} of the {len(use):,} found are in doubt")
    if not trusted and any(survey.unfamiliar for survey in surveys):
        return KeyFigure("Bunches", "Unreliable", f"{len(use):,} found in an unfamiliar scene")
    more = f"{doubted:,} more are in doubt; " if doubted else ""
    return KeyFigure(
        "Bunches seen", number(trusted), f"{more}not mapped to rows, so a second pass counts again"
    )


def _olives(maps: Maps) -> list[KeyFigure]:
    lots = maps.olive_lots
    if not lots:
        return []
    found = [
        KeyFigure(
            "Olive lots",
            number(len(lots)),
            f"{counted(sum(sum(lot.classes) for lot in lots), 'olive')} graded",
        )
    ]
    if graded := [lot for lot in lots if lot.maturity_index is not None]:
        last = max(reversed(graded), key=lambda lot: lot.time or "")
        note = (
            lot_name(last)
            + (f", {lot_day(last)}" if last.time else "")
            + ("" if last.calibrated else ", uncalibrated")
        )
        found.append(KeyFigure("Latest skin index", number(last.maturity_index, 1), note, "of 4"))
    return found
