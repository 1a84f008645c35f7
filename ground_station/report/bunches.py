"""Single bunches on the page: the histogram of their compactness, and a bounded sample of their pictures."""

import base64
import json
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from edge.survey import Selection
from ground_station.maps import Bunches, EarlierDate, Maps, Use, tight_chance
from ground_station.report.wording import minute_of, number, percent

CLASSES = {1: "very loose", 3: "loose", 5: "medium", 7: "dense", 9: "very dense"}  # OIV 204
_EDGES = np.arange(1, 9.25, 0.5)

MAX_JPEG_BYTES = 20_000
_EXAMPLES = 3  # of each class
_UNRATED_EXAMPLES = 12
# For each bunch that is wanted, the next that has a picture. Listing all that have one would read them all.
_QUERY = f"""
SELECT b.id, t.jpeg, b.compactness_sd, b.not_rated, b.closure, b.berries, b.width_cm, b.length_cm,
       b.position_error_m, b.unreliable, f.utc_ns
FROM thumbnails t CROSS JOIN bunches b ON b.id = t.bunch_id CROSS JOIN frames f ON f.id = b.frame_id
WHERE t.bunch_id IN (SELECT (SELECT min(bunch_id) FROM thumbnails WHERE bunch_id >= value) FROM json_each(?))
AND typeof(t.jpeg) = 'blob' AND length(t.jpeg) <= {MAX_JPEG_BYTES}
"""


@dataclass(frozen=True)
class Ratings:
    bars: tuple[tuple[float, float], ...]  # the lower edge of each half point, and its share
    rated: float
    of: float
    mean: float
    tight_share: float
    mapped: bool  # otherwise a bunch that was passed twice counts twice


def shown_once(bunches: Bunches) -> np.ndarray:
    return ~np.isin(bunches.use, (Use.SEEN_AGAIN, Use.SET_ASIDE, Use.DOUBTED))


def spread(bunches: Bunches, tight: float) -> Ratings | None:
    mapped = bool(bunches.weight.any())
    weights = bunches.weight if mapped else shown_once(bunches) & (bunches.use != Use.UNFAMILIAR)
    weights, rated = weights.astype(float), np.isfinite(bunches.compactness)
    total = weights[rated].sum()
    if not total:
        return None
    values, shares = bunches.compactness[rated].clip(1, 9), weights[rated] / total
    heights = np.histogram(values, _EDGES, weights=shares)[0]
    bars = tuple(zip(_EDGES[:-1].tolist(), heights.tolist(), strict=True))
    tight_share = float(tight_chance(values, bunches.compactness_sd[rated], tight) @ shares)
    return Ratings(bars, total, weights.sum(), float(values @ shares), tight_share, mapped)


@dataclass(frozen=True)
class BunchPicture:
    bunch: int  # index in Maps.bunches
    jpeg: str  # base 64
    details: list[tuple[str, str]]


def read_pictures(selection: Selection, maps: Maps | EarlierDate, most: int) -> list[BunchPicture]:
    bunches, shown = maps.bunches, shown_once(maps.bunches)
    chosen = _evenly(np.flatnonzero(shown), most)
    starts = np.searchsorted(bunches.survey, np.arange(len(maps.surveys) + 1)).tolist()
    pictures = []
    for survey, (first, end) in zip(maps.surveys, pairwise(starts), strict=True):
        ids, wanted = bunches.id[first:end], bunches.id[chosen[(first <= chosen) & (chosen < end)]]
        if not len(wanted):
            continue
        with selection.reading(survey.path) as database:
            for bunch_id, jpeg, *measures in database.execute(_QUERY, (json.dumps(wanted.tolist()),)):
                place = first + int(ids.searchsorted(bunch_id))
                # An open survey may have grown since it was mapped.
                if place < end and bunches.id[place] == bunch_id and shown[place]:
                    pictures.append(BunchPicture(place, base64.b64encode(jpeg).decode(), _details(*measures)))
    return pictures


def gallery(maps: Maps, pictures: list[BunchPicture]) -> dict[str, list[BunchPicture]]:
    """Bunches of each class that has some, or else of any kind."""
    places = [picture.bunch for picture in pictures]
    ratings = np.where(maps.bunches.use[places] == Use.UNFAMILIAR, np.nan, maps.bunches.compactness[places])
    sizes = np.array([len(picture.jpeg) for picture in pictures])
    groups = {
        f"{rating}, {words}": _evenly(
            _larger(np.flatnonzero((rating - 1 <= ratings) & (ratings < rating + 1)), sizes), _EXAMPLES
        )
        for rating, words in CLASSES.items()
    }
    if not np.isfinite(ratings).any():
        groups = {"What the camera took for bunches": _evenly(np.arange(len(places)), _UNRATED_EXAMPLES)}
    return {label: [pictures[each] for each in chosen] for label, chosen in groups.items() if len(chosen)}


def _larger(indices: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The tenth with the largest pictures, in order: a survey keeps about that many at a larger size."""
    return np.sort(indices[np.argsort(-sizes[indices], kind="stable")[: max(len(indices) // 10, _EXAMPLES)]])


def _evenly(indices: np.ndarray, most: int) -> np.ndarray:
    if len(indices) <= most:
        return indices
    return indices[(2 * np.arange(most) + 1) * len(indices) // max(2 * most, 1)]


def _details(
    sd: float | None,
    not_rated: str | None,
    closure: float | None,
    berries: int | None,
    width_cm: float | None,
    length_cm: float | None,
    error_m: float | None,
    unreliable: int | None,
    utc_ns: int | None,
) -> list[tuple[str, str]]:
    lines = (
        ("Uncertainty", sd, f"± {number(sd, 1)}"),
        ("Not rated", not_rated, str(not_rated).replace("_", " ")),
        ("Closure", closure, percent(closure)),
        ("Berries seen", berries, number(berries)),
        ("Size", width_cm, f"{number(width_cm)} × {number(length_cm)} cm"),
        ("Placed within", error_m, f"{number(error_m, 2)} m"),
        ("Scene", unreliable or None, "unfamiliar"),
        ("Seen", utc_ns, minute_of(utc_ns)),
    )
    return [(label, text) for label, value, text in lines if value is not None]
