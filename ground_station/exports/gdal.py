"""GeoPackage, KML and Shapefile, written by GDAL from Arrow batches."""

import html
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nanoarrow as arrow
import numpy as np
import shapely
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError

from edge.files import explained, readable, replacing, scratch_folder
from firmware_bridge.errors import RowscoutError
from ground_station.exports.layers import ExportField, FieldValues, LayerReader, values_reader

BATCH_ROWS = 50_000
MAX_KML_FEATURES = 100_000
_GEOPACKAGE_VERSION = "1.2"  # older GIS programs warn of a later one
_KML_NAMES = {
    "rows": "row",
    "zones": "zone",
    "prescription": "zone",
    "blocks": "block",
    "lots": "lot",
    "sites": "site",
    "season": "time",
}
MAX_SHAPEFILE_FEATURES = 2_000_000  # keeps the table under the format's 2 GB
_MAX_TEXT_BYTES = 254
_SPARE_BYTES = 1 << 16
_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".shp")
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
    "vine_spacing_m": "vine_m",
}


@dataclass(frozen=True)
class FeatureBatch:
    size: int
    fields: dict[str, tuple[list, Any]]  # the values of each, with None for unknown, and its Arrow type
    shapes: np.ndarray | None


def write_geopackage(output: Path, readers: Sequence[LayerReader], surveys: FieldValues) -> dict[str, int]:
    """An empty layer is left out, unless it is the first."""
    counts: dict[str, int] = {}
    with scratch_file(output, ".gpkg") as made:
        for reader in (*readers, values_reader("surveys", surveys)):
            for batch in _batches(reader, BATCH_ROWS, rich_types=True):
                if batch.size or not counts:
                    options = {} if counts else {"dataset_options": {"VERSION": _GEOPACKAGE_VERSION}}
                    _write(made, reader, batch, layer=reader.name, append=reader.name in counts, **options)
                    counts[reader.name] = counts.get(reader.name, 0) + batch.size
        copy_into_place(made, output)
    del counts["surveys"]
    return counts


def write_kml(output: Path, readers: Sequence[LayerReader], surveys: FieldValues) -> dict[str, int]:
    (reader,) = readers
    batch = next(_batches(reader, MAX_KML_FEATURES + 1))  # GDAL cannot append to KML
    if batch.size > MAX_KML_FEATURES:
        raise RowscoutError(
            f"There are more {reader.name} than the {MAX_KML_FEATURES:,} that a KML file may hold. "
            "Export fewer surveys, or --layer rows, or use .gpkg."
        )
    # Globes show a name and a description as HTML, and without a description the raw fields.
    texts = {name: _escaped(values) for name, (values, _) in batch.fields.items()}
    lines = [[cell and f"{name}: {cell}" for cell in cells] for name, cells in texts.items()]
    balloons = ["<br>".join(filter(None, row)) for row in zip(*lines, strict=True)]
    batch.fields["Description"] = balloons, arrow.string()
    if reader.name in _KML_NAMES:
        batch.fields["Name"] = texts[_KML_NAMES[reader.name]], arrow.string()
    with scratch_file(output, ".kml") as made:
        _write(made, reader, batch, layer=reader.name, driver="KML")
        copy_into_place(made, output)
    return {reader.name: batch.size}


def _escaped(values: list) -> list[str]:
    texts = {text: html.escape(text, quote=False) for text in set(values) if isinstance(text, str)}
    return ["" if value is None else texts.get(value) or str(value) for value in values]


def write_shapefile(output: Path, readers: Sequence[LayerReader], surveys: FieldValues) -> dict[str, int]:
    case = str.upper if output.suffix.isupper() else str.lower
    with scratch_file(output, ".shp") as made, ExitStack() as drafts:
        counts = _make_shapefile(made, *readers)
        _check_whole(made, output)
        for part in _PARTS:  # none takes its place until all are written
            draft = drafts.enter_context(replacing(output.with_suffix(case(part))))
            shutil.copyfile(made.with_suffix(part), draft)
        for index in _INDEXES:
            output.with_suffix(case(index)).unlink(missing_ok=True)
    return counts


