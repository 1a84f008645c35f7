import math
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from pynmeagps import NMEAReader

from firmware_bridge.pose import Pose
from ground_station.simulator import Scenario, Simulation
from ground_station.simulator.cluster import draw_cluster
from ground_station.simulator.drive import STOP_S, Drive
from ground_station.simulator.receiver import moved, received
from ground_station.simulator.scenario import ORDINARY, RTK
from ground_station.simulator.stills import labelled_stills

SHORT = Scenario(seed=1, length_m=2)


def north_east_m(origin, place):
    """Good to 0.3%, which is 1 cm here."""
    east_deg = (place.lon - origin.lon + 180) % 360 - 180
    return 111_100 * np.array([place.lat - origin.lat, east_deg * math.cos(math.radians(origin.lat))])


@pytest.mark.parametrize(
    ("rig", "side"), [("atv", "right"), ("atv", "left"), ("drone-oblique", "left"), ("drone-down", "right")]
)
def test_true_places_project_onto_the_true_boxes(rig, side):
    sim = Simulation(replace(SHORT, rig=rig, side=side, heading_deg=0))
    mount, index = sim.mount, len(sim) // 2
    east, tilt = (1 if side == "right" else -1), math.radians(mount.tilt_deg)
    ahead = np.array([0, east * math.cos(tilt), math.sin(tilt)])  # north, east, down
    right = np.array([-east, 0, 0])
    errors_px = []
    for box, which in zip(sim.truth(index).boxes, sim.visible_bunches(index), strict=True):
        bunch = sim.bunches[which]
        flat = north_east_m(sim.true_pose(sim.time_ns(index)), bunch) - (mount.forward_m, mount.right_m)
        ray = np.array([*flat, mount.height_m - bunch.height_m])
        pixel = mount.optics.focal_px * np.array([ray @ right, ray @ np.cross(ahead, right)]) / (ray @ ahead)
        errors_px.append(np.abs(pixel + np.divide(mount.frame_size, 2) - (box[:2] + box[2:]) / 2).max())
    assert len(errors_px) >= 4 and np.median(errors_px) < 10


def test_every_bunch_shows_and_none_is_in_the_first_or_last_frame():
    sim = Simulation(SHORT)
    shown = [sim.visible_bunches(index) for index in range(len(sim))]
    assert shown[0] == shown[-1] == []
    assert set().union(*shown) == set(range(len(sim.bunches)))


def test_a_frame_is_repeatable_and_its_fruit_is_blue_at_night():
    sim = Simulation(SHORT)
    image = sim.frame(12).image
    assert np.array_equal(image, Simulation(SHORT).frame(12).image)
    blue, green, red = image[sim.truth(12).labels > 0].mean(axis=0)
    assert blue > 1.2 * green > 1.2 * red


def test_a_drive_stops_and_backs_up():
    drive = Drive(0, 12, 1.4, stop=True, reverse_m=2.5)
    steps_m = np.diff([drive.place_m(time_s) for time_s in np.arange(0, drive.duration_s, 0.01)])
    assert steps_m.sum() == pytest.approx(12, abs=0.05)
    assert steps_m[steps_m < 0].sum() == pytest.approx(-2.5, abs=0.05)
    assert (steps_m == 0).sum() * 0.01 == pytest.approx(STOP_S + 1, abs=0.1)


@pytest.mark.parametrize("receiver", [RTK, ORDINARY])
def test_fixes_are_as_late_and_as_wrong_as_stated(receiver):
    truths = [Pose(second * 10**9, 45, 7, second * 10**9) for second in range(0, 20_000, 20)]
    poses = received(np.random.default_rng(0), truths, receiver)
    assert {pose.time_ns - pose.utc_ns for pose in poses} == {round(receiver.lag_s * 1e9)}
    squares = [(north_east_m(truths[0], pose) ** 2).sum() for pose in poses]
    assert np.mean(squares) ** 0.5 == pytest.approx(receiver.drift_m, rel=0.1)


def test_nmea_text_holds_the_same_fixes():
    sim = Simulation(replace(SHORT, start_lat=-33.999999, start_lon=179.999999))
    messages = [NMEAReader.parse(line.encode()) for line in sim.nmea().splitlines(keepends=True)]
    fixes = [(message.lat, message.lon) for message in messages if message.msgID == "RMC"]
    assert np.allclose(fixes, [(pose.lat, pose.lon) for pose in sim.poses()], rtol=0, atol=1e-8)


def test_a_degree_has_its_wgs84_length():
    assert moved(45, 0, 111.132, 78.847) == pytest.approx((45.001, 0.001), abs=1e-8)


def test_stills_label_each_box_with_its_own_pixels():
    stills = list(islice(labelled_stills(0), 3))
    assert sum(len(still.boxes) for still in stills) > 10
    for still in stills:
        assert still.labels.shape == still.image.shape[:2] and still.labels.max() == len(still.boxes)
        for index, box in enumerate(still.boxes):
            rows, columns = np.nonzero(still.labels == index + 1)
            assert list(box) == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def test_closure_falls_as_a_cluster_loosens():
    rng = np.random.default_rng(0)
    closures = [np.mean([draw_cluster(rng, loose, 12).closure for _ in range(4)]) for loose in (0, 0.5, 1)]
    assert closures[0] > 0.93 and closures[0] > closures[1] + 0.08 > closures[2] + 0.16
