import sqlite3
from contextlib import closing, suppress
from functools import partial

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.survey import SCHEMA, TABLES
from edge.sync import wire
from firmware_bridge.errors import RowscoutError

CELLS = {
    bool: st.integers(0, 1),
    int: st.integers(-(2**63), 2**63 - 1),
    float: st.floats(allow_nan=False),
    str: st.text(),
    bytes: st.binary(),
}


@st.composite
def table_and_rows(draw):
    table = draw(st.sampled_from(list(TABLES.values())))
    row = st.tuples(*(CELLS[c.kind] if c.required else st.none() | CELLS[c.kind] for c in table.columns))
    return table, sorted(
        draw(st.lists(row, min_size=1, max_size=3, unique_by=partial(wire.key_of, table))),
        key=partial(wire.key_of, table),
    )


@settings(max_examples=20)
@given(table_and_rows())
def test_rows_come_back_exactly(drawn):
    chunk = wire.cut_chunk(*drawn)
    content = wire.decompress(wire.compress(chunk.content), chunk.info.checksum)
    assert wire.read_rows(content) == (chunk.info, drawn[1])


@given(st.integers(0, 60), st.binary(max_size=4), st.integers(0, 4))
def test_altered_content_is_refused_or_is_another_chunk(place, put_in, taken_out):
    chunk = wire.cut_chunk(TABLES["cameras"], [(1, "usb é", "{}", 0), (2, "csi", "{}", 300)])
    altered = chunk.content[:place] + put_in + chunk.content[place + taken_out :]
    with suppress(RowscoutError):
        assert (wire.read_rows(altered)[0] == chunk.info) == (altered == chunk.content)


def test_chunks_are_bounded_in_rows_and_bytes():
    for size, expected in ((0, [8192, 8]), (300_000, [7, 3])):
        rows = ((key, bytes(size)) for key in range(sum(expected)))
        assert [wire.cut_chunk(TABLES["thumbnails"], rows).info.rows for _ in expected] == expected
        assert wire.cut_chunk(TABLES["thumbnails"], rows) is None
    with pytest.raises(wire.TooLarge):
        wire.compress(bytes(wire.MAX_UPLOAD_BYTES))


def test_the_schema_has_the_shape_that_sync_relies_on():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        for table in TABLES.values():
            keys = database.execute("SELECT cid, type FROM pragma_table_info(?) WHERE pk", (table.name,))
            assert keys.fetchall() == ([] if table.name == "survey" else [(0, "INTEGER")])
            assert not {"fid", "survey_id", "geom"} & set(table.names)


def test_the_first_releases_library_and_this_one_read_each_other():
    content = b"rows" * 999
    assert zstandard.decompress(wire.compress(content)) == content
    assert wire.decompress(zstandard.compress(content, 1), wire.checksum(content)) == content
