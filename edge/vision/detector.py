"""One detector interface over every kind of bundle."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from edge.bundles import (
    YOLO_FILE,
    Bundle,
    BundleManifest,
    CanopyRecipe,
    CascadeRecipe,
    CompactnessRecipe,
    NetRecipe,
    OliveRecipe,
    PixelRecipe,
    PythonRecipe,
    Recipe,
    TeacherRecipe,
    YoloRecipe,
    from_npy,
    load_bundle,
)
from edge.images import NO_COLOUR, Image, is_greyscale
from edge.vision.canopy import CanopyCascade
from edge.vision.cascade import STAGE_FILES, Cascade
from edge.vision.detections import Detections
from edge.vision.familiarity import SCENES_FILE, KnownScenes
from edge.vision.grouping import find_by_pixels
from edge.vision.network import NET_FILE, NetworkFinder
from edge.vision.runtime import OnnxModel, onnx_margins
from edge.vision.texture import TEXTURE_FILE, texture_margins
from edge.vision.yolo import YoloFinder
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

# From a frame, the least score and a bunch size or None, to the bunches and a descriptor of the scene.
Finder = Callable[[Image, float, float | None], tuple[Detections, Any]]


class OwnDetector(Protocol):
    """A detector that a Python program brings."""

    def detect(self, image: Image, /) -> Detections: ...


Model = str | Path | OwnDetector | Callable[[Image], Detections]


class Detector:
    """Finds the bunches in a frame. It keeps nothing between frames, and threads may share it."""

    def __init__(
        self, bundle: Bundle, *, bunch_px: float | None = None, threads: int = 1, find: Finder | None = None
    ) -> None:
        self.bundle = bundle
        self._find = find or make_finder(bundle.manifest.recipe, bundle.file, threads)
        self._bunch_px = bunch_px
        self._warn_of_no_colour = cache(partial(log.warning, "A picture %s", NO_COLOUR))  # once
        foreign = isinstance(bundle.manifest.recipe, YoloRecipe | PythonRecipe)  # what it learnt is not known
        self._known = None if foreign else KnownScenes(from_npy(bundle.file(SCENES_FILE)))

    def detect(self, image: Image, *, min_score: float | None = None, reduction: float = 1) -> Detections:
        """`image` is rows × columns × BGR bytes, `reduction` times smaller than the frame of `bunch_px`.

        `min_score` defaults to the bundle's threshold.
        """
        if (
            not isinstance(image, np.ndarray)
            or image.dtype != np.uint8
            or image.shape[2:] != (3,)
            or not image.size
        ):
            raise RowscoutError("A frame must be rows × columns × 3 bytes in BGR order, as read_photo gives.")
        min_score = self.bundle.manifest.threshold if min_score is None else min_score
        found, scene = self._find(image, min_score, self._bunch_px and self._bunch_px / reduction)
        if self._known is None:
            return found
        if is_greyscale(image):
            self._warn_of_no_colour()
            return replace(found, familiar=False, novelty=math.inf)
        novelty = self._known.novelty(scene)
        return replace(found, familiar=novelty <= 1, novelty=novelty)


def load_detector(model: Model | None = None, *, bunch_px: float | None = None, threads: int = 1) -> Detector:
    """`model` is a bundle, a YOLO export, or your own function or object with `detect(image)`.

    `bunch_px` is a typical bunch's size in frame pixels. Without it, each frame gives its own.
    """
    if model is None or isinstance(model, str | Path):
        return Detector(load_bundle(model), bunch_px=bunch_px, threads=threads)
    if isinstance(model, Detector):
        return model
    name = getattr(model, "__name__", type(model).__name__)
    manifest = BundleManifest(recipe=PythonRecipe(), sources=[])
    return Detector(Bundle(name, manifest, {}), find=_own_finder(name, getattr(model, "detect", model)))


def _own_finder(name: str, detect: Any) -> Finder:
    if not callable(detect):
        raise RowscoutError(f"{name} is no detector. Give a function, or an object with detect(image).")
    turn = threading.Lock()  # frames are worked on by several threads, which it may not expect

    def find(image: Image, min_score: float, bunch_px: float | None) -> tuple[Detections, None]:
        with turn:
            found = detect(image)
        if not isinstance(found, Detections):
            raise TypeError(
                f"{name} returned {type(found).__name__}. It must return rowscout.Detections, "
                "which Detections.from_boxes makes from boxes and scores."
            )
        return found.above(min_score).at_size((image.shape[1], image.shape[0])), None

    return find


def make_finder(recipe: Recipe, file: Callable[[str], bytes], threads: int = 1) -> Finder:
    """The recipe's detection function."""
    if isinstance(recipe, CompactnessRecipe):
        raise RowscoutError(
            "That model rates the bunches that any other finds, and finds none. Leave out --model."
        )
    if isinstance(recipe, OliveRecipe):
        raise RowscoutError("That model grades olives. Give it to `rowscout olives` or `--method olives`.")
    if isinstance(recipe, TeacherRecipe):
        raise RowscoutError(
            "That model teaches others, and is too slow to survey. Run: rowscout train FRAMES"
        )
    if isinstance(recipe, PythonRecipe):
        raise RowscoutError("That model stands for a Python object. Give the object itself as `model`.")
    if isinstance(recipe, YoloRecipe):
        return YoloFinder(file(YOLO_FILE), threads)
    if isinstance(recipe, NetRecipe):
        return NetworkFinder(OnnxModel(file(NET_FILE), threads=threads, use_gpu=True), recipe.long_side)
    return partial(find_by_pixels, pixel_classifier(recipe, file), recipe.grouping)


def pixel_classifier(recipe: PixelRecipe, file: Callable[[str], bytes]) -> Callable[[Image], np.ndarray]:
    """From a frame to a map of fruit margins."""
    if isinstance(recipe, CascadeRecipe):
        return Cascade(recipe, *(onnx_margins(file(name)) for name in STAGE_FILES))
    if isinstance(recipe, CanopyRecipe):
        return CanopyCascade(recipe, file)
    return partial(texture_margins, recipe, onnx_margins(file(TEXTURE_FILE)))
