"""Small drawn trays for tests."""

import functools

import cv2
import numpy as np

from models.rebuild.olives.simulator import Tray, draw_tray
from testbed.charts import with_chart

CHART_AT = 420, 160


@functools.cache
def tray(**changes):
    return draw_tray(Tray(**{"size": (320, 320), "fruit_px": 22, "layers": 1, **changes}))


def with_room(image):
    return np.pad(image, ((0, 0), (0, 200), (0, 0)), constant_values=150)


def charted(image, turn_deg=0, **changes):
    return with_chart(with_room(image), CHART_AT, 22, turn_deg, **changes)


def saved(path, image):
    cv2.imwrite(str(path), image)
    return path
