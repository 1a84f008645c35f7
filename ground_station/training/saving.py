"""Writing a bundle and its model card, so that a failure at any point leaves the old bundle whole."""

import logging
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from edge.bundles import MANIFEST_FILE, Bundle, BundleManifest, stored_name
from edge.files import Paths, as_paths, readable, replacing
from firmware_bridge.errors import RowscoutError
from ground_station.training.methods import METHODS, TrainingOptions

log = logging.getLogger(__name__)

CARD_FILE = "card.md"
USUAL_BYTES = 1_000_000  # of a network's bundle
STORED_NAME = re.compile(r"[0-9a-f]{8}-\w+\.(onnx|npy)")

SUMMARIES = {name: method.summary for name, method in METHODS.items()} | {
    "teacher": "A head on a frozen backbone, which labels frames for `rowscout train`.",
    "yolo": "A YOLO export that its owner trained.",
}
COMMERCIAL_USE = {True: "allowed", False: "not cleared", None: "as their owner allows"}


Report = TypeVar("Report")


def train_and_save(
    trainer: Callable[[list[Path], TrainingOptions], tuple[Bundle, Report]],
    data: Paths,
    out: str | Path,
    options: TrainingOptions,
) -> Report:
    """Run `trainer` on the DATA folders. A bad `out` is refused first, so that no training is lost."""
    check_destination(Path(out))
    _check_room(Path(out))
    try:
        bundle, report = trainer(as_paths(data), options)
    except KeyboardInterrupt:
        log.warning("Training was stopped. Nothing was written to %s.", out)
        raise
    save_bundle(bundle, Path(out))
    return report


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would overwrite anything but a bundle."""
    if folder.exists() and not folder.is_dir():
        raise RowscoutError(f"{folder} is a file, and a bundle is a folder. Choose another --out.")
    if folder.is_dir() and not _is_bundle(folder) and any(_is_foreign(path) for path in folder.iterdir()):
        raise RowscoutError(
            f"{folder} holds other files and is not a bundle. Choose a new or empty folder for --out."
        )


def _check_room(folder: Path) -> None:
    existing = next(each for each in (folder, *folder.resolve().parents) if each.exists())
    with _explained(folder), tempfile.TemporaryFile(dir=existing) as trial:
        trial.write(bytes(USUAL_BYTES))


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RowscoutError(
            f"A bundle cannot be written to {folder}: {error.strerror}. Free some space, or choose another "
            "--out. Any bundle that was there is whole."
        ) from error


def _is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST_FILE).exists() and any(
        STORED_NAME.fullmatch(path.name) for path in folder.iterdir()
    )


def _is_foreign(path: Path) -> bool:
    return not (path.name.startswith(".") or STORED_NAME.fullmatch(path.name))


def save_bundle(bundle: Bundle, folder: Path) -> None:
    """Write the bundle, which takes the folder's name, in place of any that is there."""
    check_destination(folder)
    manifest = msgspec.structs.replace(bundle.manifest, checksums=bundle.checksums)
    contents = {
        stored_name(name, checksum): bundle.files[name] for name, checksum in manifest.checksums.items()
    }
    # The bundle changes at the moment when its manifest does.
    contents[MANIFEST_FILE] = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    contents[CARD_FILE] = model_card(readable(folder.resolve().name), manifest).encode()
    with _explained(folder):
        for name, content in contents.items():
            with replacing(folder / name) as draft:
                draft.write_bytes(content)
    for path in folder.iterdir():
        if STORED_NAME.fullmatch(path.name) and path.name not in contents:
            path.unlink()


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def model_card(name: str, manifest: BundleManifest) -> str:
    """The manifest as Markdown: what the bundle is, what it learnt from, its scores and its terms."""
    lines = [
        f"# {_plain(name)}",
        "",
        SUMMARIES[manifest.method],
        "",
        f"Terms: **{manifest.terms}**."
        + " Every other source allows commercial use." * _mixes_open_and_own(manifest),
        "",
    ]
    lines += ["| Trained on | Photos | Credit | Licence | Commercial use |", "|---|---|---|---|---|"]
    lines += [
        _row(
            each.name,
            each.photos,
            each.credit or "–",
            each.licence or "–",
            COMMERCIAL_USE[each.commercial_use],
        )
        for each in manifest.sources
    ]
    if manifest.accuracy:
        lines += [
            "",
            f"Scores on photos kept out of training, with F1 at the threshold of {manifest.threshold}:",
            "",
        ]
        lines += ["| Photos | AP50 | Box F1 at IoU 0.5 | Pixel F1 |", "|---|---|---|---|"]
        lines += [
            _row(each.photos, *map(_figure, (each.ap50, each.box_f1, each.pixel_f1)))
            for each in manifest.accuracy
        ]
    elif manifest.figures:
        lines += ["", "| Measured | Value |", "|---|---|"]
        lines += [_row(measure, f"{value:.3g}") for measure, value in manifest.figures.items()]
    else:
        lines += ["", "It has not been scored on photos kept out of training."]
    for note in manifest.notes:
        lines += ["", _plain(note)]
    if manifest.rebuild:
        lines += ["", f"Rebuild it with `{manifest.rebuild}`."]
    return "\n".join([*lines, ""])


def _mixes_open_and_own(manifest: BundleManifest) -> bool:
    return {each.commercial_use for each in manifest.sources} == {True, None}


def _row(*cells: object) -> str:
    return f"| {' | '.join(_plain(str(cell)) for cell in cells)} |"


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]|])", r"\\\1", " ".join(text.split()))
