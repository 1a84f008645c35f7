"""Finding and measuring the bunches of one photo, decoded no larger than they need."""

from dataclasses import dataclass, replace

from edge.compactness import WORKING_BERRY_PX, BoardFinder, Gauge, Measurement
from edge.images import Image, Photo, upright_size
from edge.vision.detections import Detections
from edge.vision.detector import Detector

FINDING_LONG_SIDE = 1600  # the network gains little beyond it


@dataclass(frozen=True)
class Examined:
    """In pixels of the upright original."""

    found: Detections
    measured: list[Measurement]
    whole: Image | None  # the photo at full size, if it had to be decoded


def examine(finder: Detector | BoardFinder, gauge: Gauge, photo: Photo) -> Examined:
    """Ratings name bunches by their place in `found`, so whatever numbers a photo's bunches does it here."""
    image = photo.decode(FINDING_LONG_SIDE)
    size = upright_size(photo.stored_size, image)
    reduction = max(size) / max(image.shape[:2])
    on_board = isinstance(finder, BoardFinder)
    seen = (
        finder.detect(image) if isinstance(finder, BoardFinder) else finder.detect(image, reduction=reduction)
    )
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
    return Examined(found, measured, whole)


def _lacks_pixels(measured: Measurement) -> bool:
    """Larger berries are shrunk to the working size anyway."""
    return measured.traits.berry_px < WORKING_BERRY_PX if measured.traits else measured.not_rated != "cut"


def _enlarged(measured: Measurement, factor: float) -> Measurement:
    if (traits := measured.traits) is None:
        return measured
    traits = replace(traits, berry_px=traits.berry_px * factor, area_px=traits.area_px * factor**2)
    return replace(measured, traits=traits)
