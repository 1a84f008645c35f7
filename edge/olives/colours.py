"""The paper's pixel classifier: five nearest neighbours in R, G, B, hue and saturation."""

import cv2
import numpy as np

CLASSES = ("green", "purple", "black", "leaf", "yellow tray", "red tray", "background")
GREEN, PURPLE, BLACK, LEAF, YELLOW_TRAY, RED_TRAY, BACKGROUND = range(len(CLASSES))
NEIGHBOURS = 5
VEIL = 64  # added before saturation is taken: near black, one level of noise would pass for a vivid colour
ALL_CLASSES_FILE = "colours.onnx"
SKIN_FILE = "skin.onnx"  # the olives' patches alone, for pixels that are known to be fruit
# All five features follow from a pixel's three bytes, so training tabulates both classifiers, four bits each.
# Filling the table as colours turn up would cost the first photo more than all the rest of its grading.
TABLE_FILE = "table.npy"
LEVELS = 64
# The cells are finest among dark colours, where black and purple part.
_LEVEL_OF = (LEVELS * np.sqrt((np.arange(256) + 0.25) / 255.5)).astype(np.int32)


def hues_and_saturations(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In degrees, and from 0 to 1, for n × BGR."""
    hue, saturation, _ = cv2.cvtColor(colours.astype(np.float32)[None], cv2.COLOR_BGR2HSV)[0].T
    return hue, saturation


def colour_features(colours: np.ndarray) -> np.ndarray:
    """R, G, B, hue and saturation, 0 to 255. Hue wraps at cyan, since red runs through purple fruit."""
    hue, saturation = hues_and_saturations(colours.astype(np.float32) + VEIL)
    return np.column_stack([colours[:, ::-1], (hue + 180) % 360 * (255 / 360), saturation * 255]).astype(
        np.float32
    )


def cell_colours() -> np.ndarray:
    """The BGR colour in the middle of each of the table's cells."""
    return 255 * ((np.indices((LEVELS,) * 3).reshape(3, -1).T + 0.5) / LEVELS) ** 2


def classify(table: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each colour's class among all classes, and among those of skin."""
    blue, green, red = np.moveaxis(colours, -1, 0)
    classes = table.take(
        (_LEVEL_OF * LEVELS**2).take(blue) + (_LEVEL_OF * LEVELS).take(green) + _LEVEL_OF.take(red)
    )
    return classes >> 4, classes & 15


def black_share(classes: np.ndarray) -> float | None:
    """The share of black among the pixels that are any kind of olive."""
    olive = np.count_nonzero(classes <= BLACK)
    return float(np.count_nonzero(classes == BLACK) / olive) if olive else None
