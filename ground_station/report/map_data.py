"""Everything that the page's script draws, in metres east and north of one origin."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from pyproj import Transformer

from edge.survey import Selection, SurveySummary
from ground_station.maps import (
    EXPLANATIONS,
    Bunches,
    EarlierDate,
    MapOptions,
    MappedBlock,
    Maps,
    OliveLot,
    UtmGrid,
)
from ground_station.report.bunches import BunchPicture, shown_once
from ground_station.report.encoding import Packer, Projection
from ground_station.report.quality import USES
from ground_station.report.scales import COMPACTNESS, MATURITY, NOT_SURVEYED, UNKNOWN
from ground_station.report.views import MapView, zone_colour
from ground_station.report.wording import NOTHING, lot_day, lot_name, number, percent, rows_under

MAX_TRACK_POINTS = 50_000
_PLACE_STEP_M = 0.01
_LEAST_FILL = 0.05  # blocks that cover less of the ground between them are too small to see together

Mark = dict[str, Any]


def map_data(
    selection: Selection,
    maps: Maps,
    surveys: Sequence[SurveySummary],
    options: MapOptions,
    views: dict[str, MapView],
    pictures: list[BunchPicture],
    earlier_pictures: list[BunchPicture],
) -> dict[str, Any] | None:
    """None if nothing has a place."""
    track = _read_track(selection, surveys)
    drawn = _drawn(maps.bunches)
    placed = [block for block in maps.blocks if block.outline is not None]
    outlines = [shapely.get_coordinates(block.outline) for block in placed]
    lots = np.array([(lot.lon, lot.lat) for lot in maps.olive_lots if lot.lon is not None], float).reshape(
        -1, 2
    )
    subject = outlines or [np.column_stack([maps.bunches.lon[drawn], maps.bunches.lat[drawn]]), track[:, :2]]
    vines = np.concatenate(subject)
    places = vines if len(vines) else lots
    if not len(places):
        return None
    projection, packer = Projection(*places[0].tolist()), Packer()
    spacings = [block.row_spacing_m for block in maps.blocks if block.row_spacing_m]
    return {
        "projection": projection.for_script,
        "home": _bounds(projection, places),
        "homeOfLots": _bounds(projection, lots) if len(lots) else None,
        **_figure_frame(placed, projection, outlines),
        "rowSpacing": float(np.median(spacings)) if spacings else 1.0,
        "uses": {int(use): words for use, words in USES.items()},
        "doubts": [cause for cause, _ in EXPLANATIONS.values()],
        "unknownColour": UNKNOWN,
        "notSurveyedColour": NOT_SURVEYED,
        "bunchScale": COMPACTNESS,
        "segments": _segments(maps.stretches.ends, projection, packer),
        "latest": _one_date(maps, maps, pictures, projection, packer),
        "earlier": maps.comparison
        and _one_date(maps.comparison.earlier_date, maps, earlier_pictures, projection, packer),
        "track": _points(track[:, 0], track[:, 1], projection, packer) | {"blind": packer.add(track[:, 2])},
        "grids": [block.grid and _grid(block.grid, projection) for block in maps.blocks],
        "views": {name: _view(view, packer) for name, view in views.items()},
        "marks": _marks(maps, options, projection),
        "packed": packer.text(),
    }


def _one_date(
    date: Maps | EarlierDate, maps: Maps, pictures: list[BunchPicture], projection: Projection, packer: Packer
) -> dict[str, Any]:
    """All that is drawn or told of one date alone."""
    drawn = _drawn(date.bunches)
    return {
        "surveys": [survey.id for survey in date.surveys],
        "bunches": _bunches(date, drawn, projection, packer),
        "pictures": _pictures(pictures, drawn),
        "stretches": _stretches(date, packer),
        "gaps": _gaps(date, projection, packer),
        "hot_spots": [
            _area(spot.outline, str(rank), projection)
            | _card(
                f"Hot spot {rank}",
                ("Rows", rows_under(spot, maps)),
                ("Along them", f"{number(spot.from_m)} to {number(spot.to_m)} m"),
                ("Area", f"{number(spot.area_m2)} m²"),
                ("Tight bunches", f"{number(spot.tight_bunches)} ({percent(spot.tight_share)})"),
                ("Compactness", number(spot.compactness, 1)),
            )
            for rank, spot in enumerate(date.hot_spots, 1)
        ],
    }


def _drawn(bunches: Bunches) -> np.ndarray:
    return np.flatnonzero(shown_once(bunches) & np.isfinite(bunches.lon))


def _read_track(selection: Selection, surveys: Sequence[SurveySummary]) -> np.ndarray:
    """Longitude, latitude and blindness of evenly spread frames."""
    driven = [survey for survey in surveys if survey.kind == "grapes" and survey.frames_with_position]
    logged = sum(survey.frames - survey.passed_frames for survey in driven)
    step = math.ceil(logged / MAX_TRACK_POINTS) | 1  # odd: both cameras show
    points = []
    for survey in driven:
        with selection.reading(survey.path) as database:
            points += database.execute(
                "SELECT lon, lat, blind NOT NULL FROM frames WHERE (id - 1) % ? = 0 AND lat NOT NULL", (step,)
            ).fetchall()
    return np.array(points, float).reshape(-1, 3)


def _bounds(projection: Projection, places: np.ndarray) -> list[float]:
    east, north = projection.metres(*places.T)
    return [float(each) for each in (east.min(), north.min(), east.max(), north.max())]


def _figure_frame(
    blocks: Sequence[MappedBlock], projection: Projection, outlines: list[np.ndarray]
) -> dict[str, Any]:
    """What the small maps show: every block, or the one with the most row if they lie far apart."""
    if not outlines:
        return {"frame": None, "framed": None}
    each = np.array([_bounds(projection, outline) for outline in outlines])
    whole = np.concatenate([each[:, :2].min(0), each[:, 2:].max(0)])
    if ((each[:, 2:] - each[:, :2]).max(1) ** 2).sum() >= _LEAST_FILL * (whole[2:] - whole[:2]).max() ** 2:
        return {"frame": whole.tolist(), "framed": None}
    largest = int(np.argmax([block.seen_m for block in blocks]))
    return {"frame": each[largest].tolist(), "framed": blocks[largest].name}


def _points(lon: np.ndarray, lat: np.ndarray, projection: Projection, packer: Packer) -> dict[str, Any]:
    east, north = projection.metres(lon, lat)
    return {"x": packer.add(east, _PLACE_STEP_M), "y": packer.add(north, _PLACE_STEP_M)}


def _segments(ends: np.ndarray, projection: Projection, packer: Packer) -> dict[str, Any]:
    """Each is its middle, and half its run."""
    east, north = projection.metres(ends[..., 0], ends[..., 1])
    columns = {"x": east.mean(1), "y": north.mean(1), "dx": np.diff(east) / 2, "dy": np.diff(north) / 2}
    return {name: packer.add(values, _PLACE_STEP_M) for name, values in columns.items()}


def _bunches(
    maps: Maps | EarlierDate, drawn: np.ndarray, projection: Projection, packer: Packer
) -> dict[str, Any]:
    bunches = maps.bunches
    rows = np.append(maps.stretches.row, np.nan)[bunches.stretch[drawn]]  # the last is for index −1
    return {
        **_points(bunches.lon[drawn], bunches.lat[drawn], projection, packer),
        "compactness": packer.add(bunches.compactness[drawn], 0.1),
        "row": packer.add(rows),
        "along": packer.add(bunches.along_m[drawn], 0.1),
        **{name: packer.add(getattr(bunches, name)[drawn]) for name in ("survey", "id", "use")},
    }


def _pictures(pictures: list[BunchPicture], drawn: np.ndarray) -> dict[int, tuple]:
    """By index among the bunches that are drawn."""
    bunches = [picture.bunch for picture in pictures]
    places = np.where(np.isin(bunches, drawn), np.searchsorted(drawn, bunches), -1).tolist()
    return {
        place: (each.jpeg, each.details) for place, each in zip(places, pictures, strict=True) if place >= 0
    }


def _stretches(maps: Maps | EarlierDate, packer: Packer) -> dict[str, Any]:
    stretches = maps.stretches
    steps = {
        "row": 1,
        "from_m": 0.1,
        "to_m": 0.1,
        "bunches": 0.1,
        "passes": 1,
        "uncertain": 1,
        "zone": 1,
        "number": 1,
    }
    columns = {name: packer.add(getattr(stretches, name), step) for name, step in steps.items()}
    doubts = np.select([stretches.doubt == name for name in EXPLANATIONS], range(len(EXPLANATIONS)), np.nan)
    return columns | {"doubt": packer.add(doubts), "day": packer.add(stretches.utc_s // 86_400)}


def _gaps(maps: Maps | EarlierDate, projection: Projection, packer: Packer) -> dict[str, Any]:
    """In straight pieces, since a row may curve."""
    places, gaps = shapely.get_coordinates(maps.gaps.line, return_index=True)
    joined = gaps[1:] == gaps[:-1]
    ends = np.stack([places[:-1], places[1:]], 1)[joined]
    return _segments(ends, projection, packer) | {"gap": packer.add(gaps[1:][joined])}


def _grid(grid: UtmGrid, projection: Projection) -> dict[str, Any]:
    """The matrix takes a column and a row to metres, as a canvas's `transform` has it."""
    rows, columns = grid.shape
    corners = Transformer.from_crs(grid.epsg, 4326, always_xy=True).transform(
        grid.west_m + np.array([0, columns, 0]) * grid.cell_m,
        grid.north_m - np.array([0, 0, rows]) * grid.cell_m,
    )
    origin, right, below = np.column_stack(projection.metres(*corners))
    matrix = np.concatenate([(right - origin) / columns, (below - origin) / rows, origin])
    return {"columns": columns, "rows": rows, "matrix": matrix.tolist()}


