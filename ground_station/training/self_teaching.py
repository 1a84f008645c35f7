"""Self-teaching: the teacher labels a vineyard's frames, and a small model learns from those labels."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from edge.bundles import Bundle, NetRecipe, TrainingSource
from edge.vision import Detector, make_finder
from firmware_bridge.errors import RowscoutError
from firmware_bridge.wording import counted
from ground_station.evaluation import Ranking, evaluate, unbiased_threshold
from ground_station.labels import LabelledPhoto, PhotoSet, spread, typical_bunch_share
from ground_station.teacher import BUNCH_PX, Candidate, Teacher, Views, load_teacher, patch_count
from ground_station.training.dataset import TrainingSet
from ground_station.training.methods import TrainingOptions
from ground_station.training.net.teacher_head import study, tuned

log = logging.getLogger(__name__)

OPEN_TEACHER = "teacher-open"
MIN_FRAMES, MAX_FRAMES = 5, 60
USUAL_FRAMES = 12  # labelled even where that overruns the budget
PATCH_BUDGET = 200_000  # what the backbone may look at: about 80 s of one core
FRAMES_FOR_SCALE = 8
MIN_BUNCHES = 10
HELD_OUT = slice(2, None, 6)
STEPS, RATE = 1400, 0.005
TRUSTED_BUNCHES = 50  # a threshold fitted to so many weighs as much as the network's usual one
MAX_STUDIED, CHECKED_PHOTOS = 30, 3  # of the labelled photos, and of each half of those
SURE_SCORE = 0.4


class Evidence(NamedTuple):
    """One of the figures that must hold for the unreliable mark to be cleared."""

    least: float
    complaint: str


SURE_SHARE = "Share of its boxes that the teacher was sure of"
CROSS_CHECK = "The teacher's box F1 on labelled photos that it had not studied"
AGREEMENT = "Box F1 against the teacher"
EVIDENCE = {
    SURE_SHARE: Evidence(0.6, "the teacher was sure of only {:.0%} of the bunches that it found"),
    CROSS_CHECK: Evidence(0.45, "the teacher does not box bunches as your labels do (F1 {:.2f})"),
    AGREEMENT: Evidence(0.6, "it agrees too little with the teacher on other frames (F1 {:.2f})"),
}


class TooLittleError(RowscoutError):
    """The frames hold too little to learn from."""


@dataclass(frozen=True)
class TeacherLabels:
    """Frames with the teacher's boxes and masks."""

    photos: list[LabelledPhoto]
    evidence: dict[str, float]  # of how far they can be trusted
    sources: list[TrainingSource]  # what the teacher learnt from, whose terms carry over

    @property
    def held_out(self) -> list[LabelledPhoto]:
        return self.photos[HELD_OUT]

    @property
    def training_set(self) -> TrainingSet:
        photos = list(self.photos)
        del photos[HELD_OUT]
        return TrainingSet(
            photos, TrainingSource("frames labelled by the teacher", len(photos)), len(photos) ** 0.5
        )

    def teach(self, build: Callable[[TrainingOptions], Bundle], options: TrainingOptions) -> Bundle:
        """The bundle that `build` makes, with the teacher's terms, and set to count as the teacher does."""
        bundle = build(replace(options, steps=options.steps or STEPS, rate=RATE))
        sources = list(dict.fromkeys([*self.sources, *bundle.manifest.sources]))
        bundle = bundle.with_manifest(threshold=self.threshold(bundle), sources=sources)
        agreement = evaluate(Detector(bundle), self.held_out).box_f1_iou50 or 0
        return bundle.with_manifest(figures=self.evidence | {AGREEMENT: agreement})

    def threshold(self, bundle: Bundle) -> float:
        """The score at which a bundle that learnt from these frames counts others as the teacher would."""
        find = make_finder(bundle.manifest.recipe, bundle.file)
        if not isinstance(bundle.manifest.recipe, NetRecipe):
            return unbiased_threshold(find, self.photos)
        # A network scores the frames that it learnt from higher, and those kept out may hold few bunches.
        bunches = sum(len(each.boxes) for each in self.held_out if each.boxes is not None)
        thresholds = unbiased_threshold(find, self.held_out), bundle.manifest.threshold
        return round(float(np.average(thresholds, weights=(bunches, TRUSTED_BUNCHES))), 2)

    @staticmethod
    def doubt(taught: Bundle) -> str | None:
        """Why the evidence does not support the taught bundle, if it does not."""
        for name, figure in taught.manifest.figures.items():
            if figure < EVIDENCE[name].least:
                return EVIDENCE[name].complaint.format(figure)
        return None


