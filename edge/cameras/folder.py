"""A folder of photos as a camera."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from edge.cameras.camera import Camera, Frame, UnreadableFrame, turned
from edge.images import Image, read_photo
from firmware_bridge.errors import RowscoutError


class FolderCamera(Camera):
    """Photos in time order. A bad one is named and skipped, and the others keep their times."""

    def __init__(
        self, photos: Sequence[Path], times_ns: Sequence[int | None], is_utc: bool, rotation_deg: int = 0
    ) -> None:
        super().__init__(f"{len(photos)} photos in {photos[0].parent}", len(photos))
        self._slots = sorted(zip(times_ns, photos, strict=True), key=lambda slot: slot[0] or 0)
        self._is_utc, self._rotation_deg = is_utc, rotation_deg

    def _frames(self) -> Iterator[Frame]:
        for index, (time_ns, path) in enumerate(self._slots):
            if time_ns is not None:
                utc_ns = time_ns if self._is_utc else None
                yield Frame(partial(self._read, path), index, time_ns, path.name, utc_ns)
            elif not self._stopped:
                self.skip(self._why_untimed(path))

    def _read(self, path: Path) -> Image:
        try:
            return turned(read_photo(path), self._rotation_deg)
        except RowscoutError as error:
            raise UnreadableFrame(str(error), path) from error

    def _why_untimed(self, path: Path) -> UnreadableFrame:
        try:
            self._read(path)
        except UnreadableFrame as error:
            return error
        return UnreadableFrame(
            f"{path} carries no time, unlike the others. To time them all anew, give --fps.", path
        )
