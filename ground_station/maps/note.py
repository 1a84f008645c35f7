"""A note to the grower, and the part of the maps that it concerns."""

from collections.abc import Iterable, Iterator
from typing import Literal, get_args

# A note on rows says what was surveyed at all, and so concerns every result.
Topic = Literal["rows", "compactness", "comparison", "zones", "yield"]
TOPICS: tuple[Topic, ...] = get_args(Topic)


class Note(str):
    """Sentences for the grower. `plain` leaves out the advice that only serves at a terminal."""

    plain: str
    topic: Topic = "rows"

    def __new__(cls, text: str, at_terminal: str = "", on_page: str = "") -> "Note":
        note = super().__new__(cls, f"{text} {at_terminal}".strip())
        note.plain = f"{text} {on_page}".strip()
        return note


def about(topic: Topic, notes: Iterable[Note]) -> Iterator[Note]:
    for note in notes:
        note.topic = topic
        yield note
