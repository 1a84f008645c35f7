"""The state network: whether a view shows one whole bunch, judged from all of it at a glance."""

from typing import Literal, get_args

import cv2
import numpy as np

from edge.images import shrink
from edge.vision import BunchView, OnnxModel, log_pixels

STATE_NET_FILE = "state.onnx"
State = Literal["whole", "hidden", "merged", "blurred", "no_bunch"]
STATES: tuple[State, ...] = get_args(State)
GLANCE_SIZE = 64, 96  # width and height, whatever the view's shape
Chances = dict[State, float]


class StateReader:
    def __init__(self, graph: bytes) -> None:
        self._net = OnnxModel(graph)

    def read(self, view: BunchView) -> Chances:
        ((chances,),) = self._net(state_input(*glance(view))[None])
        return dict(zip(STATES, chances.tolist(), strict=True))


def glance(view: BunchView) -> tuple[np.ndarray, np.ndarray]:
    """The pixels at the network's size, and a map that is 1 on the bunch and -1 on its neighbours."""
    owner = view.coarse_mask.astype(np.float32)
    if view.neighbours is not None:
        owner -= view.neighbours
    return shrink(view.pixels, GLANCE_SIZE), cv2.resize(owner, GLANCE_SIZE)


def state_input(pixels: np.ndarray, owner: np.ndarray) -> np.ndarray:
    return cv2.merge([log_pixels(pixels), owner])
