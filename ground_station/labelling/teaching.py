"""From the page's labels to a saved bundle, by the code that `rowscout train` runs."""

import shlex
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from edge.bundles import Bundle, from_npy, load_bundle
from edge.olives import TABLE_FILE, classify, load_grader
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.bundles import SessionBundles
from ground_station.labelling.job import BeforeAndAfter, TeachingResult, percent
from ground_station.labelling.kinds import Kind
from ground_station.labels import OLIVE_CLASSES, Entry, Photos, read_folder
from ground_station.training import (
    OnProgress,
    TrainingOptions,
    TrainingReport,
    check_destination,
    hold_out,
    keeping_calibration,
    read_patches,
    save_bundle,
    train_and_save,
    train_and_score,
    train_calibration,
    train_olives,
    with_accuracy,
)

MIN_BOXED_PHOTOS = 4  # with fruit, before any is held out
COUNT_SLACK = 0.1  # of the true count: less is chance, on a photo or two
FLATTERING = "Scored on the photos that it learnt from, which flatters it."


@dataclass(frozen=True)
class Teaching:
    """Trains, scores and saves the bundle for one kind of label."""

    kind: Kind
    data: Path
    models: SessionBundles
    numbered_by: Path  # the detector whose bunch numbers ratings.csv has
    steps: int | None

    def run(self, progress: OnProgress) -> TeachingResult:
        check_destination(self._out)
        if self.kind == "boxes":
            return self._from_boxes(progress)
        if self.kind == "compactness":
            return self._from_ratings()
        return self._from_olives() if self.kind == "olives" else self._from_clicks(progress)

    @property
    def _out(self) -> Path:
        return self.models.folder(self.kind)

    def _from_boxes(self, progress: OnProgress) -> TeachingResult:
        entries = [each for each in read_folder(self.data) if each.has_regions]
        if not entries:
            raise RowscoutError("No photo is finished yet. Box every bunch in one, then press Done.")
        lack = None
        if self.models.start.manifest.method != "net":
            lack = f"{self.models.start.name} is not a network"
        elif not find_spec("torch"):
            lack = 'The network needs PyTorch (pip install ".[net]")'
        tests = hold_out(entries, MIN_BOXED_PHOTOS)
        bundle, report = self._teach("texture" if lack else "net", entries, tests, progress)
        before, after = report.before, report.after
        if tests:
            bundle = with_accuracy(bundle, {f"{len(tests)} held back": after})
        self._save(bundle)
        notes = [f"{lack}, so a simpler model was taught."] if lack else []
        if abs(after.count_error or 0) > abs(before.count_error or 0) + COUNT_SLACK:
            notes.append("Its count is further from yours than before. Finish more photos, and teach again.")
        return TeachingResult(
            *self._use("detect"),
            [
                percent("Match with your boxes (F1)", before.box_f1_iou50, after.box_f1_iou50),
                BeforeAndAfter(
                    f"Bunches found, where you boxed {after.true_count}",
                    str(before.found_count),
                    str(after.found_count),
                ),
            ],
            bool(tests),
            _scored_on(tests, f"Finish {MIN_BOXED_PHOTOS} or more photos with bunches for a fair score."),
            worse=(after.box_f1_iou50 or 0) < (before.box_f1_iou50 or 0),
            notes=notes,
        )

    def _from_clicks(self, progress: OnProgress) -> TeachingResult:
        """Train on the clicks alone, like the overlay: a few boxes' pixels would drown them."""
        entries = [Entry(each.path, clicks=each.clicks) for each in read_folder(self.data) if each.clicks]
        if not entries:
            raise RowscoutError("There are no clicks yet. Click on some grapes, and on some other things.")
        method = "canopy" if self.kind == "canopy" else "texture"
        tests = hold_out(entries, min_photos=1)
        bundle, report = self._teach(method, entries, tests, progress)
        if tests:  # it takes seconds, and clicks are too dear to leave out
            progress(0.5)
            bundle, _ = self._teach(method, entries, [], progress)
        progress(1)
        self._save(bundle)
        before, after = report.before.click_accuracy, report.after.click_accuracy
        return TeachingResult(
            *self._use("detect"),
            [percent("Your clicks that it gets right, as grape or not", before, after)],
            bool(tests),
            _scored_on(tests, "Click grapes and other things on another photo for a fair score."),
            worse=(after or 0) < (before or 0),
            notes=["After the test, it learnt from all of your clicks."] if tests else [],
        )

    def _from_olives(self) -> TeachingResult:
        earlier = load_grader(self.models.olive_start).bundle
        result = train_and_save(train_olives, self.data, self._out, TrainingOptions("olives", earlier))
        patches = read_patches(
            Photos([each for each in read_folder(self.data, OLIVE_CLASSES) if each.clicks])
        )
        table = from_npy(earlier.file(TABLE_FILE))
        before = float(
            np.mean(classify(table, patches.colours.round().astype(np.uint8))[0] == patches.classes)
        )
        scored = result.accuracy is not None
        return TeachingResult(
            *self._use("olives"),
            [percent("Your clicks that it gets right", before, result.accuracy)],
            scored,
            "Each photo was scored by a model that had learnt only from the others."
            if scored
            else "Give two photos ten clicks each to get a score.",
            worse=result.accuracy is not None and result.accuracy < before,
            notes=[
                f"With under five clicks, these keep their earlier colours too: {', '.join(result.borrowed)}."
            ]
            if result.borrowed
            else [],
        )

    def _from_ratings(self) -> TeachingResult:
        detector = self.models.detector()
        numbering = load_bundle(self.numbered_by) if self.numbered_by.is_dir() else self.models.start
        rater, result = train_calibration([self.data], TrainingOptions("compactness", numbering))
        save_bundle(keeping_calibration(detector, rater), self._out)
        return TeachingResult(
            *self._use("detect"),
            [
                BeforeAndAfter(
                    "Typical gap from your rating, in classes (RMSE)",
                    f"{result.before.rmse:.1f}",
                    f"{result.after.rmse:.1f}",
                )
            ],
            True,
            f"Each of {result.after.count} bunches was scored by a model taught only on the others.",
            worse=result.after.rmse > result.before.rmse,
            notes=[f"It finds bunches as {detector.name} does."]
            + [f"{result.left_out} rated bunches could not be measured."] * bool(result.left_out),
        )

    def _teach(
        self, method: str, entries: list[Entry], tests: list[Entry], progress: OnProgress
    ) -> tuple[Bundle, TrainingReport]:
        options = TrainingOptions(method, self.models.start, steps=self.steps, progress=progress)
        return train_and_score({self.data: entries}, tests, options)

    def _save(self, bundle: Bundle) -> None:
        save_bundle(keeping_calibration(bundle, self.models.taught("compactness") or bundle), self._out)

    def _use(self, command: str) -> tuple[str, str]:
        return str(self._out), f"rowscout {command} PHOTOS --model {shlex.quote(str(self._out))}"


def _scored_on(tests: list[Entry], advice: str) -> str:
    if not tests:
        return f"{FLATTERING} {advice}"
    names = ", ".join(each.path.name for each in tests[:3]) + (" and others" if len(tests) > 3 else "")
    return f"Scored on {len(tests)} photo{'s' * (len(tests) > 1)} kept apart from training: {names}."
