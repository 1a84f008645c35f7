"""Finding, measuring and rating the bunches in still photos: all that `rowscout detect` does."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from edge.bundles import load_bundle
from edge.compactness import (
    BOARD_NET_FILE,
    WORKING_BERRY_PX,
    BoardFinder,
    Gauge,
    Measurement,
    Reason,
    mean_rated_area,
)
from edge.images import Image, Photo, open_photo, upright_size
from edge.parallel import in_order
from edge.photo_names import name_photos, picture_paths
from edge.vision import (
    Detections,
    Detector,
    Model,
    is_familiar,
    judged_sample,
    load_detector,
    write_mask,
    write_overlay,
)
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

FINDING_LONG_SIDE = 1600  # the network gains little beyond it


@dataclass(frozen=True)
class Bunch:
    """One bunch as `rowscout detect --json` reports it."""

    number: int | None  # from 1, as on the overlay and in the mask; None for a single cluster
    box: tuple[float, ...]  # x0, y0, x1, y1 in pixels of the upright photo
    score: float
    closure: float | None
    compactness: float | None  # OIV 204, from 1 to 9
    compactness_sd: float | None
    not_rated: Reason | None
    berries: int | None  # that show
    berry_px: float | None
    skin_colour: str | None
    green_share: float | None
    hidden_share: float | None
    overlap_share: float | None


@dataclass(frozen=True)
class PhotoResult:
    """One photo as `rowscout detect --json` reports it."""

    image: str
    width: int
    height: int
    unreliable: bool  # the model has not been taught such a scene
    compactness_calibrated: bool  # against the grower's own ratings
    bunches: list[Bunch]


@dataclass(frozen=True)
class Batch:
    """The results of the photos that could be read, and the names of those that could not."""

    photos: list[PhotoResult]
    skipped: list[str]


def detect_photos(
    paths: str | Path | Iterable[str | Path],
    *,
    model: Model | None = None,
    single: bool = False,
    bunch_px: float | None = None,
    masks: str | Path | None = None,
    overlay: str | Path | None = None,
) -> Batch:
    """Find, measure and rate the bunches in photos, or in folders of them, on all cores.

    A photo that cannot be read is named in a warning and left out. The batch is judged familiar or not as a
    whole.
    """
    photos = name_photos(paths)
    mask_paths, overlay_paths = picture_paths(photos, masks, ".png"), picture_paths(photos, overlay, ".jpg")
    finder: Detector | BoardFinder
    if single:  # any bundle may bring its ratings' calibration, and none of them finds the cluster
        gauge = Gauge(load_bundle(model) if isinstance(model, str | Path) else None)
        finder = BoardFinder(gauge.bundle.file(BOARD_NET_FILE))
    else:
        finder = load_detector(model, bunch_px=bunch_px)
        gauge = Gauge(finder.bundle)
    sample = judged_sample(list(photos))
    novelties: dict[str, float | None] = {}

    def note_novelty(name: str) -> float | None:
        with suppress(RowscoutError):  # it is reported when its turn comes
            return _find(finder, open_photo(photos[name]))[1].novelty
        return None

    def judged(name: str, familiar: bool | None) -> bool | None:
        verdict = is_familiar(novelties[name], [novelties.get(each) for each in sample])
        return familiar if verdict is None else verdict

    # Pictures bear the mark, so the verdict must be known before the first is written.
    if (masks or overlay) and len(photos) > 1 and not single:
        novelties.update(zip(sample, in_order(note_novelty, sample), strict=True))

    def work(name: str) -> PhotoResult | str:
        try:
            photo = open_photo(photos[name])
            examined = measure_photo(finder, gauge, photo)
        except RowscoutError as error:
            log.warning("Skipped: %s", error)
            return name
        found, novelties[name] = examined.found, examined.found.novelty
        if masks or overlay:
            found = replace(found, familiar=judged(name, found.familiar))
        bunches = _describe(gauge, found, examined.measured, numbered=not single)
        if masks:
            write_mask(mask_paths[name], found)
        if overlay:
            image = photo.decode() if examined.whole is None else examined.whole
            write_overlay(overlay_paths[name], image, found, [_caption(each) for each in bunches])
        return PhotoResult(name, *found.frame_size, found.familiar is False, gauge.calibrated, bunches)

    outcomes = list(tqdm(in_order(work, photos), total=len(photos), unit="photo", disable=None, leave=False))
    return Batch(
        [
            replace(each, unreliable=judged(each.image, not each.unreliable) is False)
            for each in outcomes
            if isinstance(each, PhotoResult)
        ],
        [each for each in outcomes if isinstance(each, str)],
    )


def _describe(gauge: Gauge, found: Detections, measured: list[Measurement], *, numbered: bool) -> list[Bunch]:
    """The bunches with their ratings. R_AoM's mean is the photo's own, so other photos change nothing."""
    mean_area_px = mean_rated_area(measured)
    bunches = []
    for index, each in enumerate(measured):
        compactness, sd = gauge.rating(each, mean_area_px)
        bunches.append(
            Bunch(
                number=index + 1 if numbered else None,
                box=tuple(round(edge, 1) for edge in found.boxes[index].tolist()),
                score=round(found.scores[index].item(), 3),
                compactness=compactness and round(compactness, 2),
                compactness_sd=sd and round(sd, 2),
                **each.reported()._asdict(),
            )
        )
    return bunches


def _caption(bunch: Bunch) -> str:
    rating = f"{bunch.compactness:.1f}" if bunch.compactness else str(bunch.not_rated)
    return f"#{bunch.number} {rating}" if bunch.number else rating


@dataclass(frozen=True)
class MeasuredPhoto:
    """A photo's detections and their measurements, in pixels of the upright original."""

    found: Detections
    measured: list[Measurement]
    whole: Image | None  # the photo at full size, if it had to be decoded


def measure_photo(finder: Detector | BoardFinder, gauge: Gauge, photo: Photo) -> MeasuredPhoto:
    """Detect and measure a photo's bunches, decoding it no larger than they need.

    ratings.csv names a bunch by its place in `found`, so all code that numbers bunches calls this.
    """
    image, seen = _find(finder, photo)
    size = upright_size(photo.stored_size, image)
    reduction, on_board = max(size) / max(image.shape[:2]), isinstance(finder, BoardFinder)
    found, whole = seen.at_size(size), image if reduction == 1 else None

    measured = []
    for index in range(len(found)):
        if whole is None:
            reduced = gauge.measure(seen.view(image, index), on_board=on_board)
            if not _lacks_pixels(reduced):
                measured.append(_enlarged(reduced, reduction))
                continue
            whole = photo.decode()
        measured.append(gauge.measure(found.view(whole, index), on_board=on_board))
    return MeasuredPhoto(found, measured, whole)


def _find(finder: Detector | BoardFinder, photo: Photo) -> tuple[Image, Detections]:
    image = photo.decode(FINDING_LONG_SIDE)
    if isinstance(finder, BoardFinder):
        return image, finder.detect(image)
    return image, finder.detect(image, reduction=max(photo.stored_size) / max(image.shape[:2]))


def _lacks_pixels(measured: Measurement) -> bool:
    """Whether the full-size photo would help. Berries over the working size are shrunk anyway."""
    return measured.traits.berry_px < WORKING_BERRY_PX if measured.traits else measured.not_rated != "cut"


def _enlarged(measured: Measurement, factor: float) -> Measurement:
    if (traits := measured.traits) is None:
        return measured
    traits = replace(traits, berry_px=traits.berry_px * factor, area_px=traits.area_px * factor**2)
    return replace(measured, traits=traits)
