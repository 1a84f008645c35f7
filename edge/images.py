"""Finding, reading and shrinking photos."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngInfo

from edge.files import MARK, write_file
from firmware_bridge.errors import RowscoutError
from firmware_bridge.photo_header import HEIC_SUFFIXES, open_header

Image = NDArray[np.uint8]  # rows × columns × (blue, green, red), upright

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}) | HEIC_SUFFIXES
MAX_MEGAPIXELS = 80
MAX_MEGABYTES = 700  # that many pixels of four 16-bit channels, not compressed
NO_COLOUR = "has no colour, which Rowscout's models need. Use the colour original, or a colour camera."
_JPEG_HALVINGS = (
    cv2.IMREAD_COLOR,
    cv2.IMREAD_REDUCED_COLOR_2,
    cv2.IMREAD_REDUCED_COLOR_4,
    cv2.IMREAD_REDUCED_COLOR_8,
)


def list_photos(folder: Path) -> list[Path]:
    """The folder's photos in the order that people number them: frame2 before frame10."""
    photos = list(filter(_is_photo, folder.iterdir()))
    if not photos:
        if deeper := min(filter(_is_photo, folder.glob("[!.]*/*")), default=None):
            raise RowscoutError(
                f"{folder} holds no photos itself. Give the folder that does, such as {deeper.parent}."
            )
        raise RowscoutError(f"{folder} holds no photos. Rowscout reads {', '.join(sorted(PHOTO_SUFFIXES))}.")
    return sorted(photos, key=lambda path: (natural_key(path.name), path.name))


def _is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".") and path.is_file()


def natural_key(name: str) -> list[int | str]:
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(re.split(r"(\d+)", name))]


@dataclass(frozen=True)
class Photo:
    """A photo's file, known to be within the limits and not yet decoded."""

    path: Path
    encoded: bytes
    format: str | None
    stored_size: tuple[int, int]  # width and height, before the EXIF orientation turns them

    def decode(self, long_side: int | None = None) -> Image:
        """The upright pixels, halved as often as leaves the long side at least `long_side`."""
        full_side = max(self.stored_size)
        long_side = long_side or full_side
        if self.format in ("JPEG", "MPO"):  # these decode straight to a half, a quarter or an eighth
            return self.decode_as(_JPEG_HALVINGS[min(_halvings(full_side, long_side), 3)])
        return halved(self.decode_as(cv2.IMREAD_COLOR), long_side)

    def decode_as(self, opencv_flags: int) -> Image:
        if self.format == "HEIF":
            try:
                pixels = open_header(self.path, io.BytesIO(self.encoded)).convert("RGB")
            except (OSError, ValueError, EOFError, RuntimeError) as error:
                raise self._damaged() from error
            return cv2.cvtColor(np.asarray(pixels), cv2.COLOR_RGB2BGR).astype(np.uint8, copy=False)
        # imread would fill the missing part of a cut-short JPEG with grey; imdecode refuses it.
        image = cv2.imdecode(np.frombuffer(self.encoded, np.uint8), opencv_flags)
        if image is None:
            raise self._damaged()
        return np.asarray(image)

    def _damaged(self) -> RowscoutError:
        return RowscoutError(f"{self.path} is damaged or cut short. Copy it from the camera again.")


def open_photo(path: Path, encoded: bytes | None = None) -> Photo:
    """`encoded` is the content of a file that is not on disk."""
    try:
        if encoded is None and path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise RowscoutError(f"{path} is larger than the limit of {MAX_MEGABYTES} MB. Save it as JPEG.")
        encoded = path.read_bytes() if encoded is None else encoded
    except OSError as error:
        raise RowscoutError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        header = open_header(path, io.BytesIO(encoded))
    except PIL.Image.DecompressionBombError as error:
        raise too_many_pixels(path) from error
    except (OSError, ValueError) as error:
        raise RowscoutError(f"{path} is not a photo that Rowscout reads. Save it as JPEG or PNG.") from error
    if header.width * header.height > MAX_MEGAPIXELS * 1e6:
        raise too_many_pixels(path)
    return Photo(path, encoded, header.format, header.size)


def too_many_pixels(path: Path) -> RowscoutError:
    return RowscoutError(f"{path} is larger than the limit of {MAX_MEGAPIXELS} MP. Scale it down.")


def read_photo(path: str | Path) -> Image:
    """Decode a photo, turned upright by its EXIF orientation."""
    return open_photo(Path(path)).decode()


def to_jpeg(image: Image, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def write_drawing(path: Path, image: np.ndarray, **notes: str) -> None:
    """A PNG or a JPEG, by its name, that is marked as Rowscout's own and so may be drawn again."""
    encoded = io.BytesIO()
    picture = PIL.Image.fromarray(image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    if path.suffix.lower() == ".png":
        texts = PngInfo()
        for name, text in {"Comment": MARK, **notes}.items():
            texts.add_text(name, text)
        picture.save(encoded, "PNG", pnginfo=texts, compress_level=1)
    else:
        picture.save(encoded, "JPEG", quality=95, comment=MARK)
    write_file(path, encoded.getvalue())


def upright_size(stored_size: tuple[int, int], upright: Image) -> tuple[int, int]:
    """The full width and height of a photo that was decoded to `upright`, at whatever size."""
    short, long = sorted(stored_size)
    if upright.shape[0] == upright.shape[1]:
        return stored_size
    return (short, long) if upright.shape[0] > upright.shape[1] else (long, short)


def is_greyscale(image: Image) -> bool:
    """Whether the image has contrast but no colour. A blank frame is not greyscale."""
    step = max(1, min(image.shape[:2]) // 24)
    sample = image[::step, ::step]
    return bool((sample[..., :2] == sample[..., 1:]).all() and np.ptp(sample) > 32)


def halved(image: Image, long_side: int) -> Image:
    """The image halved as often as leaves its long side at least `long_side`."""
    full_side = max(image.shape[:2])
    return to_long_side(image, full_side >> _halvings(full_side, long_side))


def _halvings(full_side: int, long_side: int) -> int:
    return max(0, (full_side // long_side).bit_length() - 1)


def shrink(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (width, height) without aliasing. It halves first, as OpenCV is slow at larger ratios."""
    while image.shape[1] > 2.1 * size[0] and image.shape[0] > 2.1 * size[1]:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    if image.shape[1::-1] == size:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def to_long_side(image: np.ndarray, long_side: float) -> np.ndarray:
    height, width = image.shape[:2]
    scale = long_side / max(height, width)
    return shrink(image, (max(1, round(width * scale)), max(1, round(height * scale))))


def resize_labels(labels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
