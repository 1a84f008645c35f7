"""Building the shipped olive bundle from the public plates and simulated trays."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge.bundles import Bundle, BundleManifest, OliveRecipe, TrainingSource, to_npy
from edge.images import read_photo
from edge.olives import CLASSES, COUNTER_FILE, FLESH_NOTE, Grader, load_grader
from edge.olives.colours import LEVELS, RED_TRAY, TABLE_FILE, YELLOW_TRAY
from edge.olives.grader import SHIPPED_GRADER
from ground_station.labels import OLIVE_CLASSES, Entry, Photos, read_points
from ground_station.training import read_patches
from ground_station.training.olives import colour_files, fit_black_line
from models.rebuild.olives.plates import (
    FOLDERS,
    LABELS,
    Plate,
    exposure_move,
    plate_errors,
    read_bloom_plates,
    read_plates,
    summarise_errors,
)
from models.rebuild.olives.samples import backdrops, drawn_scene, empty_scene, plate_scene, weathered_scene
from models.rebuild.olives.simulator import CRATES
from models.rebuild.sources import public_source

DRAWN_SCENES, STEPS = 700, 10_000
WEATHERED_EVERY, PAINTINGS_PER_PLATE = 3, 16
PATCHES_PER_CRATE = 60
SAME_FRUIT_PX = 25
MIN_SCORE = 0.4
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
    "The figures are from 20 plates kept apart, and from 2 more of fruit with bloom. None has a chart.",
    "The bloom, wrinkles and blemishes that it learnt from were painted on.",
]


def _train_counter(data: Path, plates: list[Plate]) -> bytes:
    from models.rebuild.olives.network import fit_counter

    rng = np.random.default_rng(0)
    photos = backdrops(data)
    drawn = [drawn_scene(photos, rng) for _ in range(DRAWN_SCENES)]
    empty = [empty_scene(photos, rng) for _ in range(DRAWN_SCENES)]
    drawn[::WEATHERED_EVERY] = [weathered_scene(scene, rng) for scene in drawn[::WEATHERED_EVERY]]
    real = [plate_scene(plate) for plate in plates]
    weathered = [weathered_scene(scene, rng) for scene in real * PAINTINGS_PER_PLATE]
    return fit_counter((drawn, real, weathered, empty), STEPS, rng)


def with_colours(data: Path, plates: list[Plate], counter: bytes) -> Bundle:
    """A bundle of this counter, with the colours of these plates and of the foliage."""
    learnt = {plate.path for plate in plates}
    entries = [
        Entry(data / "olives" / name, clicks=clicks)
        for name, clicks in read_points(LABELS / "points.csv", OLIVE_CLASSES).items()
        if data / "olives" / name in learnt or not name.startswith(FOLDERS)
    ]
    recipe = OliveRecipe((0, 0, 0), MIN_SCORE, metered=True)
    manifest = BundleManifest(recipe=recipe, classes=CLASSES, sources=SOURCES, notes=NOTES)
    # Metering a photo takes the counter, but no colours.
    blank = {COUNTER_FILE: counter, TABLE_FILE: to_npy(np.zeros(LEVELS**3, np.uint8))}
    patches = read_patches(Photos(entries), Grader(Bundle(SHIPPED_GRADER, manifest, blank)))
    # No public photo shows a yellow or a red crate, so those patches are the simulator's colours.
    rng = np.random.default_rng(0)
    light = rng.uniform(0.55, 1.1, (PATCHES_PER_CRATE, 1)) * rng.normal(1, 0.04, (PATCHES_PER_CRATE, 3))
    colours = np.vstack([patches.colours, light * CRATES["yellow"], light * CRATES["red"]]).clip(0, 255)
    classes = np.r_[patches.classes, np.repeat([YELLOW_TRAY, RED_TRAY], PATCHES_PER_CRATE)]
    bundle = Bundle(SHIPPED_GRADER, manifest, {COUNTER_FILE: counter, **colour_files(colours, classes)})
    line = fit_black_line(*_dark_fruit(Grader(bundle), plates))
    return bundle.with_manifest(recipe=replace(recipe, black_line=line))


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
    grader = Grader(with_colours(data, plates, counter))
    figures = summarise_errors([plate_errors(grader, plate) for plate in kept_apart])
    figures["index_move_at_one_stop"] = round(max(exposure_move(grader, plate) for plate in kept_apart), 2)
    bloomed = [plate_errors(grader, plate) for plate in read_bloom_plates(data / "olives")]
    figures["count_error_percent_with_bloom"] = summarise_errors(bloomed)["count_error_percent"]
    return grader.bundle.with_manifest(figures=figures)
