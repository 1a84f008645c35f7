"""Building the shipped olive bundle from the public plates and simulated trays."""

from pathlib import Path

import numpy as np

from edge.bundles import Bundle, BundleManifest, OliveRecipe, TrainingSource
from edge.images import read_photo
from edge.olives import CLASSES, COUNTER_FILE, FLESH_NOTE, Grader, load_grader
from edge.olives.colours import RED_TRAY, YELLOW_TRAY
from edge.olives.grader import SHIPPED_GRADER
from ground_station.labels import OLIVE_CLASSES, Entry, Photos, read_points
from ground_station.training import read_patches
from ground_station.training.olives import colour_files, fit_black_line
from models.rebuild.olives.plates import LABELS, Plate, plate_errors, read_plates, summarise_errors
from models.rebuild.olives.samples import backdrops, drawn_scene, empty_scene, plate_scene
from models.rebuild.olives.simulator import CRATES
from models.rebuild.sources import public_source

DRAWN_SCENES, STEPS = 700, 5000
PATCHES_PER_CRATE = 60
SAME_FRUIT_PX = 25
SOURCES = [
    TrainingSource(
        "olives", 38, "g-sferr/Olive-SmartScan_AI; classes and patches model-labelled", "none stated", False
    ),
    TrainingSource("olive foliage", 32, "g-sferr/Olive-SmartScan_AI", "none stated", False),
    public_source("ai4agriculture", 25),
    TrainingSource(
        "charts", 16, "luimoli, PlantCV, A. Port, P. Marrero Fernandez, D. Maksymchuk", "various", False
    ),
    TrainingSource("simulated trays", DRAWN_SCENES, "Rowscout's simulator", "MIT", True),
]
NOTES = [
    FLESH_NOTE,
    "Its classes are model-labelled, and have not been compared with a grader's.",
    "The figures are from 20 plates kept apart, with no chart: bright light turns black fruit into purple.",
]


def _train_counter(data: Path, plates: list[Plate]) -> bytes:
    from models.rebuild.olives.network import fit_counter

    rng = np.random.default_rng(0)
    photos = backdrops(data)
    drawn = [drawn_scene(photos, rng) for _ in range(DRAWN_SCENES)]
    empty = [empty_scene(photos, rng) for _ in range(DRAWN_SCENES)]
    return fit_counter((drawn, [plate_scene(plate) for plate in plates], empty), STEPS, rng)


def _with_colours(data: Path, plates: list[Plate], counter: bytes) -> Bundle:
    clicks = read_points(LABELS / "points.csv", OLIVE_CLASSES)
    patches = read_patches(
        Photos([Entry(data / "olives" / name, clicks=each) for name, each in clicks.items()])
    )
    # No public photo shows a yellow or a red crate, so those patches are the simulator's colours.
    rng = np.random.default_rng(0)
    light = rng.uniform(0.55, 1.1, (PATCHES_PER_CRATE, 1)) * rng.normal(1, 0.04, (PATCHES_PER_CRATE, 3))
    colours = np.vstack([patches.colours, light * CRATES["yellow"], light * CRATES["red"]]).clip(0, 255)
    classes = np.r_[patches.classes, np.repeat([YELLOW_TRAY, RED_TRAY], PATCHES_PER_CRATE)]
    manifest = BundleManifest(recipe=OliveRecipe((0, 0, 0)), classes=CLASSES, sources=SOURCES, notes=NOTES)
    bundle = Bundle(SHIPPED_GRADER, manifest, {COUNTER_FILE: counter, **colour_files(colours, classes)})
    recipe = OliveRecipe(fit_black_line(*_dark_fruit(Grader(bundle), plates)))
    return bundle.with_manifest(recipe=recipe)


def _dark_fruit(grader: Grader, plates: list[Plate]) -> tuple[np.ndarray, np.ndarray]:
    """The colours of whole fruit of classes 3 and 4, as the grader measures them, and which are black."""
    colours, is_black = [], []
    for plate in plates:
        image = read_photo(plate.path)
        grading = grader.grade(image)
        gaps = np.linalg.norm(grading.fruit.centres[:, None] * image.shape[1::-1] - plate.centres, axis=2)
        jaen = plate.jaen[gaps.argmin(axis=1)]
        dark = (gaps.min(axis=1) < SAME_FRUIT_PX) & (jaen >= 3)
        colours.append(grading.skins.colours[dark])
        is_black.append(jaen[dark] == 4)
    return np.vstack(colours), np.concatenate(is_black)


def build_grader(data: Path, *, keep_counter: bool) -> Bundle:
    """Train on the plates under `data`, and score on those kept apart."""
    plates, kept_apart = read_plates(data / "olives")
    counter = load_grader().bundle.file(COUNTER_FILE) if keep_counter else _train_counter(data, plates)
    grader = Grader(_with_colours(data, plates, counter))
    figures = summarise_errors([plate_errors(grader, plate) for plate in kept_apart])
    return grader.bundle.with_manifest(figures=figures)
