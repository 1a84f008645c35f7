"""Drawn trays of olives and leaves, with the truth about every fruit. Colours are sRGB, in BGR order."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from edge.images import Image

NOTHING, LEAF = 0, -1  # in the map of owners, where fruit count from 1
GRAIN_PX = 256

DEEP_GREEN, YELLOW_GREEN, WINE, BLACK = (40, 160, 125), (60, 180, 182), (52, 40, 108), (30, 24, 27)
# By Jaén class: the ground colour, and the range of the share of the skin that has turned to wine.
SKINS = [
    (DEEP_GREEN, (0, 0)),
    (YELLOW_GREEN, (0, 0)),
    (YELLOW_GREEN, (0.3, 0.45)),
    (YELLOW_GREEN, (0.75, 1.3)),
    (BLACK, (0, 0)),
]
# Upper sides, silver undersides, and young leaves as green as the fruit.
LEAF_COLOURS = [(45, 80, 62), (60, 105, 88), (30, 52, 42), (135, 175, 170), (110, 150, 140), (55, 150, 130)]
TWIG = (95, 140, 160)

CRATES = {"yellow": (30, 195, 232), "red": (42, 40, 198)}
FLOOR = (135, 140, 142)
RIM = 0.06  # of the short side: the floor round the crate, and again the crate's wall
MIN_VISIBLE = 0.35  # a fruit that shows less of itself is not counted


@dataclass(frozen=True)
class Spot:
    """The pixels round a thing, and their places along and across it, where its ends and sides are at ±1."""

    window: tuple[slice, slice]
    along: np.ndarray
    across: np.ndarray


class TrayCanvas:
    """A picture on which things are piled up, each shading what lies under it."""

    def __init__(self, backdrop: np.ndarray, shadow: float) -> None:
        self.image = backdrop.astype(np.float32)
        self.owners = np.zeros(backdrop.shape[:2], np.int32)
        self._shadow = shadow

    def spot(self, centre: np.ndarray, half_length: float, half_width: float, angle: float) -> Spot | None:
        """None off the canvas."""
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        reach = np.hypot(half_length * np.array([cos, sin]), half_width * np.array([sin, cos]))
        reach += 0.6 * half_width + 1
        left, top = np.maximum(centre - reach, 0).astype(int)
        right, bottom = np.minimum(centre + reach + 1, self.owners.shape[::-1]).astype(int)
        if right <= left or bottom <= top:
            return None
        x = np.arange(left, right, dtype=np.float32) - float(centre[0])
        y = np.arange(top, bottom, dtype=np.float32)[:, None] - float(centre[1])
        along, across = (x * cos + y * sin) / float(half_length), (y * cos - x * sin) / float(half_width)
        return Spot((slice(top, bottom), slice(left, right)), along, across)

    def lay(self, spot: Spot, colours: np.ndarray, depth_px: np.ndarray, shade_px: float, owner: int) -> None:
        """`depth_px` is each pixel's distance inside the thing's outline, and negative outside."""
        cover = np.clip(depth_px + 0.5, 0, 1)
        light = 1 - self._shadow * np.clip(1 + depth_px / shade_px, 0, 1) ** 2
        under = self.image[spot.window]
        under *= (light * (1 - cover))[..., None]
        under += colours * cover[..., None]
        self.owners[spot.window][depth_px > 0] = owner


@functools.cache
def _grain() -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal((GRAIN_PX, GRAIN_PX), np.float32)
    noise = cv2.GaussianBlur(noise, (0, 0), 0.8) + 4 * cv2.GaussianBlur(noise, (0, 0), 3)
    return noise / noise.std()


def grain(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of unit spread, with blotches some six units wide."""
    left, top = rng.uniform(0, GRAIN_PX, 2).tolist()
    return cv2.remap(_grain(), x + left, y + top, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


@dataclass(frozen=True)
class TrayLook:
    """The light, and how the fruit takes it."""

    light: tuple[float, float] = (-0.25, -0.3)  # where on a fruit the highlight lies, in radii
    relief: float = 0.55  # 0 leaves a fruit flat
    gloss: float = 130  # the highlight's brightness
    highlight: float = 0.16  # its size, in radii
    shadow: float = 0.55
    mottle: float = 0.05
    bloom: float = 5
    variety: float = 0.06  # of colour, from fruit to fruit
    elongation: float = 1.3


def lay_olive(
    canvas: TrayCanvas,
    centre: np.ndarray,
    size_px: float,
    jaen: int,
    number: int,
    look: TrayLook,
    rng: np.random.Generator,
) -> float:
    """Returns the area that the fruit would show if nothing hid it."""
    stretch = float(np.sqrt(1 + (look.elongation - 1) * rng.uniform(0.3, 1.5)))
    radius, angle = float(size_px) / 2, rng.uniform(0, 2 * np.pi)
    spot = canvas.spot(centre, radius * stretch, radius / stretch, angle)
    if spot is not None:
        along, across = spot.along, spot.across * (1 + rng.uniform(0, 0.1) * spot.along)
        squared = along**2 + across**2
        blotches = grain(along * 9, across * 9, rng)
        ground, turned = SKINS[jaen]
        skin = _varied(ground, look.variety, rng)
        if turned[1]:
            front = 1.7 * (rng.uniform(*turned) - 0.5)
            wine = np.clip((front - along + 0.1 * blotches) * 2.5 + 0.5, 0, 1)[..., None]
            skin = skin + (_varied(WINE, 2 * look.variety, rng) - skin) * wine
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        x, y = np.add(look.light, rng.normal(0, 0.06, 2)).tolist()
        lit_along, lit_across = x * cos + y * sin, y * cos - x * sin
        facing = np.sqrt(np.maximum(1 - squared, 0)) + along * lit_along + across * lit_across
        shade = 1 + look.relief * (np.maximum(facing, 0) - 0.9) + look.mottle * blotches
        shine = np.exp(-((along - lit_along) ** 2 + (across - lit_across) ** 2) / look.highlight**2)
        white = look.gloss * rng.uniform(0.3, 1.3) * shine + look.bloom * rng.random() * (1 + blotches / 2)
        colours = skin * shade[..., None] + white[..., None]
        canvas.lay(spot, colours, (1 - np.sqrt(squared)) * radius, 0.45 * radius, number)
    return np.pi * radius**2


def lay_leaf(
    canvas: TrayCanvas, centre: np.ndarray, fruit_px: float, look: TrayLook, rng: np.random.Generator
) -> int:
    """Returns the pixels that were not leaf before. One in eight is a twig."""
    twig = rng.random() < 1 / 8
    half_length = fruit_px * rng.uniform(0.9, 2.2)
    half_width = fruit_px * (rng.uniform(0.04, 0.1) if twig else rng.uniform(0.18, 0.48))
    spot = canvas.spot(centre, half_length, half_width, rng.uniform(0, np.pi))
    if spot is None:
        return 0
    along = spot.along
    across = spot.across - rng.uniform(-0.6, 0.6) * (along**2 - 0.4)
    width = 1 - np.abs(along) ** (8 if twig else rng.uniform(1.8, 3))
    rib = np.exp(-((across * 6) ** 2)) * rng.uniform(-0.15, 0.35)
    fold = np.tanh(across * 3) * rng.uniform(-0.35, 0.35) + along * rng.uniform(-0.3, 0.3)
    shade = 1 + look.relief * 1.5 * (rib + fold) + look.mottle * grain(along * 9, across * 4, rng)
    colour = _varied(TWIG if twig else LEAF_COLOURS[rng.integers(len(LEAF_COLOURS))], 0.1, rng)
    before = np.count_nonzero(canvas.owners[spot.window] == LEAF)
    canvas.lay(spot, colour * shade[..., None], (width - np.abs(across)) * half_width, 0.5 * half_width, LEAF)
    return int(np.count_nonzero(canvas.owners[spot.window] == LEAF) - before)


def _varied(colour: tuple[int, int, int], spread: float, rng: np.random.Generator) -> np.ndarray:
    return (np.array(colour) * np.exp(rng.normal(0, 1.5 * spread) + rng.normal(0, spread / 2, 3))).astype(
        np.float32
    )


@dataclass(frozen=True)
class Tray:
    """What to draw: a crate of olives seen from above."""

    size: tuple[int, int] = (1296, 972)
    fruit_px: float = 24
    mix: tuple[float, ...] = (0.15, 0.2, 0.1, 0.2, 0.35)  # of Jaén classes 0 to 4
    leaves: float = 0.0  # the share of the crate that they cover
    crate: tuple[int, ...] = CRATES["yellow"]
    layers: int = 2
    fill: float = 1.0  # of the top layer
    size_spread: float = 0.1
    look: TrayLook = TrayLook()
    seed: int = 0


@dataclass(frozen=True)
class DrawnTray:
    """The picture, and the truth about it."""

    image: Image
    owners: np.ndarray  # each pixel's fruit, from 1
    jaen: np.ndarray  # by fruit, as is the next
    whole_px: np.ndarray

    @property
    def visible_px(self) -> np.ndarray:
        return np.bincount(self.owners[self.owners > 0] - 1, minlength=len(self.jaen))

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.jaen[self.visible_px >= MIN_VISIBLE * self.whole_px], minlength=5)

    @property
    def black_share(self) -> float:
        return float(np.average(self.jaen == 4, weights=self.visible_px))


