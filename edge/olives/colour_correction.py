"""From a camera's colours to sRGB: a 3-D thin-plate spline through the chart's patches."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.images import Image

SMOOTHING = 0.01  # keeps two patches of nearly one colour from tearing the spline
MIDDLE_GREY = 0.5
GAMMAS = np.geomspace(0.4, 1.8, 25)  # from a raw sensor to a harsh tone curve
TOE = 0.02  # keeps the root from magnifying the noise in the darkest colours
BATCH = 8192


@dataclass(frozen=True)
class ToneCurve:
    """A gain for each channel, a gamma and a black level. With these taken out, the spline bends little."""

    gains: np.ndarray
    gamma: float
    lift: float  # where the camera crushes its shadows

    def __call__(self, colours: np.ndarray) -> np.ndarray:
        """From 0–255 to 0–1."""
        return np.maximum(self.gains * (colours / np.float32(255)) ** self.gamma + self.lift, 0)

    def balance(self, image: Image) -> Image:
        """White-balance the image, and keep the camera's contrast, which shows shapes better."""
        grey_seen = ((MIDDLE_GREY - min(self.lift, 0.4)) / self.gains) ** (1 / self.gamma)
        curves = np.arange(256)[:, None] * MIDDLE_GREY / grey_seen
        return np.asarray(cv2.LUT(image, curves.round().clip(0, 255).astype(np.uint8)[None]))


def fit_tone(measured: np.ndarray, reference: np.ndarray) -> ToneCurve:
    """Least squares for each gamma, weighted to the paler patches: a camera's saturation moves vivid ones."""
    weights = ((reference.min(axis=1) / reference.max(axis=1)) ** 2)[:, None]
    true = (reference / 255 * weights).ravel()
    seen = (measured / 255) ** GAMMAS[:, None, None]
    columns = np.concatenate([seen[..., None] * np.eye(3), np.ones_like(seen[..., None])], axis=3)
    designs = (columns * weights[..., None]).reshape(len(GAMMAS), -1, 4)
    fits = np.linalg.pinv(designs) @ true
    # Other black levels would take the colour out of fruit in shade, or turn a sheen on the chart into it.
    plain = (fits[:, 3] < 0) | (GAMMAS > 1)
    fits[plain] = np.linalg.pinv(designs[plain] * (1, 1, 1, 0)) @ true
    best = (((designs @ fits[..., None])[..., 0] - true) ** 2).sum(axis=1).argmin()
    return ToneCurve(
        np.maximum(fits[best, :3], 0.01).astype(np.float32), float(GAMMAS[best]), float(fits[best, 3])
    )


@dataclass(frozen=True)
class ColourCorrection:
    """A tone curve, a 3×3 matrix and a thin-plate spline, applied in that order."""

    tone: ToneCurve
    mixing: np.ndarray  # undoes the sensor's crosstalk, in linear light
    knots: np.ndarray
    weights: np.ndarray

    def __call__(self, colours: np.ndarray) -> np.ndarray:
        """From bytes with BGR last, to the same in sRGB."""
        points = _encoded(self.tone(colours.reshape(-1, 3)) ** 2 @ self.mixing)
        for start in range(0, len(points), BATCH):
            batch = points[start : start + BATCH]
            bend = _distances(batch, self.knots) @ self.weights[:-4]
            batch[:] = batch @ self.weights[-4:-1] + self.weights[-1] - bend
        return (
            (255 * np.sqrt(np.maximum(points**2 - TOE, 0)))
            .round()
            .clip(0, 255)
            .astype(np.uint8)
            .reshape(colours.shape)
        )


def fit_colour_correction(measured: np.ndarray, reference: np.ndarray) -> ColourCorrection:
    """The correction that takes the `measured` patch colours to their `reference`."""
    tone = fit_tone(measured, reference)
    seen, true, emphasis = _linear_light(tone, measured, reference)
    mixing = np.linalg.lstsq(seen * emphasis, true * emphasis, rcond=None)[0]
    # Black olives are darker than any patch. A knot at no light at all keeps them from being extrapolated.
    knots = _encoded(np.vstack([seen @ mixing, np.zeros(3)]))
    count = len(knots)
    system = np.zeros((count + 4, count + 4))
    system[:count] = np.column_stack([-_distances(knots, knots), knots, np.ones(count)])
    system[count:, :count] = system[:count, count:].T
    system[:count, :count] += SMOOTHING * np.eye(count)
    weights = np.linalg.lstsq(system, np.vstack([_encoded(true), knots[-1:], np.zeros((4, 3))]), rcond=None)[
        0
    ]
    return ColourCorrection(tone, *(each.astype(np.float32) for each in (mixing, knots, weights)))


def misfits(measured: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each patch's leave-one-out error under a linear colour model, as a share of full scale."""
    seen, true, emphasis = _linear_light(fit_tone(measured, reference), measured, reference)
    design = np.column_stack([seen, np.ones(len(seen))]) * emphasis
    hat = design @ np.linalg.pinv(design)
    errors = (np.eye(len(hat)) - hat) @ (true * emphasis) / emphasis
    predicted = true - errors / np.maximum(1 - hat.diagonal(), 1e-3)[:, None]
    return np.sqrt(((_encoded(predicted.clip(0)) - _encoded(true)) ** 2).mean(axis=1))


def _linear_light(tone: ToneCurve, measured: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, ...]:
    """Both sets of colours, and weights that let dark patches count as the eye counts them."""
    true = (reference / 255) ** 2
    return tone(measured) ** 2, true, (true.mean(axis=1, keepdims=True) + TOE) ** -0.5


def _encoded(linear: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(linear + TOE, 0))


def _distances(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """From each point to each knot. In three dimensions, the thin-plate kernel is the distance itself."""
    left = np.column_stack([points, np.einsum("ij,ij->i", points, points), np.ones_like(points[:, 0])])
    right = np.vstack([-2 * knots.T, np.ones_like(knots[:, 0]), (knots**2).sum(axis=1)])
    squared = left @ right
    return np.sqrt(np.abs(squared, out=squared), out=squared)  # rounding may leave a zero just negative
