"""Numbers as people type them, with either decimal mark. What could mean two things is refused."""

import math
import re
import unicodedata
from collections.abc import Iterable

from firmware_bridge.errors import RowscoutError

_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([., '])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.ASCII)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)  # three decimals, or thousands
_MAX_LENGTH = 400


def parse_number(text: str, where: str, marks: str = ".") -> float:
    """A finite number. In 1,212 or 1.212 the mark is a decimal one only if it is among `marks`."""
    typed = _tidied(text)
    if (either := _EITHER.fullmatch(typed)) and either[1] not in marks:
        whole, rest = typed.split(either[1])
        raise RowscoutError(
            f"{where}: {typed!r} is ambiguous, as its {'comma' if either[1] == ',' else 'point'} may mark "
            f"thousands or decimals. Write {whole}{rest}, or {typed}0 for the decimal."
        )
    number = math.nan
    if _PLAIN.fullmatch(typed):
        number = float(typed.replace(",", "."))
    elif grouped := _GROUPED.fullmatch(typed):
        number = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    if not math.isfinite(number):
        raise RowscoutError(f"{where}: {text[:40]!r} is not a number. Write one such as 12 or 1.5.")
    return number


def decimal_marks(texts: Iterable[str], usual: str = "") -> str:
    """The decimal mark that the numbers among `texts` agree on, `usual` if they show none, or else none."""
    shown = {
        mark
        for text in set(texts)
        for mark in ".,"
        if mark in text and _PLAIN.fullmatch(typed := _tidied(text)) and not _EITHER.fullmatch(typed)
    }
    return "" if len(shown) > 1 else "".join(shown) or usual


def parse_numbers(text: str, where: str) -> list[float]:
    """A list, parted by semicolons or slashes, or else by commas or spaces."""
    text = _tidied(text)
    if re.search("[;/]", text):
        parts, clear = re.split("[;/]", text), True
    elif re.search(r"\d \d", text):
        parts = text.split(" ")
        clear = ", " not in text and not _may_be_one(parts)
    else:
        parts = [part.strip() for part in text.split(",")]
        clear = not (", " in text and re.search(r",\d", text)) and not _may_be_one(parts)
    if not clear:
        raise RowscoutError(
            f"{where}: {text[:80]!r} is ambiguous, as it is not clear where each number ends. "
            'Put semicolons between them, as in "1,5;2;2,5" or "1000;1500;2000".'
        )
    marks = decimal_marks(parts)
    return [parse_number(part, where, marks) for part in parts]


def _may_be_one(parts: list[str]) -> bool:
    """Whether some look like the pieces of a number: 1,000,1,500 or 1,5,2,2,5."""
    if any(re.fullmatch(r"0\d+", part) for part in parts):
        return True
    if not all(map(str.isdecimal, parts)):
        return False
    values = list(map(int, parts))
    in_order = values in (sorted(values), sorted(values, reverse=True))
    return not in_order and any(0 < value < 10 for value in values)


def _tidied(text: str) -> str:
    if len(text) > _MAX_LENGTH:
        return ""
    # Wide digits and narrow spaces become plain ones. A fraction or a power must not: 1½ is not 11/2.
    plain = (
        each if unicodedata.category(each) == "No" else unicodedata.normalize("NFKC", each) for each in text
    )
    return " ".join("".join(plain).replace("\N{MINUS SIGN}", "-").replace("\u2019", "'").split())
