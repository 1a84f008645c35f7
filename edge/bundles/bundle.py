"""Finding and reading model bundles: a folder of ONNX files and a manifest."""

import hashlib
import io
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edge.bundles.manifest import FORMAT_VERSION, BundleManifest, YoloRecipe
from firmware_bridge.errors import RowscoutError

DEFAULT_MODEL = "scout"
MANIFEST_FILE = "manifest.json"
MAX_FILE_MB = 200
YOLO_FILE = "yolo.onnx"
YOLO_THRESHOLD = 0.25  # Ultralytics' default
MAX_YOLO_MB = 500


class _Version(msgspec.Struct):
    format_version: int


@dataclass(frozen=True)
class Bundle:
    """A trained model in memory: its manifest, and its files by name."""

    name: str
    manifest: BundleManifest
    files: dict[str, bytes]

    @property
    def checksums(self) -> dict[str, str]:
        return {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}

    def file(self, name: str) -> bytes:
        if name not in self.files:
            raise _damaged(self.name, f"its manifest does not list {name}")
        return self.files[name]

    def check_cleared(self) -> None:
        if not self.manifest.cleared:
            raise RowscoutError(
                f"{self.name} is not cleared for commercial use. Leave it out, or --commercial."
            )

    def with_manifest(self, **changes: Any) -> "Bundle":
        """A copy with these fields of the manifest changed."""
        return replace(self, manifest=msgspec.structs.replace(self.manifest, **changes))


def from_npy(content: bytes) -> np.ndarray:
    return np.load(io.BytesIO(content))


def to_npy(array: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def stored_name(name: str, checksum: str) -> str:
    """A file's name on disk. It starts with the checksum, so that new files can sit beside the old."""
    return f"{checksum[:8]}-{name}"


def shipped_bundles() -> dict[str, Path]:
    """The folder of each bundle that is installed with Rowscout, by name."""
    folder = Path(str(resources.files("rowscout_models")))
    return {path.parent.name: path.parent for path in sorted(folder.glob(f"*/{MANIFEST_FILE}"))}


def load_bundle(model: str | Path | None = None) -> Bundle:
    """`model` is a bundle's folder, a shipped bundle's name or a YOLO export; None is the default bundle."""
    if model is not None and str(model) not in shipped_bundles() and Path(model).is_file():
        return _yolo_bundle(Path(model))
    folder = _locate(model)
    text = _read(folder, MANIFEST_FILE)
    try:
        version = msgspec.json.decode(text, type=_Version).format_version
        if version != FORMAT_VERSION:
            raise RowscoutError(
                f"The bundle {folder} has format {version}, and this Rowscout reads format {FORMAT_VERSION}. "
                "Upgrade Rowscout."
            )
        manifest = msgspec.json.decode(text, type=BundleManifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _damaged(folder, f"{MANIFEST_FILE}: {error}") from error
    files = {
        name: _read(folder, stored_name(name, checksum)) for name, checksum in manifest.checksums.items()
    }
    bundle = Bundle(folder.resolve().name, manifest, files)
    for name, checksum in bundle.checksums.items():
        if checksum != manifest.checksums[name]:
            raise _damaged(
                folder, f"{stored_name(name, manifest.checksums[name])} does not match its checksum"
            )
    return bundle


def _yolo_bundle(path: Path) -> Bundle:
    if path.suffix.lower() != ".onnx":
        raise RowscoutError(
            f"{path} is neither a bundle's folder nor an ONNX file. "
            "Export a YOLO model with: yolo export model=best.pt format=onnx"
        )
    if path.stat().st_size > MAX_YOLO_MB * 1e6:
        raise RowscoutError(f"{path} is larger than the limit of {MAX_YOLO_MB} MB. Export a smaller model.")
    manifest = BundleManifest(recipe=YoloRecipe(), threshold=YOLO_THRESHOLD, sources=[])
    return Bundle(path.name, manifest, {YOLO_FILE: path.read_bytes()})


def _locate(model: str | Path | None) -> Path:
    shipped = shipped_bundles()
    if model is None:
        return shipped[DEFAULT_MODEL]
    # A grower's own bundle wins over a shipped one of the same name; a folder of photos does not.
    if str(model) in shipped and not Path(model, MANIFEST_FILE).exists():
        return shipped[str(model)]
    if not Path(model).is_dir():
        raise RowscoutError(
            f"There is no model {model}. Give a bundle's folder, a YOLO model's .onnx file, "
            f"or one of: {', '.join(shipped)}."
        )
    return Path(model)


def _read(folder: Path, name: str) -> bytes:
    path = folder / name
    if Path(name).name != name or not path.is_file():
        raise _damaged(folder, f"{name} is missing")
    if path.stat().st_size > MAX_FILE_MB * 1e6:
        raise _damaged(folder, f"{name} is larger than the limit of {MAX_FILE_MB} MB")
    return path.read_bytes()


def _damaged(bundle: str | Path, cause: str) -> RowscoutError:
    return RowscoutError(f"The bundle {bundle} is damaged: {cause}. Copy it again, or train it again.")
