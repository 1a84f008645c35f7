"""Teaching an olive bundle its colours from clicked points. The fruit counter comes from another bundle."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from edge.bundles import Bundle, Manifest, Source
from edge.olives import (
    ALL_CLASSES_FILE,
    BLACK,
    CLASSES,
    COUNTER_FILE,
    FLESH_NOTE,
    GREEN,
    NEIGHBOURS,
    PURPLE,
    SKIN_FILE,
    TABLE_FILE,
    cell_colours,
    colour_features,
    load_grader,
    redness_and_yellowness,
)
from edge.vision import OnnxModel
from firmware_bridge.errors import RowscoutError
from ground_station.labels import Photos, read_folder
from ground_station.olives.patches import (
    OLIVE_CLASSES,
    PATCHES_FILE,
    Patches,
    read_patches,
    voted,
    with_borrowed,
)
from ground_station.training import check_destination, check_parity, convert, save_bundle

MAX_PATCHES = 10_000
SHADES = 0.6, 0.35, 0.2  # of green skin, which low in a heap is as dark as black skin on top
PARITY_STEP = 131
MAX_TIES = 0.005  # of colours: equally near patches may be taken in another order after export


@dataclass(frozen=True)
class OliveTraining:
    photos: int
    patches: dict[str, int]  # by class
    borrowed: tuple[str, ...]  # classes with too few points, which kept the earlier bundle's patches too
    accuracy: float | None  # of each photo's patches when classed by the other photos'

    def __str__(self) -> str:
        lines = [
            f"Patches from {self.photos} photos: "
            + ", ".join(f"{n} {name}" for name, n in self.patches.items())
        ]
        if self.borrowed:
            lines.append(f"Kept from the earlier bundle, for lack of points: {', '.join(self.borrowed)}")
        if self.accuracy is not None:
            lines.append(f"{self.accuracy:.0%} of patches are classed rightly by those of the other photos.")
        return "\n".join(lines)


def train_olives(data: Sequence[Path], out: Path, start_from: str | Path | None = None) -> OliveTraining:
    """Each of `data` holds images/ and points.csv, with the classes of `OLIVE_CLASSES`."""
    check_destination(out)
    parent = load_grader(start_from).bundle
    folders = {
        folder: [each for each in read_folder(folder, OLIVE_CLASSES) if each.clicks] for folder in data
    }
    entries = [entry for each in folders.values() for entry in each]
    if not 0 < sum(len(entry.clicks) for entry in entries) <= MAX_PATCHES:
        raise RowscoutError(
            f"Olives are taught from a points.csv of 1 to {MAX_PATCHES:,} points, "
            f"with the classes {', '.join(CLASSES)}."
        )
    own = read_patches(Photos(entries))
    counts = np.bincount(own.classes, minlength=len(CLASSES))
    colours, classes, lacking = with_borrowed(own.colours, own.classes, parent)

    recipe = parent.manifest.recipe
    if PURPLE not in lacking or BLACK not in lacking:
        dark = np.isin(classes, (PURPLE, BLACK))
        recipe = msgspec.structs.replace(
            recipe, black_line=fit_black_line(colours[dark], classes[dark] == BLACK)
        )
    sources = [Source(folder.resolve().name, len(each)) for folder, each in folders.items()]
    manifest = Manifest(
        recipe=recipe, classes=CLASSES, sources=sources + parent.manifest.sources, notes=[FLESH_NOTE]
    )
    files = {COUNTER_FILE: parent.file(COUNTER_FILE), **colour_files(colours, classes)}
    save_bundle(Bundle(out.resolve().name, manifest, files), out)
    patches = dict(zip(CLASSES, counts.tolist(), strict=True))
    return OliveTraining(len(entries), patches, tuple(CLASSES[each] for each in lacking), _accuracy(own))


def colour_files(colours: np.ndarray, classes: np.ndarray) -> dict[str, bytes]:
    skin, green = classes <= BLACK, classes == GREEN
    skin_colours = np.vstack(
        [colours[skin], *(colours[green][start :: len(SHADES)] * shade for start, shade in enumerate(SHADES))]
    )
    skin_classes = np.r_[classes[skin], classes[green]]
    any_graph, any_table = _export(colours, classes)
    skin_graph, skin_table = _export(skin_colours, skin_classes)
    return {
        ALL_CLASSES_FILE: any_graph,
        SKIN_FILE: skin_graph,
        TABLE_FILE: _npy((any_table << 4 | skin_table).astype(np.uint8)),
        PATCHES_FILE: _npy(np.column_stack([colours, classes]).astype(np.float32)),
    }


def _npy(array: np.ndarray) -> bytes:
    stored = io.BytesIO()
    np.save(stored, array)
    return stored.getvalue()


def fit_black_line(colours: np.ndarray, is_black: np.ndarray) -> tuple[float, float, float]:
    model = LogisticRegression().fit(redness_and_yellowness(colours), is_black)
    redness, yellowness = model.coef_[0].tolist()
    return round(redness, 4), round(yellowness, 4), round(float(model.intercept_[0]), 4)


def _export(colours: np.ndarray, classes: np.ndarray) -> tuple[bytes, np.ndarray]:
    """The classifier as a graph and as a table, checked against each other."""
    rows, cells = colour_features(colours), colour_features(cell_colours())
    model = KNeighborsClassifier(NEIGHBOURS).fit(rows, classes)
    graph, table = convert(model, rows, {"zipmap": False}), voted(model, cells)
    check_parity(
        np.mean(OnnxModel(graph)(cells[::PARITY_STEP])[0] != table[::PARITY_STEP]), np.zeros(1), MAX_TIES
    )
    return graph, table


def _accuracy(patches: Patches) -> float | None:
    per_photo = np.bincount(patches.photos)
    if len(per_photo) < 2 or per_photo.sum() - per_photo.max() < 2 * NEIGHBOURS:
        return None
    model, folds = KNeighborsClassifier(NEIGHBOURS), GroupKFold(min(5, len(per_photo)))
    rows = colour_features(patches.colours)
    predicted = cross_val_predict(model, rows, patches.classes, groups=patches.photos, cv=folds)
    return float(np.mean(predicted == patches.classes))
