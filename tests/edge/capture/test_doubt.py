"""Ground whose count cannot be trusted is marked, with its cause, and sound ground is not."""

import cv2
import numpy as np
import pytest

from edge.capture import place_survey
from edge.capture.status import status_text
from edge.placing import Mount, step_between, stepped
from edge.survey import describe
from firmware_bridge.pose import Pose
from firmware_bridge.positions import Positions
from firmware_bridge.track import Track
from testbed.counting import LAT, LON, START_NS, northwards, survey
from testbed.rows import HardRow, detections_of, real_row
from tests.edge.capture.rig import query

ROW = HardRow(length=16)
MOUNT = Mount(side="right", distance_m=ROW.VIEW_M / 2, hfov_deg=90)
PLACES = np.arange(0, ROW.length, 0.25)
PICTURES = ROW.drive(PLACES)


def drive(out, places=PLACES, pictures=None, fps=10, mount=MOUNT, **options):
    track = northwards(np.asarray(places) * ROW.VIEW_M)
    return survey(out, pictures or ROW.drive(places), fps, track, mount, **options)


def doubted(summary):
    """With the frames that were passed over before each."""
    frames = query(summary.path, "SELECT number - skipped, number FROM frames WHERE doubt NOT NULL")
    return [number for first, last in frames for number in range(first, last + 1)]


def covered(pictures, frames, part=np.s_[:200], paint=8):
    """The detector finds nothing under the cover."""
    pictures, rng = list(pictures), np.random.default_rng(0)
    for index in frames:
        image, found = pictures[index]
        image, hidden = image.copy(), np.zeros(image.shape[:2], bool)
        hidden[part] = True
        cover = np.broadcast_to(paint, image.shape)[part]
        image[part] = (cover + rng.normal(0, 2.5, (*cover.shape[:2], 1))).clip(0, 255)
        x, y = ((found.boxes[:, :2] + found.boxes[:, 2:]) / 2).astype(int).T
        pictures[index] = image, detections_of(image, found.boxes[~hidden[y, x]])
    return pictures


def test_a_right_survey_has_no_doubt(tmp_path):
    summary = drive(tmp_path, pictures=PICTURES)
    assert (summary.doubted_frames, summary.unreliable, summary.unreliable_bunches) == ({}, False, 0)
    assert summary.clock_offsets_s == (None,) and "share no start, stop or turn" in describe(summary)


@pytest.mark.parametrize("distance", [0.8, 1.25])
def test_a_roughly_measured_distance_is_no_cause_for_doubt(tmp_path, distance):
    mount = Mount(side="right", distance_m=MOUNT.distance_m * distance, hfov_deg=90)
    assert drive(tmp_path, pictures=PICTURES, mount=mount).doubted_frames == {}


@pytest.mark.parametrize(("fps", "distance"), [(20, 1), (5, 1), (10, 2), (10, 0.5)])
def test_a_rate_or_distance_that_is_out_by_two_is_marked_with_the_fix(tmp_path, fps, distance):
    mount, told = Mount(side="right", distance_m=MOUNT.distance_m * distance, hfov_deg=90), []
    summary = drive(tmp_path, PLACES, PICTURES, fps, mount, watch=lambda now: told.append(status_text(now)))
    assert summary.unreliable and summary.doubted_bunches == {"track_disagrees": summary.bunches}
    assert query(summary.path, "SELECT DISTINCT doubt FROM coverage") == [("track_disagrees",)]
    assert query(summary.path, "SELECT DISTINCT unreliable FROM bunches") == [(1,)]
    assert all("check --fps, --distance and --hfov" in text for text in (describe(summary), told[-1]))
    assert "the picture moved" in describe(summary)


def test_a_recording_too_short_to_judge_on_the_way_is_judged_at_its_end(tmp_path):
    assert drive(tmp_path, PLACES[:20], PICTURES[:20], fps=20).doubted_frames == {"track_disagrees": 20}


def test_placing_again_lifts_the_doubt_of_a_wrong_distance_and_not_that_of_a_cover(tmp_path):
    wrong = Mount(side="right", distance_m=2 * MOUNT.distance_m, hfov_deg=90)
    path = drive(tmp_path, pictures=covered(PICTURES, range(30, 40)), mount=wrong).path
    placed = place_survey(path, distance_m=MOUNT.distance_m)
    assert set(placed.doubted_frames) == {"partly_covered"} and placed.unreliable_bunches < placed.bunches / 4
    assert place_survey(path).doubted_frames == placed.doubted_frames


