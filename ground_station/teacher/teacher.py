"""Finding bunches with the teacher, at the scale that suits it."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from edge.bundles import Bundle, TeacherRecipe, load_bundle
from edge.images import Image, shrink
from edge.vision import Detections, OnnxModel, decode_maps
from firmware_bridge.errors import RowscoutError
from ground_station.teacher.backbone import PATCH_PX, Backbone
from ground_station.teacher.weights import backbone_weights

DEFAULT_TEACHER = "teacher"
HEAD_FILE = "head.onnx"
BUNCH_PX = 80  # the size, five patches, at which the head learnt most bunches
FIRST_LONG_SIDE = 896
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

    def detect(
        self, image: Image, *, min_score: float | None = None, long_side: float | None = None
    ) -> Detections:
        """`long_side` is the working size that `working_size` gave for frames like this one."""
        zoom = SECOND_LOOK_ZOOM if long_side else SETTLED_ZOOM
        return self._settle([image], long_side or FIRST_LONG_SIDE, zoom, min_score)[1][0]

    def working_size(self, images: Sequence[Image], guess: float | None = None) -> float:
        """The long side at which these frames' typical bunch has the size that the head knows best."""
        return self._settle(images, guess or FIRST_LONG_SIDE, SETTLED_ZOOM, None)[0]

    def _settle(
        self, images: Sequence[Image], side: float, tolerance: float, min_score: float | None
    ) -> tuple[float, list[Detections]]:
        """Look, rescale by the bunches seen, and look again: at a wrong scale their size is misjudged too."""
        least, most = LONG_SIDE_LIMITS
        most = max(least, min(most, round(MAX_ENLARGEMENT * max(max(each.shape) for each in images))))
        side = min(max(side, least), most)
        for _ in range(MAX_LOOKS):
            looks = [self._look(each, side, min_score) for each in images]
            shares = [share for _, share in looks if share]
            if shares:
                side, last = min(max(BUNCH_PX / statistics.median(shares), least), most), side
            elif len(images) > 1:  # a whole set's bunches may be too small to show
                side, last = min(2 * side, most), side
            if (not shares and len(images) == 1) or 1 / tolerance < side / last < tolerance:
                break
        return side, [found for found, _ in looks]

    def _look(
        self, image: Image, long_side: float, min_score: float | None
    ) -> tuple[Detections, float | None]:
        """The bunches at one scale, and their median size as a share of the long side."""
        height, width = image.shape[:2]
        patches = long_side / max(height, width) / PATCH_PX
        size = max(1, round(width * patches)) * PATCH_PX, max(1, round(height * patches)) * PATCH_PX
        scores, reaches, fruit = self._head(self.backbone.in_tiles(shrink(image, size)).numpy()[None])
        least = self.bundle.manifest.threshold if min_score is None else min_score
        found, seen_px = decode_maps(scores, reaches, fruit, least, (width, height), MAX_NESTED)
        return found, seen_px and seen_px / max(height, width)


def load_teacher(model: str | Path | None = None, backbone: str | Path | None = None) -> Teacher:
    """`backbone` is a folder that holds the backbone's weights. Without it they are downloaded, once."""
    bundle = load_bundle(model or DEFAULT_TEACHER)
    if not isinstance(recipe := bundle.manifest.recipe, TeacherRecipe):
        raise RowscoutError(f"{bundle.name} is not a teacher. To go on from it, give it as --from.")
    return Teacher(bundle, Backbone(backbone_weights(recipe, Path(backbone) if backbone else None)))
