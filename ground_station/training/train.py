"""Teaching a bundle from DATA folders, with its scores before and after."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import msgspec

from edge.bundles import Accuracy, Bundle, Source, load_bundle
from edge.files import as_paths
from edge.vision import Detector
from firmware_bridge.errors import RowscoutError
from ground_station.compactness import keeping_calibration
from ground_station.evaluation import Scores
from ground_station.evaluation.evaluate import evaluate
from ground_station.labels import Entry, Photos, read_folder
from ground_station.training.build import Lesson, Method, build_bundle
from ground_station.training.cascade import Grapes
from ground_station.training.progress import OnProgress
from ground_station.training.save import check_destination, save_bundle

log = logging.getLogger(__name__)

MAX_PHOTOS = 2000
TRAINING_LONG_SIDE = 2880  # no method looks closer
PHOTOS_TO_HOLD_BACK = 15  # with fewer, every photo is worth more as a lesson than as a test


@dataclass(frozen=True)
class TrainingReport:
    method: str
    photos: int
    before: Scores  # of the bundle that training started from, or else of the default one
    after: Scores
    kept_apart: bool  # False: the scores are from the training photos, and flatter the new bundle


def train(
    data: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    method: Method | None = None,
    start_from: str | Path | None = None,
    check: str | Path | None = None,
    grapes: Grapes | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> TrainingReport:
    out, check = Path(out), Path(check) if check else None
    paths = as_paths(data)
    check_destination(out)
    previous = load_bundle(start_from)
    folders = {folder: read_folder(folder) for folder in paths}
    has_regions = all(any(entry.has_regions for entry in entries) for entries in folders.values())
    chosen = method or _best_method(has_regions, previous if start_from else None, grapes)
    if chosen == "net":
        if not has_regions:
            raise RowscoutError(
                "The network learns from boxes or masks. For clicked points, use --method texture."
            )
        folders = {
            folder: [each for each in entries if each.has_regions] for folder, entries in folders.items()
        }
    parent = _parent(chosen, previous, named=start_from is not None, method_given=method is not None)

    tests = (
        read_folder(check)
        if check
        else [each for entries in folders.values() for each in _held_back(entries)]
    )
    if not check:
        folders = {
            folder: [each for each in entries if each not in tests] for folder, entries in folders.items()
        }
    bundle, report = teach(
        out.resolve().name,
        chosen,
        folders,
        tests,
        previous,
        parent=parent,
        grapes=grapes,
        steps=steps,
        seed=seed,
    )
    if report.kept_apart:
        bundle = with_accuracy(bundle, {_title(check) if check else f"{len(tests)} held back": report.after})
    save_bundle(bundle, out)
    return report


def teach(
    name: str,
    method: Method,
    folders: dict[Path, list[Entry]],
    tests: list[Entry],
    previous: Bundle,
    *,
    parent: Bundle | None = None,
    grapes: Grapes | None = None,
    steps: int | None = None,
    seed: int = 0,
    progress: OnProgress | None = None,
) -> tuple[Bundle, TrainingReport]:
    """A bundle, not yet saved, scored against `previous` on `tests` or else on its own lessons."""
    taught = [entry for entries in folders.values() for entry in entries]
    if len(taught) > MAX_PHOTOS:
        raise RowscoutError(
            f"Training takes at most {MAX_PHOTOS} labelled photos. Keep the most varied ones."
        )
    kept_apart = bool(tests) and not {each.path.resolve() for each in tests} & {
        each.path.resolve() for each in taught
    }
    before = evaluate(Detector(previous), Photos(tests or taught))

    log.info("Training %s%s on %d photos.", method, f" from {parent.name}" if parent else "", len(taught))
    lessons = [
        Lesson(Photos(entries, TRAINING_LONG_SIDE), Source(_title(folder), len(entries)), len(entries) ** 0.5)
        for folder, entries in folders.items()
    ]
    bundle = build_bundle(
        name, method, lessons, parent=parent, grapes=grapes, steps=steps, seed=seed, progress=progress
    )
    after = evaluate(Detector(bundle), Photos(tests or taught))
    report = TrainingReport(method, len(taught), before, after, kept_apart)
    return keeping_calibration(bundle, previous), report


def with_accuracy(bundle: Bundle, scores: dict[str, Scores]) -> Bundle:
    accuracy = [Accuracy(name, each.ap50, each.box_f1_iou50, each.pixel_f1) for name, each in scores.items()]
    return replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, accuracy=accuracy))


def _best_method(has_regions: bool, named: Bundle | None, grapes: Grapes | None) -> Method:
    if grapes:
        return "cascade"
    if named and named.manifest.method != "net":
        return next(each for each in get_args(Method) if each == named.manifest.method)
    if not has_regions:
        return "texture"
    if named or find_spec("torch"):
        return "net"
    log.warning('The network would learn more from these labels, but needs PyTorch: pip install ".[net]"')
    return "texture"


def _parent(method: Method, previous: Bundle, *, named: bool, method_given: bool) -> Bundle | None:
    """`--method net` alone starts from nothing, so that the bundle carries nobody else's terms."""
    if method != "net" or (method_given and not named):
        return None
    if previous.manifest.method != "net":
        raise RowscoutError(
            f"{previous.name} is not a network, so --method net cannot start from it. Leave out one."
        )
    return previous


def _held_back(entries: list[Entry]) -> list[Entry]:
    with_regions = [entry for entry in entries if entry.has_regions]
    return with_regions[2::5] if len(with_regions) >= PHOTOS_TO_HOLD_BACK else []


def _title(folder: Path) -> str:
    return folder.resolve().name
