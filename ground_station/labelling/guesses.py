"""The boxes that the grower corrects: the teacher's, or without it those of the best model so far."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from edge.bundles import TeacherRecipe, load_bundle
from edge.images import Image
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.history import ModelHistory, Shares
from ground_station.labels import SourcePicture, thinned
from ground_station.teacher import cached_weights

if TYPE_CHECKING:
    from ground_station.teacher import Teacher
    from ground_station.training import TrainingOptions

log = logging.getLogger(__name__)

LOOK_AHEAD = 16  # photos, at a few seconds each
TEACHER_MODULES = "torch", "safetensors", "huggingface_hub"


def in_shares(boxes: np.ndarray, image: Image) -> Shares:
    shares: Shares = (np.asarray(boxes, float) / (image.shape[1::-1] * 2)).round(5).tolist()
    return shares


def in_pixels(shares: Shares, image: Image) -> np.ndarray:
    return np.asarray(np.reshape(shares, (-1, 4)) * (image.shape[1::-1] * 2))


def missing_extra() -> str | None:
    """What to install for the teacher, or None if it is installed."""
    if all(map(find_spec, TEACHER_MODULES)):
        return None
    return 'The teacher is not installed. In the Rowscout folder, run: pip install ".[net]".'


@dataclass(frozen=True)
class Guesses:
    boxes: list[list[int]]
    by: str | None  # the model's name; None for the teacher


class Guesser:
    """Runs the teacher on one thread: on the open photo, and meanwhile on others, beside the best model."""

    def __init__(
        self, pictures: Sequence[SourcePicture], history: ModelHistory, options: "TrainingOptions"
    ) -> None:
        self._pictures = {each.name: each for each in pictures}
        self._history, self._options = history, options
        self._worker = ThreadPoolExecutor(1, "teacher")
        self._teacher: Teacher | None = None
        self._fault: str | None = None
        self._boxes: dict[str, Shares] = {}
        self._disputes: dict[tuple[str | None, str], int] = {}  # by the model, and the photo

    def lack(self) -> str | None:
        """Why the teacher cannot guess, or None if it can. Only Teach downloads its backbone."""
        if lack := missing_extra() or self._fault:
            return lack
        bundle = load_bundle(self._options.teacher or "teacher")  # the shipped ones share a backbone
        if not isinstance(recipe := bundle.manifest.recipe, TeacherRecipe):
            raise RowscoutError(f"{bundle.name} is not a teacher. To start from it, give it as --model.")
        if self._options.backbone or cached_weights(recipe):
            return None
        return f"The teacher is not on this computer yet. Teach downloads it, once ({recipe.megabytes} MB)."

    def guesses(self, name: str, image: Image) -> Guesses:
        if name not in self._boxes and not self.lack():
            self._worker.submit(self._ask_teacher, name, image).result()
        self.look_ahead()
        if name in self._boxes:
            boxes, by = in_pixels(self._boxes[name], image), None
        else:
            boxes, by = self._by_network(image)
        whole = boxes.round().astype(int).tolist()
        return Guesses([[x0, y0, x1, y1] for x0, y0, x1, y1 in whole if x0 < x1 and y0 < y1], by)

    def disputed(self) -> list[str]:
        """The photos on which the teacher and the best model are known to disagree, the worst first."""
        best = self._history.best_name("vines")
        counts = {name: count for (model, name), count in self._disputes.copy().items() if model == best}
        return sorted(filter(counts.get, counts), key=lambda name: -counts[name])

    def adopt(self, boxes: dict[str, Shares]) -> None:
        """Take the teacher's boxes from a teaching, in which it may have studied the grower's."""
        self._boxes |= {name: each for name, each in boxes.items() if name in self._pictures}
        self.look_ahead()

    def look_ahead(self) -> None:
        with suppress(RuntimeError):  # closed
            self._worker.submit(self._compare_next)

    def close(self) -> None:
        """Waits for the photo in hand: PyTorch aborts the process if it ends under a running thread."""
        self._worker.shutdown(cancel_futures=True)

    def _compare_next(self) -> None:
        """Count the boxes in dispute on one photo only, so that the open photo never waits for more."""
        from ground_station.evaluation import match_boxes

        best, names = self._history.best_name("vines"), list(self._boxes)
        if len(names) < LOOK_AHEAD and not self.lack():
            names += thinned(list(self._pictures), LOOK_AHEAD)
        name = next((each for each in names if (best, each) not in self._disputes), None)
        if name is None:
            return
        unmatched = 0
        with suppress(RowscoutError):  # it says why when the grower opens it
            self._ask_teacher(name, image := self._pictures[name].read())
            if name in self._boxes:
                theirs, ours = in_pixels(self._boxes[name], image), self._by_network(image)[0]
                unmatched = len(theirs) + len(ours) - 2 * int(match_boxes(ours, theirs, 0.5).sum())
        self._disputes[best, name] = unmatched
        self.look_ahead()

    def _ask_teacher(self, name: str, image: Image) -> None:
        from ground_station.training import teacher_for

        if name in self._boxes or self._fault:
            return
        try:
            self._teacher = self._teacher or teacher_for(self._options)
        except RowscoutError as error:
            self._fault = str(error)
            log.warning("%s", error)
            return
        self._boxes[name] = in_shares(self._teacher.detect(image).boxes, image)

    def _by_network(self, image: Image) -> tuple[np.ndarray, str]:
        from edge.vision import Detector

        bundle = self._history.best("vines").bundle
        return Detector(bundle).detect(image).boxes, bundle.name
