import math
from dataclasses import replace

import numpy as np
import pytest

from firmware_bridge.pose import Pose
from firmware_bridge.positions import StreamedPositions
from firmware_bridge.recordings import read_recording
from firmware_bridge.screening import LiveScreen, screen

S = 10**9
METRE_DEG = 1 / 111_320


def fix(seconds, north_m, east_m=0.0, **fields):
    return Pose(round(seconds * S), 1 + north_m * METRE_DEG, 7 + east_m * METRE_DEG, **fields)


def drive(count=40, rate_hz=1, mps=1.4, **fields):
    return [fix(step / rate_hz, mps * step / rate_hz, **fields) for step in range(count)]


def moved(poses, places, east_m):
    return [replace(pose, lon=pose.lon + east_m * METRE_DEG * (n in places)) for n, pose in enumerate(poses)]


def live(poses):
    check = LiveScreen()
    return [passed for pose in poses for passed in check.add(pose)], check.dropped


def dropped(poses):
    return [place for place, pose in enumerate(screen(poses)) if pose is None]


@pytest.mark.parametrize("east_m", [90, 460, 1_000_000])
@pytest.mark.parametrize("places", [[0], [1], [3], [39], range(12), range(10, 24), range(2, 40, 3)])
def test_wild_fixes_are_dropped_wherever_they_are(places, east_m):
    assert dropped(moved(drive(), places, east_m)) == list(places)


@pytest.mark.parametrize(("rate_hz", "east_m"), [(1, 9), (10, 5)])
def test_a_jump_that_only_a_faster_vehicle_could_make_is_wild(rate_hz, east_m):
    assert dropped(moved(drive(rate_hz=rate_hz), [20], east_m)) == [20]


def test_a_slow_loggers_wild_first_fix():
    assert dropped(moved(drive(9, rate_hz=1 / 30), [0], 1_000_000)) == [0]


def test_a_lasting_step_keeps_both_sides_and_is_not_interpolated():
    poses = moved(drive(), range(20, 40), 30)
    expected = [replace(pose, after_loss=place == 20) for place, pose in enumerate(poses)]
    assert screen(poses) == expected
    assert live(poses) == (expected, 0)


def test_a_loss_of_fix_outlives_the_wild_fix_that_reported_it():
    poses = moved(drive(), [5], 500)
    poses[5] = replace(poses[5], after_loss=True)
    assert screen(poses)[6].after_loss and live(poses)[0][5].after_loss


def test_live_wild_fixes_are_held_back_and_a_wild_first_one_places_nothing():
    poses = drive()
    assert live(moved(poses, [7, *range(20, 25)], 460)) == (poses[:7] + poses[8:20] + poses[25:], 6)
    passed, _ = live(moved(poses, [0], 1_000_000))
    assert passed[1:] == [replace(poses[1], after_loss=True), *poses[2:]]


@pytest.mark.parametrize(
    "poses",
    [
        [fix(t, 60 * math.sin(t / 2), 60 * math.cos(t / 2)) for t in range(40)],
        [fix(t / 5, 2 * (t / 5) ** 2) for t in range(25)],
        [fix(t / 30, 12 * (t // 30)) for t in range(300)],
        [fix(t, 1.4 * t + n, e) for t, (n, e) in enumerate(np.random.default_rng(0).normal(0, 3, (300, 2)))],
        drive(10) + [fix(3600 + t, 50_000 + t) for t in range(5)],
    ],
    ids=["a banking plane", "a sprinting drone", "repeated positions", "a noisy phone", "the next farm"],
)
def test_what_a_vehicle_can_do_is_kept(poses):
    assert screen(poses) == poses


@pytest.mark.parametrize(
    ("speed_mps", "course_deg", "kept"),
    [
        (1.4, 5, (1.4, 5)),
        (0, 0, (None, 0)),
        (5, 0, (None, 0)),
        (2.72, 0, (None, 0)),
        (1.4, 180, (1.4, None)),
        (1.4, 90, (1.4, None)),
    ],
)
def test_speed_and_course_give_way_to_the_positions(speed_mps, course_deg, kept):
    for count in (9, 40):
        poses = drive(count, speed_mps=speed_mps, course_deg=course_deg)
        assert {(pose.speed_mps, pose.course_deg) for pose in screen(poses)} == {kept}
    last = live(poses)[0][-1]
    assert (last.speed_mps, last.course_deg) == kept


def test_a_parked_receivers_drift_does_not_overrule_its_speed():
    poses = [fix(t, 3 * math.sin(t / 3), speed_mps=0.02) for t in range(60)]
    assert screen(poses) == poses


def test_a_long_track_is_screened_as_it_is_read():
    places = {0, 700, *range(2050, 2080), *range(2650, 2680), 4999}
    poses = moved(drive(5000, rate_hz=10), places, 5000)
    batches = [poses[start : start + 333] for start in range(0, len(poses), 333)]
    positions = StreamedPositions("gnss", 2.5, lambda _: iter(batches))
    for pose in poses[::100]:
        positions.pose_at(pose.time_ns)
    assert positions.dropped == len(places)
    assert {pose.lon for pose in positions.take_new()} == {7}


def test_real_tracks_lose_only_fixes_that_jump(shared_data):
    suffixes = (".log", ".tlog", ".srt", ".gpx")
    paths = [path for path in (shared_data / "positions").rglob("*") if path.suffix.lower() in suffixes]
    counts = {path.stem: read_recording(path).screened().dropped for path in paths}
    # A receiver's cold start at 94 m/s, and a walk with one step of 184 m.
    assert {name: count for name, count in counts.items() if count} == {
        "quectel-eg25-g": 4,
        "cerknicko-jezero": 1,
    }
