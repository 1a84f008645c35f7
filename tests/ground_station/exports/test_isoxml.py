"""ISOXML, read back by the `isoxml` package with its own copy of the data dictionary."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import shapely

from firmware_bridge.errors import RowscoutError
from ground_station.exports import export_surveys
from ground_station.maps import MapOptions, make_maps
from tests.commands import rowscout
from tests.ground_station.maps.surveys import doubted, surveyed
from tests.ground_station.surveys import BLOCK

reader = pytest.importorskip("isoxml.util.isoxml_io")
from isoxml.converter.np_grid import to_numpy_array  # noqa: E402
from isoxml.models.ddi_entities import DDEntity  # noqa: E402

RATES = (0, 250.5, 400)
OPTIONS = MapOptions(rates=RATES, rate_unit="L/ha")


@pytest.fixture(scope="module")
def surveys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("isoxml")
    surveyed(folder, BLOCK)
    surveyed(folder, replace(BLOCK, seed=7, name="Viña <&>\x01 " + "ñ" * 30, lat=-33.9, lon=18.9))
    return folder


def rates_at(task, grids, points):
    (grid,), ((variable,),) = task.grids, [zone.process_data_variables for zone in task.treatment_zones]
    entity = DDEntity.from_bytes(variable.process_data_ddi)
    rows = (points[:, 1] - float(grid.minimum_north_position)) // float(grid.cell_north_size)
    columns = (points[:, 0] - float(grid.minimum_east_position)) // float(grid.cell_east_size)
    return to_numpy_array(grids[grid.filename], grid, [entity])[
        rows.astype(int), columns.astype(int), 0
    ], entity


@pytest.mark.parametrize(
    ("name", "unit", "dictionary_unit", "factor"),
    [
        ("TASKDATA/TASKDATA.XML", "l/ha", "mm³/m²", 1e6 / 1e4),
        ("a.isoxml.zip", "kg/ha", "mg/m²", 1e6 / 1e4),
        ("TASKDATA.zip", "US gal/ac", "mm³/m²", 935.396),
    ],
)
def test_another_reader_finds_each_zones_rate_and_unit(
    surveys, tmp_path, name, unit, dictionary_unit, factor
):
    output = tmp_path / name
    assert (
        rowscout("export", surveys, "-o", output, "--rates", "0,250.5,400", "--rate-unit", unit).exit_code
        == 0
    )
    if name.endswith("zip"):
        shutil.unpack_archive(output, tmp_path)
    task_data, grids = reader.isoxml_from_path(tmp_path / "TASKDATA")
    maps, rng = make_maps(surveys, OPTIONS), np.random.default_rng(0)
    assert [field.designator for field in task_data.partfields] == ["North slope", "Viña <&> " + "ñ" * 11]
    assert [zone.rate for zone in maps.zones] == 2 * list(RATES)
    for zone in maps.zones:
        points = rng.uniform(*np.reshape(zone.outline.bounds, (2, 2)), (500, 2))
        points = points[shapely.contains_xy(zone.outline.buffer(-5e-6), points)]  # half a metre inside
        rates, entity = rates_at(task_data.tasks[zone.block], grids, points)
        assert len(points) > 50 and entity.unit == dictionary_unit
        assert rates == pytest.approx(zone.rate * factor, rel=1e-4)
    (shown,) = task_data.value_presentations
    assert 400 * factor / entity.bit_resolution * float(shown.scale) == pytest.approx(400, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("TASKDATA.XML", {"rate_unit": None}, "volumes or weights"),
        ("TASKDATA.XML", {"rate_unit": "gal/ac"}, "US gal/ac"),
        ("TASKDATA.XML", {"rate_unit": "g/ha", "rates": (1, 2, 3)}, "steps of 10 g/ha"),
        ("TASKDATA.XML", {"rates": (1, 2, 3e5)}, "cannot hold 300000"),
        ("TASKDATA.XML", {"rates": ()}, "needs your rate"),
        ("rates.xml", {}, "looks for TASKDATA.XML"),
    ],
)
def test_what_a_terminal_would_misread_is_refused(surveys, tmp_path, name, changes, words):
    with pytest.raises(RowscoutError, match=words):
        export_surveys(surveys, tmp_path / name, options=replace(OPTIONS, **changes))
    assert not list(tmp_path.iterdir())


def test_a_terminals_own_record_is_kept_and_ground_with_no_rate_is_named(tmp_path):
    survey, output = surveyed(tmp_path, BLOCK, *doubted(200, 400)), tmp_path / "TASKDATA.XML"
    for _ in range(2):
        (notice,) = export_surveys(survey, output, options=OPTIONS).left_out
    assert "of North slope was not surveyed, or is in doubt" in notice
    output.write_bytes(worked := output.read_bytes().replace(b'Origin="1"', b'Origin="2"'))
    with pytest.raises(RowscoutError, match="record of work"):
        export_surveys(survey, output, options=OPTIONS)
    assert output.read_bytes() == worked
