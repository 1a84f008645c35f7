"""A survey's columns: the annotations that declare them in rows.py, and the SQL that follows from those."""

from dataclasses import dataclass
from typing import Annotated

_SQL_TYPES = {bool: "INTEGER", int: "INTEGER", float: "REAL", str: "TEXT", bytes: "BLOB"}


@dataclass(frozen=True)
class Stored:
    """What a field's type does not say about its column."""

    since: int = 1  # the format that added it
    key: bool = False  # a table with no key and no `id` gets an `id` that counts its rows
    references: str | None = None
    after: str | None = None  # the column that it follows in the table, if not the field before it
    digits: int | None = None  # exports round it to these
    word: bool = False  # its values are Rowscout's own terms, never a user's text


PrimaryKey = Annotated[int, Stored(key=True)]
CameraId = Annotated[int, Stored(references="cameras")]
FrameId = Annotated[int, Stored(references="frames")]
BunchKey = Annotated[int, Stored(key=True, references="bunches")]
Word = Annotated[str | None, Stored(word=True)]
Tenths = Annotated[float | None, Stored(digits=1)]
Hundredths = Annotated[float | None, Stored(digits=2)]
Thousandths = Annotated[float | None, Stored(digits=3)]
TenThousandths = Annotated[float | None, Stored(digits=4)]
AlongRow = Annotated[float | None, Stored(since=2, digits=2)]


@dataclass(frozen=True, kw_only=True)
class Column(Stored):
    name: str
    kind: type  # bool, int, float, str or bytes
    required: bool = True
    default: int | None = None

    @property
    def definition(self) -> str:
        return (
            f"{self.name} {_SQL_TYPES[self.kind]}"
            + (" PRIMARY KEY" if self.key else " NOT NULL" if self.required else "")
            + ("" if self.default is None else f" DEFAULT {self.default}")
            + (f" REFERENCES {self.references}" if self.references else "")
        )
