"""Finding the bunch that each row of ratings.csv names, in photos or in surveys."""

import json
import logging
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edge.batch import measure_photo
from edge.bundles import Bundle, load_bundle
from edge.compactness import (
    BERRY_NET_FILE,
    BOARD_NET_FILE,
    MEAN_AREA,
    STATE_NET_FILE,
    BoardFinder,
    Gauge,
    log_area_ratio,
    mean_rated_area,
    unpack_features,
)
from edge.images import list_photos, open_photo
from edge.survey import SUFFIX, reading
from edge.vision import Detector
from firmware_bridge.errors import RowscoutError
from ground_station.labels import NUMBERED_BY, RATINGS_FILE, RatingRow, find_ratings, photo_key, read_ratings

log = logging.getLogger(__name__)

MIN_BUNCHES, MAX_BUNCHES = 10, 1500  # the process's cost grows with the cube

# Which bunch a row turned out to name; then its features and log2 R_AoM, or else why it has none.
_Found = tuple[tuple[str, int], tuple[float, ...] | str]


@dataclass(frozen=True)
class RatedBunch:
    """A bunch's features, with the grower's rating of it."""

    photo: str
    row: tuple[float, ...]
    rating: float  # the mean of all raters'


def find_rated_bunches(folders: list[Path], detector: Bundle, gauge: Gauge) -> tuple[list[RatedBunch], int]:
    """Each rated bunch in the DATA folders, and the number that had to be left out."""
    files = {folder: _ratings_file(folder) for folder in folders}
    rows = {folder: read_ratings(path) for folder, path in files.items()}
    named = sum(len({each.name for each in rated}) for rated in rows.values())
    where = next((rated[-1].where for rated in reversed(rows.values()) if rated), files[folders[-1]])
    if named > MAX_BUNCHES:
        raise RowscoutError(
            f"{where}: calibration takes at most {MAX_BUNCHES} bunches. Keep the most varied."
        )
    bunches: dict[_Found, list[RatingRow]] = defaultdict(list)
    for folder, rated in rows.items():
        for each, found in (*_in_surveys(folder, rated, gauge), *_in_photos(folder, rated, detector, gauge)):
            bunches[found].append(each)
    examples = []
    for ((photo, _), row), rated in bunches.items():
        if isinstance(row, str):
            log.warning("%s is left out: Rowscout does not rate that bunch (%s).", rated[0].where, row)
        else:
            examples.append(RatedBunch(photo, row, statistics.fmean(each.rating for each in rated)))
    if len(examples) < MIN_BUNCHES:
        raise RowscoutError(
            f"{where}: the ratings end with too few bunches: {len(examples)} can be used, and calibration "
            "needs "
            f"at least {MIN_BUNCHES}. Add rows; 20 bunches, from loose to tight, are enough."
        )
    return examples, len(bunches) - len(examples)


def _ratings_file(folder: Path) -> Path:
    if not folder.is_dir() or not (path := find_ratings(folder)):
        raise RowscoutError(
            f"{folder} has no {RATINGS_FILE}. Add one with the columns image, bunch and rating."
        )
    return path


