"""Training a detector by any method, with its scores before and after."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from edge.bundles import Accuracy, Bundle, TrainingSource, load_bundle
from edge.files import Paths, readable
from edge.vision import SCENES_FILE, Detector, make_finder
from firmware_bridge.errors import RowscoutError
from ground_station.evaluation import Scores, evaluate
from ground_station.labels import Entry, LabelledFolder, Photos
from ground_station.teacher import BackboneError, list_frames, photo_frames
from ground_station.training.calibration import keeping_calibration
from ground_station.training.dataset import (
    Folders,
    Inputs,
    TrainingData,
    TrainingSet,
    hold_out,
    kept_for_testing,
    read_inputs,
)
from ground_station.training.familiarity import doubt_from_labels, doubted, remember_scenes
from ground_station.training.methods import METHODS, Grapes, TrainingOptions
from ground_station.training.saving import train_and_save

if TYPE_CHECKING:
    from ground_station.training.self_teaching import TeacherLabels

log = logging.getLogger(__name__)

MAX_PHOTOS = 2000
TRAINING_LONG_SIDE = 2880  # no method looks closer
PHOTOS_TO_HOLD_OUT = 15  # with fewer, every photo is worth more in training than in a test
SPARE_PHOTOS_TO_USE = 10
OPEN_MODEL = "scout-open"
DETECTOR_METHODS = [name for name, method in METHODS.items() if method.detector]


@dataclass(frozen=True)
class TrainingReport:
    """A new detector's scores, beside those of the bundle that it started from, or else the default one."""

    method: str
    photos: int
    before: Scores
    after: Scores
    kept_apart: bool  # False: the scores are from the training photos, and flatter the new bundle
    teacher_photos: int = 0  # those of `photos` that the teacher labelled
    against_teacher: bool = False  # there were no true labels, so the scores are agreement with the teacher's
    doubt: str | None = None  # why the bundle marks all of its results unreliable

    @property
    def advice(self) -> str | None:
        """What to do about `doubt`."""
        more = "five" if self.against_teacher else "five more"
        return self.doubt and (
            f"This bundle's results are marked unreliable, because {self.doubt}. Box the bunches in {more} "
            "frames with `rowscout label`, and train again on that folder and the frames together."
        )


def train(
    data: Paths,
    out: str | Path,
    *,
    method: str | None = None,
    start_from: str | Path | None = None,
    check: str | Path | None = None,
    grapes: Grapes | None = None,
    steps: int | None = None,
    seed: int = 0,
    teacher: str | Path | None = None,
    backbone: str | Path | None = None,
    commercial: bool = False,
    labelled_only: bool = False,
) -> TrainingReport:
    """Train a detector on DATA folders, photos, videos or surveys, and save it to `out`.

    The options are `rowscout train`'s.
    """
    start = load_bundle(start_from) if start_from else None
    options = TrainingOptions(method, start, Path(check) if check else None, grapes, steps, seed)
    options = replace(
        options, teacher=teacher, backbone=backbone, commercial=commercial, labelled_only=labelled_only
    )
    return train_and_save(train_detector, data, out, options)


def train_detector(paths: list[Path], options: TrainingOptions) -> tuple[Bundle, TrainingReport]:
    """Read the inputs, settle the method and the test photos, and train."""
    inputs = read_inputs(paths)
    if inputs.unlabelled and options.labelled_only:
        raise RowscoutError(f"{inputs.unlabelled[0]} has no labels. Leave it out, or --labelled-only.")
    folders = inputs.folders
    if options.check:  # an export's own test photos are still not learnt from
        held = set(kept_for_testing([each for entries in folders.values() for each in entries]))
        folders = {
            path: kept
            for path, entries in folders.items()
            if (kept := [each for each in entries if each not in held])
        }
    regions = {folder: [each for each in entries if each.has_regions] for folder, entries in folders.items()}
    use_spare = _wants_spare_photos(inputs, options)
    options = _with_method(options, has_regions=all(regions.values()), has_frames=bool(inputs.unlabelled))
    if METHODS[str(options.method)].needs_regions:
        folders = regions
    if options.check:
        checking = LabelledFolder(options.check)
        log.info("%s", checking.summary)
        tests = checking.entries
    else:  # clicks are too few and too dear to hold out
        tests = [each for entries in regions.values() for each in hold_out(entries, PHOTOS_TO_HOLD_OUT)]

    labels = None
    frames = [
        frame
        for source in inputs.unlabelled
        for frame in list_frames(source, options.rotations_deg.get(source, 0))
    ]
    if inputs.unlabelled or use_spare:
        from ground_station.training.self_teaching import TooLittleError, label_frames

        boxed = [each for entries in regions.values() for each in entries if each not in tests]
        try:
            labels = label_frames(
                frames + photo_frames(inputs.spare), Photos(boxed, TRAINING_LONG_SIDE), options
            )
        except (BackboneError, TooLittleError) as error:
            if inputs.unlabelled:
                raise
            log.warning("%s\nThe %d photos with no labels are left out.", error, len(inputs.spare))
    bundle, report = train_and_score(folders, tests, options, labels)
    if options.commercial:  # a method may bring shipped parts of its own
        bundle.check_cleared()
    if report.kept_apart and not report.against_teacher:
        title = readable(options.check.resolve().name) if options.check else f"{len(tests)} held back"
        bundle = with_accuracy(bundle, {title: report.after})
    return bundle, report


