"""Names for the photos of a batch, and for the pictures that are drawn from them."""

import os
from pathlib import Path

from edge.files import Paths, as_paths, check_outputs, readable, real_path
from edge.images import list_photos
from firmware_bridge.errors import RowscoutError


def name_photos(paths: Paths) -> dict[str, Path]:
    """The photos at `paths` by file name, or by as much of the path as tells two of one name apart."""
    given = as_paths(paths)
    photos = list(dict.fromkeys(Path(os.path.abspath(each)) for path in given for each in _photos_at(path)))  # noqa: PTH100
    if len({photo.name.lower() for photo in photos}) == len(photos):
        return {readable(photo.name): photo for photo in photos}
    root = os.path.commonpath([photo.parent for photo in photos])
    return {readable(photo.relative_to(root).as_posix()): photo for photo in photos}


def _photos_at(path: Path) -> list[Path]:
    return list_photos(path) if path.is_dir() else [path]


def picture_paths(
    photos: dict[str, Path], folder: str | Path | None, suffix: str, *inputs: str | Path | None
) -> dict[str, Path]:
    """Where each photo's mask or overlay goes in `folder`. Refuses paths that would overwrite anything."""
    if not folder:
        return {}
    paths = {
        name: Path(folder, name).with_name(photo.name).with_suffix(suffix) for name, photo in photos.items()
    }
    owners: dict[str, str] = {}
    photo_folders = {real_path(each) for each in {photo.parent for photo in photos.values()}}
    for each in {path.parent for path in paths.values()}:
        if real_path(each) in photo_folders:
            raise RowscoutError(
                f"{each} holds the photos, which could be overwritten. Choose another folder."
            )
    for name, path in paths.items():
        if (owner := owners.setdefault(str(path).lower(), name)) != name:
            raise RowscoutError(f"{owner} and {name} would both be drawn to {path}. Rename one of them.")
    check_outputs(paths.values(), [*photos.values(), *inputs])
    return paths
