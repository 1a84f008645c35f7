"""A folder of photos as a camera."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from edge.cameras.camera import Camera, Frame, turned
from edge.images import read_photo
from edge.parallel import ahead
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)


class FolderCamera(Camera):
    """Photos in time order. A bad one is named and skipped, and the others keep their times."""

    def __init__(
        self, photos: Sequence[Path], times_ns: Sequence[int | None], is_utc: bool, rotation_deg: int = 0
    ) -> None:
        super().__init__(f"{len(photos)} photos in {photos[0].parent}", len(photos))
        self._slots = sorted(zip(times_ns, photos, strict=True), key=lambda slot: slot[0] or 0)
        self._is_utc, self._rotation_deg = is_utc, rotation_deg

    def _read(self, index: int) -> Frame | RowscoutError:
        time_ns, path = self._slots[index]
        try:
            image = turned(read_photo(path), self._rotation_deg)
        except RowscoutError as error:
            return error
        if time_ns is None:
            return RowscoutError(
                f"{path} carries no time, unlike the others. To time them all anew, give --fps."
            )
        return Frame(image, index, time_ns, path.name, time_ns if self._is_utc else None)

    def _frames(self) -> Iterator[Frame]:
        for index, result in enumerate(ahead(self.pool, self._read, range(len(self._slots)), self.depth)):
            if isinstance(result, Frame):
                yield result
                continue
            log.warning("Skipped: %s", result)
            self.skipped.append(str(self._slots[index][1]))
            if self._stopped:
                return
