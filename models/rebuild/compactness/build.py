"""Building the shipped compactness bundle from the public photo sets."""

from collections.abc import Collection
from itertools import starmap
from pathlib import Path

from edge.bundles import Bundle, BundleManifest, CompactnessRecipe, TrainingSource
from edge.compactness import BERRY_NET_FILE, NOT_CALIBRATED, RATING_FILE, SHIPPED_GAUGE, Gauge
from edge.vision import Detector, load_detector
from edge.vision.canopy import DenseDescriptor
from models.rebuild.compactness.photo_sets import cluster_examples, model_labels, photo_counts
from models.rebuild.compactness.rating import fit_rating
from models.rebuild.compactness.scoring import agreements, measure_labels, rated_shares
from models.rebuild.compactness.training import Training
from models.rebuild.compactness.visual_words import train_words
from models.rebuild.sources import DINOV2_SOURCE, public_source

MASKS_FROM = ("scout", "scout-open")  # the default first
SAM_SOURCE = TrainingSource(
    "Segment Anything 2.1", 11_000_000, "Ravi et al. 2024, Meta AI", "Apache 2.0", True
)
NOTES = [
    f"The ratings are {NOT_CALIBRATED}. They follow simulated clusters of known packing and model-labelled "
    "photos. `rowscout train --method compactness` puts them on a grower's own scale.",
    "The figures compare it with model-labelled photos kept out of training, and not with people's ratings.",
]


def training_for(grapes: Path, stages: Path | None) -> Training:
    return Training(grapes, stages, [load_detector(name) for name in MASKS_FROM])


def rating_bundle(training: Training, without: Collection[str] = ()) -> Bundle:
    """The networks and the rating. `without` names the vineyards whose ratings they are not to learn."""
    files = training.networks(without)
    return _bundle(files | {RATING_FILE: fit_rating(training, Gauge(_bundle(files)), without)})


def _scored(bundle: Bundle, grapes: Path, detector: Detector) -> Bundle:
    gauge = Gauge(bundle)
    outcomes = list(measure_labels(model_labels(grapes, "test"), detector, gauge))
    figures = {f"{name}, share rated": rated / of for name, (rated, of) in rated_shares(outcomes).items()}
    for name, (labelled, scores) in agreements(outcomes, gauge).items():
        figures |= {f"{name} clusters": labelled, f"{name} rated": scores.count, f"{name} R²": scores.r2 or 0}
        figures |= {f"{name} RMSE": scores.rmse, f"{name} within the 90% interval": scores.coverage}
    return bundle.with_manifest(figures=figures)


def _bundle(files: dict[str, bytes], sources: list[TrainingSource] | None = None) -> Bundle:
    manifest = BundleManifest(recipe=CompactnessRecipe(), sources=sources or [], notes=NOTES)
    return Bundle(SHIPPED_GAUGE, manifest, files)


def training_sources(grapes: Path) -> list[TrainingSource]:
    return [*starmap(public_source, photo_counts(grapes).items()), DINOV2_SOURCE, SAM_SOURCE]


def build_gauge(grapes: Path, stages: Path | None) -> Bundle:
    """Train the whole bundle, and score it through the default detector's masks."""
    files = rating_bundle(training_for(grapes, stages)).files
    files |= train_words(cluster_examples(grapes), DenseDescriptor(files[BERRY_NET_FILE]))
    return _scored(_bundle(files, training_sources(grapes)), grapes, load_detector())
