"""Data augmentation: random crops, mosaics, pasted bunches, recolouring, relighting, blur and noise."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.images import resize_labels, to_long_side
from edge.vision import (
    MASK_STRIDE,
    USUAL_LONG_SIDE,
    box_areas,
    box_intersections,
    label_boxes,
    working_long_side,
)
from ground_station.labels import PhotoSet, typical_bunch_share
from ground_station.training.samples import FRUIT, pixel_targets

STORED_ZOOM = 1.5  # photos are kept this much larger than the working size, so that zooming in has detail
MIN_VISIBLE = 0.2
USUAL_BUNCH_SHARE = 0.06


@dataclass(frozen=True)
class Augmentation:
    """A crop's size, and the probability of each augmentation."""

    side_px: int = 224
    mosaic: float = 0.2
    paste: float = 0.3
    ripen: float = 0.15
    lamp: float = 0.04
    blur: float = 0.08
    noise: float = 0.05
    zoom_spread: float = 0.22  # of the zoom's logarithm


@dataclass
class LabelledCrop:
    """Pixels with their boxes and pixel targets: a whole photo, or a crop of one."""

    image: np.ndarray
    boxes: np.ndarray
    targets: np.ndarray
    outlined: bool  # the targets come from a true mask
    zoom: float = 1.0  # to the working size


class CropSource:
    """One set's photos near their working size, with its whole bunches cut out for pasting."""

    def __init__(self, photos: PhotoSet, bunch_px: float | None = None) -> None:
        """`bunch_px` is a typical bunch's size in the crops. By default it is as the network will see it."""
        share = typical_bunch_share(photos)
        has_masks = any(photo.mask is not None for photo in photos)
        self.long_side = float(USUAL_LONG_SIDE)
        self.scenes: list[LabelledCrop] = []
        self.cutouts: list[tuple[np.ndarray, np.ndarray, float]] = []
        for photo in photos:
            assert photo.boxes is not None
            long_side = max(photo.image.shape)
            if share:
                self.long_side = (
                    bunch_px / share if bunch_px else working_long_side(long_side, share * long_side)
                )
            elif bunch_px:  # with no fruit to go by, at the scale of a usual row
                self.long_side = bunch_px / USUAL_BUNCH_SHARE
            image = to_long_side(photo.image, min(self.long_side * STORED_ZOOM, long_side))
            zoom = self.long_side / max(image.shape)
            size = image.shape[1], image.shape[0]
            targets = pixel_targets(photo, size, use_colour=not has_masks)
            boxes = photo.boxes * max(size) / long_side
            self.scenes.append(LabelledCrop(image, boxes, targets, photo.mask is not None, zoom))
            if photo.mask is not None:
                self._cut_out(image, resize_labels(photo.mask, size), zoom)

    def _cut_out(self, image: np.ndarray, mask: np.ndarray, zoom: float) -> None:
        values, boxes = label_boxes(mask)
        if len(values) < 2:  # one value may cover many bunches
            return
        for value, (x0, y0, x1, y1) in zip(values, boxes.astype(int), strict=True):
            outline = mask[y0:y1, x0:x1] == value
            if outline.mean() > 0.45 and min(outline.shape) > 16:
                self.cutouts.append((image[y0:y1, x0:x1], outline.astype(np.uint8), zoom))


