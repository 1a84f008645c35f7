"""A change to one picture's labels. Making it twice is harmless, and swapping its lists undoes it."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from firmware_bridge.errors import RowscoutError
from ground_station.labelling.store.boxes import MAX_BOXES

Pixel = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Edge = Annotated[int, Field(ge=0)]
Boxes = Annotated[list[tuple[Edge, Edge, Edge, Edge]], Field(max_length=MAX_BOXES)]
Rating = tuple[Annotated[int, Field(ge=0, lt=10**12)], Annotated[float, Field(ge=1, le=9)]]


class PointChange(BaseModel):
    kind: Literal["grapes", "canopy", "olives"]
    photo: str
    add: list[tuple[Pixel, Pixel, str]] = []
    remove: list[tuple[Pixel, Pixel, str]] = []

    def check(self, size: tuple[int, int], classes: list[str]) -> None:
        for x, y, label in self.add:
            if x >= size[0] or y >= size[1]:
                raise RowscoutError(f"The point {x:g}, {y:g} is off the photo.")
            if label not in classes:
                raise RowscoutError(f"There is no class {label[:40]!r}. Use one of: {', '.join(classes)}.")


class BoxChange(BaseModel):
    kind: Literal["boxes"]
    photo: str
    add: Boxes = []
    remove: Boxes = []
    beside: Boxes = []  # those that the page showed near the change: any other there is another page's
    settle: Boxes = []  # guesses that the grower has dealt with, which are not offered again
    unsettle: Boxes = []
    done: bool | None = None

    def check(self, size: tuple[int, int]) -> None:
        if not all(x0 < x1 <= size[0] and y0 < y1 <= size[1] for x0, y0, x1, y1 in self.add):
            raise RowscoutError("A box is empty or runs off the photo.")


class RatingChange(BaseModel):
    kind: Literal["compactness"]
    photo: str
    add: list[Rating] = []
    remove: list[Rating] = []


Change = PointChange | BoxChange | RatingChange
