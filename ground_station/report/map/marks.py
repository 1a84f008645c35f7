"""The things on the map that are few enough to carry their own words."""

from typing import Any

import shapely

from ground_station.maps import MapOptions, Maps, OliveLot
from ground_station.report.map.projection import Projection
from ground_station.report.map.views import zone_colour
from ground_station.report.olives import lot_day, lot_name
from ground_station.report.scales import MATURITY
from ground_station.report.wording import NOTHING, number, percent

Mark = dict[str, Any]


def marks(maps: Maps, options: MapOptions, projection: Projection) -> dict[str, list[Mark]]:
    def area(outline: shapely.Geometry, label: str) -> Mark:
        inside = outline.representative_point()
        return {
            "paths": projection.rings(outline),
            "at": projection.point(inside.x, inside.y),
            "label": label,
        }

    return {
        "blocks": [area(block.outline, block.name) for block in maps.blocks],
        "rows": [
            {"paths": [projection.path(line)], "label": name, "block": int(block)}
            for line, name, block in zip(
                maps.rows.line, maps.rows.name.tolist(), maps.rows.block, strict=True
            )
        ],
        "zones": [
            area(zone.outline, zone.label) | {"colour": zone_colour(zone, options)} for zone in maps.zones
        ],
        "hot_spots": [
            area(spot.outline, str(rank))
            | _card(
                f"Hot spot {rank}",
                ("Area", f"{number(spot.area_m2)} m²"),
                ("Tight bunches", f"{number(spot.tight_bunches)} ({percent(spot.tight_share)})"),
                ("Compactness", number(spot.compactness, 1)),
            )
            for rank, spot in enumerate(maps.hot_spots, 1)
        ],
        "sites": [
            {"at": projection.point(site.lon, site.lat), "label": site.name}
            | _card(
                f"Hand-count site {site.name}",
                ("Row", str(maps.rows.name[site.row])),
                ("Along the row", f"{number(site.from_m)} to {number(site.from_m + site.length_m)} m"),
                ("Seen by the camera", number(site.seen_bunches)),
                ("Counted by hand", number(site.hand_bunches)),
            )
            for site in maps.counted_sites or maps.suggested_sites
        ],
        "lots": [  # the latest is drawn last, and so is on top
            _lot(lot) | {"at": projection.point(lot.lon, lot.lat)}
            for lot in sorted(maps.olive_lots, key=lambda lot: lot.time or "")
            if lot.lon is not None and lot.lat is not None
        ],
    }


def _lot(lot: OliveLot) -> Mark:
    return {"label": lot_name(lot), "colour": MATURITY.colour(lot.maturity_index)} | _card(
        lot_name(lot),
        ("Skin index", number(lot.maturity_index, 2)),
        ("Full index", number(lot.full_index, 2)),
        ("Olives", number(sum(lot.classes))),
        ("Cultivar", lot.cultivar or NOTHING),
        ("Date", lot_day(lot)),
        ("Colour chart", "used" if lot.calibrated else "none: uncalibrated"),
    )


def _card(title: str, *lines: tuple[str, str]) -> Mark:
    return {"title": title, "lines": [line for line in lines if line[1] != NOTHING]}
