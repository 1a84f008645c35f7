"""Self-teaching: the teacher labels a vineyard's frames, and a small model learns from those labels."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from edge.bundles import Bundle, TrainingSource
from edge.vision import Detector, make_finder
from firmware_bridge.errors import RowscoutError
from ground_station.evaluation import evaluate, unbiased_threshold
from ground_station.labels import LabelledPhoto, PhotoSet, typical_bunch_share
from ground_station.teacher import BUNCH_PX, Candidate, Teacher, Views, load_teacher, patch_count
from ground_station.training.dataset import TrainingSet
from ground_station.training.methods import TrainingOptions
from ground_station.training.net.teacher_head import tuned

log = logging.getLogger(__name__)

OPEN_TEACHER = "teacher-open"
MIN_FRAMES, MAX_FRAMES = 5, 60
USUAL_FRAMES = 12  # labelled even where that overruns the budget
PATCH_BUDGET = 200_000  # what the backbone may look at: about 80 s of one core
FRAMES_FOR_SCALE = 8
MIN_BUNCHES = 10
HELD_OUT = slice(2, None, 6)
STEPS, RATE = 1400, 0.005
# The evidence that clears the mark.
SURE_SHARE, AGREEMENT = "Share of its boxes that the teacher was sure of", "Box F1 against the teacher"
SURE_SCORE = 0.4
MIN_SURE_SHARE = 0.6
MIN_AGREEMENT = 0.6


class TooLittleError(RowscoutError):
    """The frames hold too little to learn from."""


@dataclass(frozen=True)
class TeacherLabels:
    """Frames with the teacher's boxes and masks."""

    photos: list[LabelledPhoto]
    sure_share: float  # of those boxes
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
        threshold = unbiased_threshold(make_finder(bundle.manifest.recipe, bundle.file), self.photos)
        sources = list(dict.fromkeys([*self.sources, *bundle.manifest.sources]))
        bundle = bundle.with_manifest(threshold=threshold, sources=sources)
        agreement = evaluate(Detector(bundle), self.held_out).box_f1_iou50 or 0
        return bundle.with_manifest(figures={SURE_SHARE: self.sure_share, AGREEMENT: agreement})

    @staticmethod
    def doubt(taught: Bundle) -> str | None:
        """Why the evidence that needs no labels does not support the taught bundle, if it does not."""
        sure_share, agreement = (taught.manifest.figures[name] for name in (SURE_SHARE, AGREEMENT))
        if sure_share < MIN_SURE_SHARE:
            return f"the teacher was sure of only {sure_share:.0%} of the bunches that it found"
        if agreement < MIN_AGREEMENT:
            return f"it agrees too little with the teacher on other frames (F1 {agreement:.2f})"
        return None


def label_frames(frames: Sequence[Candidate], labelled: PhotoSet, options: TrainingOptions) -> TeacherLabels:
    """Label a varied sample of `frames`. The teacher first studies any `labelled` photos."""
    views = Views(frames)
    if len(views) < MIN_FRAMES:
        raise TooLittleError(
            f"Teaching needs at least {MIN_FRAMES} frames in colour that show different views, and "
            f"there are {len(views)}. Give more photos or a longer recording: 20 or more frames do best."
        )
    teacher = teacher_for(options)
    probes = [each.load() for each in views.varied(FRAMES_FOR_SCALE)]
    if share := typical_bunch_share(labelled):
        log.info("The teacher is studying the %d labelled photos.", len(labelled))
        teacher = tuned(teacher, labelled, options.seed)
    side = teacher.working_size(probes, share and BUNCH_PX / share)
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
    if len(scores) < max(MIN_BUNCHES, len(photos) / 2):
        raise TooLittleError(
            f"The teacher found {len(scores)} bunches in {len(photos)} frames: too few to learn from. "
            "Give frames that show fruit. If these do, box five of them with `rowscout label`."
        )
    return TeacherLabels(
        photos, float(np.mean(np.array(scores) >= SURE_SCORE)), teacher.bundle.manifest.sources
    )


def teacher_for(options: TrainingOptions) -> Teacher:
    """A start that is free for commercial use gets the teacher that keeps it so."""
    start = options.start_from
    is_open = options.commercial or (start is not None and start.manifest.cleared)
    teacher = load_teacher(options.teacher or (OPEN_TEACHER if is_open else None), options.backbone)
    if options.commercial:
        teacher.bundle.check_cleared()
    return teacher
