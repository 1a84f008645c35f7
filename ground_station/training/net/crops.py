"""Data augmentation for the network: random crops, mosaics, pasted bunches, recolouring and relighting."""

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

CROP_PX = 224
STORED_ZOOM = 1.5  # photos are kept this much larger than the working size, so that zooming in has detail
MIN_VISIBLE = 0.2


@dataclass(frozen=True)
class Augmentation:
    """The probability of each augmentation."""

    mosaic: float = 0.2
    paste: float = 0.3
    ripen: float = 0.15


@dataclass
class LabelledCrop:
    """Pixels with their boxes and pixel targets: a whole photo, or a crop of one."""

    image: np.ndarray
    boxes: np.ndarray
    targets: np.ndarray
    outlined: bool  # the targets come from a true mask


class CropSource:
    """One set's photos near their working size, with its whole bunches cut out for pasting."""

    def __init__(self, photos: PhotoSet) -> None:
        share = typical_bunch_share(photos)
        has_masks = any(photo.mask is not None for photo in photos)
        self.long_side = float(USUAL_LONG_SIDE)
        self.scenes: list[LabelledCrop] = []
        self.cutouts: list[tuple[np.ndarray, np.ndarray]] = []
        for photo in photos:
            assert photo.boxes is not None
            long_side = max(photo.image.shape)
            if share:
                self.long_side = working_long_side(long_side, share * long_side)
            image = to_long_side(photo.image, self.long_side * STORED_ZOOM)
            size = image.shape[1], image.shape[0]
            targets = pixel_targets(photo, size, use_colour=not has_masks)
            boxes = photo.boxes * max(size) / long_side
            self.scenes.append(LabelledCrop(image, boxes, targets, photo.mask is not None))
            if photo.mask is not None:
                self._cut_out(image, resize_labels(photo.mask, size))

    def _cut_out(self, image: np.ndarray, mask: np.ndarray) -> None:
        values, boxes = label_boxes(mask)
        if len(values) < 2:  # one value may cover many bunches
            return
        for value, (x0, y0, x1, y1) in zip(values, boxes.astype(int), strict=True):
            outline = mask[y0:y1, x0:x1] == value
            if outline.mean() > 0.45 and min(outline.shape) > 16:
                self.cutouts.append((image[y0:y1, x0:x1], outline.astype(np.uint8)))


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
    zoom = float(np.exp(rng.normal(0, 0.22 if rng.random() < 0.85 else 0.5))) / STORED_ZOOM
    if rng.random() < augmentation.mosaic:
        cut = int(rng.integers(CROP_PX // 3, 2 * CROP_PX // 3))
        left, right = _crop(source, zoom, cut, rng), _crop(source, zoom, CROP_PX - cut, rng)
        crop = LabelledCrop(
            np.hstack([left.image, right.image]),
            np.vstack([left.boxes, right.boxes + np.array([cut, 0, cut, 0])]),
            np.hstack([left.targets, right.targets]),
            left.outlined and right.outlined,
        )
    else:
        crop = _crop(source, zoom, CROP_PX, rng)
    if source.cutouts and rng.random() < augmentation.paste:
        for _ in range(rng.integers(1, 4)):
            _paste(crop, *source.cutouts[rng.integers(len(source.cutouts))], zoom, rng)
    if crop.outlined and rng.random() < augmentation.ripen:
        _ripen(crop, rng)
    crop.image = _relight(crop.image, rng)
    return crop


def _crop(source: CropSource, zoom: float, width: int, rng: np.random.Generator) -> LabelledCrop:
    scene = source.scenes[rng.integers(len(source.scenes))]
    size, scene_size = np.array([width, CROP_PX]), np.array(scene.image.shape[1::-1])
    scale = zoom * np.exp(rng.normal(0, 0.07, 2))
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
    image = cv2.warpAffine(scene.image, matrix, (width, CROP_PX))
    targets = cv2.warpAffine(scene.targets, matrix, (width, CROP_PX), flags=cv2.INTER_NEAREST)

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
    width, height = np.clip(np.array(outline.shape[::-1]) * zoom, 4, CROP_PX - 1).astype(int).tolist()
    x, y = rng.integers(CROP_PX - width), rng.integers(CROP_PX - height)
    box = np.array([[x, y, x + width, y + height]], np.float32)
    if (box_intersections(crop.boxes, box)[:, 0] > 0.4 * box_areas(crop.boxes)).any():
        return
    side = rng.choice([-1, 1])
    alpha = cv2.resize(outline.astype(np.float32), (width, height))[:, ::side]
    window = np.s_[y : y + height, x : x + width]
    crop.image[window] = _blend(cv2.resize(pixels, (width, height))[:, ::side], crop.image[window], alpha)
    crop.targets[window][alpha > 0.5] = FRUIT
    crop.boxes = np.vstack([crop.boxes, box])


def _ripen(crop: LabelledCrop, rng: np.random.Generator) -> None:
    """Turn outlined berries red, purple or blue, so that no colour is taken for the only one."""
    tint = np.array([rng.uniform(0.9, 1.5), rng.uniform(0.7, 1.0), rng.uniform(0.7, 1.4)]) * rng.uniform(
        0.3, 0.7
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