def _in_photos(
    folder: Path, rows: list[RatingRow], bundle: Bundle, gauge: Gauge
) -> Iterator[tuple[RatingRow, _Found]]:
    rows = [each for each in rows if each.name.photo]
    if not rows:
        return
    photos = defaultdict(list)
    for path in list_photos(folder / "images") if (folder / "images").is_dir() else []:
        photos[photo_key(path.name)].append(path)
    by_photo = defaultdict(list)
    for each in rows:
        paths = photos[photo_key(name := str(each.name.photo))]
        if len(paths) != 1:
            fault = "there is no photo" if not paths else "several photos are called"
            raise RowscoutError(
                f"{each.where}: {fault} {name[:80]!r} in {folder / 'images'}. Correct the name."
            )
        by_photo[paths[0]].append(each)
    # Someone who used --single may well have written 1 for each photo's only cluster.
    only_ones = all(each.name.number in (None, 1) for each in rows)
    if (folder / NUMBERED_BY).is_dir():
        bundle, only_ones = load_bundle(folder / NUMBERED_BY), False
    board, detector = BoardFinder(gauge.bundle.file(BOARD_NET_FILE)), Detector(bundle)
    for path, rated in by_photo.items():
        on_board = measure_photo(board, gauge, photo := open_photo(path))
        found, unnumbered = on_board.found, [each for each in rated if each.name.number is None]
        if unnumbered and any(each.name.number not in (None, 1) for each in rated):
            raise RowscoutError(
                f"{unnumbered[0].where} names no bunch of {path.name}, and other rows do. Give the bunch's "
                "number, as `rowscout detect --overlay` shows it."
            )
        if unnumbered and found.familiar is False:
            yield from ((each, ((str(path), 1), "not on a plain board: give its number")) for each in rated)
            continue
        single = bool(unnumbered) or (only_ones and bool(found.familiar))
        measured = (on_board if single else measure_photo(detector, gauge, photo)).measured
        mean_area_px = mean_rated_area(measured)
        for each in rated:
            number = each.name.number or 1
            if single and not measured:
                yield each, ((str(path), number), "no cluster found")
                continue
            if number > len(measured):
                raise RowscoutError(
                    f"{each.where}: there is no bunch {number} in {path.name}, where {bundle.name} finds "
                    f"{len(measured)}. Take the numbers from `rowscout detect --overlay`, and give its "
                    "--model as --from."
                )
            traits, reason = measured[number - 1].traits, measured[number - 1].not_rated
            if reason or not traits or not mean_area_px:
                yield each, ((str(path), number), str(reason))
            else:
                yield (
                    each,
                    ((str(path), number), (*traits.features, log_area_ratio(traits.area_px, mean_area_px))),
                )


def _in_surveys(folder: Path, rows: list[RatingRow], gauge: Gauge) -> Iterator[tuple[RatingRow, _Found]]:
    rows = [each for each in rows if not each.name.photo]
    surveys = {}
    for path in sorted(folder.rglob(f"[!.]*{SUFFIX}")) if rows else []:
        with reading(path) as database:
            surveys[database.execute("SELECT id FROM survey").fetchone()[0]] = path
    by_survey = defaultdict(list)
    for each in rows:
        name = each.name.survey.removesuffix(SUFFIX) if each.name.survey else None
        paths = [path for id_, path in surveys.items() if name in (None, id_, path.stem)]
        if len(paths) != 1:
            fault = (
                f"the survey {name[:80]!r} is not in {folder}" if name else "it names no photo and no survey"
            )
            raise RowscoutError(
                f"{each.where}: {fault}. Name a photo, or a survey whose file is in that folder."
            )
        by_survey[paths[0]].append(each)
    for path, rated in by_survey.items():
        with reading(path) as database:
            checksums, mean_area_px = database.execute(
                f"SELECT model_checksums, ({MEAN_AREA}) FROM survey"
            ).fetchone()
            logged = json.loads(checksums)
            if any(
                logged.get(name) != gauge.bundle.checksums.get(name)
                for name in (BERRY_NET_FILE, STATE_NET_FILE)
            ):
                raise RowscoutError(
                    f"{rated[0].where}: {path.name} was measured by another model. Give that one as --from, "
                    "or rate bunches of a newer survey."
                )
            for each in rated:
                bunch = database.execute(
                    "SELECT frame_id, not_rated, area_px, features FROM bunches"
                    " LEFT JOIN rating_inputs ON bunch_id = id WHERE id = ?",
                    (each.name.number,),
                ).fetchone()
                if bunch is None:
                    raise RowscoutError(
                        f"{each.where}: there is no bunch {each.name.number} in {path.name}. Take the ids "
                        "from "
                        "the bunch column of `rowscout export`."
                    )
                frame, reason, area_px, features = bunch
                row = reason or (*unpack_features(features), log_area_ratio(area_px, mean_area_px))
                yield each, ((f"{path} {frame}", each.name.number or 0), row)
