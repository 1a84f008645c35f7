"""Maps of a simulated block, scored against what was planted."""

from collections import Counter
from pathlib import Path

import numpy as np
import shapely

from ground_station.maps import Maps, Use
from ground_station.simulator import Block, Outing, counted_fruit


def _ground(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Even points out to half a spacing beyond the outer rows: along, across, and on Earth."""
    across_m = (np.arange(4 * block.rows) - 1.5) * block.row_spacing_m / 4
    along_m, across_m = (each.ravel() for each in np.meshgrid(np.arange(0.25, block.length_m, 0.5), across_m))
    return along_m, across_m, block.lon_lat(block.plane_m(along_m, across_m))


def zone_agreement(maps: Maps, block: Block) -> float:
    """The share of the block that lies in a polygon of the right zone. Blank ground counts as wrong."""
    along_m, across_m, lon_lat = _ground(block)
    levels = np.zeros(len(along_m))
    for zone in maps.zones:
        levels[shapely.contains_xy(zone.outline, lon_lat)] = zone.level
    return float(np.mean(levels == block.zone(along_m, across_m) + 1))


def hot_spot_overlap(maps: Maps, block: Block) -> float:
    """Intersection over union with the planted patches of tight bunches."""
    along_m, across_m, lon_lat = _ground(block)
    found = shapely.contains_xy(shapely.union_all([spot.outline for spot in maps.hot_spots]), lon_lat)
    planted = block.is_tight(along_m, across_m)
    return float((found & planted).sum() / (found | planted).sum())


def row_count_errors(maps: Maps, block: Block) -> np.ndarray:
    """For each mapped row, against the planted row on which it lies."""
    rows = np.rint(_across_m(maps, block) / block.row_spacing_m).astype(int)
    return maps.rows.bunches / np.bincount(block.fruit.row)[rows] - 1


def pass_outcomes(maps: Maps, block: Block, outing: Outing, step: int = 1) -> Counter[str]:
    """Passes that are sure and right, marked uncertain, sure and wrong, or lost.

    A row that was found from the track is right if it has the right place among every `step`th row.
    """
    fruit, legs = counted_fruit(block, outing)
    true_rows, stretch = block.fruit.row[fruit], maps.bunches.stretch
    rows = np.where(stretch >= 0, maps.stretches.row[stretch], -1)
    doubted = maps.stretches.uncertain[stretch]
    outcomes, sure = Counter(), []
    for key in np.unique(legs * block.rows + true_rows):
        own = legs * block.rows + true_rows == key
        if np.mean(stretch[own] >= 0) < 0.5:
            outcomes["uncertain" if np.mean(maps.bunches.use[own] == Use.SET_ASIDE) >= 0.5 else "lost"] += 1
        elif doubted[own & (stretch >= 0)].mean() > 0.5:
            outcomes["uncertain"] += 1
        else:
            sure.append((key % block.rows, np.bincount(rows[own & (stretch >= 0)]).argmax()))
    planted, mapped = np.array(sure, int).reshape(-1, 2).T
    if maps.blocks[0].rows_given:
        right = int((maps.rows.name[mapped] == (planted + 1).astype(str)).sum())
    else:
        order = np.argsort(np.argsort(_across_m(maps, block)))[mapped]
        right = max(Counter(order * step - planted).values(), default=0)
    return outcomes + Counter(right=right, wrong=len(sure) - right)


def fill_in_sites(maps: Maps, block: Block, path: Path) -> Path:
    return block.write_counts(path, [(site.lon, site.lat, site.length_m) for site in maps.suggested_sites])


def _across_m(maps: Maps, block: Block) -> np.ndarray:
    middles = shapely.get_coordinates(shapely.line_interpolate_point(maps.rows.line, 0.5, normalized=True))
    return block.along_across(*middles.T)[1]
