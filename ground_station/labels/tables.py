"""CSV files as spreadsheets save and open them."""

import codecs
import csv
import io
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import TextIO

from edge.files import replacing
from edge.numerals import decimal_marks, parse_number
from firmware_bridge.errors import RowscoutError

MAX_FILE_MB = 200
MAX_TITLE_ROWS = 20
# Where cells are parted at semicolons or tabs, quotes do not hold, and a cell may begin inside our text.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@])')


def as_text(cell: str) -> str:
    """With an apostrophe wherever a spreadsheet could begin a formula."""
    return _FORMULA.sub("'", cell)


@contextmanager
def writing_csv(path: Path) -> Iterator[TextIO]:
    """UTF-8. Excel needs a byte order mark to see that, but it trips scripts, so plain ASCII gets none."""
    with replacing(path) as draft:
        with draft.open("w", encoding="utf-8", newline="") as text:
            yield text
        if not draft.is_file():
            return
        with draft.open("r+b") as file:
            if not all(map(bytes.isascii, iter(partial(file.read, 1 << 20), b""))):
                mark = codecs.BOM_UTF8
                file.write(mark)
                file.flush()
                with mmap.mmap(file.fileno(), 0) as content:
                    content.move(len(mark), 0, len(content) - len(mark))
                    content[: len(mark)] = mark


def read_text(path: Path, errors: str = "strict") -> str:
    if path.stat().st_size > MAX_FILE_MB * 1e6:
        raise RowscoutError(
            f"{path} is larger than the limit of {MAX_FILE_MB} MB. Split the photos over folders."
        )
    try:
        return path.read_text(encoding="utf-8-sig", errors=errors)
    except UnicodeDecodeError as error:
        raise RowscoutError(
            f'{path} is not UTF-8 text. Save it again as UTF-8 ("CSV UTF-8" in Excel).'
        ) from error


@dataclass(frozen=True)
class Row:
    where: str
    cells: dict[str, str]
    headed: list[tuple[str, str]]  # every (lower-case heading, cell), for optional and repeated columns
    marks: str = "."  # the decimal mark of the file, if its numbers agree on one

    def number(self, column: str, cell: str | None = None) -> float:
        """`cell` is given for a column that was not asked for."""
        text = self.cells[column] if cell is None else cell
        return parse_number(text, f"{self.where}, column {column}", self.marks)


def read_rows(path: Path, columns: dict[str, tuple[str, ...]]) -> Iterator[Row]:
    """The rows under the header. `columns` gives each wanted column's accepted headings."""
    text = read_text(path)
    try:
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for _, header in zip(range(MAX_TITLE_ROWS), reader, strict=False):
                places = _find_columns(header, columns)
                if places is None:
                    continue
                # Spreadsheets part cells with semicolons where a point may mark thousands.
                every_cell = chain.from_iterable(csv.reader(io.StringIO(text), reader.dialect))
                marks = decimal_marks(every_cell, "" if delimiter == ";" else ".")
                for cells in reader:
                    where = f"{path}, line {reader.line_num}"
                    if any(cell.strip() for cell in cells[len(header) :]):
                        raise RowscoutError(
                            f"{where} has more cells than the header. Quote cells that hold {delimiter!r}."
                        )
                    if any(cell.strip() for cell in cells) and cells != header:
                        padded = zip(header, chain(cells, repeat("")), strict=False)
                        headed = [(heading.strip().lower(), cell.strip()) for heading, cell in padded]
                        wanted = {name: headed[place][1] for name, place in places.items()}
                        yield Row(where, wanted, headed, marks)
                return
    except csv.Error as error:
        raise RowscoutError(f"{path} is not a CSV file: {error}. Save it again as CSV.") from error
    raise RowscoutError(f"{path} needs a header row with the columns {', '.join(columns)}.")


def _find_columns(header: list[str], columns: dict[str, tuple[str, ...]]) -> dict[str, int] | None:
    headings = [cell.strip().lower() for cell in header]
    places = {
        name: next((headings.index(each) for each in (name, *others) if each in headings), -1)
        for name, others in columns.items()
    }
    return None if -1 in places.values() else places
