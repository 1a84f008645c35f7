"""From sets of labelled photos to a bundle, by any method."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace

from edge.bundles import Bundle, Manifest, PixelRecipe, Recipe, Source
from edge.vision import NET_FILE, SCENES_FILE, make_finder, pixel_classifier
from firmware_bridge.errors import RowscoutError
from ground_station.compactness import shipped_cluster_test, train_canopy
from ground_station.evaluation import LOWEST_SCORE, Ranking
from ground_station.labels import LabelledPhoto, PhotoSet, typical_bunch_share
from ground_station.training.cascade import Grapes, train_cascade
from ground_station.training.grouping import fit_grouping
from ground_station.training.progress import OnProgress
from ground_station.training.scenes import remember_scenes
from ground_station.training.texture import train_texture

Method = Literal["cascade", "texture", "canopy", "net"]

USUAL_NET_THRESHOLD = 0.3
PHOTOS_TO_FIT_THRESHOLD = 30  # a network knows fewer by heart, and would be given too high a threshold


@dataclass(frozen=True)
class Lesson:
    """One vineyard's photos."""

    photos: PhotoSet
    source: Source
    share: float = 1.0  # of the network's training crops


@dataclass(frozen=True)
class _Together:
    sets: list[PhotoSet]

    def __iter__(self) -> "itertools.chain[LabelledPhoto]":
        return itertools.chain(*self.sets)

    def __len__(self) -> int:
        return sum(map(len, self.sets))


def build_bundle(
    name: str,
    method: Method,
    lessons: list[Lesson],
    *,
    parent: Bundle | None = None,
    grapes: Grapes | None = None,
    steps: int | None = None,
    seed: int = 0,
    progress: OnProgress | None = None,
) -> Bundle:
    """`parent` is a network to go on from. The other methods train in seconds, and always start afresh."""
    sets = [lesson.photos for lesson in lessons]
    photos = _Together(sets)
    sources = [lesson.source for lesson in lessons]
    recipe: Recipe
    if method == "net":
        from ground_station.training.net.train import train_net

        if typical_bunch_share(photos) is None:
            raise RowscoutError(
                "The labels have one class only: there is no bunch. Draw a box around each bunch."
            )
        graph = parent.file(NET_FILE) if parent else None
        recipe, files = train_net(sets, [lesson.share for lesson in lessons], graph, steps, seed, progress)
        threshold = _net_threshold(recipe, files, photos)
        sources = [*parent.manifest.sources, *sources] if parent else sources
    else:
        rng = np.random.default_rng(seed)
        first: PixelRecipe
        if method == "canopy":
            (first, files), (shipped, taught_by) = train_canopy(photos, rng), shipped_cluster_test()
            files, sources = files | shipped, [*sources, *taught_by]
        elif method == "cascade":
            first, files = train_cascade(photos, grapes, rng)
        else:
            first, files = train_texture(photos, rng)
        grouping, threshold = fit_grouping(photos, first.grouping, pixel_classifier(first, files.__getitem__))
        recipe = replace(first, grouping=grouping)
    find = make_finder(recipe, files.__getitem__)
    files[SCENES_FILE] = remember_scenes(sets, lambda image: find(image, 1, None)[1])
    return Bundle(name, Manifest(recipe=recipe, threshold=threshold, sources=sources), files)


def _net_threshold(recipe: Recipe, files: dict[str, bytes], photos: PhotoSet) -> float:
    if len(photos) < PHOTOS_TO_FIT_THRESHOLD:
        return USUAL_NET_THRESHOLD
    find = make_finder(recipe, files.__getitem__)
    results = [(find(photo.image, LOWEST_SCORE, None)[0], photo.boxes) for photo in photos]
    return Ranking(
        [(found.boxes, found.scores, truth) for found, truth in results if truth is not None], 0.5
    ).best_threshold()
