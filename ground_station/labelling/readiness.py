"""How far the labels have come, and what teaching would miss. The page says so before it starts."""

from dataclasses import dataclass, field

from firmware_bridge.wording import counted
from ground_station.labelling.kinds import Kind

MIN_BOXED_PHOTOS = 4  # with fruit, before any is held out


@dataclass(frozen=True)
class LabelCounts:
    """How far one kind of labelling has come."""

    labelled: list[str] = field(default_factory=list)
    started: list[str] = field(default_factory=list)  # photos with boxes that are not finished
    counts: dict[str, int] = field(default_factory=dict)  # clicks by class, or "photos", or "bunches"
    fault: str | None = None  # why this kind cannot be labelled here


@dataclass(frozen=True)
class Readiness:
    missing: str | None = None  # teaching cannot start without it
    warning: str | None = None  # it can, but the grower should know
    unfinished: str | None = None  # a photo to go back to


def readiness(kind: Kind, tally: LabelCounts, teacher_lack: str | None) -> Readiness:
    """`teacher_lack` is why the teacher cannot label these photos, if it cannot."""
    total = sum(tally.counts.values())
    if tally.fault:
        return Readiness(tally.fault)
    if kind == "boxes":
        return _for_boxes(tally, teacher_lack)
    if kind == "compactness":
        from ground_station.training import MIN_BUNCHES

        if total < MIN_BUNCHES:
            more = counted(MIN_BUNCHES - total, "more bunch", "more bunches")
            return Readiness(f"Rate {more}. Teaching needs {MIN_BUNCHES}, from loose to tight.")
    elif kind == "olives":
        if not total:
            return Readiness("Tap some olives first, of each colour that you have.")
    elif not 0 < tally.counts.get("grape", 0) < total:
        return Readiness("Tap some grapes, and some things that are not grapes. Teaching needs both.")
    return Readiness()


def _for_boxes(tally: LabelCounts, teacher_lack: str | None) -> Readiness:
    unfinished = next(iter(tally.started), None)
    if teacher_lack and not tally.counts["photos"]:
        advice = "Without the teacher, box every bunch in a photo and press Done."
        return Readiness(f"No photo is finished. {teacher_lack} {advice}", unfinished=unfinished)
    if unfinished:
        photos = counted(len(tally.started), "unfinished photo")
        warning = f"Your boxes on {photos} would be left out. A photo counts once you press Done."
        return Readiness(warning=warning, unfinished=unfinished)
    return Readiness()
