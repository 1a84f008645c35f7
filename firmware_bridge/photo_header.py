"""Opens a photo with Pillow, HEIC included, to read its size and tags without decoding it."""

from pathlib import Path
from typing import BinaryIO

import PIL.Image

from firmware_bridge.errors import RowscoutError

HEIC_SUFFIXES = frozenset({".heic", ".heif"})


def open_header(path: Path, content: BinaryIO | None = None) -> PIL.Image.Image:
    """`content` saves reading the file again. No pixel is decoded until one is asked for."""
    if path.suffix.lower() in HEIC_SUFFIXES:
        try:
            from pillow_heif import register_heif_opener
        except ModuleNotFoundError as error:
            raise RowscoutError(
                f'{path} is HEIC. Save it as JPEG, or in the Rowscout folder run: pip install ".[heic]"'
            ) from error
        register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return PIL.Image.open(content or path)
