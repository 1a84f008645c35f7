"""Olive lots over time, laid out for the page's chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ground_station.maps import OliveHistory, OliveLot
from ground_station.report.scales import MATURITY
from ground_station.report.wording import NOTHING, day

LINE_COLOURS = ("#1f6f54", "#b4532a", "#3764b0", "#8d2c7c", "#9a7b12", "#1d8fa0", "#c23b5e", "#55594f")


@dataclass(frozen=True)
class LotPoint:
    """In percent of the chart, from its top left."""

    x: float
    y: float
    y_low: float
    y_high: float
    lot: OliveLot


@dataclass(frozen=True)
class RipeningChart:
    lines: list[tuple[OliveHistory, str, list[LotPoint]]]  # with its colour
    ticks: list[tuple[float, str]]
    left_out: int  # histories for which there is no colour


def lot_name(lot: OliveLot) -> str:
    return lot.name or f"Lot {lot.number}"


def lot_day(lot: OliveLot) -> str:
    time = _time(lot)
    return day(time) if time else NOTHING


def ripening_chart(histories: Sequence[OliveHistory]) -> RipeningChart | None:
    """Of the lots that were graded most often. None unless some lot was graded on two days."""
    dated = [
        (
            history,
            [(time, lot) for lot in history.lots if (time := _time(lot)) and lot.maturity_index is not None],
        )
        for history in histories
    ]
    dated = sorted((each for each in dated if each[1]), key=lambda each: -len(each[1]))
    shown = dated[: len(LINE_COLOURS)]
    times = [time for _, lots in shown for time, _ in lots]
    if len({time.date() for time in times}) < 2:
        return None
    first, span = min(times), max(times) - min(times)

    def x(time: datetime) -> float:
        return round(6 + 88 * ((time - first) / span), 2)

    def y(index: float | None, lot: OliveLot) -> float:
        return round(100 - 100 * ((lot.maturity_index or 0) if index is None else index) / MATURITY.high, 2)

    lines = [
        (
            history,
            colour,
            [
                LotPoint(x(t), y(None, lot), y(lot.index_low, lot), y(lot.index_high, lot), lot)
                for t, lot in lots
            ],
        )
        for (history, lots), colour in zip(shown, LINE_COLOURS, strict=False)
    ]
    days = range(0, span.days + 1, max(1, -(-span.days // 4)))
    ticks = [(x(time), f"{time.day} {time:%b}") for time in (first + timedelta(days=each) for each in days)]
    return RipeningChart(lines, ticks, len(dated) - len(shown))


def _time(lot: OliveLot) -> datetime | None:
    try:
        return datetime.fromisoformat((lot.time or "")[:19])
    except ValueError:
        return None
