"""Numbers, times and names as the page prints them."""

import math
from collections.abc import Sequence
from datetime import datetime

from firmware_bridge.utc import from_ns
from firmware_bridge.wording import day
from ground_station.maps import HotSpot, Maps, OliveLot

NOTHING = "–"


def known(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def number(value: float | None, digits: int = 0) -> str:
    return f"{value:,.{digits}f}" if known(value) else NOTHING


def signed(value: float | None, digits: int = 1) -> str:
    if value is None or not known(value):
        return NOTHING
    rounded = round(value, digits)
    return {1: "+", 0: "", -1: "−"}[int(rounded > 0) - int(rounded < 0)] + number(abs(rounded), digits)


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None or not known(share):
        return NOTHING
    return "<1%" if 1e-9 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def metres(length_m: float | None) -> str:
    if length_m is None or not known(length_m):
        return NOTHING
    return f"{length_m / 1000:,.1f} km" if length_m >= 10_000 else f"{length_m:,.0f} m"


def weights(tonnes: Sequence[float]) -> tuple[str, ...]:
    """The unit that suits the first, and then each in that unit."""
    unit, per_tonne = ("t", 1) if tonnes[0] >= 1 else ("kg", 1000)
    digits = 2 if 1 <= tonnes[0] < 10 else 1 if 10 <= tonnes[0] < 100 else 0
    return unit, *(number(each * per_tonne, digits) for each in tonnes)


def hectares(area_ha: float | None) -> str:
    return number(area_ha, 3 if area_ha and area_ha < 0.1 else 2)


def day_of(utc_ns: int) -> str:
    return day(from_ns(utc_ns))


def day_of_s(utc_s: float) -> str:
    return day_of(int(utc_s * 1e9)) if known(utc_s) else NOTHING


def minute_of(utc_ns: int | None) -> str:
    return NOTHING if utc_ns is None else f"{day_of(utc_ns)}, {from_ns(utc_ns):%H:%M} UTC"


def rows_under(spot: HotSpot, maps: Maps) -> str:
    return " to ".join(dict.fromkeys(maps.rows.name[[spot.rows[0], spot.rows[-1]]]))


def vines_of_gap(gap: int, maps: Maps) -> str:
    """Those whose middles lie in it."""
    spacing_m = maps.blocks[maps.rows.block[maps.gaps.row[gap]]].vine_spacing_m
    first, last = round(maps.gaps.from_m[gap] / spacing_m) + 1, round(maps.gaps.to_m[gap] / spacing_m)
    return f"{first} to {last}" if last > first else str(first)


def lot_name(lot: OliveLot) -> str:
    return lot.name or f"Lot {lot.number}"


def lot_day(lot: OliveLot) -> str:
    time = lot_time(lot)
    return day(time) if time else NOTHING


def lot_time(lot: OliveLot) -> datetime | None:
    try:
        return datetime.fromisoformat((lot.time or "")[:19])
    except ValueError:
        return None
