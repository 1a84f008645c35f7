"""Shapefiles, through GDAL: loose, or as one zip file."""

import shutil
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import shapely

from edge.files import replacing
from firmware_bridge.errors import RowscoutError
from ground_station.exports.arrays import Chunk, Field, chunks, workshop, write_chunk
from ground_station.exports.feeds import Feed, Table

MAX_FEATURES = 2_000_000  # keeps the table under the format's 2 GB
MAX_TEXT_BYTES = 254
PARTS = (".shx", ".dbf", ".prj", ".cpg", ".shp")
_INDEXES = (".qix", ".sbn", ".sbx")  # that GIS programs add, and would trust for the new shapes
SHORT_NAMES = {  # the format allows ten characters
    "area_cm2_per_m": "area_cm2_m",
    "black_share": "black_shr",
    "bunches_per_m": "bunches_m",
    "camera_time": "cam_time",
    "change_area_cm2_per_m": "chg_area",
    "change_bunches_per_m": "chg_bunch",
    "change_compactness": "chg_compct",
    "compactness": "compact",
    "compactness_calibrated": "compct_cal",
    "compactness_sd": "compact_sd",
    "full_index_high": "full_high",
    "full_index_low": "full_low",
    "green_share": "green_shr",
    "hand_bunches": "hand_count",
    "hand_counts": "hand_count",
    "heading_deg": "heading",
    "hidden_share": "hidden_shr",
    "maturity_index": "maturity",
    "overlap_share": "overlap",
    "position_error_m": "pos_err_m",
    "row_spacing_m": "spacing_m",
    "seen_bunches": "seen_count",
    "skin_colour": "skin",
    "tight_bunches": "tight",
    "tight_share": "tight_shr",
    "tonnes_high": "tonnes_hi",
    "tonnes_per_ha": "tonnes_ha",
}


def write(output: Path, feeds: Sequence[Feed], surveys: Table) -> dict[str, int]:
    (feed,) = feeds
    case = str.upper if output.suffix.isupper() else str.lower
    with workshop(output) as folder, ExitStack() as drafts:
        made = folder / "export.shp"
        count = _make(made, feed)
        for part in PARTS:  # none takes its place until all are written
            shutil.copyfile(
                made.with_suffix(part), drafts.enter_context(replacing(output.with_suffix(case(part))))
            )
        for index in _INDEXES:
            output.with_suffix(case(index)).unlink(missing_ok=True)
    return {feed.name: count}


def write_zip(output: Path, feeds: Sequence[Feed], surveys: Table) -> dict[str, int]:
    (feed,) = feeds
    with workshop(output) as folder:
        made = folder / "export.shp"
        count = _make(made, feed)
        with (
            replacing(output) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for part in PARTS:
                archive.write(made.with_suffix(part), output.stem.removesuffix(".shp") + part)
    return {feed.name: count}


def _make(path: Path, feed: Feed) -> int:
    count, dimensions = 0, set()
    for chunk in chunks(feed, rich_types=False):
        if count + len(chunk) > MAX_FEATURES:
            raise RowscoutError(
                f"There are more {feed.name} than the {MAX_FEATURES:,} that a Shapefile may hold. Use .gpkg."
            )
        dimensions |= set(np.unique(shapely.get_dimensions(chunk.shapes)).tolist()) - {-1}
        if len(dimensions) > 1:
            raise RowscoutError(
                f"A Shapefile holds points, lines or polygons, and this {feed.name} mixes them. "
                "Use .gpkg or .geojson."
            )
        fields = {SHORT_NAMES.get(name, name[:10]): _fitted(field) for name, field in chunk.fields.items()}
        write_chunk(path, Chunk(fields, chunk.shapes), feed.layer.shape, encoding="UTF-8", append=count > 0)
        count += len(chunk)
    return count


def _fitted(field: Field) -> Field:
    """Text gets its width at once: GDAL would write the whole table again to narrow each field."""
    if field.values.dtype != object:
        return field
    cut = {text: text.encode()[:MAX_TEXT_BYTES].decode(errors="ignore") for text in set(field.values) if text}
    width = max((len(text.encode()) for text in cut.values()), default=1)
    return Field(np.array([cut.get(text, text) for text in field.values], object), width=width)
