"""Counts, lists and dates in messages. It lives in the lowest layer so that every layer can use it."""

from collections.abc import Iterable
from datetime import date


def counted(count: float, one: str, several: str = "") -> str:
    """Such as "1 photo", or "1,200 photos"."""
    return f"{count:,.0f} {one if round(count) == 1 else several or one + 's'}"


def some_are(count: int, total: int, one: str, several: str = "") -> str:
    """Such as "1 of 5 photos is", or "2 of 5 photos are"."""
    return f"{count:,} of {counted(total, one, several)} {'is' if count == 1 else 'are'}"


def some_of(names: Iterable[str], most: int = 3, separator: str = ", ") -> str:
    """The first few different names, and how many more there are."""
    listed = list(dict.fromkeys(names))
    return separator.join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def day(time: date) -> str:
    return f"{time.day} {time:%b %Y}"