def random_batch(
    sources: list[CropSource],
    shares: np.ndarray,
    count: int,
    augmentation: Augmentation,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pixels, boxes padded with zeros, and pixel targets on the mask grid."""
    crops = [
        _varied_crop(sources[index], augmentation, rng) for index in rng.choice(len(shares), count, p=shares)
    ]
    boxes = np.zeros((count, max(len(crop.boxes) for crop in crops) + 1, 4), np.float32)
    for row, crop in zip(boxes, crops, strict=True):
        row[: len(crop.boxes)] = crop.boxes
    grid = np.s_[MASK_STRIDE // 2 :: MASK_STRIDE]
    return np.stack([crop.image for crop in crops]), boxes, np.stack([c.targets[grid, grid] for c in crops])


def _varied_crop(source: CropSource, augmentation: Augmentation, rng: np.random.Generator) -> LabelledCrop:
    zoom = float(np.exp(rng.normal(0, augmentation.zoom_spread if rng.random() < 0.85 else 0.5)))
    side = augmentation.side_px
    if rng.random() < augmentation.mosaic:
        cut = int(rng.integers(side // 3, 2 * side // 3))
        left, right = _crop(source, zoom, cut, side, rng), _crop(source, zoom, side - cut, side, rng)
        crop = LabelledCrop(
            np.hstack([left.image, right.image]),
            np.vstack([left.boxes, right.boxes + np.array([cut, 0, cut, 0])]),
            np.hstack([left.targets, right.targets]),
            left.outlined and right.outlined,
        )
    else:
        crop = _crop(source, zoom, side, side, rng)
    if source.cutouts and rng.random() < augmentation.paste:
        for _ in range(rng.integers(1, 4)):
            pixels, outline, own_zoom = source.cutouts[rng.integers(len(source.cutouts))]
            _paste(crop, pixels, outline, zoom * own_zoom, rng)
    if crop.outlined and rng.random() < augmentation.ripen:
        _ripen(crop, rng)
    crop.image = _relight(crop.image, rng)
    for chance, change in (
        (augmentation.lamp, _lamp_light),
        (augmentation.blur, _blur),
        (augmentation.noise, _add_noise),
    ):
        if rng.random() < chance:
            crop.image = change(crop.image, rng)
    return crop


def _crop(source: CropSource, zoom: float, width: int, height: int, rng: np.random.Generator) -> LabelledCrop:
    scene = source.scenes[rng.integers(len(source.scenes))]
    size, scene_size = np.array([width, height]), np.array(scene.image.shape[1::-1])
    scale = zoom * scene.zoom * np.exp(rng.normal(0, 0.07, 2))
    reach = size / 2 / scale
    if len(scene.boxes) and rng.random() < 0.8:  # most of a photo is leaves, which are quickly learnt
        box = scene.boxes[rng.integers(len(scene.boxes))]
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.8, 0.8, 2) * reach
    else:
        centre = rng.random(2) * scene_size
    margin = np.minimum(0.9 * reach, scene_size / 2)
    centre = np.clip(centre, margin, scene_size - margin)
    linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 5), 1)[:, :2] * scale * (rng.choice([-1, 1]), 1)
    shift = size / 2 - linear @ centre
    # OpenCV counts from pixel centres, boxes from pixel corners.
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    image = cv2.warpAffine(scene.image, matrix, (width, height))
    targets = cv2.warpAffine(scene.targets, matrix, (width, height), flags=cv2.INTER_NEAREST)

    # A bunch is nearer an ellipse than a rectangle, so turning it hardly grows its box.
    middles = (scene.boxes[:, :2] + scene.boxes[:, 2:]) / 2 @ linear.T + shift
    halves = np.sqrt(((scene.boxes[:, 2:] - scene.boxes[:, :2]) / 2) ** 2 @ linear.T**2)
    whole = np.hstack([middles - halves, middles + halves])
    boxes = np.clip(whole, 0, np.tile(size, 2))
    return LabelledCrop(
        image, boxes[box_areas(boxes) > MIN_VISIBLE * box_areas(whole)], targets, scene.outlined
    )


def _paste(
    crop: LabelledCrop, pixels: np.ndarray, outline: np.ndarray, zoom: float, rng: np.random.Generator
) -> None:
    """Hang another bunch in the crop, often against one that is there: touching bunches are the hard case."""
    side = len(crop.image)
    width, height = np.clip(np.array(outline.shape[::-1]) * zoom, 4, side - 1).astype(int).tolist()
    x, y = rng.integers(side - width), rng.integers(side - height)
    box = np.array([[x, y, x + width, y + height]], np.float32)
    if (box_intersections(crop.boxes, box)[:, 0] > 0.4 * box_areas(crop.boxes)).any():
        return
    flip = rng.choice([-1, 1])
    alpha = cv2.resize(outline.astype(np.float32), (width, height))[:, ::flip]
    window = np.s_[y : y + height, x : x + width]
    crop.image[window] = _blend(cv2.resize(pixels, (width, height))[:, ::flip], crop.image[window], alpha)
    crop.targets[window][alpha > 0.5] = FRUIT
    crop.boxes = np.vstack([crop.boxes, box])


def _ripen(crop: LabelledCrop, rng: np.random.Generator) -> None:
    """Turn outlined berries red, purple or blue, so that no colour is taken for the only one."""
    tint = np.array([rng.uniform(0.9, 1.5), rng.uniform(0.7, 1.0), rng.uniform(0.7, 1.4)]) * rng.uniform(
        0.3, 0.9
    )
    dark = cv2.transform(crop.image, np.outer(tint, [0.4, 0.3, 0.3]))
    crop.image = _blend(dark, crop.image, (crop.targets == FRUIT).astype(np.float32))


def _blend(top: np.ndarray, bottom: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    soft = cv2.blur(np.ascontiguousarray(alpha), (3, 3))
    return cv2.blendLinear(np.ascontiguousarray(top), np.ascontiguousarray(bottom), soft, 1 - soft)


def _relight(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation = np.exp(rng.normal(0, 0.2))
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.02, (3, 3))
    gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, (3, 1)))
    haze = max(0.0, rng.normal(-0.03, 0.07))
    curve = (np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.15)) * (1 - haze) + haze) * 255
    image = cv2.LUT(cv2.transform(image, mix * gains), np.rint(curve).astype(np.uint8))
    return cv2.blur(image, (3, 1)) if rng.random() < 0.1 else image


def _lamp_light(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A pool of cold light that washes colours out and falls off into the dark."""
    saturation = rng.uniform(0.25, 0.9)
    cast = np.array([[rng.uniform(1.0, 1.4)], [rng.uniform(0.85, 1.0)], [rng.uniform(0.9, 1.2)]])
    washed = cv2.transform(image, (saturation * np.eye(3) + (1 - saturation) / 3) * cast)
    across, down = ((np.linspace(0, 1, 16) - rng.random()) / rng.uniform(0.4, 1.2) for _ in range(2))
    pool = rng.uniform(0.5, 1.3) * np.exp(-(down[:, None] ** 2) - across**2) + 0.08
    gain = cv2.resize(pool.astype(np.float32), image.shape[1::-1])
    return cv2.multiply(washed, cv2.merge([gain] * 3), dtype=cv2.CV_8U)


def _blur(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A soft lens, and a smear along the row."""
    softness = rng.uniform(0.5, 1.8) * (len(image) / 224) ** 0.5
    return cv2.blur(cv2.GaussianBlur(image, (0, 0), softness), (int(rng.choice([1, 3, 5, 7])), 1))


def _add_noise(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    side = int(len(image) / rng.uniform(1, 2.5))
    grain = rng.standard_normal((side, side, 3), np.float32) * np.float32(rng.uniform(2, 9))
    return cv2.add(image, cv2.resize(grain, image.shape[1::-1]), dtype=cv2.CV_8U)
