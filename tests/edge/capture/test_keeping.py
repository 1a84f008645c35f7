"""Kept frames, their replay, and two cameras."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.capture import load_config, place_survey, run, run_survey
from edge.capture.config import SecondCamera
from edge.capture.keeper import MAX_SAMPLE_BYTES, MAX_SAMPLE_FRAMES, FrameSampler
from edge.placing import Mount
from edge.sync import sync_surveys
from edge.vision import Detections
from firmware_bridge.errors import RowscoutError
from firmware_bridge.positions import Positions
from ground_station.labels import open_pictures
from ground_station.teacher import list_frames
from tests.edge.capture.live_rig import Blobs
from tests.edge.capture.rig import START_NS, Row, capture, events, hanging, places, query, steady, survey

TABLES = ("fixes", "frames", "detections", "bunches", "rating_inputs", "thumbnails", "coverage", "events")


@pytest.fixture(autouse=True)
def plain_detector(monkeypatch):
    monkeypatch.setattr(run, "load_detector", lambda *_, **__: Blobs())


class LeftRow(Row):
    def _frames(self):
        for frame in super()._frames():
            yield replace(frame, pixels=cv2.flip(frame.image, 1))


def two_sided(out, norths_m, cores=1, **settings):
    second = SecondCamera(mount=Mount(side="left", distance_m=1.0, hfov_deg=90.0))
    loop = capture(out, Row(norths_m), second_camera=second, **settings)
    loop.second_camera, loop.detector, loop.cores = LeftRow(norths_m, bunches=3), Blobs(), cores
    return next(loop.surveys()).path


@pytest.mark.parametrize("has_gps", [True, False])
def test_frames_are_kept_by_distance_and_not_while_standing(tmp_path, has_gps):
    norths_m = [*steady(31), *[3.0] * 60, *(3 + north_m for north_m in steady(41))]
    path = survey(tmp_path, Row(norths_m), None if has_gps else Positions(), keep_every_m=0.5).path
    kept = query(path, "SELECT number, kept FROM frames WHERE kept NOT NULL")
    step_m = 0.5 if has_gps else 0.5 * 2 / 1.5  # without a fix the view is taken to be of the usual width
    assert [norths_m[number] for number, _ in kept][:10] == pytest.approx(
        [step_m * n for n in range(10)], abs=0.15
    )
    assert sorted(tmp_path.rglob("*.jpg")) == [tmp_path / name for _, name in kept]


def test_a_survey_is_labelled_and_run_again_from_what_it_kept(tmp_path):
    first = survey(tmp_path / "card", keep_every_m=0.2, block="North")
    moved = shutil.move(tmp_path / "card", tmp_path / "desk") / first.path.name
    (again,) = run_survey(moved, out=tmp_path / "again", every_frame=True)
    assert (again.block, again.simulated, places(again.path)) == ("North", True, hanging(2, 3, 4, 5))
    times = "SELECT time_ns, utc_ns, lat FROM frames"
    assert query(again.path, times) == query(moved, times + " WHERE kept NOT NULL")
    (farther,) = run_survey(moved, out=tmp_path / "again", distance_m=2)
    assert {round(east_m, 1) for _, east_m in places(farther.path)} == {2}

    folder = moved.with_name(f"{moved.stem}-frames") / "camera-1"
    (by_name,) = run_survey(
        folder, gps=moved, out=tmp_path / "again", side="right", distance_m=1, hfov_deg=90
    )
    assert places(by_name.path) == hanging(2, 3, 4, 5)
    assert query(by_name.path, "SELECT min(utc_ns) FROM frames") == [(START_NS,)]
    frames = [each for each in open_pictures(moved, tmp_path / "data").values() if each.path]
    assert len(frames) == again.frames and frames[0].read().shape == (160, 320, 3)


def test_a_survey_without_frames_says_why_it_cannot_be_run_again(tmp_path):
    with pytest.raises(RowscoutError, match="only with --keep-every"):
        run_survey(survey(tmp_path).path, out=tmp_path)


def test_two_cameras_put_their_bunches_on_opposite_sides(tmp_path):
    path = two_sided(tmp_path, [2.0] * 20 + [2 + north_m for north_m in steady(50)], keep_every_m=0.2)
    right, left = hanging(2, 3, 4, 5), hanging(2, 3, 4, east_m=-1)
    assert (places(path, 1), places(path, 2), events(path)) == (right, left, [])
    sides = "SELECT DISTINCT camera_id, json_extract(geometry, '$.coordinates[0][0]') > 7 FROM coverage"
    assert sorted(query(path, sides)) == [(1, 1), (2, 0)]
    (again,) = run_survey(path, out=tmp_path / "again")
    assert (places(again.path, 1), places(again.path, 2)) == (right, left)
    place_survey(path, side="left")
    assert [round(places(path, number)[0][1]) for number in (1, 2)] == [-1, 1]


def test_the_results_are_the_same_on_any_number_of_cores(tmp_path):
    one, three = (two_sided(tmp_path, steady(), cores) for cores in (1, 3))
    for table in TABLES:
        assert query(one, f"SELECT * FROM {table}") == query(three, f"SELECT * FROM {table}")


def test_two_folders_are_one_survey(tmp_path):
    for name, row in (("right", Row(steady())), ("left", LeftRow(steady(), bunches=3))):
        (tmp_path / name).mkdir()
        for frame in row:
            cv2.imwrite(str(tmp_path / name / f"{frame.index}.png"), frame.image)
    mount = {"side": "right", "distance_m": 1, "hfov_deg": 90, "out": tmp_path, "fps": 10}
    track = survey(tmp_path / "track").path
    (summary,) = run_survey(tmp_path / "right", second_camera=tmp_path / "left", gps=track, **mount)
    assert (places(summary.path, 1), places(summary.path, 2)) == (
        hanging(2, 3, 4, 5),
        hanging(2, 3, 4, east_m=-1),
    )
    with pytest.raises(RowscoutError, match="Both cameras are"):
        run_survey(tmp_path / "right", second_camera=tmp_path / "right", **mount)


def test_the_second_camera_mirrors_the_first_unless_told_otherwise(tmp_path):
    (tmp_path / "scout.toml").write_text(
        'side = "left"\ndistance = 1.2\nright_m = -0.3\ngps_lag_s = 0.1\n'
        '[camera_settings]\npreset = "night"\n'
        "[second_camera]\ncamera = 1\ndistance = 0.9\n[second_camera.camera_settings]\nrotation_deg = 90"
    )
    _, (source, mount, settings, _) = load_config(tmp_path / "scout.toml", hfov=60).cameras
    assert (source, settings.preset, settings.rotation_deg) == ("1", "night", 90)
    assert (mount.side, mount.distance_m, mount.right_m, mount.hfov_deg, mount.gps_lag_s) == (
        "right",
        0.9,
        0.3,
        60,
        0.1,
    )


def live_row(norths_m):
    row = Row(norths_m)
    row.live = True
    return row


def test_a_live_survey_stores_a_sample_that_syncs_and_serves_to_label_and_teach(tmp_path):
    norths_m = [*steady(31), *[3.0] * 60, *(3 + north_m for north_m in steady(61))]
    path = survey(tmp_path / "card", live_row(norths_m)).path
    numbers = query(path, "SELECT number FROM sample_frames JOIN frames ON id = frame_id")
    gaps_m = np.diff([norths_m[number] for (number,) in numbers])
    assert len(numbers) >= 4 and gaps_m.min() >= 0.9
    sync_surveys(path, tmp_path / "desk", delete=True)
    assert [each.load().shape for each in list_frames(tmp_path / "desk")] == [(160, 320, 3)] * len(numbers)
    pictures = open_pictures(tmp_path / "desk", tmp_path / "data").values()
    assert sum(each.read().shape == (160, 320, 3) for each in pictures) == len(numbers)


def test_no_sample_is_stored_of_a_recording_or_when_it_is_turned_off(tmp_path):
    for summary in (survey(tmp_path), survey(tmp_path, live_row(steady()), sample_frames=False)):
        with pytest.raises(RowscoutError, match="holds no frames"):
            list_frames(summary.path)


@pytest.mark.parametrize("cameras", [1, 2])
@pytest.mark.parametrize("has_fruit", [True, False])
def test_the_sample_is_bounded_and_spans_a_long_drive(cameras, has_fruit):
    sampler, image = FrameSampler(cameras), np.zeros((8, 8, 3), np.uint8)
    taken_m = [each for each in range(20_000) if sampler.jpeg_if_due(image, each, has_fruit)]
    assert len(taken_m) == MAX_SAMPLE_FRAMES // cameras
    assert taken_m[4] < 20 and taken_m[-1] > 2000


def test_the_sample_is_bounded_in_bytes():
    sampler, noise = (
        FrameSampler(2),
        np.random.default_rng(0).integers(256, size=(1500, 2000, 3), dtype=np.uint8),
    )
    stored = [sampler.jpeg_if_due(noise, 1e6 * each, True) or b"" for each in range(20)]
    assert 0 < sum(map(len, stored)) <= MAX_SAMPLE_BYTES / 2 and not stored[-1]


def test_a_detector_of_ones_own_is_tracked_measured_and_placed(tmp_path, monkeypatch):
    first = survey(tmp_path, keep_every_m=0.2)
    monkeypatch.undo()

    def boxes_only(image):
        found = Blobs().detect(image)
        return Detections.from_boxes(found.boxes, found.scores, found.frame_size)

    (again,) = run_survey(first.path, model=boxes_only, out=tmp_path / "again")
    assert (again.model, again.unfamiliar, places(again.path)) == ("boxes_only", None, hanging(2, 3, 4, 5))


@pytest.mark.parametrize(("every", "unfamiliar"), [(3, True), (10, False)])
def test_a_survey_is_judged_as_a_whole(tmp_path, every, unfamiliar):
    assert survey(tmp_path, Row(steady(), lambda index: index % every > 0)).unfamiliar is unfamiliar
