"""Training a detector by any method, with its scores before and after."""

import logging
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from edge.bundles import Accuracy, Bundle, TrainingSource, load_bundle
from edge.files import Paths
from edge.vision import SCENES_FILE, Detector, make_finder
from firmware_bridge.errors import RowscoutError
from ground_station.evaluation import Scores, evaluate
from ground_station.labels import Entry, Photos, read_folder
from ground_station.training.calibration import keeping_calibration
from ground_station.training.dataset import TrainingData, TrainingSet, hold_out
from ground_station.training.familiarity import remember_scenes
from ground_station.training.methods import METHODS, Grapes, TrainingOptions
from ground_station.training.saving import train_and_save

log = logging.getLogger(__name__)

MAX_PHOTOS = 2000
TRAINING_LONG_SIDE = 2880  # no method looks closer
PHOTOS_TO_HOLD_OUT = 15  # with fewer, every photo is worth more in training than in a test
DETECTOR_METHODS = [name for name, method in METHODS.items() if method.detector]

Folders = dict[Path, list[Entry]]


@dataclass(frozen=True)
class TrainingReport:
    """A new detector's scores, beside those of the bundle that it started from, or else the default one."""

    method: str
    photos: int
    before: Scores
    after: Scores
    kept_apart: bool  # False: the scores are from the training photos, and flatter the new bundle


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
) -> TrainingReport:
    """Train a detector on the DATA folders, and save it to `out`. The options are `rowscout train`'s."""
    start = load_bundle(start_from) if start_from else None
    options = TrainingOptions(method, start, Path(check) if check else None, grapes, steps, seed)
    return train_and_save(train_detector, data, out, options)


def train_detector(paths: list[Path], options: TrainingOptions) -> tuple[Bundle, TrainingReport]:
    """Read the folders, settle the method and the test photos, and train."""
    folders = {folder: read_folder(folder) for folder in paths}
    regions = {folder: [each for each in entries if each.has_regions] for folder, entries in folders.items()}
    options = _with_method(options, has_regions=all(regions.values()))
    if METHODS[str(options.method)].needs_regions:
        folders = regions
    if options.check:
        tests = read_folder(options.check)
    else:  # clicks are too few and too dear to hold out
        tests = [each for entries in regions.values() for each in hold_out(entries, PHOTOS_TO_HOLD_OUT)]
    bundle, report = train_and_score(folders, tests, options)
    if report.kept_apart:
        title = options.check.resolve().name if options.check else f"{len(tests)} held back"
        bundle = with_accuracy(bundle, {title: report.after})
    return bundle, report


def train_and_score(
    folders: Folders, tests: list[Entry], options: TrainingOptions
) -> tuple[Bundle, TrainingReport]:
    """Train on all entries but `tests`, and score on those. With no tests, score on the training photos."""
    folders = {folder: [each for each in entries if each not in tests] for folder, entries in folders.items()}
    taught = [entry for entries in folders.values() for entry in entries]
    if len(taught) > MAX_PHOTOS:
        raise RowscoutError(
            f"Training takes at most {MAX_PHOTOS} labelled photos. Keep the most varied ones."
        )
    shared = {each.path.resolve() for each in tests} & {each.path.resolve() for each in taught}
    method, previous, scored = (
        str(options.method),
        options.start_from or load_bundle(),
        Photos(tests or taught),
    )
    before = evaluate(Detector(previous), scored)

    origin = f" from {previous.name}" if options.start_from and METHODS[method].fine_tunes else ""
    log.info("Training %s%s on %d photos.", method, origin, len(taught))
    sets = [
        TrainingSet(
            Photos(entries, TRAINING_LONG_SIDE),
            TrainingSource(folder.resolve().name, len(entries)),
            share=len(entries) ** 0.5,
        )
        for folder, entries in folders.items()
    ]
    bundle = build_bundle(sets, options)
    after = evaluate(Detector(bundle), scored)
    report = TrainingReport(method, len(taught), before, after, kept_apart=bool(tests) and not shared)
    return keeping_calibration(bundle, previous), report


def build_bundle(sets: list[TrainingSet], options: TrainingOptions) -> Bundle:
    """Fit `options.method`, and add the descriptions of its training scenes."""
    bundle: Bundle = METHODS[str(options.method)].load()(TrainingData(sets), options)
    find = make_finder(bundle.manifest.recipe, bundle.file)
    scenes = remember_scenes([each.photos for each in sets], lambda image: find(image, 1, None)[1])
    return replace(bundle, files=bundle.files | {SCENES_FILE: scenes})


def with_accuracy(bundle: Bundle, scores: dict[str, Scores]) -> Bundle:
    """The bundle with these test sets' scores in its manifest."""
    accuracy = [Accuracy(name, each.ap50, each.box_f1_iou50, each.pixel_f1) for name, each in scores.items()]
    return bundle.with_manifest(accuracy=accuracy)


def _with_method(options: TrainingOptions, *, has_regions: bool) -> TrainingOptions:
    """The options with a method that suits the labels and `start_from`."""
    start, name = options.start_from, options.method or _best_method(options, has_regions)
    if name not in DETECTOR_METHODS:
        raise RowscoutError(f"{name} is no method for a detector. Use one of: {', '.join(DETECTOR_METHODS)}.")
    if METHODS[name].needs_regions and not has_regions:
        raise RowscoutError(
            "The network learns from boxes or masks. For clicked points, use --method texture."
        )
    # A method that is asked for by name starts from nothing, so that the bundle carries nobody else's terms.
    if METHODS[name].fine_tunes and not options.method:
        start = start or load_bundle()
    if METHODS[name].fine_tunes and start and start.manifest.method != name:
        raise RowscoutError(
            f"{start.name} is not a network, so --method {name} cannot start from it. Leave out one."
        )
    return replace(options, method=name, start_from=start)


def _best_method(options: TrainingOptions, has_regions: bool) -> str:
    start = options.start_from
    if options.grapes:
        return "cascade"
    if start and not METHODS[start.manifest.method].fine_tunes:
        return start.manifest.method
    if not has_regions:
        return "texture"
    if start or find_spec("torch"):
        return "net"
    log.warning('The network would learn more from these labels, but needs PyTorch: pip install ".[net]"')
    return "texture"
