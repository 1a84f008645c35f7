"""Rebuild the shipped olive bundle: python -m ground_station.olives.rebuild"""

from dataclasses import replace
from pathlib import Path

import click
import msgspec
import numpy as np

from edge.bundles import Bundle, Manifest, OliveRecipe, Source, load_bundle
from edge.images import read_photo
from edge.olives import CLASSES, COUNTER_FILE, DEFAULT_MODEL, FLESH_NOTE, RED_TRAY, YELLOW_TRAY, Grader
from ground_station.labels import Entry, Photos, read_points
from ground_station.olives.counter.scenes import backdrops, drawn_scene, empty_scene, plate_scene
from ground_station.olives.patches import OLIVE_CLASSES, read_patches
from ground_station.olives.plates import LABELS, Plate, plate_errors, read_plates, summarise_errors
from ground_station.olives.simulator.tray import CRATES
from ground_station.olives.train import colour_files, fit_black_line
from ground_station.training import save_bundle

ROOT = Path(__file__).resolve().parents[2]
DRAWN_SCENES, STEPS = 700, 5000
PATCHES_PER_CRATE = 60
SAME_FRUIT_PX = 25
SOURCES = [
    Source(
        "olives", 38, "g-sferr/Olive-SmartScan_AI; classes and patches model-labelled", "none stated", False
    ),
    Source("olive foliage", 32, "g-sferr/Olive-SmartScan_AI", "none stated", False),
    Source(
        "ai4agriculture",
        25,
        "Morros et al. 2021, doi 10.5281/zenodo.5660081",
        "Apache 2.0, per Dataset Ninja",
        True,
    ),
    Source("charts", 16, "luimoli, PlantCV, A. Port, P. Marrero Fernandez, D. Maksymchuk", "various", False),
    Source("simulated trays", DRAWN_SCENES, "Rowscout's simulator", "MIT", True),
]
NOTES = [
    FLESH_NOTE,
    "Its classes are model-labelled, and have not been compared with a grader's.",
    "The figures are from 20 plates kept apart, with no chart: bright light turns black fruit into purple.",
]


def train_counter(data: Path, plates: list[Plate]) -> bytes:
    from ground_station.olives.counter.fit import fit_counter

    rng = np.random.default_rng(0)
    photos = backdrops(data)
    drawn = [drawn_scene(photos, rng) for _ in range(DRAWN_SCENES)]
    empty = [empty_scene(photos, rng) for _ in range(DRAWN_SCENES)]
    return fit_counter((drawn, [plate_scene(plate) for plate in plates], empty), STEPS, rng)


def build(data: Path, plates: list[Plate], counter: bytes) -> Bundle:
    clicks = read_points(LABELS / "points.csv", OLIVE_CLASSES)
    patches = read_patches(
        Photos([Entry(data / "olives" / name, clicks=each) for name, each in clicks.items()])
    )
    # No public photo shows a yellow or a red crate, so those patches are the simulator's colours.
    rng = np.random.default_rng(0)
    light = rng.uniform(0.55, 1.1, (PATCHES_PER_CRATE, 1)) * rng.normal(1, 0.04, (PATCHES_PER_CRATE, 3))
    colours = np.vstack([patches.colours, light * CRATES["yellow"], light * CRATES["red"]]).clip(0, 255)
    classes = np.r_[patches.classes, np.repeat([YELLOW_TRAY, RED_TRAY], PATCHES_PER_CRATE)]
    rebuild = f"python -m {__spec__.name}"
    manifest = Manifest(
        recipe=OliveRecipe((0, 0, 0)), classes=CLASSES, sources=SOURCES, notes=NOTES, rebuild=rebuild
    )
    bundle = Bundle(DEFAULT_MODEL, manifest, {COUNTER_FILE: counter, **colour_files(colours, classes)})
    recipe = OliveRecipe(fit_black_line(*_dark_fruit(Grader(bundle), plates)))
    return replace(bundle, manifest=msgspec.structs.replace(manifest, recipe=recipe))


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


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default=ROOT.parent / "shared" / "data")
@click.option("--keep-counter", is_flag=True, help="Fit the colours only, which needs no PyTorch.")
def main(data: Path, keep_counter: bool) -> None:
    plates, kept_apart = read_plates(data / "olives")
    counter = load_bundle(DEFAULT_MODEL).file(COUNTER_FILE) if keep_counter else train_counter(data, plates)
    bundle = build(data, plates, counter)
    grader = Grader(bundle)
    figures = summarise_errors([plate_errors(grader, plate) for plate in kept_apart])
    manifest = msgspec.structs.replace(bundle.manifest, figures=figures)
    save_bundle(replace(bundle, manifest=manifest), ROOT / "models" / DEFAULT_MODEL)


if __name__ == "__main__":
    main()
