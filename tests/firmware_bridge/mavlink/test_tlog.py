import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common as mavlink

from firmware_bridge.mavlink import read_tlog
from firmware_bridge.recordings import read_recording
from firmware_bridge.utc import format_iso
from testbed.receivers import LATEST_NS, START_NS, Autopilot

PILOT = Autopilot()


def tlog(*packets):
    """Each packet comes with the second at which it was recorded."""
    return b"".join(
        (START_NS // 1000 + round(at * 1e6)).to_bytes(8, "big") + packet for at, packet in packets
    )


def poses_of(*packets):
    return read_tlog(tlog((0, PILOT.heartbeat()), (0, PILOT.status()), *packets), LATEST_NS)


@pytest.mark.parametrize("version", [1, 2])
def test_a_pose_has_the_attitude_of_its_own_instant(version):
    pilot = Autopilot(version)
    (pose,) = poses_of(
        (0.0, pilot.attitude(1000, roll=0.1, yaw=math.radians(-10))),
        (0.1, pilot.position(1100)),
        (0.4, pilot.attitude(1400, roll=0.5, yaw=math.radians(30))),
    )
    assert (pose.lat, pose.lon, pose.altitude_m, pose.height_m) == (44, 7, 260, 10)
    assert (pose.speed_mps, pose.course_deg, pose.quality, pose.error_m) == (5, 90, "rtk_fixed", 0.02)
    assert (pose.roll_deg, (pose.heading_deg + 1) % 360) == pytest.approx((math.degrees(0.2), 1), abs=1e-4)


def test_time_is_the_autopilots_utc_unless_that_is_absurd():
    def time_ns(unix_us):
        return poses_of((0, PILOT.pack("system_time", unix_us, 1000)), (1.3, PILOT.position(2000)))[0].utc_ns

    assert time_ns(START_NS // 1000 + 60_000_000) == START_NS + 61 * 10**9
    assert abs(time_ns(0) - START_NS - 10**9) < 10**6
    assert time_ns(30_000_000_000_000_000) == time_ns(0)


def test_positions_without_a_fix_or_from_another_vehicle_are_left_out():
    poses = poses_of(
        (0, PILOT.position(1000, hdg=65535)),
        (1, Autopilot(system=2).position(1500, lat=10)),
        (1, PILOT.status(fix_type=1)),
        (1, PILOT.position(2000)),
        (2, PILOT.status()),
        (2, PILOT.position(3000, hdg=65535)),
        (9, PILOT.position(10_000)),  # the receiver's status is stale
    )
    assert [(pose.lat, pose.heading_deg, pose.after_loss) for pose in poses] == [
        (44, None, False),
        (44, None, True),
    ]


def quaternion(yaw_deg, pitch_deg):
    yaw, pitch = math.radians(yaw_deg) / 2, math.radians(pitch_deg) / 2
    cy, sy, cp, sp = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    return [cy * cp, -sy * sp, cy * sp, sy * cp]


@pytest.mark.parametrize("pitch_deg", [-30, -90])
@pytest.mark.parametrize(("flags", "yaw_deg"), [(32, 110), (64, 20), (16, 20), (0, 110), (48, 110)])
def test_gimbal_yaw_is_from_north_in_every_frame(flags, yaw_deg, pitch_deg):
    gimbal = Autopilot(component=mavlink.MAV_COMP_ID_GIMBAL)
    status = gimbal.pack(
        "gimbal_device_attitude_status", 0, 0, 5, flags, quaternion(20, pitch_deg), 0, 0, 0, 0
    )
    fresh, stale = poses_of((0, status), (0, PILOT.position(1000)), (2, PILOT.position(3000)))
    angles = (fresh.gimbal_yaw_deg, fresh.gimbal_pitch_deg, fresh.gimbal_roll_deg)
    assert angles == pytest.approx((yaw_deg, pitch_deg, 0), abs=1e-3)
    assert stale.gimbal_pitch_deg is None


def test_time_runs_on_through_a_reboot():
    before, after = poses_of(
        (0, PILOT.position(900_000)),
        (30, PILOT.attitude(5000)),
        (30, PILOT.status()),
        (30, PILOT.position(5000)),
    )
    assert (before.utc_ns, after.utc_ns, after.after_loss) == (START_NS, START_NS + 30 * 10**9, True)


@given(st.binary(max_size=60), st.integers(0, 400))
def test_damage_costs_only_the_packets_near_it(junk, at):
    head = tlog((0, PILOT.heartbeat()), (0, PILOT.status()))
    body = tlog(*((step / 10, PILOT.position(step * 100)) for step in range(30)))
    poses = read_tlog(head + body[:at] + junk + body[at:-5], LATEST_NS)
    assert 22 <= len(poses) <= 29
    assert {(pose.lat, pose.lon) for pose in poses} == {(44, 7)}


@pytest.mark.parametrize(
    ("vehicle", "count", "first"),
    [("plane", 675, "2018-08-05T00:59:55"), ("copter", 2683, "2015-07-05T00:27:51")],
)
def test_real_flights(shared_data, vehicle, count, first):
    poses = read_recording(shared_data / "positions" / "mavlink" / vehicle / "flight.tlog").poses
    assert (len(poses), format_iso(poses[0].utc_ns)[:19]) == (count, first)
    assert all(abs(pose.lat + 35.362) < 0.01 and abs(pose.lon - 149.165) < 0.01 for pose in poses)
    assert [pose.time_ns for pose in poses] == sorted({pose.time_ns for pose in poses})