def _view(view: MapView, packer: Packer) -> dict[str, Any]:
    if view.scale is None or view.stretches is None:
        return {"title": view.title}
    step = 10.0 ** math.floor(math.log10((view.scale.high - view.scale.low) / 80))
    return {
        "title": view.title,
        "scale": view.scale,
        "stretches": packer.add(view.stretches, step),
        "surfaces": {block: packer.add(cells, step) for block, cells in view.surfaces.items()},
    }


def _area(outline: shapely.Geometry | None, label: str, projection: Projection) -> Mark:
    if outline is None:
        return {"paths": [], "label": label}
    inside = outline.representative_point()
    return {"paths": projection.rings(outline), "at": projection.point(inside.x, inside.y), "label": label}


def _marks(maps: Maps, options: MapOptions, projection: Projection) -> dict[str, list[Mark]]:
    """The things that are few enough to carry their own words."""
    return {
        "blocks": [_area(block.outline, block.name, projection) for block in maps.blocks],
        "rows": [
            {"paths": [] if line is None else [projection.path(line)], "label": name, "block": int(block)}
            for line, name, block in zip(
                maps.rows.line, maps.rows.name.tolist(), maps.rows.block, strict=True
            )
        ],
        "zones": [
            _area(zone.outline, zone.label, projection) | {"colour": zone_colour(zone, options)}
            for zone in maps.zones
        ],
        "sites": [
            {"at": projection.point(site.lon, site.lat), "label": site.name}
            | _card(
                f"Hand-count site {site.name}",
                ("Place", maps.place_of(site)),
                ("Along the row", f"{number(site.from_m)} to {number(site.from_m + site.length_m)} m"),
                ("Seen by the camera", number(site.seen_bunches)),
                ("Counted by hand", number(site.hand_bunches)),
            )
            for site in maps.counted_sites or maps.suggested_sites
            if site.lon is not None and site.lat is not None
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
