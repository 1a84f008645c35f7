"""Writing the report."""

from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from edge.files import Paths, check_outputs, replacing
from edge.survey import SurveySummary
from ground_station.exports import Sources, with_sources
from ground_station.maps import MapOptions, Maps
from ground_station.report import headline, scales
from ground_station.report.bunches import CLASSES, gallery, read_pictures, spread
from ground_station.report.charts import ripening_chart, season_charts
from ground_station.report.limits import USUAL_PICTURES, check_request
from ground_station.report.map_data import map_data
from ground_station.report.page import render
from ground_station.report.quality import check_quality
from ground_station.report.views import TITLES, choose_views, row_strips, zone_colour
from ground_station.report.wording import day_of


@dataclass(frozen=True)
class Report:
    surveys: tuple[SurveySummary, ...]
    skipped: tuple[Path, ...]  # could not be read; each was named in a warning
    maps: Maps


def write_report(
    surveys: Paths,
    output: str | Path,
    *,
    options: MapOptions | None = None,
    pictures: int = USUAL_PICTURES,
    max_per_m: float | None = None,
    back: tuple[str, str] | None = None,
) -> Report:
    """Map survey files, or folders of them, and write one HTML file that needs no network.

    At most `pictures` bunches carry their thumbnail. `max_per_m` fixes the top of the colour scale of
    bunches per metre, so that separate reports can be compared. `back` is the address and the words of a link
    in its header, for a site that serves it.
    """
    check_request(Path(output), pictures, max_per_m)
    check_outputs(output, options.files if options else ())
    return with_sources(
        surveys, partial(_write, Path(output), options or MapOptions(), pictures, max_per_m, back)
    )


def _write(
    output: Path,
    options: MapOptions,
    most_pictures: int,
    max_per_m: float | None,
    back: tuple[str, str] | None,
    sources: Sources,
) -> Report:
    maps = sources.mapped(options)
    content = _content(maps, sources, options, most_pictures, max_per_m)
    with replacing(output) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines(render(**content, back=back))
    return Report(sources.summaries, tuple(sources.selection.faults), maps)


def _content(
    maps: Maps, sources: Sources, options: MapOptions, most_pictures: int, max_per_m: float | None
) -> dict[str, Any]:
    earlier = {survey.id for survey in maps.comparison.earlier_surveys} if maps.comparison else set()
    surveys = sources.summaries
    latest = [survey for survey in surveys if survey.id not in earlier] or surveys
    before = maps.comparison.earlier_date if maps.comparison else None
    earlier_pictures = read_pictures(sources.selection, before, most_pictures // 4) if before else []
    pictures = read_pictures(sources.selection, maps, most_pictures - len(earlier_pictures))
    ratings = spread(maps.bunches, options.tight)
    views = choose_views(maps, options, max_per_m)
    return {
        "maps": maps,
        "options": options,
        "surveys": surveys,
        "title": headline.title(maps, surveys),
        "dates": headline.dates(maps),
        "days_of_surveys": {
            survey.id: "counted " * (not survey.timed) + day_of(survey.utc_ns) for survey in maps.surveys
        },
        "warnings": headline.warnings(maps, surveys, len(sources.selection.faults)),
        "figures": headline.figures(maps, surveys, ratings, options),
        "views": views,
        "map": map_data(sources.selection, maps, latest, options, views, pictures, earlier_pictures),
        "strips": row_strips(maps, views),
        "season_charts": season_charts(maps),
        "ratings": ratings,
        "gallery": gallery(maps, pictures),
        "worst_spots": np.argsort([-spot.tight_bunches for spot in maps.hot_spots], kind="stable"),
        "longest_gaps": np.argsort(maps.gaps.from_m - maps.gaps.to_m, kind="stable"),
        "ripening": ripening_chart(maps.olive_histories),
        "checks": check_quality(sources.selection, maps, surveys),
        "zone_colour": partial(zone_colour, options=options),
        "scales": scales,
        "TITLES": TITLES,
        "CLASSES": CLASSES,
        "version": version("rowscout"),
    }
