import pytest

from firmware_bridge.recordings import read_tags
from firmware_bridge.utc import time_in_name
from testbed.cameras import write_photo


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("2026091521300052Z", "2026-09-15T21:30:00.520000+00:00"),
        ("cam_2026-09-15T21-30-00.5Z", "2026-09-15T21:30:00.500000+00:00"),
        ("20260915_213000_250Z", "2026-09-15T21:30:00.250000+00:00"),
        ("IMG_20260915_213000", "2026-09-15T21:30:00"),
        ("DJI_20260915213000_0042_D", "2026-09-15T21:30:00"),
        ("20260915_213000_zone3", "2026-09-15T21:30:00"),
        ("PXL_20260915_213000250", "2026-09-15T21:30:00.250000+00:00"),
        ("000300", None),
        ("20261315_213000", None),
    ],
)
def test_times_in_names(stem, expected):
    moment = time_in_name(stem)
    assert (moment and moment.isoformat()) == expected


def test_south_west_and_no_fix(tmp_path):
    pose = read_tags(write_photo(tmp_path / "a.jpg", place=(-33.5, -70.25))).pose
    assert (pose.lat, pose.lon) == (-33.5, -70.25)
    assert read_tags(write_photo(tmp_path / "a.jpg", place=(0, 0))).pose is None


def test_real_photos(shared_data):
    drone = read_tags(shared_data / "photos/dji/DJI_0018.JPG")
    pose = drone.pose
    assert (pose.lat, pose.lon, pose.altitude_m) == pytest.approx(
        (46.8426071, -91.9945599, 198.309), abs=1e-6
    )
    assert (pose.height_m, pose.heading_deg, pose.gimbal_yaw_deg, pose.gimbal_pitch_deg) == (
        39.8,
        46,
        45,
        -89.9,
    )
    handheld = read_tags(shared_data / "photos/handheld/DSCN0010.jpg")
    assert (handheld.pose.lat, handheld.pose.lon) == pytest.approx((43.4674483, 11.8851267), abs=1e-6)
