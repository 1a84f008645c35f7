import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.placing import Heading, Mount, Placer, Viewpoint
from edge.placing.earth import step_between, stepped
from edge.placing.mount import Intrinsics
from edge.placing.placer import Place
from firmware_bridge.pose import Pose

LAT, LON = 45.0, 7.0
SIZE = (1000, 500)  # with a 90° lens, the focal length is 500 px
SIDEWAYS = {"side": "right", "distance_m": 2.0, "hfov_deg": 90.0}
DOWNWARDS = {"pan_deg": 0.0, "tilt_deg": 90.0, "fruit_height_m": 1.0, "hfov_deg": 90.0}


def place(mount, x=500, y=250, heading=0.0, source="gnss", **pose):
    viewpoint = Viewpoint(Pose(0, LAT, LON, **pose), None if heading is None else Heading(heading, 1), SIZE)
    return Placer(Mount(**mount), source).place(viewpoint, (x - 10, y - 25, x + 10, y + 25))


def north_east(place):
    return pytest.approx(step_between(LAT, LON, place.lat, place.lon), abs=1e-3)


def test_a_degree_has_its_published_length():
    assert step_between(45, 0, 45.001, 0.001) == pytest.approx((111.132, 78.847), abs=1e-3)


def test_steps_cross_the_180th_meridian():
    lat, lon = stepped(-17, 179.99999, 0, 5)
    assert -180 < lon < -179.9999
    assert step_between(-17, 179.99999, lat, lon) == pytest.approx((0, 5), abs=1e-6)


@pytest.mark.parametrize(
    ("mount", "where", "expected"),
    [
        ({}, {}, (0, 2)),
        ({"side": "left"}, {}, (0, -2)),
        ({}, {"heading": 90}, (-2, 0)),
        ({}, {"x": 250}, (1, 2)),  # looking right, the left of the picture is ahead
        ({"side": "left"}, {"x": 250}, (-1, -2)),
        ({}, {"y": 50}, (0, 2)),
        ({"tilt_deg": 30.0}, {}, (0, 2)),
        ({"forward_m": 0.5, "right_m": 0.3}, {"heading": 90}, (-2.3, 0.5)),
        ({"pan_deg": 45.0}, {}, (2, 2)),
        ({"roll_deg": 180.0}, {"x": 250}, (-1, 2)),
        ({"down_m": 1.0}, {"roll_deg": 30}, (0, 1.5)),  # right side down swings what is below to the left
        ({"side": None}, {"heading": None, "gimbal_yaw_deg": 180}, (-2, 0)),
        ({}, {"gimbal_yaw_deg": 180}, (0, 2)),  # the side wins over a photo's tag
        ({"side": None}, {"gimbal_yaw_deg": 10}, (0, 0)),  # a tag that is the course says nothing
        ({"tilt_deg": 90.0}, {"y": 0}, (0, 1)),  # straight down, the distance is vertical
    ],
)
def test_a_side_view_meets_the_row(mount, where, expected):
    assert north_east(place(SIDEWAYS | mount, **where)) == expected


@pytest.mark.parametrize(
    ("mount", "where", "expected"),
    [
        ({}, {}, (0, 0)),
        ({}, {"x": 750, "y": 0}, (5, 5)),
        ({}, {"y": 0, "heading": 270}, (0, -5)),
        ({}, {"pitch_deg": 45}, (10, 0)),
        ({}, {"roll_deg": 45}, (0, -10)),
        ({"stabilised": True}, {"pitch_deg": 20, "roll_deg": 20}, (0, 0)),
        ({"down_m": 2.0}, {"x": 1000}, (0, 8)),
        ({"tilt_deg": 45.0}, {}, (10, 0)),
        ({}, {"gimbal_yaw_deg": 90, "gimbal_pitch_deg": -45, "roll_deg": 20}, (0, 10)),
        ({}, {"gimbal_pitch_deg": -45, "heading": 180}, (-10, 0)),
    ],
)
def test_a_view_from_above_meets_the_fruits_level(mount, where, expected):
    assert north_east(place(DOWNWARDS | mount, height_m=11, **where)) == expected


