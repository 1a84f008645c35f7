"""The table of training methods, and the options that they share. It imports no training library."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from edge.bundles import Bundle

Grapes = Literal["blue", "yellow"]
# Called with the share of the network's steps that are done. An exception raised in it stops the training.
OnProgress = Callable[[float], None]


@dataclass(frozen=True)
class TrainingOptions:
    """How to train. Each method reads the options that apply to it."""

    method: str | None = None  # None: the best detector for the labels
    start_from: "Bundle | None" = None
    check: Path | None = None  # a DATA folder to score on, in place of held-out photos
    grapes: Grapes | None = None  # which features the cascade takes
    steps: int | None = None  # of the network's optimiser
    seed: int = 0
    progress: OnProgress | None = None
    teacher: str | Path | None = None  # the bundle that labels unlabelled frames
    backbone: str | Path | None = None  # a folder with its backbone's weights; None: download them
    commercial: bool = False  # use nothing that is not cleared for commercial use
    labelled_only: bool = False  # leave unlabelled photos out
    rotations_deg: dict[Path, int] = field(default_factory=dict)  # turn recordings upright
    rate: float | None = None  # the network's learning rate
    checkpoint: Path | None = None  # a file from which a long run can be resumed


@dataclass(frozen=True)
class Method:
    """One way to train a bundle.

    A detector's function takes `TrainingData` and `TrainingOptions`, and returns a bundle. Any other takes
    the DATA folders and the options, and returns a bundle and a report.
    """

    function: str  # as module:name within this package
    summary: str  # for the model card
    detector: bool = True
    fine_tunes: bool = False  # it goes on from the weights of `start_from`
    needs_regions: bool = False  # it cannot learn from clicks

    def load(self) -> Callable[..., Any]:
        return pkgutil.resolve_name(f"{__package__}.{self.function}")


METHODS = {
    "cascade": Method(
        "cascade:train_cascade", "Two SVMs on box-filtered opponent colours and on hue, saturation and value."
    ),
    "texture": Method(
        "texture:train_texture", "A logistic model on box-filter colour, texture and context features."
    ),
    "canopy": Method(
        "canopy:train_canopy",
        "A logistic model that sorts pixels into the canopy's classes by RGB and CIELAB.",
    ),
    "net": Method(
        "net.fitting:train_net",
        "A small convolutional network that gives boxes, scores and masks.",
        fine_tunes=True,
        needs_regions=True,
    ),
    "compactness": Method(
        "calibration:train_calibration",
        "Rates the compactness of the bunches that any detector has found.",
        detector=False,
    ),
    "olives": Method("olives:train_olives", "Counts olives and classes their skin colour.", detector=False),
}
