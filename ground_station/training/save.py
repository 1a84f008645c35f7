"""Writing a bundle so that a failure at any point leaves the old one whole."""

import re
from pathlib import Path

import msgspec

from edge.bundles import MANIFEST_FILE, Bundle, stored_name
from edge.files import replacing
from firmware_bridge.errors import RowscoutError
from ground_station.training.card import model_card

CARD_FILE = "card.md"
STORED_NAME = re.compile(r"[0-9a-f]{8}-\w+\.(onnx|npy)")


def check_destination(folder: Path) -> None:
    """Call this before training too, so that no time is lost."""
    if folder.exists() and not folder.is_dir():
        raise RowscoutError(f"{folder} is a file, and a bundle is a folder. Choose another --out.")
    if folder.is_dir() and not _is_bundle(folder) and any(_is_foreign(path) for path in folder.iterdir()):
        raise RowscoutError(
            f"{folder} holds other files and is not a bundle. Choose a new or empty folder for --out."
        )


def _is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST_FILE).exists() and any(
        STORED_NAME.fullmatch(path.name) for path in folder.iterdir()
    )


def _is_foreign(path: Path) -> bool:
    return not (path.name.startswith(".") or STORED_NAME.fullmatch(path.name))


def save_bundle(bundle: Bundle, folder: Path) -> None:
    check_destination(folder)
    manifest = msgspec.structs.replace(bundle.manifest, checksums=bundle.checksums)
    contents = {
        stored_name(name, checksum): bundle.files[name] for name, checksum in manifest.checksums.items()
    }
    # The bundle changes at the moment when its manifest does.
    contents[MANIFEST_FILE] = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    contents[CARD_FILE] = model_card(bundle).encode()
    for name, content in contents.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    for path in folder.iterdir():
        if STORED_NAME.fullmatch(path.name) and path.name not in contents:
            path.unlink()