def test_size_follows_from_depth():
    side, above = place(SIDEWAYS), place(DOWNWARDS, height_m=11)
    assert (side.placement, side.width_cm, side.length_cm) == ("bunch", pytest.approx(8), pytest.approx(20))
    assert (above.width_cm, above.length_cm) == pytest.approx((40, 100))


@pytest.mark.parametrize(
    ("mount", "where"),
    [
        (SIDEWAYS | {"side": None}, {}),
        (SIDEWAYS | {"distance_m": None}, {"height_m": 5}),
        (SIDEWAYS, {"heading": None}),
        (DOWNWARDS, {}),
        (DOWNWARDS, {"height_m": 0.5}),
        (DOWNWARDS | {"tilt_deg": 0.0}, {"height_m": 5}),
        (DOWNWARDS | {"tilt_deg": 20.0}, {"height_m": 5, "y": 0}),  # above the horizon
    ],
)
def test_the_mount_is_never_guessed(mount, where):
    assert place(mount, **where) == Place(LAT, LON, "vehicle", pytest.approx(6), None, None)


def test_no_fix_gives_no_place():
    assert Placer(Mount(**SIDEWAYS), "gnss").place(Viewpoint(None, None, SIZE), (0, 0, 9, 9)) == Place()


def test_an_unknown_lens_gives_the_middle_of_the_view_and_an_error_that_covers_it():
    found = place(SIDEWAYS | {"hfov_deg": None}, x=250, quality="rtk_fixed")
    assert north_east(found) == (0, 2)
    assert (found.placement, found.width_cm) == ("view", None)
    assert 1 < found.position_error_m < 1.2


def test_an_unknown_lag_widens_the_error_with_speed():
    fast = {"quality": "rtk_fixed", "speed_mps": 5}
    assert place(SIDEWAYS, **fast).position_error_m > 1.5
    assert place(SIDEWAYS | {"gps_lag_s": 0.1}, **fast).position_error_m < 0.4


@pytest.mark.parametrize(
    ("fix", "error_m"),
    [
        ({"quality": "rtk_fixed", "error_m": 0.02}, 0.04),
        ({"quality": "gps", "error_m": 4}, 8),
        ({"quality": "gps", "error_m": 0.25}, 3),
        ({"quality": "gps", "hdop": 2}, 12),
    ],
)
def test_the_receivers_own_error_is_believed_within_reason(fix, error_m):
    assert place({}, **fix).position_error_m == pytest.approx(error_m)


def test_poses_stamped_by_the_camera_take_no_lag():
    assert [Placer(Mount(gps_lag_s=0.25), kind).lag_ns for kind in ("gnss", "photos")] == [250_000_000, 0]


@given(st.floats(-1.2, 1.2), st.floats(-0.6, 0.6), st.floats(0, 360))
def test_a_calibrated_lens_undoes_opencvs_projection_at_another_resolution(right_m, down_m, heading):
    distortion = (-0.15, 0.03, 0.001, -0.002, 0.0)
    lens = Intrinsics(
        width_px=2000, height_px=1000, fx_px=1100, fy_px=1080, cx_px=980, cy_px=520, distortion=distortion
    )
    matrix = np.array([[1100.0, 0, 980], [0, 1080, 520], [0, 0, 1]])
    pixel, _ = cv2.projectPoints(
        np.array([[right_m, down_m, 2]]), *np.zeros((2, 3)), matrix, np.array(distortion)
    )
    x, y = ((pixel.ravel() + 0.5) / 2).tolist()
    found = place({"side": "right", "distance_m": 2.0, "intrinsics": lens}, x, y, heading)
    expected = complex(-right_m, 2) * complex(
        math.cos(math.radians(heading)), math.sin(math.radians(heading))
    )
    assert north_east(found) == (expected.real, expected.imag)


def test_a_calibration_for_another_shape_of_frame_is_not_used():
    lens = Intrinsics(width_px=500, height_px=1000, fx_px=500, fy_px=500, cx_px=250, cy_px=500)
    assert place({"side": "right", "distance_m": 2.0, "intrinsics": lens}).placement == "view"
