"""From the page's labels to a bundle and its record, by the code that `rowscout train` runs."""

import logging
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from edge.bundles import Bundle, load_bundle
from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted
from ground_station.labelling.guesses import in_shares, missing_extra
from ground_station.labelling.history import Incumbent, Shares, TaughtModel
from ground_station.labelling.judging import (
    Pictures,
    Reference,
    compare_detectors,
    compare_graders,
    compare_ratings,
)
from ground_station.labelling.kinds import Kind
from ground_station.labelling.readiness import MIN_BOXED_PHOTOS
from ground_station.labelling.store.boxes import BoxFiles
from ground_station.labelling.store.folder import DataFolder
from ground_station.labelling.store.tables import ON_BOARD, click_folder, rated_bunches, vocabulary
from ground_station.labels import (
    GRAPE_CLASSES,
    NUMBERED_BY,
    OLIVE_CLASSES,
    Entry,
    Photos,
    SourcePicture,
    open_pictures,
    photo_key,
    read_folder,
    thinned,
)
from ground_station.teacher import BackboneError, Candidate, photo_frames
from ground_station.training import (
    OnProgress,
    TrainingOptions,
    hold_out,
    keeping_calibration,
    train_and_score,
    train_calibration,
    train_olives,
    with_accuracy,
)

if TYPE_CHECKING:
    from ground_station.training import TeacherLabels

log = logging.getLogger(__name__)

MAX_FRAMES = 150  # that the teacher chooses from
MORE_BOXES = "Correct five more photos in Count bunches, and teach again."
COMPARING = "Comparing it with the best model so far."


@dataclass(frozen=True)
class TeachingResult:
    bundle: Bundle
    record: TaughtModel
    teacher_boxes: dict[str, Shares] = field(default_factory=dict)


