"""The top of the page: its title, its warnings and its main figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.survey import EARLY_ENDINGS, SurveySummary
from ground_station.maps import MapOptions, Maps, Use
from ground_station.report.bunches import Ratings
from ground_station.report.olives import lot_day, lot_name
from ground_station.report.wording import counted, day_of, metres, number, percent, some_of, weights

_WORTH_A_WARNING = 0.05  # as a share of the row, or of the bunches


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    note: str
    unit: str = ""


def title(maps: Maps, surveys: Sequence[SurveySummary]) -> str:
    names = [block.name for block in maps.blocks] or [survey.block for survey in surveys if survey.block]
    olives = all(survey.kind == "olives" for survey in surveys)
    return some_of(names) or ("Olive lots" if olives else "Vineyard survey")


def dates(surveys: Sequence[SurveySummary]) -> str:
    times = [survey.started_utc_ns for survey in surveys if survey.started_utc_ns is not None]
    return " to ".join(dict.fromkeys(map(day_of, (min(times), max(times))))) if times else ""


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
        found += _mapped(maps) if mapped else [_unmapped(maps, grapes)]
    if ratings:
        scale = "your scale" if all(survey.compactness_calibrated for survey in grapes) else "uncalibrated"
        found.append(KeyFigure("Compactness", number(ratings.mean, 1), f"OIV 204, {scale}", "of 9"))
        found.append(
            KeyFigure("Tight bunches", percent(ratings.tight_share), f"rated {options.tight:g} or more")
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


def _unmapped(maps: Maps, surveys: Sequence[SurveySummary]) -> KeyFigure:
    if all(survey.saw_nothing for survey in surveys):
        return KeyFigure("Bunches", "Not surveyed", "no frame showed anything")
    doubted = int((maps.bunches.use == Use.DOUBTED).sum())
    trusted = int((maps.bunches.use != Use.UNFAMILIAR).sum()) - doubted
    if doubted > trusted or maps.doubted_m:
        return KeyFigure(
            "Bunches", "Unreliable", f"{doubted:,} of the {len(maps.bunches.use):,} found are in doubt"
        )
    if not trusted and any(survey.unfamiliar for survey in surveys):
        return KeyFigure("Bunches", "Unreliable", f"{len(maps.bunches.use):,} found in an unfamiliar scene")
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
