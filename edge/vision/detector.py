"""One detector interface over every kind of bundle."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from edge.bundles import (
    Bundle,
    CanopyRecipe,
    CascadeRecipe,
    CompactnessRecipe,
    NetRecipe,
    OliveRecipe,
    PixelRecipe,
    Recipe,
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
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

Finder = Callable[[Image, float, float | None], tuple[Detections, np.ndarray]]


class Detector:
    """Finds the bunches in a frame. It keeps nothing between frames, and threads may share it."""

    def __init__(self, bundle: Bundle, *, bunch_px: float | None = None, threads: int = 1) -> None:
        self.bundle = bundle
        self._find = make_finder(bundle.manifest.recipe, bundle.file, threads)
        self._bunch_px = bunch_px
        self._warn_of_no_colour = cache(partial(log.warning, "A picture %s", NO_COLOUR))  # once
        self._known = KnownScenes(from_npy(bundle.file(SCENES_FILE)))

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
        if is_greyscale(image):
            self._warn_of_no_colour()
            return replace(found, familiar=False)
        return replace(found, familiar=self._known.include(scene))


def load_detector(
    model: str | Path | None = None, *, bunch_px: float | None = None, threads: int = 1
) -> Detector:
    """`bunch_px` is a typical bunch's size in frame pixels. Without it, each frame gives its own."""
    return Detector(load_bundle(model), bunch_px=bunch_px, threads=threads)


def make_finder(recipe: Recipe, file: Callable[[str], bytes], threads: int = 1) -> Finder:
    """The recipe's detection function. It takes a frame, the least score, and a bunch size or None."""
    if isinstance(recipe, CompactnessRecipe):
        raise RowscoutError(
            "That model rates the bunches that any other finds, and finds none. Leave out --model."
        )
    if isinstance(recipe, OliveRecipe):
        raise RowscoutError("That model grades olives. Give it to `rowscout olives` or `--method olives`.")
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
