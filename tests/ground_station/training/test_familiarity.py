from dataclasses import replace

import numpy as np

from edge.bundles import from_npy, load_bundle, to_npy
from edge.vision.familiarity import SCENES_FILE, KnownScenes
from ground_station.labels import LabelledPhoto
from ground_station.training.familiarity import remember_scenes


def brightness(image):
    return np.array([image.mean()], np.float32)


def test_a_few_varied_photos_reach_no_further_than_a_vineyard_did_for_the_starting_network():
    photos = [LabelledPhoto("", np.full((8, 8, 3), level, np.uint8)) for level in (20, 60, 100)]
    parent = replace(load_bundle(), files={SCENES_FILE: to_npy(np.array([[10.0, 0]]))})
    alone, bounded = (
        KnownScenes(from_npy(remember_scenes([photos], brightness, each))) for each in (None, parent)
    )
    assert bounded.novelty(np.array([110])) < 1
    assert alone.novelty(np.array([140])) < 1 < bounded.novelty(np.array([140]))
