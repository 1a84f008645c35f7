"""Each bundle's accuracy, speed on this computer, and terms of use."""

import statistics
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from edge.bundles import (
    DEFAULT_MODEL,
    Accuracy,
    NetRecipe,
    PixelRecipe,
    TrainingSource,
    YoloRecipe,
    load_bundle,
    shipped_bundles,
)
from edge.images import Image
from edge.vision import Detector
from ground_station.simulator import Scenario, Simulation

TIMED_RUNS = 7


@dataclass(frozen=True)
class Listing:
    """One bundle as `rowscout models` reports it."""

    name: str
    default: bool
    method: str
    frame_ms: float | None  # a detector's time on a simulated 720p night frame, with one inference thread
    terms: str
    sources: list[TrainingSource]
    accuracy: list[Accuracy]
    figures: dict[str, float]
    notes: list[str]


def list_models(models: Sequence[str] = ()) -> list[Listing]:
    """The named bundles, or else all shipped ones."""
    simulation = Simulation(Scenario(length_m=2))
    image = simulation.frame(len(simulation) // 2).image
    return [_listing(model, image) for model in models or shipped_bundles()]


def _listing(model: str, image: Image) -> Listing:
    bundle = load_bundle(model)
    manifest = bundle.manifest
    frame_ms = None
    if isinstance(manifest.recipe, PixelRecipe | NetRecipe | YoloRecipe):
        seconds = timeit.repeat(partial(Detector(bundle).detect, image), number=1, repeat=TIMED_RUNS)
        frame_ms = round(statistics.median(seconds) * 1e3, 1)
    stated = manifest.terms, manifest.sources, manifest.accuracy, manifest.figures, manifest.notes
    return Listing(model, model == DEFAULT_MODEL, manifest.method, frame_ms, *stated)