def test_a_parked_receiver_that_drifts_is_no_disagreement(tmp_path):
    track = northwards(np.linspace(0, 12, 120), rate_hz=0.5)
    assert survey(tmp_path, [PICTURES[9]] * 120, 0.5, track, MOUNT).doubted_frames == {}


def test_a_track_that_states_how_coarse_it_is_is_no_disagreement(tmp_path):
    poses = [
        Pose(START_NS + index * 10**8, *stepped(LAT, LON, north_m // 11 * 11, 0), heading_deg=0, error_m=4.5)
        for index, north_m in enumerate((PLACES * ROW.VIEW_M).tolist())
    ]
    assert survey(tmp_path, PICTURES, 10, Positions("srt", Track(poses)), MOUNT).doubted_frames == {}


def test_far_scenery_with_no_fruit_is_no_disagreement(tmp_path):
    scenery = [(image, detections_of(image, [])) for image, _ in ROW.drive(PLACES / 3)]
    assert drive(tmp_path, pictures=scenery).doubted_frames == {}


@pytest.mark.parametrize("has_track", [True, False])
def test_frames_that_barely_overlap_are_marked(tmp_path, has_track):
    places = np.arange(0, ROW.length, 0.84)
    summary = drive(tmp_path, places) if has_track else survey(tmp_path, ROW.drive(places))
    assert summary.unreliable and summary.unreliable_bunches == summary.bunches > 0
    assert "more frames" in describe(summary)


def test_photos_that_the_track_puts_apart_are_counted_one_by_one(tmp_path):
    pictures = ROW.drive(places := np.arange(0, ROW.length, 1.6))
    summary = drive(tmp_path, places, pictures)
    boxes = sum(len(found) for _, found in pictures)
    assert summary.doubted_frames == {} and 0.85 * boxes <= summary.bunches <= boxes


def test_a_break_puts_only_the_ground_around_it_in_doubt(tmp_path):
    summary = survey(tmp_path, ROW.drive(PLACES[:30] / 2) + HardRow(1, 16).drive(PLACES[30:] / 2))
    assert set(summary.doubted_frames) == {"unlinked"}
    assert set(range(26, 34)) <= set(doubted(summary)) <= set(range(23, 37))
    assert 0 < summary.unreliable_bunches < 25


LEAF = cv2.resize(np.random.default_rng(0).integers(20, 160, (20, 12, 3), np.uint8), (ROW.WIDTH, ROW.HEIGHT))


@pytest.mark.parametrize(
    ("frames", "cover"),
    [
        (range(20, 46), {}),
        (range(20, 46), {"paint": 120}),
        (range(20, 46), {"part": np.s_[:, :130]}),
        (range(26), {}),
        (range(64), {}),
    ],
)
def test_a_partly_covered_lens_is_not_taken_for_bare_vines(tmp_path, frames, cover):
    summary = drive(tmp_path, pictures=covered(PICTURES, frames, **cover))
    unsound = query(summary.path, "SELECT number FROM frames WHERE doubt NOT NULL OR blind NOT NULL")
    assert set(frames) <= {number for (number,) in unsound} <= set(range(frames[0] - 4, frames[-1] + 5))
    middle_m = PLACES[frames[len(frames) // 2]] * ROW.VIEW_M
    sound = query(
        summary.path,
        "SELECT geometry ->> '$.coordinates[0][1]', geometry ->> '$.coordinates[1][1]' FROM coverage"
        " WHERE doubt IS NULL",
    )
    spans_m = [sorted(step_between(LAT, LON, lat, LON)[0] for lat in ends) for ends in sound]
    assert not any(low < middle_m < high for low, high in spans_m)


def test_a_cover_sharp_enough_to_hold_the_picture_still_is_marked_by_the_track(tmp_path):
    summary = drive(tmp_path, pictures=covered(PICTURES, range(30, 64), paint=LEAF))
    assert set(range(30, 64)) <= set(doubted(summary))


def test_missing_vines_and_the_sky_are_no_cover(tmp_path):
    gappy = HardRow(2, length=16, gap=(5, 9))
    assert drive(tmp_path, pictures=gappy.drive(PLACES)).doubted_frames == {}
    under_sky = [
        (
            np.vstack([np.full((160, ROW.WIDTH, 3), 230, np.uint8), image[:240]]),
            detections_of(image, found.boxes + (0, 160) * 2),
        )
        for image, found in PICTURES
    ]
    assert drive(tmp_path, pictures=under_sky).doubted_frames == {}


def with_stops(seconds, seed):
    """Places at 10 frames a second, with two stops and a reversal at uneven times."""
    times_s, speeds = np.arange(0, seconds, 0.1), np.ones(seconds * 10)
    for start_s, speed in zip(
        np.random.default_rng(seed).uniform((3, 9, 16), (5, 12, 18)), (0, -0.6, 0), strict=True
    ):
        speeds[(times_s > start_s) & (times_s < start_s + 2)] = speed
    return np.cumsum(np.convolve(speeds, np.ones(8) / 8, "same")) * 0.09


@pytest.mark.parametrize("late_s", [-9.7, -0.6, 3.3, 10])
def test_a_recordings_clock_offset_is_found_from_its_stops(tmp_path, late_s):
    places = with_stops(24, seed=round(abs(late_s)))
    norths_m = np.hstack(
        [places[0] + np.arange(-120, 0) * 0.09, places, places[-1] + np.arange(1, 120) * 0.09]
    )
    pictures, track = ROW.drive(places), northwards(norths_m * ROW.VIEW_M)
    summary = survey(tmp_path, pictures, 10, track, MOUNT, late_s=12 + late_s)
    assert summary.clock_offsets_s == (pytest.approx(-late_s, abs=0.1),) and "corrected" in describe(summary)
    assert summary.doubted_frames == {}
    numbers, lats = zip(*query(summary.path, "SELECT number, lat FROM frames"), strict=True)
    found_m = np.array([step_between(LAT, LON, lat, LON)[0] for lat in lats])
    assert np.abs(found_m - places[list(numbers)] * ROW.VIEW_M).max() < 0.15


def test_a_recordings_clock_offset_is_found_from_a_turn(tmp_path):
    times_s = np.arange(0, 20, 0.1)
    bearings = np.interp(times_s, (9, 12.5), (0, -np.pi))
    path = np.cumsum(0.09 * np.exp(1j * bearings))
    poses = [
        Pose(START_NS + index * 10**8, *stepped(LAT, LON, place.real, place.imag), quality="rtk_fixed")
        for index, place in enumerate(path.tolist())
    ]
    # Turning left, a camera that looks right sweeps forward along what it sees.
    pictures = ROW.drive((0.9 * times_s - MOUNT.distance_m * bearings) / ROW.VIEW_M)
    summary = survey(tmp_path, pictures, 10, Positions("gnss", Track(poses)), MOUNT, late_s=-4.4)
    assert (summary.clock_offsets_s, summary.doubted_frames) == ((pytest.approx(4.4, abs=0.1),), {})


def test_a_wrong_lag_puts_the_ground_around_a_stop_in_doubt_and_is_not_called_corrected(tmp_path):
    places = np.hstack([np.arange(0, 5, 0.1), [5] * 30, np.arange(5, 15, 0.1)])
    summary = drive(tmp_path, places)
    assert (summary.clock_offsets_s, summary.doubted_frames) == ((0,), {})
    placed = place_survey(summary.path, gps_lag_s=3)
    assert placed.clock_offsets_s == () and set(range(25, 75)) <= set(doubted(placed))


def test_a_given_lag_is_kept(tmp_path):
    mount = Mount(side="right", distance_m=MOUNT.distance_m, hfov_deg=90, gps_lag_s=0.5)
    assert drive(tmp_path, with_stops(24, 0), mount=mount).clock_offsets_s == ()


def test_the_real_row_is_marked_at_every_third_frame_and_under_a_cover(tmp_path, shared_data):
    pictures = real_row("night-row")
    third = survey(tmp_path, pictures[60:150:3])
    assert third.unreliable and third.unreliable_bunches > 0.9 * third.bunches
    summary = survey(tmp_path, covered(pictures[100:160], range(20, 46), np.s_[:640]))
    unsound = query(summary.path, "SELECT number FROM frames WHERE doubt NOT NULL OR blind NOT NULL")
    assert set(range(20, 46)) <= {number for (number,) in unsound} <= set(range(16, 50))