def draw_tray(tray: Tray, backdrop: Image | None = None) -> DrawnTray:
    """A seed gives the same fruit under any share of leaves. `backdrop` takes the crate's place."""
    rng = np.random.default_rng(tray.seed)
    rim = round(RIM * min(tray.size))
    canvas = TrayCanvas(_crate(tray, rim, rng) if backdrop is None else backdrop, tray.look.shadow)
    low, high = np.full(2, 2 * rim), np.subtract(tray.size, 2 * rim)
    jaen, whole_px = [], []
    for layer in range(tray.layers):
        if layer:
            canvas.image[low[1] : high[1], low[0] : high[0]] *= 1 - 0.6 * tray.look.shadow
        centres = _packed(low, high, tray.fruit_px, rng)
        for centre in centres[: round(len(centres) * (tray.fill if layer == tray.layers - 1 else 1))]:
            jaen.append(int(rng.choice(5, p=tray.mix)))
            size_px = tray.fruit_px * np.exp(np.clip(rng.normal(), -2, 2) * tray.size_spread)
            whole_px.append(lay_olive(canvas, centre, size_px, jaen[-1], len(jaen), tray.look, rng))
    to_cover = tray.leaves * np.prod(high - low)
    while to_cover > 0:
        to_cover -= lay_leaf(canvas, rng.uniform(low, high), tray.fruit_px, tray.look, rng)
    image = np.clip(canvas.image, 0, 255, out=canvas.image).astype(np.uint8)
    return DrawnTray(image, canvas.owners, np.array(jaen, int), np.array(whole_px))