def train_and_score(
    folders: Folders, tests: list[Entry], options: TrainingOptions, labels: "TeacherLabels | None" = None
) -> tuple[Bundle, TrainingReport]:
    """Train on all entries but `tests`, and score on those. With no tests, score on the training photos.

    `labels` are learnt from too. Those that they hold out are the test where there is no true label.
    """
    folders = {folder: [each for each in entries if each not in tests] for folder, entries in folders.items()}
    taught = [entry for entries in folders.values() for entry in entries]
    if len(taught) > MAX_PHOTOS:
        raise RowscoutError(
            f"Training takes at most {MAX_PHOTOS} labelled photos. Keep the most varied ones."
        )
    shared = {each.path.resolve() for each in tests} & {each.path.resolve() for each in taught}
    method, previous = str(options.method), options.start_from or load_bundle()
    against_teacher = not (tests or taught)
    scored = labels.held_out if labels and against_teacher else Photos(tests or taught)
    before = evaluate(Detector(previous), scored)

    sets = [
        TrainingSet(
            Photos(entries, TRAINING_LONG_SIDE),
            TrainingSource(readable(folder.resolve().name), len(entries)),
            share=len(entries) ** 0.5,
        )
        for folder, entries in folders.items()
    ]
    sets += [labels.training_set] if labels else []
    photos = len(TrainingData(sets))
    origin = f" from {previous.name}" if options.start_from and METHODS[method].fine_tunes else ""
    log.info("Training %s%s on %d photos.", method, origin, photos)
    bundle = labels.teach(partial(build_bundle, sets), options) if labels else build_bundle(sets, options)
    after = evaluate(Detector(bundle), scored)

    doubt = None if against_teacher else doubt_from_labels(after)
    if labels and not doubt and not tests:
        doubt = labels.doubt(bundle)
    if doubt:
        bundle, after = doubted(bundle, doubt), replace(after, unfamiliar_photos=after.photos)
    kept_apart = against_teacher or (bool(tests) and not shared)
    report = TrainingReport(
        method, photos, before, after, kept_apart, photos - len(taught), against_teacher, doubt
    )
    return keeping_calibration(bundle, previous), report


def build_bundle(sets: list[TrainingSet], options: TrainingOptions) -> Bundle:
    """Fit `options.method`, and add the descriptions of its training scenes."""
    method = METHODS[str(options.method)]
    bundle: Bundle = method.load()(TrainingData(sets), options)
    find = make_finder(bundle.manifest.recipe, bundle.file)
    scenes = remember_scenes(
        [each.photos for each in sets if each.known],
        lambda image: find(image, 1, None)[1],
        options.start_from if method.fine_tunes else None,
    )
    return replace(bundle, files=bundle.files | {SCENES_FILE: scenes})


def with_accuracy(bundle: Bundle, scores: dict[str, Scores]) -> Bundle:
    """The bundle with these test sets' scores in its manifest."""
    accuracy = [Accuracy(name, each.ap50, each.box_f1_iou50, each.pixel_f1) for name, each in scores.items()]
    return bundle.with_manifest(accuracy=accuracy)


def _wants_spare_photos(inputs: Inputs, options: TrainingOptions) -> bool:
    """Whether a few boxed photos lie among many others, and more than the user's own data may be used."""
    entries = [each for entries in inputs.folders.values() for each in entries]
    return (
        not (options.labelled_only or options.grapes or (options.method and not options.start_from))
        and all(each.has_regions for each in entries)
        and len(inputs.spare) >= max(SPARE_PHOTOS_TO_USE, len(entries))
        and all(map(find_spec, ("torch", "huggingface_hub", "safetensors")))
    )


def _with_method(options: TrainingOptions, *, has_regions: bool, has_frames: bool) -> TrainingOptions:
    """The options with a method that suits the labels and `start_from`."""
    start, name = options.start_from, options.method or _best_method(options, has_regions, has_frames)
    if name not in DETECTOR_METHODS:
        raise RowscoutError(f"{name} is no method for a detector. Use one of: {', '.join(DETECTOR_METHODS)}.")
    if METHODS[name].needs_regions and not has_regions:
        raise RowscoutError(
            "The network learns from boxes or masks. For clicked points, use --method texture."
        )
    # A method that is asked for by name starts from nothing, so that the bundle carries nobody else's terms.
    # The teacher's labels bring such terms anyway.
    if METHODS[name].fine_tunes and (has_frames or not options.method):
        start = start or load_bundle(OPEN_MODEL if options.commercial else None)
    if options.commercial and start:
        start.check_cleared()
    if METHODS[name].fine_tunes and start and start.manifest.method != name:
        raise RowscoutError(
            f"{start.name} is not a network, so --method {name} cannot start from it. Leave out one."
        )
    return replace(options, method=name, start_from=start)


def _best_method(options: TrainingOptions, has_regions: bool, has_frames: bool) -> str:
    start = options.start_from
    if options.grapes:
        return "cascade"
    if start and start.manifest.method not in METHODS:
        raise RowscoutError(f"Rowscout cannot train {start.name} further. Leave out --from.")
    if start and not METHODS[start.manifest.method].fine_tunes:
        return start.manifest.method
    if not has_regions:
        return "texture"
    if start or has_frames or find_spec("torch"):
        return "net"
    log.warning('The network would learn more from these labels, but needs PyTorch: pip install ".[net]"')
    return "texture"
