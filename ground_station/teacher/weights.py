"""Getting the backbone's weights: from a folder, or once from Hugging Face."""

import hashlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from edge.bundles import TeacherRecipe
from firmware_bridge.errors import RowscoutError

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger(__name__)

WEIGHTS_FILE = "model.safetensors"
MAX_MEGABYTES = 500


class BackboneError(RowscoutError):
    """The backbone cannot be had."""


def backbone_weights(recipe: TeacherRecipe, folder: Path | None = None) -> "dict[str, Tensor]":
    """A head fits only the backbone that it learnt with, so any other file is refused."""
    import safetensors.torch

    if folder is None:
        path, fix = _downloaded(recipe), "Delete it, and it will be downloaded again."
    else:
        path, fix = folder / WEIGHTS_FILE if folder.is_dir() else folder, _how_to_bring(recipe)
    if not path.is_file():
        raise BackboneError(f"There is no backbone at {path}. {fix}")
    content = path.read_bytes() if path.stat().st_size <= MAX_MEGABYTES * 1e6 else b""
    if hashlib.sha256(content).hexdigest() != recipe.sha256:
        raise BackboneError(f"{path.resolve()} is cut short, or is not {recipe.backbone}. {fix}")
    return safetensors.torch.load(content)


def cached_weights(recipe: TeacherRecipe) -> Path | None:
    """The file from an earlier download. This makes no connection."""
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(recipe.backbone, WEIGHTS_FILE)
    return Path(cached) if isinstance(cached, str) else None


def _downloaded(recipe: TeacherRecipe) -> Path:
    import huggingface_hub

    if cached := cached_weights(recipe):
        return cached
    log.info(
        "Downloading the teacher's backbone, %s (%d MB), from Hugging Face. This happens once.",
        recipe.backbone,
        recipe.megabytes,
    )
    try:
        return Path(huggingface_hub.hf_hub_download(recipe.backbone, WEIGHTS_FILE, token=False))
    except Exception as error:  # the client passes on the errors of whichever transport its version uses
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            cache = huggingface_hub.constants.HF_HUB_CACHE
            raise BackboneError(
                f"The backbone cannot be stored in {cache}: {error.strerror}. "
                f"Free {recipe.megabytes} MB there, or set HF_HOME to a folder on another disk."
            ) from error
        raise BackboneError(
            "The backbone could not be downloaded: there is no network, or the connection was cut. "
            f"Try again, or bring it from another computer. {_how_to_bring(recipe)}"
        ) from error


def _how_to_bring(recipe: TeacherRecipe) -> str:
    return (
        f"Save https://huggingface.co/{recipe.backbone}/resolve/main/{WEIGHTS_FILE} in a folder, "
        "and give that folder as --backbone."
    )
