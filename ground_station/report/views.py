"""What the map can be coloured by."""

from dataclasses import dataclass, field

import numpy as np

from firmware_bridge.wording import counted
from ground_station.maps import Comparison, MapOptions, Maps, Zone
from ground_station.report import scales
from ground_station.report.limits import MAX_STRIPS
from ground_station.report.scales import Scale
from ground_station.report.wording import known

TITLES = {
    "bunches_per_m": "Bunches per metre",
    "area_cm2_per_m": "Visible fruit area",
    "compactness": "Compactness",
    "tight_share": "Tight bunches",
}
_NEARLY_ALL = 0.9
_CHANGE_LABELS = {
    "bunches_per_m": "Change in bunches per metre, later less earlier",
    "area_cm2_per_m": "Change in cm² of fruit per metre, later less earlier",
    "compactness": "Change in OIV 204 rating, later less earlier",
}


@dataclass(frozen=True)
class MapView:
    title: str
    scale: Scale | None = None
    swatches: tuple[tuple[str, str], ...] = ()  # colours and their meanings, where there is no scale
    stretches: np.ndarray | None = None
    surfaces: dict[int, np.ndarray] = field(default_factory=dict)  # by block


@dataclass(frozen=True)
class Strip:
    """A row with no place on the map, drawn on its own."""

    name: str
    length_m: float
    scale: Scale
    vines: list[tuple[float, str, str]]  # the length, colour and words of each
    gaps: list[tuple[float, float]]  # the start and length of each, in percent of the row


def row_strips(maps: Maps, views: dict[str, MapView]) -> list[Strip]:
    if "bunches_per_m" not in views or (scale := views["bunches_per_m"].scale) is None:
        return []
    rows, stretches, gaps, strips = maps.rows, maps.stretches, maps.gaps, []
    for row in np.flatnonzero([line is None for line in rows.line])[:MAX_STRIPS]:
        vines = [
            (
                float(stretches.to_m[at] - stretches.from_m[at]),
                scale.colour(per_m) if known(per_m := stretches.bunches_per_m[at]) else scales.NOT_SURVEYED,
                f"Vine {stretches.number[at]}: {_bunches(stretches.bunches[at])}",
            )
            for at in np.flatnonzero(stretches.row == row)
        ]
        spans = (
            100
            * np.column_stack([gaps.from_m, gaps.to_m - gaps.from_m])[gaps.row == row]
            / rows.length_m[row]
        )
        name = f"{maps.blocks[rows.block[row]].name}, row {rows.name[row]}"
        strips.append(Strip(name, rows.length_m[row], scale, vines, spans.round(2).tolist()))
    return strips


def _bunches(count: float) -> str:
    return counted(count, "bunch", "bunches") if known(count) else "not surveyed"


def zone_colour(zone: Zone, options: MapOptions) -> str:
    ramp = {"bunches_per_m": scales.GREENS, "area_cm2_per_m": scales.BLUES, "compactness": scales.PLUMS}
    return Scale("", 0.5, options.zone_count + 1, ramp[options.zone_by], ()).colour(zone.level)


def choose_views(maps: Maps, options: MapOptions, max_per_m: float | None) -> dict[str, MapView]:
    """By name. The first is shown when the page opens."""
    views = _measure_views(maps, max_per_m)
    if maps.zones:
        levels = {zone.level: (zone_colour(zone, options), zone.label) for zone in maps.zones}
        views["zones"] = MapView("Zones", swatches=tuple(levels[level] for level in sorted(levels)))
    if np.isfinite(maps.bunches.lon).any():
        views["bunches"] = MapView("Each bunch", scales.COMPACTNESS)
    if maps.comparison:
        views |= _comparison_views(maps.comparison, views)
    if any(lot.lon is not None for lot in maps.olive_lots):
        views["lots"] = MapView("Olive lots", scales.MATURITY)
    return views or {"track": MapView("Where the camera went")}


def _measure_views(maps: Maps, max_per_m: float | None) -> dict[str, MapView]:
    def top(name: str) -> float:
        earlier = maps.comparison.earlier if maps.comparison else {}
        return scales.round_top(getattr(maps.stretches, name), earlier.get(name, np.empty(0)))

    scale_of = {
        "bunches_per_m": scales.from_zero(
            "Bunches seen per metre of row", max_per_m or top("bunches_per_m"), scales.GREENS
        ),
        "area_cm2_per_m": scales.from_zero(
            "Visible fruit, cm² per metre", top("area_cm2_per_m"), scales.BLUES
        ),
        "compactness": scales.COMPACTNESS,
        "tight_share": scales.TIGHT_SHARE,
    }
    return {
        name: MapView(
            TITLES[name],
            scale,
            stretches=getattr(maps.stretches, name),
            surfaces={
                index: block.surfaces[name]
                for index, block in enumerate(maps.blocks)
                if name in block.surfaces
            },
        )
        for name, scale in scale_of.items()
        if np.isfinite(getattr(maps.stretches, name)).any()
    }


def _comparison_views(comparison: Comparison, latest: dict[str, MapView]) -> dict[str, MapView]:
    """The earlier date has the very scale of the later one."""
    views = {}
    for name, change in comparison.stretch_change.items():
        later = latest.get(name)
        if later is None or later.scale is None or name == "tight_share" or not np.isfinite(change).any():
            continue
        changes = {block: each[name] for block, each in comparison.surface_change.items() if name in each}
        earlier = {
            block: later.surfaces[block] - changes[block] for block in changes if block in later.surfaces
        }
        views[f"earlier_{name}"] = MapView(
            f"{later.title}: earlier date", later.scale, stretches=comparison.earlier[name], surfaces=earlier
        )
        if (
            later.stretches is not None
            and np.isfinite(change).mean() < _NEARLY_ALL * np.isfinite(later.stretches).mean()
        ):
            views[f"later_{name}"] = MapView(  # the rest of the later map is of other dates
                f"{later.title}: later date",
                later.scale,
                stretches=later.stretches + 0 * change,
                surfaces={block: earlier[block] + changes[block] for block in earlier},
            )
        if name == "compactness":
            scale = scales.about_zero(_CHANGE_LABELS[name], 3, scales.LOOSER_TO_TIGHTER)
        else:
            scale = scales.about_zero(_CHANGE_LABELS[name], later.scale.high / 2, scales.LESS_TO_MORE)
        views[f"change_{name}"] = MapView(f"{later.title}: change", scale, stretches=change, surfaces=changes)
    return views
