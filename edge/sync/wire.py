"""What travels. A survey is cut into chunks of rows, each named by its checksum. A manifest lists the chunks
of one state of the survey, and the other side shows that state only once it holds them all.

A row leaves out the NULLs at its end that are in columns added since its table was. So a survey's chunks, and
their checksums, are the same in every format that can hold it, whichever release cuts them.
"""

import hashlib
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Annotated, Any

import msgspec

from edge.survey import TABLES, Table
from firmware_bridge.errors import RowscoutError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PROTOCOL_VERSION = 1
PROTOCOL_HEADER = "Rowscout-Protocol"
FORMAT_HEADER = "Rowscout-Survey-Format"

CHUNK_ROWS = 8192
CHUNK_BYTES = 2_000_000  # a chunk ends with the row that takes it past this
MAX_UPLOAD_BYTES = 20_000_000  # both as sent and unpacked
MAX_UPLOAD_ROWS = 16_384
MAX_CHUNKS = 100_000
SURVEY_ID = "[A-Za-z0-9][A-Za-z0-9._-]{0,99}"  # it names a file and stands in an address

Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class TooLarge(RowscoutError):
    pass


class SendAgain(RowscoutError):
    """One side changed meanwhile. Starting this survey again mends it."""


class SurveyVersion(msgspec.Struct, frozen=True, order=True):
    """How far a survey has come. Of two copies, the greater is the later."""

    frames: Int64
    fixes: Int64
    revision: Int64
    closed: bool


class ChunkInfo(msgspec.Struct, frozen=True, array_like=True):
    table: str
    first_key: Int64
    last_key: Int64
    rows: Int64
    checksum: str


class SyncManifest(msgspec.Struct, frozen=True):
    version: SurveyVersion
    chunks: Annotated[list[ChunkInfo], msgspec.Meta(max_length=MAX_CHUNKS)]

    @property
    def digest(self) -> str:
        return checksum("".join(sorted(chunk.checksum for chunk in self.chunks)).encode())


class Holding(msgspec.Struct, frozen=True):
    """The state of a survey that the other side has on disk."""

    version: SurveyVersion
    stamp: str  # changes whenever that copy does


class Inventory(msgspec.Struct, frozen=True):
    current: list[ChunkInfo]  # of the state that it shows
    spare: list[str]  # checksums of other chunks that need not be sent again


class Greeting(msgspec.Struct, frozen=True):
    device: str


@dataclass(frozen=True)
class Chunk:
    info: ChunkInfo
    content: bytes  # MessagePack: the table's name, then its rows


class _Content(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    table: str
    rows: msgspec.Raw


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def check_survey_id(survey_id: object) -> None:
    if not isinstance(survey_id, str) or not re.fullmatch(SURVEY_ID, survey_id):
        raise RowscoutError(
            f"{survey_id!r:.120} cannot be a survey's id. Use at most 100 letters, digits, dots and dashes."
        )


def key_of(table: Table, row: tuple) -> int:
    """A row with no key counts as row 1."""
    return row[0] if table.keyed else 1


def trimmed(table: Table, rows: Iterable[tuple]) -> Iterable[tuple]:
    """The rows as they travel."""
    added = len(table.added_after(table.since))
    first_width = len(table.columns) - added

    def trim(row: tuple) -> tuple:
        while row[-1] is None and len(row) > first_width:
            row = row[:-1]
        return row

    return map(trim, rows) if added else rows


def cut_chunk(table: Table, rows: Iterable[tuple]) -> Chunk | None:
    """Takes one chunk's worth of `rows`. The same rows always give the same chunk."""
    packed, pack = bytearray(), msgspec.msgpack.Encoder().encode_into
    first: tuple = ()
    for count, row in enumerate(trimmed(table, rows), 1):
        first = first or row
        pack(row, packed, -1)
        if count == CHUNK_ROWS or len(packed) >= CHUNK_BYTES:
            break
    if not first:
        return None
    array = b"\xdd" + count.to_bytes(4, "big") + packed  # MessagePack's "array 32"
    content = msgspec.msgpack.encode(_Content(table.name, msgspec.Raw(array)))
    return Chunk(_describe(table, first, row, count, content), content)


def read_rows(content: bytes) -> tuple[ChunkInfo, list[tuple]]:
    """The rows of a chunk in the current format, each cell checked against its column."""
    name = "the chunk"
    try:
        outer = msgspec.msgpack.decode(content, type=_Content)
        if outer.table not in TABLES:
            raise RowscoutError(f"A survey has no table named {outer.table!r:.80}.")
        table = TABLES[outer.table]
        name = f"the table {table.name}"
        rows = list(map(msgspec.structs.astuple, _decoder(table).decode(outer.rows)))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RowscoutError(f"The rows of {name} do not fit the survey format: {error}.") from error
    if any(earlier[0] >= later[0] for earlier, later in pairwise(rows)):
        raise RowscoutError(f"The rows of {name} are doubled or out of order.")
    return _describe(table, rows[0], rows[-1], len(rows), content), rows


def compress(content: bytes) -> bytes:
    if len(content) >= MAX_UPLOAD_BYTES:
        raise TooLarge(f"One row takes {len(content):,} bytes, and an upload may take {MAX_UPLOAD_BYTES:,}.")
    return zstd.compress(content, 1)


def decompress(body: bytes, expected_checksum: str) -> bytes:
    try:
        size = zstd.get_frame_info(body).decompressed_size
        if size is None or size > MAX_UPLOAD_BYTES:
            raise TooLarge(f"A chunk must state its unpacked size, of at most {MAX_UPLOAD_BYTES:,} bytes.")
        frame = zstd.ZstdDecompressor()
        content = frame.decompress(body, size + 1)
        if not frame.eof or frame.unused_data:
            raise zstd.ZstdError("it is not one whole frame")
    except zstd.ZstdError as error:
        raise SendAgain(f"The upload is damaged ({error}). Send it again.") from error
    if checksum(content) != expected_checksum:
        raise SendAgain("The upload is damaged: its checksum does not match. Send it again.")
    return content


def check_layout(chunks: Sequence[ChunkInfo]) -> None:
    """Together the chunks must make one survey, with no row twice."""
    if sum(chunk.table == "survey" for chunk in chunks) != 1:
        raise RowscoutError("A manifest must list one chunk of the table survey.")
    for earlier, later in pairwise(sorted(chunks, key=lambda chunk: (chunk.table, chunk.first_key))):
        if earlier.table == later.table and earlier.last_key >= later.first_key:
            raise RowscoutError(f"The manifest lists rows of {later.table!r:.80} twice.")


def _describe(table: Table, first: tuple, last: tuple, rows: int, content: bytes) -> ChunkInfo:
    return ChunkInfo(table.name, key_of(table, first), key_of(table, last), rows, checksum(content))


@cache
def _decoder(table: Table) -> msgspec.msgpack.Decoder[list[msgspec.Struct]]:
    cells: list[Any] = []
    for column in table.columns:
        kind: Any = Int64 if issubclass(column.kind, int) else column.kind
        cell = column.name, kind if column.required else kind | None
        cells.append(cell if column.since == table.since else (*cell, None))
    row = msgspec.defstruct("Row", cells, array_like=True, forbid_unknown_fields=True, gc=False)
    size = msgspec.Meta(min_length=1, max_length=MAX_UPLOAD_ROWS if table.keyed else 1)
    return msgspec.msgpack.Decoder(Annotated[list[row], size])  # type: ignore[valid-type]
