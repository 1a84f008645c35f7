import cmath
import math
import random

import pytest

from edge.motion import Motion, Odometer
from edge.placing.earth import stepped
from edge.placing.heading import HeadingFollower
from firmware_bridge.pose import Pose
from firmware_bridge.track import Track, signed_deg

TICK_S, FRAME_TICKS, PX_PER_M, WIDTH = 0.02, 5, 520, 720
RTK = {"rate_hz": 10, "noise_m": 0.01, "noise_mps": 0.02, "quality": "rtk_fixed"}
ORDINARY = {"rate_hz": 1, "noise_m": 0.04, "noise_mps": 0.08, "quality": "gps"}


def drive(legs):
    """Legs are (seconds, m/s, degrees a second). Gives the place (north + j east), speed and heading."""
    place, speed, heading = 0j, legs[0][1], 30.0
    for seconds, goal, turn in legs:
        for _ in range(round(seconds / TICK_S)):
            speed += max(min(goal - speed, 2 * TICK_S), -2 * TICK_S)
            heading += turn * TICK_S
            place += cmath.rect(speed * TICK_S, math.radians(heading))
            yield place, speed, heading


def errors(legs, receiver=RTK, course=True, picture=True, hindsight=True, seed=0):
    """Each frame's heading error in degrees, or None."""
    rng, states = random.Random(seed), list(drive(legs))

    def noise(spread):
        return complex(rng.gauss(0, spread), rng.gauss(0, spread))

    fixes = []
    for tick in range(0, len(states), round(1 / receiver["rate_hz"] / TICK_S)):
        place, speed, heading = states[tick]
        place += noise(receiver["noise_m"])
        velocity = cmath.rect(speed, math.radians(heading)) + noise(receiver["noise_mps"])
        motion = {"speed_mps": abs(velocity), "course_deg": math.degrees(cmath.phase(velocity)) % 360}
        lat, lon = stepped(45, 7, place.real, place.imag)
        fixes.append(
            Pose(tick * 20_000_000, lat, lon, quality=receiver["quality"], **(motion if course else {}))
        )
    track, follower, found, truths = Track(fixes), HeadingFollower(), [], []
    odometer = Odometer()
    for frame, tick in enumerate(range(0, len(states) - 50, FRAME_TICKS)):
        shift = states[tick][1] * TICK_S * FRAME_TICKS * PX_PER_M + noise(2)
        motion = odometer.advance(tick * 20_000_000, shift if picture else None, complex(WIDTH, WIDTH))
        heading = follower.update(frame, track.pose_at(tick * 20_000_000), motion)
        found.append(heading and heading.deg)
        truths.append(states[tick][2])
    for revision in follower.revisions if hindsight else []:
        for frame in range(revision.first_frame, revision.last_frame + 1):
            found[frame] = revision.heading.deg if revision.heading else found[frame] and found[frame] + 180
    return [
        None if deg is None else abs(signed_deg(deg - true)) for deg, true in zip(found, truths, strict=True)
    ]


AHEAD, STAND, BACK = (10, 1.4, 0), (30, 0, 0), (4, -1.2, 0)
each_receiver = pytest.mark.parametrize("receiver", [RTK, ORDINARY], ids=["rtk", "ordinary"])
with_and_without_picture = pytest.mark.parametrize("picture", [True, False])
with_and_without_course = pytest.mark.parametrize("course", [True, False])


@each_receiver
@with_and_without_picture
@with_and_without_course
def test_heading_holds_through_a_stop_and_a_reversal(receiver, picture, course):
    for seed in range(5):
        legs = [(10 + 0.2 * seed, 1.4, 0), STAND, AHEAD, BACK, AHEAD]
        assert max(errors(legs, receiver, course, picture, hindsight=False, seed=seed)[20:]) < 25


@each_receiver
@with_and_without_picture
@with_and_without_course
def test_heading_follows_a_headland_turn(receiver, picture, course):
    found = errors([AHEAD, (5, 1.0, 36), AHEAD], receiver, course, picture, hindsight=False)
    assert max(found[180:]) < 12


@each_receiver
@with_and_without_picture
def test_heading_follows_a_three_point_turn(receiver, picture):
    legs = [AHEAD, (3, 1, 20), (1, 0, 0), (3, -1, 20), (1, 0, 0), (3, 1, 20), AHEAD]
    assert max(errors(legs, receiver, picture=picture, hindsight=False)[-70:]) < 12


@with_and_without_picture
def test_a_turn_on_the_spot_is_not_taken_for_backing_up(picture):
    found = errors([AHEAD, (1, 0, 0), (2, 0, 90), (20, 1.4, 0)], picture=picture)
    assert max(found[:100] + found[140:]) < 12


@pytest.mark.parametrize("seconds", [2, 4, 8])
def test_a_survey_may_begin_by_backing_up(seconds):
    assert max(errors([(seconds, -1.2, 0), (30, 1.4, 0)])) < 12


def test_a_long_reverse_stays_a_reverse_while_the_picture_says_so():
    assert max(errors([(30, 1.4, 0), (25, -1.2, 0)], hindsight=False)) < 12


def test_there_is_no_heading_before_the_first_move_until_hindsight_gives_one():
    assert set(errors([STAND, AHEAD], ORDINARY, hindsight=False)[:280]) == {None}
    assert max(errors([STAND, AHEAD])) < 12


def test_a_crawl_gives_a_heading():
    assert max(errors([(30, 0.25, 0)])) < 12


def test_a_compass_is_believed_over_the_course():
    pose = Pose(0, 45, 7, speed_mps=3, course_deg=90, heading_deg=10)
    assert HeadingFollower().update(1, pose, Motion()).deg == 10


def test_a_heading_is_forgotten_after_moving_unseen():
    follower = HeadingFollower()
    assert follower.update(1, Pose(0, 45, 7, speed_mps=1, course_deg=0), Motion()).deg == 0
    later = Pose(60 * 10**9, *stepped(45, 7, 20, 3), speed_mps=0)
    assert follower.update(2, later, Motion()) is None


@pytest.mark.parametrize(("apart_s", "expected"), [(5, 90), (300, None)])
def test_photos_give_a_course_only_when_taken_soon_after_each_other(apart_s, expected):
    follower = HeadingFollower()
    for index in range(3):
        pose = Pose(index * apart_s * 10**9, *stepped(45, 7, 0, index * apart_s))
        heading = follower.update(index, pose, Motion())
    assert (heading and round(heading.deg)) == expected
