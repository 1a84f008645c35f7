"""Ratings in a survey: logged, settled, exported, and calibrated by bunch id."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest

from edge.capture import Capture, RunConfig, place_survey
from edge.capture.measuring import thumbnail_jpeg
from edge.compactness import RatingCurve
from edge.placing import Mount
from edge.survey import describe, reading
from edge.vision import BunchView
from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from ground_station.exports import export_surveys
from ground_station.maps import make_maps
from ground_station.report.bunches import MAX_JPEG_BYTES
from ground_station.training import calibrate
from tests.edge.capture.rig import MOUNT, fixes, query
from tests.edge.compactness.close_row import BERRY_PX, BUNCHES, PX_PER_M, CloseRow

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


def test_every_eighth_bunch_has_a_larger_picture(closed):
    pictures = query(closed.path, "SELECT id, jpeg, not_rated FROM bunches JOIN thumbnails ON bunch_id = id")
    large = [
        number for number, jpeg, _ in pictures if len(cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1)) > 96
    ]
    assert large and large == [number for number, _, reason in pictures if number % 8 == 1 and not reason]


def test_a_larger_picture_of_noise_still_fits_a_report():
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    assert len(thumbnail_jpeg(BunchView(noise, noise[..., 0]), 256)) <= MAX_JPEG_BYTES


@pytest.mark.parametrize(("score", "counted"), [(0.55, BUNCHES - 3), (0.75, BUNCHES)])
def test_a_patch_of_sky_is_not_counted_unless_the_detector_is_sure(tmp_path, score, counted):
    row, config = CloseRow(score, skies=(3, 7, 11)), RunConfig(out=str(tmp_path))
    (summary,) = Capture(config, row, Positions(), row).surveys()
    assert query(summary.path, "SELECT count(*), max(id) FROM bunches") == [(counted, counted)]


def test_a_blocks_tight_share_allows_for_each_deviation(closed, tmp_path):
    unsure = shutil.copy(closed.path, tmp_path / "unsure.sqlite")
    query(unsure, "UPDATE bunches SET compactness = 6, compactness_sd = 1 WHERE not_rated IS NULL")
    (block,) = make_maps(unsure).blocks
    assert block.tight_share == pytest.approx(0.1587, abs=1e-3)
    assert block.rated == pytest.approx(len(query(unsure, RATINGS)), abs=1)


def test_a_survey_from_before_the_state_network_cannot_calibrate_this_gauge(closed, tmp_path):
    older = shutil.copy(closed.path, tmp_path / "older.sqlite")
    query(older, "UPDATE survey SET model_checksums = replace(model_checksums, 'state.onnx', 'other')")
    (tmp_path / "ratings.csv").write_text("survey,bunch,rating\nolder,1,5\n")
    with pytest.raises(RowscoutError, match="measured by another model"):
        calibrate(tmp_path, tmp_path / "mine")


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
