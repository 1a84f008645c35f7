"""Joins the labelling page's labels to its models: guesses, overlays, the next photo, and teaching.

Models and training are imported when first used, so that the page opens at once.
"""

import shlex
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import some_of
from ground_station.labelling.editor import LabelEditor
from ground_station.labelling.gallery import Gallery
from ground_station.labelling.guesses import Guesser, Guesses, missing_extra
from ground_station.labelling.history import ModelHistory
from ground_station.labelling.job import TeachingJob
from ground_station.labelling.kinds import CLICK_CLASSES, CROPS, Kind
from ground_station.labelling.listing import ListedModel, list_models
from ground_station.labelling.readiness import Readiness, readiness
from ground_station.labelling.store.folder import DataFolder, default_data_folder
from ground_station.labelling.suggest import Suggester
from ground_station.labels import photo_key
from ground_station.training import TrainingOptions

if TYPE_CHECKING:
    from ground_station.labelling.overlay import Overlays
    from ground_station.labelling.teaching import TeachingResult

SUGGESTIONS = 6
LATE_LABELS = "You changed labels while it was learning. Teach again to use them."


class LabellingSession:
    """One run of `rowscout label`: its pictures, its DATA folder, its bundles and its teaching job."""

    def __init__(
        self,
        source: Path,
        data: Path | None = None,
        out: Path | None = None,
        model: str | None = None,
        *,
        steps: int | None = None,
        teacher: str | Path | None = None,
        backbone: Path | None = None,
    ) -> None:
        self.source = source.resolve()
        self.folder = DataFolder(data or default_data_folder(source))
        self.models = ModelHistory(model, out or self.folder.path("models"))
        self.gallery = Gallery(source, self.folder)
        try:
            self.folder.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RowscoutError(
                f"{self.folder.root} cannot be made: {error.strerror}. Give another folder as --data."
            ) from error
        self.labels = LabelEditor(self.folder, self.gallery, self.models)
        self.job = TeachingJob()
        self._options = TrainingOptions(
            start_from=self.models.starts["vines"], steps=steps, teacher=teacher, backbone=backbone
        )
        self.guesser = Guesser(self.gallery.for_task("boxes"), self.models, self._options)
        self._suggester, self._painting = Suggester(), threading.Lock()
        self._overlays = cache(self._make_overlays)

    def close(self) -> None:
        self.job.stop()
        self.guesser.close()

    def notices(self) -> list[str]:
        """What the grower should know before starting."""
        notices = [self.guesser.lack()] if self.gallery.for_task("boxes") else []
        if skipped := self.gallery.skipped_folders:
            notices.append(
                f"Photos in subfolders are left out: {some_of(skipped)}. To label those, give rowscout label "
                f"that folder and --data {shlex.quote(str(self.folder.root))}"
            )
        return list(filter(None, notices))

    def suggest(self, kind: Kind, seen: list[str]) -> list[str]:
        """The pictures to label next. `seen` are those that the grower has passed over."""
        pictures, tally = self.gallery.for_task(kind), self.labels.tally(kind)
        # A survey's thumbnails are of bunches that are known to be good for a rating.
        pictures = [each for each in pictures if each.bunch] or pictures
        passed = {*tally.labelled, *tally.started, *seen}
        names = [name for name in tally.started if name not in seen]
        if kind == "boxes":
            names += [name for name in self.disputed() if name not in passed]
        names += self._suggester.suggest(pictures, passed, SUGGESTIONS)
        return list(dict.fromkeys(names))[:SUGGESTIONS]

    def disputed(self) -> list[str]:
        """The unfinished photos on which the teacher and the best model disagree, the worst first."""
        finished = self.labels.tally("boxes").labelled
        return [name for name in self.guesser.disputed() if name not in finished]

    def overlay(self, kind: Kind, name: str) -> bytes | None:
        self.gallery.named(name, kind)
        clicks = self.labels.clicks(kind)
        with self._painting:
            return self._overlays(kind).png(photo_key(name), clicks)

    def guesses(self, name: str) -> Guesses:
        """Boxes to show. Only a change from the page makes one a label."""
        return self.guesser.guesses(
            self.gallery.named(name, "boxes").name, self.gallery.image(photo_key(name))
        )

    def readiness(self, kind: Kind) -> Readiness:
        return readiness(kind, self.labels.tally(kind), missing_extra())

    def teach(self, kind: Kind) -> None:
        from ground_station.labelling.teaching import Teaching

        if missing := self.readiness(kind).missing:
            raise RowscoutError(missing)
        options = replace(self._options, start_from=self.models.starts[CROPS[kind]])
        self.models.check_room()
        teaching = Teaching(kind, self.source, self.folder, self.models.best(CROPS[kind]), options)
        self.job.start(kind, teaching, self._keep)
        self.labels.changed.clear()

    def listed_models(self) -> list[ListedModel]:
        return list_models(self.models, self.source, list(self.gallery.pictures.values()))

    def _keep(self, result: "TeachingResult") -> str:
        """Save a finished teaching's model, and give its name."""
        record = result.record
        if record.kinds[-1] in self.labels.changed:
            record = replace(record, notes=[*record.notes, LATE_LABELS])
        name = self.models.add(result.bundle, record)
        if result.teacher_boxes:
            self.guesser.adopt(result.teacher_boxes)
        return name

    def _make_overlays(self, kind: Kind) -> "Overlays":
        from ground_station.labelling.learners import CanopyLearner, GrapeLearner, Learner, OliveLearner
        from ground_station.labelling.overlay import Overlays

        learner: Learner
        if kind == "olives":
            learner = OliveLearner(self.models.starts["olives"])
        else:
            learner = CanopyLearner() if kind == "canopy" else GrapeLearner()
        return Overlays(learner, CLICK_CLASSES[kind], self.gallery.image)
