"""Finding bunches with the teacher, at the scale that suits it."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.bundles import Bundle, TeacherRecipe, load_bundle
from edge.images import Image, shrink
from edge.vision import Detections, OnnxModel, box_sizes, decode_maps
from firmware_bridge.errors import RowscoutError
from ground_station.labels import thinned
from ground_station.teacher.backbone import PATCH_PX, Backbone
from ground_station.teacher.weights import backbone_weights

DEFAULT_TEACHER = "teacher"
HEAD_FILE = "head.onnx"
BUNCH_PX = 80  # the size, five patches, at which the head learnt most bunches
WEIGHTED_BUNCH_PX = 96  # the same, where larger bunches weigh more
FIRST_LONG_SIDE = 896
SIZING_PATCHES = 20_000  # for each look at a set's scale
LONG_SIDE_LIMITS = (192, 2400)
MAX_ENLARGEMENT = 2.0  # beyond it there is no more detail to see
SETTLED_ZOOM = 1.2  # a scale that is this close is kept
SECOND_LOOK_ZOOM = 1.6  # frames of one set differ by less unless their distance does
MAX_LOOKS = 3
MAX_NESTED = 0.7  # at its low threshold, the head often boxes a part of a bunch again


class Teacher:
    """A slow detector that carries over to new vineyards. `bundle` holds its head."""

    def __init__(self, bundle: Bundle, backbone: Backbone) -> None:
        self.bundle, self.backbone = bundle, backbone
        self._head = OnnxModel(bundle.file(HEAD_FILE))

    def detect(self, image: Image, *, long_side: float | None = None) -> Detections:
        """`long_side` is the working size that `working_size` gave for frames like this one."""
        tolerance = SECOND_LOOK_ZOOM if long_side else SETTLED_ZOOM
        side = _allowed(long_side or FIRST_LONG_SIDE, [image])
        for _ in range(MAX_LOOKS):
            found = self._look(image, side)
            side, last = _allowed(_suited_side([found]) or side, [image]), side
            if 1 / tolerance < side / last < tolerance:
                break
        return found

    def working_size(self, images: Sequence[Image]) -> float:
        """The long side at which these frames' typical bunch has the size that the head knows best.

        At a wrong scale the bunches' size is misjudged too, so it takes more than one look.
        """
        side = _allowed(FIRST_LONG_SIDE, images)
        for _ in range(MAX_LOOKS):
            sample = thinned(images, max(2, round(SIZING_PATCHES / patch_count(images[0], side))))
            suited = _suited_side([self._look(each, side) for each in sample])
            side, last = _allowed(suited or 2 * side, images), side  # they may be too small to show
            if 1 / SETTLED_ZOOM < side / last < SETTLED_ZOOM:
                break
        return side

    def _look(self, image: Image, long_side: float) -> Detections:
        rows, columns = _grid(image, long_side)
        patches = self.backbone.in_tiles(shrink(image, (columns * PATCH_PX, rows * PATCH_PX)))
        scores, reaches, fruit = self._head(patches.numpy()[None])
        size = image.shape[1], image.shape[0]
        return decode_maps(scores, reaches, fruit, self.bundle.manifest.threshold, size, MAX_NESTED)[0]


def patch_count(image: Image, long_side: float) -> int:
    """What a look costs."""
    return math.prod(_grid(image, _allowed(long_side, [image])))


def _grid(image: Image, long_side: float) -> list[int]:
    return [max(1, round(side * long_side / max(image.shape[:2]) / PATCH_PX)) for side in image.shape[:2]]


def _suited_side(looks: list[Detections]) -> float | None:
    """Large, sure bunches weigh most: enlarging for the specks only finds more specks."""
    shares = np.concatenate([box_sizes(each.boxes) / max(each.frame_size) for each in looks])
    weights = shares * np.concatenate([each.scores for each in looks])
    if not len(shares):
        return None
    return WEIGHTED_BUNCH_PX / float(np.quantile(shares, 0.5, weights=weights, method="inverted_cdf"))


def _allowed(side: float, images: Sequence[Image]) -> float:
    sharp = MAX_ENLARGEMENT * max(max(each.shape) for each in images)
    return max(min(side, sharp, LONG_SIDE_LIMITS[1]), LONG_SIDE_LIMITS[0])


def load_teacher(model: str | Path | None = None, backbone: str | Path | None = None) -> Teacher:
    """`backbone` is a folder that holds the backbone's weights. Without it they are downloaded, once."""
    bundle = load_bundle(model or DEFAULT_TEACHER)
    if not isinstance(recipe := bundle.manifest.recipe, TeacherRecipe):
        raise RowscoutError(f"{bundle.name} is not a teacher. To go on from it, give it as --from.")
    return Teacher(bundle, Backbone(backbone_weights(recipe, Path(backbone) if backbone else None)))
