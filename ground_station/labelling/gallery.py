"""The pictures that the page offers: finding one by the name in a request, and decoding it."""

import threading
from functools import cached_property, lru_cache
from pathlib import Path

from edge.images import PHOTO_SUFFIXES, Image, to_jpeg, to_long_side
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.kinds import Kind
from ground_station.labelling.store.folder import DataFolder
from ground_station.labels import SourcePicture, open_pictures, photo_key

SHOWN_LONG_SIDE, SMALL_LONG_SIDE = 4096, 240  # phones refuse larger pictures
IMAGES_KEPT = 3


class Gallery:
    """The source's pictures and the DATA folder's, as they were listed at the start."""

    def __init__(self, source: Path, folder: DataFolder) -> None:
        self.pictures = open_pictures(source, folder.root)  # by `photo_key`
        self._source, self._folder = source.resolve(), folder
        self._decoding = threading.Lock()
        self._decode = lru_cache(IMAGES_KEPT)(lambda key: folder.kept(self.pictures[key]).read())

    def for_task(self, kind: Kind) -> list[SourcePicture]:
        """A survey's thumbnails serve for rating only."""
        return [each for each in self.pictures.values() if kind == "compactness" or not each.bunch]

    def named(self, name: str, kind: Kind = "compactness") -> SourcePicture:
        """The picture of exactly this name, if it serves for the task. Every picture serves for rating."""
        picture = self.pictures.get(photo_key(name))
        if picture is None or picture.name != name or (picture.bunch and kind != "compactness"):
            raise RowscoutError(f"There is no photo {name[:80]!r} here. Reload the page.")
        return picture

    def image(self, key: str) -> Image:
        with self._decoding:  # the page asks for a photo and its labels at once
            return self._decode(key)

    def size(self, picture: SourcePicture) -> tuple[int, int]:
        height, width = self.image(photo_key(picture.name)).shape[:2]
        return width, height

    def jpeg(self, name: str, *, small: bool) -> bytes:
        picture = self.named(name)
        image = self._folder.kept(picture).glance() if small else self.image(photo_key(name))
        long_side = min(max(image.shape), SMALL_LONG_SIDE if small else SHOWN_LONG_SIDE)
        return to_jpeg(to_long_side(image, long_side), 90)

    @cached_property
    def skipped_folders(self) -> list[str]:
        """The subfolders with photos, of a folder whose own photos are open."""
        opened = {each.path.parent.resolve() for each in self.pictures.values() if each.path}
        top = next((each for each in (self._source / "images", self._source) if each in opened), None)
        return [
            each.name
            for each in sorted(top.glob("[!.]*") if top else ())
            if each.is_dir()
            and each != self._folder.root
            and any(path.suffix.lower() in PHOTO_SUFFIXES for path in each.rglob("[!.]*"))
        ]
