"""Changing a CSV file of labels, and keeping the rows and columns that others put in it."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

from ground_station.labelling.store.folder import DataFolder
from ground_station.labels import read_rows

Record = dict[str, str]
Columns = dict[str, tuple[str, ...]]


class Table:
    """Read anew for each change, so that an edit in a spreadsheet or by another server is not undone."""

    def __init__(self, path: Path, required: Columns) -> None:
        self.path = path
        rows = list(read_rows(path, required)) if path.exists() else []
        self.headings = [heading for heading, _ in rows[0].headed] if rows else []
        self._rows = [[cell for _, cell in row.headed] for row in rows]
        self._as_read = self._text()

    def records(self, columns: Columns) -> list[Record]:
        places = self._places(columns)
        return [{name: row[place] for name, place in places.items()} for row in self._rows]

    def clear(self, columns: Columns, column: str, chosen: Callable[[Record], bool]) -> None:
        """Drop the chosen rows. One that has cells of other columns loses only its cell in `column`."""
        places = self._places(columns)
        for row, record in zip(self._rows, self.records(columns), strict=True):
            if chosen(record):
                row[places[column]] = ""
                if not any(cell for place, cell in enumerate(row) if place not in places.values()):
                    row.clear()
        self._rows = [row for row in self._rows if row]

    def drop(self, columns: Columns, chosen: Callable[[Record], bool]) -> None:
        pairs = zip(self._rows, self.records(columns), strict=True)
        self._rows = [row for row, record in pairs if not chosen(record)]

    def add(self, columns: Columns, record: Record) -> None:
        cells = {place: record.get(name, "") for name, place in self._places(columns).items()}
        self._rows.append([cells.get(place, "") for place in range(len(self.headings))])

    def save(self, folder: DataFolder) -> None:
        if self._as_read.count("\n") > 1 and self.path.read_bytes() != self._as_read.encode():
            folder.keep_original(self.path)
        folder.write(self.path, self._text())

    def _places(self, columns: Columns) -> dict[str, int]:
        """Columns that the file lacks are added."""
        places = {}
        for name, others in columns.items():
            heading = next((each for each in (name, *others) if each in self.headings), name)
            if heading not in self.headings:
                self.headings.append(heading)
                for row in self._rows:
                    row.append("")
            places[name] = self.headings.index(heading)
        return places

    def _text(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([self.headings, *self._rows])
        return text.getvalue()


def name_cell(name: str) -> str:
    """A name that a spreadsheet would take for a formula gets a folder, which readers ignore."""
    return f"./{name}" if name.startswith(("=", "+", "-", "@", " ")) else name
