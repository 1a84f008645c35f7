"""The overlay of pixel classes, redrawn after each click from cached features."""

import io
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import PIL.Image
import PIL.ImageColor

from edge.images import Image
from ground_station.labelling.kinds import ClickClass
from ground_station.labelling.learners import UNCLICKED_ROWS, ClassMap, ClickSamples, Learner
from ground_station.labels import Click

VIEWS_KEPT = 3
MIN_UNCLICKED_ROWS = 100  # of each photo


class Overlays:
    def __init__(
        self, learner: Learner, classes: tuple[ClickClass, ...], image_of: Callable[[str], Image]
    ) -> None:
        self._learner = learner
        self._colours = {each.name: (*PIL.ImageColor.getrgb(each.colour), 255) for each in classes}
        self._view = lru_cache(VIEWS_KEPT)(lambda key: learner.view(image_of(key)))
        self._rows: dict[tuple[str, float, float], np.ndarray] = {}
        self._unclicked: dict[str, np.ndarray] = {}

    def png(self, key: str, clicks: dict[str, list[Click]]) -> bytes | None:
        """The photo `key` as the clicks on every photo class it. None until there are clicks enough."""
        taught = self._taught(clicks)
        painting = self._learner.paint(self._view(key), taught)
        return None if painting is None else self._encode(painting)

    def _taught(self, clicks: dict[str, list[Click]]) -> ClickSamples:
        rows, unclicked = [], []
        for key, own in clicks.items():
            for click in own:
                if (key, click.x, click.y) not in self._rows:
                    self._rows[key, click.x, click.y] = self._learner.row(self._view(key), click)
                rows.append(self._rows[key, click.x, click.y])
            share = max(MIN_UNCLICKED_ROWS, UNCLICKED_ROWS // len(clicks))
            if key not in self._unclicked:
                self._unclicked[key] = self._learner.unclicked(self._view(key))[:share].copy()
            unclicked.append(self._unclicked[key][:share])
        labels = [click.label for own in clicks.values() for click in own]
        return ClickSamples(np.array(rows), labels, np.vstack(unclicked) if unclicked else np.empty(0))

    def _encode(self, painting: ClassMap) -> bytes:
        places, names = painting
        picture, encoded = PIL.Image.fromarray(places), io.BytesIO()
        picture.putpalette(
            [level for name in names for level in self._colours.get(name, (0, 0, 0, 0))], "RGBA"
        )
        picture.save(encoded, "PNG", compress_level=1)
        return encoded.getvalue()