@dataclass(frozen=True)
class Teaching:
    """Trains the bundle for one kind of label, and compares it with the best so far. It saves nothing."""

    kind: Kind
    source: Path
    folder: DataFolder
    best: Incumbent
    options: TrainingOptions

    def __call__(self, progress: OnProgress) -> TeachingResult:
        if self.kind == "compactness":
            return self._from_ratings()
        options = replace(self.options, progress=progress)
        pictures = [each for each in open_pictures(self.source, self.folder.root).values() if not each.bunch]
        if self.kind == "olives":
            return self._from_olives(pictures, options)
        return (self._from_boxes if self.kind == "boxes" else self._from_clicks)(pictures, options)

    def _from_boxes(self, pictures: Pictures, options: TrainingOptions) -> TeachingResult:
        entries, notes = self._boxed(), []
        tests = self._tests(entries)
        labels = None
        try:
            labels = _ask_teacher(pictures, entries, tests, options)
        except _NoTeacherError as error:
            if not entries:
                raise
            notes.append(f"It learnt from your boxes alone. {error}")
        is_net = bool(options.start_from and options.start_from.manifest.method == "net")
        method = "net" if is_net and find_spec("torch") else "texture"
        if method != "net":
            lack = "PyTorch is not installed" if is_net else "--model is not a network"
            notes.append(f"{lack}, so a simpler model was taught.")
        folders = {self.folder.root: entries} if entries else {}
        bundle, report = train_and_score(folders, tests, replace(options, method=method), labels)
        if tests:
            bundle = with_accuracy(bundle, {f"{len(tests)} held back": report.after})
        if report.doubt:
            notes.append(f"Its results are marked unreliable, because {report.doubt}. {MORE_BOXES}")
        reference = Reference(labels.held_out, by_teacher=True) if labels else None
        result = self._detector(
            bundle, Reference(Photos(tests)) if tests else reference, pictures, notes, bool(report.doubt)
        )
        # A teacher that has studied wrong boxes would guess wrongly too.
        is_sound = not entries or result.record.comparison.verdict == "better"
        photos = labels.photos if labels and is_sound else []
        boxes = {each.name: in_shares(each.boxes, each.image) for each in photos if each.boxes is not None}
        learnt = [each.path.name for each in entries if each not in tests]
        standard = replace(result.record.standard, learnt=learnt)
        return TeachingResult(result.bundle, replace(result.record, standard=standard), boxes)

    def _from_clicks(self, pictures: Pictures, options: TrainingOptions) -> TeachingResult:
        """Train on the clicks alone, like the overlay: a few boxes' pixels would drown them."""
        data, entries = self._clicked()
        method = "canopy" if self.kind == "canopy" else "texture"
        bundle, _ = train_and_score({data: entries}, [], replace(options, method=method))
        tests = [each for each in self._boxed() if each.path.name not in self.best.standard.learnt]
        reference = Reference(Photos(tests)) if _show_fruit(tests) else None
        return self._detector(bundle, reference, pictures, [], doubted=False)

    def _detector(
        self, bundle: Bundle, reference: Reference | None, pictures: Pictures, notes: list[str], doubted: bool
    ) -> TeachingResult:
        """Compare a new detector with the best, and give it the best one's compactness calibration."""
        log.info(COMPARING)
        comparison, standard = compare_detectors(self.best, bundle, reference, pictures, doubted=doubted)
        earlier = self.best.record
        rated: list[Kind] = ["compactness"] if earlier and "compactness" in earlier.kinds else []
        boards = bool(earlier and earlier.rates_boards)
        record = TaughtModel([*rated, self.kind], comparison, standard, notes, boards, doubted)
        return TeachingResult(keeping_calibration(bundle, self.best.bundle), record)

    def _from_olives(self, pictures: Pictures, options: TrainingOptions) -> TeachingResult:
        data, entries = self._clicked()
        bundle, _ = train_olives([data], replace(options, method="olives"))
        log.info(COMPARING)
        comparison, standard = compare_graders(self.best, bundle, Photos(entries), pictures)
        return TeachingResult(bundle, TaughtModel(["olives"], comparison, standard))

    def _from_ratings(self) -> TeachingResult:
        """Calibrate compactness on the grower's ratings, and add that to the best detector."""
        kept = self.folder.path(NUMBERED_BY)
        numbering = load_bundle(kept) if kept.is_dir() else self.options.start_from
        rater, report = train_calibration([self.folder.root], TrainingOptions("compactness", numbering))
        notes = [f"It finds bunches as {self.best.bundle.name} does."]
        unreliable = bool(self.best.record and self.best.record.unreliable)
        if unreliable:
            notes.append(f"So its results are still marked unreliable. {MORE_BOXES}")
        if report.left_out:
            notes.append(f"{counted(report.left_out, 'rated bunch', 'rated bunches')} could not be measured.")
        held = [each for each in (self.best.record.kinds if self.best.record else []) if each != self.kind]
        record = TaughtModel(
            [*held, self.kind],
            compare_ratings(self.best, report.before.rmse, report.after.rmse, report.after.count),
            replace(self.best.standard, rating_rmse=report.after.rmse),
            notes,
            any(ON_BOARD in numbers for numbers in rated_bunches(self.folder).values()),
            unreliable,
        )
        return TeachingResult(keeping_calibration(self.best.bundle, rater), record)

    def _boxed(self) -> list[Entry]:
        if not BoxFiles(self.folder).finished():
            return []
        entries = read_folder(self.folder.root, OLIVE_CLASSES | GRAPE_CLASSES)  # whichever crop was clicked
        return [replace(each, clicks=[]) for each in entries if each.has_regions]

    def _clicked(self) -> tuple[Path, list[Entry]]:
        data = click_folder(self.folder, self.kind).root
        entries = read_folder(data, vocabulary(self.kind))
        return data, [Entry(each.path, clicks=each.clicks) for each in entries if each.clicks]

    def _tests(self, entries: list[Entry]) -> list[Entry]:
        """The photos to hold out: the best model's test and some newer ones, which neither has learnt."""
        usual, standard = hold_out(entries, MIN_BOXED_PHOTOS), self.best.standard
        if not (usual and standard.learnt):
            return usual
        unseen = [each for each in entries if each.path.name not in standard.learnt]
        kept = [each for each in unseen if each.path.name in standard.boxes and not standard.by_teacher]
        newer = [each for each in unseen if each not in kept]
        tests = kept + hold_out(newer, MIN_BOXED_PHOTOS) if kept else hold_out(newer, 1) or newer
        return tests if _show_fruit(tests) and len(tests) < len(entries) else usual


def _show_fruit(entries: list[Entry]) -> bool:
    return any(each.mask_path or (each.outlines and each.outlines.boxes) for each in entries)


class _NoTeacherError(RowscoutError):
    """The teacher is not to be had, or finds too little."""


def _ask_teacher(
    pictures: Pictures, boxed: list[Entry], tests: list[Entry], options: TrainingOptions
) -> "TeacherLabels | None":
    """The teacher's labels for the unboxed photos, or None where most photos are boxed."""
    done = {photo_key(each.path.name) for each in boxed}
    others = [each for each in pictures if photo_key(each.name) not in done]
    if len(others) < len(boxed):
        return None
    if lack := missing_extra():
        raise _NoTeacherError(lack)
    from ground_station.training import TRAINING_LONG_SIDE, TooLittleError, label_frames

    studied = Photos([each for each in boxed if each not in tests], TRAINING_LONG_SIDE)
    try:
        return label_frames(list(map(_candidate, thinned(others, MAX_FRAMES))), studied, options)
    except (BackboneError, TooLittleError) as error:
        raise _NoTeacherError(str(error)) from error


def _candidate(picture: SourcePicture) -> Candidate:
    return Candidate(picture.name, photo_frames([picture.path])[0].load if picture.path else picture.read)
