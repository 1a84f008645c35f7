"""Olive lots, where they were graded and how they ripen."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timezone

import numpy as np

from firmware_bridge.utc import format_iso
from ground_station.maps.options import folded
from ground_station.maps.results import OliveHistory, OliveLot

_DAY_S = 86_400


def read_lots(database: sqlite3.Connection) -> list[OliveLot]:
    """Each lot's last row. Its `survey` is 0, for the caller to set."""
    rows = database.execute(
        "SELECT lot_number, lot, cultivar, utc_ns, camera_time, lon, lat, calibrated,"
        " class_0, class_1, class_2, class_3, class_4, maturity_index, index_low, index_high, full_index"
        " FROM olive_lots WHERE id IN (SELECT max(id) FROM olive_lots GROUP BY lot_number)"
        " ORDER BY lot_number"
    )
    lots = []
    for number, name, cultivar, utc_ns, camera_time, lon, lat, calibrated, *graded in rows:
        time = camera_time if utc_ns is None else format_iso(utc_ns)
        lots.append(
            OliveLot(
                0, number, name, cultivar, time, lon, lat, bool(calibrated), tuple(graded[:5]), *graded[5:]
            )
        )
    return lots


def histories(lots: Iterable[OliveLot]) -> tuple[OliveHistory, ...]:
    timed: dict[tuple[str, str], list[tuple[float, OliveLot]]] = defaultdict(list)
    for lot in lots:
        if lot.name and lot.time and lot.maturity_index is not None:
            timed[folded(lot.name), folded(lot.cultivar)].append((_seconds(lot.time), lot))
    return tuple(_history(sorted(timed[key], key=lambda each: each[0])) for key in sorted(timed))


def _history(timed: list[tuple[float, OliveLot]]) -> OliveHistory:
    lots = tuple(lot for _, lot in timed)
    days = (np.array([seconds for seconds, _ in timed]) - timed[0][0]) / _DAY_S
    indices = np.array([lot.maturity_index for lot in lots], float)
    per_week = 7 * float(np.polyfit(days, indices, 1)[0]) if days[-1] >= 1 else None
    return OliveHistory(lots[0].name or "", lots[0].cultivar, lots, per_week)


def _seconds(time: str) -> float:
    """A camera's clock with no zone is taken as UTC, which is near enough for ripening."""
    moment = datetime.fromisoformat(time.replace("Z", "+00:00"))
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
