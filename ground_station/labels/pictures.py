"""What there is to label: photos, a video's frames, and a survey's frames and thumbnails."""

import filecmp
import json
import logging
import threading
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from edge.cameras import kept_frames, open_video, turned
from edge.images import PHOTO_SUFFIXES, Image, Photo, list_photos, open_photo, read_photo, to_jpeg
from edge.survey import SUFFIX, find_surveys, read_sample_frame, reading, sample_frame_ids
from firmware_bridge.errors import RowscoutError
from ground_station.labels.layout import photo_key

log = logging.getLogger(__name__)

T = TypeVar("T")

FRAME_QUALITY = 97
GLANCE_LONG_SIDE = 320
MAX_FRAMES = 2000
MAX_THUMBNAILS = 1500


@dataclass(frozen=True)
class SurveyBunch:
    survey_path: Path
    survey_id: str
    number: int


@dataclass(frozen=True)
class SourcePicture:
    """A photo, frame or thumbnail, which is decoded only when it is read."""

    name: str
    read: Callable[[], Image]  # upright, as training will see it
    path: Path | None = None  # of a photo that can be copied as it is
    bunch: SurveyBunch | None = None  # whose thumbnail this is

    @classmethod
    def of_file(cls, path: Path) -> "SourcePicture":
        return cls(path.name, partial(read_photo, path), path)

    def as_kept(self) -> Photo:
        """The file that the DATA folder gets."""
        if self.path:
            return open_photo(self.path)
        return open_photo(Path(self.name), to_jpeg(self.read(), FRAME_QUALITY))

    def glance(self) -> Image:
        """A large photo at a fraction of its size, which decodes several times faster."""
        return open_photo(self.path).decode(GLANCE_LONG_SIDE) if self.path else self.read()


def thinned(items: Sequence[T], most: int) -> Sequence[T]:
    """At most `most` of the items, evenly spaced."""
    return items[:: max(1, -(-len(items) // most))]


def open_pictures(source: Path, data: Path) -> dict[str, SourcePicture]:
    """The pictures of `source` and those that the DATA folder already holds, by `photo_key`."""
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
    pictures: dict[str, SourcePicture] = {}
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


def _differs(path: Path, namesake: SourcePicture | None) -> bool:
    """Whether the namesake is another photo: cameras reuse names, and photos must not share labels."""
    return namesake is not None and not (namesake.path and filecmp.cmp(path, namesake.path))


def _pictures_at(source: Path) -> list[SourcePicture]:
    holds_surveys = source.is_dir() and not _has_photos(source) and any(source.rglob(f"*{SUFFIX}"))
    if holds_surveys or source.suffix.lower() == SUFFIX:
        return [
            picture
            for path in find_surveys([source])
            for picture in (*_survey_frames(path), *_survey_thumbnails(path))
        ]
    return _recording(source)


def _recording(path: Path) -> list[SourcePicture]:
    if path.is_dir():
        return _photos_in(path)
    return [SourcePicture.of_file(path)] if path.suffix.lower() in PHOTO_SUFFIXES else _video_pictures(path)


def _has_photos(folder: Path) -> bool:
    return folder.is_dir() and any(
        path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".") for path in folder.iterdir()
    )


def _photos_in(folder: Path) -> list[SourcePicture]:
    pictures, inside, left_out = [], folder.resolve(), []
    for path in list_photos(folder):
        leads_out = path.is_symlink() and not path.resolve().is_relative_to(inside)
        if leads_out or any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in path.name):
            left_out.append(path.name)
        else:
            pictures.append(SourcePicture.of_file(path))
    if left_out:
        log.warning(
            "Left out %d photos, such as %r: links that lead out of %s, or names that are not UTF-8. "
            "Copy or rename them.",
            len(left_out),
            left_out[0],
            folder,
        )
    return pictures


def _video_pictures(path: Path) -> list[SourcePicture]:
    """A video's frames, one a second."""
    capture, lock = open_video(path), threading.Lock()
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    if not 0 < count < 2**31:
        raise RowscoutError(f"{path} is a video of unknown length. Convert it to MP4.")

    def read(number: int) -> Image:
        with lock:
            capture.set(cv2.CAP_PROP_POS_FRAMES, number)
            decoded, image = capture.read()
        if not decoded:
            raise RowscoutError(f"Frame {number} of {path} is damaged. Choose another.")
        return np.asarray(image)

    # Cameras give the same name to different videos, whose frames must not share labels.
    mark = zlib.crc32(str(path.stat().st_size).encode()) % 0x10000
    numbers = thinned(range(0, count, max(1, round(capture.get(cv2.CAP_PROP_FPS)))), MAX_FRAMES)
    return [SourcePicture(f"{path.stem}-{mark:04x}-{each:06d}.jpg", partial(read, each)) for each in numbers]


def _survey_thumbnails(path: Path) -> list[SourcePicture]:
    """The thumbnails of the bunches that Rowscout rated, since no other can calibrate it."""
    with reading(path) as database:
        (survey_id,) = database.execute("SELECT id FROM survey").fetchone()
        rows = database.execute(
            "SELECT id FROM bunches JOIN thumbnails ON bunch_id = id WHERE not_rated IS NULL ORDER BY id"
        ).fetchall()
    bunches = [SurveyBunch(path, survey_id, number) for (number,) in thinned(rows, MAX_THUMBNAILS)]
    return [
        SourcePicture(f"{survey_id} bunch {each.number}", partial(_thumbnail, each), bunch=each)
        for each in bunches
    ]


def _survey_frames(path: Path) -> list[SourcePicture]:
    """The frames that the survey kept or sampled, or else those of the video or folder that it names."""
    with reading(path) as database:
        if kept := kept_frames(database, path):
            # Frames of different surveys must not share a name, and so their labels.
            return [
                replace(SourcePicture.of_file(each), name=f"{path.stem[-6:]}-{each.name}") for each in kept
            ]
        if sampled := sample_frame_ids(database):
            return [
                SourcePicture(f"{path.stem[-6:]}-{each:07d}.jpg", partial(read_sample_frame, path, each))
                for each in sampled
            ]
        config = json.loads(database.execute("SELECT config FROM survey").fetchone()[0])
        names = {name for (name,) in database.execute("SELECT photo FROM frames") if name}
    camera = config.get("camera")
    # The name is as it was typed: often from the folder that holds the surveys' folder.
    places = [folder / camera for folder in path.resolve().parents[:2]] + [Path(camera)] if camera else []
    recording = next((each for each in places if (each.is_dir() and names) or each.is_file()), None)
    if recording is None:
        return []
    log.info("The frames of %s are read from %s.", path.name, recording)
    frames = [each for each in _recording(recording) if not names or each.name in names]
    if turn_deg := config.get("camera_settings", {}).get("rotation_deg"):
        return [
            SourcePicture(f"{Path(each.name).stem}-turned{turn_deg}.jpg", partial(_turned, each, turn_deg))
            for each in frames
        ]
    return frames


def _turned(picture: SourcePicture, turn_deg: int) -> Image:
    return turned(picture.read(), turn_deg)


def _thumbnail(bunch: SurveyBunch) -> Image:
    with reading(bunch.survey_path) as database:
        (jpeg,) = database.execute(
            "SELECT jpeg FROM thumbnails WHERE bunch_id = ?", (bunch.number,)
        ).fetchone()
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise RowscoutError(f"The thumbnail of bunch {bunch.number} is damaged. Choose another.")
    return np.asarray(image)