def _packed(low: np.ndarray, high: np.ndarray, fruit_px: float, rng: np.random.Generator) -> np.ndarray:
    """Shaken rows of a honeycomb, in random order."""
    step = fruit_px * 1.04
    x, y = np.meshgrid(np.arange(low[0], high[0], step), np.arange(low[1], high[1], 0.87 * step))
    x[1::2] += step / 2
    centres = np.stack([x, y], axis=-1).reshape(-1, 2) + rng.uniform(0, step / 2, 2)
    centres += rng.normal(0, 0.13 * step, centres.shape)
    return rng.permutation(centres[(centres < high).all(axis=1)])


def _crate(tray: Tray, rim: int, rng: np.random.Generator) -> np.ndarray:
    width, height = tray.size
    image = np.full((height, width, 3), FLOOR, np.uint8)
    for inset, light in (rim, 1.0), (1.3 * rim, 0.8), (2 * rim, 0.9):
        corner = round(inset)
        image[corner:-corner, corner:-corner] = np.multiply(tray.crate, light)
    pitch = round(tray.fruit_px * rng.uniform(0.7, 1.4))
    slot = np.multiply(FLOOR, rng.uniform(0.1, 1.2)).tolist()
    for y in range(round(1.45 * rim), height - 2 * rim, 3 * pitch):
        for x in range(2 * rim, width - 2 * rim, pitch):
            cv2.line(image, (x, y), (x, y + 2 * pitch), slot, max(1, pitch // 3), cv2.LINE_AA)
    x, y = np.meshgrid(*(np.arange(each, dtype=np.float32) * (6 / tray.fruit_px) for each in tray.size))
    return image * (1 + 0.025 * grain(x, y, rng))[..., None]
