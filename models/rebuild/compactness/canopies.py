"""Board clusters of known rating, laid into real canopies in the light of the fruit that hangs there."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edge.compactness import BoardFinder
from edge.compactness.berries import BerryReader
from edge.compactness.closure import bunch_outline
from edge.images import Image, read_photo, resize_labels, shrink
from edge.vision import Detections, Detector, disc, label_boxes
from models.rebuild.compactness.photo_sets import BOARD, LabelledBunch

CUT_BERRY_PX = 14
NIGHT_BERRY_PX = 8.0
NIGHT_STALK = (0.85, 0.8, 1.45)  # BGR, over the brightness of the berries beside it: the lamp makes wood pink
_LUMA = np.array([0.114, 0.587, 0.299], np.float32)


@dataclass(frozen=True)
class Cutout:
    """A board cluster without its board, at CUT_BERRY_PX a berry."""

    layers: np.ndarray  # opacity, then the log of its shading and its share of rachis
    rating: float


class Canopy(NamedTuple):
    photo: Image
    found: Detections
    at_night: bool


def cut_out(labels: list[LabelledBunch], finder: BoardFinder, reader: BerryReader) -> Iterator[Cutout]:
    for label in (each for each in labels if each.set == BOARD):
        image = read_photo(label.path)
        if not (label.rating and len(found := finder.detect(image))):
            continue
        if (maps := reader.read(view := found.view(image, 0))) is None:
            continue
        zoom = CUT_BERRY_PX * maps.zoom / maps.berry_px
        size = round(zoom * view.pixels.shape[1]), round(zoom * view.pixels.shape[0])
        pixels = shrink(view.pixels, size).astype(np.float32)
        # The board is white and its shadows are grey, while neither berries nor stalks have much blue.
        blue, board = pixels[..., 0], np.quantile(pixels[..., 0], 0.7)
        tint = 1 - blue / (pixels.max(axis=2) + 1)
        opacity = np.clip(np.maximum((tint - 0.2) / 0.15, (0.42 - blue / board) / 0.12), 0, 1)
        opacity *= cv2.dilate(resize_labels(view.coarse_mask, size), disc(CUT_BERRY_PX // 2))
        solid = (opacity > 0.5).view(np.uint8)
        logs = np.log(pixels @ _LUMA + 10)
        inner = cv2.erode(solid, disc(1))
        shading = np.where(inner, logs - cv2.mean(logs, inner)[0], 0)  # the rim has the board's light in it
        thin = solid - cv2.morphologyEx(solid, cv2.MORPH_OPEN, disc(CUT_BERRY_PX // 4))
        yield Cutout(np.dstack([opacity, shading, thin]).astype(np.float32), label.rating)


def real_canopies(labels: list[LabelledBunch], detector: Detector, most: int) -> list[Canopy]:
    """Photos in which a whole bunch shows, so that the light is fit to rate by."""
    paths = list(dict.fromkeys(each.path for each in labels if each.rating and each.set != BOARD))
    at_night = {each.path for each in labels if each.set == "night"}
    photos = ((read_photo(path), path in at_night) for path in paths[:: len(paths) // most + 1])
    canopies = (Canopy(photo, detector.detect(photo), night) for photo, night in photos)
    return [each for each in canopies if len(each.found)]


def lay_in(
    rng: np.random.Generator, cutout: Cutout, canopy: Canopy, berry_px: float
) -> tuple[Image, Detections]:
    """The photo with the cluster level with a real bunch and in its colour; and the true outline."""
    photo, found, at_night = canopy
    height, width = photo.shape[:2]
    zoom = min(berry_px / CUT_BERRY_PX, *np.divide((height, width), cutout.layers.shape[:2]) * 0.9)
    layers = cv2.resize(cutout.layers, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    opacity, shading, stalk = cv2.split(layers[:, :: rng.choice([-1, 1])])
    rows, columns = opacity.shape
    fruit = resize_labels((found.labels > 0).view(np.uint8), (width, height))
    chosen = int(rng.integers(min(len(found), 4)))
    top = int(np.clip((found.boxes[chosen, 1::2].sum() - rows) / 2, 0, height - rows))
    lefts = rng.integers(0, width - columns, 6).tolist()
    windows = [np.s_[top : top + rows, left : left + columns] for left in lefts]
    window = min(windows, key=lambda each: cv2.countNonZero(fruit[each]))

    bunch = found.view(photo, chosen)
    skin = np.array(cv2.mean(shrink(bunch.pixels, bunch.coarse_mask.shape[::-1]), bunch.coarse_mask)[:3])
    wood = skin.mean() * np.array(NIGHT_STALK if at_night else (0.6, 1.1, 1.15))
    # A lamp beside the lens casts few shadows.
    light = np.exp(shading * (rng.uniform(0.3, 0.7) if at_night else rng.uniform(0.6, 1.1)))
    colours = (skin + stalk[..., None] * (wood - skin)) * (light * opacity)[..., None]
    blur = rng.uniform(0.6, 1.1) if at_night else rng.uniform(0.3, 0.8)
    soft = cv2.GaussianBlur(np.dstack([colours, opacity]), (0, 0), blur * rng.uniform(1, 1.4), sigmaY=blur)
    shadow = 1 - rng.uniform(0.4, 0.9) * cv2.GaussianBlur(opacity, (0, 0), berry_px / 2)
    grain = rng.normal(0, rng.uniform(1, 4), colours.shape)
    laid = photo[window] * shadow[..., None] * (1 - soft[..., 3:]) + soft[..., :3] + grain * soft[..., 3:]
    encoded = cv2.imencode(".jpg", laid.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    image, outline = photo.copy(), np.zeros((height, width), np.uint8)
    image[window] = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    outline[window] = cv2.dilate(bunch_outline((opacity > 0.5).view(np.uint8), berry_px), disc(2))
    own = resize_labels(outline, found.labels.shape[::-1])
    labels = np.where(own, 1, 2 * (found.labels > 0)).astype(np.uint16)
    box = label_boxes(own)[1] * np.float32(width / own.shape[1])
    return image, Detections(box, np.ones(1, np.float32), labels, (width, height))
