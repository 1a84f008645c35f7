"""A survey's totals, read back from its log."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.compactness import NOT_CALIBRATED
from edge.survey.doubt import DOUBTS, LATER_DOUBT, Doubt
from edge.survey.reader import reading
from firmware_bridge.screening import describe_wild_fixes

_DOUBTED_SHARE = 0.1
EARLY_ENDINGS = {
    None: "was cut short or is still being written",
    "cut": "was cut by a power loss",
    "disk_full": "ended because the disk was full",
    "failed": "ended on a fault",
}


@dataclass(frozen=True)
class Outages:
    count: int
    duration_s: float  # of those that ended


@dataclass(frozen=True)
class SurveySummary:
    path: Path
    id: str
    kind: str
    block: str | None
    device: str
    model: str
    model_terms: str | None
    started_utc_ns: int | None  # None if no frame has a time in UTC
    simulated: bool
    unfamiliar: bool | None  # the model did not know most of the scene; None if it cannot tell
    ending: str | None  # None while it is being written, and after a power cut
    frames: int
    frames_with_position: int
    unreliable_frames: int  # unfamiliar to the model
    doubted_frames: dict[Doubt, int]  # by cause
    clock_offsets_s: tuple[float | None, ...]  # of each recording that was compared with its track
    mount_warnings: tuple[str, ...]  # each a finding, and then its fix
    duration_s: float
    dropped_frames: int
    blind_frames: dict[str, int]  # by reason
    kept_frames: int
    missed_m: float  # driven with no usable frame
    camera_outages: Outages
    gps_outages: Outages
    wild_fixes: int  # dropped, as no vehicle could have reached them
    skipped_files: tuple[str, ...]
    bunches: int
    unreliable_bunches: int  # whatever the cause
    doubted_bunches: dict[Doubt, int]
    bunches_without_position: int
    bunches_at_vehicle: int
    bunches_with_size: int
    mean_closure: float | None
    mean_compactness: float | None
    compactness_calibrated: bool
    not_rated: dict[str, int]  # bunches, by reason
    mean_position_error_m: float | None  # of the bunches that are placed on the row
    row: str | None = None
    bunches_along_row: int = 0  # placed by the picture's travel
    row_warnings: tuple[str, ...] = ()  # each a finding, and then its fix

    @property
    def unreliable(self) -> bool | None:
        """The count as a whole is in doubt: the scene was unfamiliar, or a tenth of the rest is doubted."""
        doubted = (
            sum(self.doubted_frames.values()) / max(self.frames - sum(self.blind_frames.values()), 1),
            sum(self.doubted_bunches.values()) / max(self.bunches, 1),
        )
        return True if max(doubted) >= _DOUBTED_SHARE else self.unfamiliar

    @property
    def saw_nothing(self) -> bool:
        """Then its count of 0 says nothing about the vines."""
        return sum(self.blind_frames.values()) == self.frames


def summarise(path: str | Path) -> SurveySummary:
    with reading(Path(path)) as database:
        return read_summary(database, Path(path))


def read_summary(database: sqlite3.Connection, path: Path) -> SurveySummary:
    survey_id, kind, block, device, model, terms, simulated, unreliable, ending, calibrated = (
        database.execute(
            "SELECT id, kind, block, device, model, model_terms, simulated, unreliable, ending,"
            " compactness_calibrated FROM survey"
        ).fetchone()
    )
    frames, with_position, unfamiliar, duration_s, started_ns, blind, kept, doubts = database.execute(
        "SELECT count(*), count(lat), total(unreliable), coalesce(max(time_ns) - min(time_ns), 0) / 1e9,"
        " min(utc_ns), count(blind), count(kept), count(doubt) FROM frames"
    ).fetchone()
    (dropped,) = database.execute("SELECT coalesce(sum(dropped_frames), 0) FROM cameras").fetchone()
    (missed_m,) = database.execute(
        "SELECT total(distance_m) FROM events WHERE kind = 'ground_missed'"
    ).fetchone()
    (wild_fixes,) = database.execute("SELECT total(detail) FROM events WHERE kind = 'wild_fixes'").fetchone()
    offsets = database.execute("SELECT duration_s FROM events WHERE kind = 'clock_offset' ORDER BY id")
    bunches, doubted, placed, at_vehicle, sized, closure, compactness, error_m, along_row = database.execute(
        "SELECT count(*), total(unreliable), count(lat), total(placement = 'vehicle'), count(width_cm),"
        " avg(closure), avg(compactness), avg(iif(placement = 'vehicle', NULL, position_error_m)),"
        " count(along_m) FROM bunches"
    ).fetchone()
    return SurveySummary(
        path=path,
        id=survey_id,
        kind=kind,
        block=block,
        device=device,
        model=model,
        model_terms=terms,
        started_utc_ns=started_ns,
        simulated=bool(simulated),
        unfamiliar=None if unreliable is None else bool(unreliable),
        ending=ending,
        frames=frames,
        frames_with_position=with_position,
        unreliable_frames=int(unfamiliar),
        doubted_frames=_tally(database, "frames", "doubt") if doubts else {},
        clock_offsets_s=tuple(offset_s for (offset_s,) in offsets),
        doubted_bunches=_tally(database, "bunches", "doubt") if doubts else {},
        mount_warnings=_details(database, "mount_warning"),
        duration_s=duration_s,
        dropped_frames=dropped,
        blind_frames=_tally(database, "frames", "blind") if blind else {},
        kept_frames=kept,
        missed_m=missed_m,
        camera_outages=_outages(database, "camera"),
        gps_outages=_outages(database, "gps"),
        wild_fixes=int(wild_fixes),
        skipped_files=_details(database, "skipped_file"),
        bunches=bunches,
        unreliable_bunches=bunches if unreliable else int(doubted),
        bunches_without_position=bunches - placed,
        bunches_at_vehicle=int(at_vehicle),
        bunches_with_size=sized,
        mean_closure=closure,
        mean_compactness=compactness,
        compactness_calibrated=bool(calibrated),
        not_rated=_tally(database, "bunches", "not_rated"),
        mean_position_error_m=error_m,
        row=database.execute("SELECT row_name FROM survey").fetchone()[0],
        bunches_along_row=along_row,
        row_warnings=_details(database, "row_warning"),
    )


def _tally(database: sqlite3.Connection, table: str, column: str) -> dict[Any, int]:
    return dict(
        database.execute(
            f"SELECT {column}, count(*) FROM {table} WHERE {column} NOT NULL GROUP BY 1 ORDER BY 2 DESC"
        )
    )


def _details(database: sqlite3.Connection, kind: str) -> tuple[str, ...]:
    events = database.execute("SELECT detail FROM events WHERE kind = ? ORDER BY id", (kind,))
    return tuple(detail for (detail,) in events)


def _outages(database: sqlite3.Connection, source: str) -> Outages:
    return Outages(
        *database.execute(
            "SELECT count(*) FILTER (WHERE kind = :lost),"
            " total(duration_s) FILTER (WHERE kind = :back) FROM events",
            {"lost": f"{source}_lost", "back": f"{source}_back"},
        ).fetchone()
    )


def in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in counts.items())


def describe(summary: SurveySummary) -> str:
    """The closing summary, for people."""
    frames = f"{summary.frames:,} over {summary.duration_s:,.1f} s"
    frames += f", {summary.frames_with_position:,} with a position"
    if summary.dropped_frames:
        frames += f", {summary.dropped_frames:,} dropped"
    if summary.kept_frames:
        frames += f", {summary.kept_frames:,} kept"
    lines = [("Survey", str(summary.path))]
    if summary.simulated:
        lines.append(("Input", "simulated: these are not real vines"))
    if summary.block:
        lines.append(("Block", summary.block))
    if summary.row:
        lines.append(("Row", summary.row))
    lines += [("Model", summary.model), ("Frames", frames)]
    if summary.skipped_files:
        lines.append(("Skipped", f"{len(summary.skipped_files):,} of the files could not be read"))
    lines += _fault_lines(summary)
    counted = "not surveyed: no frame showed anything" if summary.saw_nothing else f"{summary.bunches:,}"
    if summary.unreliable_bunches:
        counted += f", {summary.unreliable_bunches:,} of them in doubt"
    lines.append(("Bunches", counted))
    if summary.mean_closure is not None:
        lines.append(("Closure", f"{summary.mean_closure:.2f} on average"))
    if summary.mean_compactness is not None:
        rated = summary.bunches - sum(summary.not_rated.values())
        scale = "calibrated" if summary.compactness_calibrated else NOT_CALIBRATED
        lines.append(
            ("Compactness", f"{summary.mean_compactness:.1f} on average over {rated:,} (OIV 204, {scale})")
        )
    if summary.not_rated:
        lines.append(("Not rated", in_words(summary.not_rated)))
    lines += [("Placed", line) for line in _placing_lines(summary)]
    if summary.mean_position_error_m is not None:
        lines.append(
            ("Accuracy", f"places within {summary.mean_position_error_m:.2f} m on average (95% radius)")
        )
    lines += [("Clock", describe_clock(offset_s)) for offset_s in summary.clock_offsets_s]
    lines += [("Row", warning) for warning in summary.row_warnings]
    lines += _doubt_lines(summary)
    lines += [("Mount", warning) for warning in summary.mount_warnings]
    return "\n".join(f"{label:<12}{text}" for label, text in lines)


def describe_clock(offset_s: float | None) -> str:
    if offset_s is None:
        return "not checked: the picture and the track share no start, stop or turn within 15 s"
    if not offset_s:
        return "agrees with the track's, by the starts, stops and turns in both"
    late = "behind" if offset_s > 0 else "ahead of"
    return f"{abs(offset_s):.1f} s {late} the track's, by the starts, stops and turns in both, and corrected"


def _doubt_lines(summary: SurveySummary) -> list[tuple[str, str]]:
    lines = []
    label = "UNRELIABLE" if summary.unreliable else "Unreliable"
    for doubt, frames in summary.doubted_frames.items():
        cause, fix = DOUBTS.get(doubt, LATER_DOUBT)
        lines.append((label, f"{cause}, in {frames:,} of {summary.frames:,} frames: {fix}"))
    if summary.unfamiliar:
        lines.append((label, "the model does not know this scene, so the count may be far out"))
    elif summary.unreliable_frames:
        marked = f"{summary.unreliable_frames:,} frames unfamiliar to the model"
        lines.append(("Unreliable", f"{marked}, and the bunches taken from them"))
    return lines


def _fault_lines(summary: SurveySummary) -> list[tuple[str, str]]:
    lines = []
    if summary.ending in EARLY_ENDINGS:
        lines.append(("Ending", f"the survey {EARLY_ENDINGS[summary.ending]}"))
    if summary.blind_frames:
        lines.append(("Blind", f"frames that showed nothing: {in_words(summary.blind_frames)}"))
    for label, outages in (("Camera", summary.camera_outages), ("GPS", summary.gps_outages)):
        if outages.count:
            lines.append((label, describe_outages(outages)))
    if summary.wild_fixes:
        lines.append(("GPS", describe_wild_fixes(summary.wild_fixes)))
    if summary.missed_m:
        lines.append(("Missed", f"{summary.missed_m:,.1f} m not surveyed"))
    return lines


def describe_outages(outages: Outages) -> str:
    times = "once" if outages.count == 1 else f"{outages.count:,} times"
    return f"lost {times}" + (f", for {outages.duration_s:,.1f} s" if outages.duration_s else "")


def _placing_lines(summary: SurveySummary) -> list[str]:
    if summary.bunches_along_row and summary.mean_position_error_m is None:
        return [f"{summary.bunches_along_row:,} along the row, by the picture's travel"]
    nowhere, at_vehicle = summary.bunches_without_position, summary.bunches_at_vehicle
    sized = min(summary.bunches_with_size, summary.bunches - nowhere - at_vehicle)  # travel gives sizes too
    unsized = summary.bunches - nowhere - at_vehicle - sized
    counts = {
        "where they hang": sized,
        "at the middle of the view, without sizes: give --hfov to `rowscout place`": unsized,
        "at the vehicle, without sizes: --side, --distance or the heading was unknown": at_vehicle,
        "nowhere: there was no fix": nowhere,
    }
    return [f"{count:,} {where}" for where, count in counts.items() if count]
