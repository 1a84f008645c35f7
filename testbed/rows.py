"""Rows to count: the real recordings, and a generated one with what makes those hard."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from edge.images import list_photos, read_photo
from edge.vision import Detections, load_detector
from testbed.counting import Picture

GRAPES = Path(__file__).resolve().parents[2] / "shared" / "data" / "grapes"


@lru_cache(maxsize=1)  # a row takes most of a gigabyte
def real_row(name: str, model: str | None = None) -> list[Picture]:
    """`night-row`, `day-row` or `pergola-row`, with a bundle's boxes."""
    if (GRAPES / name).is_dir():
        images = [read_photo(path) for path in list_photos(GRAPES / name)]
    else:
        video, images = cv2.VideoCapture(str(GRAPES / f"{name}.mp4")), []
        while (image := video.read()[1]) is not None:
            images.append(image)
    detector = load_detector(model)
    return [(image, detector.detect(image)) for image in images]


def detections_of(image: np.ndarray, boxes: object, scores: object = 0.9) -> Detections:
    corners = np.array(boxes, np.float32).reshape(-1, 4)
    labels = np.zeros((max(image.shape[0] // 4, 1), max(image.shape[1] // 4, 1)), np.uint16)
    for index, (x0, y0, x1, y1) in enumerate(corners.astype(int) // 4):
        labels[y0:y1, x0:x1] = index + 1
    return Detections(corners, np.full(len(corners), scores, np.float32), labels, image.shape[1::-1], True)


class HardRow:
    """A lamp-lit canopy in layers at several depths, with crowded look-alike bunches and a row behind.

    The camera shakes, and the detector misses, invents and misjudges boxes. It looks to the right, and one
    view is 1.5 m wide. Places are in views, from 0 to `length`.
    """

    WIDTH, HEIGHT, VIEW_M = 240, 400, 1.5
    _PARALLAXES = (0.5, 0.82, 0.91, 1.0, 1.1, 1.25)  # the first is the row behind, and the last has no fruit

    def __init__(self, seed: int = 0, length: float = 30, gap: tuple[float, float] = (0, 0)) -> None:
        """Vines are missing between the places of `gap`."""
        self._seed, rng = seed, np.random.default_rng(seed)
        self._layers = []
        self.bunches: list[tuple[float, float, float, float, float]] = []  # place, y, width, height, parallax
        for parallax in self._PARALLAXES:
            px_per_view, is_behind = self.WIDTH * parallax, parallax < 0.6
            layer = np.zeros((self.HEIGHT, round(px_per_view * length) + self.WIDTH, 4), np.uint8)
            fruit = 0 if parallax > 1.2 else round(length * (1.5 if is_behind else 2.2))
            for number in range(round(length * (70 if parallax < 1.2 else 25)) + fruit, 0, -1):
                place, is_bunch = rng.uniform(-0.5, length + 0.5), number <= fruit
                y = rng.uniform(130, 215) if is_bunch else rng.uniform(0, 235) * rng.uniform(0.6, 1)
                size = parallax * rng.uniform(0.75, 1.25) * np.array((22, 34) if is_bunch else (24, 18))
                colour = np.array((190, 120, 100) if is_bunch else (70, 125, 105)) * rng.uniform(0.3, 1.3)
                if not is_behind and gap[0] < place < gap[1]:
                    continue
                centre = (self.WIDTH / 2 + (length - place) * px_per_view, y)
                paint = (*(colour * (0.45 if is_behind else 1)).tolist(), 255)
                cv2.ellipse(layer, (centre, size.tolist(), 0 if is_bunch else rng.uniform(0, 180)), paint, -1)
                if is_bunch:
                    self.bunches.append((place, y, *size, parallax))
            self._layers.append((layer[..., :3].copy(), layer[..., 3].copy()))
        self.length = length
        y, x = np.mgrid[: self.HEIGHT, : self.WIDTH]
        self._lamp = (1.2 * np.exp(-(((x - 130) / 130) ** 2) - ((y - 140) / 190) ** 2))[..., None]

    def near_bunches(self, start: float, end: float) -> int:
        """Those that a drive between these places should count."""
        return sum(
            start - 0.36 < place < end + 0.36 for place, *_, parallax in self.bunches if parallax > 0.6
        )

    def picture(self, place: float) -> Picture:
        rng = np.random.default_rng([self._seed, round(place * 1e4)])
        image, drop = np.zeros((self.HEIGHT, self.WIDTH, 3), np.uint8), round(rng.normal(0, 1.5))
        for parallax, (colours, cover) in zip(self._PARALLAXES, self._layers, strict=True):
            left = round((self.length - place) * self.WIDTH * parallax)
            cv2.copyTo(colours[:, left : left + self.WIDTH], cover[:, left : left + self.WIDTH], image)
        lit = np.roll(image, drop, axis=0) * self._lamp + rng.normal(6, 2.5, (self.HEIGHT, self.WIDTH, 1))
        image = lit.clip(0, 255).astype(np.uint8)
        places, ys, widths, heights, parallaxes = np.array(self.bunches).T
        xs = self.WIDTH * (0.5 + (place - places) * parallaxes)
        shown = (abs(xs - self.WIDTH / 2) < self.WIDTH / 2) & (rng.random(len(xs)) < 0.88 * parallaxes**0.5)
        shapes = np.column_stack([xs, ys + drop, widths, heights])[shown]
        false = rng.uniform((0, 60, 10, 10), (self.WIDTH, 230, 22, 22), (rng.poisson(0.7), 4))
        scores = np.append(rng.uniform(0.55, 0.9, len(shapes)), rng.uniform(0.35, 0.55, len(false)))
        shapes = np.vstack([shapes, false])
        centres = shapes[:, :2] + rng.normal(0, 0.07, (len(shapes), 2)) * shapes[:, 2:]
        halves = shapes[:, 2:] * rng.lognormal(0, 0.15, (len(shapes), 2)) / 2
        boxes = np.hstack([centres - halves, centres + halves]).clip(0, (self.WIDTH, self.HEIGHT) * 2)
        return image, detections_of(image, boxes, scores)

    def drive(self, places: object) -> list[Picture]:
        return [self.picture(place) for place in np.asarray(places).tolist()]
