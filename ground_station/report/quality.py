"""How far the survey can be trusted, one check at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edge.compactness import NOT_CALIBRATED
from edge.survey import (
    EARLY_ENDINGS,
    Outages,
    Selection,
    SurveySummary,
    describe_clock,
    describe_outages,
    in_words,
)
from firmware_bridge.wording import counted, some_of
from ground_station.maps import Maps, Use, explained
from ground_station.report.wording import metres, number, percent

Grade = Literal["good", "note", "poor"]

USES = {
    Use.COUNTED: "counted",
    Use.SEEN_AGAIN: "seen on a further pass, and averaged in",
    Use.SET_ASIDE: "set aside for a later or surer pass",
    Use.OFF_ROW: "away from every row",
    Use.NO_MOUNT: "not placed on a row",
    Use.NO_FIX: "without a position",
    Use.UNFAMILIAR: "from an unfamiliar scene, so unreliable",
    Use.DOUBTED: "on ground that is in doubt",
}
_FIXES = {"rtk_fixed": "RTK fixed", "rtk_float": "RTK float", "dgps": "differential", "gps": "plain GPS"}
_NOTE_ABOVE, _POOR_ABOVE = 0.02, 0.2  # shares of the frames, or of the row


@dataclass(frozen=True)
class Check:
    topic: str
    grade: Grade
    text: str


def check_quality(selection: Selection, maps: Maps, surveys: Sequence[SurveySummary]) -> list[Check]:
    checks: list[Check | None] = []
    if grapes := [survey for survey in surveys if survey.kind == "grapes"]:
        checks += [_position(selection, grapes), _frames(grapes), _interruptions(grapes), _scene(grapes)]
        checks += [*_doubts(maps, grapes), _mount(grapes), _clock(grapes)]
        checks += [_rows(maps), _bunches(maps), _compactness(grapes)]
    return [check for check in (*checks, _olives(maps), _terms(surveys)) if check]


def _graded(bad_share: float) -> Grade:
    return "poor" if bad_share > _POOR_ABOVE else "note" if bad_share > _NOTE_ABOVE else "good"


def _total(surveys: Sequence[SurveySummary], name: str) -> int:
    return sum(getattr(survey, name) for survey in surveys)


def _tally(surveys: Sequence[SurveySummary], name: str) -> dict[str, int]:
    return dict(sum((Counter(getattr(survey, name)) for survey in surveys), Counter()).most_common())


def _position(selection: Selection, surveys: Sequence[SurveySummary]) -> Check:
    placed = _total(surveys, "frames_with_position") / max(_total(surveys, "frames"), 1)
    if not placed and (along := _total(surveys, "bunches_along_row")):
        text = (
            f"{counted(along, 'bunch is', 'bunches are')} placed along the row by the picture's own travel."
        )
        return Check("Position", "note", f"There was no GPS. {text}")
    if not placed:
        return Check("Position", "poor", "No frame has a position: there was no GPS fix.")
    text = f"{percent(placed)} of the frames have a position."
    if fixes := _fix_qualities(selection, surveys):
        shares = (f"{percent(count / fixes.total())} {name}" for name, count in fixes.most_common())
        text += f" Fixes: {', '.join(shares)}."
    errors = [
        (
            survey.mean_position_error_m,
            survey.bunches - survey.bunches_without_position - survey.bunches_at_vehicle,
        )
        for survey in surveys
        if survey.mean_position_error_m is not None
    ]
    grade = _graded(1 - placed)
    if errors:
        error_m = sum(error * count for error, count in errors) / max(sum(count for _, count in errors), 1)
        text += f" Bunches are placed within {number(error_m, 2)} m on average (95% radius)."
        grade = "note" if grade == "good" and error_m > 1 else grade
    return Check("Position", grade, text)


def _fix_qualities(selection: Selection, surveys: Sequence[SurveySummary]) -> Counter[str]:
    tallies = ", ".join(f"count(*) FILTER (WHERE quality = '{quality}')" for quality in _FIXES)
    fixes: Counter[str] = Counter()
    for survey in surveys:
        with selection.reading(survey.path) as database:
            total, *counts = database.execute(f"SELECT count(*), {tallies} FROM fixes").fetchone()
        fixes += Counter(
            dict(zip(_FIXES.values(), counts, strict=True)) | {"of unknown quality": total - sum(counts)}
        )
    return fixes


def _frames(surveys: Sequence[SurveySummary]) -> Check:
    frames, dropped, blind = (
        _total(surveys, "frames"),
        _total(surveys, "dropped_frames"),
        _tally(surveys, "blind_outside_turns"),
    )
    text = f"{counted(frames, 'frame')} taken, {number(dropped) if dropped else 'none'} dropped. "
    turns = sum(survey.dark_turns.count for survey in surveys)
    if turns:
        text += f"The dark ones of {counted(turns, 'turn')} between rows are left out. "
    if blind:
        text += f"These showed nothing usable: {in_words(blind)}."
    else:
        text += f"All {'the others ' * bool(turns)}were clear enough to count from."
    blurred = _tally(surveys, "not_rated").get("blurred", 0)
    if blurred:
        text += f" {counted(blurred, 'bunch was', 'bunches were')} too blurred to rate."
    if skipped := sum(len(survey.skipped_files) for survey in surveys):
        text += f" {counted(skipped, 'file')} could not be read."
    # Dropped frames cost nothing while the rest overlap, and dark ones may be off the rows.
    useless = sum(blind.values()) + skipped
    if useless >= (frames + skipped) / 2:
        return Check("Frames", "poor", text)
    text += " At night, a gap or the ground past a row's end is dark too." if "dark" in blind else ""
    flawed = useless + dropped > _NOTE_ABOVE * frames or blurred > _NOTE_ABOVE * _total(surveys, "bunches")
    return Check("Frames", "note" if flawed else "good", text)


def _which(count: int, total: int) -> str:
    return "The survey" if total == 1 else "One survey" if count == 1 else f"Each of {count:,} surveys"


def _interruptions(surveys: Sequence[SurveySummary]) -> Check:
    sentences = [
        f"{_which(count, len(surveys))} {EARLY_ENDINGS[ending]}."
        for ending, count in Counter(survey.ending for survey in surveys).items()
        if ending in EARLY_ENDINGS
    ]
    for label, name in (("The camera", "camera_outages"), ("The fix", "gps_outages")):
        each = [getattr(survey, name) for survey in surveys]
        if count := sum(outages.count for outages in each):
            sentences.append(
                f"{label} was {describe_outages(Outages(count, sum(o.duration_s for o in each)))}."
            )
    if missed_m := _total(surveys, "missed_m"):
        sentences.append(f"{number(missed_m, 1)} m of driving went by unseen, and is not taken as bare.")
    return Check("Interruptions", "note" if sentences else "good", " ".join(sentences) or "None.")


def _scene(surveys: Sequence[SurveySummary]) -> Check:
    if all(survey.unfamiliar is None for survey in surveys):
        return Check("Scene", "note", "It is not known whether the scene was familiar to the model.")
    share = _total(surveys, "unreliable_frames") / max(_total(surveys, "frames"), 1)
    text = (
        f"{percent(share)} of the frames were unfamiliar to the model."
        if share
        else "Familiar to the model throughout."
    )
    if unreliable := sum(bool(survey.unfamiliar) for survey in surveys):
        return Check("Scene", "poor", f"{text} Unreliable as a result: {counted(unreliable, 'survey')}.")
    return Check("Scene", _graded(share), text)


def _doubts(maps: Maps, surveys: Sequence[SurveySummary]) -> Iterator[Check]:
    """One for each cause. There is no tick for having none, since format 1 never looked for any."""
    frames = Counter(_tally(surveys, "doubted_frames"))
    if "unfamiliar" in maps.doubted_m:
        frames["unfamiliar"] = _total(surveys, "unreliable_frames")
    in_view_m = sum(block.seen_m + block.doubted_m for block in maps.blocks)
    for doubt, count in frames.most_common():
        share, blank_m = count / max(_total(surveys, "frames"), 1), maps.doubted_m.get(doubt, 0)
        extent = f"{percent(share)} of the frames"
        if blank_m:
            extent += f", which leaves {percent(blank_m / in_view_m)} of the row blank ({metres(blank_m)})"
            share = max(share, blank_m / in_view_m)
        yield Check(
            "Count in doubt", "poor" if share > _POOR_ABOVE else "note", explained(doubt, extent).plain
        )


def _mount(surveys: Sequence[SurveySummary]) -> Check | None:
    findings = [warning.partition(". ")[0] for survey in surveys for warning in survey.mount_warnings]
    text = " ".join(f"{each[0].upper()}{each[1:]}." for each in list(dict.fromkeys(findings))[:6])
    return Check("Mount", "poor", text) if findings else None


def _clock(surveys: Sequence[SurveySummary]) -> Check | None:
    offsets_s = [offset_s for survey in surveys for offset_s in survey.clock_offsets_s]
    findings = Counter(map(describe_clock, offsets_s)).most_common(6)
    text = " ".join(
        f"{finding[0].upper()}{finding[1:]} ({counted(count, 'recording')})." for finding, count in findings
    )
    return Check("Clock", "note" if None in offsets_s else "good", text) if offsets_s else None


def _rows(maps: Maps) -> Check | None:
    stretches, seen_m = maps.stretches, np.nan_to_num(maps.stretches.seen_m)
    if not seen_m.any():
        return None
    unsure_m = seen_m[stretches.uncertain.astype(bool)].sum()
    source = (
        "come from your file"
        if all(block.rows_given for block in maps.blocks)
        else "were found from the track"
        if any(block.grid for block in maps.blocks)
        else "were named in the field"
    )
    both = seen_m[stretches.sides == 2].sum() / seen_m.sum()
    sides = f"{percent(both)} of it from both sides" if both else "from one side only"
    text = f"Rows {source}. {metres(seen_m.sum())} was seen, {sides}. "
    text += (
        f"{metres(unsure_m)} may belong to a neighbouring row."
        if unsure_m
        else "No pass is in doubt as to its row."
    )
    return Check("Rows", _graded(unsure_m / seen_m.sum()), text)


def _bunches(maps: Maps) -> Check | None:
    counts = np.bincount(maps.bunches.use, minlength=len(Use))
    if not counts.any():
        return None
    parts = "; ".join(f"{counts[use]:,} {words}" for use, words in USES.items() if counts[use])
    if counts[Use.COUNTED] == counts.sum():
        return Check("Bunches", "good", f"All {counts.sum():,} that were logged lie on a row, and count.")
    lost = counts[[Use.OFF_ROW, Use.NO_MOUNT, Use.NO_FIX, Use.UNFAMILIAR, Use.DOUBTED]].sum()
    return Check("Bunches", _graded(lost / counts.sum()), f"{counts.sum():,} were logged: {parts}.")


def _compactness(surveys: Sequence[SurveySummary]) -> Check | None:
    bunches, not_rated = _total(surveys, "bunches"), _tally(surveys, "not_rated")
    if not bunches:
        return None
    calibrated = {survey.compactness_calibrated for survey in surveys if survey.bunches}
    text = "Calibrated to your own ratings."
    if calibrated == {False}:
        text = f"Ratings are {NOT_CALIBRATED}: use them to compare places, not as an official score."
    elif len(calibrated) > 1:
        text = f"Only some surveys are on your own scale. The others are {NOT_CALIBRATED}."
    if not_rated:
        share = sum(not_rated.values()) / bunches
        text += f" {percent(share)} of the bunches were not rated: {in_words(not_rated)}."
    return Check("Compactness", "good" if calibrated == {True} else "note", text)


def _olives(maps: Maps) -> Check | None:
    graded = [lot for lot in maps.olive_lots if lot.maturity_index is not None]
    if not graded:
        return None
    if plain := sum(not lot.calibrated for lot in graded):
        text = f"{plain:,} of {counted(len(graded), 'lot')} had no chart, so the light may shift the index."
        return Check("Olive colour", _graded(plain / len(graded)), text)
    return Check("Olive colour", "good", "Every lot was calibrated by a colour chart.")


def _terms(surveys: Sequence[SurveySummary]) -> Check:
    unknown = "its terms were not recorded"
    terms = {
        f"{survey.model}: {'; '.join((survey.model_terms or unknown).splitlines())}" for survey in surveys
    }
    free = all(survey.model_terms == "commercial use allowed" for survey in surveys)
    return Check("Model's terms", "good" if free else "note", some_of(sorted(terms), 6) + ".")
