"""A survey's totals, read back from its log."""

import sqlite3
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.survey.doubt import Doubt
from edge.survey.reader import reading
from firmware_bridge.track import signed_deg

_FRAMES = "(1 + ifnull(skipped, 0))"  # that a row of `frames` stands for
_DOUBTED_SHARE = 0.1
_LONGEST_TURN_M, _LEAST_TURN_DEG = 25.0, 135.0


@dataclass(frozen=True)
class Outages:
    count: int
    duration_s: float  # of those that ended


@dataclass(frozen=True)
class DarkTurns:
    """Short dark spells in which the vehicle turned about: headlands at night, which are no fault."""

    count: int = 0
    frames: int = 0
    distance_m: float = 0.0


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
    frames: int  # in this and the other counts, an examined frame stands for those passed over before it
    frames_with_position: int
    unreliable_frames: int  # unfamiliar to the model
    doubted_frames: dict[Doubt, int]  # by cause
    clock_offsets_s: tuple[float | None, ...]  # of each recording that was compared with its track
    mount_warnings: tuple[str, ...]  # each a finding, and then its fix
    duration_s: float | None  # None if a recording's rate is unknown
    dropped_frames: int
    blind_frames: dict[str, int]  # by reason
    kept_frames: int
    missed_m: float  # driven with no usable frame, apart from `dark_turns`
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
    passed_frames: int = 0  # of `frames`: not examined, as they showed little new ground
    row: str | None = None
    bunches_along_row: int = 0  # placed by the picture's travel
    row_warnings: tuple[str, ...] = ()  # each a finding, and then its fix
    dark_turns: DarkTurns = DarkTurns()

    @property
    def blind_outside_turns(self) -> dict[str, int]:
        return dict(Counter(self.blind_frames) - Counter(dark=self.dark_turns.frames))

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
        """Every frame was blind, so its count of 0 says nothing about the vines."""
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
    frames, with_position, unfamiliar, logged, duration_s, started_ns, blind, kept, doubts = database.execute(
        f"SELECT total({_FRAMES}), total({_FRAMES} * (lat NOT NULL)), total({_FRAMES} * unreliable),"
        " count(*), coalesce(max(time_ns) - min(time_ns), 0) / 1e9, min(utc_ns), count(blind), count(kept),"
        " count(doubt) FROM frames"
    ).fetchone()
    dropped, is_nominal = database.execute(
        "SELECT coalesce(sum(dropped_frames), 0), max(nominal_times) FROM cameras"
    ).fetchone()
    (missed_m,) = database.execute(
        "SELECT total(distance_m) FROM events WHERE kind = 'ground_missed'"
    ).fetchone()
    turns = _dark_turns(database)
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
        frames=int(frames),
        passed_frames=int(frames) - logged,
        frames_with_position=int(with_position),
        unreliable_frames=int(unfamiliar),
        doubted_frames=_tally(database, "frames", "doubt", _FRAMES) if doubts else {},
        clock_offsets_s=tuple(offset_s for (offset_s,) in offsets),
        doubted_bunches=_tally(database, "bunches", "doubt") if doubts else {},
        mount_warnings=_details(database, "mount_warning"),
        duration_s=None if is_nominal else duration_s,
        dropped_frames=dropped,
        blind_frames=_tally(database, "frames", "blind", _FRAMES) if blind else {},
        kept_frames=kept,
        missed_m=round(missed_m - turns.distance_m, 2),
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
        dark_turns=turns,
    )


def _dark_turns(database: sqlite3.Connection) -> DarkTurns:
    spells = database.execute(
        f"SELECT e.distance_m, a.heading_deg, b.heading_deg, (SELECT ifnull(sum({_FRAMES}), 0) FROM frames"
        "  WHERE id BETWEEN a.id AND b.id AND camera_id = e.camera_id AND blind = 'dark')"
        " FROM events e CROSS JOIN frames b ON b.id = e.frame_id CROSS JOIN frames a ON a.id ="
        " (SELECT max(id) FROM frames WHERE id < b.id AND camera_id = e.camera_id AND blind IS NULL)"
        " WHERE e.kind = 'ground_missed' AND e.detail = 'dark' AND e.distance_m <= ?"
        " AND a.heading_deg + b.heading_deg NOT NULL",
        (_LONGEST_TURN_M,),
    )
    turns = [
        (frames, distance_m)
        for distance_m, before_deg, after_deg, frames in spells
        if abs(signed_deg(after_deg - before_deg)) >= _LEAST_TURN_DEG
    ]
    return DarkTurns(len(turns), *map(sum, zip(*turns, strict=True)))


def _tally(database: sqlite3.Connection, table: str, column: str, weight: str = "1") -> dict[Any, int]:
    return dict(
        database.execute(
            f"SELECT {column}, sum({weight}) FROM {table} WHERE {column} NOT NULL GROUP BY 1 ORDER BY 2 DESC"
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
