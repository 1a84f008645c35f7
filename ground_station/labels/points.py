"""points.csv: the pixels that someone clicked."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from firmware_bridge.errors import RowscoutError
from ground_station.labels.tables import read_rows

# Each class with its other spellings. The list is closed, so that a misspelt "grape" is an error, and does
# not train grapes as background.
Vocabulary = dict[str, tuple[str, ...]]

COLUMNS = {"image": ("photo", "file", "filename"), "x": (), "y": (), "class": ("label",)}
GRAPE_CLASSES: Vocabulary = {
    "grape": ("grapes", "bunch", "berry", "fruit", "1"),
    "other": ("background", "non-grape", "sky", "soil", "ground", "0"),
    "rachis": (),
    "trunk": ("wood",),
    "shoot": (),
    "leaf": ("leaves",),
    "gap": (),
    "trellis": (),
}


OLIVE_CLASSES: Vocabulary = {
    "green": ("green olive", "green olives"),
    "purple": ("purple olive", "purple olives", "turning"),
    "black": ("black olive", "black olives"),
    "leaf": ("leaves",),
    "yellow tray": ("yellow_tray", "yellow-tray", "yellow crate"),
    "red tray": ("red_tray", "red-tray", "red crate"),
    "background": ("other", "tray", "crate", "ground", "glare"),
}


@dataclass(frozen=True)
class Click:
    """A labelled pixel."""

    x: float
    y: float
    label: str
    where: str = ""  # the file and line, for messages

    @property
    def on_fruit(self) -> bool:
        return self.label == "grape"


def read_points(path: Path, classes: Vocabulary = GRAPE_CLASSES) -> dict[str, list[Click]]:
    """The clicks of each photo, by the name that the file gives it."""
    meanings = {word: name for name, others in classes.items() for word in (name, *others)}
    clicks = defaultdict(list)
    for row in read_rows(path, COLUMNS):
        word = row.cells["class"].lower()
        if word not in meanings:
            raise RowscoutError(
                f"{row.where}: there is no class {word[:40]!r}. Use one of: {', '.join(classes)}."
            )
        clicks[row.cells["image"]].append(Click(row.number("x"), row.number("y"), meanings[word], row.where))
    return clicks