def write_shapefile_zip(output: Path, readers: Sequence[LayerReader], surveys: FieldValues) -> dict[str, int]:
    with scratch_file(output, ".shp") as made:
        counts = _make_shapefile(made, *readers)
        _check_whole(made, output)
        with (
            replacing(output) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for part in _PARTS:
                archive.write(made.with_suffix(part), readable(output.stem.removesuffix(".shp")) + part)
    return counts


def _make_shapefile(path: Path, reader: LayerReader) -> dict[str, int]:
    count, dimensions = 0, set()
    for batch in _batches(reader, BATCH_ROWS):
        if count + batch.size > MAX_SHAPEFILE_FEATURES:
            raise RowscoutError(
                f"There are more {reader.name} than the {MAX_SHAPEFILE_FEATURES:,} that a Shapefile "
                "may hold. Use .gpkg."
            )
        dimensions |= set(np.unique(shapely.get_dimensions(batch.shapes)).tolist()) - {-1}
        if len(dimensions) > 1:
            raise RowscoutError(
                f"A Shapefile holds points, lines or polygons, and this {reader.name} mixes them. "
                "Use .gpkg or .geojson."
            )
        fields = {SHORT_NAMES.get(name, name[:10]): _fitted(*field) for name, field in batch.fields.items()}
        fitted = FeatureBatch(batch.size, fields, batch.shapes)
        _write(path, reader, fitted, encoding="UTF-8", append=count > 0)
        count += batch.size
    return {reader.name: count}


def _fitted(values: list, kind: Any) -> tuple[list, Any]:
    """Text gets its width at once: GDAL would write the whole table again to narrow each field."""
    if kind.type != arrow.Type.STRING:
        return values, kind
    width = max((len(text.encode()) for text in set(values) if text), default=1)
    if width > _MAX_TEXT_BYTES:
        return _fitted(
            [text and text.encode()[:_MAX_TEXT_BYTES].decode(errors="ignore") for text in values], kind
        )
    return values, arrow.Schema(arrow.Type.STRING, metadata={"GDAL:OGR:width": str(width)})


def _batches(reader: LayerReader, size: int, rich_types: bool = False) -> Iterator[FeatureBatch]:
    """At least one, which may be empty. Without `rich_types`, a time is text and a flag is 0 or 1."""
    layer, given = reader.layer, False
    cells, kinds = zip(*(_typed(field, rich_types) for field in layer.fields), strict=True)
    if layer.geometry or layer.point_of:
        cells += (layer.geometry,) if layer.geometry else (f"{layer.point_of}.lon", f"{layer.point_of}.lat")

    def batch(columns: list[list]) -> FeatureBatch:
        shapes = shapely.from_geojson(np.array(columns[-1], object)) if layer.geometry else None
        if layer.point_of:
            lon, lat = np.array(columns[-2:], float)
            shapes = np.where(np.isnan(lon), np.array(None), shapely.points(lon, lat))
        fields = {field.name: (columns[at], kinds[at]) for at, field in enumerate(layer.fields)}
        return FeatureBatch(len(columns[0]), fields, shapes)

    held: list[list] = [[] for _ in cells]
    for rows in reader.select(cells):
        for column, values in zip(held, zip(*rows, strict=True), strict=True):
            column.extend(values)
        if len(held[0]) >= size:
            yield batch(held)
            held, given = [[] for _ in cells], True
    if held[0] or not given:
        yield batch(held)


def _typed(field: ExportField, rich_types: bool) -> tuple[str, Any]:
    """Its SQL, and the Arrow type of what that gives."""
    if field.kind == "number":
        return f"CAST({field.sql} AS REAL)", arrow.float64()
    if field.kind in ("count", "flag"):
        return (
            f"CAST({field.sql} AS INTEGER)",
            arrow.bool_() if rich_types and field.kind == "flag" else arrow.int32(),
        )
    if field.kind == "time" and rich_types:
        return field.sql, arrow.timestamp("ms", "UTC")
    return field.text_sql, arrow.string()


def _write(path: Path, reader: LayerReader, batch: FeatureBatch, **options: Any) -> None:
    """As Arrow, which GDAL takes several times faster than one value after another."""
    columns = {name: arrow.c_array(values, kind) for name, (values, kind) in batch.fields.items()}
    if batch.shapes is not None:
        columns["geom"] = arrow.c_array(shapely.to_wkb(batch.shapes).tolist(), arrow.binary())
        options |= {"geometry_name": "geom", "geometry_type": reader.layer.shape, "crs": "EPSG:4326"}
    schema = arrow.struct({name: column.schema for name, column in columns.items()})
    record = arrow.c_array_from_buffers(schema, batch.size, [None], children=columns.values())
    raw.write_arrow(arrow.ArrayStream(record), str(path), **options)


@contextmanager
def scratch_file(output: Path, suffix: str) -> Iterator[Path]:
    """A place for GDAL to write. It reads meaning into some file names, so it never sees the user's."""
    with explained(output), scratch_folder() as folder:
        try:
            yield folder / f"export{suffix}"
        except (DataLayerError, DataSourceError) as error:
            raise _no_room(output, folder, str(error).rpartition(" failed: ")[2]) from error


def _no_room(output: Path, folder: Path, cause: object) -> RowscoutError:
    return RowscoutError(f"{output} cannot be written: {cause}. Free some space in {folder.parent}.")


def _check_whole(made: Path, output: Path) -> None:
    """GDAL may not report a disk that fills up. What it wrote is whole if there is still room after it."""
    try:
        for part in made.parent.iterdir():
            with part.open("ab") as file:
                size = file.tell()
                file.write(bytes(_SPARE_BYTES))
                file.flush()
                file.truncate(size)
    except OSError as error:
        raise _no_room(output, made.parent, error.strerror) from error


def copy_into_place(made: Path, output: Path) -> None:
    _check_whole(made, output)
    with replacing(output) as draft:
        shutil.copyfile(made, draft)
