"""The kinds of label, and the colours in which the page and the overlays show them."""

from dataclasses import dataclass
from typing import Literal, get_args

Kind = Literal["boxes", "grapes", "canopy", "olives", "compactness"]
Crop = Literal["vines", "olives"]
CROPS: dict[Kind, Crop] = {kind: "olives" if kind == "olives" else "vines" for kind in get_args(Kind)}


@dataclass(frozen=True)
class ClickClass:
    name: str  # as points.csv spells it
    title: str
    colour: str


_GRAPE = ClickClass("grape", "Grape", "#ff2fd0")
_LEAF = ClickClass("leaf", "Leaf", "#2ecc55")
CLICK_CLASSES: dict[Kind, tuple[ClickClass, ...]] = {
    "grapes": (_GRAPE, ClickClass("other", "Not grape", "#29c5f6")),
    "canopy": (
        _GRAPE,
        ClickClass("rachis", "Bunch stem", "#ffe119"),
        ClickClass("trunk", "Trunk", "#a9652d"),
        ClickClass("shoot", "Shoot", "#ff8c1a"),
        _LEAF,
        ClickClass("gap", "Gap", "#4363ff"),
        ClickClass("trellis", "Post or wire", "#e8e8e8"),
    ),
    "olives": (
        ClickClass("green", "Green olive", "#b6ff2e"),
        ClickClass("purple", "Purple olive", "#ff2fd0"),
        ClickClass("black", "Black olive", "#4363ff"),
        ClickClass("leaf", "Leaf", "#0b8f6a"),
        ClickClass("yellow tray", "Yellow tray", "#ffb81a"),
        ClickClass("red tray", "Red tray", "#ff3b30"),
        ClickClass("background", "Anything else", "#c8c8c8"),
    ),
}
