"""Every picture that the page may ask for. Requests name one of these, and never a path."""

import filecmp
import logging
from dataclasses import replace
from pathlib import Path

from edge.images import PHOTO_SUFFIXES, list_photos
from edge.survey import SUFFIX, find_surveys
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.pictures.picture import Picture
from ground_station.labelling.pictures.survey import survey_frames, survey_thumbnails
from ground_station.labelling.pictures.video import video_pictures
from ground_station.labels import photo_key

log = logging.getLogger(__name__)


def open_pictures(source: Path, data: Path) -> dict[str, Picture]:
    """Those of `source` and those that DATA already holds, by `photo_key`. No photo is decoded."""
    kept = _photos_in(data / "images") if _has_photos(data / "images") else []
    loose = source.resolve() == data.resolve() and _has_photos(source)  # images/ then holds their copies
    if (source / "images").is_dir() and not loose:
        source = source / "images"
    in_place = source.resolve() == (data / "images").resolve()
    held = {photo_key(each.name): each for each in kept}
    if len(held) < len(kept):
        twin = next(each for each in kept if held[photo_key(each.name)] is not each)
        raise RowscoutError(
            f"{twin.path} and {held[photo_key(twin.name)].name} would share their labels. Rename one of them."
        )
    pictures: dict[str, Picture] = {}
    for picture in [] if in_place else _pictures_at(source):
        key = photo_key(picture.name)
        if picture.path and _differs(picture.path, held.get(key) or pictures.get(key)):
            name = f"{picture.path.stem}-{picture.path.stat().st_size}{picture.path.suffix}"
            picture, key = replace(picture, name=name), photo_key(name)
        pictures[key] = picture
    if not pictures and not held:
        raise RowscoutError(
            f"{source} has nothing to label. Give photos, a video, or a survey with rated bunches."
        )
    return pictures | held


def _differs(path: Path, namesake: Picture | None) -> bool:
    """Cameras reuse names, and one photo must not get another's labels."""
    return namesake is not None and not (namesake.path and filecmp.cmp(path, namesake.path))


def _pictures_at(source: Path) -> list[Picture]:
    holds_surveys = source.is_dir() and not _has_photos(source) and any(source.rglob(f"*{SUFFIX}"))
    if holds_surveys or source.suffix.lower() == SUFFIX:
        return [
            picture
            for path in find_surveys([source])
            for picture in (*survey_frames(path, _recording), *survey_thumbnails(path))
        ]
    return _recording(source)


def _recording(path: Path) -> list[Picture]:
    if path.is_dir():
        return _photos_in(path)
    return [Picture.of_file(path)] if path.suffix.lower() in PHOTO_SUFFIXES else video_pictures(path)


def _has_photos(folder: Path) -> bool:
    return folder.is_dir() and any(
        path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".") for path in folder.iterdir()
    )


def _photos_in(folder: Path) -> list[Picture]:
    pictures, inside, left_out = [], folder.resolve(), []
    for path in list_photos(folder):
        leads_out = path.is_symlink() and not path.resolve().is_relative_to(inside)
        if leads_out or any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in path.name):
            left_out.append(path.name)
        else:
            pictures.append(Picture.of_file(path))
    if left_out:
        log.warning(
            "Left out %d photos, such as %r: links that lead out of %s, or names that are not UTF-8. "
            "Copy or rename them.",
            len(left_out),
            left_out[0],
            folder,
        )
    return pictures
