"""Ratings in a survey: logged, settled, exported, and calibrated by bunch id."""

import csv
import json
import shutil

import pytest

from edge.capture import Capture, RunConfig, place_survey
from edge.compactness import RatingCurve
from edge.placing import Mount
from edge.survey import describe, reading
from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from ground_station.exports import export_surveys
from ground_station.training import calibrate
from tests.edge.capture.rig import MOUNT, fixes, query
from tests.edge.compactness.close_row import BERRY_PX, PX_PER_M, CloseRow

RATINGS = "SELECT compactness, compactness_sd FROM bunches WHERE not_rated IS NULL ORDER BY id"


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    row, config = CloseRow(), RunConfig(out=str(tmp_path_factory.mktemp("surveys")), mount=Mount(**MOUNT))
    (summary,) = Capture(config, row, Positions("gnss", Track(fixes(row.norths_m))), row).surveys()
    return summary


def exported(survey, path):
    export_surveys(survey, path)
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_closing_settles_each_rating_with_the_whole_surveys_mean_area(closed):
    inputs = query(closed.path, "SELECT area_px, curve FROM rating_inputs ORDER BY bunch_id")
    mean = sum(area for area, _ in inputs) / len(inputs)
    expected = [
        pytest.approx(RatingCurve(*json.loads(curve)).at(area, mean), abs=0.006) for area, curve in inputs
    ]
    assert len(inputs) >= 12 and query(closed.path, RATINGS) == expected
    assert "not calibrated against a panel" in describe(closed)


def test_a_survey_cut_short_reads_as_settled_and_is_settled_once_changed(closed, tmp_path):
    cut = shutil.copy(closed.path, tmp_path / "cut.sqlite")
    query(cut, "UPDATE survey SET ending = NULL")
    query(cut, "UPDATE bunches SET compactness = 1, compactness_sd = 3 WHERE not_rated IS NULL")
    before = cut.read_bytes()
    with reading(cut) as database:
        assert database.execute(RATINGS).fetchall() == query(closed.path, RATINGS)
    assert exported(cut, tmp_path / "cut.csv") == exported(closed.path, tmp_path / "closed.csv")
    assert cut.read_bytes() == before
    place_survey(cut)
    assert query(cut, RATINGS) == query(closed.path, RATINGS)


def test_every_exported_bunch_has_a_rating_or_a_reason(closed, tmp_path):
    rows = exported(closed.path, tmp_path / "bunches.csv")
    assert all(bool(row["compactness"]) != bool(row["not_rated"]) for row in rows)
    rated = [row for row in rows if row["compactness"]]
    assert float(rated[0]["compactness"]) + 2 < float(rated[-1]["compactness"])
    assert float(rated[-1]["berry_mm"]) == pytest.approx(1000 * BERRY_PX / PX_PER_M, rel=0.15)


def test_an_export_with_a_rating_column_calibrates(closed, tmp_path):
    shutil.copy(closed.path, tmp_path)
    rows = [row for row in exported(closed.path, tmp_path / "bunches.csv") if row["compactness"]]

    def rate(rows):
        with (tmp_path / "ratings.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, [*rows[0], "rating"], delimiter=";")
            writer.writeheader()
            writer.writerows(row | {"rating": round(2 + float(row["compactness"]) / 2)} for row in rows)

    rate(rows)
    result = calibrate(tmp_path, tmp_path / "mine")
    assert result.after.count == len(rows) and result.after.rmse < 0.5 < result.before.rmse
    rate([rows[0], rows[1] | {"bunch": 999}])
    with pytest.raises(RowscoutError, match="line 3: there is no bunch 999"):
        calibrate(tmp_path, tmp_path / "mine")
