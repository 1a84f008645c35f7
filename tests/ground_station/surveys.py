"""Surveys of each kind, for the tests of exports and reports."""

from dataclasses import replace

from edge.bundles import load_bundle
from edge.olives.log import OliveLog
from edge.olives.results import Lot, from_classes
from ground_station.maps import MapOptions, make_maps
from ground_station.simulator import Block, Outing, write_survey

BLOCK = Block(
    name="North slope",
    rows=10,
    length_m=50.0,
    gaps=((1, 16.0, 24.0),),
    tight_patches=((38.0, 12.0, 7.0),),
)
AWKWARD_NAMES = ("<b>x</b>", "=1+1", "../a")
DAY_NS = 86_400 * 10**9


def season(folder, block=BLOCK):
    """A block's survey, and options that add an earlier date, hand counts and rates."""
    survey = write_survey(folder / "latest", block, Outing(fps=2))
    earlier = write_survey(
        folder / "earlier", replace(block, ripening=-1.0), Outing(day=-21, fps=2, visible=0.9)
    )
    sites = [(site.lon, site.lat, site.length_m) for site in make_maps(survey).suggested_sites]
    counts = block.write_counts(folder / "counts.csv", sites)
    return survey, MapOptions(
        counts=counts, compare_with=(earlier,), rates=(200, 300.5, 400), rate_unit="L/ha"
    )


def olive_survey(folder, names=("North 3", "Terrace"), weeks=3, placed=True):
    """Each lot is graded weekly, and ripens by one class a week."""
    log = OliveLog(folder, load_bundle("olives"), "tray", "photos", {})
    for number, (week, lot) in enumerate(
        ((week, lot) for week in range(weeks) for lot in range(len(names))), 1
    ):
        classes = [40 * (week <= jaen <= week + 1 + lot) for jaen in range(5)]
        place = {"lat": 38.5302 + 0.0003 * lot, "lon": -121.7904 - 0.0002 * lot} if placed else {}
        known = {
            "utc_ns": (20_730 + 7 * week) * DAY_NS,
            "calibrated": lot == 0,
            **place,
            **from_classes(classes),
        }
        log.add_lot(number, replace(Lot(names[lot], "Leccino").total(), **known))
    log.close("finished")
    return log.path