def label_frames(frames: Sequence[Candidate], labelled: PhotoSet, options: TrainingOptions) -> TeacherLabels:
    """Label a varied sample of `frames`. The teacher first studies any `labelled` photos."""
    views = Views(frames)
    if len(views) < MIN_FRAMES:
        raise TooLittleError(
            f"Teaching needs at least {MIN_FRAMES} frames in colour that show different views, and "
            f"there are {len(views)}. Give more photos or a longer recording: 20 or more frames do best."
        )
    teacher, cross_f1 = teacher_for(options), None
    probes = [each.load() for each in views.varied(FRAMES_FOR_SCALE)]
    if share := typical_bunch_share(labelled):
        log.info("The teacher is studying the %d labelled photos.", len(labelled))
        side = BUNCH_PX / share
        teacher, cross_f1 = _studied(teacher, labelled, side, options.seed)
    else:
        side = teacher.working_size(probes)
    picked = list(
        views.varied(int(np.clip(PATCH_BUDGET / patch_count(probes[0], side), USUAL_FRAMES, MAX_FRAMES)))
    )

    log.info("The teacher is labelling %d of the frames.", len(picked))
    photos, scores = [], []
    for frame in tqdm(picked, desc="Labelling", unit="frame", disable=None, leave=False):
        image = frame.load()
        found = teacher.detect(image, long_side=side)
        photos.append(LabelledPhoto(frame.name, image, found.boxes, found.full_labels()))
        scores += found.scores.tolist()
    sure = sum(each >= SURE_SCORE for each in scores)  # bare vines give some doubtful boxes too
    if sure < max(MIN_BUNCHES, len(photos) / 2):
        raise TooLittleError(
            f"The teacher is sure of {counted(sure, 'bunch', 'bunches')} in {len(photos)} frames: "
            "too few to learn from. Give frames that show fruit. If these do, box five of them with "
            "`rowscout label`."
        )
    # A teacher that has studied a vineyard is sure of nearly all its boxes there, right or wrong.
    evidence = {SURE_SHARE: sure / len(scores)} if cross_f1 is None else {CROSS_CHECK: cross_f1}
    return TeacherLabels(photos, evidence, teacher.bundle.manifest.sources)


def _studied(teacher: Teacher, labelled: PhotoSet, side: float, seed: int) -> tuple[Teacher, float]:
    """The teacher tuned on the labelled photos, and its box F1 on them by two-fold cross-validation."""
    photos = list(spread(labelled, MAX_STUDIED))
    halves = [half for half in (photos[::2], photos[1::2]) if half]
    crops = [study(teacher.backbone, half, seed) for half in halves]
    trials = []
    for index, half in enumerate(halves):
        judge = tuned(teacher, crops[:index] + crops[index + 1 :], seed)
        for photo in half[:CHECKED_PHOTOS]:
            assert photo.boxes is not None
            found = judge.detect(photo.image, long_side=side)
            trials.append((found.boxes, found.scores, photo.boxes))
    return tuned(teacher, crops, seed), Ranking(trials, 0.5).f1(0) or 0


def teacher_for(options: TrainingOptions) -> Teacher:
    """A start that is free for commercial use gets the teacher that keeps it so."""
    start = options.start_from
    is_open = options.commercial or (start is not None and start.manifest.cleared)
    teacher = load_teacher(options.teacher or (OPEN_TEACHER if is_open else None), options.backbone)
    if options.commercial:
        teacher.bundle.check_cleared()
    return teacher
